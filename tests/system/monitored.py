"""A shell in a sandbox, for tests of the files that the host changes during a run."""

import json
import os
import random
import signal
from contextlib import contextmanager

from box import await_descendant, read_about, state_of, wait_until


class Shell:
    """A shell in a sandbox, which runs one line at a time."""

    def __init__(self, box, process):
        self.box, self.process = box, process
        self.pid = await_descendant(process.pid, "sh")
        self.monitor = await_descendant(process.pid, "astbox-monitor")

    def run(self, line):
        self.process.stdin.write(f"({line}) 2>&1; echo; echo done\n")
        self.process.stdin.flush()
        return "".join(iter(self.process.stdout.readline, "done\n"))[:-1]

    def mounts_at(self, path):
        return read_about(self.pid, "mountinfo").count(f" {self.box.workspace / path} ")

    def await_mask(self, path):
        """It looks from outside, since a read from inside would count."""
        wait_until(lambda: self.mounts_at(path), f"{path} is masked")

    def catch_up(self):
        """Events are handled in order, so this comes after all that went before."""
        name = f"marker-{random.getrandbits(32)}.env"
        self.box.write(name)
        self.await_mask(name)

    def finish(self):
        _, self.said = self.process.communicate("exit 0\n", timeout=60)
        assert self.process.returncode == 0, self.said
        self.report = json.loads((self.box.top / "report.json").read_text())
        return self.report["layers"]["L5"]["strength"]


@contextmanager
def shell_in(box, *flags):
    with box.running("echo ready; exec sh", "--report", box.top / "report.json", *flags) as process:
        yield Shell(box, process)


@contextmanager
def monitor_stopped(shell):
    os.kill(shell.monitor, signal.SIGSTOP)
    wait_until(lambda: state_of(shell.monitor) == "T", "the monitor has stopped")
    try:
        yield
    finally:
        os.kill(shell.monitor, signal.SIGCONT)
