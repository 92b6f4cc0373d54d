"""Keyword arguments, and the flags that they become. astbox itself checks the values."""

import difflib
import os
from collections.abc import Mapping, Sequence
from typing import TypedDict

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """Each is the flag of `astbox start` that has its name. None leaves it out."""

    profile: StrPath | None
    target: str | None
    exact: bool
    no_exits: bool
    no_caches: bool
    workspace: StrPath | None
    """By default a new, empty folder, which is removed with the sandbox."""
    wide_workspace: bool
    read: Sequence[StrPath]
    write: Sequence[StrPath]
    hide: Sequence[StrPath]
    env: Mapping[str, str]
    tool: Sequence[str]
    allow: Sequence[str]
    resolve: Mapping[str, str]
    credential: Sequence[str]
    memory: str | int | None
    cpus: float | None
    pids: int | None
    disk: str | int | None
    timeout: str | float | None
    cgroup_parent: StrPath | None
    snapshot: str | None
    rootfs: StrPath | None
    home: str | None
    device: Sequence[StrPath]
    publish: Sequence[int | str]
    clipboard: bool
    name: str | None


def flags_for(options: Mapping[str, object]) -> list[str]:
    known = list(Options.__annotations__)
    for key in options:
        if key not in known:
            [nearest] = difflib.get_close_matches(key, known, n=1, cutoff=0)
            raise TypeError(f"there is no option {key!r}; the nearest is {nearest!r}")
    return [word for key, value in options.items() for word in flag(key, value)]


def flag(key: str, value: object) -> list[str]:
    """A value is joined to its flag, so that it cannot be taken for another."""
    name = "--" + key.replace("_", "-")
    match value:
        case None | False:
            return []
        case True:
            return [name]
        case str() | os.PathLike():
            return [f"{name}={os.fspath(value)}"]
        case int():
            return [f"{name}={value}"]
        case float():
            return [f"{name}={value:.3f}".rstrip("0").rstrip(".")]
        case Mapping():
            return [f"{name}={_pair(key, *item)}" for item in value.items()]
        case Sequence() if not isinstance(value, bytes):
            return [word for each in value for word in flag(key, each)]
    raise TypeError(f"{key} cannot be of type {type(value).__name__}")


def _pair(key: str, name: str, value: str) -> str:
    if not name or "=" in name:
        raise ValueError(f"{name!r} cannot be a name in {key}")
    return f"{name}={value}"
