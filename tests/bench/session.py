#!/usr/bin/env python3
"""Time `astbox exec` of /bin/true beside a bubblewrap launch, and weigh many idle sandboxes.

The timing is done while all the sandboxes are there. Exits with 1 if a goal is missed.
"""

import json
import os
import sys

from harness import (
    TARGET,
    children_of,
    machine,
    medians,
    megabytes_of,
    option_parser,
    output_of,
    positive,
    time_in_turns,
)
from peers import TRUE, bubblewrap
from workspaces import project

MOST_TIMES_BUBBLEWRAP = 0.6
MOST_PRIVATE_MB = 2.0


def family(pid):
    return [pid, *(each for child in children_of(pid) for each in family(child))]


def private_mb(supervisor):
    """All that no other sandbox shares, with page tables.

    Pages that its own processes share count once for each, so this is an upper bound. It comes
    from `status` because an ordinary user may not read a sealed process's `smaps`.
    """
    return megabytes_of(family(supervisor), "RssAnon", "RssShmem", "VmPTE", "VmSwap")


def main():
    parser = option_parser(__doc__, rounds=500)
    parser.add_argument("--sandboxes", type=positive, default=500)
    options = parser.parse_args()

    with project() as (workspace, env):

        def astbox(*words):
            return output_of([options.astbox, *words], env=env)

        start = ["start", "-q", "--target", TARGET, "--owner", str(os.getpid())]
        ids = [astbox(*start).strip() for _ in range(options.sandboxes)]
        for run in ids:
            astbox("exec", run, "--", TRUE)
        ours = [options.astbox, "exec", ids[0], "--", TRUE]
        commands = {"bubblewrap": bubblewrap(workspace), "exec": ours}
        ms = medians(time_in_turns(options.rounds, commands, env))
        weights = [private_mb(run["pid"]) for run in json.loads(astbox("ps", "--format", "json"))]
        for run in ids:
            astbox("stop", run)

    print(f"{machine()}, medians of {options.rounds} commands")
    for name, median in ms.items():
        print(f"{name:12} {median:6.2f} ms  {median / ms['bubblewrap']:.2f} times bubblewrap")
    print(f"private      {max(weights):6.2f} MB  the heaviest of {len(weights)} idle sandboxes")
    is_light = len(weights) == options.sandboxes and max(weights) < MOST_PRIVATE_MB
    return int(ms["exec"] > MOST_TIMES_BUBBLEWRAP * ms["bubblewrap"] or not is_light)


if __name__ == "__main__":
    sys.exit(main())
