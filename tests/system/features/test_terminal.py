"""The command's own terminal, as a person at a keyboard meets it."""

import os
import pty
import shutil
import signal
import termios
import tty
from contextlib import suppress

import pytest
from box import await_descendant, children_of, descendants_of, sandbox_of, state_of, wait_until
from pane import BASH, opened

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")

DASH = ("env", "PS1=outer> ", "dash", "-i")  # It repairs nothing after a job.
FULL_SCREEN = r"stty raw -echo; printf '\e[?1049h\e[?25l\e[?1000hready'; exec sleep 60"
AWAIT_GO = "echo ready; until [ -e go ]; do sleep 0.02; done; "


@pytest.fixture(params=["root", "user", "root, no namespaces", "user, no namespaces"])
def anywhere(request):
    box = request.getfixturevalue(request.param[:4] + "_box")
    if "namespaces" in request.param:
        box.refuse_namespaces()
        box.write(
            box.home / ".config/astbox/profiles/default.yaml", "target: L1:3/L3:3/L4:3/L5:0\n"
        )
    with opened(box, *BASH) as pane:
        yield pane


@pytest.fixture
def pane(user_box):
    with opened(user_box, *BASH) as pane:
        yield pane


@pytest.fixture
def bare_pane(user_box):
    with opened(user_box, *DASH) as pane:
        yield pane


def test_the_command_has_a_terminal_of_its_own_and_never_the_callers(anywhere):
    pane = anywhere
    pane.start(
        "echo name=$(tty); echo a >/dev/tty; echo b >/dev/stdout; read x </dev/tty; echo $x$x"
    )
    pane.expect(r"name=/dev/pts/\d+\na\nb$")
    outer = os.stat(pane.tty)
    inside = sandbox_of(pane.process("astbox"))
    for pid in inside if os.getuid() == 0 else inside[1:]:
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with suppress(FileNotFoundError):  # The shell is still busy with its redirections.
                assert not os.path.samestat(os.stat(f"/proc/{pid}/fd/{fd}"), outer)
    pane.type("hi")
    pane.expect(r"^b\nhi\nhihi$")
    assert pane.status() == 0


def test_a_shell_inside_has_job_control(anywhere):
    pane = anywhere
    pane.start("PS1='inner> ' exec bash --norc")
    pane.expect("^inner>")
    pane.type("sh -c 'echo started; while read x; do echo got $x; done'")
    pane.expect("^started")
    pane.press("C-z")
    pane.expect(r"Stopped.*\ninner>")
    pane.type("fg")
    pane.expect(r"fg\nsh -c")
    pane.type("more")
    pane.expect("^got more")
    pane.press("C-c")
    pane.expect(r"\^C\ninner>")
    pane.type("exit 7")
    assert pane.status() == 7


def test_ctrl_z_stops_everything_and_fg_brings_back_the_modes(anywhere):
    pane = anywhere
    pane.start("setsid sleep 60 & stty -echo; echo ready; read x; echo got $x")
    pane.expect("^ready")
    sleeper = pane.process("sleep")
    pane.press("C-z")
    pane.expect(r"Stopped.*\nouter>")
    wait_until(lambda: state_of(sleeper) == "t", "the whole sandbox has stopped")
    pane.type("fg")
    wait_until(lambda: state_of(sleeper) == "S", "it goes on")
    pane.type("unseen")
    pane.expect("^got unseen")
    assert pane.text().count("unseen") == 1


def test_a_resize_reaches_the_command(pane):
    pane.start("trap 'stty size' WINCH; stty size; while :; do sleep 0.02; done")
    pane.expect("^50 200")
    pane.tmux("resize-window", "-x", "120", "-y", "33")
    pane.expect("^33 120")


def test_ctrl_c_in_a_repl_interrupts_only_the_statement(pane):
    pane.start("exec python3 -q")
    pane.expect("^>>>")
    pane.type("import time; print('a' * 3); [time.sleep(0.1) for _ in range(600)]")
    pane.expect("^aaa")
    pane.press("C-c")
    pane.expect(r"KeyboardInterrupt\n>>>")
    pane.type("exit(3)")
    assert pane.status() == 3


def test_lines_are_edited_and_ended_as_usual(pane):
    pane.start("stty sane; echo ready; tr a-z A-Z; echo ended")
    pane.expect("^ready")
    pane.press("wrong", "C-u", "onx", "BSpace", "e", "Enter", "two", "C-d", "C-d")
    pane.expect(r"^ready\none *\n(ONE\ntwo|twoONE\n)TWOended")


def test_a_password_is_not_shown_and_a_single_key_is_shown_once(pane):
    pane.start('read -sp "word: " a; read -n1 -p "key: " b; echo; echo "got ${#a} $b"')
    pane.expect("^word:")
    pane.type("secret")
    pane.expect("key:")
    pane.press("y")
    pane.expect(r"^word: key: y\ngot 6 y")


def test_a_long_paste_arrives_whole(pane):
    text = "".join(f"{number}\t{'é' * 200}\n" for number in range(200))
    pane.start('echo ready; while IFS= read -r line; do echo "$line"; done > pasted')
    pane.expect("^ready")
    pane.tmux("load-buffer", pane.box.write("text", text + "\x04"), ";", "paste-buffer")
    assert pane.status() == 0
    assert (pane.box.workspace / "pasted").read_text() == text


@pytest.mark.skipif(not shutil.which("script"), reason="script is not installed")
def test_a_terminal_that_is_copied_from_the_commands_works(pane):
    pane.start("""exec script -qec 'echo ready; read x; echo got $x; exec sleep 60' /dev/null""")
    pane.expect("^ready")
    pane.type("nested")
    pane.expect(r"^nested\ngot nested")
    pane.process("sleep")
    pane.press("C-c")
    assert pane.status() == 130


def test_a_moved_interrupt_key_signals_the_command_and_not_the_caller(pane):
    script = "trap 'exit 9' INT; stty -icanon intr x; echo ready; sleep 60"
    pane.start(script, around="dash -c '{}; echo survived $?'")
    pane.expect("^ready")
    assert pane.modes()[tty.CC][termios.VINTR] == b"\0"
    pane.process("sleep")
    pane.press("x")
    pane.expect("survived 9")


def test_a_script_that_started_a_shell_is_spared_its_signals(pane):
    pane.start("PS1='inner> ' exec dash -i", around="dash -c '{}; read x; echo survived $x'")
    pane.expect("^inner>")
    pane.type("sleep 60")
    pane.process("sleep")
    astbox = pane.process("astbox")
    wait_until(lambda: os.getpgid(astbox) == astbox, "astbox has the terminal to itself")
    pane.press("C-c")
    pane.expect(r"\^C\ninner>")
    pane.type("exit")
    wait_until(lambda: not state_of(astbox), "the run has ended")
    pane.type("whole")
    pane.expect("survived whole")


@pytest.mark.skipif(not shutil.which("vim"), reason="vim is not installed")
def test_an_editor_is_suspended_resumed_and_saves(pane):
    pane.start("exec vim -u NONE -N note", around="dash -c '{}; echo after'")
    pane.expect('"note"')
    pane.press("ihello", "Escape")
    pane.expect("^hello")
    pane.press("C-z")
    pane.expect(r"Stopped.*\nouter>")
    assert pane.fact("alternate_on") == "0"
    pane.type("fg")
    pane.expect("^hello")
    pane.type(":wq")
    pane.expect("^after")
    assert (pane.box.workspace / "note").read_text() == "hello\n"


def test_the_shell_learns_of_a_stop_only_after_the_last_output_has_shown(pane):
    pane.start(
        "sleep 60 & stty -isig -icanon -echo; echo ready; head -c1 >/dev/null; "
        "echo leaving; kill -STOP $$; echo back",
        around="dash -c '{}; echo after'",
    )
    pane.expect("^ready")
    caller, sleeper = pane.process("dash"), pane.process("sleep")
    with pane.stalled():
        pane.press("C-z")
        wait_until(lambda: state_of(sleeper) == "t", "the whole sandbox has stopped")
        assert state_of(caller) != "T"
    pane.expect(r"^leaving\n+.*Stopped.*\nouter>")
    pane.type("fg")
    pane.expect("^back\nafter")


def test_a_script_stops_with_a_program_that_first_awaits_the_terminals_answer(pane):
    pane.start(
        r"stty -isig -icanon -echo; echo ready; head -c1 >/dev/null; "
        r"printf '\e[5n'; head -c4 >/dev/null; kill -STOP $$",
        around="dash -c '{}; echo after'",
    )
    pane.expect("^ready")
    pane.press("C-z")
    pane.expect(r"Stopped.*\nouter>")


def test_any_other_key_lets_a_command_stop_astbox_but_not_the_script(pane):
    pane.start("echo ready; read; kill -STOP $$", around="dash -c '{}; echo after'")
    pane.expect("^ready")
    pane.type("word")
    caller, astbox = pane.process("dash"), pane.process("astbox")
    wait_until(lambda: state_of(astbox) == "T", "astbox has stopped")
    # The child's stop wakes it for a moment. Had it been signalled too, it would not sleep again.
    wait_until(lambda: state_of(caller) == "S", "the script waits on")
    os.kill(astbox, signal.SIGCONT)
    pane.expect("^after")


def test_keys_typed_right_after_fg_do_not_stop_it_again(pane):
    pane.start("stty -icanon -echo; echo ready; echo got $(head -c1)")
    pane.expect("^ready")
    astbox, command = pane.process("astbox"), pane.process("bash")
    os.kill(astbox, signal.SIGTSTP)
    pane.expect(r"Stopped.*\nouter>")
    wait_until(lambda: state_of(command) == "t", "the command has stopped")
    pane.press("fg", "Enter", "x")
    pane.expect("got x")
    assert pane.status() == 0


def test_a_command_cannot_stop_astbox_unasked(pane):
    pane.start("kill -STOP $$", "--timeout", "0.3")
    pane.expect(r"^astbox: .*time")
    assert pane.status() == 124


@pytest.mark.parametrize("way", ["operator", "command", "init", "astbox", "job", "crash"])
def test_the_terminal_is_restored_on_every_way_out(bare_pane, way):
    pane = bare_pane
    before = pane.modes()
    pane.start(FULL_SCREEN)
    pane.expect("ready")
    assert pane.modes() != before
    assert pane.fact("alternate_on") == "1"
    astbox = pane.process("astbox")
    victims = {"init": children_of(astbox)[0], "astbox": astbox, "job": -astbox}
    if way == "command":
        os.kill(pane.process("sleep"), signal.SIGKILL)
    elif way == "operator":
        assert pane.box.astbox("kill", "last").returncode == 0
    elif way == "crash":
        os.kill(astbox, signal.SIGXCPU)
    else:
        os.kill(victims[way], signal.SIGKILL)
    wait_until(lambda: pane.modes() == before, "the modes are back")
    wait_until(lambda: pane.fact("alternate_on") == "0", "the screen is back")
    wait_until(lambda: pane.fact("cursor_flag") == "1", "the cursor is back")
    wait_until(lambda: pane.fact("mouse_any_flag") == "0", "the mouse is let go")
    if way in ("operator", "init"):
        pane.expect("^astbox: ")


def test_the_terminal_is_restored_before_a_limit_is_announced(bare_pane):
    before = bare_pane.modes()
    bare_pane.start(FULL_SCREEN, "--timeout", "1")
    bare_pane.expect(r"^astbox: .*time.*\nouter>")
    assert (bare_pane.modes(), bare_pane.fact("alternate_on")) == (before, "0")


def test_ctrl_c_ends_a_frozen_run(pane):
    pane.start("echo ready; sleep 60")
    pane.expect("^ready")
    assert pane.box.astbox("freeze", "last").returncode == 0
    pane.press("C-c")
    assert pane.status() == 137


def test_what_is_typed_ahead_goes_to_whoever_reads_it(anywhere):
    pane = anywhere
    waits = "python3 -c 'import os, select; select.select(os.pipe()[:1], [], [], 0.2)'"
    pane.start(f"{AWAIT_GO} read x; echo command got $x; {waits}")
    pane.await_foreground("astbox")
    pane.type("first")
    pane.type("echo shell got $((1 + 1))")
    pane.expect("ready")
    pane.box.write("go")
    pane.expect(r"^command got first\n(.*\n)*shell got 2")


def test_a_zombie_is_not_taken_for_a_reader(pane):
    program = (
        "import os, time; os.waitid(os.P_PID, os.fork() or os._exit(0), os.WEXITED | os.WNOWAIT); "
        'print("ready"); time.sleep(0.5)'
    )
    pane.start(f"python3 -c '{program}'")
    pane.expect("^ready")
    pane.type("echo shell got $((1 + 1))")
    pane.expect("^shell got 2")


@pytest.mark.parametrize("call", ["SelectSelector", "PollSelector", "EpollSelector"])
def test_a_program_that_polls_gets_its_line(pane, call):
    program = (
        f"import selectors as s; w = s.{call}(); w.register(0, 1); w.select(); print(input() * 2)"
    )
    pane.start(f"python3 -c '{program}'")
    pane.await_foreground("astbox")
    pane.type("ab")
    pane.expect("^abab")


@pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")
def test_a_pager_in_the_pipeline_gets_every_key(pane):
    pane.start("seq 300; sleep 60", around="{} | less")
    pane.expect("^49\n:")
    pane.press("Space", "Space", "j", "j", "j")
    pane.expect("^150\n:")
    assert state_of(pane.process("sleep"))


def test_a_background_job_leaves_the_terminal_alone_until_fg(pane):
    pane.start("stty -echo; echo ready; read x; echo got $x", around="{} &")
    pane.expect("ready")
    pane.type("echo shell $((2 + 2))")
    pane.expect("^shell 4")
    pane.type("fg")
    pane.await_foreground("astbox")
    pane.type("mine")
    pane.expect("got mine")


def test_pipes_and_files_beside_a_terminal_are_exact(anywhere):
    pane, data = anywhere, bytes(range(256)) * 512
    pane.box.write("in", data)
    pane.start("[ -t 2 ] && cat", around="cat in | {} > filed")
    assert pane.status() == 0
    pane.start("[ -t 0 ] && cat in && cat in >&2", around="{} 2> errors | cat > piped")
    assert pane.status() == 0
    for name in ["filed", "errors", "piped"]:
        assert (pane.box.workspace / name).read_bytes() == data
    pane.start("read a; read b </dev/tty; echo $a$b", around="echo piped | {}")
    pane.await_foreground("astbox")
    pane.type("typed")
    pane.expect("^pipedtyped")


def test_closing_the_terminal_ends_the_run(user_box):
    with opened(user_box, *BASH) as pane:
        pane.start("echo ready; sleep 60")
        pane.expect("^ready")
        processes = descendants_of(pane.shell)
    wait_until(lambda: not any(map(state_of, processes)), "all have ended")


def read_to_end(master):
    pieces = []
    try:
        while piece := os.read(master, 65536):
            pieces.append(piece)
    except OSError:
        pass
    os.close(master)
    return b"".join(pieces)


@pytest.mark.parametrize("raw", [False, True])
def test_a_terminal_receives_the_same_text_as_with_no_sandbox(box, raw):
    text = "".join(map(chr, [*range(7, 16), *range(32, 127), *range(160, 256)]))
    box.write("data", f"{text}\033[1m\r\n\n\r\r\n" * 2000)

    def shown(*words):
        master, slave = pty.openpty()
        if raw:
            tty.setraw(slave)
        with box.started(*words, "cat", "data", stdout=slave):
            os.close(slave)
            return read_to_end(master)

    assert shown("astbox", "run", "-q", "--") == shown()


def test_a_second_terminal_is_not_passed_in_either(box):
    (first, out), (second, errors) = pty.openpty(), pty.openpty()
    script = "[ -t 1 ] && echo out; [ -t 2 ] || echo errors >&2"
    box.astbox("run", "-q", "--", "sh", "-c", script, stdout=out, stderr=errors)
    os.close(out)
    os.close(errors)
    assert (read_to_end(first), read_to_end(second)) == (b"out\r\n", b"errors\r\n")


def test_a_stalled_terminal_does_not_hold_up_signals(box):
    master, slave = pty.openpty()
    termios.tcflow(slave, termios.TCOOFF)
    script = "trap 'touch ended; exit' TERM; echo stuck; yes & wait"
    with box.started("astbox", "run", "-q", "--", "sh", "-c", script, stdout=slave) as run:
        flood = await_descendant(run.pid, "yes")
        wait_until(lambda: state_of(flood) == "S", "it has written all that it can")
        run.terminate()
        wait_until((box.workspace / "ended").exists, "it has the signal")
        termios.tcflow(slave, termios.TCOON)
        os.close(slave)
        assert read_to_end(master).startswith(b"stuck\r\ny\r\n")
