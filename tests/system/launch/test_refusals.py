"""A launch that is refused says how to change its flags, and with that change it starts."""

import re
import socket

import pytest
from box import CANARY, REFUSED

REFUSED_FLAGS = """\
--read .env
--read .env -t L7:1
--read .env --exact
--env MY_TOKEN
--read ~
--write ~
--read ~/.aws
--read ~/socket
--read ~/socket -t L6:2
-p agent -t L2:0 --read ~
-w ~
-w ~ --wide-workspace
-t L4:4/L7:1 --allow example.com
-t L4:0 --allow example.com
-t N2 --allow example.com
-t L6:2 --allow example.com
-t L6:3 --allow example.com
-t L6:2 --publish 8123:80
-t L6:3 --publish 8123:80
-t L6:3 --credential anthropic
-t L4:0 --publish 8123:80
-t L4:3 --ask
-t L6:2 --ask
-p untrusted -t L2:0 --ask
-p untrusted -t L2:0 --allow example.com
-p untrusted -t L2:0 --credential anthropic
-p review --allow example.com --credential anthropic
-p review --ask
--no-exits -t L4:4 --allow example.com
--no-exits -t L4:0
--no-exits -t L4:1
-t L3:0 --hide x
-t L3:0 --home kept
-t L1:4
-t L7:4/L3:4
-t L3:1 --exact
-t L5:0 --exact
--tool true --tool sh --tool ~/program
""".splitlines()
SWITCHES = ("--ask", "--exact", "--no-exits", "--wide-workspace")


def without(flags, name):
    if name not in flags:
        return flags
    at = flags.index(name)
    return without(flags[:at] + flags[at + (1 if name in SWITCHES else 2) :], name)


def follow(flags, message):
    """The flags, changed as the end of the last line says."""
    advice = message.splitlines()[-1].rpartition("; ")[2]
    for names in re.findall(r"(?:leave out|drop) (--[\w-]+(?: and --[\w-]+)*)", advice):
        for name in names.split(" and "):
            flags = without(flags, name)
    for name, value in re.findall(r"use (-t|--read) ([^ ,]+)", advice):
        flags = [*(without(flags, name) if "instead" in advice else flags), name, value]
    return flags + re.findall(r"add (--[\w-]+)", advice)


@pytest.fixture
def box(user_box):
    user_box.write(".env", f"API_KEY={CANARY}\n")
    user_box.write(user_box.home / ".aws/credentials")
    user_box.write(user_box.home / "program", "#!/bin/sh\n", 0o755)
    user_box.env |= {"MY_TOKEN": CANARY, "ANTHROPIC_API_KEY": CANARY}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(user_box.home / "socket"))
        listener.listen()
        (user_box.home / "socket").chmod(0o777)
        yield user_box


@pytest.mark.parametrize("line", REFUSED_FLAGS)
def test_the_advice_starts_the_run(box, line):
    if "--tool" in line:
        box.need_landlock()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        flags = line.replace("8123", str(spare.getsockname()[1])).split()
    refusal = box.astbox("run", *flags, "--", "true")
    assert refusal.returncode == REFUSED, refusal.stderr
    result = box.astbox("run", *follow(flags, refusal.stderr), "--", "true")
    assert result.returncode == 0, refusal.stderr + result.stderr


def test_a_granted_secret_is_read_under_the_level_that_the_refusal_names(box):
    box.assert_refused("--read", ".env", says="to accept that, use -t L5:1\n")
    assert "use -t L5:1\n" in box.astbox("verify", "--read", ".env").stderr
    assert CANARY in box.inside("cat .env", "--read", ".env", "-t", "L5:1")


def test_your_other_levels_are_kept(box):
    box.assert_refused("-t", "L3:4", "--read", ".env", says="use -t L3:4/L5:1 instead")
