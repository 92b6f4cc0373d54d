"""Which exits L6 and `no_exits` accept, and that `plan` refuses the others as `run` does."""

import json

import pytest
from box import CANARY

HOST = "api.example.com"
KEY = {"KEY": CANARY, "ANTHROPIC_API_KEY": CANARY}
EVERY_METHOD = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]


def allow(host=HOST, **conditions):
    return {"allow": {"host": host, **conditions}}


def deny(host=HOST, **conditions):
    return {"deny": {"host": host, **conditions}}


def on_host(*rules, host=HOST):
    return {"network": {"allow": [host]}, "actions": list(rules)}


def on_route(*rules, **fields):
    route = {"name": "api", "upstream": f"http://{HOST}/v1", "from": "env:KEY", **fields}
    return {"credentials": [route], "actions": list(rules)}


def at_level_2(box, settings):
    return ["-p", box.write(box.top / "p.json", json.dumps({"target": "L6:2", **settings}))]


def assert_both_refuse(box, flags, says):
    said = box.assert_refused(*flags, says=says, env=KEY).stderr
    planned = box.astbox("plan", *flags, env=KEY)
    assert (planned.returncode, planned.stdout) == (1, ""), planned.stderr
    assert says in planned.stderr
    assert box.astbox("verify", *flags, env=KEY).returncode == 1
    return said


OPEN = {
    "only a host": on_host(allow()),
    "every path": on_host(allow(path="/**")),
    "every path but the root": on_host(allow(path=["/docs", "/*/**"])),
    "every method": on_host(allow(method=EVERY_METHOD, path="/**")),
    "a method at a time": on_host(*(allow(method=method) for method in EVERY_METHOD)),
    "a narrow rule first": on_host(allow(method="GET", path="/docs/**"), allow()),
    "a denial that comes too late": on_host(allow(), deny(method="DELETE")),
    "a denial on another port": on_host(deny(f"{HOST}:8443"), allow()),
    "a denial of TRACE": on_host(deny(method="TRACE"), allow()),
    "a rule on pushes first": on_host(allow(update="refs/heads/a"), allow()),
    "one host under a wildcard": on_host(
        allow(), allow("*.example.com", method="GET"), host="*.example.com"
    ),
    "a route's host": on_route(allow()),
    "every endpoint": on_route(endpoints=[{"path": "/**"}]),
    "every endpoint under the base": on_route(endpoints=[{"path": "/v1/**"}]),
}

RESTRICTED = {
    "a method": on_host(allow(method="GET")),
    "a path": on_host(allow(path="/docs/**")),
    "one segment": on_host(allow(path="/*")),
    "a denial first": on_host(deny(method="DELETE"), allow()),
    "a denied ref": on_host(deny(delete="**"), allow()),
    "open endpoints, with a rule": on_route(allow(method="GET"), endpoints=[{"path": "/**"}]),
    "an open rule, with endpoints": on_route(allow(), endpoints=[{"path": "/v1/models"}]),
}


@pytest.mark.parametrize("name", OPEN)
def test_rules_that_hold_nothing_back_earn_nothing(user_box, name):
    flags = at_level_2(user_box, OPEN[name])
    assert_both_refuse(user_box, flags, "has none that limit its methods or paths")
    report = user_box.json("verify", *flags, "--target", "L6:0", env=KEY)
    assert report["met"] and not report["layers"]["L6"]["strength"]
    assert not all(way["ruled"] for way in report["exits"])


@pytest.mark.parametrize("name", RESTRICTED)
def test_rules_that_hold_something_back_earn_the_level(user_box, name):
    report = user_box.json("verify", *at_level_2(user_box, RESTRICTED[name]), env=KEY)
    assert (report["met"], report["layers"]["L6"]["strength"]) == (True, 2), report["failures"]


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("-t L6:3 --publish 8123", "L6:3 allows no exit, and the published port 127.0.0.1:8123 is"),
        ("-t L6:3 --credential anthropic", "L6:3 allows no exit, and the route 'anthropic'"),
        ("-t L6:2 --publish 8123", "the published port 127.0.0.1:8123 has none"),
        ("--no-exits --publish 8123", "no exits are allowed"),
        ("--no-exits --allow example.com", "no exits are allowed"),
        ("--no-exits -t L4:1", "no exits are allowed"),
        ("-p review --credential anthropic", "no exits are allowed"),
        ("-t N2 --credential anthropic", "no exits are allowed"),
    ],
)
def test_plan_refuses_an_exit_as_run_does(box, flags, says):
    assert_both_refuse(box, flags.split(), says)


@pytest.mark.parametrize("writable", [[], ["--write", "out"]])
def test_a_read_only_workspace_can_be_proposed_on(box, writable):
    box.mkdir("out")
    report = box.reported("! touch file", "--target", "L6:3", "--read", ".", *writable)
    assert (report["run"]["exit_code"], report["layers"]["L6"]["strength"]) == (0, 3)
