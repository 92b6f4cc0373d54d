"""What the tests of a staged workspace share."""

import os
import stat

STAGED = ["--profile", "default", "--target", "L3:4"]
CAPPED = [*STAGED, "--disk", "16M"]
# Before then, a tmpfs cannot hold the mark of a replaced folder.
TMPFS_HAS_ATTRIBUTES = tuple(int(part) for part in os.uname().release.split(".")[:2]) >= (6, 6)


def tree_of(top):
    """Each path's mode, content and the first name of the same file."""
    tree, first_names = {}, {}
    for path in [top, *sorted(top.rglob("*"))]:
        status, name = path.lstat(), str(path.relative_to(top))
        content = None
        if stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
        elif stat.S_ISLNK(status.st_mode):
            content = os.readlink(path)
        first = first_names.setdefault(status.st_ino, name)
        tree[name] = (stat.filemode(status.st_mode), content, first, status.st_uid)
    return tree


def changes_of(box, run="last"):
    return {change["path"]: change for change in box.json("diff", run)["changes"]}


def apply(box, *words):
    result = box.astbox("apply", *(words or ["last"]))
    assert result.returncode == 0, result.stderr
    return result.stderr


def assert_conflicts(box, paths):
    """`apply` lists those, and changes nothing. Returns what it said."""
    before = tree_of(box.workspace)
    result = box.astbox("apply", "last")
    listed = [line.split(": ")[2] for line in result.stderr.splitlines() if "conflict: " in line]
    assert (result.returncode, listed) == (1, paths), result.stderr
    assert tree_of(box.workspace) == before
    return result.stderr


def stages(box):
    return [path for path in (box.state / "staged").glob("*") if not path.is_symlink()]
