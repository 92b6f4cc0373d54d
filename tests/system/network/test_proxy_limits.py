"""Dead hosts hold up no other, and a limit that is reached is named."""

import resource
import socket
import subprocess
from pathlib import Path

import pytest
from box import wait_until
from upstreams import TIMEOUT, allowing, python


@pytest.fixture
def dead():
    """A listener whose queue is full ignores further attempts, as a host that is down does."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        host, port = full.getsockname()
        with socket.create_connection((host, port), TIMEOUT):
            yield f"{host}:{port}"


CROWD = r"""
import select, socket, sys, urllib.request
hosts, each = map(int, sys.argv[1:])
crowd = select.poll()
peers = [
    socket.create_connection((f"h{host}.example.org", 80))
    for host in range(hosts)
    for _ in range(each)
]
for peer in peers:
    crowd.register(peer, select.POLLIN)
for _ in range(3):
    print(urllib.request.urlopen("http://api.example.com/", timeout=40).read().decode())
print(len(crowd.poll(0)), "have given up")
"""


def with_dead_hosts(server, dead):
    profile = allowing(server, "api.example.com", "*.example.org")
    profile["network"]["resolve"]["*.example.org"] = dead
    return profile


@pytest.mark.parametrize(("hosts", "each"), [(4, 20), (180, 4)])
def test_dead_hosts_hold_up_no_other(sandbox, upstream, dead, hosts, each):
    client = python(CROWD, str(hosts), str(each))
    result = sandbox(with_dead_hosts(upstream(), dead), client, level=3)
    assert (result.stdout, result.stderr) == ("hello\n" * 3 + "0 have given up\n", "")


def test_more_dead_hosts_than_dials_are_named(user_sandbox, upstream, dead):
    result = user_sandbox(with_dead_hosts(upstream(), dead), python(CROWD, "300", "1"), level=3)
    assert result.stdout.startswith("hello\n" * 3)
    assert "256 connections were being dialled at once" in result.stderr


NAMES = """
import socket, sys, urllib.request
addresses = set()
try:
    for number in range(int(sys.argv[1])):
        addresses.add(socket.gethostbyname(f"h{number}.example.org"))
except OSError:
    pass
print(len(addresses))
for number in [0, 510, 511, len(addresses) - 1]:
    urllib.request.urlopen(f"http://h{number}.example.org/", timeout=40).read()
"""


def test_a_wildcard_holds_thousands_of_names(sandbox, upstream):
    server = upstream()
    profile = allowing(server, "*.example.com", "*.example.org")
    result = sandbox(profile, python(NAMES, "3000"), level=3)
    assert (result.stdout, result.stderr) == ("3000\n", "")
    hosts = [seen.headers["Host"] for seen in server.seen]
    assert hosts == [f"h{number}.example.org" for number in [0, 510, 511, 2999]]


def test_a_wildcard_that_is_full_is_named(user_sandbox, upstream):
    others = [f"*.n{number}.example.com" for number in range(199)]
    profile = allowing(upstream(), "*.example.org", *others, port=80)
    result = user_sandbox(profile, python(NAMES, "3000"), level=3)
    assert f"more than {int(result.stdout)} names were looked up under one" in result.stderr


def run_with_few_descriptors(sandbox, profile, source):
    process = subprocess.Popen(
        ["astbox", "run", "-q", *sandbox.flags(profile, 3), "--", *python(source)],
        **sandbox.box.options(stdin=subprocess.PIPE),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
    )
    return sandbox.finish(process)


MANY = r"""
import socket
peers = [socket.create_connection(("api.example.com", 80), 50) for _ in range(700)]
"""


def test_connections_beyond_the_limit_on_files_wait_their_turn(sandbox, upstream):
    source = f"""{MANY}
def fetch(peer):
    with peer:
        peer.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        return peer.makefile("rb").read().endswith(b"hello")
print(sum(map(fetch, peers)))
"""
    result = run_with_few_descriptors(sandbox, allowing(upstream(), "api.example.com"), source)
    assert result.stdout == "700\n"
    assert "so others had to wait; raise 'ulimit -Hn'" in result.stderr


def test_they_are_reset_if_no_connection_ends(user_sandbox, upstream):
    source = f"""{MANY}
try:
    peers[-1].recv(1)
except ConnectionResetError:
    print("reset")
"""
    profile = allowing(upstream(), "api.example.com")
    result = run_with_few_descriptors(user_sandbox, profile, source)
    assert result.stdout == "reset\n"
    assert "so others were reset; raise 'ulimit -Hn'" in result.stderr


def test_every_dial_can_be_answered_while_the_run_is_frozen(user_sandbox, upstream, dead):
    source = """
import socket
peers = [socket.create_connection((f"h{host}.example.org", 80)) for host in range(256)]
print("ready", flush=True)
input()
"""
    client = user_sandbox.start(with_dead_hosts(upstream(), dead), python(source), level=3)
    assert client.stdout.readline() == "ready\n"

    def dials():
        port = f":{int(dead.partition(':')[2]):04X} 02 "  # sockets that have sent it a SYN
        return Path("/proc/net/tcp").read_text().count(port)

    wait_until(lambda: dials() >= 200, "the hosts are dialled")
    assert user_sandbox.box.astbox("freeze", "last").returncode == 0
    wait_until(lambda: dials() == 0, "the dials have timed out")
    assert user_sandbox.box.astbox("resume", "last").returncode == 0
    assert "Connection timed out" in user_sandbox.finish(client, "\n").stderr
