"""A throw-away home and workspace, and ways to run things in and out of a sandbox as one user."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ASTBOX_BUILD", SOURCE / "build")).resolve()
SECONDS = 60 * int(os.environ.get("ASTBOX_TEST_TIME_FACTOR", "1"))
DEFAULT_TARGET = "L1:3/L3:3/L4:4/L5:4"
CANARY = "canary-4f9d2c71b8"
LANDLOCK_SCOPES = 6  # The first ABI that can scope signals.
REFUSED, NOT_EXECUTABLE, NOT_FOUND = 125, 126, 127
MISSING_PROGRAM = re.compile(r"^sh: .*: (command )?not found$", re.MULTILINE)
# As an expected error: grep, test or printenv found nothing, and nothing else went wrong.
NO_MATCH = object()


def only(target):
    """TARGET, with the layers that would keep the default's levels left open."""
    opened = [f"{layer}:0" for layer in ("L1", "L3", "L4", "L5") if layer not in target]
    return "/".join(sorted([*target.split("/"), *opened]))


def make_folder(parent=None):
    folder = Path(tempfile.mkdtemp(prefix="astbox-test-", dir=parent)).resolve()
    folder.chmod(0o755)
    return folder


def remove(folder):
    """Some tests leave trees too deep or too closed for shutil, or a process that still writes."""

    def is_removed():
        subprocess.run(["chmod", "-R", "u+rwX", folder], check=False, timeout=SECONDS)
        return subprocess.run(["rm", "-rf", folder], check=False, timeout=SECONDS).returncode == 0

    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        wait_until(is_removed, f"{folder} is removed")


def wait_until(condition, what):
    deadline = time.monotonic() + SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return result


def read_about(pid, name):
    """A file of a process in /proc, which is empty once the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def children_of(pid):
    return [int(word) for word in read_about(pid, f"task/{pid}/children").split()]


def descendants_of(pid):
    return [each for child in children_of(pid) for each in [child, *descendants_of(child)]]


def sandbox_of(pid):
    """Init, which comes first, and the workload. The exec server beside a command is left out."""
    inside = [each for init in children_of(pid)[:1] for each in [init, *descendants_of(init)]]
    return [each for each in inside if read_about(each, "comm") != "astbox-server\n"]


def await_descendant(pid, name):
    """The outermost process with that name beneath PID, once there is one."""

    def find():
        named = (each for each in descendants_of(pid) if read_about(each, "comm") == f"{name}\n")
        return next(named, None)

    return wait_until(find, f"{name} runs")


def status_of(pid):
    """The fields of /proc/PID/stat, from the state on."""
    return read_about(pid, "stat").rpartition(")")[2].split()


def state_of(pid):
    """The one-letter state of a process, or None if it has ended."""
    state, *_ = status_of(pid) or ["X"]
    return None if state in "ZX" else state


def memory_of(pid):
    """All that a process can have written, but for a sanitizer's vast, sparse maps."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in read_about(pid, "maps").splitlines():
            addresses, mode, *_ = line.split()
            start, end = (int(address, 16) for address in addresses.split("-"))
            if mode.startswith("rw") and end - start < 1 << 26:
                yield os.pread(memory.fileno(), end - start, start)


def results_of(report):
    layers = report["layers"].values()
    return {check["id"]: check["result"] for layer in layers for check in layer["checks"]}


def warnings_in(report):
    """Without the one that every run gets on a kernel with no Landlock."""
    return [warning for warning in report["warnings"] if "has no Landlock" not in warning]


def shows(result, error):
    own = [line for line in result.stderr.splitlines() if not line.startswith("astbox: ")]
    if error is NO_MATCH:
        return (result.returncode, result.stdout, own) == (1, "", [])
    if isinstance(error, int):
        return any(os.strerror(error) in line for line in own)
    return error in result.stderr


def assert_failed(result, error, status=None):
    """The command failed with ERROR: an errno, text on stderr, NO_MATCH, or a tuple of choices.

    A program that never started shows nothing about what it would have tried, so those statuses
    pass only as STATUS.
    """
    seen = f"status {result.returncode}, stdout {result.stdout!r}, stderr {result.stderr!r}"
    if status is None:
        assert result.returncode not in (0, REFUSED, NOT_EXECUTABLE, NOT_FOUND), seen
    else:
        assert result.returncode == status, seen
    choices = error if isinstance(error, tuple) else (error,)
    assert any(shows(result, choice) for choice in choices), f"not the expected error: {seen}"


class Box:
    def __init__(self, top, uid, programs):
        self.top, self.uid, self.programs = top, uid, programs
        self.is_root = uid == 0
        self.wrapper = []  # what astbox is started by
        os.chown(top, uid, self.gid)
        self.home = self.mkdir(top / "home")
        self.workspace = self.mkdir(self.home / "project")
        self.state = self.home / ".local/state/astbox"
        self.env = {"HOME": str(self.home), "PATH": f"{programs}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.write(self.home / ".gitconfig", "[user]\nname = Ada Test\nemail = ada@example.com\n")

    @property
    def gid(self):
        return os.getgid() if self.uid == os.getuid() else self.uid

    def mkdir(self, path):
        path = self.workspace / path if isinstance(path, str) else path
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir(exist_ok=True)
            os.chown(path, self.uid, self.gid)
        return path

    def write(self, path, content=CANARY, mode=0o644):
        path = self.workspace / path
        self.mkdir(path.parent)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)
        return path

    def options(self, env=None, **more):
        identity = {"user": self.uid, "group": self.gid, "extra_groups": []}
        return {
            "cwd": self.workspace,
            "env": {k: v for k, v in {**self.env, **(env or {})}.items() if v is not None},
            "text": True,
            "errors": "backslashreplace",
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **({} if "input" in more else {"stdin": subprocess.DEVNULL}),
            **({} if self.uid == os.getuid() else identity),
            **more,
        }

    def run(self, *words, **options):
        words = [str(word) for word in words]
        result = subprocess.run(words, timeout=SECONDS, check=False, **self.options(**options))
        errors = str(result.stderr)
        assert "Sanitizer" not in errors and "runtime error:" not in errors, errors
        return result

    def astbox(self, *words, **options):
        if words[:1] == ("doctor",):
            # It tries L2:2, which leaves the address sanitizer no room to store stack traces.
            options["env"] = {"ASAN_OPTIONS": "malloc_context_size=0", **(options.get("env") or {})}
        return self.run(*self.wrapper, self.programs / "astbox", *words, **options)

    def outside(self, script, **options):
        """Run a script with no sandbox. It must succeed."""
        result = self.run("sh", "-ec", script, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def attempt(self, script, *flags, **options):
        """Run a script in a sandbox, which must start and have every program that it names."""
        result = self.astbox("run", "-q", *flags, "--", "sh", "-ec", script, **options)
        assert result.returncode != REFUSED, result.stderr
        # Otherwise `! program` would pass where the program is missing.
        assert not MISSING_PROGRAM.search(str(result.stderr)), result.stderr
        return result

    def inside(self, script, *flags, **options):
        """Run a script in a sandbox. It must succeed."""
        result = self.attempt(script, *flags, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def assert_fails(self, script, *flags, error, status=None, **options):
        """The script fails in a sandbox, as assert_failed() has it."""
        assert_failed(self.attempt(script, *flags, **options), error, status)

    def assert_stopped(self, script, *flags, error, status=None, **options):
        """The script fails in a sandbox with that error, and is shown to work without one."""
        self.assert_fails(script, *flags, error=error, status=status, **options)
        self.outside(script, **options)

    def assert_refused(self, *flags, says, **options):
        result = self.astbox("run", *flags, "--", "touch", self.workspace / "started", **options)
        assert result.returncode == REFUSED, result.stderr
        assert not (self.workspace / "started").exists()
        for words in [says] if isinstance(says, str) else says:
            assert words in result.stderr
        return result

    def json(self, command, *flags, **options):
        result = self.astbox(command, "--format", "json", *flags, **options)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def landlock_abi(self):
        return self.json("plan", "--target", only("L4:0"))["host"]["landlock_abi"]

    def need_landlock(self):
        if self.landlock_abi() == 0:
            pytest.skip("this kernel has no Landlock")

    def refuse_namespaces(self):
        """From now on, astbox is started as in a container. Landlock must stand in for them."""
        self.wrapper = ["container"]
        if self.landlock_abi() < LANDLOCK_SCOPES:
            pytest.skip("this kernel's Landlock cannot scope signals")

    def reported(self, script, *flags, **options):
        """Run a script in a sandbox, and return the report."""
        path = self.top / "report.json"
        self.attempt(script, "--report", path, *flags, **options)
        return json.loads(path.read_text())

    @contextmanager
    def started(self, *words, **options):
        """A process that is killed on the way out, if it has not ended."""
        options = self.options(**{"stdin": subprocess.PIPE, **options})
        with subprocess.Popen([str(word) for word in words], **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def running(self, script, *flags, **options):
        """A sandbox whose script has got as far as `echo ready`."""
        words = [self.programs / "astbox", "run", "-q", *flags, "--", "sh", "-c", script]
        with self.started(*self.wrapper, *words, **options) as process:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            yield process

    def make_repository(self, where="."):
        self.write(f"{where}/file", "one\n")
        self.outside(f"cd '{where}'; git init -q -b main; git add -A; git commit -qm first")

    def files(self):
        return sorted(str(path.relative_to(self.workspace)) for path in self.workspace.rglob("*"))
