#!/usr/bin/env python3
"""Time the tripwires from event to containment and to hook, and `kill --all` over many sandboxes.

The workload and the hook read the clock themselves: just before the forbidden act, as the last
thing that any of four processes did, and as the hook's first. Containment is the later of that last
sign of life and the report's own figure, which also covers the exits. The peer for `kill --all` is
SIGKILL to as many bubblewrap sandboxes. Exits with 1 if a goal is missed.
"""

import json
import select
import shutil
import statistics
import struct
import subprocess
import sys
import time

from harness import machine, option_parser, positive
from workspaces import project

GOALS_MS = {"containment": 10, "hook": 50}
KILL_ALL_GOAL_MS = 1000
TARGET = "L1:3/L3:3/L4:3/L5:4"
TRIGGERS = ["network-denied", "syscall-denied", "decoy"]
WAIT = ["sh", "-c", "echo ready; exec sleep 120"]
SECONDS = 60


def times_in(path):
    return struct.unpack("3q", path.read_bytes())


def trip_once(build, top, workspace, env, when):
    pulse, hooked, report = workspace / "pulse", top / "hooked", top / "report.json"
    restless = build / "tests/restless"
    tripwire = {"when": when, "do": "kill", "hook": [str(restless), "hook", str(hooked)]}
    (top / "armed.yaml").write_text(json.dumps({"target": TARGET, "respond": [tripwire]}))
    flags = ["-q", "--profile", top / "armed.yaml", "--read", restless, "--report", report]
    words = [build / "astbox", "run", *flags, "--", restless, when, pulse]
    result = subprocess.run(words, env=env, capture_output=True, timeout=SECONDS, check=False)
    assert result.returncode == 137, result.stderr
    [trip] = json.loads(report.read_text())["respond"]["trips"]
    assert trip["hook_status"] == 0, trip
    last_ran, offended, _ = times_in(pulse)
    return {
        "containment": max((last_ran - offended) / 1e6, trip["containment_ms"]),
        "hook": (times_in(hooked)[2] - offended) / 1e6,
    }


def time_ending(words, count, env, end):
    """From the call of END until every launcher has exited and nothing holds its output."""
    runs = []
    try:
        for _ in range(count):
            runs.append(
                subprocess.Popen(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            )
            assert runs[-1].stdout.readline() == b"ready\n"
        started = time.monotonic()
        end(runs)
        for run in runs:
            assert select.select([run.stdout], [], [], SECONDS)[0] and not run.stdout.read()
            run.wait()
        return (time.monotonic() - started) * 1000
    finally:
        for run in runs:
            run.kill()
            run.stdout.close()


def bench_tripwires(options, top, workspace, env):
    met = True
    print(f"{options.rounds} trips each, in ms      median     p99    most    goal")
    for when in TRIGGERS:
        trips = [trip_once(options.build, top, workspace, env, when) for _ in range(options.rounds)]
        for what, goal in GOALS_MS.items():
            ms = sorted(trip[what] for trip in trips)
            p99 = ms[-1 - len(ms) // 100]
            met &= p99 <= goal
            figures = "".join(f"{each:8.2f}" for each in (statistics.median(ms), p99, ms[-1], goal))
            print(f"{when:15} {what:12}{figures}")
    return met


def bench_kill_all(options, env):
    astbox, count = options.build / "astbox", options.sandboxes

    def kill_all(_):
        said = subprocess.check_output([astbox, "kill", "--all"], env=env, timeout=SECONDS)
        assert len(said.split()) == count

    words = [astbox, "run", "-q", "--", *WAIT]
    ours = [time_ending(words, count, env, kill_all) for _ in range(options.kills)]
    median = statistics.median(ours)
    print(f"kill --all over {count}: median {median:.0f} ms, most {max(ours):.0f} ms")
    if bwrap := shutil.which("bwrap"):
        words = [bwrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", *WAIT]
        peer = statistics.median(
            time_ending(words, count, env, lambda runs: [run.kill() for run in runs])
            for _ in range(options.kills)
        )
        print(f"SIGKILL to {count} of bubblewrap: {peer:.0f} ms; ratio {median / peer:.2f}")
    return max(ours) <= KILL_ALL_GOAL_MS


def main():
    parser = option_parser(__doc__, rounds=300)
    parser.add_argument("--sandboxes", type=positive, default=100)
    parser.add_argument("--kills", type=positive, default=5)
    options = parser.parse_args()
    options.build = options.astbox.parent

    print(machine())
    with project() as (workspace, env):
        top = workspace.parent
        results = [bench_tripwires(options, top, workspace, env), bench_kill_all(options, env)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
