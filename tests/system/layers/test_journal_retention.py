"""Which journal `last` means, and how journals are discarded and pruned."""

import pytest
from journals import apply, data_of, journals, read, undo
from staged import STAGED, changes_of


def test_last_never_falls_back_to_an_older_run(user_box):
    box = user_box
    box.inside("echo 1 > .mcp.json")
    box.inside("echo 2 > staged", *STAGED)
    apply(box, "last")
    assert "already applied" in apply(box, "--protected", "last", status=2)
    box.inside("true", *STAGED)
    assert list(changes_of(box)) == [".mcp.json"]
    apply(box, "--protected", "last")
    box.inside("echo 3 > plain")
    assert box.astbox("discard", "last").returncode == 0
    assert "already discarded" in apply(box, "--protected", "last", status=2)
    assert box.files() == ["plain", "staged"] and len(journals(box)) == 1


def relist(box, run, days=0, size=0):
    """Makes a journal look older, or larger."""
    [entry] = (box.state / "recent").glob(f"*-{run}")
    version, ended, _, kind, _ = entry.name.split("-")
    ended = int(ended) - days * 24 * 3600 * 10**9
    entry.rename(entry.with_name(f"{version}-{ended}-{size}-{kind}-{run}"))


@pytest.mark.parametrize("excess", [{"days": 15}, {"size": 9 << 30}])
def test_journals_are_pruned_oldest_first_but_for_held_files(user_box, excess):
    box = user_box
    box.write("old", "one\n")
    for script in ["echo 1 > a", "rm old; echo 2 > .mcp.json", "echo 3 > c"]:
        box.inside(script)
    first, holding, third = journals(box)
    relist(box, first, **excess)
    relist(box, holding, **excess)
    box.inside("echo 4 > d")
    assert journals(box)[:-1] == [holding, third]
    assert not list(data_of(box, holding).glob("[0-9]*"))
    assert "pruned" in undo(box, holding, status=1)
    apply(box, holding, ".mcp.json")
    assert read(box, ".mcp.json") == "2\n"


def test_at_most_a_hundred_journals_stay(user_box):
    box = user_box
    box.outside("for i in $(seq 102); do astbox run -q --name $i -- touch $i; done")
    assert [run["name"] for run in box.json("diff", "--list")] == [str(n) for n in range(3, 103)]


def test_prune_removes_journals_by_age(user_box):
    box = user_box
    box.inside("echo 1 > a")
    box.inside("echo 2 > b")
    old, new = journals(box)
    relist(box, old, days=3)
    assert box.json("prune", "--older-than", "2d")["journals"] == [old]
    assert journals(box) == [new]
