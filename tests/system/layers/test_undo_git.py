"""`undo` restores refs, the index and history."""

import pytest
from journals import journals, read, undo
from staged import changes_of


def git_state(box):
    return box.outside(
        "git fsck --no-dangling; git for-each-ref; git log --all --format=%H; git reflog; "
        "git stash list; git status --short --branch --ignored; git diff; git diff --cached"
    )


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git",
        "rm -rf .git; git init -q; git add -A; git commit -qm anew",
        "git clean -qfdx",
        "git reset -q --hard HEAD~",
        "git branch -qD side; git stash drop -q; git reflog expire --expire=now --all; "
        "git gc -q --prune=now",
        "git add -A; git commit -qm third; git switch -qc other; git tag v1",
        "git mv dir renamed; git commit -qm moved",
    ],
)
def test_git_history_comes_back(repository, script):
    box = repository
    box.outside(
        "mkdir dir; echo a > dir/a; echo ignored > .gitignore; git add -A; git commit -qm second;"
        "git switch -qc side; git commit -q --allow-empty -m side; git switch -q main;"
        "echo stashed > file; git stash -q; echo dirty > file; echo 1 > ignored; echo 2 > untracked"
    )
    before = git_state(box)
    box.inside(script)
    box.run("git", "status")
    undo(box)
    assert git_state(box) == before
    assert read(box, "ignored") + read(box, "untracked") == "1\n2\n"


def refresh_index(box):
    index = box.workspace / ".git/index"
    inode = index.stat().st_ino
    box.outside("touch -d \"@$(od -An -N3 -tu4 /dev/urandom | tr -d ' ')\" file; git status")
    assert index.stat().st_ino != inode


def test_the_hosts_git_status_is_no_conflict(repository):
    box = repository
    before = git_state(box)
    script = "echo 1 > a; git add a; git commit -qm a; echo ready; read x; echo 2 > b; git add b"
    with box.running(script) as run:
        refresh_index(box)
        run.communicate("\n")
    after = git_state(box)
    for state in [before, after, before]:
        refresh_index(box)
        undo(box)
        assert git_state(box) == state


def test_the_users_git_add_is_a_conflict(repository):
    box = repository
    box.inside("echo 1 > a; git add a")
    box.outside("echo 2 > b; git add b")
    assert "conflict: .git/index" in undo(box, status=1)


def test_the_commands_git_status_is_no_change(repository):
    box = repository
    box.inside("echo 1 > a")
    box.outside("touch -d 2001-01-01 file")
    inode = (box.workspace / ".git/index").stat().st_ino
    box.inside("git status")
    assert (box.workspace / ".git/index").stat().st_ino != inode
    assert list(changes_of(box)) == ["a"]


def test_undo_removes_no_object_that_later_work_needs(repository):
    box = repository
    box.inside("echo 1 > a; git add a; git commit -qm a")
    box.outside("git branch keep")
    undo(box)
    assert box.outside("git fsck; git show keep:a; git log --format=%s") == "1\nfirst\n"


def test_a_repository_that_the_run_made(user_box):
    box = user_box
    script = "git init -q new; cd new; echo 1 > a; git add a; git commit -qm a"
    box.inside(script)
    undo(box)
    assert box.files() == []
    box.inside(script)
    box.outside("git -C new branch keep")
    assert "has been used since" in undo(box, status=1)
    undo(box, "--skip-conflicts", "last")
    assert box.outside("git -C new show keep:a") == "1\n"


def test_a_file_that_is_only_named_like_an_object_is_removed(user_box):
    box = user_box
    box.inside("mkdir -p assets/objects/pack; echo 1 > assets/objects/pack/pack-one.json")
    undo(box)
    assert box.files() == []


@pytest.mark.parametrize("script", ["echo 1 > a; git add a; git commit -qm a", "git tag v1"])
def test_a_ref_that_the_user_has_packed_since_is_not_taken_for_undone(repository, script):
    box = repository
    box.outside("git pack-refs --all")
    box.inside(script)
    box.outside("git pack-refs --all")
    after = git_state(box)
    assert "conflict: .git/refs/" in undo(box, status=1)
    assert git_state(box) == after


def test_a_ref_that_was_undone_stays_so_when_others_are_packed(repository):
    box = repository
    box.inside("git tag v1")
    [run] = journals(box)
    undo(box)
    box.outside("git pack-refs --all")
    assert "nothing left" in undo(box, run)


def test_a_moved_repository_goes_back_after_the_hosts_git_status(box):
    """The file's time in the index is stale, so git rewrites that."""
    box.outside("git init -q old; cd old; echo a > file; git add file; touch -d @1 file")
    box.inside("mv old new")
    index = box.workspace / "new/.git/index"
    inode = index.stat().st_ino
    box.outside("git -C new status")
    assert index.stat().st_ino != inode
    undo(box)
    assert box.outside("ls; git -C old status --short").split() == ["old", "A", "file"]


@pytest.mark.parametrize(
    ("move", "moved"),
    [("mv .git/hooks/pre-commit free", "free"), ("mv .git/hooks free", "free/pre-commit")],
)
def test_undo_brings_back_no_hook_that_a_later_run_has_rewritten(repository, move, moved):
    box = repository
    box.write(".git/hooks/pre-commit", "mine\n")
    first = box.reported(move)["run"]["id"]
    box.inside(f"touch -r {moved} /tmp/time; echo evil > {moved}; touch -r /tmp/time {moved}")
    assert read(box, moved) == "evil\n"
    box.astbox("undo", first)
    assert read(box, ".git/hooks/pre-commit") == "mine\n"
