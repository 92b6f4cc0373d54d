"""The scanner or the monitor has been taken over, in a test build (programs/hostile.c)."""

import errno
import json
import os
import re
import struct
from pathlib import Path

import pytest
from box import CANARY, SOURCE, read_about, results_of, state_of, wait_until

HELPERS = ["astbox-scanner", "astbox-monitor"]
ESCAPES = dict(
    re.findall(
        r'\{"([\w-]+)",[^}]*ESCAPE_(\w+)\}',
        (SOURCE / "tests/system/programs/escapes.c").read_text(),
    )
)
KINDS = re.findall(
    r"^    FINDING_(\w+),", (SOURCE / "programs/scan/protocol/findings.h").read_text(), re.M
)
FORGED = "forged-by-the-helper"


def number(value):
    return struct.pack("=Q", value)


def text(value):
    data = value.encode() if isinstance(value, str) else value
    return number(0) if data is None else number(len(data) + 1) + data


def record(body):
    return number(len(body)) + body


def finding(kind, path, data=None, secret=1, code=0, rest=b""):
    kind = KINDS.index(kind) if isinstance(kind, str) else kind
    fields = number(secret) + number(code) + number(0) + text(data)
    return record(number(kind) + text(str(path)) + fields + rest)


SUMMARY = finding("SUMMARY", "/", rest=number(0) * 4)


def launch(box, helper, action, *words, sends=b"", **variables):
    env = {f"HOSTILE_{name.upper()}": value for name, value in variables.items() if value}
    env |= {"HOSTILE_HELPER": helper, "HOSTILE_ACTION": action}
    env["HOSTILE_BYTES"] = str(box.write(box.top / "bytes", sends))
    words = words or ["--", "touch", "started"]
    report = ["--report", box.top / "report.json"]
    return box.run(box.programs / "astbox-hostile", "run", "-q", *report, *words, env=env)


def report_of(box):
    return json.loads((box.top / "report.json").read_text())


def assert_refused(box, result, says):
    assert result.returncode == 125, result.stderr
    assert says in result.stderr
    assert not (box.workspace / "started").exists()


def errno_of(box, helper, escape, unconfined):
    """The helper makes one attempt and exits, so the launch is refused and gives its status."""
    outside = box.mkdir(box.home / f"{escape}-outside-{unconfined}")
    workspace = box.mkdir(box.home / f"{escape}-workspace-{unconfined}")
    files = [box.write(outside / "file"), box.write(workspace / "file")]
    words = ["--workspace", workspace, "--", "true"]
    result = launch(box, helper, escape, *words, outside=str(outside), unconfined=unconfined * "1")
    status = re.search(f"{helper} ended with status (\\d+)", result.stderr)
    assert result.returncode == 125 and status, result.stderr
    if not unconfined:
        assert [list(file.parent.iterdir()) for file in files] == [[file] for file in files]
        assert {(file.read_text(), file.stat().st_mode) for file in files} == {(CANARY, 0o100644)}
    return int(status[1])


@pytest.mark.parametrize("helper", HELPERS)
def test_a_hostile_helper_gets_no_file_socket_program_or_process(box, helper):
    has_landlock = box.landlock_abi() > 0
    assert len(ESCAPES) > 30
    for escape, kind in ESCAPES.items():
        if kind != "MAY_BE_ABSENT":
            assert errno_of(box, helper, escape, unconfined=True) == 0, escape
        if kind != "NEEDS_LANDLOCK" or has_landlock:
            refusal = errno_of(box, helper, escape, unconfined=False)
            assert refusal in (errno.ENOSYS, errno.EACCES, errno.EPERM), escape
        if kind == "MAY_BE_ABSENT":  # So it must be the filter that refused.
            assert refusal == errno.ENOSYS, escape


def test_a_hostile_write_broker_gets_nothing_but_its_trees(box):
    """The test above shows that each attempt works. The broker's root lacks the other files."""
    file = box.write(box.home / "outside/file")
    refusals = [errno.ENOSYS, errno.EACCES, errno.EPERM, errno.ENOENT, errno.EROFS]
    for escape in (name for name in ESCAPES if not name.endswith("-readable")):
        result = launch(box, "astbox-writes", escape, outside=str(file.parent))
        assert_refused(box, result, "the write broker cannot work")
        assert any(os.strerror(code) in result.stderr for code in refusals), escape
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], CANARY)


MALFORMED = {
    "dot-dot": finding("SECRET", "/etc/../usr/bin/env"),
    "relative": finding("SECRET", "file"),
    "NUL in the path": finding("SECRET", "/etc/hosts\0/x"),
    "long path": finding("SECRET", "/etc/" + "x" * 5000),
    "unknown kind": finding(len(KINDS), "/etc/hosts"),
    "unknown secret": finding("SECRET", "/etc/hosts", secret=99),
    "negative errno": finding("UNREAD", "/etc/hosts", code=2**64 - 1),
    "bytes left over": finding("SECRET", "/etc/hosts", rest=b"x"),
    "text past the end": record(number(0) + number(2**63)),
    "oversized": number(2**40),
    "empty": record(b""),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_finding_refuses_the_launch(user_box, name):
    result = launch(user_box, "astbox-scanner", "hang", sends=MALFORMED[name] + SUMMARY)
    assert_refused(user_box, result, "astbox-scanner sent a malformed message")


@pytest.mark.parametrize("helper", HELPERS)
@pytest.mark.parametrize("length", [0, 20])
def test_a_helper_that_stops_short_refuses_the_launch(user_box, helper, length):
    result = launch(user_box, helper, "exit", sends=SUMMARY[:length])
    assert_refused(user_box, result, f"{helper} ended with status 0")
    result = launch(user_box, helper, "hang", sends=SUMMARY[:length], hurry="1")
    assert_refused(user_box, result, "timed out")


@pytest.mark.parametrize("size", [0, 8 << 20], ids=["many", "large"])
def test_endless_findings_refuse_the_launch(user_box, size):
    sends = finding("SECRET", "/x", b"x" * size)
    result = launch(user_box, "astbox-scanner", "repeat", sends=sends)
    assert_refused(user_box, result, "more than 1000000 findings, or 512 MiB")


def forged_findings(box):
    """For files that the sandbox sees but the search does not cover; then one that it does."""
    (box.workspace / "link").symlink_to("/usr/bin")
    paths = ["/usr/bin/env", box.workspace / "link/env"]
    kinds = ["SECRET", "FIFO", "SOCKET", "CHECKOUT", "GITDIR", "HOME"]
    forged = b"".join(finding(kind, path, FORGED) for kind in kinds for path in paths)
    forged += finding("CLOSED", "/usr/bin", code=errno.EACCES)
    return forged + finding("SECRET", box.write("file"), FORGED)


@pytest.mark.parametrize("helper", HELPERS)
def test_findings_outside_the_search_are_ignored(box, helper):
    forged = forged_findings(box)
    sends = forged + SUMMARY if helper == "astbox-scanner" else SUMMARY + forged
    script = f"until grep -q {FORGED} file; do sleep 0.01; done; env echo intact"
    result = launch(box, helper, "serve", "--", "sh", "-c", script, sends=sends)
    assert result.stdout == "intact\n", result.stderr
    assert report_of(box)["workspace"]["masked"] == [str(box.workspace / "file")]


def test_a_cache_is_stored_only_for_a_root_and_only_once(user_box):
    box = user_box
    sends = finding("CACHE", box.home / "another", "theirs") + finding("CACHE", box.home, "theirs")
    sends += finding("CACHE", box.workspace, "first") + finding("CACHE", box.workspace, "second")
    assert launch(box, "astbox-scanner", "exit", sends=sends + SUMMARY).returncode == 0
    assert [file.read_text() for file in (box.state / "scans").iterdir()] == ["first"]


def test_a_malformed_finding_of_the_monitors_ends_the_run(user_box):
    sends = SUMMARY + MALFORMED["dot-dot"]
    result = launch(user_box, "astbox-monitor", "hang", "--", "sleep", "600", sends=sends)
    assert (result.returncode, report_of(user_box)["run"]["reason"]) == (137, "failed")
    assert "astbox-monitor sent a malformed message" in result.stderr


@pytest.mark.parametrize("rest", [b"", SUMMARY[:20]], ids=["silent", "within a finding"])
def test_a_monitor_that_hangs_costs_the_score_and_not_the_supervisor(user_box, rest):
    launch(user_box, "astbox-monitor", "hang", sends=SUMMARY + rest, hurry="1")
    report = report_of(user_box)
    assert results_of(report)["l5.new-secret"] == "inconclusive"
    assert report["layers"]["L5"]["strength"] == 1


def test_a_monitor_that_never_ends_does_not_hold_up_the_supervisor(user_box):
    """It reads none of the answers, either."""
    sends = finding("SECRET", "/usr/bin/env")
    launch(user_box, "astbox-monitor", "repeat", sends=sends, hurry="1")
    assert (user_box.workspace / "started").exists()
    assert results_of(report_of(user_box))["l5.new-secret"] == "inconclusive"
    assert "timed out" in json.dumps(report_of(user_box)["layers"]["L5"])


def test_a_scanners_children_end_with_it(user_box):
    def survivors():
        pids = [path.name for path in Path("/proc").glob("[0-9]*")]
        return [p for p in pids if str(user_box.top) in read_about(p, "cmdline") and state_of(p)]

    assert launch(user_box, "astbox-scanner", "leave-child", sends=SUMMARY).returncode == 0
    wait_until(lambda: not survivors(), "the scanner's child has ended")
