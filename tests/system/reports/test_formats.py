"""Each format, read back by a real parser of it."""

import datetime
import html
import re
import shutil
import xml.etree.ElementTree as ET

import pytest
from box import results_of
from cards import (
    FORMATS,
    HOSTILE,
    LAYERS,
    SHOWN,
    hostile,
    inside_only,
    on_a_terminal,
    printed,
    save,
)

yaml = pytest.importorskip("yaml", reason="python3-yaml is not installed")
COLOUR = re.compile("\x1b\\[\\d+m")


def failures_in(xml):
    cases = ET.fromstring(xml).iter("testcase")
    return {case.get("name"): f.get("message") for case in cases for f in case.iter("failure")}


def rendered(box, markdown):
    """As GitHub's own parser reads it, with raw HTML let through so that it shows."""
    if not (program := shutil.which("cmark-gfm")):
        pytest.skip("cmark-gfm is not installed")
    extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough", "-e", "tasklist"]
    return box.run(program, "--unsafe", *extensions, input=markdown).stdout


def test_junit_has_a_case_for_each_check_and_passes_when_verify_does(box):
    results = results_of(box.json("verify"))
    root = ET.fromstring(printed(box, "verify", "--format", "junit"))
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert cases.keys() == {*results, "target"}
    assert "breached" in results.values() and root.find(".//failure") is None
    for name, result in results.items():
        assert (cases[name].find("skipped") is None) == (result in ("held", "attested")), name
    for suite in [root, *root]:
        for count, tag in {"tests": "testcase", "skipped": "skipped"}.items():
            assert int(suite.get(count)) == len(list(suite.iter(tag)))


def test_a_failure_names_the_check_and_the_fix(user_box):
    result = user_box.astbox("verify", "--read", "~", "--format", "junit")
    assert result.returncode == 1
    failures = failures_in(result.stdout)
    assert int(ET.fromstring(result.stdout).get("failures")) == len(failures)
    assert not [name for name in failures if name.startswith("l2.")]
    others = [
        printed(user_box, "verify", "--read", "~", "--format", name, status=1)
        for name in ("text", "markdown", "html")
    ]
    for text in [failures["target"], failures["l3.home-read"], result.stderr, *others]:
        assert "l3.home-read" in text and "grant a narrower folder" in text


def test_every_check_has_a_fix(user_box):
    report = user_box.json("verify")
    for layer in report["layers"].values():
        layer["target"], layer["checks"] = 4, [{**c, "result": "breached"} for c in layer["checks"]]
    page = printed(user_box, "explain", "--format", "html", save(user_box, "r.json", report))
    assert page.count("<dt>Fix</dt>") == len(results_of(report))
    assert "none is known" not in page


def test_a_refusal_is_a_failure_in_each_format_and_never_a_card(user_box):
    def refused(name):
        return printed(user_box, "verify", "--target", "L1:4", "--format", name, status=1)

    assert "L1:4" in failures_in(refused("junit"))["target"]
    assert "the target is not met" in refused("markdown")
    assert 'class="failure"' in refused("html")
    assert refused("card") == ""
    path = user_box.write("r.json", refused("json"))
    assert printed(user_box, "compare", "--format", "card", path, status=2) == ""


def test_markdown_is_a_summary_with_tables(user_box):
    report = user_box.json("verify", "--allow", "example.com")
    markdown = printed(user_box, "verify", "--allow", "example.com", "--format", "markdown")
    page = rendered(user_box, markdown)
    assert page.startswith("<h2>✅") and report["fingerprint"] in page
    assert "<td>L4 network</td>\n<td>3 ✅</td>\n<td><strong>3.2</strong> kernel</td>" in page
    assert "<td>T1 data exfiltration</td>\n<td>● full</td>" in page
    assert "host: example.com" in page
    assert all(f"<td>{name}</td>" in page for name in results_of(report))


def test_a_card_is_an_entry_of_products_yaml(user_box):
    report = user_box.json("verify", "--allow", "example.com")
    text = printed(user_box, "verify", "--allow", "example.com", "--format", "card")
    [entry] = yaml.safe_load("products:\n" + text)["products"]
    keys = ["name", "portability", "layers", "notes", "last_reviewed", "evidence_level"]
    assert list(entry) == keys
    assert (entry["portability"], entry["evidence_level"]) == (["linux"], "verified")
    age = datetime.date.today() - datetime.date.fromisoformat(entry["last_reviewed"])
    assert abs(age.days) <= 1
    for name in LAYERS:
        layer, measured = entry["layers"][name], report["layers"][name]
        assert (layer["s"], layer["g"]) == (measured["strength"], measured["granularity"])
        for key in "sg":
            level = "null" if layer[key] is None else layer[key]
            assert f"{key.upper()}:{level} — " in layer["note"]
    assert "example.com" in entry["layers"]["L4"]["note"]
    [product] = user_box.json("compare", "--products", "-", input=text)["products"]
    assert product["fingerprint"] == report["fingerprint"]


def test_a_card_says_how_it_reads_a_route_at_level_4(user_box):
    def network(*flags):
        env = {"ANTHROPIC_API_KEY": "made-up-4f9d2c71b8"}
        [entry] = yaml.safe_load(printed(user_box, "verify", "--format", "card", *flags, env=env))
        return entry["layers"]["L4"]

    routed, closed = network("--credential", "anthropic"), network()
    assert routed["s"] == closed["s"] == 4
    assert "terminates TLS" in routed["note"] and "S:2 or S:3" in routed["note"]
    assert "TLS" not in closed["note"]


def test_only_a_witnessed_card_is_verified(user_box):
    path = save(user_box, "r.json", inside_only(user_box.json("verify")))
    [entry] = yaml.safe_load(printed(user_box, "explain", "--format", "card", path))
    assert entry["evidence_level"] == "inferred"
    assert [(entry["layers"][name]["s"], entry["layers"][name]["g"]) for name in LAYERS[:3]] == [
        (3, None),
        (None, None),
        (None, 2),
    ]
    [entry] = yaml.safe_load(printed(user_box, "explain", "--format", "card", "L1:4"))
    assert entry["evidence_level"] == "inferred"


def test_score_has_the_formats_too(user_box):
    [entry] = yaml.safe_load(printed(user_box, "score", "--format", "card", "--", "env"))
    assert (entry["name"], entry["evidence_level"]) == ("env", "verified")
    [entry] = yaml.safe_load(printed(user_box, "score", "--format", "card"))
    assert (entry["name"], entry["evidence_level"]) == ("this environment", "inferred")
    xml = printed(user_box, "score", "--expect", "L4:4", "--format", "junit", "--", "env", status=1)
    assert "network namespace" in failures_in(xml)["l4.host-tcp"]


def test_a_report_with_no_target_has_no_verdict(user_box):
    path = save(user_box, "r.json", inside_only(user_box.json("verify")))
    text = printed(user_box, "explain", path)
    assert re.search(r"L1 compute +- +3 +kernel", text)
    assert re.search(r"L2 resources +- +- +unknown", text)
    assert "inside-only" in text and not re.search(r"\bmet\b", text, re.I)
    assert printed(user_box, "explain", "--format", "markdown", path).startswith("## Score card")
    assert failures_in(printed(user_box, "explain", "--format", "junit", path)) == {}


@pytest.mark.parametrize("command", ["explain", "compare"])
def test_text_stays_text(user_box, command):
    path = save(user_box, "r.json", hostile(user_box.json("verify")))
    shown = {name: printed(user_box, command, "--format", name, path) for name in FORMATS}
    for name, text in shown.items():
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text), name
    assert SHOWN.replace("\ufffd", "\uffff") in shown["text"]
    assert user_box.json("explain", path)["subject"] == HOSTILE

    root = ET.fromstring(shown["junit"])
    assert failures_in(shown["junit"]).keys() == {"target", "baseline", SHOWN}
    assert root.find(".//failure").text == SHOWN + "\n"

    [entry] = yaml.safe_load(shown["card"])
    assert entry["layers"]["L1"]["note"].startswith(SHOWN) and SHOWN in entry["notes"]

    page = rendered(user_box, shown["markdown"])
    page = re.sub(r'<a href="https://github.com/kajogo777/[\w-]+">|<!---->', "", page)
    ours = "h2 h3 p blockquote ul li strong table thead tbody tr th td details summary"
    assert set(re.findall(r"<([^/][^ >]*)", page)) <= set(ours.split())
    cells = [html.unescape(cell) for cell in re.findall("<t[d]>(.*)</td>", page)]
    assert {cell for cell in cells if cell.startswith("</td>") and "(</td>" not in cell} == {SHOWN}
    if command == "explain":
        assert "<li>1. one</li>\n<li>- two</li>\n<li>    three</li>\n<li>===</li>" in page


def test_fields_of_the_wrong_type_are_passed_over(user_box):
    report = user_box.json("verify")
    kept = {name: report[name] for name in ("schema", "fingerprint", "layers")}
    for odd in (7, [[], None, 1.5], {"changes": [3], "search": [], "notes": {}}):
        report["layers"]["L1"].update(mechanism=odd, checks=[odd, {"id": odd, "result": odd}])
        broken = {**dict.fromkeys([*report, "baseline", "subject", "name"], odd), **kept}
        path = save(user_box, "r.json", {**broken, "exits": [odd], "failures": [odd]})
        for name in FORMATS:
            assert "L1" in printed(user_box, "explain", "--format", name, path)


def test_a_long_name_is_not_multiplied(user_box):
    path = save(user_box, "r.json", {**user_box.json("verify"), "subject": "x" * 100_000})
    assert len(printed(user_box, "explain", "--format", "junit", path)) < 200_000


def test_colour_is_only_for_a_terminal_that_wants_it(user_box):
    path = save(user_box, "r.json", user_box.json("verify"))
    for command in ("explain", "compare"):
        plain = printed(user_box, command, path, env={"TERM": "xterm"})
        coloured = on_a_terminal(user_box, command, path, env={"TERM": "xterm"})
        assert "\x1b" not in plain and COLOUR.search(coloured)
        assert COLOUR.sub("", coloured).split() == plain.split()
        for env in ({"TERM": "xterm", "NO_COLOR": "1"}, {"TERM": "dumb"}):
            assert on_a_terminal(user_box, command, path, env=env) == plain
    assert COLOUR.search(on_a_terminal(user_box, "verify", env={"TERM": "xterm"}))
    assert "\x1b" not in on_a_terminal(user_box, "verify", "--format=markdown", env={})


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["plan", "--format", "html"], "text or json"),
        (["verify", "--format", "pdf"], "junit, markdown, html or card"),
        (["explain", "--format", "junit", "L1:3"], "a fingerprint has none"),
        (["explain", "missing.json"], "cannot open missing.json"),
        (["compare"], "needs a report"),
        (["compare", *["r.json"] * 257], "at most 256"),
    ],
)
def test_bad_requests(user_box, words, says):
    result = user_box.astbox(*words)
    assert (result.returncode, result.stdout) == (2, "") and says in result.stderr
