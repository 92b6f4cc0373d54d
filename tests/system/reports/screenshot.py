#!/usr/bin/python3
"""Make the README's picture of the page from real measurements. It needs pngquant."""

import subprocess
import tempfile
from pathlib import Path

from browser import started

TOP = Path(__file__).resolve().parents[3]
SANDBOXES = {
    "astbox, default": [],
    "astbox, one host": ["--allow", "example.com"],
    "astbox, L1 and L3 only": ["--target", "L1:3/L3:3/L4:0/L5:0"],
}


def main(folder):
    def astbox(output, *words):
        with open(folder / output, "w") as file:
            subprocess.run([TOP / "build/astbox", *words], cwd=folder, stdout=file, check=True)

    for name, options in SANDBOXES.items():
        astbox(name, "verify", "--format", "json", *options)
    astbox("page.html", "compare", "--format", "html", *SANDBOXES)
    with started() as browser:
        browser.show(folder / "page.html", height=784, scale=1.25)
        browser.one("[aria-label='Stack astbox, one host']").click()
        browser.one("[aria-label='Stack StrongDM Leash']").click()
        browser.one("[aria-controls=card2-L4]").click()
        picture = browser.get_screenshot_as_png()
    with open(TOP / "docs/score-cards.png", "wb") as file:
        subprocess.run(["pngquant", "--nofs", "96", "-"], input=picture, stdout=file, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
