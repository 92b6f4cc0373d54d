"""`diff`, `undo`, `apply` and `discard` for a run that wrote to the host itself."""

import os
import shutil
import signal
import time

import pytest
from box import CANARY, await_descendant, only, state_of, wait_until
from journals import data_of, journals, snapshot, undo
from staged import STAGED, changes_of

TASKS = ".vscode/tasks.json"
EDITS = """
echo more >> edited; rm deleted; echo new > added; chmod 600 mode; touch -d 2001-01-01 dated
ln -sf elsewhere link; mv dir moved; echo x >> moved/sub/two; rm -r gone; mkdir -p new/deep
rm turned; mkdir turned; echo inner > turned/inner; rm -r flattened; echo flat > flattened
mkfifo pipe; chmod 500 closed
"""


def make_files(box):
    names = "edited deleted mode dated dir/one dir/sub/two gone/a gone/b/c turned flattened/a"
    for name in names.split():
        box.write(name, f"{name}\n")
    box.outside("ln -s edited link; mkdir closed; chmod 750 gone/b")
    return snapshot(box.workspace)


def diff(box, *words, status=0):
    result = box.astbox("diff", *(words or ["last"]))
    assert result.returncode == status, result.stderr
    return result.stdout


def apply(box, *words, status=0):
    result = box.astbox("apply", *words)
    assert result.returncode == status, result.stderr
    return result.stderr


def read(box, name):
    return (box.workspace / name).read_text()


def git_state(box):
    return box.outside(
        "git fsck --no-dangling; git for-each-ref; git log --all --format=%H; git reflog; "
        "git stash list; git status --short --branch --ignored; git diff; git diff --cached"
    )


# diff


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


# undo


def test_undo_restores_and_a_second_undo_redoes(box, any_disk):
    before = make_files(box)
    box.inside(EDITS)
    after = snapshot(box.workspace)
    [run] = journals(box)
    undo(box)
    assert snapshot(box.workspace) == before
    assert (box.workspace / "deleted").stat().st_nlink == 1
    assert all(change["undone"] for change in changes_of(box, run).values())
    assert "nothing left" in undo(box, run)
    undo(box)
    assert snapshot(box.workspace) == after
    undo(box, run)
    assert snapshot(box.workspace) == before


def test_undo_without_user_namespaces(user_box):
    box = user_box
    box.refuse_namespaces()
    before = make_files(box)
    box.inside(EDITS, "--target", only("L3:2"))
    assert "+more\n" in diff(box)
    undo(box)
    assert snapshot(box.workspace) == before


def test_a_session_is_undone_as_one_run(user_box):
    box = user_box
    before = make_files(box)
    box.outside(
        "astbox start --name work; trap 'astbox stop work' EXIT;"
        "astbox exec work -- rm deleted; astbox exec work -- mv dir moved; astbox diff work"
    )
    undo(box)
    assert snapshot(box.workspace) == before


def test_runs_are_undone_one_after_another(box, any_disk):
    trees = [make_files(box)]
    for script in [EDITS, "rm -r edited added moved link", "echo again > edited"]:
        box.inside(script)
        trees.append(snapshot(box.workspace))
    for run, tree in reversed(list(zip(journals(box), trees[:-1], strict=True))):
        undo(box, run)
        assert snapshot(box.workspace) == tree


def test_undo_refuses_where_the_user_has_changed_a_path(user_box):
    box = user_box
    make_files(box)
    box.inside("echo more >> edited; rm deleted dir/one; echo new > added; echo x >> dir/sub/two")
    box.outside("echo mine >> edited; echo mine > deleted")
    now = snapshot(box.workspace)
    errors = undo(box, status=1)
    assert "conflict: edited" in errors and "conflict: deleted" in errors and "added" not in errors
    assert snapshot(box.workspace) == now
    [run] = journals(box)
    undo(box, run, "edited", "added", status=1)
    assert "changed nothing" in undo(box, run, "mode", status=2)

    assert box.astbox("undo", run, "../one", cwd=box.workspace / "dir/sub").returncode == 0
    assert read(box, "dir/one") == "dir/one\n" and read(box, "added") == "new\n"
    undo(box, "--skip-conflicts", run)
    assert "added" not in box.files() and read(box, "dir/sub/two") == "dir/sub/two\n"
    assert read(box, "edited") == "edited\nmore\nmine\n" and read(box, "deleted") == "mine\n"


def test_another_file_of_the_same_size_and_time_is_the_users(user_box):
    box = user_box
    box.inside("echo command > a")
    box.outside("echo theuser > b; touch -r a b; mv b a")
    undo(box, status=1)
    assert read(box, "a") == "theuser\n"


def test_a_file_comes_back_with_its_folders(user_box):
    box = user_box
    make_files(box)
    box.inside("rm -r gone")
    undo(box, "last", "gone/b/c")
    assert [name for name in box.files() if name.startswith("gone/")] == ["gone/b", "gone/b/c"]
    assert (box.workspace / "gone/b").stat().st_mode & 0o777 == 0o750


def test_folders_that_the_user_has_used_since(user_box):
    box = user_box
    make_files(box)
    box.inside("mkdir new; echo 1 > new/made; rm turned dir/one; mkdir turned")
    box.outside("echo mine > new/mine; echo mine > turned/mine; rm -r dir")
    errors = undo(box, status=1)
    assert "conflict: turned" in errors and "conflict: dir/one" in errors and "new" not in errors
    undo(box, "--skip-conflicts", "last")
    assert os.listdir(box.workspace / "new") == ["mine"] and read(box, "turned/mine") == "mine\n"


def test_a_file_that_was_moved_goes_back_or_stays(user_box, any_disk):
    box = user_box
    box.write("old", "content\n")
    box.write("taken", "the only copy\n")
    box.inside("mv old new; mv taken moved")
    box.write("taken", "mine\n")
    [run] = journals(box)
    undo(box, run, "new")
    assert box.files() == ["moved", "old", "taken"] and read(box, "old") == "content\n"
    assert "conflict: moved" in undo(box, "--skip-conflicts", run)
    assert read(box, "moved") == "the only copy\n"


def test_a_rename_that_fails_changes_nothing(user_box):
    box = user_box
    box.write("a/same", "a\n")
    box.write("b/same", "b\n")
    before = snapshot(box.workspace)
    box.inside("! mv -T a b; echo more >> b/same")
    undo(box)
    assert snapshot(box.workspace) == before


@pytest.mark.parametrize(
    "script", ["echo x >> a", "echo x >> a; rm a", "chmod 600 a; rm a", "rm a; echo x >> b"]
)
def test_a_file_comes_back_under_all_of_its_names(box, any_disk, script):
    box.write("a", "one\n")
    box.outside("ln a b; mkdir d; ln a d/c")
    before = snapshot(box.workspace)
    box.inside(script)
    after = snapshot(box.workspace)
    undo(box)
    assert snapshot(box.workspace) == before
    undo(box)
    assert snapshot(box.workspace) == after


def test_a_writable_grant_is_undone_too(box):
    folder = box.mkdir(box.top / "granted")
    box.write(folder / "a", "one\n")
    box.inside(f"rm {folder}/a", "--write", folder)
    undo(box)
    assert (folder / "a").read_text() == "one\n"


def test_root_restores_files_to_their_owner(root_box, any_disk):
    box = root_box
    make_files(box)
    box.outside("chown -hR 4242:4242 .")
    before = snapshot(box.workspace)
    box.inside(EDITS)
    undo(box)
    assert snapshot(box.workspace) == before


def test_what_is_lost_is_said_and_its_only_copy_stays(user_box):
    box = user_box
    box.write("large", os.urandom(3 << 20))
    box.write("small", "one\n")
    box.inside("gzip large; rm small", "--undo-budget", "1M")
    assert "D large  (CANNOT BE UNDONE" in diff(box, status=1)
    assert "cannot undo large" in undo(box, status=1)
    assert box.files() == ["large.gz", "small"]


def test_a_log_that_stops_early(user_box):
    box = user_box
    box.write("small", "one\n")
    box.inside("cp small copy; rm small")
    [run] = journals(box)
    with open(data_of(box, run) / "log", "ab") as log:
        log.write(b"F 0 0 0 0 0 0 0 /\0\0")
    assert box.json("diff", run)["complete"] is False
    assert "cannot be undone" in undo(box, status=1)
    assert box.files() == ["copy", "small"]


# git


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


# Crashes


def kill_with_its_broker(run):
    broker = await_descendant(run.pid, "astbox-writes")
    os.kill(broker, signal.SIGSTOP)
    run.kill()
    run.wait()
    os.kill(broker, signal.SIGKILL)
    wait_until(lambda: state_of(broker) is None, "the broker has ended")


@pytest.mark.parametrize("kills_broker", [False, True])
@pytest.mark.parametrize("launches_first", [False, True])
def test_the_journal_survives_a_kill(box, kills_broker, launches_first):
    before = make_files(box)
    script = f"{EDITS} exec 3>> mode; echo open >&3; echo '{{}}' > .mcp.json; echo ready; read x"
    with box.running(script) as run:
        if kills_broker:
            kill_with_its_broker(run)
        run.kill()
    errors = box.attempt("true").stderr if launches_first else ""
    assert "held .mcp.json" in errors + undo(box)
    assert snapshot(box.workspace) == before
    apply(box, "last", ".mcp.json")
    assert read(box, ".mcp.json") == "{}\n"


def test_a_file_that_was_open_at_a_kill_and_has_changed_since(user_box):
    box = user_box
    with box.running("exec 3> open; echo command >&3; echo ready; read x") as run:
        kill_with_its_broker(run)
    [run] = journals(box)
    os.utime(data_of(box, run) / "log", (time.time() - 60,) * 2)
    box.outside("echo mine >> open")
    assert "conflict: open" in undo(box, status=1)


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize(
    "call", ["write", "sendfile", "linkat", "?renameat,?renameat2", "unlinkat"]
)
def test_an_undo_that_is_cut_short_finishes(user_box, any_disk, call, fault):
    """With ASTBOX_TEST_SEEDS, each call fails in turn, and otherwise a few of them."""
    box = user_box
    if not shutil.which("strace"):
        pytest.skip("this needs strace")
    box.outside("mkdir d e; for n in a b x y d/f; do echo $n > $n; done; ln a twin; touch -r x y")
    before = snapshot(box.workspace)
    box.inside(
        "echo 2 >> a; rm b; mkdir b; : > b/c; mv d m; rmdir e; : > e; mv x t; mv y x; mv t y"
    )
    after = snapshot(box.workspace)
    [run] = journals(box)
    nth = 1
    while True:
        shutil.rmtree(box.state / "recent")  # or the run would soon be pruned
        words = ["strace", "-o", box.top / "trace", "-e", f"trace={call}"]
        words += ["-e", f"inject={call}:{fault}:when={nth}", "astbox", "undo", run]
        if box.run(*words, env={"ASAN_OPTIONS": "detect_leaks=0"}).returncode != 0:
            undo(box, run)
        assert snapshot(box.workspace) == before, nth
        undo(box)
        assert snapshot(box.workspace) == after, nth
        if not any(word in (box.top / "trace").read_text() for word in ["INJECTED", "killed by"]):
            break
        nth += 1 if "ASTBOX_TEST_SEEDS" in os.environ else (nth + 1) // 2
    assert nth > 1


# A log is not trusted


def forge(box, *records):
    box.inside("echo 1 > a")
    [run] = journals(box)
    (data_of(box, run) / "log").write_bytes(b"".join(f"{each}\0\0".encode() for each in records))
    return data_of(box, run)


def removal_of(path):
    status = path.lstat()
    state = f"{status.st_mode:x} {status.st_dev:x} {status.st_ino:x} {status.st_size:x}"
    return f"B 0 0 0 0 0 0 0 {path}", f"A 0 {state} {status.st_mtime_ns:x} 1 {path}"


@pytest.mark.parametrize("way", ["{top}/outside", "{top}/home/project/../../outside", "link"])
def test_a_forged_log_reaches_nothing_outside(user_box, way):
    box = user_box
    victim = box.write(box.top / "outside/victim")
    inner = box.write("inner", "plain")
    box.outside(f"ln -s {victim.parent} link")
    forge(box, *removal_of(inner), *removal_of(box.workspace / way.format(top=box.top) / "victim"))
    assert CANARY not in box.astbox("diff", "last").stdout.partition("victim")[2]
    box.astbox("undo", "last")
    assert victim.read_text() == CANARY
    assert inner.exists() == (way != "link")
    assert box.astbox("discard", "last").returncode == 0


def test_an_object_that_is_a_link_is_not_followed(user_box):
    box = user_box
    path = box.workspace / "stolen"
    data = forge(box, f"B 9 81a4 1 1 1 1 1 {path}", f"A 0 0 0 0 0 0 0 {path}")
    (data / "9").symlink_to(box.write(box.home / "private"))
    assert CANARY not in diff(box, status=1)
    undo(box, status=1)
    assert not os.path.lexists(path)


# Held files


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


# last, discard and pruning


def test_last_never_falls_back_to_an_older_run(user_box):
    box = user_box
    box.inside("echo 1 > .mcp.json")
    box.inside("echo 2 > staged", *STAGED)
    apply(box, "last")
    assert "already applied" in apply(box, "--protected", "last", status=2)
    box.inside("true", *STAGED)
    assert list(changes_of(box)) == [".mcp.json"]
    apply(box, "--protected", "last")
    box.inside("echo 3 > plain")
    assert box.astbox("discard", "last").returncode == 0
    assert "already discarded" in apply(box, "--protected", "last", status=2)
    assert box.files() == ["plain", "staged"] and len(journals(box)) == 1


def relist(box, run, days=0, size=0):
    """Makes a journal look older, or larger."""
    [entry] = (box.state / "recent").glob(f"*-{run}")
    version, ended, _, kind, _ = entry.name.split("-")
    ended = int(ended) - days * 24 * 3600 * 10**9
    entry.rename(entry.with_name(f"{version}-{ended}-{size}-{kind}-{run}"))


@pytest.mark.parametrize("excess", [{"days": 15}, {"size": 9 << 30}])
def test_journals_are_pruned_oldest_first_but_for_held_files(user_box, excess):
    box = user_box
    box.write("old", "one\n")
    for script in ["echo 1 > a", "rm old; echo 2 > .mcp.json", "echo 3 > c"]:
        box.inside(script)
    first, holding, third = journals(box)
    relist(box, first, **excess)
    relist(box, holding, **excess)
    box.inside("echo 4 > d")
    assert journals(box)[:-1] == [holding, third]
    assert not list(data_of(box, holding).glob("[0-9]*"))
    assert "pruned" in undo(box, holding, status=1)
    apply(box, holding, ".mcp.json")
    assert read(box, ".mcp.json") == "2\n"


def test_at_most_a_hundred_journals_stay(user_box):
    box = user_box
    box.outside("for i in $(seq 102); do astbox run -q --name $i -- touch $i; done")
    assert [run["name"] for run in box.json("diff", "--list")] == [str(n) for n in range(3, 103)]


def test_prune_removes_journals_by_age(user_box):
    box = user_box
    box.inside("echo 1 > a")
    box.inside("echo 2 > b")
    old, new = journals(box)
    relist(box, old, days=3)
    assert box.json("prune", "--older-than", "2d")["journals"] == [old]
    assert journals(box) == [new]
