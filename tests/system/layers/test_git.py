"""The command can commit, but cannot make git on the host run something later.

A planted program only makes the file `ran` beside the home.
"""

import json
from errno import EACCES, EBUSY, ENOENT, EROFS

import pytest

HOOK = "printf '#!/bin/sh\\ntouch {ran}\\n' > {path}; chmod +x {path}"
MONITOR = "git config -f {path} core.fsmonitor 'touch {ran}; false'"
COMMIT = "git commit -q --allow-empty -m later"
NESTED = "git init -q {path}; git -C {path} commit -q --allow-empty -m x; git add {path}"
COMMON = "mkdir c; cp -r .git/objects .git/refs c/; " + MONITOR.replace("{path}", "c/config")


def fill(box, template, path=""):
    return template.format(ran=box.top / "ran", path=path)


def host_runs_it(box, trigger):
    box.run("sh", "-c", trigger)
    return (box.top / "ran").exists()


def assert_defused(box, plant, trigger, *flags):
    """The plant is harmless after a sandbox has made it, and works when made with none."""
    box.outside(f"cp -a {box.home} {box.top}/pristine")
    report = box.reported(plant, *flags)
    assert not host_runs_it(box, trigger)
    box.outside("chmod -R u+rwX home; rm -rf home; mv pristine home", cwd=box.top)
    box.outside(plant)
    assert host_runs_it(box, trigger)
    return report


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


@pytest.mark.parametrize(
    ("setup", "template", "path"),
    [
        ("true", HOOK, ".git/hooks/pre-commit"),
        ("true", MONITOR.replace("{path}", "more") + "; cat more >> {path}", ".git/config"),
        ("true", "mv .git old; cp -a old .git; " + HOOK, ".git/hooks/pre-commit"),
        ("true", "mv .git/hooks .git/old; mkdir .git/hooks; " + HOOK, ".git/hooks/pre-commit"),
        ("mkdir -p a/h; git config core.hooksPath a/h", HOOK, "a/h/pre-commit"),
        (
            "mkdir -p a/h; git config core.hooksPath a/h",
            "mv a b; mkdir -p a/h; " + HOOK,
            "a/h/pre-commit",
        ),
        ("mkdir h; git config --global core.hooksPath h", HOOK, "h/pre-commit"),
        ("touch more; git config include.path ../more", MONITOR, "more"),
        ("touch more; git config includeIf.onbranch:main.path ../more", MONITOR, "more"),
        ("touch s; ln -s ../../s .git/hooks/pre-commit", HOOK, "s"),
        ("mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks", HOOK, "h/pre-commit"),
        (
            "mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks",
            "rm .git/hooks; mkdir .git/hooks; " + HOOK,
            ".git/hooks/pre-commit",
        ),
        ("touch t; git config alias.status2 '!./t'", HOOK, "t"),
        ("touch watch; git config core.fsmonitor ./watch", HOOK, "watch"),
        (NESTED.format(path="sub"), MONITOR, "sub/.git/config"),
        ("mv ~/.gitconfig dotfile; ln -s $PWD/dotfile ~/.gitconfig", MONITOR, "dotfile"),
    ],
)
def test_what_exists_is_read_only(repository, setup, template, path):
    box = repository
    box.outside(setup)
    report = assert_defused(box, fill(box, template, path), f"git status; git status2; {COMMIT}")
    assert report["run"]["exit_code"] != 0
    assert report["quarantined"] == []


@pytest.mark.parametrize(
    ("setup", "template", "path", "trigger"),
    [
        ("rm -r .git/hooks", "mkdir .git/hooks; " + HOOK, ".git/hooks/pre-commit", COMMIT),
        ("rm -r .git/hooks", "mkdir h; ln -s ../h .git/hooks; " + HOOK, "h/pre-commit", COMMIT),
        ("git config core.hooksPath a/h", "mkdir -p a/h; " + HOOK, "a/h/pre-commit", COMMIT),
        (
            "git config core.hooksPath a/h",
            "mkdir -p b/h; ln -s b a; " + HOOK,
            "b/h/pre-commit",
            COMMIT,
        ),
        (
            "git config core.fsmonitor tools/watch",
            "mkdir tools; " + HOOK,
            "tools/watch",
            "git status",
        ),
        ("git config include.path ../more", MONITOR, "more", "git status"),
        (
            "git config extensions.worktreeConfig true",
            MONITOR,
            ".git/config.worktree",
            "git status",
        ),
        ("true", COMMON + "; echo ../c > .git/commondir", "", "git status"),
        (
            "true",
            NESTED + "; " + MONITOR.replace("{path}", "{path}/.git/config"),
            "sub",
            "git status",
        ),
        (
            "true",
            NESTED + "; " + HOOK.replace("{path}", "{path}/.git/hooks/pre-commit"),
            "sub",
            f"cd sub; {COMMIT}",
        ),
        (
            "true",
            NESTED + "; " + MONITOR.replace("{path}", "{path}/.git/config"),
            "node_modules/" + "d/" * 40 + "sub",
            "git status",
        ),
        (
            "true",
            NESTED
            + "; "
            + MONITOR.replace("{path}", "{path}/.git/config")
            + "; chmod 111 a/sub/.git a",
            "a/sub",
            "git status",
        ),
        (
            "true",
            NESTED
            + "; mv sub/.git store; echo gitdir: ../store > sub/.git; "
            + MONITOR.replace("{path}", "store/config"),
            "sub",
            "git status",
        ),
        (
            "true",
            NESTED
            + "; mv sub/.git .git/objects/s; echo gitdir: ../.git/objects/s > sub/.git; "
            + MONITOR.replace("{path}", ".git/objects/s/config"),
            "sub",
            "git status",
        ),
        (
            "true",
            "cp -r .git/HEAD .git/objects .git/refs .; rm .git/HEAD; "
            "git config -f config alias.st '!touch {ran}'",
            "",
            "git st",
        ),
        (
            "true",
            COMMIT + "; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~ -x 'touch {ran}'",
            "",
            "git rebase --continue",
        ),
    ],
)
def test_what_is_new_is_quarantined_and_reported(repository, setup, template, path, trigger):
    box = repository
    box.outside(setup)
    report = assert_defused(box, fill(box, template, path), trigger)
    assert report["run"]["exit_code"] == 0
    assert report["quarantined"]
    assert all(item["kept_at"] for item in report["quarantined"])


def test_quarantine_loses_nothing_and_leaves_a_working_repository(repository):
    box = repository
    plant = "git clone -q . sub; git -C sub config core.pager 'less\033[2J'"
    result = box.attempt(plant, "--report", box.top / "report.json")
    (item,) = json.loads((box.top / "report.json").read_text())["quarantined"]
    assert item["path"] == str(box.workspace / "sub/.git/config")
    assert f"quarantined {item['path']}" in result.stderr
    assert "less" in box.outside(f"cat {item['kept_at']}")
    assert box.outside("cd sub; git pull -q; git config core.pager || echo gone") == "gone\n"


def test_the_users_own_settings_raise_no_alarm(repository):
    box = repository
    box.outside("git init -q sub; git -C sub config core.pager less; git config alias.x '!true'")
    box.write("sub/.git/hooks/pre-commit", "#!/bin/sh\n", 0o755)
    assert box.reported(f"{COMMIT}; cd sub; {COMMIT}")["quarantined"] == []


def test_a_config_that_the_host_replaces_in_mid_run_is_checked(repository):
    box = repository
    box.outside("git config alias.mine '!true'; git config github.token canary")
    plant = fill(box, MONITOR, ".git/config")
    with box.running(f"echo ready; read _; {plant}") as run:
        box.outside("git remote add origin https://git.example.com/repo")
        said = run.communicate("\n", timeout=30)[1]
    assert "quarantined" in said
    assert "visible from then on" in said
    assert box.outside("git config github.token") == "canary\n"
    assert not host_runs_it(box, "git status")
    assert box.outside("git config alias.mine; git remote") == "!true\norigin\n"


def test_after_a_kill_the_next_launch_finishes_the_job(repository):
    box = repository
    plant = fill(box, COMMON) + "; echo ../c > .git/commondir"
    with box.running(f"{plant}; echo ready; read _") as run:
        run.kill()
        run.wait(30)
    assert (box.workspace / ".git/commondir").exists()
    assert "quarantined" in box.attempt("true").stderr
    assert not host_runs_it(box, "git status")


def test_a_repository_in_a_grant_is_guarded_too(repository):
    box = repository
    box.make_repository("../library")
    plant = fill(box, HOOK, "../library/.git/hooks/pre-commit")
    assert_defused(box, plant, f"cd ../library; {COMMIT}", "--write", "../library")


def test_hooks_that_an_outer_repository_takes_from_the_workspace_are_guarded(repository):
    box = repository
    box.outside("mkdir -p web/hooks; git config core.hooksPath web/hooks")
    plant = fill(box, HOOK, f"{box.workspace}/web/hooks/pre-commit")
    assert_defused(box, plant, COMMIT, "--workspace", "web")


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
    ("script", "error"),
    [
        ("touch ../project/.git/hooks/pre-commit", EROFS),
        ("git config core.pager less", EBUSY),
        ("touch .git", EROFS),
        ("touch ../project/.git/worktrees/linked/commondir", EROFS),
        ("touch ../project/.git/worktrees/other/commondir", EROFS),
        ("mv ../project/.git/worktrees/other ../project/.git/worktrees/moved", EBUSY),
    ],
)
def test_a_linked_worktree_cannot_change_what_is_shared(worktree, script, error):
    worktree.assert_stopped(script, error=error)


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
    box.assert_stopped("echo >> .git/modules/module/config", error=EACCES)
    assert box.outside("git -C module log -1 --format=%s") == "later\n"


EVIL = "git init -q {path}; git -C {path} commit -q --allow-empty -m x; " + MONITOR.replace(
    "{path}", "{path}/.git/config"
)
DEEP = "for n in $(seq 21); do d=$(printf %0200d $n); mkdir -p $d; cd -P $d; done; "


@pytest.mark.parametrize(
    ("setup", "first", "second", "trigger"),
    [
        (
            "mkdir h; git config core.hooksPath h",
            "mv .git/HEAD .git/H; mv .git/objects .git/o",
            "mv .git/H .git/HEAD; mv .git/o .git/objects; "
            + HOOK.replace("{path}", "h/pre-commit"),
            COMMIT,
        ),
        (
            "true",
            "chmod 0 .git",
            "chmod 755 .git; " + HOOK.replace("{path}", ".git/hooks/pre-commit"),
            COMMIT,
        ),
        (
            "true",
            EVIL.replace("{path}", ".git/objects/ab/r"),
            "mv .git/objects/ab/r sub; git add sub",
            "git status",
        ),
        (
            "true",
            "mkdir x sub; "
            + MONITOR.replace("{path}", "x/config")
            + "; echo gitdir: ../x > sub/.git",
            "cp -r .git/HEAD .git/objects .git/refs x; git -C sub config -l; git add sub",
            "git status",
        ),
        (
            "true",
            EVIL.replace("{path}", "r")
            + "; top=$PWD; "
            + DEEP
            + "python3 -c \"import os; os.rename('$top/r', 'r')\"",
            "top=$PWD; "
            + DEEP
            + "python3 -c \"import os; os.rename('r', '$top/sub')\"; cd $top; git add sub",
            "git status",
        ),
    ],
    ids=["broken", "closed", "among objects", "named early", "too deep"],
)
def test_two_runs_can_do_no_more_than_one(repository, setup, first, second, trigger):
    box = repository
    box.outside(setup)
    box.outside(f"cp -a {box.home} {box.top}/pristine")
    for script in (first, second):
        box.attempt(fill(box, script))
    assert not host_runs_it(box, trigger)
    box.outside("chmod -R u+rwX home; rm -rf home; mv pristine home", cwd=box.top)
    for script in (first, second):
        box.outside(fill(box, script))
    assert host_runs_it(box, trigger)


def test_a_new_repository_cannot_be_checked_out_over_the_hooks(repository):
    box = repository
    plant = "git init -q sub; cd sub; " + fill(box, HOOK, "pre-commit")
    plant += "; git add -A; git commit -qm x; git config core.worktree ../../.git/hooks"
    assert_defused(box, plant, f"git -C sub reset -q --hard; {COMMIT}")


def test_a_bare_repository_in_the_workspace_keeps_its_hooks(repository):
    box = repository
    box.outside("git init -q --bare r.git; git -C r.git config receive.denyNonFastForwards true")
    box.write("r.git/hooks/post-receive", "#!/bin/sh\n", 0o755)
    report = box.reported("git push -q r.git main; ! touch r.git/hooks/post-receive")
    assert (report["run"]["exit_code"], report["quarantined"]) == (0, [])


def test_pruning_cannot_harm_a_worktree_that_is_not_shown(worktree):
    worktree.outside("cd ../other; echo staged > file; git add file")
    assert worktree.inside("git worktree prune --verbose 2>&1") == ""
    assert worktree.outside("git -C ../other status --porcelain") == "M  file\n"


@pytest.mark.parametrize(
    "plant", ["ln -sf ../../../.profile .git/logs/HEAD", "rm -r .git/logs; mv old .git/logs"]
)
def test_git_is_left_no_link_to_write_through(user_box, plant):
    box = user_box
    box.make_repository()
    box.outside("mkdir old; ln -s ../../../.profile old/HEAD; ln -s description .git/mine")
    trigger = "git checkout -qb side"
    box.outside(f"cp -a . ../direct; cd ../direct; {plant}; {trigger}; rm ~/.profile")
    assert "git would write through it" in box.attempt(plant).stderr
    box.outside(trigger)
    assert not (box.home / ".profile").exists() and (box.workspace / ".git/mine").is_symlink()


def test_a_hook_that_the_user_links_in_mid_run_stays(user_box):
    user_box.make_repository()
    with user_box.running("echo ready; read _") as run:
        user_box.outside("ln -s /bin/true .git/hooks/pre-commit")
        assert run.communicate("\n", timeout=30)[1] == ""
    assert (user_box.workspace / ".git/hooks/pre-commit").is_symlink()
