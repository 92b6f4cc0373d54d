"""L1: processes, privilege and system calls."""

import os
import shutil
from errno import ENOENT, ESRCH

import pytest
from box import CANARY, NO_MATCH, only

FILTERED_AT_L1_2 = [
    "io-uring",
    "keyring",
    "vsock",
    "vsock-in-disguise",
    "terminal-injection",
    "terminal-injection-in-disguise",
    "foreign-abi",
]


def assert_call_stopped(box, name, *flags):
    control = box.run("attempt", name)
    if control.returncode != 0:
        pytest.skip(f"this host refuses it even with no sandbox: {control.stderr.strip()}")
    # The program names the attempt only once it has made the call and been refused.
    box.assert_fails(f"attempt {name}", *flags, error=f"{name}: ", status=1)


@pytest.mark.parametrize("name", ["user-namespace", "clone-into-namespace", *FILTERED_AT_L1_2])
def test_dangerous_calls_are_refused(box, name):
    assert_call_stopped(box, name)


@pytest.mark.parametrize("name", FILTERED_AT_L1_2)
def test_the_ways_round_a_namespace_are_refused_at_level_2(box, name):
    assert_call_stopped(box, name, "--target", only("L1:2"))


def test_tracing_ones_own_children_works(box):
    box.inside("attempt trace-own-child")
    assert "exit_group" in box.inside("strace -f -e exit_group true 2>&1")


def test_host_processes_are_out_of_reach(box):
    with box.started("sleep", "100", env={"MARK": CANARY}) as neighbour:
        box.assert_stopped(f"kill -0 {neighbour.pid}", error=ESRCH)
        box.assert_stopped(f"grep -q {CANARY} /proc/{neighbour.pid}/environ", error=ENOENT)
    assert box.inside("cd /proc; echo [0-9]*") == "1 2 3\n"  # init, the shell, the exec server


def test_init_cannot_be_killed_or_traced(box):
    assert box.inside("kill -KILL 1 || true; kill -TERM 1 || true; echo alive") == "alive\n"
    assert box.attempt("timeout 10 strace -p 1").returncode == 1


def test_every_capability_set_is_empty(box):
    lines = box.inside("grep -hE '^(Cap|NoNewPrivs)' /proc/self/status /proc/1/status").splitlines()
    assert len(lines) == 12
    assert all(int(line.split()[1], 16) == line.startswith("NoNewPrivs") for line in lines)


def test_host_ipc_is_out_of_reach(box):
    segment = box.outside("ipcmk -M 16 -p 0666").split()[-1]
    try:
        box.assert_stopped(f"grep -q ' {segment} ' /proc/sysvipc/shm", error=NO_MATCH)
    finally:
        box.outside(f"ipcrm -m {segment}")


def test_a_setuid_program_gives_nothing(user_box):
    if os.getuid() != 0:
        pytest.skip("only root can make a setuid program of another user's")
    program = user_box.workspace / "id"
    shutil.copy("/usr/bin/id", program)
    os.chown(program, 54322, 54322)
    program.chmod(0o4755)
    if user_box.outside("./id -u") != "54322\n":
        pytest.skip("the temporary folder is mounted nosuid")
    assert user_box.inside("./id -u") == f"{user_box.uid}\n"
