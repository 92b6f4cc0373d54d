"""A secret that the host adds or replaces during a run is masked, and the report stays true."""

import os
import random
import signal

import planted
import pytest
from box import CANARY, read_about, results_of
from monitored import monitor_stopped, shell_in

TOKEN = planted.token(random.Random(2))
KEY = planted.block("PRIVATE KEY", planted.word(random.Random(3), 64))

# Loads a filter that allows everything and has a listener, which the waiting parent keeps.
LISTEN = """
import ctypes, platform, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
program = struct.pack("HP", 1, ctypes.addressof(allow))
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.syscall({"x86_64": 317, "aarch64": 277}[platform.machine()], 1, 8, program) > 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [(".env.local", CANARY), ("src/notes", TOKEN), ("src/old", KEY)],
    ids=["by name", "by content", "in place"],
)
def test_a_new_secret_is_masked(repository, name, content):
    box = repository
    box.write("src/old", "plain")
    with shell_in(box) as shell:
        path = box.write(name, content)
        shell.await_mask(name)
        assert shell.run(f"cat {name}") == ""
        shell.run("git add -A")
        assert shell.finish() == 4
    assert shell.report["workspace"]["masked"] == [str(path)]
    assert f"{path} appeared during the run, and was masked" in shell.said
    assert name not in box.outside("git ls-files").split()
    assert path.read_text() == content


@pytest.mark.parametrize(("name", "flags"), [(".env", []), ("private", ["--hide", "private"])])
def test_a_replaced_file_is_masked_again(box, name, flags):
    path = box.write(name, "old")
    with shell_in(box, *flags) as shell:
        shell.run(f"echo mine > {name}")
        for _ in range(3):
            box.write(box.home / "new").replace(path)
            shell.await_mask(name)
            assert shell.run(f"cat {name}") == ""
        assert shell.finish() == 4
    assert "visible from then on" not in shell.said


def test_a_new_file_that_a_pattern_hides_is_masked(box):
    box.mkdir("a/b")
    with shell_in(box, "--hide", "**/*.tbl") as shell:
        box.write("a/b/new.tbl")
        shell.await_mask("a/b/new.tbl")
        assert shell.run("cat a/b/new.tbl; echo mine > own.tbl") == ""
        shell.catch_up()
        assert shell.run("cat own.tbl") == "mine\n"


@pytest.mark.parametrize(
    "line",
    ["cat .env.local", "mv .env.local x; cat x", "cat .env.local; rm .env.local", "HOLD"],
)
@pytest.mark.parametrize("flags", [[], ["-t", "L3:4/L7:3"]])
def test_a_secret_that_was_opened_first_lowers_the_report(box, line, flags):
    with shell_in(box, *flags) as shell:
        with monitor_stopped(shell):
            box.write(".env.local")
            if line == "HOLD":
                shell.process.stdin.write("exec 3<.env.local\n")
            assert shell.run("cat <&3" if line == "HOLD" else line) == CANARY
        shell.catch_up()
        assert shell.finish() == 1
    assert "opened while it had no mask" in shell.said
    assert shell.report["met"] is False
    assert results_of(shell.report)["l5.new-secret"] in ("breached", "inconclusive")
    if flags:
        assert box.astbox("audit", "last").returncode == 0


def test_a_secret_in_a_new_directory_is_masked(box):
    with shell_in(box) as shell:
        with monitor_stopped(shell):
            box.write("a/b/.env")
            assert shell.run("cat a/b/.env") == CANARY
        shell.await_mask("a/b/.env")
        assert shell.run("cat a/b/.env") == ""
        assert shell.finish() == 1


def test_a_new_secret_in_a_toolchain_is_masked(box):
    box.env["PATH"] += f":{box.mkdir(box.home / 'scripts')}"
    with shell_in(box) as shell:
        shell.await_mask(box.write(box.home / "scripts/.env"))
        assert shell.run("cat ~/scripts/.env") == ""
        assert shell.finish() == 1
    assert results_of(shell.report)["l5.new-secret"] == "inconclusive"


def test_a_flood_of_events_hides_no_secret(user_box):
    box = user_box
    box.outside("touch a b")
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        count = int(limit.read())
    with shell_in(box) as shell:
        with monitor_stopped(shell):
            shell.run(f"for i in $(seq {count}); do : <a; : <b; done; echo mine > own.env")
            box.write(".env")
            assert shell.run("cat .env") == CANARY
        shell.await_mask(".env")
        assert shell.run("cat own.env") == "mine\n"
        assert shell.finish() == 1


def test_the_commands_own_secrets_are_left_alone(repository):
    box = repository
    box.write(".env.example", "A=1\n")
    box.write("log", "")
    script = (
        f"cp .env.example .env; mkdir -p k/l; echo {TOKEN} > k/l/t; mv k/l k/m; "
        f"echo x > t; mv t a.env; ln -s .env.example b.env; ln .env.example c.env; mkfifo f; "
        "python3 -c 'import socket as s; s.socket(s.AF_UNIX).bind(\"s\")'; "
        "exec 3>open; echo x >&3; mv open d.env; echo x >&3; "
        f"mkdir n; exec 3>n/slow 4>>log; sleep 2; echo {TOKEN} >&3; echo {TOKEN} >&4"
    )
    with shell_in(box) as shell:
        assert shell.run(script) == ""
        shell.catch_up()
        own = [
            ".env",
            ".env.example",
            "k/m/t",
            "a.env",
            "c.env",
            "d.env",
            "f",
            "s",
            "n/slow",
            "log",
        ]
        assert [name for name in own if shell.mounts_at(name)] == []
        assert shell.finish() == 4


@pytest.mark.parametrize("line", ["echo A= > .env", "exec 3>.env; rm .env"])
def test_the_host_can_put_a_secret_in_a_file_that_the_command_wrote(box, line):
    with shell_in(box) as shell:
        shell.run(line)
        shell.catch_up()
        box.write(".env")
        shell.await_mask(".env")


def test_a_checkout_or_an_install_on_the_host_masks_nothing(repository):
    box = repository
    box.outside("git switch -qc other")
    box.write("fixtures/tls/server.key", KEY)
    box.write("app/.env", "PORT=1\n")
    box.outside("git add -A; git commit -qm fixtures; git switch -q main")
    with shell_in(box) as shell:
        box.outside("git switch -q other")
        box.mkdir("node_modules")
        box.write("node_modules/p/key.pem", planted.block("PRIVATE KEY", "A1" * 32))
        box.write("node_modules/p/package.json", "{}")
        shell.catch_up()
        assert shell.run("cat fixtures/tls/server.key app/.env") == KEY + "PORT=1\n"
        assert shell.finish() == 4


def test_a_token_that_is_added_to_gits_configuration_is_masked(repository):
    box = repository
    with shell_in(box) as shell:
        box.outside(f"git remote add origin https://me:{CANARY}@git.example.com/x")
        shell.catch_up()
        assert CANARY not in shell.run("cat .git/config")
        assert shell.run("git log --format=%s") == "first\n"


def test_an_editors_save_lowers_nothing(box):
    box.write(".env")
    with shell_in(box) as shell:
        box.outside(f"for i in $(seq 20); do echo {TOKEN} > .env.tmp; mv .env.tmp .env; done")
        shell.catch_up()
        assert shell.run("cat .env") == ""
        assert shell.finish() == 4


def test_a_builds_copy_of_committed_source_is_not_masked(box):
    box.write("key.js", TOKEN)
    box.make_repository()
    with shell_in(box) as shell:
        box.write("dist/bundle.js", f"use('{TOKEN}')")
        shell.catch_up()
        assert shell.mounts_at("dist/bundle.js") == 0


def test_a_masked_file_that_the_host_commits_stays_as_committed(repository):
    box = repository
    with shell_in(box) as shell:
        box.write("test_auth.py", TOKEN)
        shell.await_mask("test_auth.py")
        box.outside("git add -A; git commit -qm tests; echo more >> test_auth.py")
        assert shell.run("echo two > file; git commit -qam second") == ""
        shell.finish()
    assert box.outside("git show HEAD:test_auth.py; git status -s") == f"{TOKEN} M test_auth.py\n"


def test_what_a_link_leads_to_is_masked_once_it_is_filled_in(box):
    box.write("config/dev", "")
    box.outside("ln -s config/dev .env")
    with shell_in(box) as shell:
        box.write("config/dev")
        shell.await_mask("config/dev")


def test_a_workspace_that_is_moved_lowers_the_report(box):
    with shell_in(box) as shell:
        moved = box.workspace.rename(box.home / "moved")
        box.write(moved / ".env")
        assert shell.finish() == 1
    assert "was moved during the run" in shell.said


def test_a_new_fifo_is_masked(box):
    with shell_in(box) as shell:
        box.outside("mkfifo pipe")
        shell.await_mask("pipe")


def test_without_mounts_a_read_is_still_reported(user_box):
    box = user_box
    box.refuse_namespaces()
    for line, level in [("echo mine > own.env; cat own.env; rm own.env", 3), ("cat .env", 1)]:
        with shell_in(box, "-t", "L4:3/L5:3") as shell:
            path = box.write(".env")
            shell.run(line)
            assert shell.finish() == level
        path.unlink()


@pytest.mark.parametrize("limit", ["max_inotify_instances", "max_inotify_watches"])
def test_without_inotify_the_monitor_searches_again(user_box, limit):
    """The limit is that of a user namespace of the test's own."""
    box = user_box
    script = f'echo 0 > /proc/sys/user/{limit}; exec unshare --map-user=7 --map-group=7 "$@"'
    box.wrapper = ["unshare", "-Ur", "sh", "-ec", script, "-"]
    with shell_in(box) as shell:
        shell.run("echo mine > own.env")
        box.write(".env")
        shell.await_mask(".env")
        assert shell.run("cat .env own.env") == "mine\n"
        assert shell.finish() == 1
    assert results_of(shell.report)["l5.new-secret"] == "inconclusive"


def test_under_another_seccomp_listener_only_a_run_that_needs_no_broker_starts(user_box):
    box = user_box
    box.wrapper = ["python3", box.write(box.top / "listen.py", LISTEN)]
    box.assert_refused(says="the kernel allows one seccomp listener")
    box.inside("touch staged", "--target", "L3:4")
    with shell_in(box, "--read", ".") as shell:
        box.write(".env")
        shell.await_mask(".env")


def test_the_run_ends_if_the_monitor_dies(box):
    with shell_in(box) as shell:
        os.kill(shell.monitor, signal.SIGKILL)
        assert shell.process.wait(60) == 137
        assert "the monitor of secrets has died" in shell.process.stderr.read()


def test_the_monitor_is_confined(box):
    with shell_in(box) as shell:
        status = read_about(shell.monitor, "status")
    assert "NoNewPrivs:\t1" in status
    assert "Seccomp:\t2" in status
