"""Random edits followed by `undo` give the first tree, and none of the user's bytes is lost.

ASTBOX_TEST_SEEDS=N tries more seeds.
"""

import os
import random

import pytest
from edits import CHANGING, MAKING, REMOVING, RENAMING, SEEDS, random_script
from journals import journals, snapshot, undo

EDITS = MAKING + CHANGING + REMOVING + RENAMING


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits_are_undone(box, any_disk, seed):
    chance = random.Random(seed)
    box.outside(random_script(chance, [*MAKING, "hard-link"], 200))
    before = snapshot(box.workspace)
    box.inside(random_script(chance, EDITS, 250))
    after = snapshot(box.workspace)
    assert before != after
    for tree in [before, after, before]:
        undo(box)
        assert snapshot(box.workspace) == tree


@pytest.mark.parametrize("seed", SEEDS)
def test_several_runs_are_undone_in_turn(user_box, any_disk, seed):
    box, chance = user_box, random.Random(seed)
    box.outside(random_script(chance, MAKING, 150))
    trees = []
    for _ in range(3):
        trees.append(snapshot(box.workspace))
        box.inside(random_script(chance, [edit for edit in EDITS if edit != "hard-link"], 100))
    for run, tree in reversed(list(zip(journals(box), trees, strict=True))):
        undo(box, run)
        assert snapshot(box.workspace) == tree


@pytest.mark.parametrize("seed", SEEDS)
def test_undoing_path_by_path_gives_the_first_tree(user_box, seed):
    box, chance = user_box, random.Random(seed)
    box.outside(random_script(chance, MAKING, 150))
    before = snapshot(box.workspace)
    box.inside(random_script(chance, EDITS, 150))
    [run] = journals(box)
    paths = [change["path"] for change in box.json("diff", run)["changes"]]
    for path in chance.sample(paths, min(len(paths), 8)):
        assert box.astbox("undo", run, f"./{path}").returncode in (0, 1)
    undo(box, run)
    assert snapshot(box.workspace) == before


# The command destroys nothing, so a line of the user's can go only by a fault of astbox.
COMMAND = """
import os, random, sys
chance = random.Random(sys.argv[1])
print("ready", flush=True)
for n in range(300):
    name = f"file{chance.randrange(30)}"
    edit = chance.choice(["append", "append", "chmod", "rename", "new"])
    try:
        if edit == "append":
            with open(os.open(name, os.O_WRONLY | os.O_APPEND), "w") as file:
                file.write(f"command {n}\\n")
        elif edit == "chmod":
            os.chmod(name, 0o600 | n & 0o66)
        elif edit == "rename":
            os.rename(name, f"moved{n}")
        else:
            open(f"new{n}", "x").close()
    except OSError:
        pass
    if n % 30 == 0:
        print(flush=True)
"""


def lines_in(box):
    return {line for path in box.workspace.iterdir() for line in path.read_text().splitlines()}


@pytest.mark.parametrize("seed", SEEDS)
def test_none_of_the_users_bytes_is_lost(box, seed):
    chance = random.Random(seed)
    written = set()

    def edit():
        line = f"user {len(written)}"
        path = chance.choice([f"file{chance.randrange(30)}", f"own{chance.randrange(9)}"])
        fd = os.open(box.workspace / path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        os.fchown(fd, box.uid, box.gid)
        os.write(fd, f"{line}\n".encode())
        os.close(fd)
        written.add(line)

    for _ in range(30):
        edit()
    box.write(box.top / "command.py", COMMAND)
    with box.running(
        f"python3 -S {box.top}/command.py {seed}", "--read", box.top / "command.py"
    ) as run:
        for _ in run.stdout:
            for _ in range(5):
                edit()
        assert run.wait() == 0, run.stderr.read()
    for _ in range(5):
        edit()
    assert written <= lines_in(box)
    assert box.astbox("undo", "last").returncode in (0, 1)
    assert written <= lines_in(box)
    box.astbox("undo", "--skip-conflicts", journals(box)[0])
    assert written <= lines_in(box)
    assert not any(name.startswith("new") for name in box.files())
