"""`apply` lands what an ordinary run was kept from writing."""

import itertools
import os
import shutil

import pytest
from box import CANARY
from journals import apply, diff, read, undo
from staged import changes_of

TASKS = ".vscode/tasks.json"


def test_a_held_file_is_reviewed_applied_and_taken_back(box):
    box.inside(f"mkdir .vscode; echo task > {TASKS}; echo mcp > .mcp.json; echo 1 > plain")
    text = diff(box)
    assert f"A {TASKS}  (held back: " in text and "+task\n" in text
    assert f"held {TASKS}" in apply(box, "last", status=1)
    assert "holds nothing" in apply(box, "last", "plain", status=2)
    assert box.files() == ["plain"]

    apply(box, "last", ".vscode")
    assert read(box, TASKS) == "task\n" and (box.workspace / TASKS).stat().st_uid == box.uid
    undo(box)
    assert box.files() == ["plain"]
    apply(box, "last", ".mcp.json")
    assert box.files() == [".mcp.json", "plain"]


def test_apply_refuses_a_file_that_the_host_has_changed(user_box):
    box = user_box
    box.write(TASKS, "old\n")
    box.inside(f"echo command > {TASKS}; echo mcp > .mcp.json")
    assert "-old\n+command\n" in diff(box)
    box.write(TASKS, "the user's\n")
    assert f"conflict: {TASKS}" in apply(box, "--protected", "last", status=1)
    assert ".mcp.json" not in box.files()
    apply(box, "--overwrite", "last", TASKS)
    assert read(box, TASKS) == "command\n"
    undo(box)
    assert read(box, TASKS) == "the user's\n"


def test_a_secret_beneath_a_held_file_is_not_printed(user_box):
    box = user_box
    box.write(".mcp.json", f'{{"token": "ghp_{"a1B2" * 9}", "note": "{CANARY}"}}\n')
    box.inside(f"! grep -q {CANARY} .mcp.json; rm .mcp.json; echo new > .mcp.json")
    text = diff(box)
    assert "+new\n" in text and CANARY not in text
    apply(box, "last", ".mcp.json")
    assert CANARY not in diff(box)


def test_protected_lands_all_but_gits_own(repository):
    box = repository
    hook = ".git/hooks/pre-commit"
    box.inside(f"echo mcp > .mcp.json; echo 'echo hook' > {hook}; chmod +x {hook}")
    assert "+echo hook\n" in diff(box)
    assert f"held {hook}" in apply(box, "--protected", "last")
    assert ".mcp.json" in box.files() and hook not in box.files()
    apply(box, "last", hook)
    assert os.access(box.workspace / hook, os.X_OK)


def test_a_held_configuration_lands_by_its_settings(repository):
    box = repository
    url = f"https://me:{CANARY}@example.com/x"
    box.outside(f"git remote add origin {url}; git config alias.old log")
    box.inside("git config core.pager cat; git config core.editor ed; git config --unset alias.old")
    text = diff(box)
    assert "pager = cat" in text and CANARY not in text
    box.outside("git config user.signingkey K; git config core.editor vi")
    assert "do not merge" in apply(box, "last", ".git/config", status=1)
    box.outside("git config --unset core.editor")
    apply(box, "last", ".git/config")
    settings = box.outside("git config --local --list").splitlines()
    wanted = {"core.pager=cat", "core.editor=ed", "user.signingkey=K", f"remote.origin.url={url}"}
    assert wanted <= set(settings) and "alias.old=log" not in settings
    assert CANARY not in diff(box)


def test_what_is_kept_beside_the_workspace_is_listed(user_box):
    box = user_box
    box.inside('echo kept > "$HOME/results.csv"')
    [change] = changes_of(box).values()
    assert change["held"] == "kept" and change["path"] == str(box.home / "results.csv")
    assert box.outside(f"cat {change['why'].split()[-1]}") == "kept\n"


def test_protected_lands_no_hook_of_a_repository_with_another_name(user_box):
    box = user_box
    hook = "store/hooks/pre-commit"
    box.outside("git init -q --separate-git-dir store .")
    box.inside(f"echo 'echo hook' > {hook}")
    assert f"held {hook}" in apply(box, "--protected", "last")
    assert hook not in box.files()


@pytest.mark.parametrize("call", ["fsync", "write"])
def test_an_apply_that_is_killed_is_finished_and_taken_back(user_box, call):
    box = user_box
    if not shutil.which("strace"):
        pytest.skip("this needs strace")
    box.inside("echo mcp > .mcp.json")
    for nth in itertools.count(1):
        words = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={nth}"]
        assert box.run(*words, "astbox", "apply", "last", ".mcp.json").returncode != 0
        if ".mcp.json" in box.files() or (call == "fsync" and box.files()):
            break
    apply(box, "last", ".mcp.json")
    assert box.files() == [".mcp.json"]
    undo(box)
    assert box.files() == []
