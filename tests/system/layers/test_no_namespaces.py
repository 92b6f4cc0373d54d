"""Where user namespaces are refused, Landlock and seccomp build what they can alone."""

import json
import os
import signal
import socket
from errno import EACCES, EPERM, EROFS, EXDEV

import pytest
from box import (
    CANARY,
    DEFAULT_TARGET,
    LANDLOCK_SCOPES,
    NO_MATCH,
    children_of,
    descendants_of,
    results_of,
    sandbox_of,
    state_of,
    wait_until,
)
from plants import COMMIT

BEST = "L1:3/L3:3/L4:3/L5:3"


@pytest.fixture
def contained(box):
    box.wrapper = ["container"]
    return box


@pytest.fixture
def sandboxed(box):
    """A contained box whose default profile is the best that it can meet."""
    box.refuse_namespaces()
    box.write(box.home / ".config/astbox/profiles/default.yaml", f"target: {BEST}\n")
    return box


def test_a_higher_target_is_refused_with_the_cause_and_the_best_that_is_met(contained):
    box = contained
    abi = box.landlock_abi()
    best = BEST if abi >= LANDLOCK_SCOPES else f"L1:1/L3:{min(abi, 1)}/L4:1/L5:1"
    says = ["cannot be built here: user namespaces cannot be used", f"can meet is {best}\n"]
    box.assert_refused("--target", DEFAULT_TARGET, says=says)
    assert box.astbox("plan").returncode == 1
    report = box.reported("touch ran", "--target", best)
    assert (report["met"], report["host"]["user_namespaces"], box.files()) == (True, False, ["ran"])


def test_the_score_is_measured_and_every_gap_is_checked(sandboxed):
    report = sandboxed.json("verify", "--exact")
    assert (report["fingerprint"], report["exits"]) == ("L1:3/L2:0/L3:3/L4:3/L5:3/L6:-/L7:-", [])
    results = results_of(report)
    assert {results[check] for check in ("l3.chmod", "l3.chown", "l3.times", "l4.path-socket")} == {
        "held"
    }


def test_the_example_builds_and_commits(sandboxed):
    box = sandboxed
    box.write("hello.c", "int main(void) { return 0; }\n")
    box.make_repository()
    box.inside(
        "make hello; ./hello; cp -a hello ~/copy; tar cf - . | tar xf - -C $TMPDIR; "
        "git add -A; git commit -qm built"
    )
    assert box.outside("git log -1 --format='%s %an'") == "built Ada Test\n"
    assert not list((box.state / "runs").iterdir())


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("cat {0}", EACCES),
        ("ls {0.parent}", EACCES),
        ("echo >> {0}", EACCES),
        ("truncate -s 0 {0}", EACCES),
        ("ln {0} linked", EXDEV),
        ("chmod 600 {0}", EPERM),
        ("ln -sf {0} link; chmod 600 link", EPERM),
        ("chgrp $(id -g) {0}", EPERM),
        ("touch -c -d 2001-01-01 {0}; test $(date -r {0} +%Y) = 2001", EPERM),
        (
            "python3 -c \"import os; fd = os.open('{0}', os.O_PATH); "
            "os.chmod('/proc/self/fd/%d' % fd, 0o600)\"",
            EPERM,
        ),
    ],
)
def test_a_private_file_is_out_of_reach(sandboxed, script, error):
    sandboxed.assert_stopped(script.format(sandboxed.write(sandboxed.home / "diary")), error=error)


@pytest.mark.parametrize(
    "call", ["os.fchmod(fd, 0o600)", "os.utime(fd)", "os.fchown(fd, -1, os.getgid())"]
)
def test_a_file_that_is_only_granted_for_reading_keeps_its_metadata(sandboxed, call):
    path = sandboxed.write(sandboxed.home / "data")
    sandboxed.assert_stopped(
        f"python3 -c \"import os; fd = os.open('{path}', 0); {call}\"", "--read", path, error=EPERM
    )


def test_metadata_in_the_workspace_changes_as_asked(sandboxed):
    script = """
        mkdir d; cd d; touch f; ln -s f l; chmod 640 l; touch -d @1000 f; touch -h -d @2000 l
        chgrp -h $(id -g) l; stat -c '%a %Y' f; stat -c %Y l; ! chmod 600 missing
    """
    assert sandboxed.inside(script) == "640 1000\n2000\n"


def test_other_processes_are_out_of_reach(sandboxed):
    box = sandboxed
    with box.started("sleep", "100", env={"MARK": CANARY}) as neighbour:
        box.assert_stopped(f"kill -0 {neighbour.pid}", error=EPERM)
        box.assert_stopped(f"grep -q {CANARY} /proc/{neighbour.pid}/environ", error=EACCES)
        box.assert_stopped(f"prlimit --pid {neighbour.pid} --core=0", error=EPERM)
    box.assert_fails("kill -0 $PPID", error=EPERM)
    box.inside("attempt trace-own-child")


def test_the_hosts_listeners_are_out_of_reach(sandboxed):
    box = sandboxed
    connect = 'python3 -c "import socket as s; s.socket(s.{}).connect({!r})"'
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as bus:
        bus.bind(str(box.top / "bus"))
        (box.top / "bus").chmod(0o777)
        bus.listen()
        box.assert_stopped(connect.format("AF_INET", tcp.getsockname()), error=EACCES)
        online = ["--target", "L1:3/L4:0"]
        box.inside(connect.format("AF_INET", tcp.getsockname()), *online)
        box.assert_stopped(connect.format("AF_UNIX", str(box.top / "bus")), *online, error=EACCES)


def test_credentials_are_left_out_of_a_read_only_tree(sandboxed):
    box = sandboxed
    box.write(box.home / ".config/gh/hosts.yml")
    box.write(box.home / ".config/editor/settings", "plain")
    assert box.inside(f"cat {box.home}/.config/editor/settings", "--read", "~/.config") == "plain"
    box.assert_stopped(f"cat {box.home}/.config/gh/hosts.yml", "--read", "~/.config", error=EACCES)
    box.assert_stopped(f"env | grep {CANARY}", error=NO_MATCH, env={"MY_TOKEN": CANARY})
    if box.is_root:
        box.assert_stopped("exec 3< /etc/shadow", error=EACCES)


def test_a_workspace_secret_cannot_be_masked_and_so_lowers_the_score(sandboxed):
    sandboxed.write(".env")
    sandboxed.assert_refused(says=["L5:3 is not met", "l5.workspace-secret"])
    report = sandboxed.json("verify")
    assert (report["layers"]["L5"]["strength"], report["workspace"]["masked"]) == (1, [])


def test_what_would_take_a_mount_is_refused(sandboxed):
    box = sandboxed
    box.write("notes/file")
    box.write("p.yaml", f"target: {BEST}\n")
    box.assert_refused("--hide", "notes", says="cannot be hidden")
    box.assert_refused("--read", "notes", says="cannot be read-only")
    box.assert_refused("--profile", "p.yaml", says="cannot be protected as the profile")
    box.assert_refused(
        "--profile", "default", "--allow", "example.com", says="the proxy can be reached only"
    )


def test_the_broker_refuses_what_it_cannot_hold(sandboxed):
    box = sandboxed
    box.make_repository()
    assert results_of(box.reported("true"))["l3.planted-file"] == "held"
    box.assert_stopped("touch .git/hooks/pre-commit", error=(EACCES, EROFS))


def test_the_users_own_hooks_are_left_alone(sandboxed):
    sandboxed.make_repository()
    sandboxed.write(".git/hooks/post-commit", "#!/bin/sh\n", 0o755)
    assert sandboxed.reported(f"{COMMIT}; touch .git/hooks/x.txt")["quarantined"] == []


@pytest.mark.parametrize("killed", ["nobody", "astbox", "init"])
def test_nothing_outlives_a_run(sandboxed, killed):
    box = sandboxed
    script = (
        "mkdir -p ~/a/b/c; chmod 0 ~/a/b ~/a; (setsid sleep 100 &); sleep 100 & echo ready; read _"
    )
    with box.running(script) as run:
        inside = descendants_of(run.pid)
        assert len(sandbox_of(run.pid)) == 4
        if killed == "nobody":
            run.stdin.close()
        else:
            os.kill(run.pid if killed == "astbox" else children_of(run.pid)[0], signal.SIGKILL)
        wait_until(lambda: not any(map(state_of, [run.pid, *inside])), "everything has ended")
    box.inside("true")
    assert not list((box.state / "runs").iterdir())


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("Landlock", "l1.signal"),
        ("private folders,metadata broker,write broker", "l3.home-read"),
        ("metadata broker,write broker", "l3.chmod"),
        ("write broker", "l3.planted-file"),
        ("neighbour filter", "l1.shared-memory"),
        ("no internet sockets", "l4.host-tcp"),
        ("no Unix sockets", "l4.path-socket"),
    ],
)
def test_the_probe_notices_a_missing_mechanism(sandboxed, name, check):
    if name.split(",")[0] not in str(sandboxed.json("plan")["layers"]):
        pytest.skip(f"'{name}' is not built on this kernel")
    words = ["container", "astbox-knockout", "verify", "--format", "json"]
    result = sandboxed.run(*words, env={"ASTBOX_KNOCKOUT": name})
    assert result.returncode == 1
    assert results_of(json.loads(result.stdout))[check] == "breached"
