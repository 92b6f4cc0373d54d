"""What the tests of `undo` share."""

import stat

from staged import tree_of


def snapshot(top):
    """As tree_of, with the time of each file and link."""
    tree = tree_of(top)
    for name in tree:
        status = (top / name).lstat()
        if not stat.S_ISDIR(status.st_mode):
            tree[name] += (status.st_mtime_ns,)
    return tree


def undo(box, *words, status=0):
    result = box.astbox("undo", *(words or ["last"]))
    assert result.returncode == status, result.stderr
    return result.stderr


def journals(box):
    """The ids of those that can be found, oldest first."""
    return [run["id"] for run in box.json("diff", "--list") if not run["staged"]]


def data_of(box, run):
    return box.state / "journals" / run / "data"
