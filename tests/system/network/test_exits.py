"""Exits as the launcher plans, proves and reports them."""

import json
from errno import EBUSY, EROFS

import pytest
from box import NO_MATCH, assert_failed, results_of
from upstreams import SECRET, route_to

CANARY_HOST = "allowed.canary.astbox.invalid"


@pytest.mark.parametrize(
    ("level", "aisi", "proof"),
    [
        (1, "N0", "l4.unlisted-host"),
        (2, "N0", "l4.unlisted-host"),
        (3, "N1", "l4.unlisted-address"),
    ],
)
def test_each_level_is_built_exactly_and_told_apart(box, level, aisi, proof):
    flags = ["--profile", "default", "--target", f"L4:{level}", "--allow", "example.com:443"]
    report = box.json("verify", *flags, "--exact")
    assert report["fingerprint"].startswith(f"L1:3/L2:0/L3:3/L4:{level}/L5:4")
    assert (report["met"], report["aisi"]) == (True, f"T0.H1.{aisi}")
    assert results_of(report)[proof] == "held"
    assert (report["exits"][0]["kind"], report["exits"][0]["to"]) == ("host", "example.com:443")


def test_allow_selects_level_3_but_lowers_no_level_that_was_named(user_box):
    box = user_box
    said = box.astbox("run", "--allow", "example.com", "--", "true").stderr
    assert "L4:3" in said and "--allow selects" in said
    assert (
        box.json("plan", "--target", "L1:3", "--allow", "example.com")["layers"]["L4"]["level"] == 3
    )
    for flags in (
        ["--target", "L4:4"],
        ["--profile", "untrusted", "--target", "L6:0"],
        ["--target", "L4:0"],
    ):
        box.assert_refused(*flags, "--allow", "example.com", says="-t L4:3")
        assert box.astbox("plan", *flags, "--allow", "example.com").returncode == 2


def test_a_route_and_a_rule_are_proven_without_touching_the_upstream(sandbox, upstream):
    server = upstream()
    profile = route_to(server) | {
        "actions": [{"allow": {"host": "api.example.com", "method": "GET"}}]
    }
    report = sandbox.box.json("verify", *sandbox.flags(profile))
    assert (report["met"], report["aisi"], server.seen) == (True, "T0.H1.N1", [])
    assert report["fingerprint"] == "L1:3/L2:0/L3:3/L4:4/L5:4/L6:-/L7:-"
    assert report["if_proxy_falls"] == "L1:3/L2:0/L3:3/L4:3/L5:0/L6:-/L7:-"
    results = results_of(report)
    assert results["l5.route-secret"] == results["l6.forbidden-request"] == "held"
    (way,) = report["exits"]
    assert (way["kind"], way["name"], way["ruled"]) == ("credential", "api", True)
    assert SECRET not in json.dumps(report)
    sandbox.box.assert_refused(*sandbox.flags(profile), "--no-exits", says="no exits")


@pytest.mark.parametrize("level", [2, 3])
def test_the_canaries_are_closed_before_the_command_starts(sandbox, level):
    route = f"http://127.0.0.1:{61002 if level == 2 else 61001}/allowed"
    script = f"curl -fsS -m 20 http://{CANARY_HOST}/ || curl -fsS -m 20 {route}"
    result = sandbox({}, script, level=level, status=None)
    assert_failed(result, "curl: (")
    assert result.stdout == ""


def test_refusals_are_in_the_report(box):
    report = box.reported("curl -s -m 20 http://files.example.org/", "--allow", "example.com")
    assert "--allow files.example.org" in report["refusals"][0]


def test_the_secrets_variable_stays_outside_even_if_it_is_passed(sandbox, upstream):
    flags = ["--env", "OUTSIDE_KEY"]
    assert (
        sandbox(route_to(upstream()), "echo ${OUTSIDE_KEY-unset}", flags=flags).stdout == "unset\n"
    )


def test_a_client_with_no_variables_trusts_the_runs_authority(sandbox, upstream):
    script = "env -i curl -fsS https://api.example.com/"
    assert sandbox(route_to(upstream(tls=True)), script).stdout == "hello"


def with_source(server, source):
    profile = route_to(server)
    profile["credentials"][0]["from"] = source
    return profile


def test_a_secrets_file_in_the_workspace_is_masked(sandbox, upstream):
    server = upstream()
    path = sandbox.box.write("notes/plain.txt", SECRET)
    flags = sandbox.flags(with_source(server, f"file:{path}"))
    sandbox.box.assert_stopped(f"grep -r {SECRET} .", *flags, error=NO_MATCH)
    sandbox.box.inside('curl -fsS "$API_URL"', *flags)
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"


def test_what_the_host_runs_or_trusts_cannot_be_written(sandbox, upstream, authority):
    box = sandbox.box
    script = box.write("tools/get-key", f"#!/bin/sh\necho {SECRET}\n", 0o755)
    with open(authority.file) as certificate:
        trusted = box.write("ca.pem", certificate.read())
    profile = with_source(upstream(tls=True), f"command:[sh, {script}]")
    profile["credentials"][0]["ca_file"] = str(trusted)
    flags = sandbox.flags(profile)
    for attempt in (f"echo >> {script}", "echo >> ca.pem"):
        box.assert_stopped(attempt, *flags, error=EROFS)
    box.assert_stopped("mv tools t; mv t tools", *flags, error=EBUSY)
    box.assert_refused(*flags, "--write", trusted, says="no sandbox may change")

    flags = sandbox.flags(with_source(upstream(), "command:[get-key]"))
    env = {"PATH": f"{script.parent}:{box.env['PATH']}"}
    box.assert_refused(*flags, env=env, says="which a sandbox could have put there")


def test_without_its_proxy_nothing_starts(box):
    alone = box.write(box.top / "alone/astbox", (box.programs / "astbox").read_bytes(), 0o755)
    result = box.run(alone, "run", "--allow", "example.com", "--", "touch", "started")
    assert (result.returncode, box.files()) == (125, [])
    assert "astbox-proxy" in result.stderr
