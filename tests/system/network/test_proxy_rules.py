"""Rules on requests, and on the refs of a git push."""

import os
import subprocess

import pytest
from upstreams import SECRET, SEND_RAW, TIMEOUT, allowing, route_to

HOST = "api.example.com"
PUSH_TYPE = "Content-Type: application/x-git-receive-pack-request\r\n"
RULES = [
    {"deny": {"host": HOST, "method": "DELETE"}},
    {"deny": {"host": HOST, "path": "/v1/admin/**"}},
    {"deny": {"host": HOST, "path": "/v1/*/keys"}},
    {"allow": {"host": HOST, "method": ["GET", "DELETE"], "path": "/v1/**"}},
]


@pytest.mark.parametrize("level", [0, 4])
def test_a_refusal_is_a_403_that_names_the_rule(sandbox, upstream, level):
    server = upstream()
    script = 'for m in GET DELETE PUT; do curl -s -w " %{http_code};" -X $m "$API_URL/v1/a"; done'
    result = sandbox(route_to(server) | {"actions": RULES}, script, level=level)
    allowed, denied, unmatched, _ = result.stdout.split(";")
    assert allowed == "hello 200"
    assert "profile.yaml:" in denied and denied.endswith(f"(deny DELETE {HOST})\n 403")
    assert "no rule in 'actions' allows it" in unmatched and unmatched.endswith("403")
    assert [seen.method for seen in server.seen] == ["GET"]
    assert f"refused {HOST}:80: DELETE /v1/a: denied by the rule" in result.stderr


@pytest.mark.parametrize(
    "head",
    [
        "GET /v1/x/../admin/users HTTP/1.1",
        "GET /v1//%61dmin HTTP/1.1",
        "GET /v1/ADMIN;x/ HTTP/1.1",
        "GET /v1/a%2Fb/KEYS HTTP/1.1",
        "GET /v1/a%2Fb/keys;x HTTP/1.1",
        "GET /v1/admin%3Fx HTTP/1.1",
        "GET /v1/..%2fsecret HTTP/1.1",
        f"GET http://{HOST}/v1/admin HTTP/1.1",
        "GET /v1/a HTTP/1.1\r\nX-HTTP-Method-Override: DELETE",
        "GET /v1/a?_method=DELETE HTTP/1.1",
    ],
)
def test_another_spelling_does_not_get_round_a_rule(sandbox, upstream, head):
    server = upstream()
    assert " 200 " in sandbox(route_to(server), SEND_RAW, stdin=head + "\r\n\r\n").stdout
    profile = route_to(server) | {"actions": RULES}
    assert " 403 " in sandbox(profile, SEND_RAW, stdin=head + "\r\n\r\n").stdout
    assert len(server.seen) == 1


def test_the_upstream_gets_the_path_that_was_judged(sandbox, upstream):
    server = upstream()
    request = "GET /x/..//v1/./%61%2Fb/?q=/../%2e HTTP/1.1\r\n\r\n"
    sandbox(route_to(server) | {"actions": RULES}, SEND_RAW, stdin=request)
    assert server.seen[0].target == "/v1/a%2Fb/?q=/../%2e"


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_host_with_rules_and_no_credential_is_inspected(sandbox, upstream, level, scheme):
    server = upstream(tls=scheme == "https")
    curl = f"curl -sS -o /dev/null -w '%{{http_code}} ' -H 'Authorization: own' {scheme}://{HOST}"
    profile = allowing(server, HOST) | {"actions": RULES}
    assert sandbox(profile, f"{curl}/v1/a; {curl}/v1/admin", level=level).stdout == "200 403 "
    assert [seen.headers["Authorization"] for seen in server.seen] == ["own"]


def git_server(upstream, folder):
    """Smart HTTP, by git's own CGI program, for one repository with the branches main and old."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    script = """
        git init -q -b main seed && cd seed
        git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
        git branch old && git clone -q --bare . ../repo.git
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True, timeout=TIMEOUT)

    def respond(it):
        path, _, query = it.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": it.headers["Git-Protocol"] or "",
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": it.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": it.headers["Content-Type"] or "",
        }
        if it.headers["Authorization"] != f"Bearer {SECRET}":
            return it.reply(b"", 401)
        output = subprocess.check_output(
            ["git", "http-backend"], input=it.body, env=environment | request, timeout=TIMEOUT
        )
        head, _, body = output.partition(b"\r\n\r\n")
        it.stream([body] if body else [], dict(x.split(": ") for x in head.decode().splitlines()))

    return upstream(respond, tls=True)


def test_git_clones_and_pushes_only_the_refs_that_rules_allow(sandbox, upstream, tmp_path):
    actions = [
        {"allow": {"host": HOST, "update": "refs/heads/agent/**", "delete": "refs/heads/old"}},
        {"deny": {"host": HOST, "path": "/**/git-receive-pack"}},
        {"allow": {"host": HOST}},
    ]
    # The large file makes git probe first, and then send the push in chunks.
    script = f"""
        git clone -q https://{HOST}/repo.git && cd repo
        head -c 3000000 /dev/urandom > large && git add large
        git -c user.name=a -c user.email=a@example.com commit -q -m second
        for refs in main "main:agent/both main" main:agent/work :agent/work :old; do
            git push -q origin $refs 2> /dev/null && echo pushed || echo refused
        done
        git push -q origin main 2>&1 | grep -c "^remote: astbox: refused git push to update"
        git ls-remote --heads origin | cut -f 2
    """
    result = sandbox(route_to(git_server(upstream, tmp_path)) | {"actions": actions}, script)
    outcomes = ["refused", "refused", "pushed", "refused", "pushed", "1"]
    assert result.stdout.split() == [*outcomes, "refs/heads/agent/work", "refs/heads/main"]
    assert "git push to update refs/heads/main: denied by the rule" in result.stderr
    assert "git push to delete refs/heads/agent/work" in result.stderr


@pytest.mark.parametrize(
    ("fields", "body"),
    [("", "000epush-cert\n0000"), ("", "00ffcut short"), ("Content-Encoding: gzip\r\n", "0000")],
)
def test_a_push_that_cannot_be_read_is_refused(sandbox, upstream, fields, body):
    server = upstream()
    profile = route_to(server) | {"actions": [{"allow": {"host": HOST, "update": "refs/**"}}]}
    head = f"POST /r/git-receive-pack HTTP/1.1\r\n{PUSH_TYPE}{fields}"
    head += f"Content-Length: {len(body)}\r\n\r\n"
    assert " 403 " in sandbox(profile, SEND_RAW, stdin=head + body).stdout
    assert server.connections == 0


@pytest.mark.parametrize(
    ("line", "fields", "status"),
    [
        ("POST /r/git-receive-pack", PUSH_TYPE, "200"),
        ("DELETE /api/repos/r", PUSH_TYPE, "403"),
        ("POST /api/repos/r/merge", PUSH_TYPE, "403"),
        ("DELETE /api/files/git-receive-pack", PUSH_TYPE, "403"),
        ("POST /api/files/git-receive-pack?branch=main", PUSH_TYPE, "403"),
        ("POST /api/merge%3F/git-receive-pack", PUSH_TYPE, "403"),
        ("POST /api/files/git-receive-pack", "Content-Type: application/json\r\n", "403"),
    ],
)
def test_a_rule_about_refs_passes_nothing_but_a_push(sandbox, upstream, line, fields, status):
    server = upstream()
    profile = route_to(server) | {"actions": [{"allow": {"host": HOST, "update": "refs/a/**"}}]}
    request = f"{line} HTTP/1.1\r\n{fields}Content-Length: 4\r\n\r\n0000"
    assert sandbox(profile, SEND_RAW, stdin=request).stdout.split()[1] == status
    assert len(server.seen) == (status == "200")


def test_the_proxy_itself_asks_for_the_body_of_a_push(user_sandbox, upstream):
    server = upstream()
    profile = route_to(server) | {"actions": [{"allow": {"host": HOST, "update": "refs/a/**"}}]}
    fields = f'-H "{PUSH_TYPE.strip()}" -H "Expect: 100-continue" --expect100-timeout 99'
    user_sandbox(profile, f'curl -fsS {fields} -d 0000 "$API_URL/r/git-receive-pack"')
    assert [(seen.body, seen.headers["Expect"]) for seen in server.seen] == [(b"0000", None)]


@pytest.mark.parametrize("condition", [{"path": "/admin**"}, {"update": "refs/heads/release**"}])
def test_a_pattern_that_covers_less_than_it_seems_to_is_refused(sandbox, upstream, condition):
    profile = route_to(upstream()) | {"actions": [{"deny": {"host": HOST, **condition}}]}
    assert "** only as a whole segment" in sandbox(profile, "true", status=125).stderr


def test_every_request_on_a_connection_is_judged(sandbox, upstream):
    server = upstream()
    hidden = "DELETE /v1/a HTTP/1.1\r\n\r\n"
    requests = [
        f"GET /v1/a HTTP/1.1\r\nContent-Length: {len(hidden)}\r\n\r\n{hidden}",
        "GET /v1/b HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        hidden,
    ]
    profile = route_to(server) | {"actions": RULES}
    output = sandbox(profile, SEND_RAW, stdin="".join(requests)).stdout
    assert output.count(" 200 ") == 2 and " 403 " in output
    assert [seen.target for seen in server.seen] == ["/v1/a", "/v1/b"]
