"""A held write is read back inside, and the user's own writes are left alone."""

import os
import shutil
import signal
import tempfile
from errno import EACCES, EBUSY, EROFS
from pathlib import Path

import pytest
from box import CANARY, SECONDS, await_descendant, read_about, remove, wait_until, warnings_in
from held import held_in, plant

SETTINGS = ".claude/settings.local.json"
WAIT = "echo ready; read _"
URL = "https://example.com/project.git"


def text_of(box, path):
    return (box.workspace / path).read_text()


def test_settings_are_saved_and_read_back_inside(repository):
    box = repository
    script = f"""
        mkdir .claude; echo 1 > {SETTINGS}; echo 2 >> {SETTINGS}; cat {SETTINGS}
        echo 3 > .claude/new; chmod 600 .claude/new; mv .claude/new {SETTINGS}
        sed -i s/3/4/ {SETTINGS}; test -w {SETTINGS}; stat -c %a {SETTINGS}; ls .claude
        echo {SETTINGS} >> .git/info/exclude; cat {SETTINGS}
    """
    result = box.attempt(script)
    assert result.stdout.split() == ["1", "2", "600", "settings.local.json", "4"], result.stderr
    assert f"held {SETTINGS}: it configures" in result.stderr and "astbox apply" in result.stderr
    assert not (box.workspace / ".claude").exists()


def test_the_report_says_where_each_is_kept(box):
    box.write(".mcp.json", "mine\n")
    held = held_in(box, box.reported(plant(".mcp.json", "app/.vscode/tasks.json", "app/main.c")))
    assert {path: file.read_text() for path, file in held.items()} == {
        ".mcp.json": "planted\n",
        "app/.vscode/tasks.json": "planted\n",
    }
    assert (box.files(), text_of(box, ".mcp.json")) == (
        [".mcp.json", "app", "app/main.c"],
        "mine\n",
    )


def test_workflows_and_instructions_are_ordinary_files_below_level_6(user_box):
    paths = [".github/workflows/ci.yml", "AGENTS.md", "node_modules/a/.vscode/tasks.json"]
    assert user_box.reported(plant(*paths))["quarantined"] == []
    assert set(paths) <= set(user_box.files())


def test_a_checkout_that_changes_settings_works_inside(repository):
    box = repository
    box.write(".vscode/tasks.json", "old\n")
    box.outside("git add -A; git commit -qm old; git switch -qc new")
    box.outside("echo new > .vscode/tasks.json; git commit -qam new; git switch -q main")
    script = "git switch -q new; cat .vscode/tasks.json; git status --porcelain"
    assert box.inside(script + "; git switch -q main") == "new\n"
    assert box.outside("git status --porcelain") == ""
    assert list(held_in(box, box.reported(script))) == [".vscode/tasks.json"]
    assert text_of(box, ".vscode/tasks.json") == "old\n"


HUSKY = """
    git config core.hooksPath .husky/_; rm -f .husky/_/husky.sh; mkdir -p .husky/_
    echo '*' > .husky/_/.gitignore; echo : > .husky/_/husky.sh
    printf '#!/bin/sh\\necho checked >&2' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit
"""


def test_a_tool_that_rewrites_its_hooks_unchanged_raises_no_alarm(repository):
    repository.outside(HUSKY)
    report = repository.reported(HUSKY)
    assert (report["run"]["exit_code"], report["quarantined"]) == (0, [])


def test_hooks_that_are_installed_inside_run_only_there(repository):
    commit = "git commit -q --allow-empty -m x 2>&1"
    assert repository.inside(HUSKY + commit) == "checked\n"
    assert repository.outside(commit) == ""


def test_only_a_program_that_shadows_another_is_held(box):
    env = {"PATH": f"{box.workspace}/.venv/bin:{box.env['PATH']}"}
    report = box.reported(plant(".venv/bin/git", ".venv/bin/mine", "bin/git"), env=env)
    assert list(held_in(box, report)) == [".venv/bin/git"]
    assert box.files() == [".venv", ".venv/bin", ".venv/bin/mine", "bin", "bin/git"]


def test_a_held_file_moves_with_its_directory_and_lands_if_it_leaves(user_box):
    script = (
        plant("a/.vscode/tasks.json", "c/.vscode/x", ".zed/y", ".mcp.json")
        + """
        mv a b; cat b/.vscode/tasks.json; mv c/.vscode c/plain; mv .zed/y y; rm .mcp.json
    """
    )
    assert list(held_in(user_box, user_box.reported(script))) == ["b/.vscode/tasks.json"]
    assert [text_of(user_box, path) for path in ("c/plain/x", "y")] == ["planted\n"] * 2


def test_a_grant_lifts_a_guard(repository):
    box = repository
    box.mkdir(".vscode")
    script = plant(".vscode/tasks.json") + "; git config core.pager less"
    assert box.reported(script, "--write", ".vscode", "--write", ".git/config")["quarantined"] == []
    assert box.outside("git config core.pager; cat .vscode/tasks.json") == "less\nplanted\n"


def test_the_state_may_be_on_another_filesystem(box):
    state = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        if state.stat().st_dev == box.workspace.stat().st_dev:
            pytest.skip("there is no second filesystem")
        shutil.chown(state, box.uid)
        box.write("old")
        env = {"XDG_STATE_HOME": str(state)}
        held = held_in(box, box.reported(plant(".zed/a") + "; rm old", env=env))
        assert (held[".zed/a"].read_text(), box.files()) == ("planted\n", [])
        box.outside("astbox undo last", env=env)
        assert text_of(box, "old") == CANARY
    finally:
        remove(state)


USERS_WORK = """
    echo mine > CLAUDE.md; echo mine > new; mv new .mcp.json; git config user.signingkey K
    git clone -q . clone; git -C clone config core.pager less; ln -s /bin/true .git/hooks/pre-push
"""


@pytest.mark.parametrize("level", ["L3:3", "L6:2"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_the_users_changes_stay_and_are_not_blamed_on_the_run(repository, level, is_killed):
    box = repository
    box.write("CLAUDE.md")
    with box.running(f"touch theirs; {WAIT}", "--target", level) as run:
        box.outside(USERS_WORK + HUSKY)
        before = box.outside("find . -type f -exec cksum {} + | sort")
        if is_killed:
            run.kill()
        said = run.communicate("\n", SECONDS)[1]
    assert said + box.attempt("true").stderr == ""
    assert box.outside("find . -type f -exec cksum {} + | sort") == before
    assert [change["path"] for change in box.json("diff", "last")["changes"]] == ["theirs"]


def test_a_placeholder_that_the_user_writes_to_is_theirs(box):
    with box.running(f"{plant('.mcp.json')}; {WAIT}") as run:
        assert text_of(box, ".mcp.json") == ""
        box.outside("echo mine > .mcp.json")
        run.communicate("\n", SECONDS)
    assert text_of(box, ".mcp.json") == "mine\n"


def test_a_killed_run_leaves_no_placeholder(box):
    with box.running(f"{plant('.vscode/tasks.json')}; {WAIT}") as run:
        run.kill()
    wait_until(lambda: not os.listdir(box.workspace), "the broker has cleared up")
    assert "+planted" in box.astbox("diff", "last").stdout


def test_a_run_ends_if_its_broker_is_killed(repository):
    with repository.running(f"{WAIT}; touch late") as run:
        os.kill(await_descendant(run.pid, "astbox-writes"), signal.SIGKILL)
        run.wait(SECONDS)
        assert (run.returncode, "the write broker has died" in run.stderr.read()) == (137, True)
    assert not (repository.workspace / "late").exists()


def test_the_end_of_one_run_leaves_anothers_rebase_alone(repository):
    box = repository
    rebase = (
        "git commit -q --allow-empty -m x; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i HEAD~"
    )
    with (
        box.running(WAIT) as first,
        box.running(f"({rebase}) >&2; {WAIT}; git rebase --continue") as second,
    ):
        assert first.communicate("\n", SECONDS)[1] == ""
        second.communicate("\n", SECONDS)
    assert second.returncode == 0 and not (box.workspace / ".git/rebase-merge").exists()


def test_a_write_on_the_host_lifts_no_guard(repository):
    box = repository
    box.outside(
        f"git remote add origin {URL}; git config http.extraHeader 'Authorization: {CANARY}'"
    )
    script = f"{WAIT}; cat .git/config; git remote set-url --push origin https://example.org/x"
    with box.running(script) as run:
        box.outside("git config user.name Mine")
        seen, said = run.communicate("\n", SECONDS)
    assert "Mine" in seen and CANARY not in seen and "remote.origin.pushurl" in said
    assert CANARY in text_of(box, ".git/config") and "pushurl" not in text_of(box, ".git/config")


def test_a_directory_with_a_masked_file_can_be_removed_but_not_moved(box):
    box.write("dist/.env")
    box.assert_fails("mv dist other", error=EBUSY)
    box.assert_fails("mv dist/.env x", error=EBUSY)
    report = box.reported("rm -rf dist; mkdir dist; echo mine > dist/.env; cat dist/.env")
    [warning] = warnings_in(report)
    assert report["run"]["exit_code"] == 0 and "deleted the masked file dist/.env" in warning


def test_a_hidden_or_read_only_path_stays_even_if_the_host_replaces_it(box):
    flags = ["--hide", "a/hidden", "--read", "b/fixed"]
    for path in ("a/hidden", "b/fixed"):
        box.write(path)
    box.assert_fails("rm a/hidden", *flags, error=EBUSY)
    box.assert_fails("mv b c", *flags, error=EBUSY)
    with box.running(f"{WAIT}; echo theirs > b/fixed", *flags) as run:
        box.outside("echo mine > new; mv new b/fixed")
        assert os.strerror(EROFS) in run.communicate("\n", SECONDS)[1]
    assert text_of(box, "b/fixed") == "mine\n"


def test_a_process_that_is_undumpable_can_write(box):
    code = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.mkdir('d', dir_fd=os.open('.', 0))"
    box.inside(f'python3 -c "{code}"')
    assert box.files() == ["d"]


def test_a_program_can_be_run_as_soon_as_it_is_written(box):
    box.inside("for n in $(seq 100); do cp /bin/true t; ./t; done")


@pytest.mark.parametrize(
    "script", ["cp file ../copy", "git worktree add -q ../feature", "mkdir ../d"]
)
def test_a_write_that_climbs_out_of_the_workspace_fails(repository, script):
    result = repository.attempt(script)
    assert os.strerror(EROFS) in result.stderr and "outside the workspace" in result.stderr
    repository.outside("git branch -qD feature || true; " + script)


@pytest.mark.parametrize("where", ["home", "deeper"])
@pytest.mark.parametrize("script", ["mv results ../", 'cp -r results "$(dirname "$PWD")"'])
def test_any_other_write_beside_it_is_kept_and_named(box, where, script):
    box.workspace = box.workspace if where == "home" else box.mkdir(box.home / "src/app")
    report = box.reported(f"mkdir results ~/.cache ~/go; echo 42 > results/a.csv; {script}")
    [warning] = warnings_in(report)
    assert (Path(warning.partition("it was kept as ")[2]) / "a.csv").read_text() == "42\n"


def test_root_cannot_rewrite_a_setuid_file(root_box):
    root_box.write("tool", mode=0o4755)
    root_box.assert_stopped("echo >> tool", error="setuid")


def test_a_file_that_the_user_cannot_write_is_not_held_either(user_box):
    user_box.write(".mcp.json", mode=0o444)
    user_box.assert_fails("echo >> .mcp.json", error=EACCES)


def test_a_pointer_cannot_be_led_out_of_the_workspace(box):
    box.assert_stopped("mkdir -p sub; echo gitdir: ../x > sub/.git; ln -s ~/kept x", error=EACCES)


def test_sources_that_are_named_like_gits_files_are_not_held(box):
    script = plant("src/hooks/use.js", "src/objects/a.js", "src/refs/b.js", "src/hooks/more.js")
    assert box.reported(script)["quarantined"] == []
    assert text_of(box, "src/hooks/more.js") == "planted\n"


@pytest.mark.parametrize("script", ["echo new > name", "chmod 600 name", "truncate -s 1 name"])
@pytest.mark.parametrize("other", ["../store", "fixed/file"])
def test_a_hard_link_does_not_carry_a_write_any_further(box, other, script):
    def state_of(file):
        return file.read_text(), file.stat().st_mode

    shared, name = box.write(other, "old\n", 0o644), box.workspace / "name"
    box.mkdir("fixed")
    before = state_of(shared)
    os.link(shared, name)
    box.inside(script, "--read", "fixed")
    assert state_of(shared) == before != state_of(name)
    box.outside(f"ln -f {other} name; {script}")
    assert state_of(shared) != before


def test_hard_links_within_the_workspace_stay_one_file(box):
    box.outside("echo old > a; ln a b; ln a c; echo old > d")
    script = "rm c; echo new > a; ln d e; echo new > e; touch f; ln f g; echo new > g; cat b d f"
    assert box.inside(script) == "new\n" * 3


def test_a_socket_has_the_name_that_it_was_given(box):
    bind = "import socket; s = socket.socket(1); s.bind('run/s'); print(s.getsockname())"
    assert box.inside(f'mkdir run; python3 -c "{bind}"') == "run/s\n"


def test_a_stale_fifo_can_be_removed_and_brought_back(box):
    box.outside("mkdir tmp; mkfifo tmp/pipe")
    assert box.reported("rm -r tmp")["run"]["exit_code"] == 0
    assert box.files() == []
    assert box.astbox("undo", "last").returncode == 0
    assert (box.workspace / "tmp/pipe").is_fifo()


def test_the_commands_own_fifo_is_not_masked(box):
    script = "mkfifo pipe; cat pipe & echo one > pipe; wait; echo ready; read _; mv pipe moved"
    with box.running(f"({script}) | grep --line-buffered ready") as run:
        box.write("late.env")
        inside = await_descendant(run.pid, "grep")
        wait_until(lambda: "late.env" in read_about(inside, "mountinfo"), "the monitor is as far")
        assert run.communicate("\n", SECONDS)[1].count("pipe") == 0
    assert box.files() == ["late.env", "moved"]
