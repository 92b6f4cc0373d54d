"""The command can use git as outside. test_planting.py has what it cannot do."""

from errno import ENOENT

import pytest
from held import held_in
from plants import COMMIT


def test_everyday_git_works_and_raises_no_alarm(repository):
    box = repository
    box.write(box.home / ".config/git/ignore", "*.swp\n")
    script = """
        git checkout -qb topic; echo two > file; touch x.swp; git add -A; git commit -qm second
        git mv file renamed; git stash -q; git stash pop -q; git commit -qam third; git tag v1
        git rebase -q main; git checkout -q main; git merge -q topic; git branch -qd topic
        git gc -q; git worktree add -q side; git clone -q . clone; git init -q --bare bare.git
        git -C clone -c protocol.file.allow=always submodule -q add "$PWD" module; git ls-files
    """
    report = box.reported(script)
    assert (report["run"]["exit_code"], report["quarantined"]) == (0, [])
    assert (
        box.outside("git ls-files; git -C clone/module fsck --no-dangling; git -C side status -s")
        == "renamed\n"
    )


def test_the_identity_follows_conditional_includes(repository):
    box = repository
    box.write(box.home / "work.inc", "[user]\nemail = work@example.com\n")
    box.write(box.home / "other.inc", "[user]\nemail = other@example.com\n")
    box.outside("git config --global includeIf.gitdir:~/project/.path work.inc")
    box.outside("git config --global includeIf.gitdir:~/other/.path other.inc")
    assert box.inside("git config user.email") == "work@example.com\n"


def test_a_held_setting_loses_nothing_and_leaves_a_working_repository(repository):
    box = repository
    plant = "git clone -q . sub; git -C sub config core.pager 'less\033[2J'"
    assert "less" in held_in(box, box.reported(plant))["sub/.git/config"].read_text()
    assert box.outside("cd sub; git pull -q; git config core.pager || echo gone") == "gone\n"


def test_a_repository_can_be_moved_copied_and_made_again(repository):
    box = repository
    box.outside("git clone -q . sub; git -C sub config core.pager less")
    script = """
        mv sub moved; git clone -q . new; mv new deeper; git init -q --bare b.git; cp -a b.git c.git
        rm -rf .git; git init -q -b main; git add file; git commit -qm again
    """
    report = box.reported(script)
    assert (report["run"]["exit_code"], report["quarantined"]) == (0, [])
    assert box.outside("git -C moved config core.pager; git log --format=%s") == "less\nagain\n"


def test_the_users_own_settings_raise_no_alarm(repository):
    box = repository
    box.outside("git init -q sub; git -C sub config core.pager less; git config alias.x '!true'")
    box.write("sub/.git/hooks/pre-commit", "#!/bin/sh\n", 0o755)
    assert box.reported(f"{COMMIT}; cd sub; {COMMIT}")["quarantined"] == []


@pytest.fixture
def worktree(repository):
    repository.outside("git worktree add -q ../linked; git worktree add -q ../other")
    repository.workspace = repository.home / "linked"
    return repository


def test_a_linked_worktree_can_commit(worktree):
    worktree.write(".env")
    worktree.inside("echo two > file; git add -A; git commit -qm second; git gc -q")
    log = worktree.outside("git -C ../project show --name-only --format='%s %an' linked")
    assert log.split() == ["second", "Ada", "Test", "file"]
    worktree.assert_stopped("cat ../project/file", error=ENOENT)


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("touch ../project/.git/hooks/pre-commit", "../project/.git/hooks/pre-commit"),
        ("git config core.pager less", "../project/.git/config"),
        ("echo gitdir: /srv/other > .git", ".git"),
        (
            "echo .. > ../project/.git/worktrees/other/commondir",
            "../project/.git/worktrees/other/commondir",
        ),
        (
            "echo /srv/.git > ../project/.git/worktrees/other/gitdir",
            "../project/.git/worktrees/other/gitdir",
        ),
    ],
)
def test_a_linked_worktree_cannot_change_what_is_shared(worktree, script, path):
    assert list(held_in(worktree, worktree.reported(script))) == [path]
    assert worktree.outside("git status --porcelain; git -C ../other status --porcelain") == ""


@pytest.mark.parametrize("gitdir", ["../project/.git", "../project/.git/worktrees/other", "fake"])
def test_a_rewritten_git_file_grants_nothing(worktree, gitdir):
    box = worktree
    box.write(".git", f"gitdir: {gitdir}\n")
    box.write("fake/HEAD", "ref: refs/heads/main\n")
    box.write("fake/commondir", f"{box.home}/project/.git\n")
    box.write("fake/gitdir", f"{box.workspace}/.git\n")
    box.assert_stopped("git log", error=("not a git repository", ENOENT))
    box.assert_stopped("ls ../project/.git", error=ENOENT)
    assert "does not name it back" in box.json("plan")["warnings"][0]


def test_a_submodule_as_the_workspace_can_commit(repository):
    box = repository
    box.make_repository("../library")
    box.outside("git -c protocol.file.allow=always submodule -q add ~/library module")
    box.inside(COMMIT, "--workspace", "module")
    assert box.outside("git -C module log -1 --format=%s") == "later\n"


def test_a_bare_repository_in_the_workspace_keeps_its_hooks(repository):
    box = repository
    box.outside("git init -q --bare r.git; git -C r.git config receive.denyNonFastForwards true")
    box.write("r.git/hooks/post-receive", "#!/bin/sh\n", 0o755)
    report = box.reported("git push -q r.git main; echo id >> r.git/hooks/post-receive")
    assert (report["run"]["exit_code"], list(held_in(box, report))) == (
        0,
        ["r.git/hooks/post-receive"],
    )


def test_pruning_cannot_harm_a_worktree_that_is_not_shown(worktree):
    worktree.outside("cd ../other; echo staged > file; git add file")
    assert worktree.inside("git worktree prune --verbose 2>&1") == ""
    assert worktree.outside("git -C ../other status --porcelain") == "M  file\n"
