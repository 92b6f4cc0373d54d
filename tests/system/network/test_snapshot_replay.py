"""Recording, and what a replay answers."""

import base64
import gzip
import hashlib
import json
import random
from pathlib import Path

import pytest
from box import CANARY, children_of
from snapshots import BLOCK, HOST, URL, create, get, pin, record, replay, serving, show, stop
from upstreams import route_to

LARGE = random.Random(1).randbytes(2 * BLOCK + 1000)
MONDAY, TUESDAY = "Mon, 06 Jan 2020 00:00:00 GMT", "Tue, 07 Jan 2020 00:00:00 GMT"


@pytest.fixture
def host(user_sandbox):
    return user_sandbox.box


def test_a_run_gets_what_was_recorded_with_no_exits(sandbox, upstream):
    box = sandbox.box
    secure, plain = upstream(serving({"/a": LARGE}), tls=True), upstream(serving({"/b": b"bee"}))
    fetch = f"curl -fsS {URL}/a -o a; curl -fsS http://files.example.org:8080/b -o b"
    result = create(box, fetch + "; rm a b", *pin(secure), *pin(plain, "files.example.org"))
    assert f"recorded from {HOST}:443: 1 response, 513.0 KiB" in result.stderr
    assert "recorded from files.example.org:8080: 1 response, 3 bytes" in result.stderr
    stop(secure)
    stop(plain)

    missing = f"curl -s {URL}/c; curl -s -d x {URL}/a; curl -s https://other.example.com || true"
    report = box.reported(f"{fetch}; {missing}", "--profile", "offline-eval", "--snapshot", "s")
    assert box.files() == []
    box.outside("astbox apply last")
    assert (box.workspace / "a").read_bytes() == LARGE
    assert (box.workspace / "b").read_bytes() == b"bee"
    assert report["met"] and report["exits"] == [] and report["aisi"].endswith("N2")
    assert "L3:4/L4:4" in report["fingerprint"]
    assert report["snapshot"]["digest"] == show(box)["digest"]
    assert report["snapshot"]["missed"] == [
        f"GET {URL}/c",
        f"POST {URL}/a",
        "the host other.example.com",
    ]
    assert show(box)["entries"][1]["sha256"] == hashlib.sha256(LARGE).hexdigest()


def test_ranges_and_conditions(host, upstream):
    headers = {"ETag": '"one"', "Last-Modified": MONDAY, "Content-Type": "application/zip"}
    server = upstream(serving({"/a": (LARGE, 200, headers)}), tls=True)
    record(host, server, get("/a", If_None_Match='"one"', Accept_Encoding="gzip"))
    assert "If-None-Match" not in server.seen[0].headers
    assert server.seen[0].headers.get_all("Accept-Encoding") == ["identity"]

    cases = [
        (get("/a", Range=f"bytes={BLOCK - 5}-{BLOCK + 4}"), 206, LARGE[BLOCK - 5 : BLOCK + 5]),
        (get("/a", Range="bytes=-7"), 206, LARGE[-7:]),
        (get("/a", Range="bytes=9-"), 206, LARGE[9:]),
        (get("/a", Range="bytes=0-99999999999999999999999"), 206, LARGE),
        (get("/a", Range=f"bytes={len(LARGE)}-"), 416, b""),
        (get("/a", Range="bytes=0-1,5-6"), 200, LARGE),
        (get("/a", Range="bytes=0-0", If_Range='"one"'), 206, LARGE[:1]),
        (get("/a", Range="bytes=0-0", If_Range='"two"'), 200, LARGE),
        (get("/a", If_None_Match='"zero", W/"one"'), 304, b""),
        (get("/a", If_None_Match='"two"', If_Modified_Since=TUESDAY), 200, LARGE),
        (get("/a", If_Modified_Since=TUESDAY), 304, b""),
        (get("/a", If_Modified_Since="Tuesday, 07-Jan-20 00:00:00 GMT"), 304, b""),
        (get("/a", If_Modified_Since="Tue Jan  7 00:00:00 2020"), 304, b""),
        (get("/a", If_Modified_Since="Sun, 05 Jan 2020 00:00:00 GMT"), 200, LARGE),
        (get("/a", If_Match='"two"'), 412, b""),
        (["HEAD", "/a", {}], 200, b""),
    ]
    answers = replay(host, *(request for request, _, _ in cases))
    for (request, status, body), answer in zip(cases, answers, strict=True):
        assert (answer["status"], answer["body"] == body) == (status, True), request
    assert answers[0]["content-range"] == f"bytes {BLOCK - 5}-{BLOCK + 4}/{len(LARGE)}"
    assert answers[-1]["content-length"] == str(len(LARGE))


def test_types_redirects_and_parts(host, upstream):
    def respond(request):
        kind = "application/json" if "json" in request.headers.get("Accept", "") else "text/html"
        if request.path == "/index":
            request.reply(kind.encode(), 200, {"Content-Type": kind, "Vary": "Accept"})
        elif request.path == "/moved":
            request.reply(b"", 302, {"Location": "/index"})
        elif request.path == "/part":
            request.reply(b"bc", 206, {"Content-Range": "bytes 1-2/9"})
        elif request.path == "/busy":
            request.reply(b"", 503)
        else:
            request.stream([b"in ", b"chunks"])

    record(
        host,
        upstream(respond, tls=True),
        get("/index", Accept="application/json"),
        get("/index", Accept="text/html"),
        get("/moved"),
        get("/part", Range="bytes=1-2"),
        get("/busy"),
        get("/@a%2fb"),
        ["HEAD", "/moved", {}],
    )
    cases = [
        (get("/index", Accept="text/html;q=0.1, application/*"), 200, b"application/json"),
        (get("/index", Accept="*/*, application/json;q=0"), 200, b"text/html"),
        (get("/index", Accept="image/png"), 404, None),
        (get("/moved"), 302, b""),
        (["HEAD", "/moved", {}], 302, b""),
        (get("/part", Range="bytes=1-2"), 206, b"bc"),
        (get("/part"), 404, None),
        (get("/busy"), 404, None),
        (get("/@%61%2Fb", Accept="image/png"), 200, b"in chunks"),
    ]
    answers = replay(host, *(request for request, _, _ in cases))
    for (request, status, body), answer in zip(cases, answers, strict=True):
        assert answer["status"] == status and body in (None, answer["body"]), request
    assert answers[3]["location"] == "/index"


def test_only_downloads_from_the_allowed_hosts_pass(host, upstream):
    server = upstream(tls=True)
    script = f"""
        for how in '-d x' '-X DELETE' '-X GET -d x' '-H X-HTTP-Method-Override:PUT'; do
            curl -s -o /dev/null -w '%{{http_code}} ' $how {URL}/a
        done
        curl -s https://other.example.com/a || echo unreachable
    """
    result = create(host, script, "--allow", HOST, *pin(server, "*.example.com"))
    assert result.stdout == "403 403 403 403 unreachable\n"
    assert server.seen == []
    assert "records only GET and HEAD" in result.stderr


def test_any_public_host_leaves_out_the_hosts_own_ports(host, upstream):
    server = upstream()
    script = f"curl -fsS http://localhost:{server.port}/a || curl -fsS http://{server.address}/a"
    create(host, script, status=1)
    assert server.seen == []
    create(host, script, "--allow", server.address)
    stop(server)
    assert host.inside(script, "--snapshot", "s") == "hello"


def test_a_mirror_is_taken_from_the_callers_settings_but_not_from_a_workspace(host, upstream):
    server = upstream()
    settings = f"[global]\nindex-url = http://{server.address}/simple\n"
    planted, own = host.write("pip.conf", settings), host.write(host.home / "pip.conf", settings)
    script = f"curl -fsS http://{server.address}/simple"
    create(host, script, env={"PIP_CONFIG_FILE": str(planted)}, status=1)
    create(host, script, "--allow", HOST, env={"PIP_CONFIG_FILE": str(own)}, status=1)
    assert server.seen == []
    assert create(host, script, env={"PIP_CONFIG_FILE": str(own)}).stdout == "hello"


def test_a_recording_can_go_through_proxy_variables(host, upstream):
    create(host, f"curl -fsS {URL}/a", "--target", "L1:3/L4:2", *pin(upstream(tls=True)))
    assert host.inside(f"curl -fsS {URL}/a", "--snapshot", "s") == "hello"


def test_no_credential_is_stored(host, upstream):
    def respond(request):
        if request.path.startswith("/go"):
            target = f"https://me:{CANARY}@{HOST}/file?v=1&X-Amz-Signature={CANARY}"
            request.reply(target.encode(), 302, {"Location": target})
        else:
            login = request.headers.get("Authorization", "")
            text = f"{login} {base64.b64decode(login[6:]).decode()}" if login else "file"
            request.reply(text.encode(), 200, {"Set-Cookie": f"id={CANARY}", "X-Token": CANARY})

    script = (
        f"curl -fsS -u me:{CANARY} -b a={CANARY} {URL}/echo; curl -sS '{URL}/go?token={CANARY}'"
    )
    script += f"; curl -fsS '{URL}/file?v=1&X-Amz-Signature={CANARY}'"
    assert CANARY in create(host, script, *pin(upstream(respond, tls=True))).stdout
    for path in filter(Path.is_file, host.state.rglob("*")):
        assert CANARY.encode() not in path.read_bytes()
        assert base64.b64encode(f"me:{CANARY}".encode()) not in path.read_bytes()
    assert host.inside(f"curl -fsSL '{URL}/go?token={CANARY}'", "--snapshot", "s") == "file"


def test_no_setting_is_stored_with_its_secret(host, upstream):
    settings = {
        "PIP_FIND_LINKS": f"{URL}/wheels?token={CANARY}",
        "UV_INDEX_URL": f"https://me:a/{CANARY}@uv.example.com/simple",
        "GOPROXY": f"me:{CANARY}@go.example.com|direct",
    }
    fetch = 'curl -fsS "$PIP_FIND_LINKS"'
    flags = pin(upstream(tls=True))
    assert "l5.live-variable" in create(host, fetch, *flags, env=settings, status=1).stderr
    create(host, fetch, *flags, "--target", "L5:1", env=settings)
    assert CANARY not in (host.state / "snapshots/s/manifest").read_text()
    assert host.inside(f'{fetch}; echo " $UV_INDEX_URL $GOPROXY"', "--snapshot", "s") == (
        "hello https://uv.example.com/simple https://go.example.com|direct\n"
    )


def test_a_compressed_answer_to_a_login_is_not_stored(host, upstream):
    echo = gzip.compress(CANARY.encode()), 200, {"Content-Encoding": "gzip"}
    flags = pin(upstream(serving({"/echo": echo}), tls=True))
    result = create(host, f"curl -fsS --compressed -u me:{CANARY} {URL}/echo", *flags)
    assert result.stdout == CANARY and "may repeat the login" in result.stderr
    assert show(host)["responses"] == 0


def test_the_proxy_that_replays_holds_nothing_that_it_could_write(root_box, authority, upstream):
    box = root_box
    box.env["SSL_CERT_FILE"] = authority.file
    create(
        box, f"curl -fsSo /dev/null {URL}/a", *pin(upstream(serving({"/a": LARGE * 64}), tls=True))
    )
    store = box.state / "snapshots"

    def marks():
        files = filter(Path.is_file, store.rglob("*"))
        return {path: (path.stat().st_atime_ns, path.stat().st_ctime_ns) for path in files}

    before = marks()
    script = f"curl -s {URL}/a | {{ head -c1 >/dev/null; echo ready; sleep 60; }}"
    with box.running(script, "--snapshot", "s") as run:
        names = {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in children_of(run.pid)}
        proxy = Path(f"/proc/{names['astbox-proxy']}")
        held = [fd for fd in (proxy / "fd").iterdir() if fd.readlink().is_relative_to(store)]
        assert len(held) == 2  # the manifest and the body
        assert not any(fd.lstat().st_mode & 0o200 for fd in held)
        assert list((proxy / "root").iterdir()) == []
    assert marks() == before


def test_a_route_works_beside_a_snapshot_and_is_an_exit(host, upstream):
    record(host, upstream(tls=True), get("/a"))
    profile = {"extends": "default", "snapshot": "s", **route_to(upstream(tls=True))}
    path = host.write(host.top / "profile.json", json.dumps(profile))
    report = host.reported(f"curl -fsS {URL}/a https://api.example.com/b", "--profile", path)
    assert report["run"]["exit_code"] == 0 and report["aisi"].endswith("N1")
    host.assert_refused("--profile", path, "--no-exits", says="no exits are allowed")


def test_what_cannot_go_together_is_refused(host, upstream):
    report = host.top / "refusal.json"
    host.assert_refused("--snapshot", "s", "--report", report, says="there is no snapshot 's'")
    assert json.loads(report.read_text())["snapshot"] is None
    record(host, upstream(tls=True), get("/a"))
    host.assert_refused("--snapshot", "../s", says="cannot name a snapshot")
    host.assert_refused("--snapshot", "s", "--allow", HOST, says="replayed with no network")
    host.assert_refused("--snapshot", "s", "--profile", "online", says="replayed at L4:4")
    assert "recorded at L4:3" in create(host, "true", "--target", "L4:4", status=2).stderr
    for words in (["shwo"], ["show"], ["show", "t"], ["list", "--memory", "1G"], ["create", "t"]):
        assert host.astbox("snapshot", *words).returncode == 2, words


def test_a_long_recording_says_how_far_it_has_got(host, upstream):
    server = upstream(serving({"/a": b"one", "/b": b"two"}), tls=True)
    script = f"curl -fsS {URL}/a; sleep 3; curl -fsS {URL}/b; sleep 0.5"
    assert "astbox: recording: " in create(host, script, *pin(server)).stderr
    assert show(host)["responses"] == 2
