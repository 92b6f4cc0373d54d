"""The commands that build nothing, and bad input to all of them."""

import os
import re

import pytest
from box import DEFAULT_TARGET, only


@pytest.fixture
def box(user_box):
    return user_box


@pytest.mark.parametrize("command", ["run", "verify", "plan", "doctor", "profiles", "explain"])
def test_help_has_examples(box, command):
    assert f"  {command} " in box.astbox("--help").stdout
    result = box.astbox(command, "--help")
    assert result.returncode == 0
    assert f"Examples:\n  astbox {command}" in result.stdout


def test_the_score_card(box):
    result = box.astbox("verify")
    assert result.returncode == 0
    assert re.search(r"L4 network +4 +4\.1 structural", result.stdout)
    assert "● T1 data exfiltration" in result.stdout

    result = box.astbox("verify", "--read", "~")
    assert result.returncode == 1
    assert "NOT MET" in result.stdout
    assert re.search(r"l3\.home-read +the home can be read", result.stdout)


def test_plan_says_why_and_builds_nothing(box):
    plan = box.json("plan", "--target", "l5:2/l1:0/l3:0/l4:0")
    assert (plan["target"], plan["builds"]) == (only("L5:2"), "L1:2/L3:3/L5:3")
    assert plan["layers"]["L5"]["why"] == "astbox has no mechanism at L5:2"
    assert plan["layers"]["L3"]["why"].startswith("L5:3 needs it")
    assert {"path": str(box.workspace), "access": "write", "why": "the workspace"} in plan["paths"]
    assert "seccomp allow-list" in box.astbox("plan").stdout
    assert not box.state.exists()


def test_explain_composes(box):
    explained = box.json("explain", "4/4/4/0/2/\u2013/2", "l4 : 3.2, L6:2", "-/-/-/-/3/-/-")
    assert explained["fingerprint"] == "L1:4/L2:4/L3:4/L4:3/L5:3/L6:2/L7:2"
    assert set(explained["threats"].values()) == {"full"}
    assert "needs L7:2" in box.astbox("explain", DEFAULT_TARGET).stdout


def test_every_built_in_profile_is_met_and_can_be_copied(box):
    box.env |= dict.fromkeys(
        ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"], "sk-canary-4f9d2c71b8"
    )
    profiles = box.json("profiles")
    assert {"default", "online"} <= {profile["name"] for profile in profiles}
    for profile in profiles:
        copy = box.write(box.home / "copy.yaml", box.astbox("profiles", profile["name"]).stdout)
        if "L2:3" in profile["target"]:  # It takes a cgroup: see test_agent_profiles.py.
            assert box.json("plan", "--profile", copy)["target"] == profile["target"]
            continue
        report = box.json("verify", "--profile", copy)
        assert (report["met"], report["target"]) == (True, profile["target"]), report["failures"]


def test_profiles_extend_and_flags_override(box):
    folder = box.home / ".config/astbox/profiles"
    box.write(folder / "default.yaml", "extends: default\nenv: {set: {A: mine, B: mine}}\n")
    box.write(box.home / "p/base.json", '{"extends": "default", "env": {"set": {"B": "base"}}}')
    top = box.write(box.home / "p/top.yaml", "extends: base.json\ntarget: L5:3\n")
    flags = ["--profile", top, "--target", "L4:0/L1:-", "--env", "C=flag"]
    assert box.inside("echo $A $B $C", *flags) == "mine base flag\n"
    assert box.json("plan", *flags)["target"] == "L1:3/L3:3/L4:0/L5:3"
    assert box.inside("echo ${A-unset}", "--target", DEFAULT_TARGET) == "mine\n"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("target: L1:3\nfilesytem: {}\n", ["p.yaml:2", "unknown key 'filesytem'", "'filesystem'"]),
        ("target: L1:3\nenv:\n  pas: [A]\n", ["p.yaml:3", "nearest valid key is 'pass'"]),
        ("target: L1:3\n\ntarget: L1:2\n", ["p.yaml:3", "repeated key 'target'"]),
        ("\ntarget: L1:9\n", ["p.yaml:2", "strength from 0 to 4"]),
        ("target: L3:3\nfilesystem:\n  read:\n  - .\n  - gone\n", ["p.yaml:5", "does not exist"]),
        (
            "target: L3:3\nfilesystem:\n  read: .\n  write: .\n",
            ["p.yaml:3", "writable at p.yaml:4"],
        ),
        ("target: L3:3\nfilesystem: [a]\n", ["p.yaml:2", "expected a mapping"]),
        ("env:\n\tpass: A\n", ["p.yaml:2"]),
        ("version: 2\nnovel: 1\n", ["p.yaml:1", "version 1"]),
        ("extends: defualt\n", ["p.yaml:1", "the nearest is 'default'"]),
        ("extends: p.yaml\n", ["p.yaml:1", "cycle"]),
        ("a: &a [x]\nb: [*a, *a]\n", ["p.yaml:2", "aliases"]),
        ("filesystem:\n  hide: !public\n", ["p.yaml:2", "tags"]),
        ("target: L1:3\n# \udcff\n", ["p.yaml:2", "UTF-8"]),
        pytest.param("env: " + "[" * 500_000, ["p.yaml:1", "32 deep"], id="deep"),
        pytest.param("#" * (2**20 + 1), ["p.yaml", "1 MiB"], id="large"),
    ],
)
def test_a_bad_profile(box, text, says):
    box.write("p.yaml", os.fsencode(text))
    box.assert_refused("--profile", "p.yaml", says=says)
    assert box.astbox("plan", "--profile", "p.yaml").returncode == 2


def test_extends_has_a_limit(box):
    box.write("0.yaml", "target: L1:2\n")
    for depth in range(1, 34):
        box.write(f"{depth}.yaml", f"extends: {depth - 1}.yaml\n")
    assert box.json("plan", "--profile", "32.yaml")["target"] == "L1:2/L3:3/L4:4/L5:4"
    box.assert_refused("--profile", "33.yaml", says="extended more than 32 deep")


def test_a_profile_that_never_ends_or_never_starts(box):
    os.mkfifo(box.workspace / "pipe.yaml")
    box.assert_refused("--profile", "/dev/zero", says="1 MiB")
    box.assert_refused("--profile", "pipe.yaml", says="nothing was written")


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--target", "L1:3/L1:2"], "L1 is named twice"),
        (["--target", "3/3/3"], "seven levels"),
        (["--taget", "L1:3"], "the nearest is --target"),
        (["-t", "L1:3", "-t", "L1:2"], "given twice"),
        (["--read", "missing"], "missing does not exist"),
        (["--workspace", "missing"], "missing does not exist"),
        (["--read", "/usr/share", "--hide", "/usr/share"], "is hidden here"),
        (["--hide", "."], "holds the workspace"),
        (["--target", "L1:3/L3:0", "--hide", "x"], "L3:0"),
        (["--target", "L4:0", "--no-exits"], "L4:0"),
        (["--env", "=x"], "not the name of a variable"),
        (["--profile", "nowhere.yaml"], "No such file"),
    ],
)
def test_bad_flags(box, flags, says):
    box.assert_refused(*flags, says=says)
    for command in ("verify", "plan"):
        assert box.astbox(command, *flags).returncode == 2


@pytest.mark.parametrize(
    "words",
    [[], ["rnu"], ["explain"], ["explain", "L8:1"], ["plan", "--format", "xml"], ["profiles", "x"]],
)
def test_bad_commands(box, words):
    result = box.astbox(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("astbox: ")


def test_other_peoples_text_cannot_steer_the_terminal(box):
    nasty = "\x1b]0;x\x07\u202e\x9b"
    box.write(f"{nasty}/.env")
    box.write(box.home / ".config/astbox/profiles/odd.yaml", 'description: "\\e[2J"\n')
    results = [
        box.astbox("plan"),
        box.astbox("plan", "--format", "json"),
        box.astbox("profiles"),
        box.astbox("run", "--", nasty),
        box.astbox("explain", nasty),
    ]
    assert not set("\x1b\x07\u202e\x9b") & set("".join(r.stdout + r.stderr for r in results))
    assert "\\x1b]0;x" in results[0].stdout
