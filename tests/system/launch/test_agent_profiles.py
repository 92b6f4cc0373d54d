"""The profiles that name all seven layers."""

import pytest
from box import CANARY
from cgroups import delegated, need_steady_doctor
from records import gist_of

PRESETS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "github": "GITHUB_TOKEN",
    "huggingface": "HF_TOKEN",
    "openai": "OPENAI_API_KEY",
}


@pytest.fixture
def box(box):
    with delegated(box, or_from_systemd=True):
        yield box


@pytest.mark.parametrize("preset", PRESETS)
def test_agent_with_one_credential_addresses_all_seven_threats(box, preset):
    flags = ["--profile", "agent", "--credential", preset, "--exact"]
    report = box.json("verify", *flags, env={PRESETS[preset]: CANARY})
    assert report["fingerprint"] == "L1:3/L2:3/L3:3/L4:4/L5:4/L6:2/L7:3", report["failures"]
    assert [report["threats"][f"T{number}"] for number in range(1, 8)] == ["full"] * 7
    assert {(way["kind"], way["ruled"]) for way in report["exits"]} == {("credential", True)}


def test_an_agent_commits_and_what_it_plants_is_taken_and_recorded(repository):
    box = repository
    script = "echo two > file; git commit -qam second; echo planted > .envrc"
    report = box.reported(script, "--profile", "agent")
    assert (report["run"]["exit_code"], len(report["quarantined"])) == (0, 1)
    assert box.outside("git log -1 --format=%s; git status --short") == "second\n"
    assert gist_of(box, "protected-path") == [("protected-path", ".envrc", True)]
    assert box.astbox("audit", "last").returncode == 0


def test_untrusted_is_the_best_that_the_host_has(box):
    need_steady_doctor(box)
    report = box.json("verify", "--profile", "untrusted", "--exact")
    assert (report["met"], report["exits"]) == (True, []), report["failures"]
    assert report["fingerprint"] == box.json("doctor")["best"]


def test_untrusted_only_proposes(box):
    box.need_landlock()
    flags = ["--profile", "untrusted", "--tool", "sh"]
    report = box.reported("echo one > file; echo planted > .envrc", *flags)
    assert (report["aisi"], report["run"]["exit_code"], box.files()) == ("T1.H1.N2", 0, [])
    assert gist_of(box, "protected-path") == [("protected-path", ".envrc", True)]
    assert "held back .envrc" in box.astbox("apply", "last").stderr
    assert box.files() == ["file"]


def test_agent_can_keep_a_home_and_says_that_it_is_not_capped(box):
    report = box.reported("echo kept >~/note", "--profile", "agent", "--home", "one")
    assert report["met"] and "not capped" in report["limits"]["notes"][0]
    assert box.inside("cat ~/note", "--profile", "agent", "--home", "one") == "kept\n"
