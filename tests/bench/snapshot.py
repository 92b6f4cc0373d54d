#!/usr/bin/env python3
"""Measure snapshots: a replay beside nginx, launch time by size, and memory while recording.

Needs nginx, curl, openssl and pip. The two sides of each comparison take turns, and the clients of
both run in a sandbox. Exits with 1 if a goal is missed.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import option_parser, time_in_turns, weigh_run
from proxy import ORIGIN, TIMEOUT, free_port, nginx

sys.path.append(str(Path(__file__).parents[1] / "system/network"))
from registries import sha256, wheel

PACKAGES = 40
SMALL_FILES = 2000
MEGABYTE = 1 << 20
NOISE = 1.05  # two medians of the same thing differ by about this much
MOST_MEGABYTES = 64
PIP = "/usr/bin/python3 -m pip -q --disable-pip-version-check --no-cache-dir"


def lay_out(folder, megabytes):
    """A package index, many small files, and two large ones."""
    for number in range(PACKAGES):
        name = f"package{number}"
        content = wheel(name, payload=random.randbytes(20_000 * 2 ** (number % 9)))
        file = folder / "simple" / name / f"{name}-1.0-py3-none-any.whl"
        file.parent.mkdir(parents=True)
        file.write_bytes(content)
        link = f'<!DOCTYPE html><a href="{file.name}#sha256={sha256(content)}">{file.name}</a>'
        (file.parent / "index.html").write_text(link)
    (folder / "files").mkdir()
    for number in range(SMALL_FILES):
        (folder / "files" / str(number + 1)).write_bytes(random.randbytes(16_000))
    for name, size in (("small", 10), ("large", megabytes)):
        with (folder / name).open("wb") as file:
            file.writelines(random.randbytes(MEGABYTE) for _ in range(size))
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
    words += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(words.split(), cwd=folder, check=True, capture_output=True, timeout=TIMEOUT)


class Bench:
    def __init__(self, astbox, folder, port):
        self.astbox, self.allow = str(astbox), f"127.0.0.1:{port}"
        certificate = str(folder / "cert.pem")
        (folder / "workspace").mkdir()
        os.chdir(folder / "workspace")
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "SSL_CERT_FILE": certificate}
        self.env["XDG_STATE_HOME"] = str(folder / "state")  # Root's nginx gives the home away.
        self.direct = ["--target", "L1:3/L3:3/L4:0/L5:4", "--read", certificate]
        for name in ("CURL_CA_BUNDLE", "PIP_CERT"):
            self.direct += ["--env", f"{name}={certificate}"]

    def record(self, name, script):
        """Returns the sum of the peak memory of astbox's own processes, in MB."""
        words = [self.astbox, "snapshot", "create", name, "-q", "--allow", self.allow, "--"]
        return weigh_run(words, script, self.env, "VmHWM")

    def compare(self, title, script, ours, theirs, rounds):
        """The median of each round's ratio."""
        commands = {
            name: [self.astbox, "run", "-q", *flags, "--", "sh", "-ec", script]
            for name, flags in (("ours", ours), ("theirs", theirs))
        }
        times = time_in_turns(rounds, commands, self.env, warm_up=0).values()
        first, second = map(statistics.median, times)
        ratio = statistics.median(one / other for one, other in zip(*times, strict=True))
        print(f"{title:48} {first:8.1f} ms {second:8.1f} ms  ratio {ratio:.2f}")
        return ratio


def measure(bench, megabytes, rounds):
    url = f"https://{bench.allow}"
    names = " ".join(f"package{number}" for number in range(PACKAGES))
    install = f"{PIP} install --root-user-action=ignore -t /tmp/lib -i {url}/simple {names}"
    many, large = f"curl -fsS '{url}/files/[1-{SMALL_FILES}]'", f"curl -fsS {url}/large"
    bench.record("small", f"curl -fsS {url}/small")
    bench.record("pip", install)
    bench.record("large", many)
    peak = bench.record("large", large)
    print(f"recording {megabytes} MB: {peak:.1f} MB in all of astbox's processes")

    replay = {name: ["--snapshot", name] for name in ("small", "large", "pip")}
    title = f"launch, {megabytes} MB beside 10 MB"
    ratios = [bench.compare(title, ":", replay["large"], replay["small"], 20 * rounds)]
    title = f"pip install of {PACKAGES} packages, beside nginx"
    ratios.append(bench.compare(title, install, replay["pip"], bench.direct, 3 * rounds))
    for what, script in ((f"{SMALL_FILES} files", many), (f"{megabytes} MB", large)):
        title = f"curl of {what}, beside nginx (no goal)"
        bench.compare(title, script, replay["large"], bench.direct, rounds)
    return max(ratios) <= NOISE and peak < MOST_MEGABYTES


def main():
    parser = option_parser(__doc__, rounds=11)
    parser.add_argument("--megabytes", type=int, default=1024, help="the size of the large file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as top:
        folder, port = Path(top), free_port()
        lay_out(folder, options.megabytes)
        with nginx(folder, "origin", ORIGIN.format(http=free_port(), https=port), port):
            bench = Bench(options.astbox, folder, port)
            return int(not measure(bench, options.megabytes, options.rounds))


if __name__ == "__main__":
    sys.exit(main())
