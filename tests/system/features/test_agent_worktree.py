"""`astbox agent --worktree` gives each branch a checkout, and runs nothing to make it."""

import pytest
from box import REFUSED
from fake_agents import agent, install

COMMIT = "echo two > file; git commit -qam second; pwd"


def checkout(box, name):
    return box.home / "project.worktrees" / name


def test_commits_land_on_the_branch_and_the_checkout_is_used_again(git_box):
    box = git_box
    box.outside("ln -s file link; touch run; chmod +x run; git add -A; git commit -qm more")
    path = checkout(box, "fix-a")
    assert agent(box, f"{COMMIT}; touch ~/session draft", "--worktree", "fix/a") == f"{path}\n"
    assert box.outside("git show fix/a:file; cat file") == "two\none\n"
    result = box.astbox("agent", "--worktree", "fix/a", "claude", "git status --short")
    assert result.stdout == "?? draft\n" and f"checked out in {path}\n" in result.stderr
    script = f"cat file ~/session; test ! -e {path}/file; test ! -e {box.workspace}/file"
    assert agent(box, script, "--worktree", "b") == "one\n"
    box.outside(f"rm -r {path}")
    assert agent(box, "cat file", "--worktree", "fix/a") == "two\n"


def test_a_branch_of_the_remote_is_tracked(user_box):
    box = user_box
    box.make_repository("../origin")
    box.outside("git -C ../origin branch theirs; git clone -q ../origin .; mkdir sub")
    box.outside("chmod 600 .git/config")
    script = "git rev-parse --abbrev-ref @{upstream}"
    assert (
        agent(box, script, "--worktree", "theirs", cwd=box.workspace / "sub") == "origin/theirs\n"
    )
    assert box.outside("stat -c %a .git/config") == "600\n"


def test_no_hook_or_filter_runs_the_projects_code_on_the_host(git_box):
    box, ran = git_box, git_box.home / "ran"
    box.write("planted", f"#!/bin/sh\necho $0 >> {ran}; cat\n", 0o755)
    box.write(".gitattributes", "file filter=mine\n")
    box.outside(
        """git add -A; git commit -qm planted
        for hook in post-checkout reference-transaction; do cp planted .git/hooks/$hook; done
        git config filter.mine.smudge $PWD/planted; git config filter.mine.clean cat
        git config filter.mine.required true
        git config hook.mine.event post-checkout; git config hook.mine.command ./planted"""
    )
    install(box, "claude")
    result = box.astbox("agent", "--worktree", "a", "claude", "cat file")
    assert (result.returncode, result.stdout) == (0, "one\n"), result.stderr
    assert "filter 'mine' was not run" in result.stderr and not ran.exists()
    box.outside("git worktree add -q ../by-hand")
    assert ran.exists()


@pytest.mark.parametrize(
    ("before", "branch", "says"),
    [
        ("rm -rf .git", "a", "not a git repository"),
        ("true", "../a", "is not a valid name for a branch"),
        ("true", "-f", "is not a valid name for a branch"),
        ("true", "@", "is not a valid name for a branch"),
        ("git tag a; git update-ref refs/remotes/origin/a HEAD", "a", "is a tag's name too"),
        ("true", "main", "already"),
        ("git worktree add -q ../elsewhere -b a", "a", "elsewhere"),
        ("mkdir -p ../project.worktrees/a", "a", "is in the way"),
        ("ln -s . ../project.worktrees", "a", "is a link that a sandbox could have made"),
        ("git worktree add -q ../project.worktrees/a -b b", "a", "is on the branch b now"),
    ],
)
def test_what_cannot_be_checked_out_is_said_in_one_line(user_box, before, branch, says):
    user_box.make_repository()
    user_box.outside(before)
    install(user_box, "claude")
    result = user_box.astbox("agent", "--worktree", branch, "claude", "true")
    assert result.returncode == REFUSED and says in result.stderr
    assert result.stderr.count("\n") == 1
