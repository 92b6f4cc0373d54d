"""What a released astbox stored still opens. If this fails, fix astbox and not the fixture."""

import hashlib
import json
import os
from pathlib import Path

import pytest
from box import NO_MATCH
from staged import apply, changes_of
from state_fixture import FILES, PACKAGE, PACKAGE_URL, unpack

FIXTURES = sorted(Path(__file__).parent.glob("*.json"))
AS_SAVED = ["--timeout", "1m", "--allow", "example.com:443"]


@pytest.fixture(params=FIXTURES, ids=lambda path: path.stem)
def old(request, box):
    unpack(request.param, box)
    return box


def said(box, *words, status=0):
    result = box.astbox(*words)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def text_of(box, path):
    return (box.workspace / path).read_text()


def test_a_staged_run_is_shown(old):
    assert "staged" in said(old, "diff", "--list")
    changes = changes_of(old, "staged")
    assert {path: change["change"] for path, change in changes.items()} == {
        **dict.fromkeys([".vscode", ".vscode/tasks.json", "link", "new", "new/added"], "added"),
        **dict.fromkeys(["edited", "script"], "modified"),
        **dict.fromkeys(["deleted", "replaced/before"], "deleted"),
        "replaced/after": "added",
    }
    assert not any(change["conflict"] for change in changes.values())
    assert "-original\n+edited\n" in said(old, "diff", "last")


def test_a_staged_run_is_applied(old):
    apply(old)
    landed = [text_of(old, path) for path in ("edited", "new/added", "replaced/after", ".env")]
    assert landed == ["edited\n", "added\n", "after\n", FILES[".env"]]
    assert os.readlink(old.workspace / "link") == "edited"
    assert (old.workspace / "script").stat().st_mode & 0o777 == 0o755
    assert not {"deleted", "replaced/before", ".vscode/tasks.json"} & set(old.files())
    apply(old, "--protected", "staged")
    assert text_of(old, ".vscode/tasks.json") == "{}\n"


def test_a_staged_run_does_not_overwrite_the_hosts_edit_and_is_discarded(old):
    old.write("edited", "the host's\n")
    assert "edited" in said(old, "apply", "staged", status=1)
    said(old, "discard", "staged")
    assert (text_of(old, "edited"), text_of(old, "deleted")) == ("the host's\n", FILES["deleted"])
    assert not list(old.state.glob("staged/*/changes"))


def test_a_record_is_read_and_its_seal_is_checked(old):
    assert "/bin/echo recorded" in said(old, "log", "recorded")
    said(old, "audit", "recorded")
    [record] = old.state.glob("records/*/record.jsonl")
    said(old, "audit", "--key", old.home / "key.pub", record)
    record.write_text(record.read_text().replace('"exit_code":0', '"exit_code":1'))
    said(old, "audit", "recorded", status=1)


def test_the_key_goes_on_sealing_and_an_old_record_is_pruned(old):
    assert said(old, "audit", "--public-key") == (old.home / "key.pub").read_text()
    [record] = old.state.glob("records/*/record.jsonl")
    old.inside("true", "--target", "L7:3", "--name", "later")
    said(old, "audit", "--key", old.home / "key.pub", "later")
    said(old, "prune", "recorded")
    assert not record.exists()


def test_a_home_is_used_and_removed(old):
    assert "work" in said(old, "home", "list")
    assert old.inside("cat ~/notes ~/.cache/link", "--home", "work") == "kept\nkept\n"
    said(old, "home", "rm", "work")
    assert not (old.state / "homes/work").exists()


@pytest.mark.parametrize("name", ["packages", "imported"])
def test_a_snapshot_and_its_archive_are_replayed(old, name):
    if name == "imported":
        said(old, "snapshot", "rm", "packages")
        said(old, "snapshot", "import", old.home / "packages.archive", name)
    said(old, "snapshot", "verify", name)
    [entry] = old.json("snapshot", "show", name)["entries"]
    assert entry["sha256"] == hashlib.sha256(PACKAGE.encode()).hexdigest()
    assert old.inside(f"curl -fsS {PACKAGE_URL}", "--snapshot", name) == PACKAGE


def test_a_report_is_a_baseline(old):
    flags = ["verify", "--baseline", old.home / "report.json"]
    assert "were not compared; save a new one" in said(old, *flags, *AS_SAVED)
    assert "example.org" in said(old, *flags, *AS_SAVED, "--allow", "example.org", status=1)
    assert "limit on time was 1m" in said(old, *flags, "--timeout", "2m", status=1)


def test_a_report_and_an_incident_are_shown(old):
    [incident] = old.state.glob("incidents/*/report.json")
    for path in (old.home / "report.json", incident):
        fingerprint = json.loads(path.read_text())["fingerprint"]
        assert old.json("explain", path)["fingerprint"] == fingerprint
        assert path.stem in said(old, "compare", path)


def test_a_killed_run_is_recovered_and_earlier_evidence_stays(old):
    assert ".bashrc" in old.attempt("true").stderr
    assert ".bashrc" not in old.files() and not list(old.state.glob("runs/*"))
    kept = {path.read_text() for path in old.state.glob("quarantine/*/*")}
    assert kept == {"planted\n", "left\n"}
    assert list(old.state.glob("incidents/*/report.json"))


def test_a_remembered_mask_still_holds(old):
    """Nothing else says that this file is a secret, since the link to it has gone."""
    old.assert_stopped("grep link linked", error=NO_MATCH)
    for path in old.state.glob("masks/*"):
        path.unlink()
    old.inside("grep link linked")
