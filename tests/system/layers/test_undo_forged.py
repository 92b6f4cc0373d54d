"""A journal's log and objects are not trusted."""

import os

import pytest
from box import CANARY
from journals import data_of, diff, journals, undo


def forge(box, *records):
    box.inside("echo 1 > a")
    [run] = journals(box)
    (data_of(box, run) / "log").write_bytes(b"".join(f"{each}\0\0".encode() for each in records))
    return data_of(box, run)


def removal_of(path):
    status = path.lstat()
    state = f"{status.st_mode:x} {status.st_dev:x} {status.st_ino:x} {status.st_size:x}"
    return f"B 0 0 0 0 0 0 0 {path}", f"A 0 {state} {status.st_mtime_ns:x} 1 {path}"


@pytest.mark.parametrize("way", ["{top}/outside", "{top}/home/project/../../outside", "link"])
def test_a_forged_log_reaches_nothing_outside(user_box, way):
    box = user_box
    victim = box.write(box.top / "outside/victim")
    inner = box.write("inner", "plain")
    box.outside(f"ln -s {victim.parent} link")
    forge(box, *removal_of(inner), *removal_of(box.workspace / way.format(top=box.top) / "victim"))
    assert CANARY not in box.astbox("diff", "last").stdout.partition("victim")[2]
    box.astbox("undo", "last")
    assert victim.read_text() == CANARY
    assert inner.exists() == (way != "link")
    assert box.astbox("discard", "last").returncode == 0


def test_an_object_that_is_a_link_is_not_followed(user_box):
    box = user_box
    path = box.workspace / "stolen"
    data = forge(box, f"B 9 81a4 1 1 1 1 1 {path}", f"A 0 0 0 0 0 0 0 {path}")
    (data / "9").symlink_to(box.write(box.home / "private"))
    assert CANARY not in diff(box, status=1)
    undo(box, status=1)
    assert not os.path.lexists(path)
