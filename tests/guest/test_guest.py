"""Each guest is the host that it claims to be. Otherwise a pass there would prove nothing."""

import configparser
import ctypes
import errno
import mmap
import os
import signal
import subprocess
from pathlib import Path

import pytest

NAME = os.environ.get("ASTBOX_TEST_GUEST", "")
CGROUPS = Path("/sys/fs/cgroup")
LANDLOCK_ABI = {"6.1": 2, "6.12": 6}
SYS_LANDLOCK_CREATE_RULESET = 444

pytestmark = pytest.mark.skipif(not NAME, reason="this is not a guest")


@pytest.fixture
def series():
    table = configparser.ConfigParser()
    table.read(Path(__file__).with_name("guests.ini"))
    return table[NAME]["kernel"]


def as_user(script):
    words = ["as-user"] * (os.getuid() == 0) + ["sh", "-ec", script]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)


def test_the_kernel(series):
    assert os.uname().release.startswith(f"{series}.")


def test_there_is_no_network_device():
    assert os.listdir("/sys/class/net") == ["lo"]
    classes = [path.read_text() for path in Path("/sys/bus/pci/devices").glob("*/class")]
    assert classes and not any(each.startswith("0x02") for each in classes)


def test_the_user_can_have_a_cgroup_v2_with_controllers():
    if NAME == "systemd":
        enter = "systemd-run --quiet --user --scope --property Delegate=yes"
    else:
        enter = 'cd "$ASTBOX_TEST_CGROUP_PARENT"; mkdir -p child; echo $$ >child/cgroup.procs;'
    result = as_user(f"{enter} cat /proc/self/cgroup")
    (line,) = result.stdout.splitlines()
    assert line.startswith("0::/") and line.endswith((".scope", "/child")), result.stderr

    # The group itself may be gone, so this reads what its parent hands down.
    parent = (CGROUPS / line.removeprefix("0::/")).parent
    listing = "cgroup.controllers" if NAME == "systemd" else "cgroup.subtree_control"
    controllers = (parent / listing).read_text().split()
    if NAME != "systemd":
        (parent / "child").rmdir()
    assert "pids" in controllers
    assert ("memory" in controllers) == (NAME != "no-memory-cgroup")


def test_systemd_and_a_login_session():
    assert (Path("/proc/1/comm").read_text() == "systemd\n") == (NAME == "systemd")
    assert ("/session-" in as_user("cat /proc/self/cgroup").stdout) == (NAME == "systemd")


def test_landlock(series):
    libc = ctypes.CDLL(None, use_errno=True)
    abi = libc.syscall(SYS_LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if NAME == "no-landlock":
        assert (abi, ctypes.get_errno()) == (-1, errno.EOPNOTSUPP)
    else:
        assert abi == LANDLOCK_ABI[series]


def test_user_namespaces():
    assert (as_user("unshare --user true").returncode != 0) == NAME.startswith("no-userns")


def test_32_bit_system_calls():
    exit_with_7 = bytes.fromhex("b801000000 bb07000000 cd80")  # eax = 1; ebx = 7; int 0x80
    code = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(exit_with_7)
    call = ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))

    def call_quietly():
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        call()

    status = subprocess.run(["true"], preexec_fn=call_quietly, timeout=120, check=False).returncode
    assert status == (-signal.SIGSEGV if NAME == "no-ia32" else 7)
