"""Profiles as people save them, and the schema that editors check them with."""

import json
import re

import jsonschema
import pytest
import yaml
from box import SOURCE

SCHEMA = json.loads((SOURCE / "profiles/profile.schema.json").read_text())
PLAIN = """\
# Café
target: L1:3/L3:3/L4:3/L5:4
limits:
  disk: 2G
  time: 90
network:
  allow: [example.com]
"""


def plan_of(box, content):
    box.write(box.top / "profile.yaml", content)
    return box.astbox("plan", "--format", "json", "-p", box.top / "profile.yaml")


def is_valid(text):
    return jsonschema.Draft202012Validator(SCHEMA).is_valid(yaml.safe_load(text))


SAME = {
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "a byte-order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "no last newline": PLAIN.rstrip(),
    "document marks": f"---\n{PLAIN}...\n",
    "2g": PLAIN.replace("2G", "2g"),
    "2GiB": PLAIN.replace("2G", "2GiB"),
    "2 GB": PLAIN.replace("2G", "2 GB"),
    "an exponent": PLAIN.replace("2G", "2.147483648e+9").replace("90", "9000E-02"),
    "1m30s": PLAIN.replace("90", "1m30s"),
    "a single value": PLAIN.replace("[example.com]", "example.com"),
    "empty sections": PLAIN + "env:\nfilesystem: {}\ncredentials: []\nactions:\nrespond:\n",
    "JSON": json.dumps({"$schema": "profile.schema.json", **yaml.safe_load(PLAIN)}, indent="\t"),
}


@pytest.mark.parametrize("name", SAME)
def test_another_way_to_save_it_gives_the_same_plan(user_box, name):
    plain, other = plan_of(user_box, PLAIN), plan_of(user_box, SAME[name])
    assert (plain.returncode, other.stdout) == (0, plain.stdout), other.stderr
    assert name == "JSON" or is_valid(SAME[name])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("value", ["\U0001f600 \U0010ffff\u00e9", "\\\U00010000", r"\ud83d\ude00"])
def test_json_escapes_are_read(user_box, value, encoding):
    text = json.dumps({"env": {"set": {"A": value}}})
    profile = user_box.write(user_box.top / "profile.json", text.encode(encoding))
    assert user_box.inside("printenv A", "--profile", profile) == f"{value}\n"


def test_what_only_looks_like_an_escape_is_text(user_box):
    profile = user_box.write(user_box.top / "p.yaml", r"""{"env": {set: {A: '\ud83d\ude00'}}}""")
    assert user_box.inside("printenv A", "--profile", profile) == "\\ud83d\\ude00\n"


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (PLAIN.encode("latin-1"), "profile.yaml:1: .*save the file as UTF-8"),
        (PLAIN.encode("utf-16-le"), "save the file as UTF-8"),
        (PLAIN.encode("utf-32"), "save the file as UTF-8"),
        (PLAIN.replace("  disk", "\tdisk"), "profile.yaml:4: .*tab"),
        (PLAIN.replace("2G", "2,5G"), "profile.yaml:4: .*2,5G"),
        ('{\n"description": "\\ud83d"}', "profile.yaml:2: .*escape"),
        (f"```yaml\n{PLAIN}```\n", "profile.yaml:1: .*code fence"),
        (PLAIN.replace("time: ", "time:\u00a0"), "profile.yaml:5: .*no-break space"),
        ('// by hand\n{\n"version": 1}', "profile.yaml:1: a comment starts with '#'"),
        ("", "profile.yaml: the profile is empty"),
    ],
    ids=[
        "Latin-1",
        "UTF-16 with no mark",
        "UTF-32",
        "a tab",
        "a decimal comma",
        "half a pair",
        "a code fence",
        "a no-break space",
        "a comment in JSON",
        "nothing",
    ],
)
def test_what_cannot_be_read_is_named(user_box, content, says):
    result = plan_of(user_box, content)
    assert result.returncode == 2 and re.search(says, result.stderr), result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "limit: {}",
        "limits: {memory: [1G]}",
        "network: [example.com]",
        "version: 2",
        "actions: [{allow: {path: /}}]",
        "respond: {when: decoy, do: panic}",
        "credentials: [{name: a, upstrem: b}]",
    ],
)
def test_the_schema_refuses_what_astbox_does(user_box, text):
    assert plan_of(user_box, text).returncode == 2
    assert not is_valid(text)


def test_the_schema_takes_every_profile_that_is_shipped_or_shown():
    texts = [path.read_text() for path in SOURCE.glob("profiles/*.yaml")]
    texts += [f"credentials:\n{path.read_text()}" for path in SOURCE.glob("policies/*/*.yaml")]
    for page in SOURCE.glob("docs/*.md"):
        blocks = re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        texts += [each for each in blocks if re.match(r"(#.*\n)*(\w*)", each)[2] in KEYS[""]]
    assert len(texts) > 15
    assert [text for text in texts if not is_valid(text)] == []


DEFINED = SCHEMA["$defs"]
KEYS = {
    "": SCHEMA["properties"],
    **{
        f"{name}: ": section["properties"]
        for name, section in SCHEMA["properties"].items()
        if "properties" in section
    },
    "credentials: ": DEFINED["credential"]["else"]["properties"],
    "respond: ": DEFINED["tripwire"]["properties"],
    "actions:\n  deny: ": DEFINED["rule"]["properties"],
}


@pytest.mark.parametrize("start", KEYS)
def test_astbox_knows_every_key_of_the_schema(user_box, start):
    keys = ", ".join(f"{key}: null" for key in KEYS[start] if key != "command")
    assert "unknown key 'zzz'" in plan_of(user_box, f"{start}{{{keys}, zzz: 1}}").stderr


def test_the_schema_knows_every_key(user_box):
    names = json.loads(user_box.astbox("--reference").stdout)["profile_keys"]
    assert {name.partition(".")[0] for name in names} == set(KEYS[""])
    for section in {name.partition(".")[0] for name in names if "." in name}:
        known = {name.partition(".")[2] for name in names if name.startswith(f"{section}.")}
        assert known == set(SCHEMA["properties"][section]["properties"])
