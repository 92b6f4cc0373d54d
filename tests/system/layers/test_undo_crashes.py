"""A journal survives a kill, and an undo that is cut short can be finished."""

import os
import shutil
import signal
import time

import pytest
from box import await_descendant, state_of, wait_until
from journals import EDITS, apply, data_of, journals, make_files, read, snapshot, undo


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
