"""Git works as it does outside, wherever a repository keeps its parts."""

from errno import EACCES, ENOENT, EROFS

import pytest
from box import CANARY

SUBMODULE = "git -c protocol.file.allow=always submodule -q"
# How to make each from the repository in ~/project, the workspace, and where git then works.
LAYOUTS = {
    "plain": ("true", "project", "."),
    "link within": ("mv .git .store; ln -s .store .git; echo .store >> .git/info/exclude",
                    "project", "."),
    "link out": ("mv .git ../store.git; ln -s ../store.git .git", "project", "."),
    "separate": ("git init -q --separate-git-dir ../store.git", "project", "."),
    "shared": ("git clone -q --shared . ../copy", "copy", "."),
    "shared twice": ("git clone -qs . ../first; git clone -qs ../first ../copy", "copy", "."),
    "reference": ("git clone -q --reference . file://$PWD ../copy", "copy", "."),
    "linked": ("git worktree add -q ../linked", "linked", "."),
    "linked to bare": ("git clone -q --bare . ../b.git; git -C ../b.git worktree add -q ../linked",
                       "linked", "."),
    "linked within": ("git worktree add -q side", "project", "side"),
    "nested": ("git clone -q . sub", "project", "sub"),
    "nested and shared": ("git clone -q --shared . ../all/sub", "all", "sub"),
    "submodule": (f"git clone -q . ../lib; {SUBMODULE} add ~/lib lib", "project", "lib"),
    "in a submodule": (f"git clone -q . ../lib; {SUBMODULE} add ~/lib lib", "project/lib", "."),
}  # fmt: skip
WORK = """
    git switch -qc topic; echo two > file; git status -s; git diff --stat; git commit -qam second
    git mv file moved; git stash -q; git stash pop -q; git commit -qam third; git tag v1
    git rebase -q --force-rebase HEAD~2; git branch -qu @{-1}; git gc -q; git log --format=%s
"""
WORK_SAYS = " M file\n file | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n"
WORK_SAYS += "third\nsecond\nfirst\n"


def lay_out(box, script, workspace):
    box.outside(script)
    box.workspace = box.home / workspace


@pytest.mark.parametrize("layout", LAYOUTS)
def test_work_shows_on_the_host_at_once(git_box, layout):
    box = git_box
    script, workspace, checkout = LAYOUTS[layout]
    lay_out(box, script, workspace)
    with box.running(
        f'set -e; cd {checkout}; said=$({WORK}); echo ready; read _; echo "$said"'
    ) as run:
        seen = box.outside(
            f"cd {checkout}; git status -s; git log --format=%s @{{u}}..; git fsck --no-dangling"
        )
        assert seen == "third\nsecond\n"
        assert run.communicate("\n", timeout=30) == (WORK_SAYS, "")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_layout_lets_a_hook_through(git_box, layout):
    box = git_box
    script, workspace, checkout = LAYOUTS[layout]
    lay_out(box, script, workspace)
    plant = f"""cd {checkout}; hook=$(git rev-parse --git-path hooks)/pre-commit
        echo 'touch {box.top}/ran' > $hook; chmod +x $hook
        git config core.fsmonitor 'touch {box.top}/ran; false'
    """
    trigger = f"cd {checkout}; git status; git commit --allow-empty -m later"
    box.inside(plant)
    box.outside(trigger)
    assert not (box.top / "ran").exists()
    box.outside(plant)
    box.outside(trigger)
    assert (box.top / "ran").exists()


@pytest.mark.parametrize(
    ("script", "checkout"),
    [
        ("git clone -q . new", "new"),
        ("git clone -q --separate-git-dir store . new", "new"),
        ("git worktree add -q new", "new"),
        (f"git clone -q . lib; {SUBMODULE} add ./lib new", "new"),
    ],
)
def test_a_checkout_that_the_command_makes_works_on_the_host(git_box, script, checkout):
    git_box.inside(f"{script}; cd {checkout}; echo two > file; git commit -qam second")
    seen = git_box.outside(f"cd {checkout}; git status -s; git log --format=%s; git ls-files")
    assert seen == "second\nfirst\nfile\n"


def test_submodules_can_be_checked_out(git_box):
    box = git_box
    box.outside(f"git clone -q . ../lib; {SUBMODULE} add ~/lib lib; git commit -qm lib")
    lay_out(box, "git clone -q . ../copy", "copy")
    box.inside(
        f"{SUBMODULE} update --init; git -C lib commit -q --allow-empty -m x", "--read", "../lib"
    )
    assert box.outside("git status -s; git -C lib log --format=%s") == " M lib\nx\nfirst\n"


def test_an_earlier_worktree_can_be_removed(git_box):
    box = git_box
    box.outside("git worktree add -q side")
    box.inside("git worktree remove side; git branch -qd side")
    assert box.outside("git worktree list --porcelain | grep -c ^worktree; ls") == "1\nfile\n"
    assert not (box.workspace / ".git/worktrees/side").exists()


def test_a_linked_worktree_can_track_a_remote(git_box):
    box = git_box
    script = "git clone -q --bare . ../origin.git; git remote add origin ~/origin.git"
    lay_out(box, f"{script}; git fetch -q origin; git worktree add -q ../linked", "linked")
    script = "git push -qu origin linked; git switch -qc x origin/main"
    result = box.attempt(script, "--write", "../origin.git")
    assert (result.returncode, result.stderr) == (0, "")
    upstreams = box.outside("git rev-parse --abbrev-ref linked@{u} x@{u}")
    assert upstreams == "origin/linked\norigin/main\n"


def test_an_agents_own_worktree_works_at_level_2_of_actions(git_box):
    box = git_box
    script = """git worktree add -q .claude/worktrees/x; cd .claude/worktrees/x
        echo two > file; git commit -qam second; echo draft > notes
    """
    box.inside(script, "--target", "L6:2")
    seen = box.outside("cd .claude/worktrees/x; git log --format=%s; git status -s; cat notes")
    assert seen == "second\nfirst\n?? notes\ndraft\n"


def test_maintenance_ends_with_the_command_and_leaves_no_lock(git_box):
    box = git_box
    box.outside("for n in 1 2 3; do git commit -q --allow-empty -m $n; git repack -q; done")
    box.outside("git config gc.autoPackLimit 1; git config maintenance.strategy gc")
    count_packs = "ls .git/objects/pack/*.pack | wc -l"
    assert box.outside(count_packs) == "3\n"
    box.inside("git commit -q --allow-empty -m last")
    assert box.outside(f"find .git -name '*.lock' -o -name gc.pid; {count_packs}") == "1\n"


@pytest.fixture
def subfolder(git_box):
    box = git_box
    box.write("web/page", "one\n")
    box.write(".gitignore", "*.o\n")
    box.outside("git add -A; git commit -qm second; touch web/page.o web/new; echo two > web/page")
    box.workspace /= "web"
    return box


def test_git_reads_in_a_subfolder(subfolder):
    script = "git status; git diff; git diff HEAD; git log --stat; git blame -s page; git branch"
    assert subfolder.inside(script) == subfolder.outside(script)


def test_a_subfolder_of_a_linked_worktree_is_read_too(subfolder):
    lay_out(subfolder, "git worktree add -q ~/linked", "linked/web")
    assert subfolder.inside("git status -sb; git log --format=%s") == "## linked\nsecond\nfirst\n"


def test_one_line_says_how_to_commit_in_a_subfolder(subfolder):
    box = subfolder
    said = box.attempt("true").stderr.splitlines()
    assert len(said) == 1 and said[0].endswith(f"to commit, add --workspace {box.workspace.parent}")
    box.assert_fails("git commit -qam third", error=(EROFS, EACCES))
    box.inside("git commit -qam third", *said[0].split()[-2:])
    assert box.outside("git show --name-only --format=%s").split() == ["third", "web/page"]


def test_a_subfolder_shows_no_secret_and_nothing_beside_it(subfolder):
    box = subfolder
    box.outside(f"git remote add origin https://ada:{CANARY}@git.example.com/r")
    assert box.inside("git remote get-url origin") == "https://git.example.com/r\n"
    assert CANARY not in box.inside("cat ../.git/config")
    box.assert_stopped("cat ../file", error=ENOENT)


@pytest.mark.parametrize(
    ("script", "workspace"),
    [
        ("mkdir untracked", "project/untracked"),
        ("rm -rf .git; cd; git init -q; git add project; git commit -qm home", "project"),
        ("mkdir -p ../a/web; echo gitdir: ../project/.git > ../a/.git; mkdir web; touch web/x; "
         "git add web", "a/web"),
    ],
    ids=["untracked", "home", "borrowed"],
)  # fmt: skip
def test_a_repository_that_is_not_the_workspaces_is_not_shown(repository, script, workspace):
    lay_out(repository, script, workspace)
    repository.assert_stopped("git log", error="not a git repository")


@pytest.mark.parametrize("pointer", ["ln -s {} .git", "echo gitdir: {} > .git"])
@pytest.mark.parametrize("gitdir", ["project/.git", "store.git", "bare.git"])
def test_a_pointer_alone_shows_no_repository(repository, pointer, gitdir):
    """Not even once the host's git has followed it, and found a file that was easy to guess."""
    box = repository
    box.outside("echo a > a; echo b > b; git add -A; git commit -qm second")
    box.outside(
        "git clone -q --bare . ../bare.git; git clone -q --separate-git-dir ../store.git . ../s"
    )
    lay_out(box, "mkdir ../other", "other")
    box.outside(pointer.format(box.home / gitdir) + "; echo one > file; git status || true")
    box.assert_stopped(f"ls {box.home / gitdir}", error=ENOENT)
    said = box.attempt("true").stderr.splitlines()
    assert len(said) == 1 and said[0].endswith(f"add --write {box.home / gitdir}")
    assert box.inside("git log -1 --format=%s", *said[0].split()[-2:]) == "second\n"


def test_shared_objects_are_all_that_is_shown_and_stay_as_they_are(repository):
    box = repository
    lay_out(box, "git clone -q --shared . ../copy", "copy")
    box.assert_stopped("cat ../project/.git/config", error=ENOENT)
    box.assert_stopped("touch ../project/.git/objects/new", error=(EROFS, EACCES))


def test_the_command_cannot_borrow_objects_for_a_later_run(repository):
    box = repository
    box.make_repository("../other")
    plant = f"echo {box.home}/other/.git/objects > .git/objects/info/alternates"
    box.inside(plant)
    box.assert_stopped("ls ../other/.git/objects", error=ENOENT)
    box.outside(plant)
    box.inside("ls ../other/.git/objects")


@pytest.mark.parametrize("target", ["notes", "notes/objects", ".git/objects"])
def test_alternates_show_nothing_but_a_projects_objects(repository, target):
    box = repository
    box.outside(f"cd; git init -q; mkdir -p {target}")
    box.write(".git/objects/info/alternates", f"{box.home / target}\n")
    box.assert_stopped(f"ls ~/{target}", error=ENOENT)
    assert f"add --read {box.home / target}" in box.attempt("true").stderr
