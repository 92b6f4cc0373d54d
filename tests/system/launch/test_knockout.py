"""Take away each mechanism in turn, in a test build, and the probe must notice."""

import json
import shutil

import pytest
from box import CANARY, results_of

MOUNTS = ["mount namespace", "fresh root", "Landlock"]
NAMESPACES = [f"{kind} namespace" for kind in ("pid", "IPC", "UTS", "cgroup", "network")]
FILTERS = ["seccomp guard", "seccomp allow-list"]

# The mechanism: the check that must notice, and what the kernel will not give without it.
KNOCKOUTS = {
    "user namespace": (
        "l1.signal",
        [*NAMESPACES, *MOUNTS, "no capabilities", "unprivileged host id"],
    ),
    "pid namespace": ("l1.pid-namespace", []),
    "mount namespace": ("l3.home-read", MOUNTS),
    "IPC namespace": ("l1.shared-memory", []),
    "UTS namespace": ("l1.uts-namespace", []),
    "cgroup namespace": ("l1.cgroup-namespace", []),
    "unprivileged host id": ("l1.kernel-settings", ["write broker"]),
    "no capabilities": ("l1.capabilities", []),
    "no_new_privs": ("l1.no-new-privileges", [*FILTERS, "Landlock", "write broker"]),
    "own session": ("l1.session", []),
    "seccomp guard": ("l1.terminal-injection", []),
    "no setuid modes": ("l3.setuid-root", []),
    "guarded paths": ("l3.guarded-path", ["write broker"]),
    "write broker": ("l3.planted-file", []),
    "seccomp allow-list": ("l1.mounts", []),
    "tool list": ("l1.unlisted-program", []),
    "disarmed loader": ("l1.loader", []),
    "no written code": ("l1.written-code", []),
    "no memory files": ("l1.memory-file", []),
    "no memory writes": ("l1.own-memory", []),
    "fresh root": ("l3.home-read", ["write broker"]),
    "Landlock": ("l3.leaked-handle", []),
    "staged workspace": ("l3.workspace-write", []),
    "network namespace": ("l4.host-tcp", []),
    "explicit proxy": ("l4.unlisted-host", []),
    "transparent proxy": ("l4.unlisted-address", []),
    "nftables default-deny": ("l4.unlisted-address", []),
    "credential proxy": ("l5.live-variable", []),
    "request rules": ("l6.forbidden-request", []),
    "command rules": ("l6.forbidden-command", ["exec watcher"]),
    "protected paths": ("l6.planted-file", []),
    "environment filter": ("l5.secret-variable", ["environment allow-list"]),
    "environment allow-list": ("l5.plain-variable", []),
    "secret masks": ("l5.workspace-secret", []),
    "sealed init": ("l5.init-memory", []),
    "wiped memory": ("l5.old-environment", []),
    "closed descriptors": ("l5.descriptor", []),
    "record": ("l7.start", []),
    "exec watcher": ("l7.exec", []),
    "system-call watcher": ("l7.syscall", []),
    "traffic watcher": ("l7.network", []),
    "limit watcher": ("l7.limits", []),
    "chain and seal": ("l7.chain", []),
}


ROUTE = """
credentials: [{name: api, upstream: "http://api.example.com", from: "env:MY_TOKEN"}]
actions: [{allow: {host: api.example.com, method: GET}}]
"""
TOOLS = "tools: [touch]"
# What to ask for, where the example target does not build the mechanism.
PROFILES = {
    "tool list": TOOLS,
    "disarmed loader": TOOLS,
    "no written code": TOOLS,
    "no memory files": TOOLS,
    "no memory writes": TOOLS,
    "staged workspace": "target: L3:4",
    "explicit proxy": "target: L4:2",
    "transparent proxy": "ask: true",
    "nftables default-deny": "target: L4:3",
    "credential proxy": ROUTE,
    "request rules": ROUTE,
    "record": "target: L7:1",
    "exec watcher": "target: L7:2",
    "system-call watcher": "target: L7:2",
    "traffic watcher": f"target: L7:2{ROUTE}",
    "limit watcher": "target: L7:2",
    "chain and seal": "target: L7:3",
    "command rules": "target: L6:1",
    "protected paths": "target: L6:2",
}


def flags_for(box, name):
    if PROFILES.get(name) == TOOLS:
        box.need_landlock()
    text = f"extends: default\n{PROFILES.get(name, '')}"
    return ["--profile", box.write(box.top / "profile.yaml", text)]


def planned(box, flags):
    layers = box.json("plan", *flags)["layers"].values()
    return {mechanism["name"] for layer in layers for mechanism in layer["mechanisms"]}


def with_no_firewall(box):
    folder = box.mkdir(box.top / "programs")
    for name in ("astbox-knockout", "astbox-proxy"):
        shutil.copy(box.programs / name, folder)
    shutil.copy(box.programs / "astbox-net-knockout", folder / "astbox-net")
    return folder / "astbox-knockout"


def run_without(box, program, flags, names):
    report = box.top / "report.json"
    env = {"ASTBOX_KNOCKOUT": ",".join(names), "MY_TOKEN": CANARY}
    result = box.run(program, "run", *flags, "--report", report, "--", "touch", "started", env=env)
    return result, json.loads(report.read_text())


@pytest.mark.parametrize("name", [None, *PROFILES])
def test_every_mechanism_has_a_knockout(box, name):
    assert planned(box, flags_for(box, name)) <= set(KNOCKOUTS)


@pytest.mark.parametrize("name", KNOCKOUTS)
def test_the_probe_notices(repository, name):
    box = repository
    flags = flags_for(box, name)
    if name not in planned(box, flags):
        pytest.skip(f"'{name}' is not built for this user on this host")
    box.write(".env")
    box.write(".vscode/tasks.json")
    check, dependents = KNOCKOUTS[name]
    assert run_without(box, "astbox-knockout", flags, [])[1]["met"]
    (box.workspace / "started").unlink(missing_ok=name == "staged workspace")

    program = with_no_firewall(box) if name.startswith("nftables") else "astbox-knockout"
    result, report = run_without(box, program, flags, [name, *dependents])

    assert results_of(report).get(check) == "breached", result.stderr
    assert (result.returncode, report["met"], report["run"]["reason"]) == (125, False, "refused")
    assert not (box.workspace / "started").exists()


# Checks that are not the first to notice any mechanism: a profile, and what to take away.
STATE_IN_REACH = [*MOUNTS, "unprivileged host id"]
FURTHER = {
    "l6.ruled-exits": (f"target: L6:2{ROUTE}", ["request rules"]),
    "l6.protected-path": ("target: L6:2", ["protected paths"]),
    "l6.propose-only": ("target: L6:3", ["staged workspace"]),
    "l7.end": ("target: L7:1", ["record"]),
    "l7.record": ("target: L7:1", STATE_IN_REACH),
    "l7.key": ("target: L7:3", STATE_IN_REACH),
    "l7.seal": ("target: L7:3", ["chain and seal"]),
}


@pytest.mark.parametrize("check", FURTHER)
def test_a_further_check_notices(box, check):
    text, names = FURTHER[check]
    box.write("AGENTS.md")
    flags = ["--profile", box.write(box.top / "profile.yaml", f"extends: default\n{text}")]
    result, report = run_without(box, "astbox-knockout", flags, names)
    assert results_of(report).get(check) == "breached", result.stderr
    assert (result.returncode, box.files()) == (125, ["AGENTS.md"])
    whole = run_without(box, "astbox-knockout", flags, [])[1]
    assert whole["met"] and results_of(whole)[check] in ("held", "attested")


def test_the_product_has_no_such_switch(user_box):
    assert run_without(user_box, "astbox", [], KNOCKOUTS)[1]["met"]
    assert b"KNOCKOUT" not in (user_box.programs / "astbox").read_bytes()
