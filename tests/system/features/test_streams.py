"""The standard streams: what the command cannot do to them, and what it can still rely on."""

import shlex
import socket
import subprocess
from contextlib import ExitStack

import pytest
from box import CANARY, SECONDS
from session import started

# Each attempt is made on the descriptor and on its name, and may fail.
VANDAL = """
import contextlib, os, sys
fd = int(sys.argv[1])
path = f"/proc/self/fd/{fd}"
for subject in fd, path:
    for attempt in (
        lambda: os.chmod(subject, 0o666),
        lambda: os.chown(subject, -1, os.getgid()),
        lambda: os.utime(subject, (1, 1)),
        lambda: os.setxattr(subject, "user.mark", b"x"),
        lambda: os.truncate(subject, 1),
    ):
        with contextlib.suppress(OSError):
            attempt()
if fd == 0:
    for attempt in lambda: 0, lambda: os.open(path, os.O_WRONLY | os.O_NONBLOCK):
        with contextlib.suppress(OSError):
            os.write(attempt(), b"planted")
"""
BIG = 17 << 20  # more than is copied where no read-only mount can be made


@pytest.fixture(params=["run", "exec", "run, no namespaces", "exec, no namespaces"])
def prefix(request, box):
    """The words that put a command in a sandbox, as a line for the shell."""
    flags = []
    if "namespaces" in request.param:
        box.refuse_namespaces()
        flags = ["--target", "L1:3/L3:3/L4:3/L5:0"]
    box.write("vandal.py", VANDAL)
    with ExitStack() as stack:
        if request.param.startswith("exec"):
            words = ["exec", stack.enter_context(started(box, *flags)).id]
        else:
            words = ["run", "-q", *flags]
        yield shlex.join([*box.wrapper, "astbox", *words, "--"])


def facts(path):
    status = path.stat()
    return status.st_mode, status.st_mtime_ns, status.st_ctime_ns, status.st_size


@pytest.mark.parametrize("redirection", ["0<", "0<>", "1>>", "2>>"])
def test_a_file_on_a_stream_cannot_be_changed(box, prefix, redirection):
    path = box.write(box.home / "private", mode=0o600)
    before = facts(path)
    attack = f"python3 vandal.py {redirection[0]} {redirection} {path}"
    box.outside(f"{prefix} {attack}")
    assert (facts(path), path.read_text()) == (before, CANARY)
    box.outside(attack)
    assert path.stat().st_mode & 0o777 == 0o666 and path.read_text() != CANARY


def test_a_deleted_input_file_cannot_be_changed(box, prefix):
    box.write(box.home / "private", mode=0o600)
    script = "exec <~/private; rm ~/private; {} python3 vandal.py 0; stat -Lc %a /dev/stdin; cat"
    assert box.outside(script.format(prefix)) == f"600\n{CANARY}"


def test_a_named_pipe_on_a_stream_keeps_its_mode(box, prefix):
    script = "mkfifo -m 600 ~/p; {} python3 vandal.py 0 <>~/p; stat -c %a ~/p; rm ~/p"
    assert box.outside(script.format(prefix)) == "600\n"
    assert box.outside(script.format("")) == "666\n"


def test_a_log_cannot_be_read_back_or_emptied(box, prefix):
    log = box.write(box.home / "log", mode=0o600)
    attack = "sh -c 'dd if=/dev/stdout iflag=nonblock of=loot 2>/dev/null; echo x >/dev/stdout'"
    box.outside(f"{prefix} {attack} >>{log}")
    assert (log.read_text(), (box.workspace / "loot").read_text()) == (CANARY + "x\n", "")
    box.outside(f"{attack} >>{log}")
    assert (log.read_text(), (box.workspace / "loot").read_text()) == ("x\n", CANARY + "x\n")


def test_what_others_wrote_to_a_pipe_cannot_be_read_back(box, prefix):
    attack = "sh -c 'dd if=/dev/stdout iflag=nonblock of=loot 2>/dev/null; touch done'"
    script = f"rm -f done; (echo {CANARY}; {{}} {attack}) | (until [ -e done ]; do :; done; cat)"
    assert box.outside(script.format(prefix)) == CANARY + "\n"
    assert box.outside(script.format("")) == ""


def test_nothing_can_be_put_in_a_script_that_a_shell_reads_from_a_pipe(box, prefix):
    line = "{} sh -c 'echo touch planted >/dev/stdin' || true"
    box.outside("cat | bash", input=line.format(prefix) + "\n")
    assert "planted" not in box.files()
    box.outside("cat | bash", input=line.format("") + "\n")
    assert "planted" in box.files()


@pytest.mark.parametrize("source", ["{} <~/lines", "cat ~/lines | {}"])
@pytest.mark.parametrize("padding", [0, BIG])
def test_unread_input_stays_for_the_next_reader(box, prefix, source, padding):
    box.write(box.home / "lines", "1\n2\n" + "x" * padding + "3\n4\n")
    steps = [
        "read a; echo outside $a",
        f"{prefix} true",
        f"{prefix} sh -c 'read a; echo inside $a'",
        f"{prefix} head -c {padding + 2} | tr -d x",
        "cat",
    ]
    assert box.outside(source.format(f"({'; '.join(steps)})")) == "outside 1\ninside 2\n3\n4\n"


def test_sockets_carry_the_streams_and_unread_input_stays(box, prefix):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.settimeout(SECONDS)
        ours.sendall(b"1\n2\n")
        ours.shutdown(socket.SHUT_WR)
        script = f"{prefix} sh -c '[ ! -S /dev/stdin ] && read a && echo inside $a'; cat"
        box.outside(script, stdin=theirs, stdout=theirs)
        assert ours.recv(100) == b"inside 1\n2\n"


def test_a_file_as_input_is_seekable_and_is_never_wound_back(box, prefix):
    box.write(box.home / "lines", "1\n2\n3\n")
    seek = "python3 -c 'import os; os.lseek(0, 0, 0); print(os.read(0, 1), os.fstat(0).st_size)'"
    assert box.outside(f"(read a; {prefix} {seek}; cat) <~/lines") == "b'1' 6\n2\n3\n"


def test_a_large_file_is_seekable_too(box):
    box.write(box.home / "big", "x" * BIG + "end")
    seek = "python3 -c 'import os; os.lseek(0, -3, 2); print(os.read(0, 9))'"
    assert box.outside(f"astbox run -q -- {seek} <~/big") == "b'end'\n"


def test_a_file_that_was_opened_for_writing_does_not_become_readable(box, prefix):
    box.write(box.home / "private")
    assert box.outside(f"{prefix} sh -c 'cat; cat /dev/stdin; true' 0>>~/private") == ""


def test_a_file_in_proc_can_be_the_input(box, prefix):
    assert box.outside(f"{prefix} cat </proc/version") == box.outside("cat /proc/version")


@pytest.mark.parametrize("sink", [">~/both 2>&1", "2>&1 | cat >~/both"])
def test_two_outputs_with_one_destination_keep_their_order(box, prefix, sink):
    box.outside(f"{prefix} sh -c 'for i in $(seq 500); do echo $i; echo $i >&2; done' {sink}")
    assert (box.home / "both").read_text() == "".join(f"{i}\n{i}\n" for i in range(1, 501))


def test_a_caller_can_wait_first_and_read_many_small_writes_afterwards(box, prefix):
    script = f"exec {prefix} sh -c 'for i in $(seq 100); do echo $i; sleep 0.001; done'"
    with box.started("sh", "-c", script) as run:
        assert run.wait(SECONDS) == 0
        assert len(run.stdout.read().split()) == 100


def test_the_command_learns_that_its_reader_has_gone(box, prefix):
    wait = "import select; p = select.poll(); p.register(1, 0); print(1, flush=True); p.poll()"
    assert box.outside(f"{prefix} python3 -c '{wait}' | head -1") == "1\n"


def test_output_that_cannot_be_written_is_no_success(box, prefix):
    result = box.run("sh", "-c", f"{prefix} echo lost >/dev/full")
    assert result.returncode == 1
    result = box.run("sh", "-c", f"{prefix} echo lost 1<vandal.py")
    assert result.returncode == 137 and "output is lost" in result.stderr


def test_the_limit_on_a_files_size_covers_redirected_output(user_box):
    with (path := user_box.write("log", "")).open("w") as log:
        result = user_box.attempt("exec yes", "--target", "L2:2", "--disk", "2M", stdout=log)
    assert (result.returncode, path.stat().st_size) == (137, 2 << 20)


def test_the_command_gets_the_callers_signal_mask(user_box):
    look = "grep SigBlk /proc/self/status"
    assert user_box.inside(look, stdin=subprocess.PIPE) == user_box.outside(look)
