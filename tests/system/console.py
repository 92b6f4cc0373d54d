"""A bare pseudo-terminal with a shell on it, for tests that need its bytes or its hang-up."""

import fcntl
import os
import re
import shlex
import struct
import termios
from contextlib import suppress

from box import wait_until
from pane import BASH


class Console:
    def __init__(self, box, rows=24, columns=80, env=None):
        self.box, self.seen, self.position, self.asked = box, b"", 0, 0
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, box.uid, box.gid)
        os.set_blocking(self.master, False)
        self.resize(rows, columns)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        words = ["setsid", "--ctty", *BASH, "--noediting"]
        self.started = box.started(*words, env={"TERM": "xterm", **(env or {})}, **streams)

    def __enter__(self):
        self.shell = self.started.__enter__()
        self.expect("outer> ")
        return self

    def __exit__(self, *raised):
        self.hang_up()
        self.started.__exit__(*raised)

    def hang_up(self):
        """As when the window is closed, or ssh drops."""
        if self.master is not None:
            os.close(self.master)
            os.close(self.slave)
        self.master = None

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.slave)

    def expect(self, pattern):
        """Wait for PATTERN, in what has come since the last match."""

        def find():
            with suppress(BlockingIOError):
                while True:
                    self.seen += os.read(self.master, 1 << 16)
            return re.compile(pattern.encode()).search(self.seen, self.position)

        try:
            found = wait_until(find, pattern)
        except AssertionError as error:
            raise AssertionError(f"no {pattern!r} in {self.seen[-2000:]!r}") from error
        self.position = found.end()
        return found

    def press(self, keys):
        os.write(self.master, keys.encode())

    def type(self, line):
        self.press(line + "\r")

    def astbox(self, *words, around="{}"):
        self.type(around.format(shlex.join([*self.box.wrapper, "astbox", *map(str, words)])))

    def status(self):
        """That of the command that is ending."""
        self.expect("outer> ")
        self.type("echo status=$?")
        return int(self.expect(r"status=(\d+)\r\n.*outer> ")[1])
