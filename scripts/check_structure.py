#!/usr/bin/env python3
"""Checks the C files that it is given against the rules in docs/architecture.md."""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

# Rule 1. Each part may include itself, the parts named here, and whatever those may include.
BUILDS_ON = {
    "common": [],
    "policies": ["common"],
    "probe": ["common"],
    "programs": ["probe"],
    "launcher/core": ["probe"],
    "launcher/confine": ["launcher/core"],
    "launcher/modules": ["launcher/core"],
    "launcher/report": ["launcher/core"],
    "launcher/backend": ["launcher/confine"],
    "launcher/engine": ["launcher/backend", "launcher/modules"],
    "launcher/cli": ["launcher/engine", "launcher/report"],
    "programs/probe": ["launcher/cli"],  # the second command line
}

# Rule 2. A module is included only as NAME/NAME.h, and by another module only along these edges.
MODULE_EDGES = {
    "agent": ["home"],
    "egress": ["ask", "blocks"],
    "git": ["secrets", "settings"],
    "hints": ["blocks"],
    "home": ["secrets", "staging"],
    "late_reads": ["ask", "git", "secrets"],
    "rules": ["blocks", "egress", "staging", "tripwire"],
    "settings": ["egress", "environment"],
    "snapshot": ["egress"],
    "staging": ["git", "secrets"],
    "tripwire": ["egress"],
    "writes": ["ask", "blocks", "git", "secrets"],
}

# Rule 5. The launcher includes only a program's protocol.h. These programs use another's parsers.
PROGRAM_EDGES = {
    "agent": ["settings"],
    "lookups": ["proxy"],
    "scan": ["git"],
    "stage": ["git"],
    "undo": ["git"],
    "writes": ["git"],
}

MAX_FILES_READING_BUILDS = 15


@dataclass
class Ban:
    pattern: str
    within: tuple[str, ...]
    but_in: tuple[str, ...]
    advice: str


LOW_LEVEL = ("launcher/backend/", "launcher/confine/")
BANS = [
    Ban(r"engine/state\.h", ("launcher/",), ("launcher/engine/",), "struct run is private"),
    Ban(
        r'\bpid_t\b|(?:\.|->)pid\b(?<!peer\.pid)|"/proc/%|\bSYS_pidfd\w+'
        r"|(?<![\w.>])(?:kill|killpg|waitpid|waitid|wait4|getpid|getppid|ptrace)\(",
        ("launcher/",),
        LOW_LEVEL,
        "reach a process through the back end, or through common/helper.h",
    ),
    Ban(
        r"(?<![\w.>])(?:v?fork|clone|posix_spawnp?|popen|system|daemon)\(|\bSYS_(?:clone3?|v?fork)\b",
        ("common/", "launcher/", "programs/"),
        (*LOW_LEVEL, "common/helper.c"),
        "start a process with common/helper.h",
    ),
    Ban(
        r"(?<![\w.>])(?:p?poll|p?select|epoll_\w+)\(",
        ("common/", "launcher/", "probe/", "programs/"),
        ("common/loop.c",),
        "wait with common/loop.h",
    ),
    Ban(
        r"(?<![\w.>])(?:say\b|(?:v?[fd]?printf|f?puts|perror|putchar)\()",
        ("launcher/",),
        ("launcher/cli/",),
        "only cli/ prints; use context_say",
    ),
]


def part_of(path: str) -> str | None:
    parts = [part for part in BUILDS_ON if path.startswith(f"{part}/")]
    return max(parts, key=len) if parts else None


def parts_below(part: str) -> set[str]:
    return {part}.union(*(parts_below(lower) for lower in BUILDS_ON[part]))


def name_in(parent: str, path: str) -> str | None:
    """The module or the program that PATH belongs to, if it lies beneath PARENT."""
    return path.removeprefix(f"{parent}/").split("/")[0] if part_of(path) == parent else None


def is_protocol(path: str) -> bool:
    return re.fullmatch(r"programs/\w+/protocol(\.h|/.+)", path) is not None


def judge_module_include(path: str, header: str, module: str) -> str | None:
    own = name_in("launcher/modules", path)
    if own == module or part_of(path) == "launcher/cli":
        return None
    if PurePosixPath(header).name != f"{module}.h":
        return f"only {module}.h is public"
    return (
        f"{own} has no edge to {module}"
        if own and module not in MODULE_EDGES.get(own, [])
        else None
    )


def judge_program_include(path: str, header: str, program: str) -> str | None:
    own = name_in("programs", path)
    if is_protocol(path) and not is_protocol(header):
        return "a protocol would carry it into the launcher"
    if own == program or is_protocol(header):
        return None
    return (
        None
        if own and program in PROGRAM_EDGES.get(own, [])
        else "it runs only in a confined process"
    )


def judge_include(path: str, part: str, header: str) -> str | None:
    if header.startswith("policies/"):
        return None
    program = name_in("programs", header)
    if program and part not in ("common", "policies", "probe"):
        return judge_program_include(path, header, program)
    if part_of(header) not in parts_below(part):
        return f"{part} does not build on it"
    module = name_in("launcher/modules", header)
    return judge_module_include(path, header, module) if module else None


def includes_of(code: str) -> list[str]:
    return re.findall(r'^#include "(.+/.+)"', code, re.MULTILINE)


def faults_in(path: str, code: str) -> Iterator[str]:
    if not (part := part_of(path)):
        yield f"{path}: its directory has no rule in {sys.argv[0]}"
        return
    for header in includes_of(code):
        if why := judge_include(path, part, header):
            yield f"{path} may not include {header}: {why}"
    for ban in BANS:
        applies = path.startswith(ban.within) and not path.startswith(ban.but_in)
        if applies and (found := re.search(ban.pattern, code)):
            yield f"{path} may not use {found[0]}: {ban.advice}"


def directory_of(path: str) -> str:
    """A program's protocol.h belongs with its protocol/."""
    return (
        path.removesuffix(".h")
        if re.fullmatch(r"programs/\w+/protocol\.h", path)
        else str(PurePosixPath(path).parent)
    )


def find_cycle(sources: dict[str, str]) -> Iterator[str]:
    graph: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path, code in sources.items():
        directory = directory_of(path)
        graph.add(directory, *{directory_of(each) for each in includes_of(code)} - {directory})
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        yield f"these directories include each other: {' <- '.join(error.args[1])}"


def read_code(path: str) -> str:
    """Without comments, and without the strings that the rules have no interest in."""
    token = r'/\*.*?\*/|//[^\n]*|#include "[^"]*"|\'(?:\\.|[^\'\\])+\'|"(?:\\.|[^"\\\n])*"'
    kept = ("#include", '"/proc/%')
    return re.sub(
        token,
        lambda found: found[0] if found[0].startswith(kept) else " ",
        Path(path).read_text(),
        flags=re.DOTALL,
    )


def main(paths: list[str]) -> list[str]:
    sources = {path: read_code(path) for path in paths}
    faults = [fault for path, code in sources.items() for fault in faults_in(path, code)]
    readers = [path for path, code in sources.items() if re.search(r"(\.|->)builds\b", code)]
    if len(readers) > MAX_FILES_READING_BUILDS:
        faults.append(f"too many files read the plan's mechanisms, and not the spec: {readers}")
    return [*faults, *find_cycle(sources)]


if __name__ == "__main__":
    sys.exit("\n".join(main(sys.argv[1:])) or None)
