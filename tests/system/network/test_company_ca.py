"""A CA that the user's settings name is trusted inside, wherever its file is."""

from pathlib import Path

import pytest
from upstreams import allowing, route_to

FETCH = "curl -sS https://www.example.com/"
UNTRUSTED = 60


@pytest.fixture
def server(upstream):
    return upstream(tls=True)


@pytest.mark.parametrize("level", [2, 3])
def test_ssl_cert_file(sandbox, server, level):
    profile = allowing(server, "www.example.com")
    sandbox(profile, FETCH, level=level, env={"SSL_CERT_FILE": None}, status=UNTRUSTED)
    assert sandbox(profile, FETCH, level=level).stdout == "hello"


def test_a_key_in_the_same_file_stays_outside(user_sandbox, server, authority):
    box, ca = user_sandbox.box, Path(authority.file)
    both = box.write("both.pem", ca.with_suffix(".key").read_text() + ca.read_text())
    script = f'{FETCH}; cat "$SSL_CERT_FILE"'
    env = {"SSL_CERT_FILE": str(both)}
    result = user_sandbox(allowing(server, "www.example.com"), script, level=3, env=env)
    assert result.stdout == "hello" + ca.read_text()


def test_ssl_cert_dir(user_sandbox, server, authority):
    box = user_sandbox.box
    box.write(box.home / "cas/company.pem", Path(authority.file).read_text())
    box.outside("openssl rehash ~/cas")
    env = {"SSL_CERT_FILE": None, "SSL_CERT_DIR": str(box.home / "cas")}
    result = user_sandbox(allowing(server, "www.example.com"), FETCH, level=3, env=env)
    assert result.stdout == "hello"


@pytest.mark.parametrize("has_own_ca", [False, True])
def test_a_file_that_npmrc_names(user_sandbox, server, authority, has_own_ca):
    user_sandbox.box.write(user_sandbox.box.home / ".npmrc", f"cafile={authority.file}\n")
    profile = allowing(server, "www.example.com")
    if has_own_ca:
        profile["credentials"] = route_to(server, url_env="UNUSED")["credentials"]
        profile["network"]["resolve"]["api.example.com"] = server.address
    script = f'{FETCH} --capath /nowhere --cacert "$(sed s/cafile=// ~/.npmrc)"'
    assert user_sandbox(profile, script, level=3, env={"SSL_CERT_FILE": None}).stdout == "hello"


def test_a_link_that_a_run_could_have_made_is_not_followed(user_box, authority):
    user_box.outside(f"ln -s {authority.file} ca.pem")
    env = {"NODE_EXTRA_CA_CERTS": str(user_box.workspace / "ca.pem")}
    assert user_box.inside("echo $NODE_EXTRA_CA_CERTS", env=env) == "\n"


def test_a_file_that_gits_settings_name(user_sandbox, server, authority):
    profile, script = allowing(server, "www.example.com"), "git ls-remote https://www.example.com/a"
    user_sandbox(profile, script, level=3, env={"SSL_CERT_FILE": None}, status=128)
    assert not server.seen
    user_sandbox.box.outside(f"git config --global http.sslCAInfo {authority.file}")
    user_sandbox(profile, script, level=3, env={"SSL_CERT_FILE": None}, status=None)
    assert server.seen


def test_a_run_that_asks(user_sandbox, server):
    profile = {"ask": True, **allowing(server, "www.example.com")}
    assert user_sandbox(profile, FETCH, level=2).stdout == "hello"


def test_a_file_with_no_certificate_is_named(user_box):
    path = user_box.write(user_box.home / "ca.der", b"\x30\x82")
    result = user_box.astbox("run", "true", env={"SSL_CERT_FILE": str(path)})
    assert f"no PEM certificate could be copied from {path}" in result.stderr
