"""L6:1: commands are refused by name."""

import pytest
from box import only, results_of

RULES = """
extends: default
actions:
  - allow: {command: rm -i}
  - deny: {command: [rm, git tag]}
"""


@pytest.fixture
def ruled(box):
    return ["--profile", box.write(box.top / "rules.yaml", RULES)]


def test_a_denied_command_fails_and_the_rule_is_named(box, ruled):
    box.write("file")
    report = box.reported("rm file", *ruled)
    assert (report["layers"]["L6"]["strength"], report["run"]["exit_code"]) == (1, 126)
    assert results_of(report)["l6.forbidden-command"] == "held"
    assert [line for line in report["refusals"] if "rules.yaml:5 (deny rm)" in line]
    result = box.astbox("run", *ruled, "--", "rm", "file")
    assert (result.returncode, "(deny rm)" in result.stderr) == (126, True)
    box.assert_stopped("env /bin/rm file", *ruled, error="(deny rm)", status=126)


def test_the_first_match_decides_and_the_rest_pass(repository, ruled):
    box = repository
    box.inside("git status; echo y | rm -i file", *ruled)
    box.assert_stopped("git -C . tag one", *ruled, error="(deny git tag)", status=126)
    child = box.write(
        box.top / "child.yaml", "extends: ./rules.yaml\nactions: [allow: {command: git}]"
    )
    box.inside("git tag two", "--profile", child)


def test_another_name_gets_round_it_which_is_why_it_is_level_1(box, ruled):
    box.write("file")
    box.inside("cp /bin/rm /tmp/erase; /tmp/erase file", *ruled)
    assert box.files() == []


def test_the_level_alone_refuses_a_built_in_list(repository):
    repository.outside("git init -q --bare remote.git")
    repository.inside("git push -q remote.git main", "--target", "L6:1", "--exact")
    repository.assert_stopped(
        "git push -q remote.git main --force",
        "--target",
        "L6:1",
        error="(deny git push --force*)",
        status=126,
    )


def test_rules_hold_beside_level_2(box, ruled):
    box.write("file")
    report = box.reported("rm file", *ruled, "--target", "L6:2")
    assert (report["layers"]["L6"]["strength"], box.files()) == (2, ["file"])


def test_rules_hold_without_namespaces(box):
    box.wrapper = ["container"]
    box.write("file")
    text = f"target: {only('L6:1')}\nactions: [deny: {{command: rm}}]"
    profile = box.write(box.top / "p.yaml", text)
    box.assert_stopped("rm file", "--profile", profile, error="(deny rm)", status=126)
