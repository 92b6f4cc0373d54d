"""Scripts of random edits to a tree. ASTBOX_TEST_SEEDS=N tries more seeds."""

import os
import shlex

SEEDS = range(int(os.environ.get("ASTBOX_TEST_SEEDS", "6")))
NAMES = ["a", "b", "c", "-d e", "é\n"]  # few, so that edits meet

# One process makes them all. Many fail, as a path is missing or of the wrong kind, and must then
# fail alike in both trees. `move` copies a folder, as mv does between filesystems.
# No link leads anywhere, so no edit leaves the tree.
EDITOR = """
import ctypes, os, shutil, sys

def write(path, text, mode="w"):
    with open(path, mode) as file:
        file.write(text)

def remove(path):
    shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)

def move(path, to):
    if not os.path.isdir(path):
        os.rename(path, to)
    elif not (to + "/").startswith(path + "/") and os.path.isdir(os.path.dirname(to)):
        shutil.copytree(path, to, symlinks=True)
        shutil.rmtree(path)

def hard_link(path, to):
    if os.path.isfile(path):
        os.link(path, to)

def exchange(path, to):
    ctypes.CDLL(None).renameat2(-100, os.fsencode(path), -100, os.fsencode(to), 2)

edits = {
    "write": lambda path, to, n: write(path, str(n) * n),
    "append": lambda path, to, n: write(path, str(n), "a"),
    "truncate": lambda path, to, n: os.truncate(path, n * 100),
    "touch": lambda path, to, n: os.utime(path),
    "chmod": lambda path, to, n: os.chmod(path, 0o700 | n & 0o77),
    "mkdir": lambda path, to, n: os.makedirs(path),
    "link": lambda path, to, n: os.symlink(f"/nowhere/{n}", path),
    "hard-link": lambda path, to, n: hard_link(path, to),
    "move": lambda path, to, n: move(path, to),
    "rename": lambda path, to, n: os.rename(path, to),
    "exchange": lambda path, to, n: exchange(path, to),
    "remove": lambda path, to, n: remove(path),
    "new-folder": lambda path, to, n: (remove(path), os.mkdir(path)),
    "new-file": lambda path, to, n: (remove(path), write(path, str(n))),
}
for edit, path, to, n in zip(*[iter(sys.argv[1:])] * 4):
    try:
        edits[edit](path, to, int(n))
        print(edit)
    except OSError as error:
        print(error.strerror)
"""
MAKING = ["mkdir", "mkdir", "write", "write", "write", "link"]
CHANGING = ["append", "truncate", "touch", "chmod", "hard-link", "move", "move"]
RENAMING = ["rename", "rename", "exchange"]
REMOVING = ["remove", "new-folder", "new-file"]


def random_script(chance, edits, count):
    def path():
        return "./" + "/".join(chance.choices(NAMES, k=chance.choice([1, 2, 2, 2, 2, 3, 3, 3])))

    words = []
    for _ in range(count):
        words += [chance.choice(edits), path(), path(), str(chance.randrange(200))]
    return shlex.join(["python3", "-S", "-c", EDITOR, *words])
