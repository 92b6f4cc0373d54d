"""A throw-away cgroup, delegated to a box's user, that everything the box starts is put in."""

import functools
import os
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from box import BUILD, wait_until

MOUNT = Path("/sys/fs/cgroup")
IS_V2 = (MOUNT / "cgroup.controllers").exists()
HAS_SYSTEMD = Path("/run/systemd/system").exists()
SANITIZED = b"__asan_init" in (BUILD / "astbox").read_bytes()
V1_CONTROLLERS = ["memory", "cpu", "pids"]


def groups_of(pid):
    """The folder of a process's group for each controller; on v2, under the key ''."""
    lines = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    return {
        name: MOUNT / names / path.lstrip("/")
        for _, names, path in lines
        for name in names.split(",")
        if name in ([""] if IS_V2 else V1_CONTROLLERS)
    }


def tree_of(top):
    """TOP and the groups beneath it, deepest first."""
    return [Path(folder) for folder, _, _ in os.walk(top, topdown=False)]


def is_removed(group):
    with suppress(OSError):
        group.rmdir()
    return not group.exists()


class Delegation:
    def __init__(self, box):
        self.box, self.procs_files, self.made = box, [], set()
        bases = groups_of("self")
        if IS_V2 and os.getuid() != 0 and "ASTBOX_TEST_CGROUP_PARENT" in os.environ:
            bases = {"": Path(os.environ["ASTBOX_TEST_CGROUP_PARENT"])}
        self.tops = {name: base / box.top.name for name, base in bases.items()}

    def top(self, controller):
        return self.tops["" if IS_V2 else controller]

    def make(self, name):
        """Make a group of that name, beneath the top, in every hierarchy."""
        groups = {top / name for top in self.tops.values()}
        for group in groups:
            group.mkdir()
            self.made.add(group)
            for path in [group, *group.iterdir()]:
                os.chown(path, self.box.uid, self.box.gid)
        return groups

    def start_in(self, groups):
        """From now on, the box starts its processes there."""
        self.close()
        self.procs_files = [os.open(group / "cgroup.procs", os.O_WRONLY) for group in groups]

    def join(self):
        for procs in self.procs_files:
            os.write(procs, b"0")

    def close(self):
        while self.procs_files:
            os.close(self.procs_files.pop())

    def enable(self, change, name=""):
        if IS_V2:
            (self.top("") / name / "cgroup.subtree_control").write_text(change)

    def cap_memory(self, name, size):
        group = self.top("memory") / name
        (group / ("memory.max" if IS_V2 else "memory.limit_in_bytes")).write_text(size)

    def strays(self):
        """The groups that astbox has made here, and not removed."""
        found = {group for top in self.tops.values() for group in tree_of(top)}
        return sorted(found - self.made)

    def remove(self):
        self.close()
        for group in [group for top in set(self.tops.values()) for group in tree_of(top)]:
            wait_until(functools.partial(is_removed, group), f"{group} is empty")


def try_to_delegate(delegation):
    """Returns why not, or None."""
    if IS_V2 and HAS_SYSTEMD:
        return "systemd runs this host's cgroups"
    try:
        delegation.make("")
        if IS_V2:
            given = (delegation.top("") / "cgroup.controllers").read_text().split()
            if not {"memory", "cpu", "pids"} <= set(given):
                return "the tests' own cgroup passes on no controllers"
        delegation.start_in(delegation.make("shell") if IS_V2 else set(delegation.tops.values()))
    except (OSError, KeyError) as error:
        return f"the tests cannot make a cgroup here: {error}"
    return None if delegation.procs_files else "this host has no cgroups"


@contextmanager
def delegated(box, or_from_systemd=False):
    """Yields a Delegation; or None, if that is allowed and systemd will give astbox scopes."""
    delegation = Delegation(box)
    runtime = Path(f"/run/user/{box.uid}")
    try:
        why_not = try_to_delegate(delegation)
        if not why_not:
            box.options = functools.partial(box.options, preexec_fn=delegation.join)
            yield delegation
        elif or_from_systemd and IS_V2 and HAS_SYSTEMD:
            if not box.is_root and not (runtime / "bus").exists():
                pytest.skip("this user has no systemd user manager")
            box.env["XDG_RUNTIME_DIR"] = str(runtime)
            yield None
        else:
            pytest.skip(why_not)
    finally:
        delegation.remove()


def need_steady_doctor(box):
    """Without a cgroup, doctor tries L2:2, which a sanitizer build meets only by chance."""
    if SANITIZED and box.uid != 0:
        pytest.skip("the address sanitizer needs more address space than L2:2 allows")
