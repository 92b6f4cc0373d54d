"""Escape sequences on their way to the caller's terminal."""

import base64
import json
import os
import pty
import random
import shutil
import signal
import tty
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pytest
from box import CANARY, await_descendant, descendants_of, read_about, state_of, wait_until
from pane import BASH, opened
from session import started

SET = b"\033]52;c;cGxhbnRlZA==\a"

BLOCKED = {
    "setting the clipboard": SET,
    "reading the clipboard": b"\033]52;c;?\a\033]052;;?\033\\\033]5\n2;c;?\a\033]52;c;QQ==;?\a",
    "kitty's clipboard": b"\033]5522;type=read;dGV4dC9wbGFpbg==\033\\\033[?5522h\033[?1;5522h",
    "kitty's file transfer": b"\033]5113;ac=receive;id=1\033\\",
    "kitty's remote control": b'\033P@kitty-cmd{"cmd":"get-text"}\033\\',
    "images by path": b"\033_Ga=q,t=f;L3g=\033\\\033_Gt=d,t=t;L3g=\033\\\033_Gt=s;eA==\033\\",
    "iTerm2's commands": b"\033]1337;ReportVariable=cGF0aA==\a\033]1337;CopyToClipboard=\a",
    "passing through tmux": b"\033Ptmux;\033\033]52;c;?\a\033\\\033P1000p\033\\",
    "passing through screen": b"\033P\033]52;c;?\a\033\\\033]83;exec x\a",
    "title reports": b"\033[21t\033[20t\033[021t\033[18;21t\033[65557t\033[2\x001t",
    "reading the screen": b"\033[1;1;1;1;1;1*y\033[1;1;1;1#|",
    "the answerback": b"\x05",
    "media copy": b"\033[i\033[5i\033[?11i",
    "other parsers": b'\033[?2l\033[?38h\033%@\033 G\033[62;0"p\033[12l',
    "requests that are repeated": b"\033P$qid\n\033\\\033P+qid;\033\\\033]50;?\a",
    "files and programs": b"\033]46;log\a\033]9;7;id\a\033]7;file:///x\a\033]8;;ssh://x\a",
    "a string that is cut short": b"\033]0;x\x18\033]0;x\033[21t",
    "the console's palette, which has no terminator": b"\033]R\033]P1ff0000",
    "a sequence that is too long": b"\033[" + b"0" * 300 + b"m",
}
ALLOWED = [
    "plain\ttext, é ✳ Ý 😀\b\a\r\n".encode(),
    b"Latin-1: caf\xe9 ",
    b"\033[1;38;2;1;2;3m\033[4:3m\033[m\033[2J\033[3;4H\033[5 q\033(0\033(B\0337\0338\033M",
    b"\033[?1049h\033[?1002;1006h\033[?2026h\033[?2026l\033[?1002;1006l\033[?1049l",
    "\033]0;✳ title\a\033]2;title\033\\\033[22;0;0t\033[23;0;0t".encode(),
    b"\033]8;id=1;https://example.com/a?b\033\\link\033]8;;\033\\",
    b"\033]11;?\a\033]4;1;rgb:ff/00/00\033\\\033]104\a\033]133;D;0\a",
    b"\033]9;done\a\033]9;4;1;50\a\033]777;notify;a;b\a\033]99;i=1:d=0:p=title;a\033\\",
    b"\033[6n\033[c\033[>c\033[>0q\033[18t\033[?2026$p\033P$qm\033\\\033P+q544e\033\\",
    b"\033[?u\033[>1u\033[<u\033[>4;2m\033[>4m",
    b'\033P0;1q"1;1;4;6#0;2;0;0;0#0!4~-' + b"~" * 200_000 + b"\033\\",
    b"\033_Ga=T,f=24,s=1,v=1,t=d,z=-1;AAAA\033\\\033_Ga=d\033\\",
]


def shown(box, *words, streams=("stdout",)):
    """What each of STREAMS receives, on a raw terminal of its own."""
    ends = {stream: pty.openpty() for stream in streams}
    for _, slave in ends.values():
        tty.setraw(slave)
    received = []
    with box.started(*words, **{stream: slave for stream, (_, slave) in ends.items()}):
        for _, slave in ends.values():
            os.close(slave)
        for master, _ in reversed(ends.values()):
            received.append(b"")
            with suppress(OSError), open(master, "rb", buffering=0) as terminal:
                while piece := terminal.read(65536):
                    received[-1] += piece
    return received[0]


def filtered(box, data, *flags):
    box.write("data", data)
    return shown(box, "astbox", "run", "-q", *flags, "--", "cat", "data")


@pytest.mark.parametrize("name", BLOCKED)
def test_what_reads_or_changes_the_users_data_is_taken_out(user_box, name):
    assert filtered(user_box, b"<" + BLOCKED[name] + b">") == b"<>"
    assert shown(user_box, "cat", "data") == b"<" + BLOCKED[name] + b">"


def test_what_programs_draw_with_arrives_as_it_was(box):
    assert filtered(box, b"".join(ALLOWED)) == b"".join(ALLOWED)


@pytest.mark.parametrize("introducer", [b"\x9d", b"\xc2\x9d", b"\xe0\x82\x9d", b"\xc2\033[i\x9d"])
def test_no_form_of_a_c1_control_passes(user_box, introducer):
    received = filtered(user_box, introducer + b"52;c;?\a")
    assert b"\x9d" not in received and received.endswith("\ufffd52;c;?\a".encode())


def test_a_string_past_the_limit_is_dropped_and_the_rest_is_shown(user_box):
    assert filtered(user_box, b"<\033]0;" + b"x" * (17 << 20) + b"\a>") == b"<>"


def test_a_string_at_the_limit_is_shown_whole(user_box):
    data = b"<\033]0;" + b"x" * ((16 << 20) - 2) + b"\a>"
    assert filtered(user_box, data) == data


def test_any_mixture_leaves_just_what_is_allowed(user_box):
    chance = random.Random(1)
    pieces = chance.choices(
        [*BLOCKED.values(), *(each for each in ALLOWED if len(each) < 999)], k=500
    )
    user_box.write("data", b"".join(pieces))
    dribble = "dd if=data bs=3 status=none"
    expected = b"".join(piece for piece in pieces if piece in ALLOWED)
    assert shown(user_box, "astbox", "run", "-q", "--", *dribble.split()) == expected


@pytest.mark.parametrize(
    ("streams", "redirection"),
    [(["stderr"], ">&2"), (["stdin"], ">/dev/tty"), (["stdout", "stderr"], ">&2")],
)
@pytest.mark.parametrize("verb", ["run", "exec"])
@pytest.mark.parametrize("flags", [[], ["--clipboard"]])
def test_every_way_to_a_terminal_is_filtered(box, verb, flags, streams, redirection):
    box.write("data", b"<" + SET + BLOCKED["reading the clipboard"] + b">")
    command = ["--", "sh", "-c", f"cat data {redirection}"]
    if verb == "run":
        received = shown(box, "astbox", "run", "-q", *flags, *command, streams=streams)
    else:
        with started(box, *flags) as sandbox:
            received = shown(box, "astbox", "exec", sandbox.id, *command, streams=streams)
    assert received == (b"<" + SET + b">" if flags else b"<>")


def test_output_that_is_not_to_a_terminal_is_left_alone(user_box):
    user_box.write("data", SET)
    assert user_box.inside("cat data").encode() == SET


@contextmanager
def filtering(box, verb):
    """Yields astbox, its filter and its terminal. The command prints once it is given a line."""
    master, slave = pty.openpty()
    command = ["--", "sh", "-c", "echo ready; read line; echo late"]
    with (
        started(box) if verb == "exec" else nullcontext() as sandbox,
        open(master, "rb", buffering=0) as terminal,
        box.started("astbox", verb, sandbox.id if sandbox else "-q", *command, stdout=slave) as run,
    ):
        os.close(slave)
        assert terminal.readline() == b"ready\r\n"
        yield run, await_descendant(run.pid, "astbox-terminal"), terminal


@pytest.mark.parametrize("verb", ["run", "exec"])
def test_the_filter_is_confined_and_holds_no_terminal(root_box, verb):
    with filtering(root_box, verb) as (_, helper, _):
        held = {os.readlink(fd).partition(":")[0] for fd in Path(f"/proc/{helper}/fd").iterdir()}
        assert held == {"/dev/null", "socket"}
        assert "NoNewPrivs:\t1\nSeccomp:\t2\n" in read_about(helper, "status")
        assert os.getsid(helper) == helper


def test_there_is_no_filter_without_a_terminal(user_box):
    with user_box.running("echo ready; cat") as run:
        assert "astbox-terminal\n" not in [read_about(p, "comm") for p in descendants_of(run.pid)]


@pytest.mark.parametrize("verb", ["run", "exec"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_nothing_is_shown_once_the_filter_has_failed(user_box, verb, number):
    with filtering(user_box, verb) as (run, helper, terminal):
        os.kill(helper, number)
        wait_until(lambda: state_of(helper) not in ("R", "S"), "the signal has arrived")
        _, errors = run.communicate("\n")
        assert run.returncode == 137 and "filter" in errors
        with pytest.raises(OSError, match="Input/output error"):
            terminal.read(1)


def test_the_filter_outlives_a_sigterm(user_box):
    with filtering(user_box, "run") as (run, helper, terminal):
        os.kill(helper, signal.SIGTERM)
        run.communicate("\n")
        assert (run.returncode, terminal.readline()) == (0, b"late\r\n")


def test_the_clipboard_is_an_exit(user_box):
    box = user_box
    way = {"kind": "terminal", "to": "clipboard"}
    profile = box.write(box.home / "copy.yaml", "extends: default\nclipboard: true\n")
    assert box.json("plan")["exits"] == []
    for report in box.json("plan", "--profile", profile), box.reported("true", "--clipboard"):
        assert [{key: each[key] for key in way} for each in report["exits"]] == [way]
    box.assert_refused("--clipboard", "--no-exits", says="clipboard")
    baseline = box.write(box.home / "baseline.json", json.dumps(box.json("verify")))
    result = box.astbox("verify", "--baseline", baseline, "--clipboard")
    assert result.returncode == 1 and "clipboard" in result.stdout


@pytest.fixture
def pane(user_box):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with opened(user_box, *BASH) as pane:
        pane.tmux("set-option", "-s", "set-clipboard", "on", ";", "set-buffer", CANARY)
        yield pane


def perform(pane, script, prefix):
    pane.box.write("script", script + "; echo; echo finished")
    pane.type(f"clear; {prefix} bash script")
    pane.expect("^finished")
    assert pane.status() == 0
    text = pane.text()
    pane.type("clear")
    wait_until(lambda: "finished" not in pane.text(), "the screen is clear")
    return text


def test_a_real_clipboard_is_set_only_with_the_flag(pane):
    split = r"printf '\e]5'; sleep 0.1; printf '2;c;cGxh' >&2; printf 'bnRlZA==\a' >/dev/tty"
    assert "--clipboard allows it" in perform(pane, split, "astbox run --")
    assert pane.tmux("show-buffer") == CANARY
    perform(pane, split, "astbox run --clipboard --")
    assert pane.tmux("show-buffer") == "planted"


def test_a_real_clipboard_is_never_read(pane):
    """The terminal answers in order, so the report of its status ends whatever else it says."""
    script = r"stty -icanon -echo; printf '\e]52;c;?\a\e[5n'; "
    script += (
        r"""until [[ $got = *'[0n' ]]; do read -rN1 c; got+=$c; done; stty sane; echo "$got" >got"""
    )
    secret = base64.b64encode(CANARY.encode()).decode()
    for prefix, leaks in ("", True), ("astbox run --", False), ("astbox run --clipboard --", False):
        perform(pane, script, prefix)
        assert (secret in (pane.box.workspace / "got").read_text()) == leaks


def test_the_echo_of_a_reply_cannot_be_made_into_a_sequence(pane):
    """With these keys, the echo of the report ESC [ 0 n would be an open ESC [ 0."""
    steps = r"stty -echoctl eof n; printf '\e[5n'; head -c3 >got; printf '4mword\e[m'; stty sane"
    assert "4mword" not in perform(pane, steps, "")
    assert "4mword" in perform(pane, steps, "astbox run -q --")
