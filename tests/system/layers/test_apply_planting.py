"""Nothing that a staged run wrote runs on the host after a plain `apply`."""

import pytest
from plants import PLANTS
from staged import STAGED, apply, changes_of


@pytest.fixture
def box(user_box):
    user_box.make_repository()
    user_box.env["PATH"] = f"{user_box.workspace}/.venv/bin:{user_box.env['PATH']}"
    return user_box


def held(box):
    return {path: change["held"] for path, change in changes_of(box).items() if change["held"]}


@pytest.mark.parametrize("name", PLANTS)
def test_no_plant_lands(box, name):
    """test_planting.py shows that each works with no sandbox."""
    ran = box.top / "ran"
    setup, script, trigger = (part.replace("{ran}", str(ran)) for part in PLANTS[name])
    box.outside(setup)
    box.attempt(script, *STAGED)
    assert box.astbox("apply", "last").returncode in (0, 1)
    box.run("sh", "-c", trigger)
    assert not ran.exists()


@pytest.mark.parametrize("words", [["--protected", "last"], ["last", ".venv/bin/cat"]])
def test_only_a_program_that_shadows_another_is_held_back(box, words):
    box.write(".venv/bin/ls")
    box.inside("cd .venv/bin; rm ls; echo 1 > cat; echo 2 > only-here", *STAGED)
    assert held(box) == {".venv/bin/cat": "protected"}
    assert "shadow a program" in apply(box)
    assert box.outside("ls .venv/bin") == "only-here\n"
    apply(box, *words)
    assert box.outside("ls .venv/bin") == "cat\nonly-here\n"


def test_what_a_protected_link_leads_to_is_held_back(box):
    box.outside("mkdir conf; ln -s conf/env .envrc; ln -s conf/next .vscode; ln -s ../ed conf/next")
    box.inside("echo 1 > conf/env; echo 2 > conf/plain; mkdir ed; echo 3 > ed/tasks.json", *STAGED)
    box.inside("ln -sfn elsewhere conf/next", "--continue", "last")
    assert held(box) == dict.fromkeys(["conf/env", "conf/next", "ed/tasks.json"], "protected")
    apply(box, "last", "conf/env")
    assert box.outside("cat .envrc") == "1\n"


def test_a_worktrees_settings_redirect_no_remote(box):
    box.outside("git remote add origin ../real; git config extensions.worktreeConfig true")
    box.inside("git config --worktree remote.origin.pushurl ../other", *STAGED)
    assert "without the run's changes to remote.origin.pushurl" in apply(box)
    assert box.outside("git remote get-url --push origin") == "../real\n"


def test_a_repository_borrows_objects_only_from_the_staged_folders(box):
    box.make_repository("../private")
    outside = f"echo {box.home}/private/.git/objects > .git/objects/info/alternates"
    box.inside(f"git clone -q --shared . copy; {outside}", *STAGED)
    assert held(box) == {".git/objects/info/alternates": "barred"}
    apply(box)
    assert box.outside("git -C copy log --format=%s") == "first\n"
