"""A new user's first start: a key in the environment, and `astbox agent NAME`."""

import time

import pytest
from agents import AGENTS, APIS, need
from box import wait_until
from models import LAST_WORDS, Contents, Messages, Responses
from pane import BASH, opened
from upstreams import SECRET

# What each shows once it waits for a prompt.
READY = {
    "claude": r"shift\+tab to cycle|for shortcuts",
    "codex": r"for shortcuts",
    "gemini": r"Type your message",
    "opencode": r"Ask anything",
    "aider": r"^> *$",
}
# Codex has no setting that stops it from looking for an announcement.
UNAVOIDABLE = {"codex": {"raw.githubusercontent.com"}}


@pytest.fixture
def newcomer(user_box, equip):
    user_box.write(".gitignore", ".aider*\n")
    user_box.make_repository()
    return equip(user_box)


def pins(api):
    return [f"--resolve={host}={api.address}" for host in APIS]


@pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)
def test_an_agent_asks_nothing_first_and_is_refused_nothing(newcomer, api, agent):
    need(newcomer, agent.name)
    api.respond, _, _ = agent.task("", [])
    newcomer.env |= {agent.key: SECRET, "TERM": "xterm-256color"}
    with opened(newcomer, *BASH) as pane:
        pane.type(" ".join(["astbox", "agent", *pins(api), agent.name]))
        pane.expect(READY[agent.name])
        pane.press("-l", "hello")
        pane.expect("hello")

        def is_answered():
            pane.press("Enter")
            time.sleep(0.3)  # Some take an Enter that comes close behind other keys for a paste.
            return LAST_WORDS in pane.text()

        wait_until(is_answered, "the model's answer shows")
        refused = {block["subject"] for block in newcomer.json("why", "last")["blocks"]}
        assert refused <= UNAVOIDABLE.get(agent.name, set())


@pytest.mark.parametrize(
    ("command", "key", "model"),
    [
        (["opencode", "run"], "OPENAI_API_KEY", Responses),
        (["opencode", "run"], "GEMINI_API_KEY", Contents),
        (["aider", "--message"], "ANTHROPIC_API_KEY", Messages),
        (["aider", "--message"], "GEMINI_API_KEY", Contents),
    ],
    ids=["opencode-openai", "opencode-gemini", "aider-anthropic", "aider-gemini"],
)
def test_an_agent_for_several_vendors_uses_the_key_that_is_set(newcomer, api, command, key, model):
    need(newcomer, command[0])
    api.respond = model()
    result = newcomer.astbox("agent", *pins(api), *command, "hello", env={key: SECRET})
    assert result.returncode == 0 and LAST_WORDS in result.stdout, result.stdout + result.stderr
    assert all(SECRET in str(request.headers) for request in api.seen)
    assert "refused" not in result.stderr
