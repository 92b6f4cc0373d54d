import errno
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import astbox
import pytest
from support import CANARY, FINGERPRINT, record, wait_until


@pytest.fixture
def box():
    with astbox.start() as box:
        yield box


def sh(box, script, **options):
    return box.exec(["sh", "-c", script], **options)


def test_run_gives_the_streams_the_status_and_the_report(machine):
    script = "cat; echo $GREETING >&2; exit 3"
    result = astbox.run(["sh", "-c", script], input=b"\0\xff", env={"GREETING": "a=b c"})
    assert (result.exit_code, result.reason) == (3, "exit")
    assert (result.stdout, result.stderr, result.truncated) == (b"\0\xff", b"a=b c\n", False)
    report = result.report
    assert (report.met, report.fingerprint, report.reason) == (True, FINGERPRINT, "exit")
    assert report.layers["L4"].strength == 4 and report.layers["L6"].strength is None
    assert "held" in {check.result for check in report.layers["L4"].checks}
    assert machine.leftovers() == []


def test_a_saved_report_is_read_and_a_newer_one_is_not(machine):
    data = machine.ask("verify", "-w", machine.temporary)
    assert astbox.Report.from_dict(data).fingerprint == FINGERPRINT
    with pytest.raises(ValueError, match="schema"):
        astbox.Report.from_dict({**data, "schema": 2})


def test_a_named_workspace_is_used_and_kept(machine):
    workspace = machine.write("project/in", "text").parent
    astbox.run(["cp", "in", "out"], workspace=workspace)
    assert (workspace / "out").read_text() == "text"


def test_staged_changes_are_kept_only_for_a_named_workspace(machine):
    workspace = machine.write("project/in", "text").parent
    astbox.run(["touch", "out"], target="L3:4")
    assert machine.leftovers() == []
    result = astbox.run(["touch", "out"], target="L3:4", workspace=workspace)
    assert machine.ask("diff", result.report.id)["counts"]["added"] == 1
    machine.astbox("discard", result.report.id)


def test_a_target_that_is_not_met_starts_nothing(machine):
    workspace = machine.write("project/in", "").parent
    with pytest.raises(astbox.RefusedError, match="L5") as refusal:
        astbox.run(["touch", "ran"], workspace=workspace, env={"MY_TOKEN": CANARY})
    assert not refusal.value.report.met and refusal.value.report.layers["L5"].strength < 4
    assert not (workspace / "ran").exists()


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"memroy": "1G"}, TypeError, "'memory'"),
        ({"read": [b"/usr"]}, TypeError, "bytes"),
        ({"env": {"A=B": "c"}}, ValueError, "A=B"),
        ({"name": "a\0b"}, ValueError, "null"),
        ({"memory": "lots"}, astbox.RefusedError, "lots"),
        ({"profile": "--help"}, astbox.RefusedError, "--help"),
        ({"timeout": 0}, astbox.RefusedError, "timeout"),
    ],
)
def test_bad_options_are_named(options, error, says):
    with pytest.raises(error, match=says):
        astbox.start(**options)


def test_every_option_is_a_flag(machine):
    flags = machine.astbox("start", "--help").decode().split()
    assert {f"--{key}".replace("_", "-") for key in astbox.Options.__annotations__} <= set(flags)


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(astbox.Error, match="not on PATH"):
        astbox.start()


def test_files_and_background_processes_last_between_commands(box):
    box.write_file("deep/er/-", "one")
    sh(box, "sleep 600 & echo $! > /tmp/pid")
    assert sh(box, "kill -0 $(cat /tmp/pid) && cat ./-", cwd="deep/er").stdout == b"one"


def test_commands_run_at_the_same_time(box):
    sh(box, "mkfifo pipe")
    with ThreadPoolExecutor() as threads:
        reader = threads.submit(sh, box, "cat pipe")
        sh(box, "echo met > pipe")
    assert reader.result().stdout == b"met\n"


def test_a_command_cannot_imitate_a_time_out_or_a_refusal(box):
    assert sh(box, "exit 124", timeout=600).reason == "exit"
    assert sh(box, "exit 125").exit_code == 125
    late = sh(box, "sleep 600", timeout=0.05)
    assert (late.exit_code, late.reason) == (124, "time")
    with pytest.raises(astbox.RefusedError, match="nowhere"):
        sh(box, "true", cwd="nowhere")
    with pytest.raises(TypeError, match="list of words"):
        box.exec("ls -l")


def test_only_the_end_of_a_flood_is_kept(box):
    result = sh(box, "head -c 5000000 /dev/zero; printf end", max_output=5)
    assert (result.stdout, result.truncated) == (b"\0\0end", True)


def test_input_that_nobody_reads_does_not_block(box):
    assert sh(box, "exec 3<&0; sleep 600 <&3 &", input=bytes(1 << 22)).exit_code == 0


def test_an_interrupt_ends_the_command_and_not_the_sandbox(box):
    def interrupt():
        wait_until(lambda: sh(box, "test -s pid").exit_code == 0, "it runs")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with ThreadPoolExecutor() as threads, pytest.raises(KeyboardInterrupt):
        threads.submit(interrupt)
        sh(box, "echo $$ > pid; sleep 600")
    wait_until(lambda: sh(box, "kill -0 $(cat pid)").exit_code != 0, "it has ended")


def test_a_link_does_not_lead_to_the_host(box, machine):
    outside = machine.write("outside", CANARY)
    box.exec(["ln", "-s", outside, "link"])
    assert Path(box.report.data["workspace"]["path"], "link").read_text() == CANARY
    for path in ("link", outside, "../../../outside"):
        with pytest.raises(FileNotFoundError):
            box.read_file(path)
    box.write_file("link", "changed")
    assert box.read_file("link") == b"changed"
    assert outside.read_text() == CANARY


def test_file_errors_are_those_of_open(box):
    box.write_file("-", b"12345")
    assert box.read_file("-", max_size=5) == b"12345"
    for action, code in [
        (lambda: box.read_file("-", max_size=4), errno.EFBIG),
        (lambda: box.read_file("/dev/zero", max_size=1000), errno.EFBIG),
        (lambda: box.read_file("-/x"), errno.ENOTDIR),
        (lambda: box.write_file("/usr/x", ""), errno.EROFS),
        (lambda: box.write_file("/dev/full", "x"), errno.ENOSPC),
    ]:
        with pytest.raises(OSError) as error:
            action()
        assert error.value.errno == code


def test_a_sandbox_that_has_ended_says_why(box):
    assert astbox.kill_all() == [box.id]
    assert astbox.kill_all() == []
    with pytest.raises(astbox.EndedError) as ended:
        box.exec(["true"])
    assert ended.value.reason == box.stop().reason == box.stop().reason == "operator"
    with pytest.raises(astbox.EndedError, match="stopped"):
        box.read_file("x")


def test_a_sandbox_whose_supervisor_is_killed_has_failed(box, machine, monkeypatch):
    monkeypatch.setattr("astbox._local.LAST_REPORT_SECONDS", 0)
    [run] = machine.ask("ps")
    os.kill(run["pid"], signal.SIGKILL)
    wait_until(lambda: not machine.running(), "it has gone")
    with pytest.raises(astbox.EndedError, match="failed"):
        box.exec(["true"])
    assert box.stop().reason == "failed"
    astbox.run(["true"])  # The next launch clears astbox's own state.


def test_a_workspace_is_removed_however_closed(machine):
    assert astbox.run(["sh", "-c", "mkdir -p a/b/c && chmod 0 a/b a ."]).exit_code == 0
    assert machine.leftovers() == []


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_sandbox_that_is_dropped_is_stopped(machine):
    box = astbox.start()
    assert machine.running() == [box.id]
    del box
    machine.wait_until_clean()


def test_a_snapshot_is_replayed(machine):
    fetch, digest = record(machine, "files", "recorded")
    with astbox.start(profile="offline-eval", snapshot="files") as box:
        assert (box.exec(fetch).stdout, box.report.snapshot_digest) == (b"recorded", digest)
