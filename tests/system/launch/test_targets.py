"""What a target leaves unnamed keeps the default's level, and whatever lowers one says so."""

import re
import socket
from errno import ECONNREFUSED, ENOENT

import pytest
from box import CANARY, DEFAULT_TARGET, NO_MATCH, warnings_in
from cgroups import need_steady_doctor

SECRET = {"MY_TOKEN": CANARY}
OWN_DEFAULT = ".config/astbox/profiles/default.yaml"


@pytest.fixture
def connect():
    """A script that reaches a listener on the host's loopback."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f'python3 -Sc "import socket; socket.create_connection({server.getsockname()}, 5)"'


def target_of(box, *flags):
    report = box.json("verify", *flags)
    assert report["met"], report["failures"]
    assert box.json("plan", *flags)["target"] == report["target"]
    return report["target"]


@pytest.mark.parametrize("target", ["L3:4", "L2:0", "L1:2", "L6:1", "-/-/4/-/-/-/-", "H1"])
def test_a_target_is_the_default_sandbox_plus_that_level(box, connect, target):
    diary = box.write(box.home / "diary")
    box.write(".env", f"API_KEY={CANARY}\n")
    for script, error in [
        (connect, ECONNREFUSED),
        ("printenv MY_TOKEN", NO_MATCH),
        (f"cat {diary}", ENOENT),
        (f"grep {CANARY} .env", NO_MATCH),
    ]:
        box.assert_stopped(script, "--target", target, error=error, env=SECRET)


@pytest.mark.parametrize(
    ("target", "built"),
    [
        ("L3:4", "L1:3/L3:4/L4:4/L5:4"),
        ("L4:0", "L1:3/L3:3/L4:0/L5:4"),
        ("L1:1", "L1:1/L3:3/L4:4/L5:4"),
        ("L5:0/L7:1", "L1:3/L3:3/L4:4/L5:0/L7:1"),
        ("-/-/-/-/-/-/-", DEFAULT_TARGET),
        ("N1", "L1:3/L3:3/L4:3/L5:4"),
    ],
)
def test_a_flag_and_a_profile_with_no_parent_mean_the_same(user_box, target, built):
    profile = user_box.write(user_box.top / "p.yaml", f"target: '{target}'\n")
    for flags in (["--target", target], ["--profile", profile]):
        assert target_of(user_box, *flags) == built
        assert len(user_box.astbox("run", *flags, "true").stderr.splitlines()) == 1


@pytest.mark.parametrize("text", ["{}", "env: {set: {A: b}}\n"])
def test_a_profile_with_no_target_has_the_defaults_levels(user_box, text):
    profile = user_box.write(user_box.top / "p.yaml", text)
    assert target_of(user_box, "--profile", profile) == DEFAULT_TARGET


@pytest.mark.parametrize(
    ("named", "target", "lowered"),
    [
        ("L3:0", "L1:3/L3:0/L4:0/L5:1", ["L4:0", "L5:1"]),
        ("L1:0", "L1:0/L3:0/L4:1/L5:1", ["L3:0", "L4:1", "L5:1"]),
    ],
)
def test_an_open_layer_lowers_what_rests_on_it_and_says_so(box, named, target, lowered):
    diary = box.write(box.home / "diary")
    result = box.attempt(f"cat {diary}; ! printenv MY_TOKEN", "-t", named, env=SECRET)
    assert (result.returncode, result.stdout) == (0, CANARY)
    said = rf"has (L\d:\d) in place of the default's .* the {named} that --target names"
    assert re.findall(said, result.stderr) == lowered
    for command in ("verify", "plan"):
        assert re.findall(said, "\n".join(warnings_in(box.json(command, "-t", named)))) == lowered
    assert target_of(box, "-t", named) == target


def test_an_open_filesystem_does_not_open_the_network(box, connect):
    box.assert_stopped(connect, "--target", "L3:0", error=ECONNREFUSED)
    box.inside(connect, "--target", "L3:0/L4:0")


def test_a_named_level_is_never_lowered(user_box):
    plan = user_box.json("plan", "--target", "L3:0/L5:4")
    assert (plan["builds"], warnings_in(plan)) == (DEFAULT_TARGET, [])
    assert plan["layers"]["L3"]["why"].startswith("L5:4 needs it")


@pytest.mark.parametrize("flags", [["-t", "L7:1"], ["-p", "default"], ["-p", "ci"]])
def test_allow_lowers_only_the_network_and_says_so(user_box, flags):
    said = user_box.astbox("run", *flags, "--allow", "example.com", "--", "true").stderr
    assert "L1:3/L2:0/L3:3/L4:3/L5:4" in said and "(--allow selects L4:3)" in said


def test_hosts_in_a_profile_lower_the_network_too(user_box):
    profile = user_box.write(user_box.top / "p.yaml", "network: {allow: example.com}\n")
    assert "(network.allow selects L4:3)" in user_box.astbox("run", "-p", profile, "true").stderr


def test_exact_holds_only_the_named_layers(user_box):
    report = user_box.json("verify", "--target", "L6:3", "--exact")
    assert (report["met"], report["layers"]["L3"]["strength"]) == (True, 4)
    user_box.assert_refused("--target", "L3:3/L6:3", "--exact", says="cannot be built exactly")


def test_a_target_starts_from_your_own_default_and_other_profiles_do_not(user_box):
    box = user_box
    data = box.write(box.home / "data")
    box.write("notes")
    text = f"extends: default\ntarget: L4:0\nfilesystem: {{read: {data}, hide: notes}}\n"
    box.write(box.home / OWN_DEFAULT, text)
    assert box.inside(f"cat {data}; cat notes || true", "--target", "L7:1") == CANARY
    assert target_of(box, "--target", "L7:1") == "L1:3/L3:3/L4:0/L5:4/L7:1"

    alone = box.write(box.top / "alone.yaml", "target: L7:1\n")
    assert target_of(box, "--profile", alone) == f"{DEFAULT_TARGET}/L7:1"
    box.assert_stopped(f"cat {data}", "--profile", alone, error=ENOENT)
    plan = box.json("plan", "--profile", "untrusted")
    assert "L4:4" in plan["target"] and str(data) not in [each["path"] for each in plan["paths"]]


def test_a_copy_of_the_default_gives_way_as_the_default_does(user_box):
    user_box.write(user_box.home / OWN_DEFAULT, user_box.astbox("profiles", "default").stdout)
    assert target_of(user_box, "--allow", "example.com") == "L1:3/L3:3/L4:3/L5:4"
    assert target_of(user_box, "--target", "L3:0") == "L1:3/L3:0/L4:0/L5:1"


@pytest.mark.parametrize("flags", [[], ["-t", "L7:1"], ["-t", "L3:4"], ["-t", "L4:0"]])
def test_a_lesser_host_refuses_the_default_and_its_advice_works(box, flags):
    need_steady_doctor(box)
    box.refuse_namespaces()
    said = box.assert_refused(*flags, says="cannot be built here").stderr
    for best in (said.split()[-1], box.json("doctor")["best"]):
        box.inside("true", "--target", best)
