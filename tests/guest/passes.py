"""Run a pass of the system tests in its guests, and count the results."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from xml.etree import ElementTree

from kernel import Unavailable
from machine import SOURCE, TIME_FACTOR, Guest, Job, Lost, finished
from selection import Boot

sys.path.append(str(SOURCE / "scripts"))
from check_skips import complaints, host_conditions, skip_reasons

MOST_GUESTS = 4
BOOT_SECONDS = 300
SECONDS_A_TEST = 20
TEST_TIME_OUT = 180 * TIME_FACTOR


def count(results: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(results).iter("testcase"):
        marks = {child.tag for child in case}
        failed = marks & {"failure", "error"}
        counts["failed" if failed else "skipped" if "skipped" in marks else "passed"] += 1
    return counts


def count_excess_skips(reasons: Counter[str]) -> int:
    """In CI, a reason to skip that tests/skips.list does not allow counts as a failure."""
    if os.environ.get("CI") != "true":
        return 0
    found = complaints(reasons, [*host_conditions(), "guest", "old-landlock"])
    for complaint in found:
        print(complaint)
    return len(found)


def run_tests(guest: Guest, as_user: bool, tests: list[str], cpus: int) -> Counter[str]:
    pytest = ["/usr/bin/python3", "-m", "pytest", "-q", "--tb=short", f"--timeout={TEST_TIME_OUT}"]
    job = Job(
        [*pytest, "-p", "no:xdist", "--junitxml=/tmp/results.xml", *tests],
        seconds=BOOT_SECONDS + TEST_TIME_OUT + SECONDS_A_TEST * len(tests),
        as_user=as_user,
        cpus=cpus,
        keep="/tmp/results.xml",
    )
    try:
        with finished(guest, job, sys.stdout.buffer) as (status, kept):
            counts = count(kept) if kept.exists() else Counter()
            reasons = skip_reasons(kept) if kept.exists() else Counter()
    except Unavailable as error:
        print(f"guest {guest.name} cannot run: {error}")
        failed = count_excess_skips(Counter({str(error): len(tests)}))
        return Counter(skipped=len(tests), failed=failed)
    except Lost as error:
        print(f"guest {guest.name} {error}")
        return Counter(failed=len(tests))
    # A test with no result has failed, and so has a pytest that blames no test for its status.
    counts["failed"] += max(0, len(tests) - counts.total())
    if status != 0 and not counts["failed"]:
        counts["failed"] = 1
    counts["failed"] += count_excess_skips(reasons)
    return counts


def run_boot(order: tuple[Guest, bool, list[str], int]) -> tuple[str, Counter[str], str]:
    """In a process of its own. What it prints is handed back, so that guests do not interleave."""
    guest, as_user, tests, _ = order
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", buffering=1, errors="replace") as log, redirect_stdout(log):
        print(f"== {guest.name}: {len(tests)} tests, as {'a user' if as_user else 'root'}")
        counts = run_tests(*order)
        print(f"== {guest.name}: {time.monotonic() - start:.0f} s with its boot")
        log.seek(0)
        return guest.name, counts, log.read()


def run_pass(plan: dict[Boot, list[str]], guests: dict[str, Guest], cpus: int) -> int:
    """A guest takes one of the host's processors, so several run at once, the longest first."""
    orders = [(guests[boot.guest], boot.as_user, tests, cpus) for boot, tests in plan.items()]
    orders.sort(key=lambda order: -len(order[2]))
    totals: dict[str, Counter[str]] = {}
    with multiprocessing.Pool(min(len(os.sched_getaffinity(0)), MOST_GUESTS)) as pool:
        for name, counts, log in pool.imap_unordered(run_boot, orders):
            print(log, flush=True)
            totals.setdefault(name, Counter()).update(counts)
        # Leaving the block would send SIGTERM, which a worker misses if it is just going idle.
        pool.close()
        pool.join()
    for name, counts in totals.items():
        figures = (f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))
        print(f"guest {name}: {', '.join(figures)}")
    return int(any(counts["failed"] for counts in totals.values()))
