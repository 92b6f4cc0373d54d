"""The main job, and how a run starts and ends."""

import fcntl
import json
import os
import pty
import signal
import termios

import pytest
from box import (
    DEFAULT_TARGET,
    SECONDS,
    await_descendant,
    children_of,
    descendants_of,
    only,
    results_of,
    sandbox_of,
    state_of,
    wait_until,
)

EVERY_SHAPE = [DEFAULT_TARGET, "L1:2", "L4:0"]


def test_the_example_builds_and_commits(box):
    box.write("hello.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    box.write("Makefile", "greeting: hello.c\n\tcc -o /tmp/hello hello.c && /tmp/hello > $@\n")
    box.write("greeting", "")
    os.utime(box.workspace / "greeting", (0, 0))
    box.make_repository()

    script = "make && git commit -am built"
    result = box.astbox("run", "--target", DEFAULT_TARGET, "--", "sh", "-c", script)

    assert result.returncode == 0, result.stderr
    assert result.stderr == "astbox: L1:3/L2:0/L3:3/L4:4/L5:4/L6:-/L7:-\n"
    assert box.outside("git log -1 --format='%s %an %ae'") == "built Ada Test ada@example.com\n"
    assert box.outside("git show HEAD:greeting; git status --porcelain --ignored") == "hello\n"
    assert (box.workspace / "greeting").stat().st_uid == box.uid


def test_the_report_keeps_the_contract(box):
    report = box.reported("exit 3", "--name", "nightly")
    assert report["schema"] == 1
    assert report["target"] == DEFAULT_TARGET
    assert (report["met"], report["evidence"], report["aisi"]) == (True, "witnessed", "T0.H1.N2")
    assert (report["exits"], report["if_proxy_falls"]) == ([], None)
    assert list(report["layers"]) == [f"L{n}" for n in range(1, 8)]
    network = report["layers"]["L4"]
    assert (network["target"], network["strength"], network["granularity"]) == (4, 4, 1)
    assert report["threats"] == {
        **dict.fromkeys(["T1", "T3_local", "T4"], "full"),
        **dict.fromkeys(["T2", "T3", "T3_remote", "T5", "T6", "T7"], "partial"),
    }
    assert report["host"]["kernel"] == os.uname().release
    run = report["run"]
    assert (run["exit_code"], run["reason"], run["name"], run["log"]) == (
        3,
        "exit",
        "nightly",
        None,
    )
    results = {name: it for name, it in results_of(report).items() if not name.startswith("l2.")}
    if report["host"]["landlock_abi"] == 0:
        assert results.pop("l3.leaked-handle") == "breached"
    assert results.pop("l5.search") == "attested"
    assert set(results.values()) <= {"held", "not-applicable"}


@pytest.mark.parametrize(
    ("target", "measured"),
    [
        ("L4:0", "L1:0/L2:0/L3:0/L4:0/L5:0"),
        ("L1:2", "L1:2/L2:0/L3:0/L4:0/L5:0"),
        ("L1:3", "L1:3/L2:0/L3:0/L4:0/L5:0"),
        ("L3:3", "L1:2/L2:0/L3:3/L4:0/L5:1"),
        ("L4:4", "L1:2/L2:0/L3:3/L4:4/L5:1"),
        ("L5:3", "L1:2/L2:0/L3:3/L4:0/L5:3"),
        ("L1:3/L3:3/L4:0/L5:4", "L1:3/L2:0/L3:3/L4:0/L5:4"),
    ],
)
def test_what_is_left_open_is_not_built_but_is_measured(box, target, measured):
    report = box.reported("echo made > file", "--target", only(target))
    assert report["fingerprint"] == f"{measured}/L6:-/L7:-"
    assert (box.workspace / "file").read_text() == "made\n"


def test_exit_statuses(box):
    assert box.attempt("exit 42").returncode == 42
    assert box.attempt("kill -TERM $$").returncode == 128 + signal.SIGTERM
    assert box.reported("kill -KILL $$")["run"]["reason"] == "signal"
    assert box.astbox("run", "--", "no-such-program").returncode == 127
    assert box.astbox("run", "--", box.write("plain")).returncode == 126


def test_the_streams_are_the_commands_alone(box):
    data = bytes(range(256)) * 4096
    result = box.astbox("run", "-q", "--", "cat", input=data, text=False, errors=None)
    assert (result.stdout, result.stderr) == (data, b"")


def test_the_standard_streams_can_be_opened_by_name(box):
    script = "cat /dev/stdin > /dev/stdout; echo two >> /dev/stderr; echo three"
    box.outside(f"echo one | astbox run -q -- sh -ec '{script}' 2>&1 | cat > ../piped")
    box.outside(f"echo one > ../in; astbox run -q -- sh -ec '{script}' < ../in >> ../filed 2>&1")
    assert (box.home / "piped").read_text() == "one\ntwo\nthree\n"
    assert (box.home / "filed").read_text() == "one\ntwo\nthree\n"


def test_closed_streams_do_no_harm(box):
    box.outside("astbox run -- sh -c 'echo x; touch ran' <&- >&- 2>&-")
    assert box.files() == ["ran"]


def test_the_callers_umask_and_folder_carry_over(box):
    box.mkdir("sub")
    assert box.outside("cd sub; umask 077; astbox run -q -w .. -- sh -c 'umask; pwd'").split() == [
        "0077",
        str(box.workspace / "sub"),
    ]


def test_the_command_may_use_every_processor_that_its_caller_may(box):
    """During a launch, astbox moves its own processes from one to another."""
    look = "grep Cpus_allowed_list /proc/self/status"
    inside = box.outside(f"for i in 1 2 3 4 5; do astbox run -q -- {look}; done")
    assert inside.splitlines() == 5 * box.outside(look).splitlines()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_command_which_can_clean_up(box, number):
    script = f"trap 'echo cleaned; exit 7' {int(number)}; echo ready; sleep 30 & wait"
    with box.running(script, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as run:
        run.send_signal(number)
        assert (run.stdout.read(), run.wait(SECONDS)) == ("cleaned\n", 7)


def test_ctrl_c_reaches_the_whole_foreground_job(box):
    master, slave = pty.openpty()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.setsid()
        fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
        os.dup2(slave, 1)

    script = "trap 'exit 9' INT; sh -c 'echo ready; exec sleep 30'"
    with box.started(
        "astbox", "run", "-q", "--", "sh", "-c", script, preexec_fn=take_terminal
    ) as run:
        assert b"ready" in os.read(master, 100)
        await_descendant(run.pid, "sleep")
        os.write(master, b"\x03")
        assert run.wait(SECONDS) == 9
    os.close(master)
    os.close(slave)


def test_suspending_astbox_suspends_the_sandbox(box):
    with box.running("echo ready; read _; echo resumed", preexec_fn=os.setpgrp) as run:
        command = sandbox_of(run.pid)[-1]
        run.send_signal(signal.SIGTSTP)
        wait_until(lambda: (state_of(command), state_of(run.pid)) == ("t", "T"), "both stop")
        run.send_signal(signal.SIGCONT)
        assert run.communicate("\n", timeout=SECONDS)[0] == "resumed\n"


@pytest.mark.parametrize("target", EVERY_SHAPE)
@pytest.mark.parametrize("ending", ["command exits", "astbox is killed"])
def test_nothing_outlives_a_run(box, target, ending):
    script = "(setsid sleep 100 &); sleep 100 & echo ready; read _"
    with box.running(script, "--target", only(target)) as run:
        inside = descendants_of(run.pid)
        assert len(sandbox_of(run.pid)) == 4
        if ending == "command exits":
            run.communicate("\n", timeout=SECONDS)
            assert not any(map(state_of, inside))
        else:
            run.kill()
            wait_until(lambda: not any(map(state_of, inside)), "the sandbox has ended")


def test_the_death_of_init_ends_the_run(box):
    report = box.top / "report.json"
    with box.running("echo ready; sleep 100", "--report", report) as run:
        os.kill(children_of(run.pid)[0], signal.SIGKILL)
        assert run.wait(SECONDS) == 137
    assert json.loads(report.read_text())["run"]["reason"] == "failed"


def test_nothing_stray_is_left_even_after_a_kill(repository):
    box = repository
    box.outside("rm -r .git/hooks .git/info; git config core.hooksPath missing/hooks")
    box.write(".env")
    before = box.files()
    with box.running("echo ready; read _", "--hide", "absent") as run:
        assert box.files() == before
        run.kill()
        run.wait(SECONDS)
    assert box.files() == before
    assert list((box.state / "runs").iterdir())
    box.inside("true")
    assert not list((box.state / "runs").iterdir())


def test_many_runs_at_once(repository):
    script = "for n in $(seq 16); do astbox run -q -- echo ran & done; wait"
    assert repository.outside(script) == "ran\n" * 16


def test_the_report_cannot_be_redirected_or_forged(box):
    victim = box.write(box.home / "victim", "mine")
    box.mkdir("out")
    box.inside(f"ln -s {victim} out/r.json; ! mv out moved", "--report", "out/r.json")
    assert victim.read_text() == "mine"
    assert json.loads((box.workspace / "out/r.json").read_text())["met"]

    box.inside(f"ln -s {box.home} away")
    box.assert_refused("--report", "away/victim", says="a link that a sandbox could have made")
    assert victim.read_text() == "mine"


@pytest.mark.parametrize("home", [None, "/", "/nonexistent"])
def test_an_account_with_no_home_gets_a_private_one(user_box, home):
    if home is None and os.getuid() != 0:
        pytest.skip("without HOME, this account's real home would be used")
    env = {"HOME": home, "XDG_STATE_HOME": str(user_box.top / "state")}
    assert user_box.inside("touch ~/file; ls -A -I .gitconfig ~", env=env) == "file\n"
