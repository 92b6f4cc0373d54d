"""A staged run's refs and objects take nothing from the host that the host is using."""

import pytest
from staged import STAGED, apply, assert_conflicts, stages

pytestmark = pytest.mark.usefixtures("git_box")


@pytest.fixture
def box(user_box):
    # A newer git's maintenance would otherwise change .git while a test compares it.
    user_box.outside("git config --global maintenance.autoDetach false")
    return user_box


def test_a_branch_that_the_host_has_switched_to_is_not_deleted(box):
    box.outside("git switch -qc side; git commit -q --allow-empty -m side; git switch -q main")
    box.inside("git branch -qD side", *STAGED)
    box.outside("git switch -q side")
    apply(box)
    assert box.outside("git log --format=%s") == "side\nfirst\n"


def test_a_branch_does_not_move_under_a_worktree_that_the_host_has_added(box):
    box.outside("git branch side")
    box.inside("git switch -q side; echo 1 > a; git add a; git commit -qm run", *STAGED)
    beside = f"side.staged-{stages(box)[0].name}"
    box.outside("git worktree add -q ../other side")
    assert_conflicts(box, [".git/refs/heads/side"])
    apply(box, "--merge", "last")
    assert box.outside("git -C ../other status -s; git status -sb") == "## main\n"
    assert box.outside(f"git log --format=%s {beside}") == "run\nfirst\n"


def test_a_branch_does_not_move_while_the_host_rebases_it(box):
    box.outside("git branch old; echo 2 > file; git commit -qam second")
    box.inside("echo 1 > a; git add a; git commit -qm run", *STAGED)
    beside = f"main.staged-{stages(box)[0].name}"
    box.outside("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi old")
    assert_conflicts(box, [".git/refs/heads/main"])
    apply(box, "--merge", "last")
    box.outside("git rebase --continue")
    assert box.outside(f"git status -sb; git log -1 --format=%s {beside}") == "## main\nrun\n"


def test_a_run_may_finish_the_hosts_rebase(box):
    box.outside("git branch old; echo 2 > file; git commit -qam second")
    box.outside("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi old")
    box.inside("git commit -q --allow-empty -m run; git rebase --continue", *STAGED)
    apply(box)
    assert box.outside("git status -sb; git log --format=%s") == "## main\nsecond\nrun\nfirst\n"


@pytest.mark.parametrize("name", ["file", "new"])
def test_the_index_is_not_left_behind_a_commit_of_what_the_host_had_added(box, name):
    box.outside(f"echo 2 > {name}; git add {name}")
    box.inside("git commit -qm run", *STAGED)
    box.outside("git reset -q")
    apply(box)
    assert box.outside("git status -s; git log --format=%s") == "run\nfirst\n"


@pytest.mark.parametrize("first", ["true", "git commit -q --allow-empty -m run"])
def test_a_tag_that_both_sides_made_is_a_conflict(box, first):
    box.inside(f"{first}; git tag -am by-run v1", *STAGED)
    box.outside("git tag -am by-host v1")
    assert_conflicts(box, [".git/refs/tags/v1"])
    apply(box, "--merge", "last")
    assert box.outside("git tag -l --format='%(subject)'") == "by-host\nby-run\n"


@pytest.mark.parametrize(("run", "host"), [("a", "a/b"), ("a/b", "a")])
def test_a_packed_branch_whose_name_is_in_the_way_is_a_conflict(box, run, host):
    box.inside(f"git branch {run}; git branch a-free", *STAGED)
    box.outside(f"git -c core.logAllRefUpdates=false branch {host}; git pack-refs --all")
    assert_conflicts(box, [f".git/refs/heads/{run}"])


def test_an_object_is_not_replaced_once_the_host_has_used_the_repository(box):
    name = box.outside("git rev-parse HEAD:file").strip()
    path = f".git/objects/{name[:2]}/{name[2:]}"
    box.inside(f"rm -f {path}; echo damaged > {path}", *STAGED)
    box.outside("git commit -q --allow-empty -m host")
    apply(box)
    assert box.outside("git fsck; git show HEAD:file") == "one\n"


def test_gits_own_files_get_no_markers_beneath_a_folder_named_info(box):
    box.inside("git init -q -b run info/new", *STAGED)
    box.outside("git init -q -b host info/new")
    apply(box, "--merge", "last")
    assert box.outside("git -C info/new symbolic-ref HEAD") == "refs/heads/host\n"
