"""Many runs, a third of them killed at random moments, must leave nothing behind.

ASTBOX_TEST_RUNS sets how many.
"""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from box import DEFAULT_TARGET, SECONDS, state_of, wait_until
from cgroups import delegated

RUNS = int(os.environ.get("ASTBOX_TEST_RUNS", "1000"))
SEED = 4
FULL = ["--target", f"{DEFAULT_TARGET}/L2:3"]


@pytest.fixture
def tree(box):
    with delegated(box) as delegation:
        yield delegation


def living_in(tree):
    """Whatever the box has started stays within its delegated group."""
    files = [file for top in tree.tops.values() for file in top.rglob("cgroup.procs")]
    return {pid for file in files for pid in file.read_text().split() if state_of(pid)}


def mounts_naming(box):
    lines = Path("/proc/self/mountinfo").read_text().splitlines()
    return [line for line in lines if box.top.name in line]


@pytest.mark.timeout(SECONDS + RUNS)
def test_nothing_is_left(box, tree):
    words = ["astbox", "run", "-q", *FULL, "--", "sh", "-c", "setsid sleep 100 & echo >/tmp/f"]
    quiet = {"stdout": subprocess.DEVNULL}
    chance = random.Random(SEED)
    doomed = set(chance.sample(range(1, RUNS), RUNS // 3))
    lifetime, left_a_cgroup = 0.0, 0
    for number in range(RUNS):
        with box.started(*words, **quiet) as run:
            began = time.monotonic()
            if number in doomed:
                # Anywhere from its start to its clean-up, however fast this machine is.
                time.sleep(chance.uniform(0, lifetime))
                run.kill()
                run.wait(SECONDS)
                left_a_cgroup += bool(tree.strays())
            else:
                errors = run.communicate(timeout=SECONDS)[1]
                assert (run.returncode, errors) == (0, "")
                lifetime = time.monotonic() - began
    assert left_a_cgroup > 0, "no kill came in mid-run, so this has shown nothing"

    wait_until(lambda: not living_in(tree), "every process has ended")
    assert mounts_naming(box) == []
    box.inside("true")
    assert tree.strays() == []
    assert list((box.state / "runs").iterdir()) == []


def test_a_launch_removes_stale_cgroups_and_spares_live_ones(box, tree):
    with box.running("echo ready; read _", *FULL) as live:
        kept = tree.strays()
        with box.running("echo ready; sleep 100", *FULL) as killed:
            killed.kill()
            killed.wait(SECONDS)
        assert len(tree.strays()) > len(kept) > 0
        box.inside("true")
        assert tree.strays() == kept
        live.communicate("\n", timeout=SECONDS)
        assert live.returncode == 0
    assert tree.strays() == []


def test_a_run_that_is_killed_as_it_removes_its_cgroups(box, tree):
    dies = ["strace", "-o", "/dev/null", "-e", "inject=rmdir:signal=KILL:when=2"]
    box.run(*dies, *box.wrapper, "astbox", "run", *FULL, "--", "true")
    (run,) = box.state.glob("runs/*")
    assert tree.strays() and (run / "cgroups").is_file()
    assert box.json("ps") == []
    box.inside("true")
    assert tree.strays() == [] and not list(box.state.glob("runs/*"))


def test_a_list_of_cgroups_that_the_first_release_left(box, tree):
    """It moved the list out of the run's folder, and removed that folder, before the cgroups."""
    with box.running("echo ready; sleep 100", *FULL) as killed:
        killed.kill()
        killed.wait(SECONDS)
    (run,) = box.state.glob("runs/*")
    (run / "cgroups").rename(run.with_suffix(".cgroups"))
    shutil.rmtree(run)
    assert tree.strays()
    wait_until(lambda: box.inside("true") == "" and not tree.strays(), "the cgroups are removed")
    assert not list(box.state.glob("runs/*"))
