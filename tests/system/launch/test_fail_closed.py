"""When a step of the real binary fails, the command never starts with less than its target.

These are a sample of the faults that scripts/test-faults tries.
"""

import errno
import json

import pytest
from faults.judge import judging
from faults.shortages import on_a_small_disk, starve_of_descriptors, starve_of_space

SUPERVISOR = "1"
# How many of these a process makes, and when, depends on the others.
WAITS = ["poll", "ppoll", "epoll_wait", "epoll_pwait", "recvmsg", "wait4", "waitid"]


def first_of_each(calls, key):
    firsts = {}
    for call in calls:
        firsts.setdefault(key(call), call)
    return [call for call in firsts.values() if call.name not in WAITS]


def test_each_kind_of_call_that_builds_the_sandbox_is_refused_in_turn(box, record_property):
    with judging(box, "one_cpu", record_property) as judge:
        calls = [call for call in judge.reference.calls() if call.process != SUPERVISOR]
        for call in first_of_each(calls, lambda call: call.name):
            judge.try_call(call, errno.EPERM)
    assert judge.tally["refused"] > 10


def test_a_look_that_fails_is_not_taken_for_absence(user_box, record_property):
    with judging(user_box, "default", record_property) as judge:
        home = f"/{user_box.home.name}/"
        calls = [call for call in judge.reference.calls() if call.process == SUPERVISOR]
        looks = [call for call in calls if home in call.subject and ".local" not in call.subject]
        for call in first_of_each(looks, lambda call: (call.name, call.subject)):
            judge.try_call(call, errno.EIO)
    assert judge.tally["refused"] > 20


def test_with_too_few_descriptors(user_box, record_property):
    with judging(user_box, "one_cpu", record_property) as judge:
        starve_of_descriptors(judge)
    assert judge.tally["refused"] > 0


def test_with_a_full_disk(user_box, record_property):
    def work():
        with judging(user_box, "recorded", record_property) as judge:
            starve_of_space(judge, "blocks")
        assert judge.tally["refused"] > 0

    on_a_small_disk(user_box, work)


@pytest.mark.parametrize(
    "call", ["seccomp", "capset", "landlock_restrict_self", "setsid", "close_range"]
)
def test_a_step_that_only_claims_to_have_worked(box, call):
    if call.startswith("landlock") and box.json("plan")["host"]["landlock_abi"] == 0:
        pytest.skip("this kernel has no Landlock")
    words = ["strace", "-f", "-o", "/dev/null", "-e", f"inject={call}:retval=0", "astbox", "run"]
    # The leak checker cannot run under a tracer.
    result = box.run(*words, "--", "touch", "started", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.returncode, box.files()) == (125, [])
    assert "so the command was not started" in result.stderr


@pytest.mark.parametrize("target", ["L1:4", "L2:4", "L6:4", "L7:4"])
def test_a_level_that_is_not_built_is_refused_and_reported(user_box, target):
    report = user_box.top / "report.json"
    user_box.assert_refused(
        "--target", target, "--report", report, says=f"{target} cannot be built"
    )
    written = json.loads(report.read_text())
    assert (written["met"], written["run"]["reason"]) == (False, "refused")
    assert user_box.astbox("verify", "--target", target).returncode == 1
    assert user_box.astbox("plan", "--target", target).returncode == 1


def test_with_nowhere_to_lay_canaries_it_is_refused(box):
    box.assert_refused(env={"XDG_STATE_HOME": "/proc/nowhere"}, says="XDG_STATE_HOME")


def test_an_answer_that_the_snapshot_store_cannot_send_ends_the_launch(box, record_property):
    with judging(box, "snapshot", record_property) as judge:
        for call in judge.reference.calls():
            if (call.program, call.name) == ("astbox-snapshot", "sendmsg"):
                judge.try_call(call, errno.ENOMEM)
    assert judge.tally["refused"] > 0
