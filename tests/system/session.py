"""A sandbox that `astbox start` made, for the tests that give it commands."""

import json
import os
from contextlib import contextmanager

from box import read_about, sandbox_of, state_of, wait_until


class Session:
    def __init__(self, box, run_id, report):
        self.box, self.id, self.report_path = box, run_id, report
        self.supervisor = {run["id"]: run["pid"] for run in box.json("ps")}.get(run_id)

    def words(self, script, *flags):
        astbox = self.box.programs / "astbox"
        return [*self.box.wrapper, astbox, "exec", self.id, *flags, "--", "sh", "-ec", script]

    def attempt(self, script, *flags, **options):
        return self.box.run(*self.words(script, *flags), **options)

    def inside(self, script, *flags, **options):
        result = self.attempt(script, *flags, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def outcome(self, script, *flags):
        """The exit status and the reason that `exec --report` gives."""
        path = self.box.top / "exec.json"
        result = self.attempt(script, "--report", path, *flags)
        run = json.loads(path.read_text())["run"]
        assert run["exit_code"] == result.returncode
        return run["exit_code"], run["reason"]

    @contextmanager
    def running(self, script, *flags):
        """A command that has got as far as `echo ready`."""
        with self.box.started(*self.words(script, *flags)) as client:
            assert client.stdout.readline() == "ready\n", client.stderr.read()
            yield client

    def report(self):
        return json.loads(self.report_path.read_text())

    def sleepers(self):
        """The argument of each `sleep` that is in it."""
        lines = [read_about(pid, "cmdline").split("\0") for pid in self.processes()]
        return sorted(words[1] for words in lines if words[0] == "sleep")

    def processes(self):
        return sandbox_of(self.supervisor)

    def stop(self):
        result = self.box.astbox("stop", self.id)
        assert result.returncode == 0, result.stderr
        assert "Sanitizer" not in result.stderr
        return result.stderr

    def await_end(self):
        """Returns the exit status and the reason in the last report."""
        wait_until(lambda: not state_of(self.supervisor), "the supervisor ends")
        # One with a short deadline may have been too near its end for `ps` to name it.
        wait_until(lambda: self.report()["run"]["reason"] != "running", "it has reported")
        assert not (self.box.state / "runs" / self.id).exists()
        run = self.report()["run"]
        return run["exit_code"], run["reason"]


@contextmanager
def started(box, *flags, owner=None, **options):
    report = box.top / f"start-{len(list(box.top.glob('start-*')))}.json"
    flags = [*getattr(box, "flags", []), *flags, "--report", report]
    result = box.astbox("start", "--owner", owner or os.getpid(), *flags, **options)
    assert result.returncode == 0, result.stderr
    sandbox = Session(box, result.stdout.strip(), report)
    try:
        yield sandbox
    finally:
        box.astbox("stop", sandbox.id)
