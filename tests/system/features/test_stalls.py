"""A reader that stalls, or a supervisor that is stopped, keeps no run from ending."""

import json
import os
import pty
import signal
import socket
import termios
from contextlib import contextmanager, suppress

import pytest
from box import SECONDS, await_descendant, sandbox_of, state_of, wait_until
from session import started


@pytest.fixture(params=["pipe", "socket", "terminal"])
def stalled(request):
    """A descriptor that takes no more output."""
    if request.param == "terminal":
        ends = pty.openpty()
        termios.tcflow(ends[1], termios.TCOOFF)
    else:
        is_pipe = request.param == "pipe"
        ends = os.pipe() if is_pipe else [end.detach() for end in socket.socketpair()]
        os.set_blocking(ends[1], False)
        with suppress(BlockingIOError):
            while True:
                os.write(ends[1], bytes(4096))
        os.set_blocking(ends[1], True)
    yield ends[1]
    for end in ends:
        os.close(end)


@pytest.fixture(params=["run", "exec"])
def verb(request, user_box):
    if request.param == "run":
        yield ["run"]
    else:
        with started(user_box) as sandbox:
            yield ["exec", sandbox.id]


@contextmanager
def writing_to(box, fd, verb, script, *flags):
    words = ["astbox", *verb, "--report", box.top / "report", *flags, "--", "sh", "-c", script]
    with box.started(*words, stdout=fd, stderr=fd) as process:
        yield process


def outcome(box, process):
    status = process.wait(SECONDS)
    run = json.loads((box.top / "report").read_text())["run"]
    assert run["exit_code"] == status
    return status, run["reason"]


@pytest.mark.parametrize("script", ["yes", "echo unread"])
def test_the_time_limit_holds(user_box, stalled, verb, script):
    with writing_to(user_box, stalled, verb, script, "--timeout", "0.5") as process:
        assert outcome(user_box, process) == (124, "time")


def test_sigterm_ends_it(user_box, stalled, verb):
    with writing_to(user_box, stalled, verb, "echo unread; touch ready; exec yes") as process:
        wait_until((user_box.workspace / "ready").exists, "it has written")
        process.terminate()
        assert outcome(user_box, process) == (143, "signal")


def test_a_signal_ends_the_wait_for_the_reader_and_the_loss_is_no_success(user_box, stalled):
    script = "echo unread; touch ready"
    with writing_to(user_box, stalled, ["run"], script) as process:
        wait_until((user_box.workspace / "ready").exists, "it has written")
        wait_until(lambda: not any(map(state_of, sandbox_of(process.pid))), "it has ended")
        process.send_signal(signal.SIGINT)
        assert outcome(user_box, process) == (137, "failed")


def test_the_operator_is_obeyed(box, stalled):
    with writing_to(box, stalled, ["run"], "exec yes") as process:
        await_descendant(process.pid, "yes")
        assert box.astbox("kill", "last").stderr == ""
        assert outcome(box, process) == (137, "operator")


def test_a_report_to_the_stalled_stream_does_not_hang_it(user_box):
    words = ["astbox", "run", "--timeout", "0.2", "--report", "/dev/stdout", "--", "yes"]
    reader, writer = os.pipe()
    os.fchmod(writer, 0o666)
    with open(reader), open(writer), user_box.started(*words, stdout=writer) as process:
        assert process.wait(SECONDS) == 124
        assert "cannot write the report" in process.stderr.read()


def test_a_slow_reader_loses_nothing_while_there_is_no_reason_to_hurry(user_box):
    script = "astbox run -q -- head -c 100000 /dev/zero | (sleep 3; wc -c)"
    assert user_box.outside(script) == "100000\n"


def test_ctrl_z_stops_astbox_while_it_waits_for_a_pager(user_box):
    script = "echo ready; head -c 100000 /dev/zero"
    with user_box.running(script, preexec_fn=os.setpgrp) as run:
        wait_until(lambda: not any(map(state_of, sandbox_of(run.pid))), "it has ended")
        run.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(run.pid) == "T", "astbox has stopped")
        run.send_signal(signal.SIGCONT)
        assert len(run.stdout.read()) == 100000 and run.wait(SECONDS) == 0


def stop_process(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: state_of(pid) == "T", "it has stopped")


def test_stop_and_exec_wake_a_supervisor_that_is_stopped(box):
    with started(box) as sandbox:
        stop_process(sandbox.supervisor)
        assert [run["state"] for run in box.json("ps")] == ["unknown"]
        with sandbox.running("echo ready; sleep 100", "--timeout", "1") as client:
            stop_process(sandbox.supervisor)
            assert client.wait(SECONDS) == 124
        stop_process(sandbox.supervisor)
        sandbox.stop()
        assert sandbox.await_end() == (0, "exit")
