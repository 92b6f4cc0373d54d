"""`astbox shell` and `astbox exec`, beside the command of an ordinary run."""

import json
import os
import signal

import pytest
from box import CANARY, REFUSED, await_descendant, sandbox_of, state_of, wait_until
from console import Console

WAITS = "echo ready; read line; exit 3"
FACTS = """grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Umask)' /proc/self/status
    readlink /proc/self/ns/*; cat /proc/self/cgroup /proc/self/limits; env | sort; pwd"""


def beside(box, script, *flags):
    return box.astbox("exec", "last", *flags, "--", "sh", "-ec", script)


def finish(run):
    run.stdin.close()
    return run.wait()


def test_a_command_beside_is_confined_exactly_as_the_runs_own(box):
    secret = box.write(box.home / ".ssh/id_ed25519")
    box.make_repository()
    script = f"({FACTS}) >/tmp/facts; echo $$ >/tmp/pid; {WAITS}"
    with box.running(script, "--target", "L7:2") as run:
        assert beside(box, FACTS).stdout == beside(box, "cat /tmp/facts").stdout != ""
        # Landlock allows these only within one domain, or into one that is nested in it.
        assert beside(box, "kill -0 $(cat /tmp/pid); ls /proc/$(cat /tmp/pid)/cwd/").returncode == 0
        assert CANARY in box.outside(f"cat {secret}")
        assert beside(box, f"cat {secret}").returncode == 1
        beside(box, "echo new >made; echo x >.git/hooks/pre-commit")
        assert finish(run) == 3
    assert (box.workspace / "made").read_text() == "new\n"
    assert not (box.workspace / ".git/hooks/pre-commit").exists()
    record = box.astbox("log", "last").stdout
    assert "exec 1: sh -ec grep" in record and "readlink /proc/self/ns/cgroup" in record


def test_the_shell_is_the_users_if_the_sandbox_has_it(user_box):
    box = user_box
    outside = box.write(box.home / "own-shell", "#!/bin/sh\necho own", 0o755)
    with box.running(WAITS):
        for wanted, got in [("/bin/dash", "/bin/dash"), (str(outside), "/bin/bash")]:
            env = {"SHELL": wanted, "TERM": "vt100"}
            result = box.astbox("shell", "last", input="echo $0 $SHELL $TERM; exit 6", env=env)
            assert (result.returncode, result.stdout) == (6, f"{got} {got} vt100\n")


@pytest.mark.parametrize("has_namespaces", [True, False])
def test_a_shell_has_a_terminal_and_ends_with_the_run(user_box, has_namespaces):
    box = user_box
    flags = [] if has_namespaces else ["--target", "L1:3/L3:3/L4:3/L5:0"]
    if not has_namespaces:
        box.refuse_namespaces()
    with box.running(WAITS, *flags) as run, Console(box) as console:
        modes = console.modes()
        console.astbox("shell", "last", "--env", "PROMPT_COMMAND=PS1=in:")
        console.expect(r"[^=]in:")
        console.type("sh -c 'echo $((6 * 7)); exec sleep 60'")
        console.expect("42")
        console.press("\x03")
        console.expect("in:")
        assert finish(run) == 3
        console.expect("the run's own command has ended")
        assert console.status() == 137
        assert console.modes() == modes


def test_the_command_does_not_have_the_server_as_a_child_or_in_its_way(box):
    script = """import os
assert os.getppid() == 1
try: os.waitpid(-1, os.WNOHANG | 0x40000000)
except ChildProcessError: print("ready", flush=True)
input()"""
    box.write("script.py", script)
    with box.running("exec python3 script.py") as run:
        assert beside(box, "echo hi").stdout == "hi\n"
        server = await_descendant(run.pid, "astbox-server")
        assert os.getsid(server) == server


def test_the_workload_cannot_read_the_server(box):
    script = "cd /proc/$(pgrep -x {}); cat environ >/dev/null; ls fd; head -c0 mem"
    box.inside("sleep 60 & until pgrep -x sleep; do :; done; " + script.format("sleep"))
    box.assert_fails(script.format("astbox-server"), error="Permission denied")


def test_killing_everything_ends_the_commands_beside_and_not_the_run(user_box):
    box = user_box
    report = box.top / "exec.json"
    with box.running("echo ready; read line; kill -9 -1; echo killed; read line; exit 3") as run:
        words = ["exec", "last", "--report", report, "--", "sh", "-c", "echo up; sleep 60"]
        with box.started(box.programs / "astbox", *words) as client:
            assert client.stdout.readline() == "up\n"
            print(file=run.stdin, flush=True)
            assert (run.stdout.readline(), client.wait()) == ("killed\n", 137)
        assert json.loads(report.read_text())["run"]["reason"] == "failed"
        refused = beside(box, "true")
        assert refused.returncode == REFUSED and "has killed the process" in refused.stderr
        assert box.astbox("freeze", "last").returncode == 0
        assert box.astbox("resume", "last").returncode == 0
        assert finish(run) == 3


def test_a_time_out_ends_only_the_command_beside(user_box):
    with user_box.running(WAITS) as run:
        assert beside(user_box, "sleep 60 & sleep 60", "--timeout", "50ms").returncode == 124
        assert len(sandbox_of(run.pid)) == 2
        assert "not made by 'astbox start'" in user_box.astbox("stop", "last").stderr
        assert finish(run) == 3


def test_a_suspended_run_is_not_woken_by_a_command_beside(user_box):
    box = user_box
    with Console(box) as console:
        console.astbox("run", "--", "sh", "-c", "echo $((6 * 7)); exec cat")
        console.expect("42")
        words = ["exec", "last", "--", "sh", "-c", "echo up; read line; echo down"]
        with box.started(box.programs / "astbox", *words) as client:
            assert client.stdout.readline() == "up\n"
            console.press("\x1a")
            console.expect("Stopped")
            assert "it is suspended; 'fg'" in beside(box, "true").stderr
            wait_until(lambda: box.json("ps")[0]["state"] == "suspended", "it stops again")
            assert state_of(await_descendant(console.shell.pid, "cat")) == "t"
            console.type("fg")
            assert client.communicate("\n")[0] == "down\n"
        console.press("\x03")
        assert console.status() == 128 + signal.SIGINT


def test_a_low_cap_on_processes_is_all_the_commands(user_box):
    profile = user_box.write(user_box.home / "few.yaml", "limits: {nproc: 8}\n")
    with user_box.running(WAITS, "--profile", profile) as run:
        assert "--pids 16 or more" in beside(user_box, "true").stderr
        assert finish(run) == 3
