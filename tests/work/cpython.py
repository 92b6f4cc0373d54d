"""Runs CPython's own tests inside the default sandbox and outside, and lists what differs.

It fails on a difference that cpython.list does not explain. Start it with scripts/compare-cpython.
"""

import argparse
import fnmatch
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from box import BUILD, Box, make_folder, remove

USERS = {"root": 0, "user": 65534}
SUITES = ["os", "subprocess", "socket", "shutil", "tempfile", "signal", "pty"]
SUITES += [f"multiprocessing_{way}" for way in ("fork", "forkserver", "spawn", "main_handling")]
SECONDS_A_SUITE = 900

# No network namespace confines these families, so their tests run on neither side.
LEFT_OUT = ["*VSOCK*", "*Bluetooth*", "*QIPCRTR*"]
# Where UDP-Lite is missing, as it is inside and from recent kernels, its tests crash the runner.
LEFT_OUT += ["*UDPLITE*"]

# The tests look up outside names and set the host's name. So even "outside" has only a loopback,
# and no socket of a name service. The rest of the host, and the user's rights, are as they were.
APART = ["unshare", "--net", "--uts", "--ipc", "--mount", "--pid", "--mount-proc", "--kill-child"]
SETTLE = """
ip link set lo up
mount -t tmpfs tmpfs /run
[ ! -e /dev/vsock ] || mount --bind /dev/null /dev/vsock
setpriv --reuid "$0" --regid "$0" --clear-groups "$@"
"""


def outcome_of(case):
    for detail in case:
        if detail.tag in ("skipped", "failure", "error"):
            words = (detail.get("message") or detail.text or "").strip().partition("\n")[0]
            return "skipped" if detail.tag == "skipped" else "failed", words[:120]
    return "passed", ""


def run_suite(programs, suite, uid, is_inside):
    """The outcome of each test, by its name."""
    command = ["/usr/bin/python3", "-m", "test", "--use=-network", "--junit-xml=results.xml"]
    command += [*(f"--ignore={pattern}" for pattern in LEFT_OUT), f"test_{suite}"]
    box = Box(make_folder(), uid, programs)
    try:
        # The tests make their files in the workspace, as a project's own would.
        command = ["env", f"TMPDIR={box.mkdir('tmp')}", *command, "--tempdir", box.workspace]
        sandbox = [programs / "astbox", "run", "-q", "--"] if is_inside else []
        result = subprocess.run(
            [*APART, "sh", "-ec", SETTLE, str(uid), *sandbox, *command],
            cwd=box.workspace,
            env=box.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=SECONDS_A_SUITE,
            check=False,
        )
        results = box.workspace / "results.xml"
        # A test has no name there if one of its subtests did not pass. It then counts as absent.
        cases = results.exists() and ElementTree.parse(results).findall(".//testcase[@name]")
        if not cases:
            sys.exit(f"test_{suite} gave no results:\n{result.stdout[-4000:].decode()}")
        return {case.get("name").removeprefix("test."): outcome_of(case) for case in cases}
    finally:
        remove(box.top)


def read_intended():
    lines = Path(__file__).with_suffix(".list").read_text().splitlines()
    return [words for line in lines if (words := line.partition("#")[0].split())]


def count_unexplained(who, outside, inside):
    intended = read_intended()
    unexplained = 0
    for name in sorted(outside | inside):
        before, after = (side.get(name, ("absent", "")) for side in (outside, inside))
        if before[0] == after[0]:
            continue
        known = any(
            user in (who, "both") and outcome == after[0] and fnmatch.fnmatchcase(name, pattern)
            for user, outcome, pattern in intended
        )
        unexplained += not known
        label = "intended" if known else "UNEXPLAINED"
        print(f"  {label} {name}: {before[0]} outside, {after[0]} inside: {after[1] or before[1]}")
    return unexplained


def main():
    parser = argparse.ArgumentParser(prog="scripts/compare-cpython", description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"of {', '.join(SUITES)}")
    parser.add_argument("--jobs", type=int, default=4, help="how many runs at once")
    options = parser.parse_args()

    programs = make_folder()
    shutil.copy(BUILD / "astbox", programs)
    pool = ThreadPoolExecutor(options.jobs)
    unexplained = 0
    try:
        runs = {
            (suite, who): [pool.submit(run_suite, programs, suite, uid, at) for at in (False, True)]
            for suite in options.suites
            for who, uid in USERS.items()
        }
        for (suite, who), sides in runs.items():
            outside, inside = (side.result() for side in sides)
            passed = [sum(kind == "passed" for kind, _ in s.values()) for s in (outside, inside)]
            print(
                f"{suite} as {who}: of {len(outside)}, {passed[0]} pass outside, {passed[1]} inside"
            )
            unexplained += count_unexplained(who, outside, inside)
    finally:
        pool.shutdown(cancel_futures=True)
        remove(programs)
    print(f"{unexplained} unexplained differences")
    return 1 if unexplained else 0


if __name__ == "__main__":
    sys.exit(main())
