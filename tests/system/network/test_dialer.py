"""The confined dialer still looks names up as the host does."""

import pytest
from upstreams import PYTHON

# Runs in network and mount namespaces of its own, where it is the name server on two addresses and
# answers with the one that was asked. astbox refuses such an answer, and says what it was. Each
# line that the command prints makes it put another resolv.conf in place.
HOST = """
import socket, subprocess, sys, threading

def serve(server):
    while True:
        query, client = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        is_known = question.endswith(b"\\4test\\0\\0\\1\\0\\1")
        record = b"\\xc0\\x0c\\0\\1\\0\\1\\0\\0\\0\\0\\0\\4"
        record += socket.inet_aton(server.getsockname()[0])
        head = query[:2] + b"\\x81\\x80\\0\\1\\0" + bytes([is_known]) + bytes(4)
        server.sendto(head + question + record * is_known, client)

def mount(text, path, name):
    with open(f"{sys.argv[1]}/{name}", "w") as file:
        file.write(text)
    subprocess.run(["mount", "--bind", file.name, path], check=True)

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
for address in "127.0.0.8", "127.0.0.9":
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind((address, 53))
    threading.Thread(target=serve, args=[server], daemon=True).start()
mount(sys.argv[2], "/etc/nsswitch.conf", "nsswitch")
mount("nameserver 127.0.0.8\\n", "/etc/resolv.conf", "first")
with subprocess.Popen(sys.argv[3:], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
    if run.stdout.readline():
        mount("nameserver 127.0.0.9\\n", "/etc/resolv.conf", "second")
    run.communicate(b"\\n")
"""


@pytest.fixture(params=["hosts: files dns\n", "hosts: files absent dns\n"], ids=["plain", "module"])
def own_resolver(root_box, request):
    if root_box.run("unshare", "--net", "--mount", "true").returncode != 0:
        pytest.skip("this root cannot make a mount namespace")
    outer = ["unshare", "--net", "--mount", PYTHON, "-I", "-c", HOST]
    root_box.wrapper = [*outer, root_box.top, request.param]
    return root_box


def test_a_resolv_conf_that_is_replaced_in_mid_run_is_followed(own_resolver):
    script = "curl -s -o /dev/null a.test; echo; read go; curl -s -o /dev/null b.test"
    errors = own_resolver.astbox("run", "--allow", "*.test", "--", "sh", "-c", script).stderr
    assert "--resolve a.test=127.0.0.8 would allow it" in errors
    assert "--resolve b.test=127.0.0.9 would allow it" in errors


def test_the_resolvers_variables_are_honoured(own_resolver):
    words = ["run", "--allow", "short", "--", "curl", "-s", "-o", "/dev/null", "short"]
    errors = own_resolver.astbox(*words, env={"LOCALDOMAIN": "test"}).stderr
    assert "--resolve short=127.0.0.8 would allow it" in errors
