#!/usr/bin/env python3
"""Time astbox beside its peers, and print the table of docs/performance.md.

Exits with 1 if a goal is missed or a row cannot be measured.
"""

import argparse
import sys

import rows
import writes
from harness import Unavailable, absolute, machine, positive
from report import HEADING, Row

ROWS = {
    "launch": rows.launch,
    "peers": rows.others,
    "rate": rows.rate,
    "make": writes.make,
    "status": writes.status,
    "npm": writes.npm_ci,
    "unpack": writes.unpack,
    "exit": writes.ending,
    "proxy": rows.through_proxy,
}
SIZES = {
    "--launches": (1000, "launch: rounds"),
    "--peer-launches": (24, "peers: rounds"),
    "--seconds": (30, "rate: for each side"),
    "--builds": (4, "make: for each side"),
    "--files": (100_000, "status, exit: in the repository"),
    "--statuses": (60, "status, exit: rounds"),
    "--installs": (10, "npm, unpack: rounds"),
    "--proxy-rounds": (40, "proxy: rounds"),
    "--proxy-seconds": (1, "proxy: of requests, in each round"),
    "--megabytes": (512, "proxy: of bulk data, in each round"),
}


def parse_options():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all)")
    parser.add_argument("--astbox", type=absolute, default="build/astbox", metavar="PATH")
    for flag, (size, meaning) in SIZES.items():
        parser.add_argument(
            flag, type=positive, default=size, metavar="N", help=f"{meaning} ({size:,})"
        )
    parser.add_argument("--only", default="all", metavar="TARGET", help="make: for ninja (all)")
    parser.add_argument("--cgroup-parent", metavar="NAME", help="for the agent profile's limits")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(ROWS)}")
    if not options.astbox.is_file():
        parser.error(f"there is no {options.astbox}; run scripts/build")
    return options


def measure(name, options):
    try:
        return list(ROWS[name](options))
    except Unavailable as why:
        return [Row(name, "", None).not_measured(why)]


def main():
    options = parse_options()
    print(f"{machine()}\n\n{HEADING}", flush=True)
    failed = False
    for name in options.rows or ROWS:
        for row in measure(name, options):
            print(row, flush=True)
            failed |= row.fails
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
