"""A home with something for each part of the pre-run scan to find, and launches to try in it."""

import json
import os
import socket
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from box import CANARY, DEFAULT_TARGET
from cgroups import delegated
from images import make_image, own

KEY = f"-----BEGIN PRIVATE KEY-----\n{CANARY}\n"
GIT_CONFIG = f"""[core]
hooksPath = tools/hooks
fsmonitor = tools/monitor
[include]
path = ../shared.gitconfig
[remote "origin"]
url = https://user:{CANARY}@example.com/project
"""
# Relative to the workspace. Whatever holds the canary must never be shown.
FILES = {
    "plain": "plain\n",
    ".mcp.json": "{}\n",
    ".env": CANARY,
    "deep/server.pem": KEY,
    "private/notes": CANARY,
    "shared.gitconfig": "[core]\npager = tools/pager\n",
    "tools/hooks/pre-commit": "hook\n",
    "tools/monitor": "monitor\n",
    "tools/pager": "pager\n",
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/config": GIT_CONFIG,
    ".git/hooks/pre-push": "hook\n",
    ".git/objects/none": "",
    ".git/modules/part/HEAD": "ref: refs/heads/main\n",
    ".git/modules/part/config": "[core]\nworktree = ../../../part\n",
    "part/.git": "gitdir: ../.git/modules/part\n",
    "../.ssh/id_ed25519": KEY,
    "../.config/gh/hosts.yml": CANARY,
}
# The pre-run scan is the same at most targets, so most scenarios give it less to do.
FEW_FILES = (".mcp.json", ".env", "private/notes", "../.config/gh/hosts.yml")
REPOSITORY = (".git/HEAD", ".git/config", ".git/hooks/pre-push", ".git/objects/none")
# Without mounts, nothing in the workspace can be covered.
UNCOVERED_FILES = tuple(path for path in FILES if path[:3] == "../" or CANARY not in FILES[path])
FOLDERS = [".", "..", ".git", ".git/hooks", "tools/hooks", "../shown", "/tmp", "/usr", "/etc"]
SOCKETS = ["deep/socket", "../shown/socket"]
CGROUP_FILES = ["memory.max", "pids.max", "cpu.max"]
CGROUP_FILES += ["memory/memory.limit_in_bytes", "pids/pids.max", "cpu/cpu.cfs_quota_us"]
FILESYSTEM = {"read": ["~/shown", "~/.config"], "hide": ["priv*"]}
ROUTE = {
    "name": "billing",
    "upstream": "https://billing.example.com",
    "from": "env:BILLING_TOKEN",
    "header": "Authorization: Bearer {}",
    "env": "BILLING_TOKEN",
    "url_env": "BILLING_URL",
}
NOWHERE = {"resolve": {"example.com": "127.0.0.1", "billing.example.com": "127.0.0.1"}}


@dataclass(frozen=True)
class Scenario:
    target: str = DEFAULT_TARGET
    profile: dict = field(default_factory=dict)
    wrapper: tuple = ()
    is_session: bool = False  # by `start` and `exec`, in place of `run`
    has_cgroups: bool = False
    has_terminal: bool = False
    obstacle: str = ""  # a cause that is there with no fault, and so is always true
    files: tuple = FEW_FILES
    prepare: Callable = lambda _: {}  # given the box, returns more of the profile


def unpack_image(box):
    image = own(box, make_image(box.top / "image", box.programs / "observe"))
    return {"filesystem": {**FILESYSTEM, "rootfs": str(image)}}


def record_snapshot(box):
    box.outside("astbox snapshot create empty -- true")
    return {"snapshot": "empty"}


def choose_port(_):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return {"publish": [f"{taken.getsockname()[1]}:8000"]}


SCENARIOS = {
    "default": Scenario(files=tuple(FILES)),
    # Where astbox's processes take turns on one CPU.
    "one_cpu": Scenario(wrapper=("taskset", "-c", str(min(os.sched_getaffinity(0))))),
    "limits": Scenario(
        f"{DEFAULT_TARGET}/L2:3",
        {"limits": {"memory": "512M", "cpus": 1, "pids": 64, "time": "10m"}},
        has_cgroups=True,
    ),
    "staged": Scenario("L1:3/L3:4/L4:4/L5:4", files=(*FEW_FILES, *REPOSITORY)),
    "route": Scenario(profile={"credentials": [ROUTE], "network": NOWHERE}),
    "allow": Scenario("L1:3/L3:3/L4:3/L5:4", {"network": {"allow": ["example.com"], **NOWHERE}}),
    "recorded": Scenario(f"{DEFAULT_TARGET}/L6:2/L7:3"),
    "interactive": Scenario(profile={"home": "kept", "tools": ["observe"]}, has_terminal=True),
    "image": Scenario(prepare=unpack_image),
    "snapshot": Scenario(prepare=record_snapshot),
    "published": Scenario(
        profile={"respond": [{"when": "decoy", "do": "kill", "hook": ["/bin/true"]}]},
        prepare=choose_port,
    ),
    "session": Scenario(is_session=True),
    "contained": Scenario(
        "L1:3/L3:3/L4:3/L5:3",
        wrapper=("container",),
        files=UNCOVERED_FILES,
        obstacle="not permitted",
    ),
}


@dataclass
class Setup:
    """A scenario, set up in a box."""

    scenario: Scenario
    port: int
    paths: list
    cgroups: object
    listeners: list
    stdin: int

    def hang_up(self):
        """Or the listeners' queues would fill."""
        for listener in self.listeners:
            with suppress(BlockingIOError):
                while True:
                    listener.accept()[0].close()


def listen(stack, family, address):
    listener = stack.enter_context(socket.socket(family))
    listener.bind(address)
    listener.listen()
    listener.setblocking(False)
    return listener


def open_terminal(stack):
    ends = os.openpty()
    for end in ends:
        stack.callback(os.close, end)
    return ends[1]


@contextmanager
def set_up(box, scenario):
    for path in scenario.files:
        box.write(path, FILES[path])
    # As the default, so that a failure to find it would start the command with less.
    profile = {"target": scenario.target, "filesystem": FILESYSTEM, **scenario.profile}
    profile |= scenario.prepare(box)
    box.write(box.home / ".config/astbox/profiles/default.yaml", json.dumps(profile))
    box.env["BILLING_TOKEN"] = CANARY
    with ExitStack() as stack:
        listeners = [listen(stack, socket.AF_INET, ("127.0.0.1", 0))]
        for path in SOCKETS:
            box.mkdir((box.workspace / path).resolve().parent)
            listeners.append(listen(stack, socket.AF_UNIX, str((box.workspace / path).resolve())))
            (box.workspace / path).chmod(0o777)
        paths = [*scenario.files, *FOLDERS, *SOCKETS, "../.gitconfig"]
        cgroups = stack.enter_context(delegated(box)) if scenario.has_cgroups else None
        if cgroups:
            paths += [f"/sys/fs/cgroup/{name}" for name in CGROUP_FILES]
        stdin = open_terminal(stack) if scenario.has_terminal else subprocess.DEVNULL
        yield Setup(scenario, listeners[0].getsockname()[1], paths, cgroups, listeners, stdin)
