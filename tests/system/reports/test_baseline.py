"""verify --baseline, and what is refused as a saved report."""

import json
import os
import xml.etree.ElementTree as ET

import pytest
from box import only
from cards import printed, save, with_levels

ONLINE = ["--allow", "example.com:443"]


def changes_since(box, baseline, *flags, status):
    path = save(box, "baseline.json", baseline)
    text = printed(box, "verify", "--format", "json", "--baseline", path, *flags, status=status)
    report = json.loads(text)
    assert report["met"] and report["baseline"]["regressed"] == bool(status)
    return [(change["worse"], change["text"]) for change in report["baseline"]["changes"]]


def test_the_same_sandbox_passes(box):
    assert changes_since(box, box.json("verify"), status=0) == []
    text = printed(box, "verify", "--baseline", box.top / "baseline.json")
    assert "nothing has changed" in text


def test_a_drop_fails_although_the_target_is_met(user_box):
    path = save(user_box, "baseline.json", user_box.json("verify"))
    flags = ["verify", "--target", only("L1:3/L3:3/L4:4"), "--baseline", path, "--format"]
    shown = {
        name: printed(user_box, *flags, name, status=1)
        for name in ("text", "markdown", "html", "junit")
    }
    for text in [*shown.values(), user_box.astbox(*flags, "card").stderr]:
        assert "L5 credentials dropped from 4.2 to " in text
        assert "(l5.secret-variable: " in text and "name L5:4 in the target again" in text
    cases = ET.fromstring(shown["junit"]).iter("testcase")
    failed = {case.get("name") for case in cases if case.find("failure") is not None}
    assert {"baseline", "l5.secret-variable"} <= failed and "target" not in failed


def test_a_rise_and_a_closed_exit_pass_and_are_shown(user_box):
    changes = changes_since(user_box, user_box.json("verify", *ONLINE), status=0)
    assert changes == [
        (False, "L4 network rose from 3.2 to 4.1"),
        (False, "an exit has gone (host: example.com:443)"),
    ]


def test_a_new_exit_fails_at_the_same_level(user_box):
    baseline = user_box.json("verify", *ONLINE)
    [(worse, text)] = changes_since(user_box, baseline, *ONLINE, "--allow=example.org:22", status=1)
    assert worse and "has appeared (host: example.org:22)" in text


def test_an_exit_that_loses_its_rules_fails(user_box):
    baseline = user_box.json("verify", *ONLINE)
    baseline["exits"][0]["ruled"] = True
    [(worse, text)] = changes_since(user_box, baseline, *ONLINE, status=1)
    assert worse and "has lost its rules" in text


def test_narrowing_an_open_network_to_one_host_passes(user_box):
    baseline = user_box.json("verify", "--target", only("L1:3/L3:3/L5:4"))
    changes = changes_since(user_box, baseline, *ONLINE, status=0)
    assert any("example.com" in text for _, text in changes)


def test_a_dash_counts_as_zero(user_box):
    report = user_box.json("verify")
    assert len(changes_since(user_box, with_levels(report, L2=None, L6=0), status=0)) == 2
    [(worse, text)] = changes_since(user_box, with_levels(report, L6=1), status=1)
    assert worse and text.startswith("L6 actions dropped from 1 to -")


def test_a_baseline_does_not_excuse_a_missed_target(user_box):
    path = save(user_box, "baseline.json", user_box.json("verify", "--read", "~"))
    assert "NOT MET" in printed(user_box, "verify", "--read", "~", "--baseline", path, status=1)


def test_a_refusal_is_no_baseline(user_box):
    path = save(user_box, "baseline.json", user_box.json("verify", "--target", "L1:4"))
    result = user_box.astbox("verify", "--baseline", path)
    assert result.returncode == 2 and "never measured" in result.stderr


def test_what_is_not_a_report_is_bad_input(user_box):
    report = user_box.json("verify")

    def with_layer(**fields):
        layers = {**report["layers"], "L1": {**report["layers"]["L1"], **fields}}
        return json.dumps({**report, "layers": layers})

    for content, says in [
        ("", "is empty"),
        ("{\n\x1b[2J", "r.json:2:"),
        ("[" * 100_000, "depth"),
        (" " * (4 << 20) + "{}", "4 MiB"),
        ('{"schema": 1, "schema": 1}', "duplicate"),
        ("[]", "not a report"),
        (json.dumps(user_box.json("plan")), "not a report"),
        (json.dumps({**report, "schema": 2}), "its schema is 2"),
        (json.dumps({**report, "layers": {}}), "layers.L1 has no strength"),
        (json.dumps({**report, "exits": {}}), "exits must be a list"),
        (with_layer(strength="3"), "layers.L1: strength must be"),
        (with_layer(strength=2**32 + 3), "layers.L1: strength must be"),
        (with_layer(granularity=4), "from 0 to 3"),
        (with_layer(strength=4), "but its layers say L1:4"),
        (with_layer(checks=[{}] * 257), "more than 256"),
    ]:
        path = user_box.write("r.json", content)
        for words in (["verify", "--baseline"], ["compare"]):
            result = user_box.astbox(*words, path)
            assert (result.returncode, result.stdout) == (2, ""), says
            assert says in result.stderr and "\x1b" not in result.stderr


@pytest.mark.parametrize(
    ("path", "says"),
    [("missing", "No such file"), (".", "directory"), ("fifo", "empty"), ("/dev/zero", "4 MiB")],
)
def test_what_is_not_a_file_is_refused_without_waiting(user_box, path, says):
    os.mkfifo(user_box.workspace / "fifo")
    result = user_box.astbox("verify", "--baseline", path)
    assert result.returncode == 2 and says in result.stderr
