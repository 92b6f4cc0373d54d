"""A key goes only to the upstream that the caller's own settings name.

Every vendor's name is pinned to a mock, so a test that fails still dials nothing else.
"""

import base64
import json
import shlex

import pytest
from upstreams import SECRET

VENDORS = [
    "api.anthropic.com",
    "api.openai.com",
    "generativelanguage.googleapis.com",
    "huggingface.co",
    "api.github.com",
    "github.com",
]
VENDORS_KEY = "vendor-canary-71b8e03a65d1"
GATEWAY = "https://gw.example.com"
STATUS = "curl -sS -o /dev/null -w '%{http_code} '"


class Rig:
    def __init__(self, box, upstream, authority):
        self.box = box
        self.vendor, self.gateway = upstream(tls=True), upstream(tls=True)
        box.env["SSL_CERT_FILE"] = authority.file
        pins = dict.fromkeys(VENDORS, self.vendor.address)
        pins |= dict.fromkeys(["*.example.com", "*.ghe.com"], self.gateway.address)
        self.pins = [f"--resolve={name}={address}" for name, address in pins.items()]

    def profile(self, **keys):
        text = json.dumps({"extends": "default", **keys})
        return f"--profile={self.box.write(self.box.top / 'profile.yaml', text)}"

    def run(self, script, *flags, **env):
        result = self.box.astbox("run", *flags, *self.pins, "--", "sh", "-ec", script, env=env)
        assert result.returncode == 0, result.stderr
        assert SECRET not in result.stdout + result.stderr
        return result

    def refused(self, *flags, says, **env):
        result = self.box.assert_refused(*flags, *self.pins, says=says, env=env)
        assert self.vendor.connections == self.gateway.connections == 0
        return result

    def received(self, header="Authorization"):
        assert self.vendor.connections == 0
        assert all(VENDORS_KEY not in str(seen.headers) for seen in self.gateway.seen)
        return [(seen.target, seen.headers[header]) for seen in self.gateway.seen]


@pytest.fixture
def rig(user_box, upstream, authority):
    return Rig(user_box, upstream, authority)


@pytest.fixture
def either_user(box, upstream, authority):
    return Rig(box, upstream, authority)


@pytest.mark.parametrize(
    ("flag", "url", "key", "path", "header"),
    [
        ("--profile=codex", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/responses", "Authorization"),
        ("--profile=codex", "OPENAI_BASE_URL", "CODEX_API_KEY", "/responses", "Authorization"),
        ("--credential=openai", "OPENAI_API_BASE", "OPENAI_API_KEY", "/responses", "Authorization"),
        *(
            (flag, "ANTHROPIC_BASE_URL", key, "/v1/messages", header)
            for flag in ["--profile=claude-code", "--credential=anthropic"]
            for key, header in [
                ("ANTHROPIC_API_KEY", "x-api-key"),
                ("ANTHROPIC_AUTH_TOKEN", "Authorization"),
            ]
        ),
        (
            "--credential=gemini",
            "GOOGLE_GEMINI_BASE_URL",
            "GEMINI_API_KEY",
            "/v1beta/models/m:generateContent",
            "x-goog-api-key",
        ),
        (
            "--credential=huggingface",
            "HF_ENDPOINT",
            "HF_TOKEN",
            "/api/models/o/m/paths-info/main",
            "Authorization",
        ),
        ("--credential=github", "GITHUB_API_URL", "GH_TOKEN", "/repos/o/r/issues", "Authorization"),
    ],
)
def test_the_key_and_the_prompt_go_to_the_gateway(either_user, flag, url, key, path, header):
    script = f'{STATUS} -d prompt "${url}{path}"; {STATUS} -d x "${url}/v1/files"; env'
    result = either_user.run(script, flag, **{url: f"{GATEWAY}:8443/team/a/", key: SECRET})
    assert result.stdout.startswith("200 403 ")
    sent = f"Bearer {SECRET}" if header == "Authorization" else SECRET
    assert either_user.received(header) == [(f"/team/a{path}", sent)]
    [seen] = either_user.gateway.seen
    assert (seen.body, seen.headers["Host"]) == (b"prompt", "gw.example.com:8443")
    assert f"goes to {GATEWAY}:8443/team/a, as {url} says\n" in result.stderr


@pytest.mark.parametrize("keys", [{}, {"upstream": GATEWAY}])
def test_a_vendors_key_stays_behind_when_the_gateway_has_its_own(rig, keys):
    rig.run(
        'curl -fsS -d x "$ANTHROPIC_BASE_URL/v1/messages"',
        rig.profile(credentials=[{"preset": "anthropic", **keys}]),
        ANTHROPIC_BASE_URL=GATEWAY,
        ANTHROPIC_AUTH_TOKEN=SECRET,
        ANTHROPIC_API_KEY=VENDORS_KEY,
    )
    assert rig.received() == [("/v1/messages", f"Bearer {SECRET}")]


def test_a_gateways_token_is_never_sent_to_the_vendor(rig):
    rig.refused("--profile=claude-code", says="ANTHROPIC_API_KEY", ANTHROPIC_AUTH_TOKEN=SECRET)


@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_the_vendors_own_url_leads_to_the_gateway(either_user, level):
    """Codex reads no variable for its URL."""
    paths = ["/v1/responses?a=b", "/v1/files", "/v1/../responses", "/responses", "/v1"]
    script = "".join(f"{STATUS} --path-as-is -d x https://api.openai.com{it};" for it in paths)
    flags = ["--profile=codex", f"--target=L4:{level}"]
    result = either_user.run(script, *flags, OPENAI_BASE_URL=f"{GATEWAY}/ai", OPENAI_API_KEY=SECRET)
    assert result.stdout == "200 403 403 403 403 "
    assert either_user.received() == [("/ai/responses?a=b", f"Bearer {SECRET}")]


@pytest.mark.parametrize("level", [0, 2, 3, 4])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_gateway_on_loopback_may_have_no_tls(rig, upstream, level, host):
    local = upstream()
    url = f"http://{host}:{local.port}"
    script = 'curl -fsS -d x "$OPENAI_BASE_URL/responses"'
    flags = ["--profile=codex", f"--target=L4:{level}"]
    result = rig.run(script, *flags, OPENAI_BASE_URL=url, OPENAI_API_KEY=SECRET)
    assert [(it.target, it.headers["Authorization"]) for it in local.seen] == [
        ("/responses", f"Bearer {SECRET}")
    ]
    assert f"goes to {url}, as OPENAI_BASE_URL says, with no TLS" in result.stderr
    assert rig.received() == []


def test_a_gateway_with_a_private_address_needs_no_pin(root_box, upstream, authority):
    rig, local = Rig(root_box, upstream, authority), upstream()
    hosts = root_box.write(root_box.top / "hosts", "127.0.0.1 gateway.test\n")
    script = f'mount --bind {shlex.quote(str(hosts))} /etc/hosts && exec "$@"'
    if root_box.run("unshare", "-m", "sh", "-c", script, "sh", "true").returncode != 0:
        pytest.skip("this root cannot make a mount namespace")
    root_box.wrapper = ["unshare", "-m", "sh", "-c", script, "sh"]
    url = f"http://gateway.test:{local.port}/v1"
    script = f'{STATUS} -d x "$OPENAI_BASE_URL/responses"'
    env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": SECRET}
    assert rig.run(script, "--profile=codex", **env).stdout == "200 "
    # A profile may be somebody else's, so its name is still checked.
    flag = rig.profile(credentials=[{"preset": "openai", "upstream": url}])
    assert rig.run(script, flag, OPENAI_API_KEY=SECRET).stdout == "403 "
    assert local.connections == 1


def test_the_plan_and_the_report_name_the_gateway(rig):
    env = {"OPENAI_BASE_URL": f"{GATEWAY}/ai", "OPENAI_API_KEY": SECRET}
    for command in ["plan", "verify"]:
        report = rig.box.json(command, "--profile=codex", *rig.pins, env=env)
        assert [way["to"] for way in report["exits"]] == [f"{GATEWAY}:443/ai"]


@pytest.mark.parametrize(
    "url", [None, "https://api.openai.com/v1/", "https://API.openai.com:443/v1"]
)
def test_with_no_gateway_the_vendor_is_used_and_nothing_is_said(rig, url):
    script = 'curl -fsS -d x "$OPENAI_BASE_URL/responses"'
    result = rig.run(script, "--profile=codex", OPENAI_BASE_URL=url, OPENAI_API_KEY=SECRET)
    assert [seen.target for seen in rig.vendor.seen] == ["/v1/responses"]
    assert "goes to" not in result.stderr


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("", "is empty"),
        (" ", "must be http"),
        ("gw.example.com/v1", "must be http"),
        ("ftp://gw.example.com", "must be http"),
        ("https://", "must be http"),
        ("https://me:hunter2@gw.example.com/v1", "no login"),
        ("https://me:hunter2/x@gw.example.com/v1", "no login"),
        ("https://gw.example.com/v1?key=hunter2", "no login, query"),
        ("https://gw.example.com:99999", "must be http"),
        ("https://gw.example.com/a/../b", "must be http"),
        ("https://gw.example.com/*", "must be http"),
        ("https://*.example.com", "must be http"),
        ("http://[::1]:4000", "IPv6"),
    ],
)
def test_a_url_that_cannot_be_followed_is_refused(rig, url, says):
    env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": SECRET}
    result = rig.refused("--profile=codex", says=["OPENAI_BASE_URL", says], **env)
    assert "hunter2" not in result.stderr


def test_variables_that_disagree_are_refused(rig):
    env = {"OPENAI_BASE_URL": "https://api.openai.com/v1", "OPENAI_API_BASE": GATEWAY}
    rig.refused("--profile=codex", says="different upstreams", OPENAI_API_KEY=SECRET, **env)


def test_a_profiles_upstream_stands_and_the_run_says_so(rig):
    flag = rig.profile(credentials=[{"preset": "openai", "upstream": f"{GATEWAY}/api/v1"}])
    script = 'curl -fsS -d x "$OPENAI_BASE_URL/responses" https://api.openai.com/v1/responses'
    env = {"OPENAI_BASE_URL": "https://other.example.com", "OPENAI_API_KEY": SECRET}
    assert "OPENAI_BASE_URL is ignored" in rig.run(script, flag, **env).stderr
    assert rig.received("Host") == [("/api/v1/responses", "gw.example.com")] * 2


def test_a_profiles_source_header_and_endpoints_follow_the_gateway(rig):
    key = rig.box.write(rig.box.home / "key", SECRET)
    route = {"preset": "anthropic", "from": f"file:{key}", "header": "Api-Key: {}"}
    flag = rig.profile(credentials=[route | {"endpoints": {"path": "/v1/models"}}])
    script = f'{STATUS} "$ANTHROPIC_BASE_URL/v1/models"; {STATUS} "$ANTHROPIC_BASE_URL/v1/models/m"'
    env = {"ANTHROPIC_BASE_URL": f"{GATEWAY}/a", "ANTHROPIC_AUTH_TOKEN": VENDORS_KEY}
    assert rig.run(script, flag, **env).stdout == "200 403 "
    assert rig.received("Api-Key") == [("/a/v1/models", SECRET)]


def test_rules_for_the_vendor_are_not_left_behind(rig):
    rule = {"allow": {"host": "api.openai.com", "path": "/v1/models"}}
    flag = rig.profile(credentials=["openai"], actions=[rule])
    rig.refused(flag, says="would not apply", OPENAI_BASE_URL=GATEWAY, OPENAI_API_KEY=SECRET)


KEYS = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], SECRET)


@pytest.mark.parametrize(
    ("flag", "name", "value"),
    [
        ("--profile=claude-code", "CLAUDE_CODE_USE_BEDROCK", "1"),
        ("--credential=openai", "OPENAI_API_TYPE", "azure"),
        ("--credential=gemini", "GOOGLE_GENAI_USE_VERTEXAI", "True"),
    ],
)
def test_a_switch_to_another_provider_is_refused(rig, flag, name, value):
    rig.refused(flag, says=f"{name} selects another provider", **KEYS, **{name: value})
    rig.run("true", flag, **KEYS, **{name: "false"})


CLAUDE = ("claude-code", ".claude/settings.json", "ANTHROPIC_BASE_URL")
CODEX = ("codex", ".codex/config.toml", "OPENAI_BASE_URL")
OPENCODE = ("opencode", ".config/opencode/opencode.jsonc", "ANTHROPIC_BASE_URL")
AIDER = ("aider", ".aider.conf.yml", "OPENAI_BASE_URL")


def providers(**urls):
    return json.dumps({"provider": {it: {"options": {"baseURL": urls[it]}} for it in urls}})


@pytest.mark.parametrize(
    ("client", "text", "selects"),
    [
        (CLAUDE, json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}}), True),
        (CLAUDE, '{"env":{"CLAUDE_CODE_USE_VERTEX"\n:1}}', True),
        (CLAUDE, '{"env": {"ANTHROPIC_BASE_URL": "https://api.anthropic.com/"}}', False),
        (CLAUDE, '{"a": ["ANTHROPIC_BASE_URL"], "env": {"CLAUDE_CODE_USE_VERTEX": "0"}}', False),
        (CODEX, f'openai_base_url = "{GATEWAY}"', True),
        (CODEX, "model_provider='gw' # ours\n[model_providers.gw]\nname = 'x'", True),
        (CODEX, 'profile = "work"\n[profiles.work]\nmodel_provider = "gw"', True),
        (CODEX, 'model_provider = "openai"\n[profiles.work]\nmodel_provider = "gw"', False),
        (CODEX, '# model_provider = "gw"', False),
        (OPENCODE, providers(anthropic=f"{GATEWAY}/v1"), True),
        (OPENCODE, providers(anthropic="https://api.anthropic.com/v1", ollama=GATEWAY), False),
        (AIDER, f"model: gpt-4o\r\nopenai-api-base: {GATEWAY}/v1\r\n", True),
        (AIDER, f"\ufeffopenai-api-base: '{GATEWAY}/v1'", True),
        (AIDER, f"#openai-api-base: {GATEWAY}/v1", False),
    ],
)
def test_an_agents_settings_that_select_another_provider_are_refused(rig, client, text, selects):
    profile, file, variable = client
    path = rig.box.write(rig.box.home / file, text)
    if selects:
        rig.refused(f"--profile={profile}", says=[str(path), f"export {variable}"], **KEYS)
    rig.run("true", f"--profile={profile}", **KEYS, **{variable: GATEWAY if selects else None})


@pytest.mark.parametrize(
    "env",
    [
        {"GH_HOST": "gw.example.com", "GH_ENTERPRISE_TOKEN": SECRET, "GH_TOKEN": VENDORS_KEY},
        {"GITHUB_API_URL": f"{GATEWAY}/api/v3", "GITHUB_TOKEN": SECRET, "GH_TOKEN": VENDORS_KEY},
        {"GITHUB_SERVER_URL": GATEWAY, "GITHUB_TOKEN": SECRET},
        {"GH_TOKEN": SECRET, "upstream": f"{GATEWAY}/api/v3"},
    ],
)
def test_both_of_githubs_routes_go_to_an_enterprise_server(rig, env):
    own = {name: value for name, value in env.items() if name.islower()}
    flag = rig.profile(credentials=[{"preset": "github", **own}])
    script = f"""
        curl -fsS "$GITHUB_API_URL/user" "$GITHUB_SERVER_URL/o/r/info/refs" >/dev/null
        curl -fsS {GATEWAY}/api/v3/user {GATEWAY}/o/r/info/refs >/dev/null
        ! curl -fs https://github.com/o/r/info/refs && env
    """
    inside = rig.run(script, flag, **env).stdout
    basic = base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()
    both = [("/api/v3/user", f"Bearer {SECRET}"), ("/o/r/info/refs", f"Basic {basic}")]
    assert rig.received() == both * 2
    assert VENDORS_KEY not in inside
    if "GH_HOST" in env:
        assert "GH_HOST=gw.example.com\n" in inside
        assert "GH_ENTERPRISE_TOKEN=astbox-placeholder-" in inside


def test_githubs_own_token_is_not_sent_to_an_enterprise_server(rig):
    env = {"GH_HOST": "gw.example.com", "GH_TOKEN": SECRET, "GITHUB_TOKEN": SECRET}
    rig.refused("--credential=github", says="GH_ENTERPRISE_TOKEN is not set", **env)
    env["GITHUB_API_URL"] = "https://api.github.com"
    rig.refused("--credential=github", says="different upstreams", **env)


@pytest.mark.parametrize(
    ("env", "upstreams"),
    [
        ({"GH_HOST": "github.com"}, ["api.github.com:443", "github.com:443"]),
        ({"GH_HOST": "team.ghe.com"}, ["api.team.ghe.com:443", "team.ghe.com:443"]),
        ({"GITHUB_API_URL": f"{GATEWAY}/gh"}, ["gw.example.com:443/gh"]),
    ],
)
def test_githubs_upstreams_are_worked_out_as_gh_does(rig, env, upstreams):
    plan = rig.box.json("plan", "--credential=github", env=env)
    assert [way["to"] for way in plan["exits"]] == [f"https://{it}" for it in upstreams]


def test_a_route_with_no_url_variable_is_reached_by_the_vendors_name(rig):
    url = "https://generativelanguage.googleapis.com/v1beta/models"
    script = f'test -z "$GOOGLE_GEMINI_BASE_URL"; {STATUS} {url}'
    rig.run(script, "--profile=gemini", GOOGLE_GEMINI_BASE_URL=GATEWAY, GEMINI_API_KEY=SECRET)
    assert rig.received("x-goog-api-key") == [("/v1beta/models", SECRET)]


def test_only_the_optional_routes_whose_keys_are_set_are_made(rig):
    script = f"env | grep -o '^[A-Z]*_API_KEY'; {STATUS} $ANTHROPIC_BASE_URL/v1/models"
    keyless = {"OPENAI_BASE_URL": GATEWAY, "GOOGLE_GENAI_USE_VERTEXAI": "1"}
    keyed = {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_AUTH_TOKEN": SECRET}
    result = rig.run(script, "--profile=aider", **keyless, **keyed)
    assert result.stdout == "ANTHROPIC_API_KEY\n200 " and "openai" not in result.stderr
    assert rig.received() == [("/v1/models", f"Bearer {SECRET}")]


def test_a_run_with_none_of_its_optional_keys_names_them(rig):
    names = "ANTHROPIC_API_KEY or OPENAI_API_KEY or GEMINI_API_KEY"
    assert f"no credential; export {names}" in rig.run("true", "--profile=aider").stderr


def test_a_flag_makes_an_optional_route_required(rig):
    rig.refused("--profile=aider", "--credential=openai", says="OPENAI_API_KEY is not set")


def test_an_optional_route_with_a_key_is_checked_like_any_other(rig):
    rig.refused("--profile=aider", says="is empty", OPENAI_BASE_URL="", OPENAI_API_KEY=SECRET)


def test_only_a_variable_can_be_optional(rig):
    route = {"preset": "openai", "from": "file:key", "optional": True}
    rig.refused(rig.profile(credentials=[route]), says="only a credential from env:NAME")


@pytest.mark.parametrize("url", [f"{GATEWAY}/team", f"{GATEWAY}/team/v1"])
def test_opencodes_gateway_may_be_written_with_the_version(rig, url):
    script = f"{STATUS} https://api.anthropic.com/v1/models"
    rig.run(script, "--profile=opencode", ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY=SECRET)
    assert rig.received("x-api-key") == [("/team/v1/models", SECRET)]
