"""What astbox tells the user of an agent to do next must work."""

import shutil

import pytest
from fake_agents import agent, install
from pane import BASH, opened


def test_a_profile_that_is_saved_for_the_project_suits_every_agent(user_box):
    box = user_box
    agent(box, "getent hosts registry.test || true")
    assert "'astbox trust'" in box.astbox("why", "--save-profile", "astbox.yaml").stdout
    assert box.astbox("trust", "--yes").returncode == 0
    script = "echo $1; getent hosts registry.test >/dev/null"
    assert agent(box, script, name="codex") == "-c\n"


def test_another_profile_cannot_swap_the_agent(user_box):
    install(user_box, "claude")
    result = user_box.astbox("agent", "-p", "agent-claude", "codex", "touch started")
    assert result.returncode == 125 and "would start claude in its place" in result.stderr


@pytest.mark.parametrize("key", ["allow", "--allow"])
def test_a_flags_name_in_a_profile_is_answered_with_its_key(user_box, key):
    profile = user_box.write(user_box.top / "team.yaml", f"{key}: [registry.test]")
    user_box.assert_refused("-p", profile, says="write it as network: {allow: ...}")


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_it_ends_with_how_to_resume_and_takes_no_other_agents_checkout_for_its_own(user_box):
    box = user_box
    box.make_repository()
    install(box, "claude")
    with opened(box, *BASH) as pane:
        pane.type("astbox agent claude 'echo >new; echo go$((1+1)); read _'")
        pane.expect("go2")
        agent(box, "true", "--worktree", "side")
        pane.press("Enter")
        pane.expect("to resume in the sandbox: astbox agent claude --continue")
        assert pane.status() == 0 and "outside the workspace" not in pane.text()
