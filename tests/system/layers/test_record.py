"""L7: what a record holds, and what a workload cannot do to it."""

import errno
import json
import os
import platform
import resource
import signal
from errno import ENOENT

import pytest
from box import (
    CANARY,
    SECONDS,
    await_descendant,
    descendants_of,
    only,
    read_about,
    results_of,
    state_of,
    wait_until,
)
from cgroups import delegated
from records import at, events_of, gist_of, lines_of, path_of

PYTHON = "/usr/bin/python3"
LIBC = "import ctypes, os; libc = ctypes.CDLL(None, use_errno=True)\n"


def python(box, source, *flags):
    box.write("script.py", LIBC + source)
    return box.inside(f"exec {PYTHON} -IS script.py", *flags)


def without_namespaces(box):
    box.refuse_namespaces()
    return ["--target", only("L1:3/L3:3/L7:3")]


def arguments_of(box):
    return [line["arguments"] for line in events_of(box, "exec")]


@pytest.mark.parametrize(
    ("level", "kinds"),
    [
        (1, "start measured end"),
        (2, "start measured exec end"),
        (3, "start measured exec end seal"),
    ],
)
def test_each_level_is_built_exactly_and_records_what_it_says(box, level, kinds):
    flags = [*at(level), "--exact", "--name", "job", "--env", f"PLAIN={CANARY}"]
    report = box.reported("exit 3", *flags)
    assert report["met"] and report["fingerprint"].endswith(f"L7:{level}")
    assert report["run"]["log"] == str(path_of(box))
    lines = [line for line in lines_of(path_of(box)) if line["event"] != "probe"]
    assert [line["event"] for line in lines] == kinds.split()
    start, measured, end = events_of(box, "start", "measured", "end")
    assert (start["schema"], start["run"], start["name"]) == (1, report["run"]["id"], "job")
    assert (start["command"][-1], start["profile"]["target"]) == ("exit 3", report["target"])
    assert measured["fingerprint"] == report["fingerprint"]
    assert (end["exit_code"], end["reason"]) == (3, "exit")
    assert "PLAIN" in start["profile"]["environment"] and CANARY not in path_of(box).read_text()


def test_none_is_kept_unasked_or_after_verify(user_box):
    report = user_box.reported("true")
    assert (report["run"]["log"], report["layers"]["L7"]["strength"]) == (None, None)
    assert not (user_box.state / "records").exists()
    results = results_of(user_box.json("verify", *at(3)))
    assert {results[f"l7.{name}"] for name in ("record", "exec", "chain", "key")} == {"held"}
    assert list((user_box.state / "records").iterdir()) == []


def test_a_refusal_is_recorded(user_box):
    user_box.assert_refused(*at(3), "--env", f"MY_TOKEN={CANARY}", says="L5:4 is not met")
    measured, end = events_of(user_box, "measured", "end")
    assert (measured["met"], end["reason"]) == (False, "refused")
    assert user_box.astbox("audit", "last").returncode == 0


def test_every_exec_is_there_once_however_it_is_made(box):
    box.write("tool", "#!/bin/sh\n", 0o755)
    source = """
import subprocess, threading
subprocess.run(["env", "PATH=/usr/local/nowhere:/sbin:/usr/bin", "true", "", "a b"])
subprocess.run(["./tool", "relative"])
os.waitpid(os.posix_spawn("/usr/bin/true", ["alias", "spawned"], {}), 0)
if os.fork() == 0:
    os.execve(os.open("/usr/bin/true", os.O_RDONLY), ["true", "by descriptor"], {})
os.wait()
threading.Thread(target=os.execv, args=("/usr/bin/true", ["true", "from a thread"])).start()
threading.Event().wait()
"""
    python(box, source, *at(2))
    assert [(line["subject"], line["arguments"]) for line in events_of(box, "exec")][3:] == [
        ("/usr/bin/true", ["true", "", "a b"]),
        (f"{box.workspace}/tool", ["./tool", "relative"]),
        ("/usr/bin/true", ["alias", "spawned"]),
        ("/usr/bin/true", ["true", "by descriptor"]),
        ("/usr/bin/true", ["true", "from a thread"]),
    ]


def test_a_refused_command_is_one_event_each_time(user_box):
    profile = user_box.write(user_box.top / "profile.yaml", "actions: [{deny: {command: rm}}]")
    flags = ["--profile", profile, "--target", "L7:2"]
    user_box.inside("PATH=/usr/bin:/sbin:/bin; ! rm a; ! rm a", *flags)
    assert gist_of(user_box, "exec")[1:] == [("exec", "/usr/bin/rm", True)] * 2


def test_execs_from_many_processes_at_once(user_box):
    user_box.inside("seq 200 | xargs -P 16 -n 1 true", *at(3))
    numbers = sorted(int(words[1]) for words in arguments_of(user_box) if words[0] == "true")
    assert numbers == list(range(1, 201))


def test_long_arguments_are_whole_up_to_a_limit_and_then_marked(user_box):
    user_box.inside("/bin/true $(seq 10000); /bin/true $(seq 30000)", *at(2))
    whole, cut = [line for line in events_of(user_box, "exec") if line["subject"] == "/bin/true"]
    assert whole["arguments"][1:] == [str(number) for number in range(1, 10001)]
    assert "cut" not in whole and cut["cut"] and 10000 < len(cut["arguments"]) < 30000


def test_a_process_that_closes_its_memory_is_still_read(box):
    python(box, 'libc.prctl(4, 0); os.execv("/bin/true", ["true", "hidden"])', *at(2))
    assert arguments_of(box)[-1] == ["true", "hidden"]


def test_such_a_process_is_read_whole_unless_its_arguments_are_scattered(user_box):
    source = """
libc.prctl(4, 0)
words = [ctypes.create_string_buffer(b"x", 4096) for _ in range(5000)]
libc.execv(b"/bin/true", (ctypes.c_void_p * 5001)(*map(ctypes.addressof, words)))
print(ctypes.get_errno(), flush=True)
os.execv("/bin/true", [str(number) for number in range(10000)])
"""
    assert int(python(user_box, source, *at(2))) == errno.EPERM
    assert arguments_of(user_box)[-1] == [str(number) for number in range(10000)]


def test_the_helper_that_reads_execs_runs_only_when_they_are_watched(user_box):
    with user_box.running("echo ready; read _", *at(1)) as run:
        assert "astbox-exec\n" not in [read_about(pid, "comm") for pid in descendants_of(run.pid)]


def test_with_that_helper_killed_no_exec_goes_ahead(box):
    with box.running("echo ready; read _; touch unrecorded; sleep 60", *at(2)) as run:
        os.kill(await_descendant(run.pid, "astbox-exec"), signal.SIGKILL)
        errors = run.communicate("\n", timeout=SECONDS)[1]
    assert run.returncode == 137 and "astbox-exec was ended by signal 9" in errors
    assert box.files() == []


def test_without_namespaces_a_process_that_closes_its_memory_may_not_exec(user_box):
    flags = without_namespaces(user_box)
    source = 'libc.prctl(4, 0); libc.execv(b"/bin/true", None); print(ctypes.get_errno())'
    assert python(user_box, source, "--target", only("L1:3/L3:3")) == ""
    assert int(python(user_box, source, *flags)) == errno.EPERM
    assert gist_of(user_box, "exec")[-1] == ("exec", "", True)


def test_an_exec_that_cannot_be_read_fails_and_is_recorded(user_box):
    said = python(user_box, 'libc.execv(b"/bin/true", 8); print(ctypes.get_errno())', *at(2))
    assert int(said) == errno.EFAULT
    assert gist_of(user_box, "exec")[-1] == ("exec", "/bin/true", True)


def test_refused_calls_are_recorded_and_fail_as_they_do_unwatched(box):
    script = "for a in user-namespace io-uring keyring vsock terminal-injection; do"
    script += " ./attempt $a 2>&1 || true; done"
    box.write("attempt", (box.programs / "attempt").read_bytes(), 0o755)
    unwatched = box.inside(script)
    assert len(unwatched.splitlines()) == 5 and box.inside(script, *at(2)) == unwatched
    names = ["unshare", "io_uring_setup", "keyctl", "socket", "ioctl"]
    assert gist_of(box, "syscall") == [("syscall", name, True) for name in names]


def test_watching_changes_no_answer_about_sockets(user_box):
    source = """
for family, protocol in [(1, 0), (2, 6), (16, 0), (2, 132), (16, 9), (15, 2), (17, 0), (38, 0)]:
    print(ctypes.get_errno() if libc.socket(family, 1 + (family > 2), protocol) < 0 else 0)
"""
    expected = [0] * 3 + [errno.ENOSYS] * 3 + [errno.EAFNOSUPPORT] * 2
    for flags in ([], at(2)):
        assert list(map(int, python(user_box, source, *flags).split())) == expected
    assert gist_of(user_box, "syscall") == [("syscall", "socket", True)] * 2


def test_watching_refuses_no_more_than_the_level_of_l1_does(user_box):
    user_box.write("attempt", (user_box.programs / "attempt").read_bytes(), 0o755)
    script = "./attempt user-namespace; ! ./attempt keyring"
    user_box.inside(script, "--target", only("L1:2/L7:2"), "--exact")
    assert gist_of(user_box, "syscall") == [("syscall", "keyctl", True)]


def test_a_workload_can_have_no_listener_of_its_own(user_box):
    number = {"x86_64": 317, "aarch64": 277}[platform.machine()]
    source = f"libc.syscall({number}, 1, 8, None); print(ctypes.get_errno())"
    assert int(python(user_box, source, "--read", ".")) == errno.EFAULT
    assert int(python(user_box, source, *at(2))) == errno.EBUSY


def test_without_namespaces_the_one_listener_serves_both_purposes(box):
    flags = without_namespaces(box)
    outside = box.write(box.top / "outside")
    box.inside(f"touch mine; chmod 600 mine; ! chmod 600 {outside}; ! unshare -m true", *flags)
    modes = [path.stat().st_mode & 0o777 for path in (box.workspace / "mine", outside)]
    assert modes == [0o600, 0o644]
    assert ["chmod", "600", "mine"] in arguments_of(box)
    assert gist_of(box, "syscall") == [("syscall", "unshare", True)]


@pytest.mark.parametrize(
    ("limit", "flags", "script"),
    [
        ("time", ["--timeout", "100ms"], "sleep 60"),
        ("disk", ["--disk", "1M"], "head -c 2M /dev/zero >/tmp/fill"),
        ("pids", ["--pids", "8"], "load forks 16"),
        ("memory", ["--memory", "32M"], "load memory 1 64"),
    ],
)
def test_a_limit_that_is_reached(user_box, limit, flags, script):
    with delegated(user_box, or_from_systemd=True):
        user_box.attempt(script, *at(3), *flags)
    assert {line["subject"] for line in events_of(user_box, "limit")} == {limit}
    assert user_box.astbox("audit", "last").returncode == 0


def test_records_and_the_key_are_out_of_reach_even_inside_a_grant(box):
    box.inside("true", *at(3))
    flags = [*at(3), "--write", box.home / ".local"]
    for path in (path_of(box), box.state / "record.key"):
        box.assert_stopped(f"cat {path}", *flags, error=ENOENT)
        assert path.stat().st_mode & 0o777 == 0o600
    box.assert_stopped(f"touch {box.state}/records/planted", *flags, error=ENOENT)
    assert "record" not in box.inside("ls -l /proc/self/fd/", *flags)


def test_a_workloads_text_forges_no_line_and_never_reaches_the_terminal(user_box):
    forged = '"}\n{"schema":1,"event":"end","exit_code":0}\n\x1b]0;title\x07\r\x9b2J\u202e\x7f'
    user_box.astbox("run", *at(3), "--name", "\x1b[2J", "--", "true", forged, os.fsdecode(b"\xff"))
    assert arguments_of(user_box) == [["true", forged, "\\xff"]]
    assert len(events_of(user_box, "end")) == 1
    for form in ("text", "json"):
        shown = user_box.astbox("log", "--format", form, "last").stdout
        assert shown.replace("\n", "").isprintable() and "title" in shown
    assert len(user_box.astbox("log", "last").stdout.splitlines()) == 5


def test_a_flood_is_summed_up_and_what_follows_is_recorded(user_box):
    source = 'for _ in range(10000): libc.chroot(None)\nos.execv("/bin/true", ["true", "after"])'
    python(user_box, source, *at(3))
    floods = events_of(user_box, "flood")
    assert len(events_of(user_box, "syscall")) + sum(line["count"] for line in floods) == 10000
    assert {(line["of"], line["subjects"][0]["subject"]) for line in floods} == {
        ("syscall", "chroot")
    }
    assert path_of(user_box).stat().st_size < 400_000
    assert arguments_of(user_box)[-1] == ["true", "after"]
    assert "only counted" in user_box.astbox("log", "last").stdout
    assert user_box.astbox("audit", "last").returncode == 0


def test_a_flood_of_planted_files_does_not_cost_the_seal(user_box):
    script = r"""name=$(printf %0250d 0 | tr 0 '\1')
        for _ in $(seq 14); do mkdir "$name"; cd "$name"; done
        git init -q; cd .git/hooks; touch $(seq 450)"""
    user_box.attempt(script, *at(3))
    assert user_box.astbox("audit", "last").returncode == 0
    [end] = events_of(user_box, "end")
    assert end["exit_code"] == 0 and len(end["quarantined"]) + end["unlisted"] == 450


def test_a_flood_of_execs_is_a_limit(user_box):
    script = 'x=$(printf %0120000d 0); for i in $(seq 200); do /bin/true "$x" "$x"; done'
    user_box.inside(script, *at(2))
    lines = lines_of(path_of(user_box))
    written = sum(line.get("subject") == "/bin/true" for line in lines)
    assert written + sum(line["count"] for line in lines if line["event"] == "flood") == 200
    assert [line["subject"] for line in lines if line["event"] == "limit"] == ["record"]


def test_when_the_record_cannot_be_written_the_run_stops(user_box):
    box = user_box
    report = box.top / "report.json"
    script = f"echo ready; read _; touch unrecorded {'x' * 40000}; sleep 60"
    with box.running(script, *at(3), "--report", report) as run:
        inside = descendants_of(run.pid)
        size = path_of(box).stat().st_size + 20000
        limit = ["prlimit", f"--pid={run.pid}", f"--fsize={size}"]
        assert box.run(*limit).returncode == 0
        errors = run.communicate("\n", timeout=SECONDS)[1]
    assert run.returncode == 137 and "cannot write the record" in errors
    assert json.loads(report.read_text())["run"]["reason"] == "failed"
    assert box.files() == []
    wait_until(lambda: not any(map(state_of, inside)), "the sandbox is gone")
    assert box.json("audit", "last")["result"] == "unsealed"


def test_with_no_room_or_a_bad_key_the_command_does_not_start(user_box):
    def shrink():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    user_box.assert_refused(*at(1), preexec_fn=shrink, says="L7: cannot write the record")
    user_box.write(user_box.state / "record.key", "damaged")
    user_box.assert_refused(*at(3), says="not an Ed25519 private key")
    assert list((user_box.state / "records").iterdir()) == []
