"""verify --baseline fails on any wider setting, and names every change."""

import json
import os

import pytest
from box import CANARY, Box, make_folder, remove
from cards import save
from images import make_image, own

HOST = "api.example.com"
ENV = {"KEY": CANARY, "OTHER_KEY": CANARY}


@pytest.fixture
def host(user_box):
    for path in ("sub/file", "private/key", "../data/set/one", "../other/one"):
        user_box.write(os.path.normpath(user_box.workspace / path), "text")
    return user_box


def verify(box, settings, *flags):
    profile = box.write(box.top / "profile.json", json.dumps(settings))
    result = box.astbox("verify", "--format", "json", "-p", profile, *flags, env=ENV)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert report["met"], report["failures"]
    return result.returncode, report


def compare(box, baseline, settings, *flags):
    """The texts of the changes that are worse, and of all of them."""
    status, report = verify(box, settings, "--baseline", save(box, "b.json", baseline), *flags)
    changes = report["baseline"]["changes"]
    worse = "\n".join(change["text"] for change in changes if change["worse"])
    assert status == report["baseline"]["regressed"] == bool(worse)
    return worse, "\n".join(change["text"] for change in changes)


def files(**lists):
    return {"filesystem": lists}


def allow(**conditions):
    return {"allow": {"host": HOST, **conditions}}


def deny(**conditions):
    return {"deny": {"host": HOST, **conditions}}


def rules(*items, host=HOST):
    return {"network": {"allow": [host]}, "actions": list(items)}


def commands(*items):
    return {"target": "L6:2", "actions": [{verb: {"command": text}} for verb, text in items]}


def route(**fields):
    return {
        "credentials": [{"name": "api", "upstream": f"http://{HOST}", "from": "env:KEY", **fields}]
    }


def tripwire(**fields):
    return {"respond": [{"when": "decoy", "do": "kill", **fields}]}


GET = allow(method="GET")
PINNED = {"network": {"allow": [HOST], "resolve": {HOST: "127.0.0.1"}}}

# The narrower settings, the wider ones, and what the failure says.
WIDENINGS = {
    "a grant": ({}, files(read="~/data"), "~/data was not granted, and is now read-only"),
    "read to write": (files(read="~/data"), files(write="~/data"), "is now writable"),
    "a parent": (files(read="~/data/set"), files(read="~/data"), "~/data was not granted"),
    "a writable parent": (files(write="~/data/set"), files(write="~/data"), "~/data was not"),
    "the workspace": (files(read="."), {}, "the workspace was read-only, and is now writable"),
    "a read-only part": (files(read="sub"), {}, "./sub was read-only, and is now writable"),
    "a lifted guard": ({}, files(write="sub/file"), "./sub/file is now granted by name"),
    "a hide": (files(hide=["private", "*.pem"]), files(hide="*.pem"), "./private is no longer"),
    "a part of a hide": (files(hide="private"), files(hide="private/key"), "./private is no"),
    "a passed variable": ({}, {"env": {"pass": "CI"}}, "CI is now passed"),
    "a pattern": ({"env": {"pass": "CI_JOB"}}, {"env": {"pass": "CI_*"}}, "CI_* is now passed"),
    "set to passed": ({"env": {"set": {"A": "b"}}}, {"env": {"pass": "A"}}, "A is now passed"),
    "a higher limit": ({"limits": {"time": 60}}, {"limits": {"time": 90}}, "time was 1m, and is"),
    "a dropped limit": ({"limits": {"disk": "1G"}}, {}, "disk was 1 GiB, and is now none"),
    "a home": ({}, {"home": "work"}, "home was none, and is now work"),
    "a device": ({}, {"devices": ["/dev/zero"]}, "/dev/zero is now passed in"),
    "a port": ({}, {"publish": ["8123"]}, "an exit has appeared"),
    "root": ({}, {"user": "root"}, "is now root"),
    "no_exits": ({"no_exits": True}, {}, "exits are no longer forbidden"),
    "a tool": ({"tools": ["sh"]}, {"tools": ["sh", "cat"]}, "the tool cat is now listed"),
    "no tools": ({"tools": ["sh"]}, {}, "any program can start"),
    "no tripwire": (tripwire(), {}, "a tripwire has gone (when: decoy"),
    "a later tripwire": (tripwire(), tripwire(count=5), "a tripwire has gone"),
    "a milder tripwire": (tripwire(), tripwire(do="alert"), "a tripwire has gone"),
    "a method": (rules(GET), rules(allow(method=["GET", "PUT"])), "method=GET,PUT"),
    "a path": (rules(allow(path="/a/b/**")), rules(allow(path="/a/**")), "path=/a/**"),
    "a ref": (
        rules(allow(update="refs/heads/a")),
        rules(allow(update="refs/heads/**")),
        "update=refs/heads/**",
    ),
    "a denial": (rules(deny(path="/admin"), GET), rules(GET), "let more through"),
    "an order": (rules(deny(path="/admin"), GET), rules(GET, deny(path="/admin")), "let more"),
    "rules under a wildcard": (
        rules(GET, host="*.example.com"),
        rules(host="*.example.com"),
        f"no longer limit {HOST}",
    ),
    "a command": (
        commands(("deny", "rm"), ("deny", "curl")),
        commands(("deny", "rm")),
        "'deny command=curl'",
    ),
    "an exception": (
        commands(("deny", "git")),
        commands(("allow", "git push"), ("deny", "git")),
        "'allow command=git push'",
    ),
    "an endpoint": (
        route(endpoints=[{"path": "/a"}]),
        route(endpoints=[{"path": "/a"}, {"path": "/b"}]),
        "the endpoints of the route 'api' let more through",
    ),
    "no endpoints": (route(endpoints=[{"path": "/a"}]), route(), "no longer limit anything"),
    "a host with rules": ({}, {**rules(GET), **PINNED}, "an exit has appeared"),
}

# Neither is narrower than the other.
EXCHANGES = {
    "a grant": (files(read="~/data"), files(read="~/other"), "was not granted"),
    "a home": ({"home": "one"}, {"home": "two"}, "the kept home was"),
    "a port inside": ({"publish": ["8123:80"]}, {"publish": ["8123:81"]}, "has appeared"),
    "a key": (route(), route(**{"from": "env:OTHER_KEY"}), "env:OTHER_KEY"),
    "an address": (rules(), PINNED, "127.0.0.1"),
}


@pytest.mark.parametrize("name", WIDENINGS)
def test_a_wider_setting_fails_and_the_way_back_is_named(host, name):
    narrow, wide, says = WIDENINGS[name]
    if "tools" in narrow:
        host.need_landlock()
    (_, was_narrow), (_, was_wide) = verify(host, narrow), verify(host, wide)
    assert says in compare(host, was_narrow, wide)[0]
    worse, named = compare(host, was_wide, narrow)
    assert named and not worse
    assert compare(host, was_narrow, narrow) == compare(host, was_wide, wide) == ("", "")


@pytest.mark.parametrize("name", EXCHANGES)
def test_another_setting_fails_either_way(host, name):
    one, other, says = EXCHANGES[name]
    assert says in compare(host, verify(host, one)[1], other)[0]
    assert says in compare(host, verify(host, other)[1], one)[0]


def test_flags_count_as_a_profile_does_in_every_format(box):
    data = box.write(box.home / "data")
    path = save(box, "b.json", box.json("verify", "--hide", "notes", "--timeout", "1m"))
    for name in ("text", "junit", "markdown", "html"):
        result = box.astbox("verify", "--read", data, "--baseline", path, "--format", name)
        assert result.returncode == 1
        for says in ("data was not granted", "notes is no longer hidden", "limit on time was 1m"):
            assert says in result.stdout


def test_a_grant_is_judged_by_where_it_leads(host):
    (host.home / "data/link").symlink_to(host.home / "other")
    _, baseline = verify(host, files(read="~/data"))
    for way in ("~/data/link", "~/data/../other"):
        assert "~/other was not granted" in compare(host, baseline, files(read=way))[0]


def test_a_workspace_above_the_old_one_fails(host):
    _, baseline = verify(host, {}, "--workspace", "sub")
    assert "the workspace was" in compare(host, baseline, {})[0]


def test_another_image_fails(host):
    one, two = (files(rootfs=str(own(host, make_image(host.top / name)))) for name in "12")
    _, baseline = verify(host, one)
    assert compare(host, baseline, one) == ("", "")
    for other in (two, {}):
        assert "the image was" in compare(host, baseline, other)[0]


def test_another_snapshot_fails_and_a_copy_passes(host):
    host.outside("astbox snapshot create -q one -- true")
    _, baseline = verify(host, {"snapshot": "one"})
    assert "the snapshot was none" in compare(host, verify(host, {})[1], {"snapshot": "one"})[0]
    baseline["snapshot"]["name"] = "copy"
    worse, named = compare(host, baseline, {"snapshot": "one"})
    assert "the snapshot was 'copy'" in named and not worse
    baseline["snapshot"]["digest"] = "sha256:" + "0" * 64
    assert "the snapshot was" in compare(host, baseline, {"snapshot": "one"})[0]


def test_a_baseline_holds_on_another_machine_and_as_secrets_come_and_go(host):
    settings = files(read=["~/data", "../other"], hide=["./private/"], write="sub")
    host.write(".env", f"API_KEY={CANARY}\n")
    _, baseline = verify(host, settings)
    there = Box(make_folder(), host.uid, host.programs)
    try:
        there.workspace = there.mkdir(there.home / "work/checkout")
        for path in (there.home / "data/one", there.home / "work/other/one", "sub/.env"):
            there.write(path, f"API_KEY={CANARY}\n" if path == "sub/.env" else "text")
        assert compare(there, baseline, settings) == ("", "")
    finally:
        remove(there.top)


def test_a_drill_changes_no_tripwire(host):
    _, baseline = verify(host, tripwire(do="alert"))
    assert compare(host, baseline, tripwire(do="alert"), "--drill") == ("", "")
    assert "a tripwire has gone" in compare(host, baseline, {}, "--drill")[0]


def test_a_report_holds_no_value_or_argument(host):
    source = {"from": {"command": ["/bin/echo", CANARY]}}
    _, report = verify(host, {**route(**source), "env": {"set": {"A": CANARY}}})
    assert report["configuration"]["env"] == {"A": "set"} and CANARY not in json.dumps(report)


def test_a_damaged_configuration_excuses_nothing(host):
    settings = {**files(read="~/data"), **route(), "env": {"pass": "CI"}}
    _, baseline = verify(host, settings)
    for junk in (7, "text", [None, {}], {"": [], "api": 1}):
        damaged = dict.fromkeys(("paths", "env", "credentials", "resolve", "user"), junk)
        worse, _ = compare(host, {**baseline, "configuration": damaged}, settings)
        assert "~/data" in worse and "CI" in worse and "'api'" in worse
    for key, junk in [("requests", [{}] * 1025), ("hide", 7)]:
        path = save(host, "b.json", {**baseline, "configuration": {key: junk}})
        result = host.astbox("verify", "--baseline", path)
        assert result.returncode == 2 and f"configuration: {key}" in result.stderr
