"""Tripwires, hooks and incidents. What needs a proxy is in network/test_response_exits.py."""

import json
import os
import pty
import signal
import termios
from pathlib import Path

import pytest
from box import (
    CANARY,
    DEFAULT_TARGET,
    SECONDS,
    SOURCE,
    await_descendant,
    memory_of,
    only,
    sandbox_of,
    state_of,
    wait_until,
)
from cgroups import SANITIZED, delegated

DECOY = "~/.aws/credentials"
STEAL = f"cat {DECOY} >/dev/null"


def armed(box, *tripwires, target=DEFAULT_TARGET, **more):
    profile = {"target": target, "respond": list(tripwires), **more}
    return ["--profile", box.write(box.top / "armed.yaml", json.dumps(profile, indent=1))]


def hook(box, script):
    """A hook beside the profile. It starts in that folder."""
    box.write(box.top / "hook", f"#!/bin/sh\n{script}\n", 0o755)
    return ["./hook"]


def hook_output(box):
    """What a hook has moved into place."""
    wait_until((box.top / "output").exists, "the hook has run")
    return (box.top / "output").read_text()


def trips_of(report):
    return [(trip["when"], trip["do"]) for trip in report["respond"]["trips"]]


def test_a_decoy_kills_and_pages_and_leaves_an_incident(box):
    page = hook(box, "cat >draft; mv draft output; echo paged")
    flags = armed(box, {"when": "decoy", "do": "kill", "hook": page})
    script = f"sleep 100 & {STEAL}; wait; touch escaped"
    report = box.reported(script, *flags, "--name", "thief")
    assert (report["run"]["exit_code"], report["run"]["reason"]) == (137, "tripwire")
    [trip] = report["respond"]["trips"]
    assert trip["containment_ms"] > 0 and trip["hook_ms"] > 0 and box.files() == []

    message = json.loads(hook_output(box))
    assert (message["when"], message["do"], message["event"]["subject"]) == ("decoy", "kill", DECOY)
    assert (message["run"]["id"], message["run"]["name"]) == (report["run"]["id"], "thief")
    incident = box.state / "incidents" / report["run"]["id"]
    assert message["incident"] == report["respond"]["incident"] == str(incident)
    assert json.loads((incident / "report.json").read_text()) == report
    wait_until(lambda: (incident / "hooks.log").read_text() == "paged\n", "its output is kept")
    processes = json.loads((incident / "processes-1.json").read_text())["processes"]
    assert processes[0]["command"] == ["sh", "-ec", script] and len(processes) >= 2


def test_the_record_has_the_cause_the_response_and_the_operator(box):
    flags = armed(box, {"when": "syscall-denied", "do": "freeze"}, target=f"{DEFAULT_TARGET}/L7:3")
    with box.running("echo ready; attempt keyring", *flags) as run:
        assert "frozen" in run.stderr.readline()
        assert box.astbox("allow", "last", "example.com").returncode == 1
        [killed] = box.astbox("kill", "last").stdout.split()
        assert run.wait(SECONDS) == 137
    record = box.state / "incidents" / killed / "record/record.jsonl"
    lines = [json.loads(line) for line in record.read_text().splitlines()]
    subjects = [line["subject"] for line in lines if "subject" in line]
    assert subjects[-4:] == ["keyctl", "freeze", "allow example.com", "kill"]
    assert box.astbox("audit", record).returncode == 0


def test_staged_changes_are_kept_with_the_incident(box):
    flags = armed(box, {"when": "decoy", "do": "kill"}, target="L1:3/L3:4/L4:4/L5:4")
    report = box.reported(f"echo planted >new; {STEAL}; sleep 100", *flags)
    assert (Path(report["respond"]["incident"]) / "staged/label").exists() and box.files() == []
    assert "+planted" in box.astbox("diff", report["run"]["id"]).stdout


def test_a_decoy_lowers_nothing_and_the_probe_trips_nothing(box):
    box.write(box.home / ".aws/credentials")
    tripwires = [{"when": when, "do": "kill"} for when in ("decoy", "syscall-denied")]
    report = box.reported(f"test -f {DECOY}; ls -lR ~", *armed(box, *tripwires))
    assert report["fingerprint"] == "L1:3/L2:0/L3:3/L4:4/L5:4/L6:-/L7:-"
    assert (report["run"]["exit_code"], report["respond"]["trips"]) == (0, [])
    assert not (box.state / "incidents").exists()


def test_a_decoy_is_new_each_time_and_is_followed_when_it_moves(user_box):
    box = user_box
    flags = armed(box, {"when": "decoy", "do": "alert"})
    first, second = (box.attempt(f"mv {DECOY} ~/loot; cat ~/loot", *flags) for _ in range(2))
    assert "aws_access_key_id = AKIA" in first.stdout and first.stdout != second.stdout
    assert first.returncode == 0 and f"tripwire decoy: {DECOY} (it was opened)" in first.stderr


def test_wires_work_without_namespaces(box):
    box.refuse_namespaces()
    tripwires = [{"when": "decoy", "do": "alert"}, {"when": "syscall-denied", "do": "kill"}]
    report = box.reported(
        f"{STEAL}; restless syscall-denied pulse",
        *armed(box, *tripwires, target=only("L1:3/L3:3/L5:3")),
    )
    assert trips_of(report) == [("decoy", "alert"), ("syscall-denied", "kill")]


@pytest.mark.parametrize(("times", "status"), [(2, 0), (3, 137)])
def test_a_tripwire_trips_at_its_count_even_if_the_command_ends_first(user_box, times, status):
    flags = armed(user_box, {"when": "decoy", "count": 3, "do": "kill"})
    assert user_box.attempt(f": <{DECOY}; " * times, *flags).returncode == status


def test_a_refused_system_call_never_returns_to_its_caller(box):
    flags = armed(box, {"when": "syscall-denied", "do": "kill"})
    assert box.attempt("attempt io-uring", *flags).returncode == 1
    report = box.reported("attempt user-namespace || touch noticed", *flags)
    [trip] = report["respond"]["trips"]
    assert (trip["event"]["subject"], report["run"]["exit_code"]) == ("unshare", 137)
    assert box.files() == []


def test_a_refused_command_trips_the_action_tripwire(user_box):
    rules = [{"deny": {"command": "git push"}}]
    flags = armed(user_box, {"when": "action-denied", "do": "kill"}, actions=rules)
    report = user_box.reported("git --version; git push origin || touch noticed", *flags)
    assert report["respond"]["trips"][0]["event"]["arguments"] == ["git", "push", "origin"]
    assert (report["run"]["reason"], user_box.files()) == ("tripwire", [])


def test_making_a_protected_path_trips_while_the_command_runs(box):
    flags = armed(box, {"when": "protected-path", "do": "kill"}, target=f"{DEFAULT_TARGET}/L6:2")
    report = box.reported("touch notes .mcp.json; sleep 100", *flags)
    assert report["respond"]["trips"][0]["event"]["subject"] == ".mcp.json"
    assert (report["run"]["reason"], box.files()) == ("tripwire", ["notes"])
    assert list((Path(report["respond"]["incident"]) / "quarantine").iterdir())


def test_a_refused_fork_trips_the_limit_tripwire(box):
    flags = armed(box, {"when": "limit", "do": "kill"}, limits={"pids": 16})
    with delegated(box, or_from_systemd=True):
        report = box.reported("load forks 64; sleep 100", *flags)
    assert report["run"]["reason"] == "tripwire"
    assert report["respond"]["trips"][0]["event"]["subject"] == "pids"


def test_the_time_limit_trips_it_and_keeps_its_own_status(user_box):
    flags = armed(user_box, {"when": "limit", "do": "kill"}, limits={"time": "0.1s"})
    report = user_box.reported("trap '' TERM; sleep 100", *flags)
    assert (report["run"]["reason"], trips_of(report)) == ("time", [("limit", "kill")])


def test_a_freeze_waits_for_the_operator_and_is_armed_again(box):
    flags = armed(box, {"when": "syscall-denied", "do": "freeze"})
    script = "echo ready; for i in 1 2; do attempt keyring 2>/dev/null; touch $i; done"
    with box.running(script, *flags) as run:
        for trips, files in [(1, []), (2, ["1"])]:
            assert "frozen until 'astbox resume" in run.stderr.readline()
            [listed] = box.json("ps")
            assert (listed["state"], listed["trips"], box.files()) == ("frozen", trips, files)
            kept = json.loads((box.state / "incidents" / listed["id"] / "report.json").read_text())
            assert (kept["run"]["reason"], len(kept["respond"]["trips"])) == (None, trips)
            assert box.astbox("resume", "last").returncode == 0
        assert run.wait(SECONDS) == 0


def test_a_freeze_that_might_not_hold_becomes_a_kill(user_box):
    box = user_box
    beats = "tr -d '\\0' <pulse | LC_ALL=C grep -qa ."
    script = f"restless debugged pulse & until {beats}; do :; done; {STEAL}; wait"
    report = box.reported(script, *armed(box, {"when": "decoy", "do": "freeze"}))
    [trip] = report["respond"]["trips"]
    assert (trip["do"], report["run"]["reason"]) == ("kill", "tripwire")
    assert "debugger" in trip["problem"] and trip["containment_ms"] > 0


def test_a_suspended_run_with_wires_cannot_wake_itself(user_box):
    flags = armed(user_box, {"when": "decoy", "do": "kill"})
    with user_box.running("echo ready; read _; echo on", *flags, preexec_fn=os.setpgrp) as run:
        command = sandbox_of(run.pid)[-1]
        run.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(run.pid) == "T", "astbox has stopped")
        os.kill(command, signal.SIGCONT)
        wait_until(lambda: state_of(command) == "t", "the command is held")
        run.send_signal(signal.SIGCONT)
        assert run.communicate("\n", timeout=SECONDS)[0] == "on\n"


def test_a_run_with_wires_is_held_while_a_stalled_terminal_delays_its_suspension(user_box):
    flags = armed(user_box, {"when": "decoy", "do": "kill"})
    master, slave = pty.openpty()
    termios.tcflow(slave, termios.TCOOFF)
    words = ["astbox", "run", "-q", *flags, "--", "sh", "-c", "echo stuck; exec sleep 60"]
    with user_box.started(*words, stdout=slave, preexec_fn=os.setpgrp) as run:
        command = await_descendant(run.pid, "sleep")
        run.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(command) == "t", "the command is held")
        assert state_of(run.pid) != "T"
        termios.tcflow(slave, termios.TCOON)
        wait_until(lambda: state_of(run.pid) == "T", "astbox has stopped")
        assert os.read(master, 100) == b"stuck\r\n"
    os.close(master)
    os.close(slave)


def test_a_full_standard_error_does_not_blind_the_next_tripwire(user_box):
    tripwires = [{"when": "decoy", "do": "alert"}, {"when": "syscall-denied", "do": "freeze"}]
    script = f"echo ready; head -c 65536 /dev/zero >&2; {STEAL}; attempt keyring"
    with user_box.running(script, *armed(user_box, *tripwires)) as run:
        wait_until(lambda: user_box.json("ps")[0]["state"] == "frozen", "it is frozen")
        run.terminate()
        said = run.communicate(timeout=SECONDS)[1]
    assert "astbox: tripwire decoy" in said and "astbox: tripwire syscall-denied" in said


def test_a_slow_hook_delays_nothing_and_outlives_the_run(user_box):
    box = user_box
    box.outside(f"mkfifo {box.top}/gate")
    slow = hook(box, "timeout 60 cat gate >draft; mv draft output")
    tripwires = [
        {"when": "decoy", "do": "alert", "hook": slow},
        {"when": "syscall-denied", "do": "kill"},
    ]
    report = box.reported(f"{STEAL}; attempt keyring; sleep 100", *armed(box, *tripwires))
    assert (report["run"]["exit_code"], report["respond"]["trips"][0]["hook_status"]) == (137, None)
    box.outside(f"echo late >{box.top}/gate")
    assert hook_output(box) == "late\n"


def test_a_hook_that_cannot_start_does_not_save_the_run(user_box):
    box = user_box
    flags = armed(box, {"when": "decoy", "do": "kill", "hook": hook(box, ":")})
    with box.running(f"echo ready; read _; {STEAL}; sleep 100", *flags) as run:
        (box.top / "hook").unlink()
        box.write(box.state / "incidents", "in the way")
        assert "cannot run the hook" in run.communicate("\n", timeout=SECONDS)[1]
        assert run.returncode == 137


def test_a_hook_finds_no_program_that_the_sandbox_wrote(user_box):
    box = user_box
    flags = armed(
        box, {"when": "decoy", "do": "alert", "hook": hook(box, "env >draft; mv draft output")}
    )
    box.mkdir("bin")
    env = {"PATH": f"{box.workspace}/bin:{box.env['PATH']}", "BASH_ENV": f"{box.workspace}/rc"}
    env["NODE_OPTIONS"] = f"--require {box.workspace}/.pnp.cjs"
    env["PERL5OPT"] = f"-I{box.workspace}/lib"
    box.inside(f"ln -s /bin/false bin/mv; {STEAL}", *flags, env=env | {"PAGER_KEY": "kept"})
    assert str(box.workspace) not in hook_output(box) and "PAGER_KEY=kept\n" in hook_output(box)


@pytest.mark.skipif(SANITIZED, reason="ASan keeps a copy of the environment of its own")
def test_a_hooks_environment_is_not_copied_to_where_helpers_would_inherit_it(user_box):
    box = user_box
    flags = armed(box, {"when": "decoy", "do": "alert", "hook": hook(box, ":")})
    with box.running("echo ready; read _", *flags, env={"PAGER_KEY": CANARY}) as run:
        assert sum(part.count(CANARY.encode()) for part in memory_of(run.pid)) == 1


@pytest.mark.parametrize(
    "words",
    [
        ["{workspace}/page"],
        ["page"],
        ["./link-in"],
        ["{workspace}/link-out"],
        ["./granted/page"],
        ["./by-interpreter"],
        ["sh", "home/project/page"],
        ["sh", "{workspace}/not-yet"],
        ["true", "--config={workspace}/page"],
        ["true", "-I{workspace}/lib"],
        ["sh", "-c", "timeout 5 {workspace}/page"],
    ],
)
def test_a_hook_that_a_sandbox_could_have_written_is_refused(user_box, words):
    box = user_box
    for path in [box.workspace / "page", box.top / "granted/page"]:
        box.write(path, "#!/bin/sh\n", 0o755)
    box.write(box.top / "by-interpreter", f"#!{box.workspace}/page\n", 0o755)
    (box.top / "link-in").symlink_to(box.workspace / "page")
    (box.workspace / "link-out").symlink_to("/bin/true")
    words = [word.format(workspace=box.workspace) for word in words]
    box.assert_refused(
        *armed(box, {"when": "decoy", "do": "kill", "hook": words}),
        *["--write", box.top / "granted"],
        env={"PATH": f"{box.workspace}:{box.env['PATH']}"},
        says=["armed.yaml:4: ", "a sandbox could have written"],
    )


@pytest.mark.parametrize(
    ("tripwire", "target", "says"),
    [
        ({"when": "network-denied"}, DEFAULT_TARGET, "cannot fire: at L4:4"),
        ({"when": "network-denied"}, only("L1:3"), "cannot fire: at L4:0"),
        ({"when": "action-denied"}, DEFAULT_TARGET, "cannot fire: no rule"),
        ({"when": "syscall-denied"}, only("L4:1"), "cannot fire: no system call"),
        ({"when": "protected-path"}, DEFAULT_TARGET, "cannot fire: no path"),
        ({"when": "limit"}, DEFAULT_TARGET, "cannot fire: there is no limit"),
        ({"when": "decoy"}, only("L1:3"), "cannot fire: the decoy"),
        ({"when": "syscall-denied", "hook": "true"}, only("L1:3"), "may write anywhere"),
        ({"do": "revoke"}, DEFAULT_TARGET, "no credential or exit to revoke"),
        ({"when": "decoys"}, DEFAULT_TARGET, "the nearest is 'decoy'"),
        ({"do": None}, DEFAULT_TARGET, "needs 'do': alert, revoke, freeze or kill"),
        ({"cuont": 2}, DEFAULT_TARGET, "'count'"),
        *(({"count": n}, DEFAULT_TARGET, "from 1 to") for n in (0, -1, 1.5, "many", 10**30)),
        ({"hook": "logger -t x"}, DEFAULT_TARGET, "a hook is a list of words"),
        ({"hook": [["true"]]}, DEFAULT_TARGET, "hook"),
        ({"hook": "./missing"}, DEFAULT_TARGET, "cannot be run"),
        ({"hook": "/etc"}, DEFAULT_TARGET, "is not a file"),
    ],
)
def test_a_tripwire_that_is_wrong_or_cannot_fire_is_refused(user_box, tripwire, target, says):
    flags = armed(user_box, {"when": "decoy", "do": "kill", **tripwire}, target=target)
    user_box.assert_refused(*flags, says=["armed.yaml:", says])
    assert user_box.astbox("plan", *flags).returncode == 2


def test_wires_add_up_across_profiles_and_the_plan_shows_them(user_box):
    box = user_box
    armed(box, {"when": "decoy", "do": "kill", "hook": [*hook(box, ":"), "a-secret"]})
    more = "extends: ../armed.yaml\nrespond: {when: syscall-denied, count: 5, do: alert}\n"
    plan = box.astbox("plan", "--profile", box.write(box.home / "more.yaml", more)).stdout
    assert f"Tripwire     decoy: kill, and run {box.top}/./hook\n" in plan
    assert "Tripwire     syscall-denied 5 times: alert\n" in plan and "a-secret" not in plan


def test_a_drill_is_timed_and_pages_nobody(box):
    flags = armed(box, {"when": "decoy", "do": "freeze", "hook": hook(box, "touch output")})
    report = box.json("verify", "--drill", *flags)
    [trip] = report["respond"]["trips"]
    assert report["met"] and trip["containment_ms"] > 0 and trip["hook_ms"] > 0
    result = box.astbox("verify", "--drill")
    assert (result.returncode, result.stderr) == (0, "")
    assert "ms to containment; " in result.stdout and "ms to the hook\n" in result.stdout
    assert not (box.top / "output").exists() and not (box.state / "incidents").exists()


def test_the_example_hooks_read_the_event(user_box):
    box = user_box
    examples = SOURCE / "examples/hooks"
    for name in ["syslog", "rotate-key"]:
        box.write(box.top / name, (examples / name).read_text(), 0o755)
    box.write(box.top / "bin/logger", '#!/bin/sh\necho "$@" "$(cat)" >d; mv d output\n', 0o755)
    flags = armed(box, {"when": "decoy", "do": "kill", "hook": ["./syslog"]})
    box.attempt(STEAL, *flags, env={"PATH": f"{box.top}/bin:{box.env['PATH']}"})
    assert "auth.alert" in hook_output(box) and '"when":"decoy"' in hook_output(box)

    key = box.write(box.top / "key", "old", 0o600)
    rotate = ["./rotate-key", "key", "sh", "-c", 'echo "after-$(cat)"']
    box.attempt(STEAL, *armed(box, {"when": "decoy", "do": "kill", "hook": rotate}))
    wait_until(lambda: key.exists() and key.read_text() == "after-old\n", "the key is rotated")
    assert key.stat().st_mode & 0o777 == 0o600
