"""Allowed hosts at L4:1 to L4:3. Every address here lies in the sandbox's own namespace, or is a
listener of the test's."""

import base64
import gzip
import os
import pwd
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

import pytest
from box import CANARY, make_folder, memory_of, remove
from cgroups import SANITIZED
from upstreams import SECRET, TIMEOUT, allowing, needs, python, route_to


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_only_allowed_hosts_are_reached(sandbox, upstream, authority, level, scheme):
    server = upstream(tls=scheme == "https")
    shutil.copy(authority.file, sandbox.workspace)
    profile = allowing(server, "www.example.com", "*.example.org")
    profile["network"]["resolve"] |= {"*.com": server.address, "*.org": server.address}
    script = f"""
        for host in WWW.example.com a.example.org b.example.org no.example.com example.org; do
            curl -fs --cacert ca.pem {scheme}://$host/ || printf refused; echo
        done
    """
    result = sandbox(profile, script, level=level)
    assert result.stdout.split() == ["hello"] * 3 + ["refused"] * 2
    assert "--allow no.example.com" in result.stderr and "--allow example.org" in result.stderr
    assert server.connections == 3


@pytest.mark.parametrize(("level", "status"), [(1, 0), (2, 7), (3, 7)])
def test_a_direct_connection_works_only_at_level_1(sandbox, upstream, level, status):
    server = upstream()
    sandbox({}, f"curl -fs --noproxy '*' {server.address}", level=level, status=status)
    assert server.connections == (level == 1)


class Shouter(socketserver.StreamRequestHandler):
    """Speaks first, as ssh and MySQL do, and answers only once the client has closed its half."""

    def handle(self):
        self.wfile.write(b"SSH-2.0-test\r\n")
        self.wfile.write(self.rfile.read().upper())


TALK = """
import socket, sys
peer = socket.create_connection((sys.argv[1], int(sys.argv[2])), 20)
print(peer.recv(99).decode().strip())
peer.sendall(b"quiet")
peer.shutdown(socket.SHUT_WR)
print(peer.makefile().read())
"""


@pytest.mark.parametrize("host", ["db.example.com", "127.0.0.1"])
def test_any_tcp_protocol_is_relayed(sandbox, upstream, host):
    server = upstream(handler=Shouter)
    flags = ["--allow", f"{host}:{server.port}", "--resolve", "db.example.com=127.0.0.1"]
    result = sandbox({}, python(TALK, host, str(server.port)), level=3, flags=flags)
    assert result.stdout == "SSH-2.0-test\nQUIET\n"


def test_a_routes_host_can_have_other_allowed_ports(sandbox, upstream):
    server = upstream(handler=Shouter)
    profile = route_to(server) | allowing(server, "api.example.com", port=22)
    assert "QUIET" in sandbox(profile, python(TALK, "api.example.com", "22"), level=3).stdout


@needs("redis-server", "redis-cli")
def test_a_real_database_client_works(sandbox, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    command = ["timeout", str(TIMEOUT), "redis-server", "--bind", "127.0.0.1", "--port", port]
    flags = ["--allow", "db.internal:6379", "--resolve", f"db.internal=127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready to accept" in line for line in server.stdout)
            result = sandbox({}, "redis-cli -h db.internal ping", level=3, flags=flags)
        finally:
            server.terminate()
    assert result.stdout == "PONG\n"


SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


@needs("ssh", "ssh-keygen")
@pytest.mark.skipif(not SSHD, reason="not installed: sshd (openssh-server)")
def test_real_ssh_works(sandbox, upstream):
    if sandbox.box.uid not in [entry.pw_uid for entry in pwd.getpwall()]:
        pytest.skip("ssh does not run for a user with no name, in a sandbox or out of one")
    # Unprivileged, sshd needs nothing set up on the machine. It then serves only its own account,
    # which may have no shell, so the client asks it for a connection and not for a command.
    account = pwd.getpwnam("daemon") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    web = upstream()
    folder = make_folder()
    for name in ("host", "client"):
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
        subprocess.run(keygen, check=True, timeout=TIMEOUT)
    sandbox.box.write("host.pub", (folder / "host.pub").read_bytes())
    # As it is, the key would be masked.
    sandbox.box.write("client.gz", gzip.compress((folder / "client").read_bytes()))
    os.chown(folder / "host", account.pw_uid, -1)
    settings = ["StrictModes=no", f"AuthorizedKeysFile={folder}/client.pub", "LogLevel=VERBOSE"]
    command = [SSHD, "-ief", "/dev/null", "-h", folder / "host", *(f"-o{it}" for it in settings)]

    class Sshd(socketserver.BaseRequestHandler):
        def handle(self):
            peer = self.request.fileno()
            subprocess.run(
                command, stdin=peer, stdout=peer, user=account.pw_uid, timeout=TIMEOUT, check=False
            )

    script = f"""
        echo "git.example.com $(cat host.pub)" > known
        gunzip client.gz && chmod 600 client
        ssh -F /dev/null -o BatchMode=yes -o UserKnownHostsFile=known -i client \\
            -W {web.address} {account.pw_name}@git.example.com
    """
    profile = allowing(upstream(handler=Sshd), "git.example.com", port=22)
    try:
        result = sandbox(profile, script, level=3, stdin="GET / HTTP/1.0\r\n\r\n")
    finally:
        remove(folder)
    assert result.stdout.endswith("hello")


def test_the_summary_says_why_a_relayed_connection_closed(sandbox, upstream):
    server = upstream()
    server.shutdown()
    server.server_close()
    profile = allowing(server, "db.example.com", "git.example.com", port=22)
    profile["actions"] = [{"allow": {"host": "git.example.com"}}]
    script = """for host in db git; do
        echo SSH-2.0-test | curl -sm 20 telnet://$host.example.com:22 || :
    done"""
    errors = sandbox(profile, script, level=3).stderr
    assert "astbox: cannot connect to db.example.com:22: Connection refused" in errors
    assert "git.example.com:22: only HTTP passes to a host that 'actions' names" in errors


ATTEMPTS = """
import errno, socket
def attempt(family, kind, address):
    with socket.socket(family, kind) as peer:
        peer.settimeout(10)
        try:
            peer.connect(address)
            peer.send(b"x")
            print("sent")
        except OSError as error:
            print(errno.errorcode.get(error.errno, "hung"))
allowed = socket.gethostbyname("www.example.com")
assert allowed.startswith("198.18."), "the resolver is not the sandbox's own"
attempt(socket.AF_INET, socket.SOCK_STREAM, (allowed, 80))
attempt(socket.AF_INET, socket.SOCK_STREAM, (allowed, 22))
attempt(socket.AF_INET, socket.SOCK_STREAM, ("198.19.0.9", 80))
attempt(socket.AF_INET, socket.SOCK_STREAM, ("198.19.0.9", 80))
attempt(socket.AF_INET, socket.SOCK_DGRAM, (allowed, 443))
attempt(socket.AF_INET6, socket.SOCK_STREAM, ("fe80::9", 80, 0, socket.if_nametoindex("astbox0")))
"""


def test_everything_else_fails_at_once_and_is_summed_up(sandbox, upstream):
    result = sandbox(allowing(upstream(), "www.example.com"), python(ATTEMPTS), level=3)
    *ipv4, ipv6 = result.stdout.split()
    assert ipv4 == ["sent", "ECONNREFUSED", "ECONNREFUSED", "ECONNREFUSED", "EPERM"]
    assert ipv6 not in ("sent", "hung")
    assert "--allow www.example.com:22 would allow it" in result.stderr
    assert "--allow 198.19.0.9:80 would allow it (2 times)" in result.stderr
    assert "www.example.com:443: only TCP" in result.stderr


def test_the_relays_own_port_leads_nowhere(sandbox, upstream):
    server = upstream()
    script = "curl -s -H 'Host: www.example.com' 127.0.0.1:61000 || echo closed"
    assert sandbox(allowing(server, "www.example.com"), script, level=3).stdout == "closed\n"
    assert server.connections == 0


def test_the_longest_allow_list_loads(sandbox, upstream):
    profile = allowing(upstream(), *(f"h{number}.example.com" for number in range(254)))
    profile["network"]["allow"] += [f"h253.example.com:{port}" for port in range(1000, 1516)]
    assert sandbox(profile, "curl -fsS h253.example.com:1515", level=3).stdout == "hello"


def test_a_flood_of_refusals_is_a_short_summary(sandbox):
    script = "for n in $(seq 100); do getent ahostsv4 n$n.example.com. || :; done"
    lines = [it for it in sandbox({}, script, level=3).stderr.splitlines() if "refused" in it]
    assert len(lines) == 9 and "refused more; 'astbox why " in lines[-1]


@pytest.mark.parametrize("level", [2, 3])
def test_a_name_that_resolves_to_loopback_must_be_pinned(sandbox, upstream, level):
    server = upstream()
    script, flags = f"curl -fs localhost:{server.port}", ["--allow", f"localhost:{server.port}"]
    refused = sandbox({}, script + " || echo refused", level=level, flags=flags)
    assert refused.stdout == "refused\n" and "--resolve localhost=" in refused.stderr
    assert server.connections == 0
    flags += ["--resolve", "localhost=127.0.0.1"]
    assert sandbox({}, script, level=level, flags=flags).stdout == "hello"


@pytest.mark.parametrize("level", [2, 3])
def test_tls_to_an_allowed_host_cannot_ask_for_another(sandbox, upstream, level):
    server = upstream(tls=True)
    script = "curl -fsk --connect-to ::www.example.com: https://other.example.com/"
    both = allowing(server, "www.example.com", "other.example.com")
    assert sandbox(both, script, level=level).stdout == "hello"
    ruled = both | {"actions": [{"deny": {"host": "other.example.com"}}]}
    for profile in (allowing(server, "www.example.com"), ruled):
        assert "asked for another host" in sandbox(profile, script, level=level, status=35).stderr
    assert len(server.seen) == 1


def test_the_hosts_own_proxy_is_used_and_stays_outside(sandbox, upstream):
    server = upstream(tls=True)

    def tunnel(it):
        def copy(source, sink):
            with suppress(OSError):
                while data := source.recv(65536):
                    sink.sendall(data)
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

        if it.path != "api.example.com:443":
            return it.reply(b"", 403)
        with socket.create_connection(("127.0.0.1", server.port)) as far:
            it.raw(b"HTTP/1.1 200 OK\r\n\r\n")
            back = threading.Thread(target=copy, args=(far, it.connection), daemon=True)
            back.start()
            copy(it.connection, far)
            back.join()  # Once closed, its descriptors could be another connection's.

    hosts_proxy = upstream(tunnel)
    env = {"https_proxy": f"http://me:p%40ss@{hosts_proxy.address}/"}
    script = 'curl -sS "$API_URL"; echo " ${https_proxy-unset}"'
    assert sandbox(route_to(server) | {"network": {}}, script, env=env).stdout == "hello unset\n"
    login = hosts_proxy.seen[0].headers["Proxy-Authorization"]
    assert login == "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert SECRET in server.seen[0].headers["Authorization"]
    blocked = route_to(server, "blocked.example.com") | {"network": {}}
    assert "proxy 127.0.0.1: it answered 403" in sandbox(blocked, script, env=env).stdout


@pytest.mark.skipif(SANITIZED, reason="ASan keeps a copy of the environment of its own")
def test_the_login_of_the_hosts_proxy_is_not_copied_to_where_helpers_would_inherit_it(
    user_box, upstream
):
    env = {"https_proxy": f"http://me:{CANARY}@{upstream().address}/"}
    with user_box.running("echo ready; read _", "--target", "L4:2", env=env) as run:
        assert sum(part.count(CANARY.encode()) for part in memory_of(run.pid)) == 1


def test_a_refused_tunnel_says_that_the_sandbox_refused_it(sandbox, upstream):
    profile = allowing(upstream(), "www.example.com")
    result = sandbox(profile, "curl -si https://other.example.com || :", level=2)
    assert "403 Forbidden by the astbox sandbox" in result.stdout
    assert "Proxy-Status: astbox; error=http_request_denied" in result.stdout
