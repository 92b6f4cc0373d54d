#!/usr/bin/env python3
"""Time a launch in a large repository, with its search for secrets, beside `git status` there.

Exits with 1 if a goal is missed.
"""

import os
import shutil
import subprocess
import sys
import time

from harness import (
    TARGET,
    TIMEOUT,
    absolute,
    machine,
    medians,
    milliseconds,
    option_parser,
    output_of,
    take_turns,
    weigh_run,
)
from peers import TRUE, find
from workspaces import make_repository, scratch, source_tree

MOST_TIMES_STATUS = 1.0
MOST_GROWTH = 10.0
MOST_MB = 64


def until_started(astbox, env):
    """Milliseconds until the command's first output."""
    start = time.perf_counter()
    options = {"env": env, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen([*astbox, "/bin/echo"], **options) as run:
        assert run.stdout.readline()
        took = time.perf_counter() - start
        assert run.wait(TIMEOUT) == 0
    return 1000 * took


def peak_megabytes(words, env):
    """Of the largest process, the scanner included. GNU time keeps Python's own out of it."""
    timed = [find("time"), "-f", "%M", *words]
    result = subprocess.run(timed, env=env, capture_output=True, timeout=TIMEOUT, check=True)
    return int(result.stderr.split()[-1]) * 1024 / 1e6


def measure(options, workspace, env):
    os.chdir(workspace)
    astbox = [options.astbox, "run", "-q", "--target", TARGET, "--"]
    staged = [options.astbox, "run", "-q", "--target", "L3:4", "--", TRUE]
    caches = f"{env['HOME']}/.local/state/astbox/scans"
    shutil.rmtree(caches, ignore_errors=True)
    first_mb = peak_megabytes([*astbox, TRUE], env)
    shutil.rmtree(caches)
    first = milliseconds([*astbox, TRUE], env)
    turns = {
        "status": lambda: milliseconds([find("git"), "status"], env),
        "launch": lambda: until_started(astbox, env),
        "run": lambda: milliseconds([*astbox, TRUE], env),
        "staged": lambda: milliseconds(staged, env),
    }
    ms = medians(take_turns(options.rounds, turns, warm_up=2))
    peak = max(first_mb, peak_megabytes([*astbox, TRUE], env), weigh_run(astbox, ":", env, "VmHWM"))
    return {**ms, "first": first, "mb": peak}


def write_cost(astbox, env, rounds):
    """Microseconds to open a file for writing, write to it and close it: inside, and outside."""
    script = "import timeit; print(timeit.timeit(lambda: open('f', 'a').write('x'), number=2000))"
    words = ["/usr/bin/python3", "-c", script]
    sandboxed = [astbox, "run", "-q", "--", *words]
    turns = {
        "inside": lambda: 500 * float(output_of(sandboxed, env=env)),
        "outside": lambda: 500 * float(output_of(words, env=env)),
    }
    return medians(take_turns(rounds, turns))


def main():
    parser = option_parser(__doc__, rounds=24)
    parser.add_argument("--files", type=int, default=100_000, help="in the larger repository")
    parser.add_argument("--repository", type=absolute, help="a real one, to time as well")
    options = parser.parse_args()

    rows = {}
    with scratch() as (top, env):
        for size in (options.files // 10, options.files):
            make_repository(workspace := top / str(size), env, source_tree(size))
            (workspace / ".env").write_text("TOKEN=canary\n")
            rows[f"{size:,} files"] = measure(options, workspace, env)
        if options.repository:
            rows[options.repository.name] = measure(options, options.repository, env)
        os.chdir(top / str(options.files // 10))
        write = write_cost(options.astbox, env, options.rounds)

    print(f"{machine()}, medians of {options.rounds} launches, in ms and as times git status")
    for name, row in rows.items():
        times = [
            f"{each} {row[each]:.0f} ({row[each] / row['status']:.2f})"
            for each in ("launch", "run", "staged", "first")
        ]
        print(f"{name}: git status {row['status']:.0f}, {', '.join(times)}, {row['mb']:.0f} MB")
    small, large, *_ = rows.values()
    growth = large["run"] / small["run"]
    print(f"ten times the files take {growth:.1f} times as long")
    print(f"appending to a file takes {write['inside']:.0f} us, and {write['outside']:.0f} outside")
    is_quick = large["launch"] <= MOST_TIMES_STATUS * large["status"]
    return int(not is_quick or growth > MOST_GROWTH or large["mb"] > MOST_MB)


if __name__ == "__main__":
    sys.exit(main())
