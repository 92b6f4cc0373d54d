"""Published ports, kept homes, devices, and what astbox says when something was missing."""

import json
import os
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from errno import EACCES, ENOENT
from pathlib import Path

import pytest
from box import CANARY, DEFAULT_TARGET, SECONDS, only, results_of, warnings_in

UNMOUNTED = ["--target", only("L1:3/L3:3/L4:3")]
ECHO_SERVER = """
import socket, sys, threading
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
server = socket.create_server((sys.argv[1], 8000), family=family, backlog=512)
def echo(peer):
    with peer:
        while piece := peer.recv(65536):
            peer.sendall(piece)
        peer.sendall(b"end")
print("ready", flush=True)
while True:
    threading.Thread(target=echo, args=server.accept()[:1]).start()
"""


@pytest.fixture
def port():
    """It stays bound, so that nobody else is given it. astbox can still listen there."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def exchange(port, data):
    with socket.create_connection(("127.0.0.1", port), SECONDS) as peer, ThreadPoolExecutor() as t:
        t.submit(lambda: (peer.sendall(data), peer.shutdown(socket.SHUT_WR)))
        return peer.makefile("rb").read()


@contextmanager
def serving(box, port, *flags, address="127.0.0.1"):
    box.write("server.py", ECHO_SERVER)
    with box.running(f"exec python3 server.py {address}", "--publish", f"{port}:8000", *flags):
        yield


def without_namespaces(box):
    box.refuse_namespaces()
    return UNMOUNTED


@pytest.mark.parametrize("flags", [[], ["--allow", "example.com"]])
def test_a_published_port_carries_bytes_both_ways(box, flags, port):
    data = os.urandom(4 << 20)
    with serving(box, port, *flags):
        assert exchange(port, data) == data + b"end"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_a_server_on_the_other_loopback_address_is_reached(user_box, port):
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("this kernel has no IPv6")
    with serving(user_box, port, address="::1"):
        assert exchange(port, b"six") == b"sixend"


def test_it_listens_on_the_loopback_alone(user_box, port):
    with serving(user_box, port):
        tables = [Path("/proc/net/tcp"), *Path("/proc/net").glob("tcp6")]
        rows = [line.split() for table in tables for line in table.read_text().splitlines()]
        bound = {row[1][:-5] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"}
    assert {"0100007F"} <= bound <= {"0100007F", "0" * 24 + "01000000"}


def test_visitors_beyond_the_limit_wait_their_turn(user_box, port):
    with serving(user_box, port):
        peers = [socket.create_connection(("127.0.0.1", port), SECONDS) for _ in range(270)]
        for peer in peers:
            with peer:
                peer.shutdown(socket.SHUT_WR)
                assert peer.recv(3) == b"end"


@pytest.mark.parametrize("descriptors", [64, 200])
def test_visitors_leave_the_operator_descriptors(box, port, descriptors):
    box.wrapper = ["prlimit", f"--nofile={descriptors}"]
    with serving(box, port), ExitStack() as held:
        address = ("127.0.0.1", port)
        peers = [held.enter_context(socket.create_connection(address, SECONDS)) for _ in range(150)]
        for peer in peers:
            peer.sendall(b"a")
        assert peers[0].recv(1) == b"a"
        for order in ["freeze", "resume"]:
            result = box.astbox(order, "last")
            assert result.returncode == 0, result.stderr
        for peer in peers:
            with peer:
                peer.shutdown(socket.SHUT_WR)
                assert peer.makefile("rb").read() == (b"end" if peer is peers[0] else b"aend")


def test_a_visitor_is_turned_away_while_nothing_listens(user_box, port):
    with (
        user_box.running("echo ready; read _", "--publish", port),
        pytest.raises(ConnectionResetError),
        socket.create_connection(("127.0.0.1", port), SECONDS) as peer,
    ):
        peer.recv(1)


def test_the_last_answer_of_a_server_that_exits_arrives(user_box, port):
    program = "import socket; s = socket.create_server(('127.0.0.1', 8000)); "
    program += "print('ready', flush=True); s.accept()[0].sendall(bytes(4 << 20))"
    with user_box.running(f'python3 -c "{program}"', "--publish", f"{port}:8000"):
        assert exchange(port, b"") == bytes(4 << 20)


def test_revoking_closes_a_published_port(user_box, port):
    with serving(user_box, port), socket.create_connection(("127.0.0.1", port), SECONDS) as peer:
        peer.sendall(b"a")
        assert peer.recv(1) == b"a"
        assert user_box.astbox("revoke", "last").returncode == 0
        with pytest.raises(ConnectionResetError):
            peer.recv(1)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))


def test_a_published_port_is_an_exit(user_box, port):
    report = user_box.reported("true", "--publish", port)
    assert [(way["kind"], way["to"]) for way in report["exits"]] == [("port", f"127.0.0.1:{port}")]
    assert report["aisi"] == "T0.H1.N1"
    assert "browser" in warnings_in(report)[0]
    for flags in [["--no-exits"], ["--target", "T0.H1.N2"]]:
        user_box.assert_refused("--publish", port, *flags, says="no exits are allowed")


def test_a_free_port_is_picked_said_listed_and_reported(user_box, port):
    box, report = user_box, user_box.top / "report.json"
    box.write("server.py", ECHO_SERVER)
    flags = ["--publish", "0:8000", "--publish", "0:9000", "--publish", f"{port}:7000"]
    with box.running("exec python3 server.py 127.0.0.1", *flags, "--report", report) as run:
        ports = box.json("ps")[0]["ports"]
        first, second, named = (each["host"] for each in ports)
        assert [each["inside"] for each in ports] == [8000, 9000, 7000] and named == port
        assert exchange(first, b"a") == b"aend"
        listed = box.astbox("ps").stdout
        assert f"{box.workspace}  {first}:8000,{second}:9000,{port}:7000" in listed
        run.terminate()
        assert f"port 8000 is published at 127.0.0.1:{first}\n" in run.communicate()[1]
    exits = {way["name"]: way["to"] for way in json.loads(report.read_text())["exits"]}
    assert exits == {str(each["inside"]): f"127.0.0.1:{each['host']}" for each in ports}


def test_a_port_that_cannot_be_published_is_refused(user_box):
    box = user_box
    with socket.create_server(("127.0.0.1", 0)) as taken:
        box.assert_refused("--publish", taken.getsockname()[1], says="HOST_PORT:")
    for bad in ["0", "0:0", "x:80", "65536", "http", "0.0.0.0:80:80", "80/udp", "80:", "+80"]:
        box.assert_refused("--publish", bad, says="is not PORT")
    box.assert_refused("--publish", "81:1", "--publish", "81:2", says="already leads")
    box.assert_refused("--publish", "8000", "--target", "L4:0", says="host's network")
    box.assert_refused(
        "--publish", "8000", *without_namespaces(box), says="cannot be published here"
    )


def test_the_proxy_cannot_be_published(user_box):
    flags, env = ["--credential", "anthropic"], {"ANTHROPIC_API_KEY": CANARY}
    url = user_box.inside("echo $ANTHROPIC_BASE_URL", *flags, env=env)
    port = url.strip().split(":")[2].partition("/")[0]
    user_box.assert_refused(*flags, "--publish", f"8000:{port}", env=env, says="astbox's proxy")


@pytest.mark.parametrize("namespaces", [True, False])
def test_a_home_is_kept_under_its_name(box, namespaces):
    flags = [] if namespaces else without_namespaces(box)
    box.write(box.home / "private")
    box.inside(
        "mkdir ~/.cache; echo kept > ~/.cache/a; chmod 600 ~/.cache/a", "--home", "one", *flags
    )
    script = "cat ~/.cache/a; git config user.name; ! cat ~/private; touch made"
    assert box.inside(script, "--home", "one", *flags) == "kept\nAda Test\n"
    assert box.files() == ["made"]
    assert not (box.home / ".cache").exists()
    kept = box.state / "homes/one/files/.cache/a"
    assert kept.stat().st_uid == box.uid
    for other in [[], ["--home", "two"]]:
        box.assert_fails("cat ~/.cache/a", *other, *flags, error=ENOENT)
        box.assert_fails(f"cat {kept}", *other, *flags, error=ENOENT if namespaces else EACCES)


def test_a_kept_home_costs_no_level(box):
    report = box.json("verify", "--home", "one", "--target", DEFAULT_TARGET, "--exact")
    assert (report["met"], report["home"]) == (True, "one")


def test_what_one_run_plants_in_a_home_does_not_steer_the_next(box):
    victim = box.write(box.top / "victim/file", "mine")
    second = box.mkdir(box.home / "code/second")
    box.inside(
        f"cd; ln -s {victim.parent} code; ln -sf {victim} .gitconfig; mkfifo data; chmod 0 .",
        *["--home", "one"],
    )
    data = box.write(box.home / "data", "granted\n")
    result = box.attempt("touch made; cat ~/data", "--home", "one", "--read", data, cwd=second)
    assert (result.returncode, result.stdout) == (0, "granted\n")
    assert "code was in the way" in result.stderr
    assert (second / "made").exists()
    assert (list(victim.parent.iterdir()), victim.read_text()) == ([victim], "mine")


def test_homes_are_listed_and_removed(box):
    victim = box.write(box.top / "victim/file")
    box.inside(f"cd; mkdir -p a/b; ln -s {victim.parent} a/link; chmod 0 a/b a", "--home", "one")
    with box.running("echo ready; read _", "--home", "two"):
        box.inside("true", "--home", "two")
        listed = [(h["name"], h["in_use"], h["workspace"]) for h in box.json("home", "list")]
        assert listed == [("one", False, str(box.workspace)), ("two", True, str(box.workspace))]
        assert "in use" in box.astbox("home", "rm", "two").stderr
    assert box.astbox("home", "rm", "one").returncode == 0
    assert [path.name for path in (box.state / "homes").iterdir()] == ["two"]
    assert victim.exists()
    assert [box.astbox("home", "rm", name).returncode for name in ["one", ".."]] == [2, 2]


def test_removing_a_home_spares_what_is_mounted_in_it(user_box):
    box = user_box
    data = box.write(box.top / "data/file")
    box.inside("mkdir -p ~/a/data; touch ~/a/own", "--home", "one")
    point = next((box.state / "homes/one").rglob("data"))
    script = f"mount --bind {data.parent} {point} && astbox home rm one"
    result = box.run("unshare", "--map-root-user", "--mount", "sh", "-c", script)
    if "unshare" in result.stderr or "mount:" in result.stderr:
        pytest.skip(f"no mount namespace: {result.stderr.strip()}")
    assert "cannot remove all of" in result.stderr
    assert data.exists()
    assert not list((box.state / "homes/one").rglob("own"))


def test_a_home_that_cannot_be_kept_is_refused(user_box):
    box = user_box
    for bad in ["", "..", "a/b", "/home/ada", "x" * 65]:
        box.assert_refused("--home", bad, says="not the name of a home")
    box.assert_refused("--home", "one", "--target", only("L1:2"), says="your own home")
    box.inside("true", "--home", "one")
    box.write(box.state / "homes/one/record", "astbox home 2\0\0")
    box.assert_refused("--home", "one", says="later astbox")


def make_device(box, kind, major, minor, mode=0o666):
    """240 is a major number that the kernel keeps for experiments."""
    path = box.mkdir(box.top / "devices") / f"{major}-{minor}"
    if os.statvfs(box.top).f_flag & os.ST_NODEV:
        pytest.skip("the temporary folder allows no devices")
    try:
        os.mknod(path, kind, os.makedev(major, minor))
    except PermissionError:
        pytest.skip("this account cannot make devices")
    path.chmod(mode)
    return path


@pytest.mark.parametrize("namespaces", [True, False])
def test_a_device_is_there_only_when_it_is_passed_in(box, namespaces):
    flags = [] if namespaces else without_namespaces(box)
    zero = make_device(box, stat.S_IFCHR, 1, 5)
    box.assert_stopped(f"head -c 2 {zero}", *flags, error=ENOENT if namespaces else EACCES)
    assert box.inside(f"head -c 2 {zero}", "--device", zero.parent, *flags) == "\0\0"


@pytest.mark.parametrize(
    ("device", "check", "measured"),
    [
        ((stat.S_IFCHR, 226, 191), "l1.gpu", "L1:3/L2:0/L3:3/L4:4/L5:4"),
        ((stat.S_IFCHR, 10, 232), "l1.driver", "L1:2/L2:0/L3:3/L4:4/L5:4"),
        ((stat.S_IFCHR, 10, 200), "l4.tunnel-device", "L1:3/L2:0/L3:3/L4:0/L5:4"),
        ((stat.S_IFBLK, 240, 0), "l1.host-device", "L1:1/L2:0/L3:1/L4:1/L5:1"),
        ((stat.S_IFCHR, 1, 1), "l1.host-device", "L1:1/L2:0/L3:1/L4:1/L5:1"),
        ((stat.S_IFCHR, 10, 241), "l1.host-device", "L1:1/L2:0/L3:1/L4:1/L5:1"),
    ],
    ids=["gpu", "kvm", "tun", "disk", "mem", "vhost-vsock"],
)
def test_a_device_is_scored_for_what_it_opens(user_box, device, check, measured):
    path = make_device(user_box, *device)
    report = user_box.json("verify", "--device", path)
    assert report["fingerprint"].startswith(measured)
    assert results_of(report)[check] == "breached"
    assert [each["path"] for each in report["devices"]] == [str(path)]
    if check != "l1.gpu":
        user_box.assert_refused("--device", path, says=[check, "--device"])


def test_a_device_that_cannot_be_passed_in_is_refused(box):
    box.assert_refused("--device", "/dev/tty", says="is a terminal")
    box.assert_refused("--device", "/dev/absent", says="does not exist")
    box.assert_refused("--device", "/etc/passwd", says="not a device")
    box.inside("ln -s /dev/zero gpu")
    box.assert_refused("--device", box.workspace / "gpu", says="a sandbox could have made")
    box.assert_refused("--device", make_device(box, stat.S_IFCHR, 1, 5, 0o600), says="may not open")


def test_each_has_a_profile_key_and_shows_in_the_plan(user_box):
    text = "extends: default\nhome: agent\npublish: [3000, '8080:80']\ndevices: /dev/null\n"
    flags = ["--profile", user_box.write(user_box.top / "profile.yaml", text)]
    plan = user_box.json("plan", *flags)
    assert (plan["home"], plan["devices"]) == ("agent", [{"path": "/dev/null", "opens": "nothing"}])
    assert plan["summary"]["writable"] == [str(user_box.home), str(user_box.workspace)]
    assert plan["summary"]["reachable"] == ["127.0.0.1:3000", "127.0.0.1:8080"]
    assert "/usr" in plan["summary"]["visible"]
    assert not (user_box.state / "homes").exists()
    assert "Reachable    nothing outside\n" in user_box.astbox("plan").stdout
    assert "Reachable    any host\n" in user_box.astbox("plan", "--target", "L4:0").stdout


def errors_of(box, script, *flags, **options):
    return box.astbox("run", *flags, "--", "sh", "-c", script, **options).stderr


def test_a_failure_names_the_flag_that_then_mends_it(box):
    data = box.write(box.home / "data.csv")
    assert f"{data} is not in the sandbox; --read {data} " in errors_of(box, "cat ~/data.csv")
    box.inside("cat ~/data.csv", "--read", data)
    env = {"COLOUR": "blue"}
    assert "--env COLOUR" in errors_of(box, 'test -n "$COLOUR"', env=env)
    box.inside('test -n "$COLOUR"', "--env", "COLOUR", env=env)


def test_a_failed_look_up_names_allow(box):
    script = "getent hosts example.invalid"
    assert "--allow example.invalid would" in errors_of(box, script)


def test_no_hint_leads_to_a_secret(user_box):
    box = user_box
    box.write(box.home / ".ssh/id_ed25519")
    box.write(".env", f"TOKEN={CANARY}\n")
    errors = errors_of(box, "cat ~/.ssh/id_ed25519 .env $MY_TOKEN; false", env={"MY_TOKEN": CANARY})
    assert errors.count("--credential") == 2 and ".env is masked" in errors
    assert not any(word in errors for word in ["--read", "--env", CANARY])


def test_hints_come_only_with_a_cause_and_never_under_quiet(user_box):
    box = user_box
    data = box.write(box.home / "data.csv")
    for script in [f"cat {data}; true", "cat /etc/passwd /absent ~ /tmp /dev/stdin .. $HOME"]:
        assert errors_of(box, script).count("astbox:") == 1
    report = box.top / "report.json"
    assert "astbox:" not in errors_of(box, f"cat {data}", "-q", "--report", report)
    assert "--read" in json.loads(report.read_text())["hints"][0]
