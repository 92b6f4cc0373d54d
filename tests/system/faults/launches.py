"""Launches the observer under the injector, with a fault or without, and notes what came of it."""

import os
import re
import shlex
import shutil
from collections import Counter
from dataclasses import dataclass

import pytest
from box import SECONDS

CANNOT_TRACE = 77
# Given valid arguments, the kernel never fails these. A close releases its descriptor regardless,
# and getrandom is either refused from the start or works.
INFALLIBLE = """
    arch_prctl brk clock_gettime close exit exit_group futex getegid geteuid getgid getpgrp getpid
    getppid getrandom getsid gettid getuid madvise munmap rseq rt_sigaction rt_sigprocmask
    rt_sigreturn sched_yield set_robust_list set_tid_address shmctl shmdt sigaltstack umask
"""


@dataclass(frozen=True)
class Call:
    process: str
    program: str
    name: str
    subject: str
    nth: int

    def __str__(self):
        return f"{self.program} {self.process}: {self.name}({self.subject}) no. {self.nth}"


@dataclass
class Launch:
    status: int
    output: str
    messages: list
    report: list  # the injector's
    files: dict  # the size of each that is new in the home, by its name with ids masked
    cgroups: list

    def lines(self, kind):
        return [fields[1:] for fields in self.report if fields[0] == kind]

    @property
    def started(self):
        return bool(self.lines("started"))

    def calls(self):
        """Those of astbox's own programs that can fail."""
        seen, infallible = Counter(), INFALLIBLE.split()
        for process, program, name, subject in self.lines("call"):
            seen[process, name, subject] += 1
            if program.startswith("astbox") and name not in infallible:
                yield Call(process, program, name, subject, seen[process, name, subject])


def without_ids(text):
    return re.sub(r"(?<![a-zA-Z0-9])[0-9a-f]+(?![a-zA-Z0-9])", "#", text)


class Launcher:
    def __init__(self, box, setup):
        self.box, self.setup = box, setup
        self.before = self.sizes()
        self.has_snapshots = (box.state / "snapshots").exists()
        if self.has_snapshots:
            box.outside(f"cp -a ~/.local {box.top}/local")

    def sizes(self):
        found = {}
        for folder, folders, files in os.walk(self.box.home):
            for path in [f"{folder}/{name}" for name in folders + files]:
                found[path] = os.lstat(path).st_size if os.path.isfile(path) else None
        return found

    def forget(self):
        """So that the next launch is the user's first, and has the state folder to make."""
        state = self.box.home / ".local"
        shutil.rmtree(state, ignore_errors=True)
        if state.exists():  # An overlay closes its work folder.
            self.box.outside(f"chmod -R u+rwX {state}; rm -r {state}")
        if self.has_snapshots:
            self.box.outside(f"cp -a {self.box.top}/local {state}")

    def words(self, wrapper):
        astbox = [*self.setup.scenario.wrapper, *wrapper, "astbox"]
        command = ["observe", str(os.getpid()), str(self.setup.port), *self.setup.paths]
        if not self.setup.scenario.is_session:
            return [*astbox, "run", "-q", "--", *command]
        start = shlex.join([*astbox, "start", "-q"])
        execute = f'{shlex.join(astbox)} exec "$id" -- "$@"'
        script = f'id=$({start}) || exit; {execute}; s=$?; astbox stop "$id" 2>&-; exit $s'
        return ["sh", "-c", script, "sh", *command]

    def launch(self, *order, wrapper=()):
        box, report = self.box, self.box.top / "injector.tsv"
        words = ["inject", report, SECONDS // 2, "observe", *order, "--", *self.words(wrapper)]
        result = box.run(*words, stdin=self.setup.stdin)
        if result.returncode == CANNOT_TRACE:
            pytest.skip(f"processes cannot be traced here: {result.stderr}")
        self.setup.hang_up()
        changed = dict(self.sizes().items() - self.before.items())
        return Launch(
            status=result.returncode,
            output=result.stdout,
            messages=result.stderr.splitlines(),
            report=[line.split("\t") for line in report.read_text().splitlines()],
            files={without_ids(os.path.relpath(p, box.home)): n for p, n in changed.items()},
            cgroups=self.setup.cgroups.strays() if self.setup.cgroups else [],
        )

    def failing(self, call, code):
        return self.launch("fail", call.process, call.name, call.subject, call.nth, code)
