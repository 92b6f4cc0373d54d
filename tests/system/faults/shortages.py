"""Launches with too few descriptors, blocks or inodes, given one more each time."""

import ctypes
import errno
import itertools
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

CLONE_NEWNS, MS_REMOUNT, MS_REC, MS_PRIVATE = 0x20000, 0x20, 0x4000, 0x40000
ROOMY = "nr_blocks=4096,nr_inodes=4096"
MOST = 500
# A launch can get by with less than it would like, so the first success is not the end.
SUCCESSES = 3
libc = ctypes.CDLL(None, use_errno=True)


def until_it_starts(attempt, first):
    successes = 0
    for amount in itertools.count(first):
        assert amount < MOST, "it never started"
        successes = successes + 1 if attempt(amount) else 0
        if successes == SUCCESSES:
            return


def starve_of_descriptors(judge):
    def attempt(count):
        judge.launcher.forget()
        launch = judge.launcher.launch(wrapper=["prlimit", f"--nofile={count}"])
        ignoring = (f"limit {resource.RLIMIT_NOFILE}:",)
        return judge.assess(f"{count} descriptors", launch, errno.EMFILE, ignoring)

    until_it_starts(attempt, first=3)


def mount(path, flags, options=""):
    if libc.mount(b"small", bytes(path), b"tmpfs", ctypes.c_ulong(flags), options.encode()) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)


def on_a_small_disk(box, work):
    """Calls WORK with the box's home on a tmpfs. A thread has a mount namespace of its own for
    that, which what it starts inherits, and which ends with it."""

    def in_thread():
        if libc.unshare(CLONE_NEWNS) < 0:
            pytest.skip("a small disk needs the right to mount")
        mount(b"/", MS_REC | MS_PRIVATE)
        mount(box.home, 0, f"{ROOMY},mode=755,uid={box.uid},gid={box.gid}")
        box.mkdir(box.workspace)
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(in_thread).result()


def starve_of_space(judge, unit):
    """UNIT is "blocks" or "inodes"."""
    home = judge.launcher.box.home

    def attempt(count):
        judge.launcher.forget()
        disk = os.statvfs(home)
        used = disk.f_blocks - disk.f_bfree if unit == "blocks" else disk.f_files - disk.f_ffree
        mount(home, MS_REMOUNT, f"nr_{unit}={used + count}")
        launch = judge.launcher.launch()
        mount(home, MS_REMOUNT, ROOMY)
        return judge.assess(f"{count} free {unit}", launch, errno.ENOSPC)

    until_it_starts(attempt, first=0)
