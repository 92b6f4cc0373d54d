"""What a cgroup's cap does not bind by itself, and what astbox and the probe do about it."""

import os
from errno import EPERM

import pytest
from box import SECONDS, children_of, results_of, sandbox_of, wait_until
from cgroups import IS_V2, delegated, groups_of

QUOTA = "cpu.max" if IS_V2 else "cpu.cfs_quota_us"


@pytest.fixture
def tree(root_box):
    with delegated(root_box) as delegation:
        yield delegation
        assert delegation.strays() == []


def needs(box, script, what):
    if box.run("sh", "-c", script).returncode != 0:
        pytest.skip(f"the tests may not {what} here")


@pytest.fixture
def real_time(root_box, tree):
    """Where groups share out real time, a new one has none."""
    share = tree.top("cpu") / "cpu.rt_runtime_us"
    if share.exists():
        needs(root_box, f"echo 20000 >{share}", "give a group real time")
    needs(root_box, "chrt --fifo 1 true", "use a real-time policy")
    yield
    if share.exists():
        root_box.run("sh", "-c", f"echo 0 >{share}")


def test_a_real_time_caller_is_refused_a_cap_on_cpus(root_box, real_time):
    root_box.wrapper = ["chrt", "--fifo", "1"]
    root_box.assert_refused("-t", "L2:3", says=["L2:3 cannot cap CPUs", "chrt --other 0"])
    root_box.inside("true", "--pids", "20")
    for way in (["chrt", "--other", "0"], ["chrt", "--reset-on-fork", "--fifo", "1"]):
        root_box.wrapper = ["chrt", "--fifo", "1", *way]
        assert "SCHED_OTHER" in root_box.inside("chrt -p $$", "-t", "L2:3")


def test_a_capped_workload_cannot_become_real_time(root_box, real_time):
    root_box.wrapper = ["prlimit", "--rtprio=5"]
    needs(root_box, "prlimit --rtprio=5 true", "raise a hard limit")
    root_box.inside("chrt --fifo 1 true")
    root_box.assert_fails("chrt --fifo 1 true", "--cpus", "1", error=EPERM)


def scored_in(box, group, *wrapper):
    """The probe's results in GROUP, which the witness is not in."""
    script = f'echo 0 >{group}/cgroup.procs && exec "$@"'
    return results_of(box.json("score", "--", "sh", "-c", script, "sh", *wrapper))


def test_the_probe_notices_that_real_time_is_within_reach(root_box, tree, real_time):
    tree.enable("+cpu")
    tree.make("capped")
    group = tree.top("cpu") / "capped"
    (group / QUOTA).write_text("100000")
    share = group / "cpu.rt_runtime_us"
    if share.exists():
        share.write_text("20000")
    without = ["prlimit", "--rtprio=0", "setpriv", "--bounding-set", "-sys_nice"]
    results = [scored_in(root_box, group, *way)["l2.cpu"] for way in (without, [])]
    if share.exists():
        share.write_text("0")
    assert results == ["held", "breached"]


@pytest.mark.skipif(IS_V2, reason="this host's controllers are not cgroup v1")
@pytest.mark.parametrize("opening", ["other/tasks", "other"])
def test_the_probe_notices_another_group_that_it_could_move_to(root_box, tree, opening):
    tree.make("capped")
    tree.make("other")
    top = tree.top("pids")
    (top / "capped/pids.max").write_text("100")
    uid = 55000 + os.getpid() % 9000  # A test beside this one opens a group to another.
    nobody = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    opened = ["sh", "-c", 'chmod -R a+rwX . && exec "$@"', "sh", *nobody]
    assert scored_in(root_box, top / "capped", *opened)["l2.cgroup-escape"] == "held"
    os.chown(top / opening, uid, -1)
    assert scored_in(root_box, top / "capped", *opened)["l2.cgroup-escape"] == "breached"


def test_sockets_buffers_count_as_memory(root_box, tree):
    if root_box.inside("load sockets 64") != "64\n":
        pytest.skip("this host's sockets do not hold that much")
    result = root_box.attempt("load sockets 64", "--memory", "16M")
    assert result.returncode == 137 or int(result.stdout) < 32


def test_a_caller_that_is_never_killed_for_memory_does_not_pass_that_on(root_box, tree):
    needs(root_box, "choom -n -1000 true", "exempt a process from being killed for memory")
    root_box.wrapper = ["choom", "-n", "-1000", "--"]
    assert (
        root_box.attempt("load memory 1 96", "--memory", "32M", "--timeout", "40").returncode == 137
    )


def test_a_tight_cap_on_cpus_does_not_hold_up_a_kill(root_box, tree):
    spin = "(read _ <&3; load spin 1000) &"
    script = f"exec 3<&0; for i in $(seq 40); do {spin} done; echo ready; wait"
    with root_box.running(script, "--cpus", "64") as run:
        group = groups_of(children_of(run.pid)[0])["" if IS_V2 else "cpu"]
        if not IS_V2:
            (group / "cpu.cfs_period_us").write_text("1000000")
        (group / QUOTA).write_text("1000 1000000" if IS_V2 else "1000")
        run.stdin.close()
        wait_until(lambda: "nr_throttled 0" not in (group / "cpu.stat").read_text(), "it is slowed")
        assert root_box.astbox("kill", "last").stderr == ""
        assert run.wait(60) == 137


@pytest.mark.skipif(IS_V2, reason="systemd moves processes in this way only on cgroup v1")
def test_a_run_that_is_moved_out_of_its_groups_is_ended(root_box, tree):
    with root_box.running("echo ready; exec sleep 100", "--memory", "256M") as run:
        for pid in sandbox_of(run.pid):
            (tree.top("memory") / "cgroup.procs").write_text(str(pid))
        assert run.wait(SECONDS) == 137
        assert "out of its cgroups" in run.stderr.read()


def test_a_run_that_stays_in_its_groups_is_left_alone(root_box, tree):
    root_box.inside("sleep 6", "--target", "L2:3")
