"""start, exec and stop. What needs a proxy is in network/test_session_exits.py."""

import json
import os
import random
import shutil
import signal
from contextlib import ExitStack

import pytest
from box import CANARY, SECONDS, memory_of, only, state_of, wait_until
from cgroups import SANITIZED, delegated
from pane import BASH, opened
from records import at, events_of, path_of
from session import started

CONFINEMENT = """
grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|SigBlk|Umask)' /proc/self/status
cat /proc/self/limits; ls /proc/self/fd; env | cut -d= -f1 | sort; pwd
"""
EXEC_SERVER = "$(cut -d' ' -f4 /proc/$PPID/stat)"


@pytest.fixture(params=["namespaces", "none"])
def anywhere(request, box):
    box.flags = []
    if request.param == "none":
        box.refuse_namespaces()
        box.flags = ["--target", "L1:3/L3:3/L4:3/L5:3"]
    return box


@pytest.fixture
def sandbox(anywhere):
    with started(anywhere) as sandbox:
        yield sandbox


@pytest.fixture
def plain(user_box):
    with started(user_box) as sandbox:
        yield sandbox


def test_files_and_background_processes_last_until_stop(sandbox):
    first = sandbox.report()
    assert first["met"] and first["run"]["id"] == sandbox.id
    assert (first["run"]["exit_code"], first["run"]["reason"]) == (None, "running")
    tidy = "trap ': >tidied; exit' TERM; : >armed; sleep 100 & wait"
    sandbox.inside(f'echo kept >~/note; sh -c "{tidy}" & until [ -e armed ]; do sleep .01; done')
    assert sandbox.inside("cat ~/note") == "kept\n"
    wait_until(lambda: sandbox.sleepers() == ["100"], "it sleeps")
    processes = sandbox.processes()
    sandbox.stop()
    assert sandbox.report()["run"]["reason"] == "exit" and "tidied" in sandbox.box.files()
    assert not any(map(state_of, processes)) and sandbox.await_end() == (0, "exit")
    assert sandbox.outcome("true") == (125, "refused")


def test_a_command_is_confined_as_under_run(sandbox):
    box = sandbox.box
    assert sandbox.inside(CONFINEMENT) == box.inside(CONFINEMENT, *box.flags)
    read = f"cat {box.write(box.home / 'private')}"
    assert box.outside(read) == CANARY and sandbox.attempt(read).returncode == 1


def test_each_command_has_its_own_folder_and_variables(plain):
    folder = plain.box.mkdir("sub")
    show = 'echo "$(pwd -P) $PWD ${A-} ${B-} ${C-}"'
    flags = ["--workdir", "sub", "--env", "A=1=2", "--env", "B"]
    assert plain.inside(show, *flags, env={"B": "b", "C": "c"}) == f"{folder} {folder} 1=2 b \n"
    assert plain.inside(show).split() == [str(folder.parent)] * 2
    long = [letter * 100_000 for letter in "abcd"]
    result = plain.box.astbox("exec", "last", "printf", "%s|", "", "--env", *long)
    assert result.stdout == "|".join(["", "--env", *long, ""])


def test_a_secret_cannot_be_handed_in_behind_the_fingerprint(plain):
    flags = ["--env", f"GITHUB_TOKEN=ghp_{'a1B2' * 9}"]
    result = plain.attempt("true", *flags)
    assert result.returncode == 125 and "GITHUB_TOKEN looks like a secret" in result.stderr
    with started(plain.box, "--target", only("L1:3")) as lax:
        assert lax.inside("echo $GITHUB_TOKEN", *flags).startswith("ghp_")


def test_streams_are_exact_and_can_be_opened_again(sandbox):
    data = random.Random(1).randbytes(1 << 20)
    result = sandbox.attempt("tee /dev/stderr", input=data, text=False, errors=None)
    assert (result.returncode, result.stdout == data, result.stderr == data) == (0, True, True)
    with (sandbox.box.top / "log").open("w+") as log:
        sandbox.inside("echo 1; echo 2 >/dev/stderr; echo 3 >/dev/stdout", stdout=log, stderr=log)
        log.seek(0)
        assert log.read() == "1\n2\n3\n"


def test_a_background_writer_neither_holds_exec_nor_dies(plain):
    chatter = "until [ -e go ]; do sleep .01; done; head -c 999999 /dev/zero && touch survived"
    assert plain.inside(f"({chatter}) & echo done") == "done\n"
    plain.box.write("go")
    wait_until((plain.box.workspace / "survived").exists, "its output has been thrown away")
    assert plain.box.outside(f"astbox exec {plain.id} yes 2>&1 | head -n1") == "y\n"


def test_a_reader_that_has_stalled_does_not_hold_up_signals(plain):
    with plain.running("echo ready; head -c 100000 /dev/zero; exec sleep 100") as client:
        wait_until(plain.sleepers, "more is written than a pipe holds")
        client.terminate()
        wait_until(lambda: not plain.sleepers(), "the command has ended")
        assert len(client.stdout.read()) == 100000 and client.wait(SECONDS) == 143


def test_the_report_tells_astbox_from_the_command(plain):
    assert plain.outcome("exit 124") == (124, "exit")
    assert plain.outcome("exit 125") == (125, "exit")
    assert plain.outcome("kill -9 $$") == (137, "signal")
    assert plain.outcome("sleep 100", "--timeout", "0.05") == (124, "time")
    assert plain.outcome("true", "--workdir", "missing") == (125, "refused")
    assert plain.outcome("true", "--timeout", "soon") == (125, "refused")
    assert plain.box.astbox("exec", plain.id, "--", "missing").returncode == 127
    assert plain.box.astbox("exec", plain.id, "--", plain.box.write("text")).returncode == 126


def test_lost_output_is_no_success(plain):
    with plain.box.write("file").open() as unwritable:
        result = plain.attempt("echo lost", stdout=unwritable)
    assert result.returncode == 137 and "output is lost" in result.stderr


def test_commands_run_at_once(plain):
    with ExitStack() as stack:
        script = "echo ready; read n; echo $n; exit $n"
        clients = [stack.enter_context(plain.running(script)) for _ in range(12)]
        for number, client in reversed(list(enumerate(clients))):
            assert client.communicate(f"{number}\n", SECONDS)[0] == f"{number}\n"
            assert client.returncode == number


def test_a_time_out_ends_its_own_children_and_no_others(sandbox):
    sandbox.inside("sleep 100 &")
    wait_until(sandbox.sleepers, "it sleeps")
    script = "trap '' TERM; (setsid sleep 101 &); kill -STOP $PPID; sleep 102"
    assert sandbox.outcome(script, "--timeout", "0.3") == (124, "time")
    assert sandbox.sleepers() == ["100"]


def test_signals_are_passed_on_and_a_command_ends_with_its_client(plain):
    with plain.running("trap 'exit 7' TERM; echo ready; while :; do sleep .01; done") as client:
        client.terminate()
        assert client.wait(SECONDS) == 7
    with plain.running("(setsid sleep 101 &); echo ready; sleep 102"):
        wait_until(lambda: plain.sleepers() == ["101", "102"], "both sleep")
    wait_until(lambda: plain.sleepers() == [], "both have ended")
    plain.inside("true")


def test_its_own_processes_cannot_be_read_or_held_up(sandbox):
    for pid, is_open in ("$$", True), ("$PPID", False), (EXEC_SERVER, False):
        for attempt in f"cat /proc/{pid}/environ", f"readlink /proc/{pid}/fd/0":
            assert (sandbox.attempt(attempt).returncode == 0) == is_open
    sandbox.inside(f"kill $PPID {EXEC_SERVER}; kill -STOP {EXEC_SERVER} $PPID")
    sandbox.inside("true")


@pytest.mark.skipif(SANITIZED, reason="ASan keeps a copy of the environment of its own")
def test_no_secret_is_in_the_memory_that_commands_are_copied_from(root_box):
    box = root_box
    box.make_repository()
    box.outside(f"git remote add origin https://ada:{CANARY}@example.com/a; echo A={CANARY} >.env")
    with started(box, "--target", only("L1:3/L3:3/L5:3"), env={"API_TOKEN": CANARY}) as sandbox:
        for pid, holds in (sandbox.supervisor, True), (sandbox.processes()[-1], False):
            assert any(CANARY.encode() in part for part in memory_of(pid)) == holds


@pytest.mark.parametrize("victim", ["$PPID", EXEC_SERVER], ids=["shim", "server"])
def test_killing_its_own_processes_ends_the_sandbox(sandbox, victim):
    assert sandbox.outcome(f"kill -9 {victim}; sleep 100") == (137, "failed")
    assert sandbox.await_end() == (137, "failed")


def test_a_command_cannot_change_the_limits_of_the_next(plain):
    before = plain.inside("ulimit -n")
    plain.inside(f"prlimit --pid {EXEC_SERVER} --nofile=99:")
    assert plain.inside("ulimit -n") == before
    plain.inside(f"prlimit --pid {EXEC_SERVER} --nofile=99:99")
    assert plain.outcome("true") == (125, "refused")


def test_only_its_owner_can_reach_it(box):
    with started(box, "--target", only("L1:1")) as sandbox:
        words = ["astbox", "exec", sandbox.id, "--", "touch", "reached"]
        for outer in ["unshare", "--user", "--map-current-user"], words[:4]:
            assert box.run(*outer, *words).returncode == 125
        assert (box.state.stat().st_mode & 0o77, box.files()) == (0, [])
        assert box.run(*words).returncode == 0


def test_it_ends_with_its_owner(anywhere):
    with anywhere.started("cat") as owner, started(anywhere, owner=owner.pid) as sandbox:
        with sandbox.running("echo ready; sleep 100") as client:
            owner.kill()
            assert client.wait(SECONDS) == 137
            assert "the sandbox was stopped" in client.stderr.read()
        assert sandbox.await_end() == (0, "exit")


def test_it_ends_at_its_deadline(user_box):
    for seconds in 0.5, 4, 30:
        with started(user_box, "--timeout", seconds) as sandbox:
            outcome = sandbox.outcome("sleep 100")
            assert sandbox.await_end() == (124, "time")
        if outcome != (125, "refused"):  # On a busy machine, the command can come too late.
            break
    assert outcome == (124, "time")


def test_signals_to_the_supervisor_end_it(plain):
    os.kill(plain.supervisor, signal.SIGTERM)
    assert plain.await_end() == (0, "exit")
    with started(plain.box) as sandbox, sandbox.running("echo ready; sleep 100") as client:
        processes = sandbox.processes()
        os.kill(sandbox.supervisor, signal.SIGKILL)
        assert client.wait(SECONDS) == 137
        wait_until(lambda: not any(map(state_of, processes)), "nothing is left")


def test_start_holds_nothing_of_its_callers(user_box):
    script = f"astbox start -q --owner {os.getpid()} --report /dev/fd/7 7>&1 8>&1 2>&1 | cat"
    report, _, run_id = user_box.outside(script).strip().rpartition("\n")
    assert json.loads(report)["run"]["id"] == run_id
    assert user_box.astbox("stop", run_id).returncode == 0


def test_what_cannot_start_leaves_nothing(user_box):
    box = user_box
    with started(box, "--name", "taken") as sandbox:
        for flags, says in [
            (["--name", "taken"], "already"),
            (["--owner", "me"], "not a process id"),
            (["--owner", "2147483647"], "No such process"),
            (["--target", "L1:9"], "L1"),
            (["--env", f"GITHUB_TOKEN=ghp_{'a1B2' * 9}"], "not started"),
            (["--", "make"], "only options"),
        ]:
            result = box.astbox("start", *flags)
            assert (result.returncode, result.stdout, says in result.stderr) == (125, "", True)
        assert box.run("sh", "-c", "astbox start >/dev/full").returncode == 125
        wait_until(lambda: [run["id"] for run in box.json("ps")] == [sandbox.id], "one is left")
    assert box.astbox("stop", "taken").returncode == 2
    with box.running("echo ready; read _"):
        assert box.astbox("stop", "last").returncode == 1


def test_the_operator_can_freeze_and_kill_it(sandbox):
    box = sandbox.box
    with sandbox.running("echo ready; read _; echo on; sleep 100") as client:
        result = box.astbox("freeze", sandbox.id)
        assert result.returncode == 0, result.stderr
        assert {state_of(pid) for pid in sandbox.processes()[1:]} <= {"t", "T"}
        assert "it is frozen" in sandbox.attempt("true").stderr
        assert box.astbox("resume", sandbox.id).returncode == 0
        print(file=client.stdin, flush=True)
        assert client.stdout.readline() == "on\n" and sandbox.inside("echo new") == "new\n"
        assert box.astbox("kill", sandbox.id).returncode == 0
        assert client.wait(SECONDS) == 137
    assert sandbox.await_end() == (137, "operator")


def test_commands_share_the_limits(box):
    with delegated(box), started(box, "-p", "default", "-t", "L2:3", "--memory", "64M") as sandbox:
        assert "L2:3" in sandbox.report()["fingerprint"]
        sandbox.inside("head -c 8M /dev/zero | tail >/dev/null")
        assert sandbox.outcome("head -c 200M /dev/zero | tail") == (137, "memory")
        assert sandbox.await_end() == (137, "memory")


def test_a_staged_workspace_lasts_and_is_applied_afterwards(box):
    with started(box, "--profile", "default", "--target", "L3:4") as sandbox:
        assert sandbox.inside("ls -A") == ""
        sandbox.inside("echo one >new")
        sandbox.inside("echo two >>new")
        assert box.files() == [] and sandbox.id in sandbox.stop()
    assert box.astbox("apply", sandbox.id).returncode == 0
    assert (box.workspace / "new").read_text() == "one\ntwo\n"


def test_a_kept_home_outlasts_it(user_box):
    with started(user_box, "--home", "kept") as sandbox:
        sandbox.inside("echo one >~/note")
    assert user_box.inside("cat ~/note", "--home", "kept") == "one\n"


def test_rules_and_the_record_cover_every_command(box):
    rules = box.write(box.top / "rules.yaml", "extends: default\nactions: [deny: {command: rm}]")
    box.write("file")
    with started(box, "--profile", rules, *at(3)[2:]) as sandbox:
        assert box.astbox("exec", sandbox.id, "rm", "file").returncode == 126
        sandbox.inside("ls file")
    execs = [(line["arguments"], line["denied"]) for line in events_of(box, "exec")]
    assert (["rm", "file"], True) in execs and (["ls", "file"], False) in execs
    assert [line["subject"] for line in events_of(box, "operator")] == [
        "exec 1: rm file",
        "exec 1: status 126",
        "exec 2: sh -ec ls file",
        "exec 2: status 0",
        "stop",
    ]
    assert events_of(box, "syscall") == [] and box.astbox("audit", path_of(box)).returncode == 0


def test_a_tripwire_ends_it_and_astbox_itself_trips_none(user_box):
    tripwires = (
        "extends: default\nrespond: [{when: decoy, do: kill}, {when: syscall-denied, do: kill}]"
    )
    with started(
        user_box, "-p", user_box.write(user_box.top / "tripwires.yaml", tripwires)
    ) as sandbox:
        sandbox.inside("true")
        assert sandbox.outcome("cat ~/.aws/credentials; sleep 100") == (137, "tripwire")


def test_stop_says_what_was_held(user_box):
    user_box.make_repository()
    with started(user_box) as sandbox:
        sandbox.inside("git init -q sub; git -C sub config core.fsmonitor ./planted")
        assert "held sub/.git/config" in sandbox.stop()


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_a_command_gets_a_terminal_of_its_own(sandbox):
    box = sandbox.box
    box.write("script", "echo size $(stty size); read x; echo got $x; exec sleep 100")
    with opened(box, *BASH) as pane:
        pane.type(f"astbox exec {sandbox.id} -- sh script")
        pane.expect(r"^size 50 200")
        pane.type("word")
        pane.expect(r"^got word")
        wait_until(sandbox.sleepers, "it sleeps")
        sleeper = sandbox.processes()[-1]
        assert not os.path.samefile(f"/proc/{sleeper}/fd/0", pane.tty)
        pane.press("C-z")
        pane.expect("Stopped")
        wait_until(lambda: state_of(sleeper) == "T", "it has stopped")
        pane.type("fg")
        wait_until(lambda: state_of(sleeper) == "S", "it goes on")
        pane.press("C-c")
        assert pane.status() == 130


def test_commands_leave_the_operator_descriptors(box):
    box.wrapper = ["prlimit", "--nofile=96"]
    with started(box) as sandbox:
        with ExitStack() as held:
            for _ in range(48):
                client = held.enter_context(box.started(*sandbox.words("echo ready; read _")))
                if client.stdout.readline() != "ready\n":
                    break
            assert client.wait(SECONDS) == 125
            assert "raise 'ulimit -n'" in client.stderr.read()
            for order in ["freeze", "resume"]:
                assert box.astbox(order, sandbox.id).returncode == 0
        wait_until(lambda: sandbox.attempt("true").returncode == 0, "there is room again")
