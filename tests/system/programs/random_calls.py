"""Makes the random calls of a seed in the current directory, and prints the result of each.

    random_calls.py SEED COUNT [LEFT_OUT]...

The calls depend on the seed alone. None leaves the directory, which must hold one named `sub`.
LEFT_OUT is `xattr`, `truncating-read` for O_TRUNC with O_RDONLY, or `unreadable` for such modes.
"""

import ctypes
import errno
import fcntl
import os
import random
import socket
import stat
import sys

AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EACCESS, AT_SYMLINK_FOLLOW = -100, 0x100, 0x200, 0x400
AT_EMPTY_PATH = 0x1000
NAMES = ["a", "b", "c", "-d é"]  # few, so that calls meet
MODES = [0o755, 0o700, 0o777, 0o644, 0o600] * 3 + [0o555, 0o444, 0o311, 0o200, 0, 0o1777]
OPEN_FLAGS = {
    os.O_CREAT: 0.6,
    os.O_EXCL: 0.2,
    os.O_TRUNC: 0.3,
    os.O_APPEND: 0.2,
    os.O_DIRECTORY: 0.05,
    os.O_PATH: 0.05,
    os.O_SYNC: 0.03,
    os.O_NOATIME: 0.03,
    os.O_CLOEXEC: 0.5,
}
SLOTS = 4
LEFT_OUT = sys.argv[3:]
libc = ctypes.CDLL(None, use_errno=True)


def call(name, *arguments):
    """Python's own wrappers leave out flags, and add O_CLOEXEC."""
    result = getattr(libc, name)(*(os.fsencode(a) if isinstance(a, str) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


def keep(fd, slot):
    os.dup2(fd, slot)
    os.close(fd)


def describe(status):
    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    return f"{stat.filemode(status.st_mode)} {size}"


class Calls:
    """A method named after a call draws its arguments, and returns (function, arguments...)."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.top = os.getcwd()
        # Descriptors have fixed numbers, so that both sides print the same.
        self.dirs = range(100, 100 + SLOTS)
        self.files = range(200, 200 + SLOTS)
        for slot in self.dirs:
            keep(os.open(".", os.O_RDONLY), slot)
        for slot in self.files:
            keep(os.open(self.chance.choice(NAMES[2:]), os.O_RDWR | os.O_CREAT), slot)

    def replace_stale(self):
        """The broker finds a file by its path, unless the command has it open for writing."""
        for slot in [*self.dirs, *self.files]:
            is_writer = fcntl.fcntl(slot, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            is_found = os.path.lexists(os.readlink(f"/proc/self/fd/{slot}"))
            if not is_found and not (is_writer and stat.S_ISREG(os.fstat(slot).st_mode)):
                flags = os.O_RDONLY if slot in self.dirs else os.O_TMPFILE | os.O_RDWR
                keep(os.open(".", flags, 0o644), slot)

    def _maybe(self, flag, odds=0.3):
        return flag if self.chance.random() < odds else 0

    def _relative(self):
        """A ".." follows only `sub`, a real directory that no call names last."""
        names = self.chance.choices(NAMES, k=self.chance.choice([1, 1, 1, 1, 2, 2, 3]))
        start = self.chance.choice([""] * 8 + ["./", "sub/", "sub/../", "sub//"])
        end = self.chance.choice([""] * 20 + ["/", "/", "//", "/.", "/" + "n" * 256])
        return start + "/".join(names) + end

    def _named(self):
        """A path whose last name is in the tree, if it is anywhere."""
        pick = self.chance.choice
        forms = [self._relative()] * 14 + [
            f"{self.top}/{self._relative()}",
            f"/proc/self/cwd/{self._relative()}",
            f"/proc/self/fd/{pick(self.dirs)}/{self._relative()}",
            pick(["missing/x", "missing/../a"]),
        ]
        return pick(forms)

    def _path(self):
        by_descriptor = [f"/proc/self/fd/{self._fd()}", f"/dev/fd/{self._fd()}"]
        return self.chance.choice([self._named()] * 16 + by_descriptor)

    def _dirfd(self):
        return self.chance.choice([AT_FDCWD] * 12 + [*self.dirs, *self.dirs, self.files[0], 999])

    def _at(self, flag, odds=0.3):
        """The arguments dirfd and path, and FLAG or 0. No call acts on a link of /proc itself."""
        flags = self._maybe(flag, odds)
        follows = bool(flags) == (flag == AT_SYMLINK_FOLLOW)
        return (self._dirfd(), self._path() if follows else self._named()), flags

    def _entry(self):
        return self._dirfd(), self.chance.choice(
            [self._named()] * 20 + ["", ".", "sub/..", "sub/."]
        )

    def _fd(self):
        return self.chance.choice(self.files)

    def _mode(self):
        return self.chance.choice(MODES) | (0o500 if "unreadable" in LEFT_OUT else 0)

    def open(self):
        flags = self.chance.choice([os.O_RDONLY, os.O_WRONLY, os.O_WRONLY, os.O_RDWR])
        flags |= os.O_NONBLOCK  # for a FIFO
        for flag, odds in OPEN_FLAGS.items():
            flags |= self._maybe(flag, odds)
        if "truncating-read" in LEFT_OUT and flags & os.O_ACCMODE == os.O_RDONLY:
            flags &= ~os.O_TRUNC
        where, more = self._at(os.O_NOFOLLOW, 0.15)
        return open_into, self._fd(), *where, flags | more, self._mode()

    def open_unnamed(self):
        flags = os.O_TMPFILE | self.chance.choice([os.O_WRONLY, os.O_RDWR, os.O_RDWR, os.O_RDONLY])
        return open_into, self._fd(), *self._entry(), flags | self._maybe(os.O_EXCL), self._mode()

    def open_directory(self):
        flags = os.O_DIRECTORY | self._maybe(os.O_PATH)
        return open_into, self.chance.choice(self.dirs), self._dirfd(), self._path(), flags, 0

    def write(self):
        return os.write, self._fd(), b"%d" % self.chance.randrange(10**6)

    def mkdir(self):
        return call, "mkdirat", *self._entry(), self._mode()

    def rmdir(self):
        return call, "rmdir", self._entry()[1]

    def unlink(self):
        return call, "unlinkat", *self._entry(), self.chance.choice([0] * 6 + [0x200] * 3 + [1])

    def rename(self):
        return rename, "rename", self._entry()[1], self._entry()[1]

    def rename_with_flags(self):
        flags = self.chance.choice([0, 1, 1, 2, 2, 2, 3, 64])  # 1 is NOREPLACE, and 2 EXCHANGE
        return rename, "renameat2", *self._entry(), *self._entry(), flags

    def link(self):
        where, flags = self._at(AT_SYMLINK_FOLLOW, 0.5)
        return call, "linkat", *where, *self._entry(), flags

    def link_descriptor(self):
        source = f"/proc/self/fd/{self._fd()}"
        return call, "linkat", AT_FDCWD, source, *self._entry(), AT_SYMLINK_FOLLOW

    def symlink(self):
        target = self.chance.choice([*NAMES, "a/b", "b/", "missing", "", f"{self.top}/a"])
        return call, "symlinkat", target, *self._entry()

    def mknod(self):
        kind = self.chance.choice([stat.S_IFIFO, stat.S_IFIFO, stat.S_IFREG, stat.S_IFDIR])
        return call, "mknodat", *self._entry(), kind | self._mode(), 0

    def bind(self):
        return bind_to, self._relative()[:100]

    def chmod(self):
        where, flags = self._at(AT_SYMLINK_NOFOLLOW, 0.2)
        by_path = "fchmodat", *where, self._mode(), flags
        return call, *self.chance.choice([by_path, by_path, ("fchmod", self._fd(), self._mode())])

    def chown(self):
        ids = self.chance.choice([-1, os.getuid()]), self.chance.choice([-1, os.getgid()])
        where, flags = self._at(AT_SYMLINK_NOFOLLOW)
        forms = [
            ("fchownat", *where, *ids, flags),
            ("fchownat", self._fd(), "", *ids, AT_EMPTY_PATH),
            ("lchown", self._named(), *ids),
            ("fchown", self._fd(), *ids),
        ]
        return call, *self.chance.choice(forms)

    def utimes(self):
        where, flags = self._at(AT_SYMLINK_NOFOLLOW)
        where = self.chance.choice([where, where, (self._fd(), None)])
        nanoseconds = self.chance.choice([0, 123456789, 123456789, 10**9])
        seconds = self.chance.randrange(10**6)
        return set_times, *where, seconds, nanoseconds, flags

    def truncate(self):
        where = self.chance.choice([self._path(), self._path(), self._fd()])
        return os.truncate, where, self.chance.choice([0, 3, 5000, -1])

    def xattr(self):
        prefix, where = self.chance.choice(
            [("", self._path()), ("l", self._named()), ("f", self._fd())]
        )
        name = self.chance.choice(["user.a", "user.a", "user.b", "trusted.a", "user.", "other"])
        value = str(self.chance.randrange(100))
        setting = (
            f"{prefix}setxattr",
            where,
            name,
            value,
            len(value),
            self.chance.choice([0, 0, 1, 2]),
        )
        return call, *self.chance.choice([setting, setting, (f"{prefix}removexattr", where, name)])

    def access(self):
        mode = self.chance.choice([os.W_OK, os.W_OK, os.R_OK | os.W_OK, os.W_OK | os.X_OK, os.R_OK])
        flags = self._maybe(AT_EACCESS) | self._maybe(AT_SYMLINK_NOFOLLOW)
        forms = [("faccessat", *self._entry(), mode, flags), ("access", self._path(), mode)]
        return call, *self.chance.choice(forms)

    def umask(self):
        return os.umask, self.chance.choice([0o022, 0o022, 0o077, 0o002, 0, 0o277])


def open_into(slot, *arguments):
    fd = call("openat", *arguments)
    flags = fcntl.fcntl(fd, fcntl.F_GETFL) & ~(os.O_NOFOLLOW | os.O_DIRECTORY | os.O_TMPFILE)
    seen = f"{describe(os.fstat(fd))} {flags:o} {os.get_inheritable(fd)}"
    keep(fd, slot)
    return seen


def rename(*arguments):
    """Kernels differ in whether a stray slash comes before a path that holds the other."""
    try:
        return call(*arguments)
    except OSError as error:
        has_slash = any(str(argument).endswith("/") for argument in arguments)
        if has_slash and error.errno in (errno.EINVAL, errno.ENOTEMPTY):
            error.errno = errno.ENOTDIR
        raise


def bind_to(path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)


def set_times(dirfd, path, seconds, nanoseconds, flags):
    times = (ctypes.c_long * 4)(seconds, 0, seconds, nanoseconds)
    if path is None:
        call("futimens", dirfd, times)
        return os.fstat(dirfd).st_mtime_ns
    call("utimensat", dirfd, path, times, flags)
    return os.stat(path, dir_fd=dirfd, follow_symlinks=not flags).st_mtime_ns


KINDS = [
    name for name in vars(Calls) if name[0] != "_" and name not in ["replace_stale", *LEFT_OUT]
]
KINDS += ["open", "open", "mkdir", "mkdir", "unlink", "write"]


def main():
    os.umask(0o022)
    calls = Calls(int(sys.argv[1]))
    for _ in range(int(sys.argv[2])):
        calls.replace_stale()
        kind = calls.chance.choice(KINDS)
        function, *arguments = getattr(calls, kind)()
        try:
            result = f"ok {function(*arguments)}"
        except OSError as error:
            result = errno.errorcode[error.errno]
        print(kind, arguments, "->", result)


main()
