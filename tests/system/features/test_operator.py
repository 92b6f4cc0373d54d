"""ps, kill, freeze and resume. What needs a proxy is in network/test_response_exits.py."""

import ctypes
import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
from box import children_of, descendants_of, only, sandbox_of, state_of, wait_until

WAIT = "echo ready; read _; echo finished"
NO_NAMESPACES = ["--target", only("L1:1")]


@pytest.fixture(params=["namespaces", "none"])
def anywhere(request, box):
    """A box, with the flags for a host that has namespaces or for one that has none."""
    box.wrapper, box.flags = (
        ([], []) if request.param == "namespaces" else (["container"], NO_NAMESPACES)
    )
    return box


def order(box, *words):
    result = box.astbox(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def states(box):
    return [run["state"] for run in box.json("ps")]


class Pulse:
    """The time at which `restless` last ran."""

    def __init__(self, box):
        self.path = box.workspace / "pulse"

    def read(self):
        return self.path.read_bytes().strip(b"\0") if self.path.exists() else b""

    def await_beat(self):
        before = self.read()
        wait_until(lambda: self.read() != before, "the workload runs")

    def assert_still(self):
        before = self.read()
        time.sleep(0.05)  # A workload that had got away would beat many times in this.
        assert self.read() == before


@contextmanager
def restless(box, way, *flags):
    with box.running(f"echo ready; exec restless {way} pulse", *flags) as run:
        pulse = Pulse(box)
        pulse.await_beat()
        yield run, pulse


def test_ps_lists_what_runs_and_only_that(box):
    assert box.json("ps") == []
    with box.running(WAIT, "--name", "night\x1b[2Jly") as run:
        [listed] = box.json("ps")
        assert (
            listed.items()
            >= {
                "name": "night\x1b[2Jly",
                "state": "running",
                "pid": run.pid,
                "fingerprint": "L1:3/L2:0/L3:3/L4:4/L5:4/L6:-/L7:-",
                "workspace": str(box.workspace),
                "command": ["sh", "-c", WAIT],
            }.items()
        )
        text = box.astbox("ps").stdout
        assert listed["id"] in text and "night\\x1b[2Jly" in text
        run.kill()
        run.wait()
        wait_until(lambda: box.json("ps") == [], "its folder is unlocked")
        assert box.astbox("kill", listed["id"]).returncode == 2


def test_kill_returns_when_nothing_is_left(anywhere):
    box, report = anywhere, anywhere.top / "report.json"
    script = "trap '' TERM; (setsid sleep 100 &); sleep 100 & echo ready; wait"
    with box.running(script, "--report", report, *box.flags) as run:
        inside = sandbox_of(run.pid)[1:]
        killed = order(box, "kill", "last")
        assert len(inside) == 3 and not any(map(state_of, inside))
        assert (run.wait(30), run.stderr.read()) == (137, "astbox: the operator ended the run\n")
    outcome = json.loads(report.read_text())["run"]
    assert ([outcome["id"]], outcome["reason"], outcome["exit_code"]) == (killed, "operator", 137)
    assert not list((box.state / "runs").iterdir())


def test_runs_are_chosen_by_id_prefix_name_last_or_all(user_box):
    box = user_box
    with ExitStack() as stack:
        names = ["one", "two", "twin", "twin", "five", "six"]
        runs = [stack.enter_context(box.running(WAIT, "--name", name)) for name in names]
        ids = [run["id"] for run in box.json("ps")]
        twins = box.astbox("kill", "twin")
        assert twins.returncode == 2 and ids[2] in twins.stderr and ids[3] in twins.stderr
        assert order(box, "kill", "last") == [ids[5]]
        assert order(box, "kill", ids[0][:8], ids[0]) == [ids[0]]
        partly = box.astbox("kill", "missing", "two")
        assert (partly.returncode, partly.stdout) == (2, f"{ids[1]}\n")
        assert order(box, "kill", "--all") == ids[2:5]
        assert [run.wait(30) for run in runs] == [137] * 6
    assert order(box, "kill", "--all") == []


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["kill"], "a run or --all"),
        (["freeze", "--all", "last"], "not both"),
        (["resume", "last"], "there is no running sandbox"),
        (["revoke", ""], "no running sandbox has"),
        (["kill", "../.."], "no running sandbox has"),
        (["allow", "last"], "a run and either a host or --read"),
        (["allow", "last", "https://example.com/"], "is a URL"),
    ],
)
def test_bad_orders_are_refused(user_box, words, says):
    result = user_box.astbox(*words)
    assert result.returncode == 2 and says in result.stderr


@pytest.mark.parametrize("name", ["", "last", "n" * 129])
def test_a_name_that_could_not_be_looked_up_is_refused(user_box, name):
    user_box.assert_refused("--name", name, says="name")


def test_the_state_folder_may_be_deeper_than_a_sockets_path(user_box):
    user_box.env["XDG_STATE_HOME"] = str(user_box.top / ("deep/" * 40))
    with user_box.running(WAIT):
        assert states(user_box) == ["running"]


def test_a_timer_undoes_sigstop(user_box):
    with restless(user_box, "timer") as (run, pulse):
        os.kill(sandbox_of(run.pid)[-1], signal.SIGSTOP)
        for _ in range(3):
            pulse.await_beat()


@pytest.mark.parametrize(
    "way", ["timer", "hopper", "crowded-hopper", "threads", "reborn", "borrower"]
)
def test_a_workload_cannot_undo_a_freeze(anywhere, way):
    box = anywhere
    with restless(box, way, *box.flags) as (run, pulse):
        order(box, "freeze", "last")
        pulse.assert_still()
        assert states(box) == ["frozen"]
        order(box, "resume", "--all")
        pulse.await_beat()
        order(box, "freeze", "--all")
        order(box, "freeze", "--all")
        pulse.assert_still()
        order(box, "kill", "last")
        assert run.wait(30) == 137


def test_a_freeze_leaves_no_mark(box):
    """What had stopped stays stopped, and a signal that came meanwhile is not lost."""
    script = "trap 'echo signalled' USR1; sleep 100 & echo ready; while :; do read _; done"
    with box.running(script) as run:
        shell, sleeper = sandbox_of(run.pid)[1:]
        os.kill(sleeper, signal.SIGSTOP)
        wait_until(lambda: state_of(sleeper) == "T", "it has stopped")
        order(box, "freeze", "last")
        os.kill(shell, signal.SIGUSR1)
        order(box, "resume", "last")
        print(file=run.stdin, flush=True)
        assert run.stdout.readline() == "signalled\n"
        wait_until(lambda: state_of(sleeper) == "T", "it has stopped again")


def test_a_process_that_forbids_tracing_is_held_by_its_namespaces_owner(user_box):
    with restless(user_box, "sealed") as (_, pulse):
        order(user_box, "freeze", "last")
        pulse.assert_still()


@pytest.mark.parametrize("way", ["debugged", "sealed"])
def test_a_freeze_that_might_not_hold_says_so(user_box, way):
    box = user_box
    box.wrapper, flags = (["container"], NO_NAMESPACES) if way == "sealed" else ([], [])
    with restless(box, way, *flags) as (_, pulse):
        result = box.astbox("freeze", "last")
        assert result.returncode == 1 and "has a debugger already" in result.stderr
        order(box, "resume", "last")
        pulse.await_beat()


def test_a_frozen_run_still_ends_at_its_time_limit(user_box):
    with user_box.running(WAIT, "--timeout", "1s") as run:
        user_box.astbox("freeze", "last")
        assert run.wait(30) == 124


def test_an_interrupt_ends_a_frozen_run(user_box):
    with user_box.running(WAIT) as run:
        order(user_box, "freeze", "last")
        run.send_signal(signal.SIGTERM)
        assert run.wait(30) == 137


def test_a_frozen_sandbox_ends_with_its_init_or_its_supervisor(anywhere):
    box = anywhere
    for victim, status in [(lambda pid: children_of(pid)[0], 137), (lambda pid: pid, -9)]:
        with box.running(WAIT, *box.flags) as run:
            inside = descendants_of(run.pid)
            order(box, "freeze", "last")
            os.kill(victim(run.pid), signal.SIGKILL)
            assert run.wait(30) == status
            wait_until(lambda inside=inside: not any(map(state_of, inside)), "all have ended")


def test_a_suspended_run_obeys_and_stays_suspended(user_box):
    box = user_box
    with box.running(WAIT, preexec_fn=os.setpgrp) as run:
        run.send_signal(signal.SIGTSTP)
        wait_until(lambda: states(box) == ["suspended"], "it is suspended")
        order(box, "freeze", "last")
        wait_until(lambda: states(box) == ["suspended"], "it is suspended again")
        run.send_signal(signal.SIGCONT)
        wait_until(lambda: states(box) == ["frozen"], "it is back, and frozen")
        run.send_signal(signal.SIGTSTP)
        wait_until(lambda: states(box) == ["suspended"], "it is suspended once more")
        order(box, "kill", "last")
        assert run.wait(30) == 137


def test_a_supervisor_that_does_not_answer_is_killed(root_box):
    """Here a debugger holds it, which no SIGCONT undoes."""
    box, ptrace_attach = root_box, 16
    with box.running("echo ready; sleep 100") as run:
        assert ctypes.CDLL(None).ptrace(ptrace_attach, run.pid, None, None) == 0
        os.waitpid(run.pid, 0)
        inside = descendants_of(run.pid)
        result = box.astbox("kill", "--all")
        assert result.returncode == 0 and "its supervisor was killed" in result.stderr
        wait_until(lambda: not any(map(state_of, inside)), "all have ended")


@pytest.mark.parametrize("target", ["L1:3/L3:3", "L1:2"])
def test_a_sandbox_is_shown_no_run(box, target):
    with box.running(WAIT):
        script = f"XDG_STATE_HOME={box.state.parent} astbox kill --all"
        assert box.inside(script, "--target", only(target)) == ""
        assert states(box) == ["running"]


def test_a_sandbox_that_can_reach_the_socket_is_not_obeyed(user_box):
    box = user_box
    with box.running(WAIT):
        script = f"XDG_STATE_HOME={box.state.parent} astbox kill last"
        elsewhere = {"XDG_STATE_HOME": str(box.top / "state")}
        result = box.attempt(script, "--target", only("L1:2"), env=elsewhere)
        assert result.returncode == 1 and "outside any sandbox" in result.stderr
        assert states(box) == ["running"]
    result = box.attempt("astbox freeze last", "--target", only("L4:1"))
    assert result.returncode == 1 and "outside any sandbox" in result.stderr


def test_a_sandbox_that_can_reach_the_socket_cannot_keep_it_busy(user_box):
    box = user_box
    occupy = """import socket, sys
callers = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
for caller in callers: caller.connect("control")
print("ready", flush=True); sys.stdin.read()"""
    script = f"cd {box.state}/runs/*; python3 -Sc '{occupy}'"
    elsewhere = {"XDG_STATE_HOME": str(box.top / "state")}
    with box.running(WAIT) as run, box.running(script, "--target", only("L1:2"), env=elsewhere):
        assert len(order(box, "kill", "--all")) == 1
        assert run.wait(30) == 137


def test_another_user_is_not_obeyed_even_through_open_folders(root_box):
    box = root_box
    with box.running(WAIT):
        [folder] = (box.state / "runs").iterdir()
        for path in [*folder.iterdir(), folder, *folder.parents]:
            if path.is_relative_to(box.top):
                path.chmod(0o777)
        other_user = box.options(user=54321, group=54321, extra_groups=[])
        state = {"XDG_STATE_HOME": str(box.state.parent), "PATH": box.env["PATH"]}
        result = subprocess.run(
            ["astbox", "kill", "last"], timeout=60, check=False, **{**other_user, "env": state}
        )
        assert result.returncode == 1 and "only from its own user" in result.stderr
        assert states(box) == ["running"]


def test_a_kill_does_not_wait_for_the_probe(box):
    words = [
        "astbox-knockout",
        "run",
        "--report",
        box.top / "report.json",
        "--",
        "touch",
        "started",
    ]
    with box.started(*words, env={"ASTBOX_STALL_PROBE": "1"}) as run:
        killed = wait_until(lambda: order(box, "kill", "--all"), "the run can be killed")
        assert (len(killed), run.wait(60)) == (1, 137)
        assert run.stderr.read() == "astbox: the operator ended the run\n"
    assert json.loads((box.top / "report.json").read_text())["run"]["reason"] == "operator"
    assert box.files() == [] and not list(box.state.glob("runs/*"))
