"""What comes back is scrubbed and not delayed, and bad input harms only its own connection."""

import base64
import gzip
import hashlib
import html
import json
import random
import socket
import struct
import threading
import urllib.parse
import zlib

import pytest
from upstreams import MASK, SECRET, SEND_RAW, TIMEOUT, python, route_to

TEXT = f"before {SECRET} after {SECRET}".encode()
SCRUBBED = f"before {MASK} after {MASK}"


def bytewise(data):
    return (data[i : i + 1] for i in range(len(data)))


@pytest.mark.parametrize(
    "respond",
    [
        lambda it: it.reply(TEXT),
        lambda it: it.stream(bytewise(TEXT)),
        lambda it: it.raw(b"HTTP/1.0 200 OK\r\n\r\n" + TEXT),
        lambda it: it.raw(b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200\r\nA:\r\n\r\n" + TEXT),
        lambda it: it.reply(gzip.compress(TEXT), headers={"Content-Encoding": "gzip"}),
        lambda it: it.stream(bytewise(zlib.compress(TEXT)), {"Content-Encoding": "deflate"}),
        lambda it: it.stream(bytewise(zlib.compress(TEXT)[2:-4]), {"Content-Encoding": "deflate"}),
        lambda it: it.stream(
            [gzip.compress(TEXT[:20]), gzip.compress(TEXT[20:])], {"Content-Encoding": "gzip"}
        ),
    ],
    ids=["length", "chunks", "close", "hints", "gzip", "deflate", "raw deflate", "members"],
)
@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_body_is_scrubbed(sandbox, upstream, respond, version):
    script = f'curl -fsS --compressed --http{version} "$API_URL"'
    assert sandbox(route_to(upstream(respond)), script).stdout == SCRUBBED


def test_a_large_body_is_scrubbed_wherever_its_reads_end(sandbox, upstream):
    server = upstream(lambda it: it.reply(TEXT * 100_000))
    output = sandbox(route_to(server), 'curl -fsS "$API_URL"').stdout
    assert len(output) == len(TEXT) * 100_000 and output.count(SCRUBBED) == 100_000


def test_heads_trailers_and_other_spellings_are_scrubbed(sandbox, upstream):
    def respond(it):
        quoted, escaped = urllib.parse.quote(SECRET, safe=""), SECRET.replace("/", "\\/")
        it.raw(
            f"HTTP/1.1 401 {SECRET}\r\nEcho: {it.headers['Authorization']}\r\nSet-Cookie: a=b\r\n"
            f"Location: /?{quoted}\r\nJson: {escaped}\r\nTransfer-Encoding: chunked\r\n\r\n"
            f"0\r\nTrailing: {SECRET}\r\n\r\n".encode()
        )

    profile = route_to(upstream(respond), header="Authorization: Basic {}", basic_user="me")
    output = sandbox(profile, SEND_RAW, stdin="GET / HTTP/1.1\r\n\r\n").stdout
    assert f"401 {MASK}" in output and "Echo: Basic ****" in output
    assert "sk-canary" not in output and "Cookie" not in output


def test_an_odd_secret_is_scrubbed_however_it_is_escaped(sandbox, upstream):
    secret = 'canary "a/b+c" <&>= {}%s\\canary'
    in_json = json.dumps(secret)[1:-1]
    spellings = [
        secret,
        in_json,
        in_json.translate({ord(it): f"\\u{ord(it):04x}" for it in "<&>"}),
        urllib.parse.quote(secret),
        urllib.parse.quote(secret, safe="").lower(),
        html.escape(secret),
    ]
    server = upstream(lambda it: it.stream(bytewise("\n".join(spellings).encode())))
    output = sandbox(route_to(server), 'curl -fsS "$API_URL"', env={"OUTSIDE_KEY": secret}).stdout
    assert output.split("\n") == ["*" * len(it) for it in spellings]
    assert server.seen[0].headers["Authorization"] == f"Bearer {secret}"


def test_a_piece_that_ends_in_mid_word_is_not_delayed(sandbox, upstream):
    words, received = ["first", " hal", "f-a-word", "0123"], threading.Semaphore(0)

    def pieces():
        for word in words:
            yield word.encode()
            assert received.acquire(timeout=TIMEOUT)

    server = upstream(lambda it: it.stream(pieces()))
    client = sandbox.start(route_to(server), 'exec curl -fsSN -m 20 "$API_URL"')
    for word in words:
        assert client.stdout.read(len(word)) == word
        received.release()
    sandbox.finish(client)


def test_a_coding_that_cannot_be_searched_is_not_passed_on(sandbox, upstream):
    server = upstream(lambda it: it.reply(b"opaque", headers={"Content-Encoding": "br"}))
    output = sandbox(route_to(server), 'curl -sS --compressed "$API_URL"').stdout
    assert "Content-Encoding cannot be searched" in output and "opaque" not in output
    assert server.seen[0].headers.get_all("Accept-Encoding") == ["identity"]


@pytest.mark.parametrize("compressed", [False, True])
def test_each_server_sent_event_arrives_before_the_next_is_sent(sandbox, upstream, compressed):
    received = threading.Semaphore(0)

    def events():
        packer = zlib.compressobj(wbits=31)
        for number in range(3):
            event = b"data: %d sk-can\n\n" % number
            yield packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH) if compressed else event
            assert received.acquire(timeout=TIMEOUT)
        if compressed:
            yield packer.flush()

    headers = {"Content-Encoding": "gzip"} if compressed else {}
    server = upstream(lambda it: it.stream(events(), headers), tls=True)
    client = sandbox.start(route_to(server), "exec curl -fsSN -m 20 https://api.example.com/")
    for number in range(3):
        assert client.stdout.readline() + client.stdout.readline() == f"data: {number} sk-can\n\n"
        received.release()
    sandbox.finish(client)


def test_a_websocket_works_and_is_scrubbed_across_frames(sandbox, upstream, sdk_python):
    def frame(first, payload):
        return bytes([first, len(payload)]) + payload

    def respond(it):
        key = it.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": accept}
        it.begin(101, upgrade)
        mask, data = it.rfile.read(6)[2:], it.rfile.read(4)
        it.wfile.write(frame(0x81, bytes(a ^ b for a, b in zip(data, mask, strict=True))))
        it.wfile.write(frame(0x01, TEXT[:15]) + frame(0x8A, b"pong") + frame(0x80, TEXT[15:]))
        it.raw(frame(0x88, struct.pack("!H", 1000)))

    source = """
from websockets.sync.client import connect
with connect("wss://api.example.com/live") as peer:
    peer.send("ping")
    print(peer.recv(20), peer.recv(20))
"""
    server = upstream(respond, tls=True)
    profile = route_to(server) | sdk_python.grant
    assert sandbox(profile, [sdk_python.path, "-c", source]).stdout == f"ping {SCRUBBED}\n"
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert server.seen[0].headers["Sec-WebSocket-Extensions"] is None


@pytest.mark.parametrize("framing", ["", "-H 'Transfer-Encoding: chunked'"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_large_body_passes_both_ways_unchanged(sandbox, upstream, framing, scheme):
    (sandbox.workspace / "sent").write_bytes(random.Random(1).randbytes(24 << 20))
    server = upstream(lambda it: it.reply(it.body), tls=scheme == "https")
    script = f"curl -fsS {framing} -T sent {scheme}://api.example.com/ | cmp - sent && echo same"
    assert sandbox(route_to(server), script).stdout == "same\n"


def test_tls_streams_that_fill_their_sockets_at_once_do_not_mix(user_sandbox, upstream):
    source = """
import http.client, random
bodies = [random.Random(seed).randbytes(6 << 20) for seed in range(3)]
peers = [http.client.HTTPSConnection("api.example.com", timeout=50) for _ in bodies]
for peer, body in zip(peers, bodies):
    peer.request("POST", "/", body)
answers = [peer.getresponse() for peer in peers]
print(all(
    answer.read(100_000) == body[start : start + 100_000]
    for start in range(0, 6 << 20, 100_000)
    for answer, body in zip(answers, bodies)
))
"""
    server = upstream(lambda it: it.reply(it.body), tls=True)
    assert user_sandbox(route_to(server), python(source)).stdout == "True\n"


def test_a_client_that_does_not_read_holds_the_upstream_back(sandbox, upstream):
    stalled_at = []

    def respond(it):
        it.begin(200, {"Content-Length": 1 << 30})
        it.connection.settimeout(1)
        sent = 0
        try:
            while sent < 1 << 30:
                sent += it.connection.send(bytes(1 << 16))
        finally:
            stalled_at.append(sent)
            done.set()

    done = threading.Event()
    source = "import os, urllib.request as web; kept = web.urlopen(os.environ['API_URL']); input()"
    client = sandbox.start(route_to(upstream(respond)), python(source))
    assert done.wait(TIMEOUT)
    sandbox.finish(client, "\n")
    assert 0 < stalled_at[0] < 128 << 20


def test_pipelined_requests_share_one_upstream_connection(sandbox, upstream):
    server = upstream(lambda it: it.reply(it.path.encode()))
    requests = "HEAD /a HTTP/1.1\r\n\r\nPOST /b HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"
    output = sandbox(route_to(server), SEND_RAW, stdin=requests + "GET /d HTTP/1.1\r\n\r\n").stdout
    assert output.count("200 OK") == 3 and "/a" not in output and output.endswith("/d")
    assert [(seen.target, seen.body) for seen in server.seen][1] == ("/b", b"hi")
    assert server.connections == 1


def test_an_upstream_that_closes_after_each_response_is_dialled_again(sandbox, upstream):
    server = upstream(lambda it: it.raw(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx"))
    assert sandbox(route_to(server), 'curl -fsS "$API_URL/[1-20]"').stdout == "x" * 20


POST = "POST / HTTP/1.1\r\n"


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        pytest.param("GET / HTTP/1.1\r\nA: " + "a" * 70000 + "\r\n\r\n", "431", id="long"),
        pytest.param("GET / HTTP/1.1\r\n" + "A: b\r\n" * 300 + "\r\n", "431", id="many"),
        (POST + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "400"),
        (POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400"),
        (POST + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n", "400"),
        (POST + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "400"),
        (POST + "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n", "400"),
        (POST + "Transfer-Encoding: chunked\r\n\r\nzz\r\n", "400"),
        (POST + "Content-Length: -1\r\n\r\n", "400"),
        ("GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", "400"),
        ("GET / HTTP/1.1\r\nA: b\0c\r\n\r\n", "400"),
        ("GET / HTTP/1.1\r\nA: b\r\n: c\r\n\r\n", "400"),
        ("GET / HTTP/1.1\r\n:\r\n\r\n", "400"),
        ("GET / HTTP/1.1\r\nA: b\rC: d\r\n\r\n", "400"),
        (POST + "Transfer-Encoding:\r\nContent-Length: 1\r\n\r\na", "400"),
        (POST + "Transfer-Encoding: chunked\r\n\r\n1;a\nb\r\n0\r\n\r\n", "400"),
        ("GET / HTTP/2.0\r\n\r\n", "400"),
        ("OPTIONS * HTTP/1.1\r\n\r\n", "400"),
        ("\x00\xff rubbish", "400"),
    ],
)
def test_a_bad_request_gets_an_error_and_goes_no_further(sandbox, upstream, request_text, status):
    server = upstream()
    output = sandbox(route_to(server), SEND_RAW, stdin=request_text).stdout
    assert output.split()[1] == status and "astbox: " in output
    assert not server.seen


def reset_in_mid_body(it):
    it.wfile.write(b"HTTP/1.1 200 OK\r\n\r\npart of it " + SECRET[:20].encode())
    it.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    it.close_connection = True
    it.rfile.close()
    it.connection.close()


@pytest.mark.parametrize(
    "respond",
    [
        lambda it: it.raw(b""),
        lambda it: it.raw(b"not HTTP\r\n\r\n"),
        lambda it: it.reply(headers={"Long": "a" * 70000}),
        lambda it: it.reply(headers={"Transfer-Encoding": "chunked"}),
        lambda it: it.begin(101, {"Connection": "Upgrade", "Upgrade": "h2c"}),
        lambda it: it.raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nshort"),
        lambda it: it.reply(b"not gzip", headers={"Content-Encoding": "gzip"}),
        lambda it: it.reply(gzip.compress(TEXT)[:-9], headers={"Content-Encoding": "gzip"}),
        reset_in_mid_body,
    ],
    ids=["silent", "rubbish", "long", "lengths", "upgrade", "cut", "corrupt", "cut gzip", "reset"],
)
def test_a_bad_response_is_seen_to_fail_and_harms_no_other(sandbox, upstream, respond):
    server = upstream(lambda it: respond(it) if it.path == "/bad" else it.reply())
    script = 'curl -fs "$API_URL/bad" || echo " failed"; curl -fsS "$API_URL/good"'
    output = sandbox(route_to(server), script).stdout
    assert output.endswith(" failed\nhello") and "sk-canary" not in output


def test_an_upstream_that_is_down_is_named(sandbox, upstream):
    server = upstream()
    server.shutdown()
    server.server_close()
    output = sandbox(route_to(server), 'curl -sS -w "%{http_code}" "$API_URL"').stdout
    assert output == "astbox: cannot connect to api.example.com:80: Connection refused\n502"


def test_hundreds_of_stalled_peers_hold_up_nobody(sandbox, upstream):
    release = threading.Event()

    def respond(it):
        if it.path == "/release":
            release.set()
        assert release.wait(TIMEOUT)
        it.reply()

    source = """
import socket, urllib.request
def send(text):
    peer = socket.create_connection(("api.example.com", 80), 30)
    peer.sendall(text)
    return peer
slow = [send(b"GET / HTTP/1.1\\r\\nUnfini") for _ in range(200)]
waiting = [send(b"GET / HTTP/1.0\\r\\n\\r\\n") for _ in range(300)]
urllib.request.urlopen("http://api.example.com/release", timeout=30)
print(sum(peer.makefile("rb").read().endswith(b"hello") for peer in waiting))
"""
    assert sandbox(route_to(upstream(respond)), python(source)).stdout == "300\n"
