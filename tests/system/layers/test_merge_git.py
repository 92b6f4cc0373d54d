"""What a staged run did with git lands beside what the host has done with it."""

import os
import random

import pytest
from box import CANARY
from staged import CAPPED, STAGED, apply, assert_conflicts, stages

pytestmark = pytest.mark.usefixtures("git_box")

LINES = "".join(f"{number}\n" for number in range(1, 21))


def commit(name, line=1):
    return f"sed -i '{line}s/.*/{name}/' text; echo > {name}; git add -A; git commit -qm {name}"


@pytest.fixture
def box(user_box):
    user_box.write("text", LINES)
    # A newer git's maintenance would otherwise change .git while a test compares it.
    user_box.outside("git config --global maintenance.autoDetach false")
    return user_box


def log(box, revision="HEAD"):
    return box.outside(f"git log --topo-order --format=%s {revision} --").split()


def assert_clean(box, branch, where="."):
    """So the next commit can revert nothing."""
    assert box.outside(f"cd {where}; git fsck --no-dangling; git status -sb") == f"## {branch}\n"


@pytest.mark.parametrize("flags", [STAGED, CAPPED], ids=["disk", "memory"])
@pytest.mark.parametrize("when", ["during", "after"])
def test_git_status_on_the_host_is_no_conflict(box, when, flags):
    host = "touch file .git/HEAD .git/refs/heads/main; git status -s"
    with box.running(f"{commit('run')}; echo ready; read line", *flags) as process:
        box.outside(host if when == "during" else "true")
        process.communicate("\n")
    box.outside(host)
    apply(box)
    assert (log(box), stages(box)) == (["run", "first"], [])
    assert_clean(box, "main")


def test_a_run_that_only_looked_leaves_the_hosts_commit_alone(box):
    box.inside("touch file; git status -s; echo > new", *STAGED)
    box.outside(commit("host"))
    apply(box)
    assert box.outside("git status -s") == "?? new\n"


def test_two_runs_on_different_branches_both_land(box):
    for name in ("one", "two"):
        box.inside(
            f"git switch -qc {name}; {commit(name)}; echo > {name}.log", *STAGED, "--name", name
        )
    apply(box, "one")
    assert "the run ended on two" in apply(box, "two")
    assert (log(box, "one"), log(box, "two")) == (["one", "first"], ["two", "first"])
    assert box.outside("git status -s; rm *.log") == "?? one.log\n?? two.log\n"
    assert_clean(box, "one")
    box.outside("git switch -q two")
    assert_clean(box, "two")


@pytest.mark.parametrize("run", ["git switch -qc side", "git switch -q --detach"])
def test_the_host_stays_on_a_branch_that_it_has_moved(box, run):
    box.inside(f"{run}; mkdir new; echo > new/file; git rm -q file; {commit('run')}", *STAGED)
    branch = "side" if "side" in run else f"detached.staged-{stages(box)[0].name}"
    box.outside(commit("host"))
    apply(box)
    assert (log(box), log(box, branch)) == (["host", "first"], ["run", "first"])
    assert not (box.workspace / "new").exists()
    assert_clean(box, "main")


def test_the_host_stays_on_a_branch_that_it_has_switched_to(box):
    box.inside(commit("run"), *STAGED)
    box.outside("git switch -qc side")
    apply(box)
    assert log(box, "main") == ["run", "first"]
    assert_clean(box, "side")


@pytest.mark.parametrize("host", [commit("host"), "git switch -qc side"])
def test_a_commit_on_top_of_what_the_host_did_during_the_run(box, host):
    with box.running(f"echo ready; read line; {commit('run', 20)}", *STAGED) as process:
        box.outside(host)
        process.communicate("\n")
    box.outside(": > .git/FETCH_HEAD; touch file; git status -s")
    apply(box)
    assert log(box)[0] == "run" and len(log(box)) == 2 + ("commit" in host)
    assert_clean(box, "main" if "commit" in host else "side")


@pytest.mark.parametrize("option", ["--merge", "--overwrite"])
@pytest.mark.parametrize("packs", ["true", "git gc -q"])
def test_a_branch_that_both_sides_moved(box, option, packs):
    box.inside(f"{commit('run')}; {packs}", *STAGED)
    box.outside(f"{commit('host', 20)}; {packs}")
    assert_conflicts(box, [".git/refs/heads/main"])
    other = f"main.{'staged' if option == '--merge' else 'host'}-{stages(box)[0].name}"
    assert f"'git merge {other}'" in apply(box, option, "last")
    if option == "--overwrite":
        assert box.outside("git diff --cached --name-status") == "A\thost\n"
        box.outside("git stash -q")
    assert_clean(box, "main")
    box.outside(f"git merge -q --no-edit {other}")
    assert box.outside("sed -n '1p;20p' text; ls") == "run\nhost\nfile\nhost\nrun\ntext\n"


def test_a_commit_that_the_host_took_back_is_not_brought_back(box):
    box.outside(commit("second"))
    box.inside(commit("run", 20), *STAGED)
    box.outside("git reset -q --soft HEAD~")
    assert_conflicts(box, [".git/refs/heads/main"])


@pytest.mark.parametrize("host_packs", ["true", "git gc -q"])
@pytest.mark.parametrize("run_packs", ["true", "git gc -q --prune=now"])
def test_refs_merge_by_value_whoever_packs_them(box, run_packs, host_packs):
    box.outside("git branch by/run; git branch by/host; git tag -am old old; git gc -q")
    box.outside(f"git branch loose; {commit('second')}")
    script = "git branch -qD by/run loose; git tag -d old; git tag runs; git branch new/run"
    box.inside(f"{commit('run')}; {script}; {run_packs}", *STAGED)
    side = "git update-ref refs/heads/new/host $(git commit-tree -m host -p HEAD HEAD^{tree})"
    box.outside(f"git branch -qD by/host; git tag hosts; {side}; {host_packs}")
    apply(box)
    refs = box.outside("git for-each-ref --format='%(refname:short)'").split()
    assert refs == ["main", "new/host", "new/run", "hosts", "runs"]
    assert (log(box)[0], log(box, "new/host")) == ("run", ["host", "second", "first"])
    assert_clean(box, "main")


def test_both_sides_stashes_are_kept(box):
    box.inside("echo run > file; git stash push -qm run", *STAGED)
    box.outside("echo host > file; git stash push -qm host")
    apply(box)
    assert box.outside("git stash list --format=%s") == "On main: run\nOn main: host\n"


@pytest.mark.parametrize("prepare", ["true", "git update-index --split-index"])
def test_what_the_host_has_added_stays_added(box, prepare):
    box.outside(prepare)
    box.inside(commit("run"), *STAGED)
    box.outside("echo > added; sed -i '20s/.*/host/' text; git add -A")
    apply(box)
    assert (
        box.outside("git status -s; git diff -U0 | tail -n2") == "A  added\n M text\n-20\n+host\n"
    )


def test_what_only_the_hosts_index_has_is_not_lost(box):
    box.inside(commit("run"), *STAGED)
    box.outside("echo only >> text; git add text; git restore -s HEAD text")
    assert_conflicts(box, [".git/index"])
    assert box.astbox("apply", "--overwrite", "last").returncode == 1


def test_the_runs_index_does_not_revert_the_hosts_commit(box):
    box.outside("echo two > file; git add file")
    box.inside("git reset -q; echo > new; git add new", *STAGED)
    box.outside("git commit -qm host")
    apply(box)
    assert box.outside("git status -s") == "A  new\n"


def test_a_commit_from_an_index_that_missed_the_hosts_commit_is_a_conflict(box):
    """The overlay shows the host's new branch only if the run has not yet looked at it."""
    script = """cp .git/index /tmp; echo ready; read line
                cp /tmp/index .git; echo > run; git add run; git commit -qm run"""
    with box.running(script, *STAGED) as process:
        box.outside(commit("host"))
        process.communicate("\n")
    assert "lacks the host's change to host" in assert_conflicts(box, [".git/index"])
    apply(box, "--merge", "last")
    assert box.outside("git status -s") == "A  host\nM  text\n"


@pytest.mark.parametrize("option", ["--merge", "--overwrite"])
def test_an_index_that_cannot_be_merged_is_never_left_behind(box, option):
    box.inside(commit("run"), *STAGED)
    box.outside("echo > added; git add added")
    result = box.astbox("apply", option, "last", env={"PATH": str(box.programs)})
    assert (result.returncode, "index.host-" in result.stderr) == (0, True), result.stderr
    assert box.outside("git status -s") == "?? added\n"


def test_commits_whose_parents_the_host_has_pruned_do_not_land(box):
    box.outside(f"git switch -qc old; {commit('old')}; git switch -q main")
    box.inside(f"git switch -qc new old; {commit('run')}", *STAGED)
    box.outside("git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert_conflicts(box, [".git/refs"])


def test_a_repository_that_the_host_has_used_is_not_half_deleted(box):
    box.inside("rm -rf .git/HEAD .git/objects .git/refs .git/index", *STAGED)
    box.outside(commit("host"))
    for option in ("--merge", "--overwrite"):
        assert box.astbox("apply", option, "last").returncode == 1
    assert_clean(box, "main")


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_other_formats_of_repository(box, option):
    box.outside("rm -rf .git")
    if box.run("git", "init", "-b", "main", option).returncode:
        pytest.skip("this git has no reftable")
    box.outside(commit("first"))
    box.inside(commit("run"), *STAGED)
    box.outside("echo > added; git add added")
    apply(box)
    assert (box.outside("git status -s"), log(box)) == ("A  added\n", ["run", "first"])

    box.inside(commit("again"), *STAGED)
    box.outside(commit("host", 20))
    assert box.astbox("apply", "last").returncode == 1
    box.astbox("apply", "--merge", "last")
    assert_clean(box, "main")


def test_a_linked_worktree_merges_with_the_main_one(box):
    linked = box.home / "linked"
    box.outside(f"git worktree add -q -b side {linked}")
    box.inside(commit("run"), *STAGED, cwd=linked)
    box.outside(f"{commit('host')}; git gc -q; cd {linked}; touch file; git status -s")
    apply(box)
    assert (log(box), log(box, "side")) == (["host", "first"], ["run", "first"])
    assert_clean(box, "main")
    assert_clean(box, "side", linked)


def test_commits_wait_for_a_git_that_is_at_work_on_the_host(box):
    box.inside(commit("run"), *STAGED)
    lock = box.write(".git/index.lock")
    assert "has it locked" in box.astbox("apply", "last").stderr
    assert box.outside("git status -s") == ""
    lock.unlink()
    apply(box)
    assert_clean(box, "main")


def test_a_lock_that_the_run_left_is_dropped(box):
    box.inside("touch .git/index.lock", *STAGED)
    assert "dropped .git/index.lock" in apply(box)


def test_commits_do_not_land_without_their_index(box):
    box.write(".env")
    box.inside(f"{commit('run')}; git add -f .env", *STAGED, "--name", "run")
    assert_conflicts(box, [".git/index"])
    box.inside("git rm -q --cached .env", "--continue", "run")
    apply(box)
    assert box.outside("git ls-files; git diff --cached") == "file\nrun\ntext\n"


@pytest.fixture
def rebasing(box):
    """A rebase onto `other` will conflict, and the user has an edit that is not committed."""
    box.outside(f"git switch -qc other; {commit('theirs')}; git switch -q main; {commit('ours')}")
    box.write("file", "uncommitted\n")
    return box


@pytest.mark.parametrize("then", ["git add text; git rebase --continue", "git rebase --abort"])
def test_a_stopped_rebase_goes_on_outside(rebasing, then):
    box = rebasing
    box.inside("! git rebase --autostash other", *STAGED)
    box.outside("touch theirs; rm theirs; git status -s")
    assert "held back" not in apply(box)
    box.outside(then, env={"GIT_EDITOR": "true"})
    assert box.outside("git status -sb; cat file") == "## main\n M file\nuncommitted\n"


def test_a_stopped_rebase_that_would_run_a_program_does_not_land(rebasing):
    box = rebasing
    box.inside("! git rebase --autostash -x 'touch ~/ran' other", *STAGED)
    said = assert_conflicts(box, [".git/rebase-merge/git-rebase-todo"])
    assert "--continue" in said and box.astbox("apply", "--overwrite", "last").returncode == 1
    box.inside("git rebase --abort", "--continue", "last")
    apply(box)
    assert box.outside("git status -sb; cat file") == "## main\n M file\nuncommitted\n"


def test_a_stopped_rebase_does_not_land_on_another_commit(rebasing):
    box = rebasing
    box.inside("! git rebase --autostash other", *STAGED)
    box.outside("git commit -qam host")
    assert_conflicts(box, [".git/rebase-merge"])


@pytest.mark.parametrize("flags", [STAGED, CAPPED], ids=["disk", "memory"])
def test_a_new_worktree_lands_working(box, flags):
    box.outside("echo trees >> .git/info/exclude")
    box.inside(f"git worktree add -q -b side trees/side; cd trees/side; {commit('run')}", *flags)
    assert "held back" not in apply(box)
    assert_clean(box, "side", "trees/side")
    assert log(box, "side") == ["run", "first"]
    box.outside("git worktree remove trees/side")


def test_a_folder_that_git_moved_lands(box):
    box.outside(f"mkdir old; echo > old/file; {commit('second')}")
    box.inside("git mv old new; git commit -qm run", *STAGED)
    apply(box)
    assert box.outside("ls -d old new/* || true") == "new/file\n"
    assert_clean(box, "main")


def test_a_new_submodule_lands_working(box):
    box.make_repository("../library")
    box.outside("echo '[filter \"mine\"] clean = cat' >> .git/config")
    add = f"git -c protocol.file.allow=always submodule -q add {box.home}/library lib"
    box.inside(f"{add}; git commit -qm run", *STAGED, "--read", box.home / "library")
    box.outside(f"git config http.extraHeader 'Authorization: {CANARY}'")
    assert "held back" not in apply(box)
    assert_clean(box, "main")
    assert_clean(box, "main...origin/main", "lib")
    settings = box.outside("git config --local --list")
    assert all(part in settings for part in (CANARY, "filter.mine", "submodule.lib.url"))
    assert box.outside("git submodule status").endswith(" lib (heads/main)\n")


def test_only_harmless_settings_land_in_the_hosts_repository(box):
    box.outside("git remote add origin https://example.com/one")
    script = """git config core.fsmonitor 'touch ~/ran'; git config branch.main.description run
                git config remote.origin.pushurl https://example.com/other"""
    box.inside(script, *STAGED)
    assert "without the run's changes to core.fsmonitor, remote.origin.pushurl" in apply(box)
    settings = box.outside("git config --local --list")
    assert "description=run" in settings and "fsmonitor" not in settings and "other" not in settings
    box.inside("rm .git/config", *STAGED)
    assert "held back .git/config" in apply(box)


# Each is nearly what `git worktree add` or `git submodule add` writes.
POINTERS = {
    "w/.git": "echo gitdir: $HOME/other/.git > w/.git",
    "v/.git": "ln -s /tmp/a/b up; mkdir v; echo gitdir: ../up/../.git/worktrees/w > v/.git",
    ".git/worktrees/w/commondir": "echo ../../../w > .git/worktrees/w/commondir",
    ".git/worktrees/w/gitdir": "echo $HOME/other/.git > .git/worktrees/w/gitdir",
    ".git/modules/m/config": """mkdir -p .git/modules/m
        git config -f .git/modules/m/config core.worktree ../../../w""",
}


@pytest.mark.parametrize("path", POINTERS)
def test_a_pointer_that_git_would_not_write_is_barred(box, path):
    box.inside(f"git worktree add -q w; {POINTERS[path]}", *STAGED)
    assert f"held back {path}: " in apply(box)
    assert not (box.workspace / path).exists()


def random_work(chance, who):
    """Each step makes a file or a branch of its own, so a revert would show as a deletion."""
    steps = [
        "echo {0} > {0}; git add {0}; git commit -qm {0}",
        "echo {0} > {0}; git add {0}; git commit -qm {0}",
        "echo {0} > {0}; git add {0}",
        "echo {0} > {0}",
        "git switch -qc to/{0}",
        "git switch -q main",
        "git switch -q shared",
        "git tag at/{0}",
        "git gc -q",
        "touch file; git status -s > /dev/null",
    ]
    chosen = chance.choices(steps, k=chance.randrange(1, 7))
    names = [f"{who}{number}" for number in range(len(chosen))]
    made = [name for name, step in zip(names, chosen, strict=True) if "echo" in step]
    return "; ".join(map(str.format, chosen, names)), made


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASTBOX_TEST_SEEDS", "6"))))
def test_no_work_is_lost_or_reverted(box, seed):
    chance = random.Random(seed)
    box.outside(f"git branch shared; {chance.choice(['true', 'git gc -q'])}")
    (run, runs), (host, hosts) = random_work(chance, "run"), random_work(chance, "host")
    with box.running(
        f"set -e; {run}; echo ready; read line", *chance.choice([STAGED, CAPPED])
    ) as process:
        box.outside(host if seed % 2 else "true")
        process.communicate("\n")
    box.outside("true" if seed % 2 else host)
    if box.astbox("apply", "last").returncode:
        apply(box, chance.choice(["--merge", "--overwrite"]), "last")
    box.outside("git fsck --no-dangling; git reflog --all")
    assert box.outside("git diff HEAD --name-only --diff-filter=DM; git diff --name-only") == ""
    kept = box.outside("ls; git log --all --format= --name-only").split()
    assert {*runs, *hosts} <= set(kept)
    assert stages(box) == []
