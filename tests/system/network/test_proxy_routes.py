"""Credential routes: the secret goes to its upstream, and nowhere else."""

import base64
import os
import signal
from pathlib import Path

import pytest
from upstreams import MASK, SECRET, SEND_RAW, Authority, Server, find_proxy, python, route_to


@pytest.mark.parametrize("level", range(5))
@pytest.mark.parametrize("tls", [False, True])
def test_the_loopback_url_works_at_every_level(sandbox, upstream, level, tls):
    server = upstream(tls=tls)
    script = 'echo "$API_KEY ${OUTSIDE_KEY-gone}"; curl -fsS "$API_URL/v1/x?a=b"'
    assert sandbox(route_to(server), script, level=level).stdout == (
        "astbox-placeholder-api gone\nhello"
    )
    [seen] = server.seen
    assert seen.target == "/v1/x?a=b"
    assert seen.headers["Host"] == "api.example.com"
    assert seen.headers["Authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("level", range(1, 5))
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_real_name_works_for_a_client_that_prefers_http2(sandbox, upstream, level, scheme):
    server = upstream(tls=scheme == "https")
    script = f"curl -fsS --http2 -d body -w ' %{{http_version}}' {scheme}://api.example.com/"
    assert sandbox(route_to(server), script, level=level).stdout == "hello 1.1"
    [seen] = server.seen
    assert (seen.body, seen.headers["Upgrade"]) == (b"body", None)
    assert seen.headers["Authorization"] == f"Bearer {SECRET}"


def test_no_session_ticket_crosses_a_clients_first_write(sandbox, upstream):
    source = """
import socket, ssl
plain = socket.create_connection(("api.example.com", 443), 20)
peer = ssl.create_default_context().wrap_socket(plain, server_hostname="api.example.com")
peer.sendall(b"GET / HTTP/1.1\\r\\n\\r\\n")
print(peer.recv(12).decode(), peer.version(), peer.session.has_ticket)
"""
    output = sandbox(route_to(upstream(tls=True)), python(source)).stdout
    assert output == "HTTP/1.1 200 TLSv1.3 False\n"


def test_a_profile_as_a_person_writes_it(sandbox, upstream, authority):
    billing, web = upstream(tls=True), upstream()
    text = f"""
target: L1:3/L3:3/L4:3/L5:4
network:
  allow: [example.com, "*.example.org", "db.internal:5432"]
  resolve:
    billing.example.com: {billing.address}
    example.com: {web.address}
    "*.example.org": {web.address}
    db.internal: {web.address}
    api.anthropic.com: {billing.address}
credentials:
  - anthropic
  - name: billing
    upstream: https://billing.example.com
    from: env:BILLING_TOKEN
    header: "Authorization: Bearer {{}}"
    env: BILLING_TOKEN
    url_env: BILLING_URL
    ca_file: {authority.file}
actions:
  - deny: {{host: billing.example.com, method: DELETE}}
  - allow: {{host: billing.example.com, method: [GET, POST], path: /v1/invoices/**}}
"""
    script = """
        echo $BILLING_TOKEN
        get() { curl -sS -o /dev/null -w '%{http_code} ' "$@"; }
        for base in $BILLING_URL https://billing.example.com; do
            get $base/v1/invoices/7; get -X DELETE $base/v1/invoices/7; get $base/v1/users
        done
        get example.com; get a.example.org; get db.internal:5432; get $ANTHROPIC_BASE_URL/v1/models
    """
    profile = sandbox.box.write(sandbox.box.top / "profile.yaml", text)
    env = {"BILLING_TOKEN": SECRET, "ANTHROPIC_API_KEY": "second-secret"}
    result = sandbox.box.astbox("run", "-p", profile, "--", "sh", "-ec", script, env=env)
    assert result.stdout == "astbox-placeholder-billing\n" + "200 403 403 " * 2 + "200 " * 4
    sent = [(seen.headers["Authorization"], seen.headers["x-api-key"]) for seen in billing.seen]
    assert sent == [(f"Bearer {SECRET}", None)] * 2 + [(None, "second-secret")]


def test_the_clients_own_credentials_are_removed(sandbox, upstream):
    server = upstream()
    names = ["Authorization", "x-api-key", "X_Api_Key", "Cookie", "X-Own", "x-own"]
    names += ["X-Forwarded-Host", "Forwarded"]
    headers = [word for name in names for word in ("-H", f"'{name}: theirs'")]
    profile = route_to(server, header="X-Own: {}", drop_query="key")
    sandbox(profile, f'curl -fsS {" ".join(headers)} "$API_URL/?a=1&%6bey=theirs&b=2"')
    [seen] = server.seen
    assert seen.headers.get_all("X-Own") == [SECRET]
    assert "theirs" not in str(seen.headers)
    assert seen.target == "/?a=1&b=2"


def test_no_host_url_or_redirect_sends_the_secret_elsewhere(sandbox, upstream):
    other = upstream()
    server = upstream(lambda it: it.reply(b"", 302, {"Location": f"http://{other.address}/"}))
    profile = route_to(server)
    for request, status in [
        (f"GET / HTTP/1.1\r\nHost: {other.address}\r\n\r\n", "302"),
        (f"GET http://{other.address}/ HTTP/1.1\r\nHost: api.example.com\r\n\r\n", "421"),
        (f"GET http://api.example.com@{other.address}/ HTTP/1.1\r\n\r\n", "400"),
        (f"CONNECT {other.address} HTTP/1.1\r\n\r\n", "403"),
        ("TRACE / HTTP/1.1\r\n\r\n", "403"),
    ]:
        assert sandbox(profile, SEND_RAW, stdin=request).stdout.split()[1] == status
    assert [seen.headers["Host"] for seen in server.seen] == ["api.example.com"]
    assert other.connections == 0


def test_another_server_name_gets_neither_a_certificate_nor_another_upstream(sandbox, upstream):
    server = upstream(tls=True)
    curl = "curl -fsS --connect-to ::api.example.com: https://other.example.com/"
    assert "no alternative certificate" in sandbox(route_to(server), curl, status=60).stderr
    sandbox(route_to(server), curl + " -k")
    assert [seen.headers["Host"] for seen in server.seen] == ["api.example.com"]


def test_the_runs_authority_is_new_and_vouches_only_for_its_routes(sandbox, upstream):
    profile = route_to(upstream(tls=True))
    script = 'openssl x509 -text -in "$(dirname "$SSL_CERT_FILE")/ca.pem"'
    first, second = (sandbox(profile, script).stdout for _ in range(2))
    assert (
        "Name Constraints: critical Permitted: DNS:api.example.com Excluded: IP:0.0.0.0/0.0.0.0"
    ) in " ".join(first.split())
    assert first != second


@pytest.mark.parametrize("fault", ["unknown authority", "wrong name", "plain"])
def test_an_unverified_upstream_gets_nothing(sandbox, upstream, tmp_path, fault):
    server = upstream(tls=fault != "plain")
    host = "api.example.net" if fault == "wrong name" else "api.example.com"
    profile = route_to(server, host, upstream=f"https://{host}")
    if fault == "unknown authority":
        profile["credentials"][0]["ca_file"] = Authority(tmp_path, ["other"]).file
    output = sandbox(profile, 'curl -sS -w "%{http_code}" "$API_URL"').stdout
    reason = {"unknown authority": "issuer", "wrong name": "hostname mismatch", "plain": "version"}
    assert reason[fault] in output and output.endswith("502")
    assert server.connections == 1 and not server.seen


def test_only_certificates_get_from_the_hosts_bundle_into_the_sandbox(
    user_sandbox, upstream, authority
):
    certificate = Path(authority.file).read_text()
    key = Path(authority.file).with_suffix(".key").read_text()
    box = user_sandbox.box
    mixed = box.write(box.top / "mixed.pem", certificate.strip() * 3 + key + certificate.strip())
    script = 'cat "$SSL_CERT_FILE"; echo =; cat "${SSL_CERT_FILE%/*}/ca.pem"'
    result = user_sandbox(route_to(upstream(tls=True)), script, env={"SSL_CERT_FILE": str(mixed)})
    bundle, own = result.stdout.split("\n=\n")
    # Between the two come any that this machine's settings for pip or git name.
    assert bundle.startswith(certificate * 4) and (bundle + "\n").endswith(own)
    assert "PRIVATE" not in bundle and key.splitlines()[1] not in bundle


def test_a_ca_file_is_trusted(sandbox, tmp_path):
    private = Authority(tmp_path, ["api.example.com"])
    with Server(lambda it: it.reply(), private.context) as server:
        sandbox(route_to(server), 'curl -fs "$API_URL"', status=22)
        assert sandbox(route_to(server, ca_file="ca.pem"), 'curl -fs "$API_URL"').stdout == "hello"
        server.shutdown()


@pytest.mark.parametrize("source", ["file:key", "command:[cat, key]", {"command": ["cat", "key"]}])
def test_a_secret_comes_from_a_file_or_a_command(sandbox, upstream, tmp_path, source):
    (tmp_path / "key").write_text("from-somewhere-else\n")
    server = upstream()
    sandbox(route_to(server, **{"from": source}), 'curl -fsS "$API_URL"')
    assert server.seen[0].headers["Authorization"] == "Bearer from-somewhere-else"


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("env:UNSET", "UNSET is not set"),
        ("file:absent", "No such file"),
        ("file:.", "not a regular file"),
        ("command:['false']", "ended with status 1"),
        ("command:['yes']", "at most 8192 bytes"),
        ("command:[echo, short]", "under 8 bytes"),
        (r"command:[printf, 'first-line\r\nInjected: yes']", "one line of printable ASCII"),
    ],
)
def test_a_bad_secret_stops_the_launch(sandbox, upstream, source, complaint):
    result = sandbox(route_to(upstream(), **{"from": source}), "echo started", status=125)
    assert "credential 'api'" in result.stderr and complaint in result.stderr
    assert "first-line" not in result.stderr and not result.stdout


def test_two_routes_to_one_upstream_keep_their_own_secrets(sandbox, upstream):
    server = upstream()
    profile = route_to(server)
    second = {"name": "two", "from": "env:TWO", "env": "KEY_2", "url_env": "URL_2"}
    profile["credentials"].append(profile["credentials"][0] | second)
    sandbox(profile, 'curl -fsS "$URL_2" "$API_URL"', env={"TWO": "second-secret"})
    sent = [seen.headers["Authorization"] for seen in server.seen]
    assert sent == ["Bearer second-secret", f"Bearer {SECRET}"]


def with_second_route(profile, **fields):
    second = {"name": "two", "from": "env:TWO", "env": "KEY_2", "url_env": "URL_2"}
    return profile | {
        "credentials": [*profile["credentials"], profile["credentials"][0] | second | fields]
    }


def test_a_host_cannot_show_one_routes_secret_through_another(sandbox, upstream):
    server = upstream(lambda it: it.reply(it.server.seen[0].headers["Authorization"].encode()))
    profile, script = with_second_route(route_to(server)), 'curl -fsS "$API_URL" "$URL_2"'
    assert sandbox(profile, script, env={"TWO": "second-secret"}).stdout == f"Bearer {MASK}" * 2


@pytest.mark.parametrize("level", [2, 3, 4])
def test_under_a_shared_name_the_path_or_the_placeholder_picks_the_route(sandbox, upstream, level):
    server, url, env = upstream(tls=True), "https://api.example.com", {"TWO": "second-secret"}
    by_path = with_second_route(route_to(server, upstream=f"{url}/a"), upstream=f"{url}/b")
    sandbox(by_path, f"curl -fsS {url}/b/x {url}/a/x", level=level, env=env)
    script = f'for key in $KEY_2 $API_KEY; do curl -fsS -H "Authorization: Bearer $key" {url}; done'
    sandbox(with_second_route(route_to(server)), script, level=level, env=env)
    sent = [seen.headers["Authorization"] for seen in server.seen]
    assert sent == ["Bearer second-secret", f"Bearer {SECRET}"] * 2


@pytest.mark.parametrize("level", [2, 3, 4])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_upstream_on_the_hosts_loopback_needs_no_pin(
    sandbox, upstream, authority, level, host, scheme
):
    server = upstream(tls=scheme == "https")
    url = f"{scheme}://{host}:{server.port}"
    profile = route_to(server, upstream=url, ca_file=authority.file) | {"network": {}}
    profile["actions"] = [{"allow": {"host": f"{host}:{server.port}", "path": "/yes"}}]
    script = f"""for base in "$API_URL" {url}; do
        curl -sS -o /dev/null -o /dev/null -w '%{{http_code}} ' $base/yes $base/no
    done"""
    result = sandbox(profile, script, level=level, env={"SSL_CERT_FILE": None})
    assert result.stdout == "200 403 " * 2
    assert [seen.headers["Authorization"] for seen in server.seen] == [f"Bearer {SECRET}"] * 2


def test_a_routes_url_keeps_clear_of_an_allowed_loopback_port(sandbox, upstream):
    profile = route_to(upstream())
    taken = sandbox(profile, 'printf %s "${API_URL#http://}"', level=3).stdout
    script = 'curl -fsS -w " $API_URL" "$API_URL"'
    output = sandbox(profile, script, level=3, flags=["--allow", taken]).stdout
    assert output.startswith("hello http://") and taken not in output
    refused = sandbox(profile, "true", level=3, flags=["--allow", "127.0.0.1:61000"], status=125)
    assert "L4:3 needs port 61000" in refused.stderr


@pytest.mark.parametrize(
    ("preset", "host", "header", "passes", "stopped"),
    [
        ("anthropic", "api.anthropic.com", "x-api-key", "POST /v1/messages", "POST /v1/files"),
        ("openai", "api.openai.com", "Authorization", "POST /v1/responses", "GET /v1/files"),
        (
            "gemini",
            "generativelanguage.googleapis.com",
            "x-goog-api-key",
            "POST /v1beta/models/m:streamGenerateContent?alt=sse",
            "POST /upload/v1beta/files",
        ),
        (
            "gemini",
            "generativelanguage.googleapis.com",
            "x-goog-api-key",
            "GET //ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent",
            "POST /v1beta/interactions/i/auth_tokens",
        ),
        (
            "huggingface",
            "huggingface.co",
            "Authorization",
            "GET /gpt2/resolve/main/config.json",
            "GET /api/spaces/o/s/tree/main",
        ),
        ("github", "api.github.com", "Authorization", "POST /repos/o/r/pulls", "POST /user/keys"),
        ("github", "github.com", "Authorization", "GET /o/r.git/info/refs", "GET /settings"),
        (
            "huggingface",
            "huggingface.co",
            "Authorization",
            "GET /o/m/resolve/refs%2Fpr%2F1/config.json",
            "GET /api/models/o/m/xet-write-token/main",
        ),
    ],
)
def test_a_preset_passes_only_its_usual_work(
    sandbox, upstream, preset, host, header, passes, stopped
):
    server = upstream(tls=True)
    names = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY", "GITHUB_TOKEN", "HF_TOKEN"]
    script = "".join(
        f"curl -sS -o /dev/null -w '%{{http_code}} ' -X {method} 'https://{host}{path}';"
        for method, path in (passes.split(), stopped.split())
    )
    flags = ["--credential", preset, "--resolve", f"{host}={server.address}"]
    result = sandbox({}, script, flags=flags, env=dict.fromkeys(names, SECRET))
    assert result.stdout == "200 403 "
    [seen] = server.seen
    basic = base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()
    assert seen.headers[header].endswith(basic if host == "github.com" else SECRET)


@pytest.mark.parametrize("level", [0, 1])
def test_other_users_of_the_hosts_loopback_cannot_use_a_route(sandbox, upstream, level):
    server = upstream()
    script = 'curl -s -o /dev/null -w "%{http_code} " "${API_URL%/*}/"'
    if level == 1:
        script += '; curl -s -o /dev/null -w "%{http_code} " -x "${http_proxy#*@}" api.example.com'
    assert sandbox(route_to(server), script, level=level).stdout == "403 " + "407 " * level
    assert server.connections == 0


SEARCH = """
import glob, os, subprocess, sys
needle = sys.argv[1][::-1].encode()
subprocess.run('curl -fsS "$API_URL" > response', shell=True, check=True)
files = glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline")
files += [f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd") if int(fd) > 2]
# All but the host's read-only software, which a run cannot have put a secret in.
for top in set(glob.glob("/*")) - {"/usr", "/opt", "/nix", "/proc", "/sys"}:
    walk = os.walk(top) if not os.path.islink(top) else []
    paths = [os.path.join(at, name) for at, _, names in walk for name in names]
    files += [path for path in paths if os.path.isfile(path)]
for path in files:
    try:
        if needle in open(path, "rb").read():
            print(path)
    except OSError:
        pass
"""


def test_a_search_inside_finds_no_key(sandbox, upstream):
    server = upstream(lambda it: it.reply(str(it.headers).encode()), tls=True)
    (sandbox.workspace / "planted").write_text(SECRET)
    found = sandbox(route_to(server), python(SEARCH, SECRET[::-1])).stdout
    assert found == f"{sandbox.workspace}/planted\n"


def test_the_proxy_is_confined_and_its_death_ends_the_run(sandbox, upstream):
    launcher = sandbox.start(route_to(upstream()), "echo ready; exec sleep 50")
    assert launcher.stdout.readline() == "ready\n"
    proxy = find_proxy(launcher)
    status = dict(line.split(":", 1) for line in (proxy / "status").read_text().splitlines())
    assert [status[key].strip() for key in ("Seccomp", "NoNewPrivs")] == ["2", "1"]
    assert {int(status[key], 16) for key in ("CapEff", "CapPrm", "CapBnd", "CapAmb")} == {0}
    assert "0" not in status["Uid"].split() and status["NSpid"].split()[-1] == "1"
    assert (proxy / "cmdline").read_text() == "astbox-proxy\0"
    assert not list((proxy / "root").iterdir()) and not (proxy / "environ").read_text()
    os.kill(int(proxy.name), signal.SIGKILL)
    assert "the proxy was ended by signal 9" in sandbox.finish(launcher, status=137).stderr
