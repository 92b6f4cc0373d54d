"""After Ctrl-Z nothing in the sandbox runs, whatever it has arranged."""

import os
import signal
import time

import pytest
from box import await_descendant, sandbox_of, state_of, wait_until

WAKERS = {
    "timer": "exec restless timer times",
    "sibling": "restless calm times & while :; do kill -CONT $! $$; done",
}
SPARE_TIMER_SECONDS = 1.2


def last_ran(box):
    path = box.workspace / "times"
    return path.read_bytes().strip(b"\0") if path.exists() else b""


def states(box):
    return [run["state"] for run in box.json("ps")]


def test_the_timer_undoes_a_plain_stop(user_box):
    with user_box.started("restless", "timer", "times") as process:
        wait_until(lambda: last_ran(user_box), "it runs")
        process.send_signal(signal.SIGSTOP)
        for _ in range(3):
            seen = last_ran(user_box)
            wait_until(lambda seen=seen: last_ran(user_box) != seen, "it runs on")


@pytest.mark.parametrize("namespaces", [True, False])
@pytest.mark.parametrize("waker", WAKERS)
def test_a_suspended_run_cannot_wake_itself(box, waker, namespaces):
    flags = ["--read", box.programs]
    if not namespaces:
        box.refuse_namespaces()
        flags += ["--target", "L1:3/L3:3/L4:3/L5:0"]
    with box.running(f"echo ready; {WAKERS[waker]}", *flags, preexec_fn=os.setpgrp) as run:
        wait_until(lambda: last_ran(box), "it runs")
        run.send_signal(signal.SIGTSTP)
        wait_until(lambda: states(box) == ["suspended"], "it is suspended")
        workload = sandbox_of(run.pid)[1:]
        wait_until(lambda: {state_of(pid) for pid in workload} == {"t"}, "all are held")
        seen = last_ran(box)
        time.sleep(SPARE_TIMER_SECONDS)
        assert last_ran(box) == seen
        run.send_signal(signal.SIGCONT)
        wait_until(lambda: last_ran(box) != seen, "it goes on")
        assert states(box) == ["running"]


def test_a_run_that_cannot_be_held_is_not_suspended(user_box):
    box = user_box
    script = "echo ready; exec restless debugged times"
    with box.running(script, "--read", box.programs, preexec_fn=os.setpgrp) as run:
        await_descendant(run.pid, "restless")
        wait_until(lambda: last_ran(box), "it runs")
        run.send_signal(signal.SIGTSTP)
        assert "cannot suspend the run" in run.stderr.readline()
        assert states(box) == ["running"]
        seen = last_ran(box)
        wait_until(lambda: last_ran(box) != seen, "it goes on")
