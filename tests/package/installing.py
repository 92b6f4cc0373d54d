"""What the tests of each way to install have in common."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from box import DEFAULT_TARGET

SOURCE = Path(__file__).resolve().parents[2]
BUILD_SECONDS = 1500


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"not installed: {', '.join(missing)}")


def output_of(*words, **options):
    options = {"stdin": subprocess.DEVNULL, "timeout": BUILD_SECONDS, **options}
    result = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def clone_into(folder):
    """Commits the tree as it is now to a new repository in FOLDER, and clones that by URL."""
    origin, checkout = folder / "origin", folder / "astbox"
    listed = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=SOURCE)
    for name in listed.split("\0"):
        if (SOURCE / name).is_file():
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, origin / name)
    plain = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=Ada Test", "-c", "user.email=ada@example.com"]
    for words in (["init"], ["add", "-A"], [*identity, "commit", "-m", "all"]):
        output_of("git", *words, cwd=origin, env=plain)
    output_of("git", "clone", origin.as_uri(), checkout, env=plain)
    shutil.rmtree(origin)
    return checkout


def building_in(checkout):
    """An environment in which ccache, if there is one, finds what an earlier checkout compiled."""
    return {**os.environ, "CCACHE_BASEDIR": str(checkout), "CCACHE_NOHASHDIR": "1"}


def assert_does_the_main_job(box, *wrapper):
    """Runs the README's example as BOX's user, with the astbox that is on its PATH."""

    def shell(script):
        result = box.run(*wrapper, "sh", "-ec", script, **({"user": 0} if wrapper else {}))
        assert result.returncode == 0, result.stderr
        return result

    box.write("hello.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    box.write(
        "Makefile",
        ".PHONY: file\nfile: hello\n\t./hello >file; id -u >>file; ! grep real-one .env\n",
    )
    box.make_repository()
    box.write(".env", "API_TOKEN=not-a-real-one\n")

    example = re.search(r"(?m)^astbox run .*git commit.*", (SOURCE / "README.md").read_text())[0]
    measured = shell(example).stderr
    assert all(layer in measured for layer in DEFAULT_TARGET.split("/"))
    assert box.uid != 0 and box.outside("git show HEAD:file") == f"hello\n{box.uid}\n"

    # Between them, these need every program that astbox starts.
    shell("astbox run --allow example.com true; astbox snapshot create empty -- true")
    assert "L4:4" in shell("astbox score --format json -- astbox run --").stdout
    assert shell("astbox-probe --version").stdout.startswith("astbox-probe ")
