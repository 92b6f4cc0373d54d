#!/usr/bin/env python3
"""Fails if a pytest run skipped more tests than tests/skips.list allows.

    scripts/check_skips.py JUNIT_XML

ASTBOX_TEST_CONDITIONS names the sections of the list that apply, besides [always] and those that
follow from the host.
"""

import ast
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

LIST = Path(__file__).resolve().parents[1] / "tests/skips.list"


@dataclass(frozen=True)
class Allowance:
    most: float
    pattern: str


def read_list(text: str) -> dict[str, list[Allowance]]:
    sections: dict[str, list[Allowance]] = {}
    name = None
    for number, line in enumerate(text.splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        if heading := re.fullmatch(r"\[(\S+)\]", line):
            name = heading[1]
            sections.setdefault(name, [])
        elif name and (row := re.fullmatch(r"(any|\d+) +(\S.*)", line)):
            sections[name].append(Allowance(math.inf if row[1] == "any" else int(row[1]), row[2]))
        else:
            raise ValueError(f"{LIST.name}:{number}: expected [SECTION], or COUNT REASON under one")
    return sections


def host_conditions() -> list[str]:
    conditions = os.environ.get("ASTBOX_TEST_CONDITIONS", "").split()
    if os.getuid() != 0:
        conditions.append("not-root")
    if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] < [6, 12]:
        conditions.append("old-landlock")
    release = Path("/etc/os-release")
    if not release.exists() or "VERSION_CODENAME=bookworm" not in release.read_text():
        conditions.append("not-debian-12")
    return conditions


def skip_reasons(junit: Path) -> Counter[str]:
    reasons: Counter[str] = Counter()
    for skip in ElementTree.parse(junit).iter("skipped"):
        reason = skip.get("message", "")
        if reason == "collection skipped":  # A whole file. The text is (path, line, reason).
            reason = ast.literal_eval(skip.text or "")[2].removeprefix("Skipped: ")
        if skip.get("type") != "pytest.xfail":
            reasons[reason.strip()] += 1
    return reasons


def excess(reasons: Counter[str], allowances: Iterable[Allowance]) -> Counter[str]:
    """The skips that are left once each allowance has covered as many as it may."""
    left = reasons.copy()
    for allowance in allowances:
        room = allowance.most
        for reason in left:
            if fnmatchcase(reason, allowance.pattern):
                covered = int(min(room, left[reason]))
                left[reason] -= covered
                room -= covered
    return +left


def complaints(reasons: Counter[str], conditions: Iterable[str]) -> list[str]:
    sections = read_list(LIST.read_text())
    names = dict.fromkeys(["always", *conditions])
    if unknown := [name for name in names if name not in sections]:
        raise ValueError(f"{LIST.name} has no section [{unknown[0]}]")
    over = excess(reasons, (allowance for name in names for allowance in sections[name]))
    return [
        f"{count} of {reasons[reason]} skips are not allowed by tests/{LIST.name}: {reason}"
        for reason, count in over.items()
    ]


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        found = complaints(skip_reasons(Path(sys.argv[1])), host_conditions())
    except (OSError, ValueError, ElementTree.ParseError) as error:
        sys.exit(f"check_skips.py: {error}")
    for complaint in found:
        print(complaint, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
