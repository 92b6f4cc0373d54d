#!/usr/bin/env python3
"""Time a proven launch of /bin/true beside bubblewrap's unproven one, and weigh its processes.

Exits with 1 if a goal is missed.
"""

import sys

from harness import TARGET, machine, medians, option_parser, time_in_turns, weigh_run
from peers import TRUE, bubblewrap
from workspaces import project

MOST_TIMES_BUBBLEWRAP = 1.0
MOST_RESIDENT_MB = 5.0


def main():
    options = option_parser(__doc__, rounds=500).parse_args()
    astbox = [options.astbox, "run", "-q", "--target", TARGET, "--"]
    with project() as (workspace, env):
        commands = {"bubblewrap": bubblewrap(workspace), "astbox": [*astbox, TRUE]}
        ms = medians(time_in_turns(options.rounds, commands, env))
        megabytes = weigh_run(astbox, ":", env, "VmRSS")  # Shared pages count twice.

    print(f"{machine()}, medians of {options.rounds} launches")
    for name, median in ms.items():
        print(f"{name:12} {median:6.2f} ms  {median / ms['bubblewrap']:.2f} times bubblewrap")
    print(f"resident     {megabytes:6.2f} MB  supervisor, init and monitor")
    is_quick = ms["astbox"] <= MOST_TIMES_BUBBLEWRAP * ms["bubblewrap"]
    return int(not is_quick or megabytes >= MOST_RESIDENT_MB)


if __name__ == "__main__":
    sys.exit(main())
