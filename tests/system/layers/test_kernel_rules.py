"""Corners of Landlock, seccomp, user namespaces and overlayfs, as their manuals describe them."""

import os
import platform
import struct
from errno import EPERM

import pytest
from box import only
from staged import STAGED, changes_of

CALLS = {
    "x86_64": {"pivot_root": 155, "truncate": 76},
    "aarch64": {"pivot_root": 41, "truncate": 45},
}[platform.machine()]
NEW_USER, NEW_MOUNTS, EMPTY_MOUNTS = 0x10000000, 0x20000, 0x100000
PRELUDE = """
import ctypes, errno, fcntl, os, resource, struct, sys, _socket
libc = ctypes.CDLL(None, use_errno=True)
def call(number, *arguments):
    return libc.syscall(number, *[ctypes.c_long(a) if type(a) is int else a for a in arguments])
for line in sys.argv[1:]:
    try:
        print(errno.errorcode[ctypes.get_errno()] if eval(line) == -1 else "ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def answers(box, expressions, flags=None):
    """'ok' or an errno's name for each expression: in a sandbox, or without FLAGS outside one."""
    words = ["python3", "-ISc", PRELUDE, *expressions]
    result = box.run(*words) if flags is None else box.astbox("run", "-q", *flags, "--", *words)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def access_list(owner, group, others):
    entries = [(1, owner), (4, group), (32, others)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each, -1) for each in entries)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"cannot set {name} here: {error.strerror}")


def claim_landlock_abi(box, abi):
    """The kernel enforces only the rights that are asked for, so it then acts as the older one."""
    if box.landlock_abi() < abi:
        pytest.skip(f"this kernel has no Landlock ABI {abi}")
    box.env["ASAN_OPTIONS"] = "detect_leaks=0"
    inject = f"inject=landlock_create_ruleset:retval={abi}:when=1"
    box.wrapper = [*box.wrapper, "strace", "-o", box.top / "calls", "-e", inject]


def in_own_mounts(box, command):
    box.wrapper = ["unshare", "-m", "sh", "-c", f'{command} && exec "$@"', "sh"]


@pytest.fixture
def unmounted(user_box):
    """With no user namespaces, so that Landlock and the filters are all there is."""
    user_box.refuse_namespaces()
    text = "target: L1:3/L3:3/L4:0/L5:0\n"
    user_box.write(user_box.home / ".config/astbox/profiles/default.yaml", text)
    return user_box


# Landlock


def test_files_move_between_folders_under_the_first_abi(user_box):
    claim_landlock_abi(user_box, 1)
    user_box.write("a/file")
    report = user_box.reported("ln a/file second")
    assert "second" in user_box.files()
    assert any("mounts alone" in warning for warning in report["warnings"])


def test_no_file_is_truncated_from_afar_before_the_third_abi(user_box):
    box = user_box
    box.wrapper = ["container"]
    claim_landlock_abi(box, 2)
    diary = box.write(box.home / "diary", "private")
    data = box.write(box.home / "data", "shown")
    attempts = [
        f"os.truncate('{diary}', 0)",
        f"os.open('{diary}', os.O_ACCMODE | os.O_TRUNC)",
        f"os.open('{data}', os.O_RDONLY | os.O_TRUNC)",
        f"call(437, -100, b'{data}', struct.pack('3Q', os.O_TRUNC, 0, 0), 24)",  # openat2
    ]
    flags = ["--target", only("L1:1/L3:1"), "--read", data]
    assert answers(box, attempts, flags) == ["EPERM", "EACCES", "EACCES", "ENOSYS"]
    assert (diary.read_text(), data.read_text()) == ("private", "shown")
    assert set(answers(box, attempts)) == {"ok"}


def test_truncation_in_the_workspace_answers_as_the_kernel_does(unmounted):
    path = unmounted.write("file", "content")
    os.mkfifo(unmounted.workspace / "pipe")
    names = [("file", 3), ("file", -1), ("missing", 0), (".", 0), ("pipe", 0)]
    attempts = [f"call({CALLS['truncate']}, b'{name}', {size})" for name, size in names]
    inside = answers(unmounted, attempts, [])
    assert path.read_text() == "con"
    assert inside == answers(unmounted, attempts) == ["ok", "EINVAL", "ENOENT", "EISDIR", "EINVAL"]
    flags = ["--profile", "default"]
    unmounted.wrapper = ["prlimit", "--fsize=1048576", "container"]
    assert answers(unmounted, ["os.truncate('file', 1 << 21)"], flags) == ["EFBIG"]


def test_a_private_file_cannot_be_opened_for_neither_reading_nor_writing(unmounted):
    attempt = [f"os.open('{unmounted.write(unmounted.home / 'diary')}', os.O_ACCMODE)"]
    assert (answers(unmounted, attempt, []), answers(unmounted, attempt)) == (["EACCES"], ["ok"])


def test_a_file_that_is_only_read_takes_no_ioctl_that_changes_it(unmounted):
    path = unmounted.write(unmounted.home / "data")
    attempt = [f"fcntl.ioctl(os.open('{path}', 0), 0x40087602, bytes(8))"]  # FS_IOC_SETVERSION
    if answers(unmounted, attempt) != ["ok"]:
        pytest.skip("this filesystem lets nobody set a file's generation")
    assert answers(unmounted, attempt, ["--read", path]) == ["ENOTSUP"]


# seccomp


def test_without_namespaces_no_newer_call_gets_round_the_broker(unmounted):
    path = unmounted.write(unmounted.home / "diary", mode=0o600)
    value = access_list(6, 6, 6)
    attempt = [  # setxattrat
        f"call(463, -100, b'{path}', 0, b'system.posix_acl_access', struct.pack('QII', "
        f"ctypes.cast(kept := {value!r}, ctypes.c_void_p).value, {len(value)}, 0), 16)"
    ]
    assert answers(unmounted, attempt, ["--target", "L1:2/L3:3"]) == ["ENOSYS"]
    assert path.stat().st_mode & 0o777 == 0o600
    if answers(unmounted, attempt) != ["ok"]:
        pytest.skip("there is no setxattrat before Linux 6.13")
    assert path.stat().st_mode & 0o777 == 0o666


@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/thread-self/fd"])
def test_the_broker_takes_a_descriptors_name_as_the_callers(unmounted, folder):
    path = unmounted.write("file")
    unmounted.inside(f"chmod 600 {folder}/9 9<file")
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_broker_leaves_the_nameless_files_of_others_alone(unmounted):
    holds = "import os; print(os.memfd_create('private'), flush=True); input()"
    with unmounted.started("python3", "-ISc", holds) as neighbour:
        fd = neighbour.stdout.readline().strip()
        attempts = [f"os.chmod('/proc/{neighbour.pid}/fd/{fd}', 0)", "os.fchmod(os.pipe()[0], 0)"]
        assert answers(unmounted, attempts, []) == ["EACCES", "ok"]
        assert answers(unmounted, attempts) == ["ok", "ok"]


def test_the_broker_leaves_a_namesake_in_another_namespace_alone(unmounted):
    here = unmounted.workspace
    unmounted.write("file")
    script = f"mount -t tmpfs none {here} && touch {here}/file && echo ready && read _"
    with unmounted.started("unshare", "--map-root-user", "--mount", "sh", "-c", script) as other:
        if other.stdout.readline() != "ready\n":
            pytest.skip("this host gives no mount namespace")
        paths = [f"/proc/{other.pid}/root{here}/file", f"{here}/file"]
        attempts = [f"os.chmod('{path}', 0o666)" for path in paths]
        assert answers(unmounted, attempts, []) == ["EACCES", "ok"]
        assert answers(unmounted, attempts) == ["ok", "ok"]


def test_no_type_of_socket_selects_a_rare_protocol(user_box):
    stream, datagram, sctp, dccp, packet = 1, 2, 5, 6, 10
    kinds = (stream, datagram, sctp, dccp, packet)
    attempts = [f"_socket.socket(2, {kind}, 0)" for kind in kinds]
    assert answers(user_box, attempts, []) == ["ok", "ok", "ENOSYS", "ENOSYS", "ENOSYS"]


# Namespaces


def test_no_mount_is_left_behind_in_a_nested_namespace(user_box):
    """A mount point is only safe from being renamed in a namespace that has the mount."""
    box = user_box
    box.inside("true")
    parent = f"globals().update(parent=os.open('{box.state.parent}', os.O_PATH))"
    attempts = [
        parent,
        f"libc.unshare({NEW_USER | NEW_MOUNTS})",
        "libc.mount(b'none', b'/sys', b'tmpfs', 0, None)",
        "os.chdir('/sys')",
        f"call({CALLS['pivot_root']}, b'.', b'.')",
        "libc.umount2(b'.', 2)",
        "os.rename('astbox', 'moved', src_dir_fd=parent, dst_dir_fd=parent)",
    ]
    assert answers(box, attempts, ["--target", only("L1:2")]) == ["ok"] * 4 + [
        "EPERM",
        "EPERM",
        "EBUSY",
    ]


def test_no_namespace_starts_without_the_mounts(user_box):
    attempts = ["call(435, 0, 0)", "libc.setns(-1, 0)", f"libc.unshare({EMPTY_MOUNTS | 1})"]
    assert answers(user_box, attempts) == ["EINVAL", "EBADF", "EINVAL"]
    assert answers(user_box, attempts, ["--target", only("L1:2")]) == ["ENOSYS", "EPERM", "EPERM"]


def test_init_cannot_be_made_to_act_for_a_watched_workload(box):
    attempt = ["os.open('/proc/1/mem', os.O_RDWR)"]
    assert answers(box, attempt, ["--target", "L1:3/L7:2"]) == ["EACCES"]


@pytest.mark.parametrize("option", ["noatime", "strictatime,nodiratime"])
def test_the_hosts_way_with_access_times_does_not_matter(root_box, option):
    in_own_mounts(
        root_box, " && ".join(f"mount -o remount,bind,{option} /{name}" for name in ("proc", "sys"))
    )
    assert root_box.inside("echo $$; ls /sys/class/net/lo/mtu") == "2\n/sys/class/net/lo/mtu\n"
    assert root_box.json("plan")["host"]["user_namespaces"]


def test_root_cannot_rewrite_a_file_with_capabilities(root_box):
    program = root_box.write("program", "old", 0o755)
    bind_service = struct.pack("<5I", 0x2000001, 1 << 10, 0, 0, 0)
    set_attribute(program, "security.capability", bind_service)
    rewrite = "import mmap; f = open('program', 'r+b'); mmap.mmap(f.fileno(), 3)[:] = b'new'"
    root_box.assert_stopped(f'python3 -ISc "{rewrite}"', error=EPERM)
    assert os.getxattr(program, "security.capability") == bind_service


# overlayfs


def test_a_default_acl_on_the_state_changes_no_staged_mode(user_box):
    box = user_box
    box.inside("true")
    set_attribute(box.state, "system.posix_acl_default", access_list(7, 0, 0))
    box.workspace.chmod(0o755)
    assert box.inside("umask 022; touch new; stat -c %a . new", *STAGED) == "755\n644\n"
    assert len(changes_of(box)) == 1


def test_a_setgid_state_folder_changes_no_staged_group(user_box):
    box = user_box
    if os.getuid() != 0:
        pytest.skip("only root can give a folder any group")
    box.inside("true")
    os.chown(box.state, -1, 54322)
    box.state.chmod(0o2700)
    box.write("old/file")
    script = "mkdir new; touch new/file old/new; echo >>old/file; stat -c %g . new/file old/*"
    assert set(box.inside(script, *STAGED).split()) == {str(box.gid)}


def test_an_overlay_that_came_up_read_only_is_refused(root_box):
    """The kernel only warns if it cannot make its work folder. Each run has one inode more."""
    box = root_box
    box.inside("true")
    for inodes in range(6, 11):
        staged = box.mkdir(box.state / "staged")
        in_own_mounts(box, f"mount -t tmpfs -o mode=700,nr_inodes={inodes} none {staged}")
        result = box.astbox("run", "-q", *STAGED, "--", "test", "-w", ".")
        assert result.returncode in (0, 125), result.stderr
