"""A stage while its run goes on, when another run continues it, and with a kept home."""

import signal

import pytest
from box import REFUSED, descendants_of, results_of, state_of, wait_until
from staged import CAPPED, STAGED, apply, assert_conflicts, changes_of, stages, tree_of

EITHER = pytest.mark.parametrize("flags", [STAGED, CAPPED], ids=["disk", "memory"])
LINES = "".join(f"{number}\n" for number in range(1, 21))


@EITHER
def test_a_run_is_diffed_while_it_runs(box, flags):
    box.write("kept", "one\n")
    box.write("gone")
    script = "echo two >> kept; rm gone; echo ready; read line; echo > late"
    with box.running(script, *flags) as process:
        result = box.astbox("diff", "last")
        assert result.returncode == 0 and "still running" in result.stderr, result.stderr
        assert "\n one\n+two\n" in result.stdout and "  D gone\n" in result.stdout
        process.communicate("\n")
    apply(box)
    assert box.files() == ["kept", "late"]


FIRST = """echo one >> edited; rm gone; rm -r folder swapped; mkdir -p new/empty swapped
           ln -s a link
           echo one > new/file; ln new/file twin; chmod 751 new/file; chmod 750 old old/file"""
SECOND = (
    "echo two >> edited; echo two >> new/file; echo back > gone; rm old/file; ls -lR | cut -c-10"
)


@pytest.mark.parametrize("second", [STAGED, CAPPED], ids=["disk", "memory"])
@EITHER
def test_a_continued_run_goes_on_from_the_earlier_one(box, flags, second):
    for name in ("edited", "gone", "folder/file", "old/file", "swapped"):
        box.write(name)
    direct = box.top / "direct"
    before = tree_of(box.workspace)
    seen = box.outside(f"cp -a . {direct}; cd {direct}; {FIRST}; {SECOND} | grep -v total")
    box.inside(FIRST, *flags, "--name", "job")
    assert box.inside(f"{SECOND} | grep -v total", *second, "--continue", "job") == seen
    assert (tree_of(box.workspace), len(stages(box))) == (before, 1)
    apply(box, "job")
    assert tree_of(box.workspace) == tree_of(direct)


def test_the_hosts_edits_between_two_runs_are_kept(user_box):
    box = user_box
    for name in ("first", "second", "touched", "folder/file"):
        box.write(name, LINES)
    box.inside("sed -i 1s/.*/run/ first; touch touched; rm -r folder", *STAGED)
    box.outside("sed -i 20s/.*/host/ first second touched; echo host > folder/new")
    box.inside("sed -i 10s/.*/again/ first second", "--continue", "last")
    assert_conflicts(box, ["folder/new"])
    apply(box, "--merge", "last")
    words = box.outside("grep -h '[a-z]' first second touched folder/*").split()
    assert words == ["run", "again", "host", "again", "host", "host", "host"]


def test_commits_go_on_unless_the_host_has_committed_too(user_box):
    box = user_box
    box.make_repository()
    commit = "echo > {0}; git add -A; git commit -qm {0}".format
    box.inside("touch file; git status -s; echo > notes", *STAGED)
    box.outside(commit("host"))
    box.inside(commit("one"), "--continue", "last")
    box.inside(commit("two"), "--continue", "last")
    apply(box)
    assert box.outside("git status -s; git log --format=%s") == "two\none\nhost\nfirst\n"

    box.inside(commit("three"), *STAGED)
    box.outside(commit("other"))
    box.assert_refused("--continue", "last", says="both it and the host have changed")


def test_what_cannot_be_continued_is_refused_and_stays(user_box):
    box = user_box
    box.assert_refused("--continue", "nothing", says="nothing")
    with box.running("echo > new; echo ready; read line", *STAGED) as process:
        box.assert_refused("--continue", "last", says="still running")
        process.communicate("\n")
    other = box.mkdir(box.top / "other")
    box.assert_refused("--continue", "last", "--write", other, says=f"did not stage {other}")
    assert box.astbox("run", "--continue", "last", "true", cwd=other).returncode == REFUSED
    assert box.astbox("verify", "--continue", "last").returncode == 0
    assert list(changes_of(box)) == ["new"]


def test_a_later_run_lifts_no_rule_of_an_earlier_one(user_box):
    user_box.inside("touch .envrc", "--profile", "default", "--target", "L3:4/L6:2")
    user_box.inside("true", "--continue", "last")
    assert changes_of(user_box)[".envrc"]["held"] == "barred"


@EITHER
def test_the_earlier_changes_survive_the_death_of_astbox(user_box, flags):
    box = user_box
    box.inside("echo > first", *flags)
    script = "echo > second; echo ready; exec sleep 600"
    with box.running(script, *flags, "--continue", "last") as process:
        inside = descendants_of(process.pid)
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(state_of, inside)), "the sandbox has gone")
    result = box.astbox("apply", "last")
    lost = flags == CAPPED
    assert (result.returncode, "were lost" in result.stderr) == (int(lost), lost)
    assert box.files() == (["first"] if lost else ["first", "second"])


@EITHER
def test_a_kept_home_is_staged_with_the_workspace(box, flags):
    home = ["--home", "agent"]
    box.inside("echo one > ~/notes", *home)
    script = "echo two >> ~/notes; mkdir ~/.claude; echo {} > ~/.claude/settings.json; echo > new"
    report = box.reported(script, *flags, *home)
    assert (report["met"], report["home"], report["run"]["exit_code"]) == (True, "agent", 0)
    assert results_of(report)["l3.host-mount"] == "held"
    assert box.inside("cat ~/notes", *home) == "one\n"
    assert box.inside("cat ~/notes", *flags, *home, "--continue", "last") == "one\ntwo\n"
    assert "held back" not in apply(box, report["run"]["id"])
    assert box.inside("cat ~/notes ~/.claude/*", *home) == "one\ntwo\n{}\n"
    assert box.files() == ["new"]


@pytest.mark.parametrize(
    "host", ["astbox run -q --home agent sh -c 'echo > ~/notes'", "astbox home rm agent"]
)
def test_a_kept_home_never_stops_an_apply(user_box, host):
    box = user_box
    report = box.reported("echo run | tee ~/notes new", *STAGED, "--home", "agent")
    box.outside(host)
    apply(box, report["run"]["id"])
    kept = box.inside("cat ~/notes || true", "--home", "agent")
    assert (box.files(), kept) == (["new"], "" if " rm " in host else "run\n")


def test_a_login_in_a_staged_home_counts_when_the_run_is_continued(user_box):
    save = (
        'mkdir ~/.codex; echo \'{"OPENAI_API_KEY": "sk-made-up-4f9d2c71b8"}\' > ~/.codex/auth.json'
    )
    user_box.inside(save, *STAGED, "--home", "agent")
    user_box.assert_refused("--continue", "last", "--home", "agent", says="L5")
