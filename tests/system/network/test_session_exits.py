"""Exits and snapshots, in a sandbox that takes many commands."""

import pytest
from session import started
from snapshots import URL, create, pin, serving, stop
from upstreams import SECRET, needs, route_to

pytestmark = needs("curl")


@pytest.mark.parametrize("level", [3, 4])
def test_every_command_can_use_a_route_and_none_gets_its_secret(sandbox, upstream, level):
    server = upstream(tls=True)
    with started(sandbox.box, *sandbox.flags(route_to(server), level)) as session:
        for _ in range(2):
            session.inside('curl -fsS -H "Authorization: Bearer $API_KEY" $API_URL/a')
        assert [SECRET in str(request.headers) for request in server.seen] == [True, True]
        result = session.attempt("env", "--env", "OUTSIDE_KEY")
        assert result.returncode == 125 and "OUTSIDE_KEY is kept out" in result.stderr


def test_a_snapshot_is_replayed(sandbox, upstream):
    server = upstream(serving({"/a": b"recorded"}), tls=True)
    create(sandbox.box, f"curl -fsS {URL}/a", *pin(server))
    stop(server)
    with started(sandbox.box, "--snapshot", "s") as session:
        assert session.inside(f"curl -fsS {URL}/a") == "recorded"
        session.attempt(f"curl -s {URL}/b")
    assert session.report()["snapshot"]["missed"] == [f"GET {URL}/b"]
