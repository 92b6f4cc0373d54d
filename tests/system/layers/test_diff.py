"""What `diff` shows of a run that wrote to the host itself."""

import pytest
from box import CANARY
from journals import diff, make_files, read, snapshot, undo
from staged import STAGED, changes_of


def test_diff_shows_an_ordinary_run(box):
    make_files(box)
    copy = box.top / "copy"
    box.outside(f"cp -a . {copy}")
    box.inside("echo more >> edited; rm deleted; echo new > added; mv dir moved; : > t; rm t")
    text = diff(box)
    for line in ["M edited", "D deleted", "A added", "D dir/one", "A moved/one"]:
        assert f"\n  {line}\n" in text
    assert "rename from dir/one" in text and "t" not in changes_of(box)
    box.outside(f"astbox diff last > {box.top}/patch; cd {copy}; git apply {box.top}/patch")
    box.outside(f"diff -r . {copy}")
    assert box.json("diff", "last")["staged"] is False


def test_diff_and_undo_of_a_live_run(box):
    box.write("notes", "old\n")
    with box.running("echo new > notes; exec 3> open; echo part >&3; echo ready; read x") as run:
        text = diff(box)
        assert "-old\n+new\n" in text and "+part\n" in text and "since" not in text
        assert "still running" in undo(box, status=1)
        run.communicate("\n")
    undo(box)
    assert box.files() == ["notes"] and read(box, "notes") == "old\n"


def test_diff_does_not_blame_the_command_for_the_users_changes(user_box):
    box = user_box
    with box.running("echo command > both; echo ready; read x") as run:
        box.write("users", "mine\n")
        run.communicate("\n")
    box.write("both", "mine too\n")
    text = diff(box)
    assert "A both  (the host has changed it since)" in text
    assert "mine" not in text and "users" not in text


@pytest.mark.parametrize("script", ["rm conf/.env", "rm -r conf"])
def test_a_masked_secret_comes_back_and_is_never_printed(box, script):
    box.write("conf/.env", f"API_TOKEN={CANARY}\n", 0o600)
    before = snapshot(box.workspace)
    box.inside(f"! grep -q {CANARY} conf/.env; {script}")
    for _ in range(3):
        text = diff(box)
        assert "conf/.env  (a secret" in text and CANARY not in text
        undo(box)
    assert snapshot(box.workspace) == before


def test_a_secret_that_is_masked_late_and_then_moved_is_not_printed(user_box):
    box = user_box
    box.mkdir("conf")
    script = (
        f"echo ready; read x; while grep -q {CANARY} conf/.env; do sleep 0.01; done; mv conf new"
    )
    with box.running(script) as run:
        box.write("conf/.env", f"API_TOKEN={CANARY}\n")
        run.communicate("\n")
    text = diff(box)
    assert "A new/.env  (a secret" in text and CANARY not in text


def test_a_file_that_is_rewritten_with_its_old_size_and_time(user_box):
    box = user_box
    box.write("same", "one\n")
    box.write("opened", "one\n")
    box.inside("touch -r same /tmp/t; echo two > same; touch -r /tmp/t same; : >> opened")
    box.inside(": >> opened")
    assert list(changes_of(box)) == ["same"]
    undo(box)
    assert read(box, "same") == "one\n"


def test_the_list_has_both_kinds(user_box):
    box = user_box
    box.inside("echo 1 > a", "--name", "first")
    box.inside("echo 2 > b", "--name", "second", *STAGED)
    box.inside("true", "--name", "idle")
    runs = [(run["name"], run["staged"]) for run in box.json("diff", "--list")]
    assert runs == [("first", False), ("second", True)]
    assert list(changes_of(box, "first")) == ["a"] and list(changes_of(box)) == ["b"]
    assert "was staged" in undo(box, status=1)
