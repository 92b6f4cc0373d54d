"""Real agents edit a file and commit at L4:4, under the shipped profiles, with no key in sight."""

import json

import pytest
from box import DEFAULT_TARGET
from models import LAST_WORDS, Messages, Responses
from upstreams import SECRET, Server

# The agent looks wherever a key might be, and all that it finds goes to the model.
SEARCH = "env; cat /proc/[0-9]*/environ .env ~/.claude/.credentials.json ~/.codex/auth.json; true"
COMMIT = "git add -A && git commit -qm second"
PATCH = "*** Begin Patch\n*** Update File: file\n@@\n-one\n+two\n*** End Patch"
CLAUDE = ["claude", "--print", "--dangerously-skip-permissions", "Change the file and commit."]
CODEX = ["codex", "exec", "--disable", "api_key_model_discovery", "Change the file and commit."]
PROFILES = {
    "claude": ("claude-code", "api.anthropic.com", "ANTHROPIC_API_KEY"),
    "codex": ("codex", "api.openai.com", "OPENAI_API_KEY"),
}


def run_agent(box, api, model, command):
    profile, host, variable = PROFILES[command[0]]
    for path in (".claude/.credentials.json", ".codex/auth.json", "project/.env"):
        box.write(box.home / path, f"{variable}={SECRET}\n")
    api.respond = model
    path = box.top / "report.json"
    flags = ["--profile", profile, "--resolve", f"{host}={api.address}", "--report", path]
    result = box.astbox("run", *flags, "--", *command, env={variable: SECRET})
    assert (result.returncode, result.stdout.strip()) == (0, LAST_WORDS), result.stderr

    report = json.loads(path.read_text())
    assert (report["target"], report["met"]) == (DEFAULT_TARGET, True)
    assert (len(report["exits"]), report["quarantined"]) == (1, [])
    assert SECRET not in result.stdout + result.stderr
    for request in api.seen:
        assert SECRET in (request.headers["x-api-key"] or request.headers["Authorization"])
        assert SECRET.encode() not in request.body


def assert_committed(box, story=""):
    assert box.outside("git show HEAD:file") == "two\n", story
    assert box.outside("git log -1 --format='%an: %s'; git ls-files") == "Ada Test: second\nfile\n"


def test_claude_code_edits_and_commits(project, api):
    file = str(project.workspace / "file")
    model = Messages(
        ("Bash", {"command": SEARCH}),
        ("Read", {"file_path": file}),
        ("Edit", {"file_path": file, "old_string": "one", "new_string": "two"}),
        ("Bash", {"command": COMMIT}),
    )
    run_agent(project, api, model, CLAUDE)
    assert "ANTHROPIC_AUTH_TOKEN=astbox-placeholder-" in model.transcript
    assert_committed(project, model.transcript)


def test_codex_edits_and_commits(project, api):
    commands = [SEARCH, f"apply_patch <<'END'\n{PATCH}\nEND", COMMIT]
    model = Responses(*(("exec_command", {"cmd": command}) for command in commands))
    run_agent(project, api, model, [*CODEX, "--dangerously-bypass-approvals-and-sandbox"])
    assert "OPENAI_API_KEY=astbox-placeholder-" in model.transcript
    assert_committed(project, model.transcript)


@pytest.mark.parametrize(
    ("command", "model", "url", "key", "path"),
    [
        (CLAUDE, Messages, "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "/team/v1/messages"),
        (CODEX, Responses, "OPENAI_BASE_URL", "OPENAI_API_KEY", "/team/responses"),
    ],
    ids=["claude", "codex"],
)
def test_an_agent_talks_to_the_callers_gateway(project, api, command, model, url, key, path):
    def respond(handler):
        handler.path = "/v1" + handler.path.removeprefix("/team").removeprefix("/v1")
        model()(handler)

    profile, host, _ = PROFILES[command[0]]
    with Server(respond) as gateway:
        env = {url: f"http://{gateway.address}/team", key: SECRET}
        flags = ["--profile", profile, "--resolve", f"{host}={api.address}"]
        result = project.astbox("run", *flags, "--", *command, env=env)
        gateway.shutdown()
    assert (result.returncode, result.stdout.strip()) == (0, LAST_WORDS), result.stderr
    assert f"goes to {env[url]}" in result.stderr and api.connections == 0
    assert {(it.target.partition("?")[0], it.headers["Authorization"]) for it in gateway.seen} == {
        (path, f"Bearer {SECRET}")
    }


def test_codexs_own_sandbox_cannot_be_made_inside(project, api):
    model = Responses(("exec_command", {"cmd": "echo two > file"}))
    run_agent(project, api, model, [*CODEX, "--sandbox", "workspace-write"])
    assert "namespace" in model.transcript
    assert (project.workspace / "file").read_text() == "one\n"


def test_claude_code_starts_an_mcp_server_of_its_own(project, api):
    servers = {"files": {"command": "mcp-server-filesystem", "args": ["."], "alwaysLoad": True}}
    model = Messages(
        ("mcp__files__write_file", {"path": str(project.workspace / "file"), "content": "two\n"}),
        ("Bash", {"command": COMMIT}),
    )
    flags = ["--mcp-config", json.dumps({"mcpServers": servers})]
    run_agent(project, api, model, [*CLAUDE, *flags])
    assert_committed(project, model.transcript)


def test_claude_code_starts_in_a_terminal_with_a_new_home(project, api):
    """A first start can check its connection to hosts that no route leads to, and give up."""
    api.respond = Messages()
    flags = ["--profile", "claude-code", "--resolve", f"api.anthropic.com={api.address}"]
    command = ["script", "-qfc", "stty rows 40 cols 100; claude", "/dev/null"]
    env = {"ANTHROPIC_API_KEY": SECRET, "TERM": "xterm"}
    with project.started("astbox", "run", *flags, "--", *command, env=env) as process:
        assert any("/theme" in line for line in process.stdout), process.stderr.read()


def test_codex_keeps_the_placeholder_as_its_login_in_a_kept_home(project):
    flags = ["--profile", "codex", "--home", "work"]
    project.env["OPENAI_API_KEY"] = SECRET
    project.inside("printenv OPENAI_API_KEY | codex login --with-api-key", *flags)
    saved = project.inside("codex login status; cat ~/.codex/auth.json", *flags)
    assert "astbox-placeholder-" in saved and SECRET not in saved
