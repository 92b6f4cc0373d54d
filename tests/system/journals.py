"""What the tests of `undo` share."""

import stat

from staged import tree_of

EDITS = """
echo more >> edited; rm deleted; echo new > added; chmod 600 mode; touch -d 2001-01-01 dated
ln -sf elsewhere link; mv dir moved; echo x >> moved/sub/two; rm -r gone; mkdir -p new/deep
rm turned; mkdir turned; echo inner > turned/inner; rm -r flattened; echo flat > flattened
mkfifo pipe; chmod 500 closed
"""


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


def make_files(box):
    names = "edited deleted mode dated dir/one dir/sub/two gone/a gone/b/c turned flattened/a"
    for name in names.split():
        box.write(name, f"{name}\n")
    box.outside("ln -s edited link; mkdir closed; chmod 750 gone/b")
    return snapshot(box.workspace)


def diff(box, *words, status=0):
    result = box.astbox("diff", *(words or ["last"]))
    assert result.returncode == status, result.stderr
    return result.stdout


def apply(box, *words, status=0):
    result = box.astbox("apply", *words)
    assert result.returncode == status, result.stderr
    return result.stderr


def read(box, name):
    return (box.workspace / name).read_text()
