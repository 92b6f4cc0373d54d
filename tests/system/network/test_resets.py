"""Each end of a relayed connection sees the other's end as it was: orderly, or a reset."""

import queue
import socket
import socketserver
import threading

import pytest
from upstreams import TIMEOUT, allowing, python, route_to

SIZE = 3 << 20  # much of it is still on its way when the sender ends

# Both ends use these. `cut` first waits until the peer's kernel has all that was sent.
TOOLS = """
import fcntl, os, socket, ssl, struct, sys, termios, time, urllib.parse
def cut(peer):
    while fcntl.ioctl(peer, termios.TIOCOUTQ, bytes(4)) != bytes(4):
        time.sleep(0.01)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.socket(fileno=peer.detach()).close()
def drain(peer):
    total = 0
    try:
        while piece := peer.recv(65536):
            total += len(piece)
            time.sleep(0.001)
    except ConnectionResetError:
        return f"{total} reset"
    return f"{total} end"
def connect(host, port):
    if "http_proxy" not in os.environ or host == "127.0.0.1":
        return socket.create_connection((host, port), 50)
    proxy = urllib.parse.urlsplit(os.environ["http_proxy"])
    peer = socket.create_connection((proxy.hostname, proxy.port), 50)
    peer.sendall(f"CONNECT {host}:{port} HTTP/1.1\\r\\n\\r\\n".encode())
    assert b" 200 " in peer.makefile("rb", 0).readline()
    assert peer.makefile("rb", 0).readline() == b"\\r\\n"
    return peer
"""
tools = {}
exec(TOOLS, tools)
cut, drain = tools["cut"], tools["drain"]
ENDINGS = {"reset": cut, "end": socket.socket.close}


class Raw(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.settimeout(TIMEOUT)
        self.server.respond(self.request)


@pytest.fixture(params=["transparent", "connect", "loopback"])
def relayed(request, sandbox, upstream):
    """Starts a client whose `peer` is relayed to a server that calls RESPOND with its socket."""

    def start(respond, source):
        server = upstream(respond, handler=Raw)
        host, profile = "db.example.com", allowing(server, "db.example.com", port=server.port)
        if request.param == "loopback":
            host, profile = "127.0.0.1", {"network": {"allow": [server.address]}}
        client = python(f"{TOOLS}\npeer = connect({host!r}, {server.port})\n{source}")
        return sandbox.start(profile, client, level=2 if request.param == "connect" else 3)

    return start


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_upstreams_end_reaches_the_client_after_its_data(sandbox, relayed, ending):
    def respond(peer):
        peer.sendall(bytes(SIZE))
        ENDINGS[ending](peer)

    assert sandbox.finish(relayed(respond, "print(drain(peer))")).stdout == f"{SIZE} {ending}\n"


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_clients_end_reaches_the_upstream_though_the_command_exits(sandbox, relayed, ending):
    seen = queue.Queue()
    source = f"peer.sendall(bytes({SIZE})); {'cut(peer)' if ending == 'reset' else ''}"
    result = sandbox.finish(relayed(lambda peer: seen.put(drain(peer)), source))
    assert (seen.get(timeout=TIMEOUT), result.stderr) == (f"{SIZE} {ending}", "")


def test_a_client_that_has_closed_its_half_gets_the_reset(sandbox, relayed):
    def respond(peer):
        peer.sendall(drain(peer).encode())
        cut(peer)

    client = relayed(respond, "peer.shutdown(socket.SHUT_WR); print(drain(peer))")
    assert sandbox.finish(client).stdout == "5 reset\n"


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_upload_to_an_upstream_that_has_gone_fails(sandbox, relayed, ending):
    source = """
peer.sendall(b"x")
try:
    for _ in range(50_000):
        peer.sendall(bytes(1000))
        time.sleep(0.001)
except ConnectionError:
    print("failed")
"""
    client = relayed(lambda peer: peer.recv(1) and ENDINGS[ending](peer), source)
    assert sandbox.finish(client).stdout == "failed\n"


def test_what_an_upstream_never_takes_ends_in_a_reset_and_is_named(sandbox, relayed):
    over, seen = threading.Event(), queue.Queue()
    source = """
peer.settimeout(1)
try:
    peer.sendall(bytes(200 << 20))
except TimeoutError:
    pass
"""
    client = relayed(lambda peer: over.wait(TIMEOUT) and seen.put(drain(peer)), source)
    assert "had taken all that was sent to it" in sandbox.finish(client).stderr
    over.set()
    assert seen.get(timeout=TIMEOUT).endswith("reset")


def test_revoking_resets_both_ends(sandbox, relayed):
    seen = queue.Queue()

    def respond(peer):
        peer.sendall(b"x")
        seen.put(drain(peer))

    client = relayed(respond, "peer.recv(1); print('ready', flush=True); print(drain(peer))")
    assert client.stdout.readline() == "ready\n"
    assert sandbox.box.astbox("revoke", "last").returncode == 0
    assert (sandbox.finish(client).stdout, seen.get(timeout=TIMEOUT)) == ("0 reset\n", "0 reset")


def test_a_host_that_is_down_gives_a_reset(sandbox, upstream):
    server = upstream()
    server.shutdown()
    server.server_close()
    source = f"""{TOOLS}
try:
    print(drain(connect("db.example.com", 80)))
except ConnectionResetError:
    print("0 reset")
"""
    result = sandbox(allowing(server, "db.example.com"), python(source), level=3)
    assert result.stdout == "0 reset\n" and "Connection refused" in result.stderr


def part_then(end):
    def respond(it):
        it.raw(b"HTTP/1.1 200 OK\r\n\r\npart of it.\n")
        it.rfile.close()
        end(it.connection)

    return respond


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("way", ["allowed", "route", "route by name", "no closing alert"])
def test_curl_sees_that_a_body_was_cut(sandbox, upstream, way, version):
    end = socket.socket.close if way == "no closing alert" else cut
    server = upstream(part_then(end), tls=way not in ["allowed", "route"])
    profile = allowing(server, "api.example.com") if way == "allowed" else route_to(server)
    url = {"allowed": "http://api.example.com", "route by name": "https://api.example.com"}
    script = f"curl -s --http{version} {url.get(way, '$API_URL')} || echo $?"
    assert sandbox(profile, script, level=3).stdout == "part of it.\n56\n"


def test_a_websocket_that_is_reset_reaches_the_client_so(sandbox, upstream):
    def respond(it):
        it.raw(b"HTTP/1.1 101 \r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        it.rfile.close()
        cut(it.connection)

    source = f"""{TOOLS}
peer = connect("api.example.com", 80)
peer.sendall(b"GET / HTTP/1.1\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n")
print(peer.recv(12).decode(), drain(peer).split()[1])
"""
    assert sandbox(route_to(upstream(respond)), python(source)).stdout == "HTTP/1.1 101 reset\n"


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("sender", ["server", "visitor"])
def test_a_published_port_passes_each_end_on(box, ending, sender):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    sends = f"peer.sendall(bytes({SIZE})); {'cut(peer)' if ending == 'reset' else 'peer.close()'}"
    box.write(
        "server.py",
        f"""{TOOLS}
listener = socket.create_server(("127.0.0.1", 8000))
print("ready", flush=True)
peer = listener.accept()[0]
{sends if sender == "server" else "print(drain(peer), flush=True)"}
input()
""",
    )
    with (
        box.running("python3 server.py", "--publish", f"{port}:8000") as process,
        socket.create_connection(("127.0.0.1", port), TIMEOUT) as peer,
    ):
        if sender == "visitor":
            peer.sendall(bytes(SIZE))
            ENDINGS[ending](peer)
        seen = drain(peer) if sender == "server" else process.stdout.readline().strip()
    assert seen == f"{SIZE} {ending}"
