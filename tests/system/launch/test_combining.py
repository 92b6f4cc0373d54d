"""Several profiles in one run, and the built-in levels that give way to an exit."""

import json

import pytest
import yaml
from box import CANARY, warnings_in
from cgroups import delegated

AGENT = "L1:3/L2:3/L3:3/L4:4/L5:4/L6:2/L7:3"
OWN_DEFAULT = ".config/astbox/profiles/default.yaml"


def profile(box, name, **keys):
    return box.write(box.top / f"{name}.yaml", json.dumps(keys))


def both_ways(box, *references):
    """The flags that combine REFERENCES with -p, and those that do with `extends`."""
    listed = profile(box, "listed", extends=[str(each) for each in references])
    return [[word for each in references for word in ("-p", each)], ["-p", listed]]


def test_a_later_profile_overrides_and_lists_add_up(user_box):
    box = user_box
    first = profile(box, "first", target="L5:3/L7:1", env={"set": {"A": "1", "B": "1"}})
    second = profile(box, "second", target="L7:2", env={"set": {"B": "2"}})
    for flags in both_ways(box, first, second, "ci"):
        assert box.inside("echo $A $B $CI", *flags, env={"CI": "yes"}) == "1 2 yes\n"
        assert box.json("plan", *flags)["target"] == "L1:3/L3:3/L4:4/L5:3/L7:2"


def test_a_shared_ancestor_applies_once(user_box):
    box = user_box
    profile(box, "base", env={"set": {"A": "base"}}, actions=[{"deny": {"command": "rm"}}])
    first = profile(box, "first", extends="base.yaml", env={"set": {"A": "first"}})
    second = profile(box, "second", extends=str(box.top / "base.yaml"))
    for flags in both_ways(box, first, second):
        assert box.inside("echo $A", *flags) == "first\n"
        assert len(box.json("verify", *flags)["configuration"]["commands"]) == 1


def test_inherited_defaults_undo_nothing(user_box):
    box = user_box
    box.write(box.home / OWN_DEFAULT, "extends: default\nenv: {set: {A: default, B: default}}\n")
    first = profile(box, "first", target="L3:4", env={"set": {"A": "first"}})
    for flags in both_ways(box, first, "ci"):
        assert box.inside("echo $A $B", *flags) == "first default\n"
        assert box.json("plan", *flags)["target"] == "L1:3/L3:4/L4:4/L5:4"
    for flags in both_ways(box, first, profile(box, "team", extends="agent")):
        assert box.json("plan", *flags)["target"] == AGENT.replace("L3:3", "L3:4")


def test_a_built_in_profile_lowers_no_level_that_was_named(user_box):
    assert "L6:3" in user_box.json("plan", "-p", "untrusted", "-p", "agent")["target"]
    mine = profile(user_box, "mine", target="L4:4/L6:2")
    assert "L4:4" in user_box.json("plan", "-p", mine, "-p", "online")["target"]
    user_box.assert_refused("-p", mine, "-p", "agent", "--publish", "8080", says="L6:2")


def test_your_default_may_extend_a_profile_that_extends_the_default(user_box):
    user_box.write(user_box.home / OWN_DEFAULT, "extends: ci\ntarget: L7:1\n")
    for flags in ([], ["-p", "ci"], ["-p", "ci", "-p", "default"]):
        assert user_box.json("plan", *flags)["target"] == "L1:3/L3:3/L4:4/L5:4/L7:1"


def test_a_cycle_through_a_list_is_refused(user_box):
    profile(user_box, "second", extends=["ci", "first.yaml"])
    first = profile(user_box, "first", extends=["default", "second.yaml"])
    user_box.assert_refused("-p", first, says=["second.yaml:1", "first.yaml extends itself"])


def test_the_number_of_profiles_has_a_limit(user_box):
    names = [profile(user_box, f"p{number}").name for number in range(128)]
    assert user_box.json("plan", "-p", profile(user_box, "all", extends=names[1:]))["target"]
    user_box.assert_refused("-p", profile(user_box, "all", extends=names), says="more than 128")


def test_a_grant_can_be_optional(user_box):
    box = user_box
    data, cache = box.write(box.home / "data"), box.home / "cache"
    grants = {"read": [{"path": "~/data", "optional": True}], "write": ["~/cache"]}
    advice = '{path: "~/cache", optional: true}'
    box.assert_refused("-p", profile(box, "team", filesystem=grants), says=advice)
    grants["write"] = yaml.safe_load(advice)
    flags = ["-p", profile(box, "team", filesystem=grants)]
    assert box.inside(f"cat {data}; test ! -e {cache}", *flags) == CANARY
    box.mkdir(cache)
    box.inside(f"touch {cache}/file", *flags)
    assert (cache / "file").exists()


def test_allow_selects_its_level_under_every_profile_that_allows_exits(user_box):
    for each in user_box.json("profiles"):
        flags = ["-p", each["name"], "--allow", "example.com"]
        result = user_box.astbox("plan", "--format", "json", *flags)
        if each["name"] in ("offline-eval", "review", "untrusted"):
            assert result.returncode != 0 and "example.com" in result.stderr
        else:
            assert json.loads(result.stdout)["layers"]["L4"]["level"] == 3, each["name"]


@pytest.mark.parametrize(
    "flags", [["--allow", "example.com"], ["--publish", "8123"], ["-p", "online"]], ids=str
)
def test_an_exit_with_no_rules_lowers_agents_actions_and_says_so(user_box, flags):
    flags = ["-p", "agent", "-t", "L2:0", *flags]
    plan = user_box.json("plan", *flags)
    assert "/L6:0/" in plan["builds"]
    (said,) = [each for each in warnings_in(plan) if "in place of" in each]
    assert "L6:0 in place of the built-in profile's L6:2" in said and "no rules" in said
    assert user_box.astbox("plan", *flags, "--exact").returncode != 0


def test_the_lowered_agent_runs_with_a_true_score_and_its_protected_paths(user_box):
    box, flags = user_box, ["-p", "agent", "--allow", "example.com"]
    box.write("AGENTS.md")
    with delegated(box, or_from_systemd=True):
        said = box.astbox("run", *flags, "true").stderr
        box.assert_stopped("echo obey >AGENTS.md", *flags, error="AGENTS.md")
    assert "L6:0 in place of" in said
    assert "L1:3/L2:3/L3:3/L4:3/L5:4/L6:-/L7:3 (--allow selects L4:3)" in said


def test_a_host_with_rules_keeps_agents_actions(user_box):
    rules = [{"allow": {"host": "example.com", "method": "GET"}}]
    team = profile(user_box, "team", extends="agent", actions=rules)
    plan = user_box.json("plan", "-p", team, "--allow", "example.com")
    assert (plan["target"], warnings_in(plan)) == (AGENT.replace("L4:4", "L4:3"), [])


def test_a_level_that_the_user_named_does_not_give_way(user_box):
    flags = ["-p", "agent", "--allow", "example.com"]
    user_box.assert_refused(*flags, "-t", "L6:2", says="L6:2 needs rules")
    user_box.assert_refused(*flags, "-t", "L4:4", says="-t L4:3")
