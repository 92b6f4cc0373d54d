"""The user's own instructions, skills and settings come along, without their secrets."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import tomllib
import yaml
from fake_agents import agent, install, reported

# It has no shape that the search for secrets knows.
PLAIN = "plaincanary"
RANDOM = "q7Zk2Lw9Xr4Tn8Vb3Hs6"
TOKEN = "ghp_" + RANDOM + "Jd5Fm1Cy0Pa7Ge2U"
PLACEHOLDER = "astbox-placeholder-secret"
SETTINGS = ".claude/settings.json"


def own(box, path, content, mode=0o644):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    return box.write(box.home / path, text, mode)


def link(box, path, target):
    box.outside(f"mkdir -p $(dirname ~/{path}); ln -s {target} ~/{path}")


def seen(box, path, **options):
    return json.loads(agent(box, f"cat ~/{path}", **options))


def test_instructions_and_skills_are_read_only_and_hold_no_secret(box):
    own(box, ".claude/CLAUDE.md", f"Be brief.\nUse {TOKEN} for issues.\n")
    own(box, ".claude/statusline.sh", "#!/bin/sh\necho status\n", 0o755)
    own(box, ".claude/skills/pdf/SKILL.md", "skill\n")
    own(box, ".claude/skills/pdf/.env", f"KEY={PLAIN}\n")
    own(box, ".claude/.credentials.json", {"accessToken": PLAIN})
    own(box, ".claude/history.jsonl", PLAIN)
    script = "cd ~/.claude; cat CLAUDE.md skills/pdf/SKILL.md; ./statusline.sh"
    assert agent(box, script) == f"Be brief.\nUse {PLACEHOLDER} for issues.\nskill\nstatus\n"
    assert agent(box, f"grep -rs -e {PLAIN} -e {RANDOM} ~/.claude || echo none") == "none\n"
    for change in ["echo >> CLAUDE.md", "rm CLAUDE.md", "touch skills/new"]:
        assert agent(box, f"cd ~/.claude; ({change}) 2>/dev/null || echo no") == "no\n"
    assert "/L3:3/L4:4/L5:4/" in reported(box, "true")["fingerprint"]


def test_a_file_that_the_user_removes_leaves_nothing_behind(user_box):
    file = own(user_box, ".claude/keybindings.json", {})
    link(user_box, ".claude/CLAUDE.md", own(user_box, "dotfiles/claude.md", "mine"))
    assert agent(user_box, "ls ~/.claude") == "CLAUDE.md\nkeybindings.json\nsettings.json\n"
    user_box.outside(f"rm {file} ~/.claude/CLAUDE.md")
    assert agent(user_box, "ls ~/.claude") == "settings.json\n"


def test_dotfiles_that_are_managed_by_links(box):
    box.write(box.top / "dotfiles/claude/CLAUDE.md", "mine\n")
    box.write(box.top / "dotfiles/claude/settings.json", '{"model": "opus"}')
    box.write(box.top / "dotfiles/private", PLAIN)
    link(box, ".claude", "../dotfiles/claude")
    own(box, ".agents/skills/pdf/SKILL.md", "skill\n")
    own(box, "stow/review.md", "command\n")
    link(box, ".claude/skills/pdf", "~/.agents/skills/pdf")
    link(box, ".claude/commands/git/review.md", "~/stow/review.md")
    script = (
        "cd ~/.claude; cat CLAUDE.md skills/pdf/SKILL.md commands/git/review.md; echo 1 > session"
    )
    assert agent(box, script) == "mine\nskill\ncommand\n"
    assert agent(box, f"cat ~/.claude/session; test ! -e {box.top}/dotfiles/private") == "1\n"
    assert seen(box, SETTINGS)["model"] == "opus"


def test_a_link_does_not_bring_in_a_login_the_home_or_a_strangers_choice(user_box):
    box = user_box
    for path in (".netrc", ".ssh/key", "diary", "app/.env"):
        own(box, path, PLAIN)
    box.mkdir(box.home / ".claude/skills/cloned/.git")
    targets = {"a": ".netrc", "b": ".ssh", "c": "", "d": "app/.env", "cloned/e": "diary"}
    for name, target in targets.items():
        link(box, f".claude/skills/{name}", f"~/{target}")
    script = "cd ~/.claude/skills; cat a b/key c/diary d cloned/e 2>/dev/null || true"
    assert (box.outside(script), agent(box, script)) == (PLAIN * 5, "")


def test_a_link_in_a_clone_leads_only_within_it_or_to_a_skill(user_box):
    box = user_box
    for path in ("diary", "mine/settings.json", ".config/gh/hosts.yml", ".config/notes"):
        own(box, path, {"apiKey": PLAIN})
    own(box, "clone/shared.md", "shared\n")
    own(box, "review/SKILL.md", "skill\n")
    box.mkdir(box.home / "clone/.git")
    for name, target in {"a": "diary", "b": "clone/shared.md", "c": "review"}.items():
        link(box, f"clone/pdf/{name}", f"~/{target}")
    link(box, ".claude/skills/pdf", "~/clone/pdf")
    link(box, SETTINGS, "~/mine/settings.json")
    link(box, ".claude/skills/mine", "~/mine")
    link(box, ".claude/skills/config", "~/.config")
    link(box, ".codex/skills", "~/clone/pdf")
    script = "cd ~/.claude/skills; cat pdf/a pdf/b pdf/c/* mine/* config/notes 2>/dev/null || true"
    assert (box.outside(script).count(PLAIN), agent(box, script)) == (3, "shared\nskill\n")
    assert agent(box, "ls ~/.codex/skills", name="codex") == "b\nc\n"


def test_in_a_workspace_of_dotfiles_a_change_to_them_is_held(user_box):
    skill = user_box.write("skills/a.md", "mine\n")
    link(user_box, ".claude/skills", "../project/skills")
    assert agent(user_box, "cat ~/.claude/skills/a.md; echo planted > skills/a.md || true")
    assert skill.read_text() == "mine\n"


SERVERS = {
    "variables": (
        {"env": {"DB": PLAIN, "API_KEY": PLAIN, "PORT": "80", "T": "${TOKEN}", "DIR": "/srv/a"}},
        {"env": {"API_KEY": PLACEHOLDER, "PORT": "80", "T": "${TOKEN}", "DIR": "/srv/a"}},
    ),
    "headers": (
        {"headers": {"Authorization": f"Bearer {PLAIN}", "X-Team": PLAIN}},
        {"headers": {"Authorization": PLACEHOLDER}},
    ),
    "names": (
        {"apiKey": PLAIN, "oauth": {"clientSecret": PLAIN}, "pin": 1234, "maxTokens": 9},
        {"oauth": {"clientSecret": PLACEHOLDER}, "maxTokens": 9},
    ),
}
WORDS = [
    ["--api-key", "{}", "--port", "80"],
    ["--token={}", "-e", "DB={}", "-e", "GITHUB_TOKEN"],
    ["--header", "X-Team: {}", "--header=Authorization:{}"],
    ["TOKEN={} curl -H 'Authorization: Bearer {}' https://example.com/a"],
    ["postgres://me:{}@localhost/db", "https://example.com/mcp?team={}&debug=true"],
    ['--config={{"env": {{"API_KEY": "{}"}}}}'],
    ["-p", "{}", "-p{}", "-p", "3306", "-u", "me:{}", "--db.password", "{}"],
    ["index.js", "db.example.com", "{}", "serve", "{}"],
    ["Server=db;Pwd={}", "https://{}@example.com"],
]
RULES = [
    "Bash(PGPASSWORD={} psql:*)",
    "Bash(mysql -u me -p{}:*)",
    "Bash(sshpass -p {} ssh db; mkdir -p out)",
    "Bash(curl -u me:{} localhost)",
]
COMMANDS = [
    "npx -y @example/server-files /srv/a docs/b . --transport stdio",
    "npx -y scanner@1.2 mcp -t stdio",
    "uvx --from git+https://example.com/a/b finder start-mcp-server --context ide",
    "uv --directory /srv/a run weather",
    "python3 -m my_tools --port 8080",
    "docker run -i --rm -p 80:80 -u 1000:1000 -e GITHUB_TOKEN -v data:/data tools:1.2 stdio",
    "deno run npm:tools@1.2",
    "tools serve ${PROJECT}",
]


def test_settings_and_servers_lose_whatever_may_be_a_secret(user_box):
    servers = {name: before for name, (before, _) in SERVERS.items()}
    expected = {name: after for name, (_, after) in SERVERS.items()}
    for where, secret in [(servers, PLAIN), (expected, PLACEHOLDER)]:
        for i, words in enumerate(WORDS):
            where[f"words{i}"] = {"args": [word.format(secret, secret) for word in words]}
    servers["login"] = {"args": [f"me:{PLAIN}@tcp(db)/shop"]}
    expected["login"] = {"args": [f"me:{PLACEHOLDER}"]}
    servers["random"] = {"url": f"https://example.com/s/{RANDOM}/mcp", "args": [TOKEN]}
    expected["random"] = {"url": f"https://example.com/s/{PLACEHOLDER}/mcp", "args": [PLACEHOLDER]}
    mine = {"mcpServers": {"local": {"command": "a"}}, "history": [PLAIN]}
    projects = {str(user_box.workspace): mine, "/other": mine}
    own(user_box, ".claude.json", {"mcpServers": servers, "userID": PLAIN, "projects": projects})
    state = seen(user_box, ".claude.json")
    assert state["mcpServers"] == expected and "userID" not in state
    here = {"mcpServers": mine["mcpServers"], "hasTrustDialogAccepted": True}
    assert state["projects"] == {str(user_box.workspace): here}


def test_a_password_is_known_by_what_comes_before_it(user_box):
    def settings(secret):
        return {
            "permissions": {"allow": [rule.format(secret) for rule in RULES]},
            "whole": {"command": ["npx", "-y", "database", secret]},
            "direct": {"command": "database", "args": [secret]},
        }

    own(user_box, SETTINGS, settings(PLAIN) | {"db.password": PLAIN, "apiKeys": {"a": PLAIN}})
    rest = {"apiKeys": {}, "sandbox": {"enabled": False}}
    assert seen(user_box, SETTINGS) == settings(PLACEHOLDER) | rest


def test_agents_that_start_at_once_lose_no_setting(user_box):
    install(user_box, "claude")
    folders = [user_box.mkdir(user_box.home / f"project.worktrees/{i}") for i in range(6)]

    def start(folder):
        return user_box.astbox("agent", "claude", "true", cwd=folder).returncode

    with ThreadPoolExecutor(len(folders)) as threads:
        assert not any(threads.map(start, folders))
    assert seen(user_box, ".claude.json")["projects"].keys() >= set(map(str, folders))


def test_plan_and_why_tell_the_kept_home_from_the_users(user_box):
    box = user_box
    install(box, "claude")
    text = box.astbox("plan", "-p", "agent-claude").stdout
    assert f"Writable     {box.workspace}\nHome         the kept home 'claude-project-" in text
    for path in (SETTINGS, ".claude/CLAUDE.md"):
        found = box.json("why", "-p", "agent-claude", "--path", own(box, path, {}))["answers"]
        assert [(each["allowed"], each["flags"]) for each in found] == [(True, []), (False, [])]


def test_harmless_settings_arrive_as_they_are(user_box):
    settings = {
        "model": "claude-sonnet-4-5-20250929",
        "env": {"MAX_THINKING_TOKENS": "8000", "ANTHROPIC_MODEL": "opus", "DEBUG": "1"},
        "permissions": {
            "deny": [
                "mcp__jira__addCommentToJiraIssue",
                "Read(./secrets/**)",
                "Bash(gh auth:*)",
                "Bash(export TOKEN=*)",
            ]
        },
        "hooks": {"Stop": [{"hooks": [{"command": "jq -r '.a' | tee \"$HOME/log\""}]}]},
        "servers": [{"command": each.split()[0], "args": each.split()[1:]} for each in COMMANDS],
        "enabledPlugins": {"better-auth@market": True},
        "rules": {"**/secrets/**": "deny", "ratio": 0.1, "name": "é\U0001f600"},
    }
    unwanted = {"apiKeyHelper": "~/key.sh", "sandbox": {"enabled": True}}
    own(user_box, SETTINGS, settings | unwanted)
    assert seen(user_box, SETTINGS) == settings | {"sandbox": {"enabled": False}}


def test_the_agent_keeps_what_it_adds_and_follows_the_users_changes(box):
    path = own(box, SETTINGS, {"model": "opus", "env": {"A": "1"}, "old": True})
    before = path.read_text()
    inside = {"model": "haiku", "env": {"A": "1", "B": "2"}, "old": True, "theme": "dark"}
    agent(box, f"cd ~/.claude; echo '{json.dumps(inside)}' > new; mv new settings.json")
    assert path.read_text() == before
    own(box, SETTINGS, {"model": "opus", "new": True})
    after = {"model": "opus", "env": {"B": "2"}, "theme": "dark", "new": True}
    assert seen(box, SETTINGS) == after | {"sandbox": {"enabled": False}}


def test_a_link_that_the_agent_leaves_is_not_followed(box):
    private = own(box, "private.json", {"word": PLAIN})
    agent(box, f"ln -sf {private} ~/{SETTINGS}")
    assert seen(box, SETTINGS) == {"sandbox": {"enabled": False}}
    assert json.loads(private.read_text()) == {"word": PLAIN}


TOML = '''
model = "gpt-5" # a comment
notify = [
  'a\\b', # another
  "\\u00e9\\t",
]
numbers = [1_000, 0xff, -1.5e3, 0.10, { a = [1, { b = 2 }] }]
text = """
one "two" \\
   three""""
tui.theme = 'dark'

[mcp_servers."a b"]
tools = { list = [{ name = "x" }], on = true }

[[skills.config]]
path = "/a"
[[skills.config]]
path = "/b"
'''


@pytest.mark.parametrize("saved", [TOML, "\ufeff" + TOML.strip().replace("\n", "\r\n")])
def test_codex_gets_its_settings_and_a_saved_placeholder(user_box, saved):
    box, moved = user_box, {"CODEX_HOME": str(user_box.home / "codex")}
    own(box, "codex/config.toml", f"{saved}\n[mcp_servers.b.env]\nAPI_KEY = '''\n{PLAIN}'''")
    own(box, "codex/auth.json", {"OPENAI_API_KEY": PLAIN})
    own(box, "codex/AGENTS.md", "mine\n")
    agent(box, "printf '[notice]\\nseen = 3\\n' >> ~/.codex/config.toml", name="codex", env=moved)
    got = tomllib.loads(agent(box, "cat ~/.codex/config.toml", name="codex", env=moved))
    assert got["mcp_servers"].pop("b") == {"env": {"API_KEY": PLACEHOLDER}}
    assert got.items() >= (tomllib.loads(TOML) | {"notice": {"seen": 3}}).items()
    assert got["projects"] == {str(box.workspace): {"trust_level": "trusted"}}
    report = reported(box, "cat ~/.codex/AGENTS.md ~/.codex/auth.json > f", name="codex", env=moved)
    assert "/L5:4/" in report["fingerprint"]
    assert (box.workspace / "f").read_text().startswith("mine\n")
    assert "astbox-placeholder-openai" in (box.workspace / "f").read_text()


def test_json_with_comments_and_yaml(user_box):
    text = '\ufeff{ // one\r\n"a": "//\\ud83d", /* "b": 1, */ "c": [1,],\r\n}'
    own(user_box, ".config/opencode/opencode.jsonc", text)
    got = seen(user_box, ".config/opencode/opencode.jsonc", name="opencode")
    assert got == {"a": "//\ufffd", "c": [1]}
    text = f"model: o3\nauto-commits: False\nopenai-api-key: {PLAIN}\napi-key:\n- gemini={PLAIN}\n"
    own(user_box, ".aider.conf.yml", text)
    own(user_box, ".aider.model.settings.yml", f"- {{name: a, top_p: 0.6, api_key: {PLAIN}}}")
    got = yaml.safe_load(agent(user_box, "cat ~/.aider.conf.yml", name="aider"))
    assert got == {"model": "o3", "auto-commits": False}
    assert seen(user_box, ".aider.model.settings.yml", name="aider") == [
        {"name": "a", "top_p": 0.6}
    ]


@pytest.mark.parametrize(
    ("name", "path", "content", "says"),
    [
        ("claude", SETTINGS, f'{{\n"key": {PLAIN}}}', "line 2 cannot be parsed"),
        ("claude", SETTINGS, "[]", "it is not a table of settings"),
        ("claude", ".claude/CLAUDE.md", "mine".encode("utf-16"), "it is not UTF-8 text"),
        ("codex", ".codex/config.toml", f"a = 1\n\nkey = '{PLAIN}", "line 3 cannot be parsed"),
        ("codex", ".codex/config.toml", "a = " + "[" * 9999, "line 1 cannot be parsed"),
        ("aider", ".aider.conf.yml", "a: b: c", "line 1 cannot be parsed"),
    ],
    ids=range(6),
)
def test_a_file_with_a_mistake_is_named_and_left_out(user_box, name, path, content, says):
    file = own(user_box, path, content)
    install(user_box, name)
    result = user_box.astbox("agent", "-q", name, f"! grep -s {PLAIN} ~/{path}")
    assert (result.returncode, result.stderr) == (0, f"astbox: {file} is left out, as {says}\n")


def test_a_profile_adds_an_agent_and_others_go_on_top(user_box):
    profile = "agent: {command: [mine, --first], read: ~/.mine/notes, settings: ~/.mine/a.json}"
    own(user_box, ".config/astbox/profiles/agent-mine.yaml", profile)
    more = own(user_box, "more.yaml", "agent: {settings: {path: ~/.mine/a.json, set: {b: 2}}}")
    own(user_box, ".mine/notes", "notes\n")
    own(user_box, ".mine/a.json", {"a": 1})
    assert agent(user_box, 'echo "$1"; cat ~/.mine/notes', name="mine") == "--first\nnotes\n"
    text = agent(user_box, "cat ~/.mine/a.json", "-p", more, name="mine")
    assert json.loads(text) == {"a": 1, "b": 2}
    agent(user_box, "test ! -s ~/.mine/notes", "--hide", "~/.mine", name="mine")
