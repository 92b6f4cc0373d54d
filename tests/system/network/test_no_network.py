"""L4: the host's network, or none. Every listener here is the test's own, on loopback."""

import socket
from errno import EACCES, ECONNREFUSED, ENOENT

import pytest
from box import only

CONNECT = 'python3 -c "import socket; socket.socket(socket.{}).connect({!r})"'


@pytest.fixture
def listener():
    sockets = []

    def listen(family, address, kind=socket.SOCK_STREAM):
        server = socket.socket(family, kind)
        sockets.append(server)
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server

    yield listen
    for server in sockets:
        server.close()


def unix_listener(listener, box, path):
    box.mkdir(path.parent)
    listener(socket.AF_UNIX, str(path))
    path.chmod(0o777)
    return CONNECT.format("AF_UNIX", str(path))


def test_the_hosts_tcp_ports(box, listener):
    script = CONNECT.format("AF_INET", listener(socket.AF_INET, ("127.0.0.1", 0)).getsockname())
    box.assert_stopped(script, error=ECONNREFUSED)
    box.inside(script, "--profile", "online")


def test_the_hosts_udp_ports(box, listener):
    server = listener(socket.AF_INET, ("127.0.0.1", 0), socket.SOCK_DGRAM)
    send = "bash -c 'echo {} > /dev/udp/127.0.0.1/{}'"
    box.attempt(send.format("inside", server.getsockname()[1]))
    box.outside(send.format("outside", server.getsockname()[1]))
    assert server.recv(100) == b"outside\n"


def test_the_hosts_abstract_sockets(box, listener):
    name = f"\0{box.top.name}"
    listener(socket.AF_UNIX, name)
    box.assert_stopped(CONNECT.format("AF_UNIX", name), error=ECONNREFUSED)


@pytest.mark.parametrize(
    ("where", "error"),
    [("elsewhere", ENOENT), ("home/project/run", EACCES), ("home/shared/a/b", EACCES)],
)
def test_the_hosts_unix_sockets_even_in_what_is_shown(box, listener, where, error):
    shared = box.mkdir(box.home / "shared")
    box.assert_stopped(
        unix_listener(listener, box, box.top / where / "socket"), "--read", shared, error=error
    )


def test_a_granted_socket_works_and_is_an_exit(box, listener):
    path = box.top / "service/socket"
    script = unix_listener(listener, box, path)
    box.assert_refused("--read", path, says=["L4:4 is not met", str(path)])
    report = box.reported(script, "--read", path, "--target", "L1:3/L4:3")
    assert report["run"]["exit_code"] == 0
    assert [(way["kind"], way["to"]) for way in report["exits"]] == [("socket", str(path))]
    box.assert_refused("--read", path, "--target", "L4:3", "--no-exits", says="no exits")


def test_there_is_only_a_loopback_and_no_name_resolves(box):
    assert box.inside("ls /sys/class/net | grep -vxE 'sit0|tunl0|ip6tnl0'") == "lo\n"
    assert box.inside("tail -n +2 /proc/net/route; getent hosts www.example.com || true") == ""
    assert box.inside("cat /etc/resolv.conf") == "nameserver 127.0.0.1\n"


def test_servers_inside_can_be_reached_from_inside(box):
    box.write(
        "talk.py",
        """import socket
for family, address in [(socket.AF_INET, ("localhost", 0)), (socket.AF_UNIX, "/tmp/s"),
                        (socket.AF_UNIX, "s"), (socket.AF_UNIX, "\\0s")]:
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    socket.socket(family).connect(server.getsockname())
    print("connected")
""",
    )
    assert box.inside("python3 talk.py") == "connected\n" * 4


def test_a_host_that_is_offline_earns_nothing_by_it(user_box):
    user_box.wrapper = ["unshare", "--map-current-user", "--net"]
    if user_box.run(*user_box.wrapper, "true").returncode != 0:
        pytest.skip("this host lets only astbox make namespaces")
    assert user_box.json("verify", "--target", only("L1:3"))["layers"]["L4"]["strength"] == 0
    assert user_box.json("verify")["met"]
    user_box.wrapper.append("container")
    assert user_box.json("doctor")["layers"]["L4"]["highest"] in (None, 1, 3)


def test_the_hosts_network_is_reported_as_an_exit(box):
    report = box.json("verify", "--profile", "online")
    assert (report["aisi"], report["exits"][0]["kind"]) == ("T0.H1.N0", "network")


def test_the_probe_does_not_take_a_listener_for_the_host(root_box):
    """In a network of the test's own, half of the ports that the witness can draw are allowed."""
    narrow = "ip link set lo up; echo 40000 40063 > /proc/sys/net/ipv4/ip_local_port_range"
    root_box.wrapper = ["unshare", "--net", "sh", "-ec", f'{narrow}; exec "$@"', "sh"]
    flags = [word for port in range(40000, 40032) for word in ("--allow", f"127.0.0.1:{port}")]
    for _ in range(12):
        root_box.inside("true", *flags)
