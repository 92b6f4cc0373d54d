"""`astbox agent`: its command, its levels and its homes."""

import pytest
from box import REFUSED
from fake_agents import agent, install, reported


def test_an_agent_has_a_record_undo_and_caps_that_need_no_cgroup(box):
    report = reported(box, "echo new > file; grep 'Max processes' /proc/self/limits > cap")
    assert report["met"] and report["fingerprint"].startswith("L1:3/L2:1/L3:3/L4:4/L5:4/")
    assert report["fingerprint"].endswith("L7:3")
    limits = report["limits"]
    assert (limits["cgroup"], limits["time_ms"], limits["disk_bytes"]) == (None, None, 8 << 30)
    assert int((box.workspace / "cap").read_text().split()[3]) <= limits["nproc"] == 4096
    assert "grep" in box.astbox("log", "last").stdout
    assert box.astbox("undo", "last").returncode == 0 and box.files() == []


@pytest.mark.parametrize(
    ("flags", "level"),
    [(["--allow", "example.com"], "L4:3"), (["--ask"], "L4:2"), (["-t", "L3:4"], "L3:4")],
)
def test_the_options_of_run_work(user_box, flags, level):
    report = reported(user_box, "grep -q hasCompletedOnboarding ~/.claude.json", *flags)
    assert report["met"] and level in report["fingerprint"] and "L5:4" in report["fingerprint"]


def test_nproc_counts_the_sandboxs_processes(box):
    profile = box.write(box.home / "few.yaml", "limits: {nproc: 8}")
    start = "for i in $(seq {}); do sleep 9 & done"
    agent(box, start.format(12))
    agent(box, start.format(3), "-p", profile)
    result = box.astbox("agent", "-p", profile, "claude", start.format(12))
    assert result.returncode not in (0, REFUSED) and "fork" in result.stderr


def test_all_after_the_name_is_the_agents(user_box):
    install(user_box, "claude")
    result = user_box.astbox(
        "agent", "-q", "claude", "--help", "-p", "--", 'echo "$1 $2 $3"; exit 7'
    )
    assert (result.returncode, result.stdout) == (7, "--help -p --\n")


def test_each_project_and_agent_keeps_a_home_of_its_own(box):
    other = box.mkdir(box.home / "other/project")
    look = "cat ~/session 2>/dev/null || echo none"
    agent(box, "echo kept > ~/session")
    assert agent(box, look) == "kept\n"
    assert agent(box, look, cwd=other) == agent(box, look, name="codex") == "none\n"
    assert agent(box, look, "--home", "named") == "none\n"
    names = [home["name"].rsplit("-", 1)[0] for home in box.json("home", "list")]
    assert names == ["claude-project", "claude-project", "codex-project", "named"]


@pytest.mark.parametrize(
    ("words", "env", "says"),
    [
        ([], {}, "needs the name of one: aider, claude, codex, gemini, opencode"),
        (["cloud"], {}, "there is no agent 'cloud'"),
        (["codex"], {}, "codex is not on PATH; install it with 'npm install -g @openai/codex'"),
        (["claude"], {"ANTHROPIC_API_KEY": None}, "ANTHROPIC_API_KEY"),
    ],
)
def test_what_is_missing_is_said_in_one_line(user_box, words, env, says):
    install(user_box, "claude")
    result = user_box.astbox("agent", *words, env=env)
    assert result.returncode == REFUSED and says in result.stderr
    assert result.stderr.count("\n") == 1
