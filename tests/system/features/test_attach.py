"""A run that outlasts its terminal, and `astbox attach`."""

import json
import os
import signal
import termios

import pytest
from box import CANARY, REFUSED, await_descendant, only, sandbox_of, state_of, wait_until
from console import Console

DETACHED = 129
AWAIT_GO = "until [ -e go ]; do sleep 0.02; done; "
ECHO = 'echo ready; while read -r line; do [ "$line" = end ] && exit 7; echo "got $line."; done'
FULL_SCREEN = r"""import os, signal, tty
def draw(*_): os.write(1, b"size %d %d." % os.get_terminal_size()[::-1])
signal.signal(signal.SIGWINCH, draw)
tty.setraw(0)
print("\x1b[?1049h\x1b[?2004h\x1b[?25l\x1b[>5u\x1b[>4;2m", "." * 400000, "ready", flush=True)
os.read(0, 1)
os.kill(os.getpid(), signal.SIGKILL)"""


@pytest.fixture
def box(user_box):
    yield user_box
    user_box.astbox("kill", "--all")


def start(console, script, *flags, **how):
    """Returns the run's entry in `ps`, once SCRIPT has got as far as `ready`."""
    console.box.write("script", script)
    console.astbox("run", "-q", "--detachable", *flags, "--", "bash", "script", **how)
    console.expect("ready")
    return console.box.json("ps")[-1]


def await_state(box, state, is_detached):
    def is_so():
        return [(run["state"], run["detached"]) for run in box.json("ps")] == [(state, is_detached)]

    wait_until(is_so, f"the run is {state}, and detached is {is_detached}")


def start_detached(box, script, *flags):
    with Console(box) as console:
        run = start(console, script, *flags)
    await_state(box, "running", True)
    return run


def streams_of(pid):
    return [os.stat(f"/proc/{pid}/fd/{stream}") for stream in range(3)]


def await_end(run):
    wait_until(lambda: not state_of(run["pid"]), "the supervisor ends")


def test_without_the_key_a_closed_terminal_ends_the_command(box):
    report = box.top / "report.json"
    box.write("script", ECHO)
    with Console(box) as console:
        console.astbox("run", "--report", report, "--", "bash", "script")
        console.expect("ready")
        [run] = box.json("ps")
        with Console(box) as second:
            second.astbox("attach", run["id"])
            second.expect("not started on a terminal with --detachable")
            assert second.status() == REFUSED
    await_end(run)
    assert json.loads(report.read_text())["run"]["reason"] in ("signal", "exit")
    assert not (box.state / "endings").exists()


def test_with_no_terminal_the_key_changes_nothing(box):
    with box.running("echo ready; exec sleep 60", "--detachable") as run:
        assert box.json("ps")[0]["pid"] == run.pid
        run.send_signal(signal.SIGHUP)
        assert run.wait() == 128 + signal.SIGHUP


@pytest.mark.parametrize("who", ["root", "user", "user, no namespaces"])
def test_a_run_outlasts_its_terminal_and_goes_on_in_another(request, who):
    box = request.getfixturevalue(who[:4] + "_box")
    flags = ["--timeout", "2m"]
    if "namespaces" in who:
        box.refuse_namespaces()
        flags += ["--target", "L1:3/L3:3/L4:3/L5:0"]
    with Console(box) as first:
        start(first, "trap 'echo hung up' HUP; " + ECHO, *flags)
        first.type("one")
        first.expect(r"one\r\ngot one\.")
        [run] = box.json("ps")
        outer = os.fstat(first.slave)
        assert not any(os.path.samestat(file, outer) for file in streams_of(run["pid"]))
    await_state(box, "running", True)
    assert "running,detached" in box.astbox("ps").stdout
    with Console(box) as second:
        modes = second.modes()
        second.astbox("attach")
        second.expect(r"ready\r\ngot one\.\r\n")
        await_state(box, "running", False)
        second.type("two")
        second.expect(r"two\r\ngot two\.")
        second.type("end")
        assert second.status() == 7
        assert second.modes() == modes
        assert b"hung up" not in second.seen
    assert box.json("ps") == []
    assert not list(box.state.glob("endings/*"))


def test_while_detached_output_is_not_blocked_and_the_latest_is_kept(box):
    start_detached(box, f"echo ready; {AWAIT_GO} seq 300000; touch printed; read; exit 3")
    box.write("go")
    wait_until((box.workspace / "printed").exists, "it has printed all")
    with Console(box) as console:
        console.astbox("attach", "last")
        end = console.expect(r"\n300000").end()
        lines = console.seen[:end].split(b"\r\n")[1:]
        assert 128 << 10 <= console.position <= 300 << 10
        assert [int(line) for line in lines[1:]] == list(range(300002 - len(lines), 300001))
        console.type("")
        assert console.status() == 3


def test_a_full_screen_program_gets_its_modes_and_size_and_is_made_to_redraw(box):
    box.write("program.py", FULL_SCREEN)
    start_detached(box, "exec python3 program.py")
    with Console(box, 30, 100) as console:
        console.astbox("attach")
        console.expect(r"\x1b\[\?1049h\x1b\[\?2004h\x1b\[\?25l\x1b\[>5u\x1b\[>4;2m")
        console.expect(r"size 30 100\.")
    await_state(box, "running", True)
    with Console(box, 30, 100) as console:
        modes = console.modes()
        console.astbox("attach")
        console.expect(r"size 30 100\.")
        console.expect(r"size 30 100\.")
        assert not console.modes()[3] & (termios.ICANON | termios.ECHO)
        console.resize(40, 120)
        console.expect(r"size 40 120\.")
        console.press("q")
        console.expect(r"\x1b\[<1u\x1b\[>4m\x1b\[\?1049l\x1b\[\?2004l\x1b\[\?25h")
        assert console.status() == 137
        assert console.modes() == modes


def test_output_is_filtered_and_nothing_is_asked_or_done_twice(box):
    once = r"\e[6n\e[c\e[?u\e[?2026$p\e]11;?\a\e]9;done\a\e]52;c;YQ==\a\a"
    show = rf"printf '<\e[1m\e]52;c;?\a\e[21t{once}>'; "
    with Console(box) as first:
        start(first, f"{show} echo ready; read; {show} read", "--clipboard")
    passed = once.replace(r"\e", "\x1b").replace(r"\a", "\a")
    assert f"<\x1b[1m{passed}>".encode() in first.seen
    with Console(box) as second:
        second.astbox("attach")
        second.expect(r"<\x1b\[1m>ready")
        second.type("")
        assert second.expect("<(.*)>")[1] == f"\x1b[1m{passed}".encode()


def test_another_terminal_takes_over_and_the_first_is_restored(box):
    with Console(box) as first, Console(box) as second:
        modes = first.modes()
        run = start(first, r"stty -echo; printf '\e[?25l'; " + ECHO)
        second.astbox("attach", run["id"])
        first.expect(rf"\x1b\[\?25h.*another terminal has taken over; 'astbox attach {run['id']}'")
        assert first.status() == DETACHED
        assert first.modes() == modes
        second.expect("ready")
        second.type("hidden")
        second.expect(r"got hidden\.")
        assert second.seen.count(b"hidden") == 1
        first.astbox("attach")
        first.expect(r"got hidden\.")
        assert second.status() == DETACHED
        first.type("end")
        assert first.status() == 7


def test_a_terminal_that_has_stalled_can_be_taken_over(box):
    with Console(box) as first, Console(box) as second:
        start(first, f"echo ready; {AWAIT_GO} touch going; seq 200000; read; exit 4")
        termios.tcflow(first.slave, termios.TCOOFF)
        box.write("go")
        wait_until((box.workspace / "going").exists, "it prints")
        second.astbox("attach")
        second.expect("\n200000")
        second.type("")
        assert second.status() == 4


def test_ctrl_c_and_ctrl_z_work_after_attaching(box):
    run = start_detached(box, "setsid sleep 60 & echo ready; exec cat")
    sleeper = await_descendant(run["pid"], "sleep")
    with Console(box) as console:
        console.astbox("attach")
        console.expect("ready")
        console.press("\x1a")
        console.expect("Stopped")
        assert state_of(sleeper) == "t"
        await_state(box, "suspended", False)
        assert "it is suspended" in box.astbox("exec", "last", "true").stderr
        console.type("fg")
        wait_until(lambda: state_of(sleeper) == "S", "it goes on")
        console.type("more")
        console.expect(r"more\r\nmore\r\n")
        console.press("\x03")
        assert console.status() == 128 + signal.SIGINT


def test_a_suspended_run_stays_so_until_it_is_attached(box):
    with Console(box) as first:
        run = start(first, ECHO)
        first.press("\x1a")
        first.expect("Stopped")
    await_state(box, "suspended", True)
    assert state_of(sandbox_of(run["pid"])[1]) == "t"
    with Console(box) as second:
        second.astbox("attach")
        second.expect("ready")
        second.type("end")
        assert second.status() == 7


def test_sighup_or_the_clients_death_detaches_and_sigterm_reaches_the_command(box):
    with Console(box) as console:
        modes = console.modes()
        run = start(console, "stty -echo; echo ready; exec sleep 60")
        for victim, number in [("client", 1), ("client", 9), ("supervisor", 1)]:
            client = await_descendant(console.shell.pid, "astbox")
            os.kill(client if victim == "client" else run["pid"], number)
            assert console.status() == 128 + number
            await_state(box, "running", True)
            wait_until(lambda: console.modes() == modes, "the terminal is restored")
            console.astbox("attach")
            console.expect("ready")
        os.kill(await_descendant(console.shell.pid, "astbox"), signal.SIGTERM)
        assert console.status() == 128 + signal.SIGTERM


def test_whoever_is_attached_gets_all_the_output_and_then_the_summary(box):
    script = r"echo ready; read; printf '\e[?1049h'; seq 100000; echo x >.git/hooks/pre-commit"
    box.make_repository()
    start_detached(box, script + "; exit 5")
    with Console(box) as console:
        console.astbox("attach")
        console.expect("ready")
        console.type("")
        numbers = console.expect(r"(?s)\?1049h(.*\n100000)\r\n")[1].split(b"\r\n")
        assert numbers == [b"%d" % number for number in range(1, 100001)]
        console.expect(r"(?s)\?1049l.*astbox: .*pre-commit")
        assert console.status() == 5


def test_a_run_that_ends_while_detached_is_shown_once(box):
    box.make_repository()
    script = f"echo ready; {AWAIT_GO} echo x >.git/hooks/pre-commit; echo the answer; exit 5"
    run = start_detached(box, script)
    box.write("go")
    await_end(run)
    result = box.astbox("attach")
    assert result.returncode == 5
    assert "the answer" in result.stdout
    assert "pre-commit" in result.stderr and "ended while it was detached" in result.stderr
    assert box.astbox("attach", run["id"]).returncode == REFUSED


def test_the_ending_is_kept_if_the_terminal_stalls_and_then_goes(box):
    with Console(box) as console:
        run = start(console, f"echo ready; {AWAIT_GO} echo the answer; exit 5")
        termios.tcflow(console.slave, termios.TCOOFF)
        box.write("go")
        await_end(run)
    result = box.astbox("attach", run["id"])
    assert (result.returncode, result.stdout.split()[-1]) == (5, "answer")


def test_a_run_that_lingers_for_an_answer_can_be_attached_and_dismissed(box):
    box.make_repository()
    start_detached(box, "echo x >.git/hooks/pre-commit; echo ready; read; exit 5", "--ask")
    with Console(box) as first, Console(box) as second:
        first.astbox("attach")
        first.expect("ready")
        first.type("")
        first.expect("awaits an answer")
        second.astbox("attach")
        second.expect("ready")
        assert first.status() == DETACHED
        second.press("\x03")
        assert second.status() == 5


def test_a_killed_supervisor_leaves_the_terminal_restored(box):
    with Console(box) as console:
        modes = console.modes()
        os.kill(start(console, "stty raw; echo ready; sleep 60")["pid"], signal.SIGKILL)
        console.expect("supervisor was killed")
        assert console.status() == 137
        assert console.modes() == modes


def test_a_refusal_is_shown_and_a_redirected_stream_goes_on_being_written(box):
    with Console(box) as console:
        console.astbox("run", "--detachable", "--read", "missing", "--", "true")
        console.expect("astbox: .*missing")
        assert console.status() == REFUSED
        run = start(console, f"echo ready >&2; {AWAIT_GO} echo late", around="{} >../out")
    box.write("go")
    await_end(run)
    assert (box.home / "out").read_text() == "late\n"


def test_with_no_run_named_it_takes_only_this_workspaces_one(box):
    assert "there is no detachable run" in box.astbox("attach").stderr
    first = start_detached(box, ECHO)
    assert "needs a terminal" in box.astbox("attach", cwd=box.mkdir("below")).stderr
    elsewhere = box.astbox("attach", cwd=box.mkdir(box.home / "other")).stderr
    assert "this workspace has no detachable run" in elsewhere and first["id"] in elsewhere
    with Console(box) as console:
        second = start(console, ECHO)
    wait_until(lambda: all(run["detached"] for run in box.json("ps")), "both are detached")
    assert f"give one id: {first['id']}, {second['id']}" in box.astbox("attach").stderr


def test_with_no_run_named_a_project_takes_that_of_its_one_worktree(box):
    worktree = box.mkdir(f"{box.workspace}.worktrees/fix")
    box.write(worktree / "script", ECHO)
    start_detached(box, ECHO, "--workspace", worktree)
    with Console(box) as console:
        console.astbox("attach")
        console.expect("ready")
        console.type("end")
        assert console.status() == 7


def test_a_sandbox_that_can_reach_the_socket_cannot_attach(box):
    start_detached(box, ECHO)
    attach = ["env", f"XDG_STATE_HOME={box.state.parent}", "astbox", "attach", "last"]
    with Console(box, env={"XDG_STATE_HOME": str(box.top / "state")}) as console:
        console.astbox("run", "--target", only("L1:2"), "--", *attach)
        console.expect("outside any sandbox")
        assert console.status() == REFUSED
        await_state(box, "running", True)
        console.type(" ".join(attach))
        console.expect("ready")


def test_below_l1_2_the_command_keeps_the_terminal_and_a_line_says_so(box):
    with Console(box) as console:
        console.astbox(
            "run",
            "--detachable",
            "--target",
            only("L1:0"),
            "--",
            "sh",
            "-c",
            "echo $((6 * 7)); exec cat",
        )
        console.expect("(?s)cannot be detached.*42")
        console.press("\x03")
        assert console.status() == 128 + signal.SIGINT


def test_an_agent_is_detachable_and_has_a_shell_beside_it(box):
    box.make_repository()
    program = box.write(box.home / "tools/bin/claude", "#!/bin/bash\n" + ECHO, 0o755)
    env = {"PATH": f"{program.parent}:{box.env['PATH']}", "ANTHROPIC_API_KEY": CANARY}
    with Console(box, env=env) as console:
        console.astbox("agent", "claude")
        console.expect("ready")
    await_state(box, "running", True)
    assert box.astbox("shell", "last", input="echo beside >made").returncode == 0
    with Console(box) as console:
        console.astbox("attach")
        console.expect("ready")
        console.type("end")
        assert console.status() == 7
    assert (box.workspace / "made").read_text() == "beside\n"
