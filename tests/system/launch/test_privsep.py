"""Every process that astbox starts on the host is confined, but for those that are listed here.

Each scenario runs under strace, which sees the processes that last only a moment. Those that are
still there while the command runs are also examined through /proc.
"""

import fcntl
import http.server
import json
import os
import pty
import re
import shlex
import termios
import threading
import time
from collections import namedtuple
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from box import CANARY, SECONDS, descendants_of, read_about, state_of, wait_until
from cgroups import SANITIZED

UNCONFINED = {
    "astbox": "the command line and the supervisor",
    "astbox-continue": "links a stage's files by its checked list, and reads none of them",
    "astbox-mask": "mounts one mask during a run, and reads nothing of it",
    "astbox-net": "sets up the sandbox's network, and has ended before the command starts",
    "astbox-stdin": "opens the caller's input file read-only, and does not read it",
}
# With a list of tools, the witness runs these of the system's, to show that the probe's tries work.
WITNESSES = r"true|ld-linux.*"
# Otherwise a helper may hold only /dev/null, pipes, Unix sockets and the kernel's anonymous files.
MAY_HOLD = {
    "astbox-bases": r".*/astbox/staged/.*|/proc/layers",
    "astbox-dialer": r"socket:.*",
    "astbox-lookups": r"socket:.*",
    "astbox-monitor": r".*\.env",  # see mask_suspect
    "astbox-proxy": r"socket:.*|.*/astbox/snapshots/.*/manifest",
    "astbox-snapshot": r".*/astbox/snapshots\b.*",
    "astbox-watch": r"/",  # the sandbox's
    # Its own root and the sandbox's, a caller's status, its journal, and the workspace. The
    # socket, which is a Unix one in the sandbox's network, passes on the calls that are no writes.
    "astbox-writes": r"/|mnt:.*|socket:.*|/proc(/\d+/status)?|/log|.*/home(/project.*)?",
}
INPUT_CALLS = "read,pread64,recvfrom,recvmsg,getdents64,readlink,readlinkat,execve"
# Clone flags. The leak checker starts an untraced process as a program exits.
NO_HELPER = "CLONE_THREAD|CLONE_UNTRACED" if SANITIZED else "CLONE_THREAD"

# It waits in `head`, having done what makes astbox start each of its helpers.
WORK = "echo two > file; git add -f .env; mkdir -p sub; git init -q sub; head -n 1"
FETCH = "curl -fsS http://files.example.org/; "


def run(flags="", script=WORK):
    return f"astbox run -q {flags} -- sh -ec {shlex.quote(script)}"


def create_snapshot(script):
    return f"astbox snapshot create s $RESOLVE -- sh -ec {shlex.quote(script)}"


# A script for the host's shell, and the helpers that it must be seen to use.
SCENARIOS = {
    "default": (run(), "scanner monitor git mask writes"),
    "input file": (run(script="true") + " < ../input; " + run(), "stdin"),
    "settings": ("echo fund=false > ~/.npmrc; " + run(), "settings"),
    "terminal": (run(), "terminal"),
    "undoing": (
        run(script="git config core.pager cat; " + WORK)
        + "; astbox diff last; astbox apply last .git/config; astbox undo last",
        "journal merge patch",
    ),
    "proxy": (run("--allow files.example.org $RESOLVE", FETCH + WORK), "proxy dialer"),
    "no network": (run(script="getent hosts a.test || " + WORK), "lookups"),
    "firewall": (run("-t L4:3"), "proxy net"),
    "recording a snapshot": (create_snapshot(FETCH + WORK), "proxy dialer snapshot"),
    "replaying a snapshot": (
        f"{create_snapshot(FETCH)}; {run('--snapshot s', FETCH + WORK)}; astbox snapshot list",
        "proxy snapshot manifest",
    ),
    "record": (run("-t L7:3") + "; astbox audit last", "exec"),
    "protected paths": (run("-t L6:3 --profile ../tripwire.yaml"), "watch paths"),
    "continuing": (run("-t L3:4", "touch new") + "; " + run("-t L3:4 --continue last"), "continue"),
    "tools": (run("--profile ../tools.yaml", "head -n 1"), "tools"),
    "staging": (run("-t L3:4") + "; astbox diff last; astbox apply last", "bases seal review"),
    "staging in memory": (run("-t L3:4 --disk 16M") + "; astbox diff last", "seal"),
    "kept home": (
        run("--home kept", "mkdir ~/.ssh; echo x > ~/.ssh/config") + "; " + run("--home kept"),
        "scanner",
    ),
    "agent": (
        "astbox agent -q --worktree a a true; astbox agent -q a 'head -n 1'",
        "agent worktree",
    ),
    "project": (
        "echo 'filesystem: {hide: Makefile}' >astbox.yaml; " + run() + "; astbox trust --yes",
        "project",
    ),
    "session": (
        f"id=$(astbox start --owner $$); astbox exec $id -- sh -ec '{WORK}'; astbox stop $id",
        "scanner monitor",
    ),
}

Process = namedtuple("Process", "pid name is_confined has_run")


def processes_from(traces, pid):
    """PID, and all that it started before it had a filter. The rest inherit theirs."""
    file = traces / f"of.{pid}"
    calls = file.read_text(errors="replace") if file.exists() else ""
    filtered = r"^(prctl\(PR_SET_SECCOMP|seccomp\(SECCOMP_SET_MODE_FILTER).* = \d+$"
    before, *after = re.split(filtered, calls, maxsplit=1, flags=re.M)
    started = re.findall(rf"^(?:clone3?|v?fork)\((?!.*(?:{NO_HELPER})).* = (\d+)$", before, re.M)
    beneath = [each for child in started for each in processes_from(traces, int(child))]
    names = re.findall(r'^prctl\(PR_SET_NAME, "(.*)"', before, re.M)
    names += re.findall(r'^execve\("[^"]*/([^"]+)".* = 0$', before, re.M)
    # A session's supervisor is a fork of the command line.
    if not names and any(each.name == "astbox-scanner" for each in beneath):
        names = ["astbox"]
    has_read = re.search(rf"^({INPUT_CALLS.replace(',', '|')})\(", before, re.M)
    is_confined = bool(after) and "PR_SET_NO_NEW_PRIVS, 1" in before
    # Such as the holder of an idmap's namespace, or a helper that turned out not to be needed.
    was_cut_short = "+++ killed by SIGKILL" in before and not has_read
    return [Process(pid, names[0] if names else "", is_confined, not was_cut_short), *beneath]


def links_of(pid):
    links = set()
    with suppress(FileNotFoundError, ProcessLookupError):
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                links.add(os.readlink(fd))
    return links


def faults_of(process, shell):
    """What /proc shows to be wrong with a process that should be confined."""
    callers = links_of(shell) - {"/dev/null"}
    status = read_about(process.pid, "status")
    faults = [f"no {field}" for field in ["Seccomp:\t2", "NoNewPrivs:\t1"] if field not in status]
    # Only root can look into one that is not dumpable. Init, which has no name, holds the streams.
    with suppress(PermissionError):
        if process.name and read_about(process.pid, "environ").strip("\0"):
            faults.append("an environment")
        unix = re.findall(r"^(?:\S+ +){6}(\d+)", read_about("self", "net/unix"), re.M)
        for link in links_of(process.pid) if process.name else []:
            usual = re.fullmatch(r"/dev/null|(pipe|anon_inode):.*", link) or link[8:-1] in unix
            if link in callers or not (usual or re.fullmatch(MAY_HOLD.get(process.name, ""), link)):
                faults.append(link)
    return [(process.name, fault) for fault in faults] if state_of(process.pid) else []


def live_faults(traces, shell):
    """One that has only just been forked gets a moment to confine itself."""
    assert any(link.endswith("/leaked") for link in links_of(shell))
    for _ in range(SECONDS):
        live = [each for each in processes_from(traces, shell)[1:] if state_of(each.pid)]
        faults = [f for p in live if p.name not in UNCONFINED for f in faults_of(p, shell)]
        if not faults:
            break
        time.sleep(0.05)
    return faults


class Hello(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture(scope="module")
def upstream_port():
    with http.server.HTTPServer(("127.0.0.1", 0), Hello) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def terminal():
    """Its keyboard, and the options that make it a process's own."""
    master, slave = pty.openpty()
    options = {"stdin": slave, "stdout": slave, "start_new_session": True}
    with open(master, "w") as keyboard, open(slave):
        yield keyboard, options | {"preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}


def prepare(box, port):
    box.make_repository()
    box.write(".env")
    box.write(box.home / "input")
    box.write(box.home / "tools.yaml", "tools: [sh, head]")
    agent = "agent: {command: [sh, -c], settings: ~/a.json}"
    box.write(box.home / ".config/astbox/profiles/agent-a.yaml", agent)
    tripwire = {"respond": [{"when": "protected-path", "do": "alert"}]}
    box.write(box.home / "tripwire.yaml", json.dumps(tripwire))
    box.env["RESOLVE"] = f"--resolve files.example.org=127.0.0.1:{port}"
    box.env |= {"OUTSIDE_KEY": CANARY, "ASAN_OPTIONS": "detect_leaks=0"}  # It cannot be traced.
    return box.mkdir(box.top / "traces")


def await_command(strace, traces):
    """Returns the host's shell and the command's `head`."""

    def find():
        assert strace.poll() is None, strace.stderr.read()
        pids = (int(file.suffix[1:]) for file in traces.iterdir())
        return next((pid for pid in pids if read_about(pid, "comm") == "head\n"), None)

    head = wait_until(find, "the command waits")
    return descendants_of(strace.pid)[0], head


def observe(box, port, script, has_terminal=False):
    """Returns the names of all the processes, those of the unconfined, and what /proc showed."""
    traces = prepare(box, port)
    words = ["strace", "-ff", "-o", traces / "of", "-e", f"%process,prctl,seccomp,{INPUT_CALLS}"]
    words += ["sh", "-ec", f"exec 7> ../leaked; {script}; :"]
    with ExitStack() as stack:
        keyboard, options = stack.enter_context(terminal()) if has_terminal else (None, {})
        strace = stack.enter_context(box.started(*words, **options))
        shell, head = await_command(strace, traces)
        try:
            box.write("late.env")
            wait_until(lambda: "late.env" in read_about(head, "mountinfo"), "it is masked")
            faults = live_faults(traces, shell)
        finally:
            print(file=keyboard or strace.stdin, flush=True)
            _, errors = strace.communicate(timeout=SECONDS)
        assert strace.returncode == 0, errors
    processes = processes_from(traces, shell)[1:]
    unconfined = {each.name for each in processes if each.has_run and not each.is_confined}
    unlisted = {name for name in unconfined - set(UNCONFINED) if not re.fullmatch(WITNESSES, name)}
    return {each.name for each in processes}, unlisted, faults


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_host_process_is_confined(box, upstream_port, scenario):
    script, helpers = SCENARIOS[scenario]
    names, unconfined, faults = observe(box, upstream_port, script, scenario == "terminal")
    assert {f"astbox-{name}" for name in helpers.split()} <= names
    assert (unconfined, faults) == (set(), [])


def test_an_unconfined_helper_would_be_noticed(user_box):
    user_box.env |= {"HOSTILE_HELPER": "astbox-monitor", "HOSTILE_UNCONFINED": "1"}
    _, unconfined, faults = observe(user_box, 0, run().replace("astbox", "astbox-hostile"))
    assert "astbox-monitor" in unconfined
    assert ("astbox-monitor", "no Seccomp:\t2") in faults
