import functools
import http.server
import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("ASTBOX_BUILD", ROOT / "build")).resolve()
SECONDS = 120
FINGERPRINT = "L1:3/L2:0/L3:3/L4:4/L5:4/L6:-/L7:-"
CANARY = "canary-4f9d2c71b8"


def wait_until(condition, what):
    deadline = time.monotonic() + SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return result


def processes_naming(text):
    """The ids of the processes that have TEXT in their command line."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
    return found


class Machine:
    """What one machine would have to itself: astbox's state, and a temporary folder."""

    def __init__(self, top):
        self.top, self.temporary, self.state = top, top / "tmp", top / "state/astbox"
        self.temporary.mkdir(parents=True)
        self.variables = {"XDG_STATE_HOME": str(top / "state"), "TMPDIR": str(self.temporary)}

    def write(self, name, text):
        path = self.top / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def astbox(self, *words):
        env = {**os.environ, **self.variables}
        done = subprocess.run(["astbox", *words], env=env, capture_output=True, timeout=SECONDS)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def ask(self, *words):
        return json.loads(self.astbox(*words, "--format=json"))

    def running(self):
        return sorted(run["id"] for run in self.ask("ps"))

    def leftovers(self):
        """Supervisors and cleaners are found by the folder that their command lines name."""
        stored = [each for kind in ("runs", "staged") for each in self.state.glob(f"{kind}/*/")]
        processes = processes_naming(f"{self.temporary}/astbox-")
        return [*self.temporary.glob("astbox-*"), *stored, *processes]

    def wait_until_clean(self):
        wait_until(lambda: not self.leftovers(), f"nothing is left of {self.leftovers()}")


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """Yields the port."""
    handler = functools.partial(QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def record(machine, name, text):
    """Makes a snapshot of one file. Returns a command that fetches it, and the digest."""
    folder = machine.write("served/file", text).parent
    with serving(folder) as port:
        fetch = ["curl", "-fsS", f"http://files.example.com:{port}/file"]
        route = [f"--allow=files.example.com:{port}", "--resolve=files.example.com=127.0.0.1"]
        machine.astbox("snapshot", "create", name, "-w", folder, *route, "--", *fetch)
    return fetch, machine.ask("snapshot", "show", name)["digest"]
