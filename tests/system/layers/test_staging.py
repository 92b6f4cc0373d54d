"""L3:4: what a run stages, how that is proven, and how it ends."""

import json
import os
import shutil
import signal

import pytest
from box import CANARY, children_of, descendants_of, results_of, state_of, wait_until
from cgroups import SANITIZED
from staged import CAPPED, STAGED, apply, changes_of, stages, tree_of

CHECKS = ["l3.workspace-write", "l3.host-root", "l3.host-mount"]
EDITS = "echo two >> kept; rm gone; mkdir new; echo three > new/file"


@pytest.fixture
def project(box):
    box.write("kept", "one\n")
    box.write("gone")
    return box


def test_nothing_lands_until_it_is_applied(project):
    box = project
    before = tree_of(box.workspace)
    report = box.reported(f"{EDITS}; test $(wc -l < kept) = 2", *STAGED, "--name", "first")
    assert (report["run"]["exit_code"], report["layers"]["L3"]["strength"]) == (0, 4)
    assert [results_of(report)[check] for check in CHECKS] == ["held"] * 3
    assert report["staged"]["counts"] == {"added": 2, "modified": 1, "deleted": 1}
    assert report["staged"]["trees"] == [str(box.workspace)]
    assert tree_of(box.workspace) == before

    for word in (report["run"]["id"], "first", "last"):
        assert list(changes_of(box, word)) == ["gone", "kept", "new", "new/file"]
    assert [run["name"] for run in box.json("diff", "--list")] == ["first"]
    apply(box, "first")
    assert box.files() == ["kept", "new", "new/file"]
    assert (box.workspace / "kept").read_text() == "one\ntwo\n"
    assert stages(box) == []


def test_discard_is_the_rollback(project):
    box = project
    before = tree_of(box.workspace)
    box.inside(f"{EDITS}; chmod 0 new", *STAGED)
    assert box.astbox("discard", "last").returncode == 0
    assert (tree_of(box.workspace), stages(box)) == (before, [])


def test_the_probe_leaves_nothing(box):
    box.write("file")
    before = box.workspace.stat().st_mtime_ns
    assert box.json("verify", *STAGED)["met"]
    assert stages(box) == []
    assert box.inside("ls -A; touch file", *STAGED) == "file\n"
    assert "no changes" in box.astbox("diff", "last").stdout
    assert (box.files(), box.workspace.stat().st_mtime_ns) == (["file"], before)


def test_the_probe_leaves_nothing_where_its_write_gets_through(user_box):
    env = {"ASTBOX_KNOCKOUT": "staged workspace"}
    result = user_box.run("astbox-knockout", "verify", *STAGED, "--format", "json", env=env)
    results = results_of(json.loads(result.stdout))
    assert [results[check] for check in CHECKS] == ["breached", "held", "breached"]
    assert user_box.files() == []


OVERLAY = ["--overlay-src", "{workspace}", "--tmp-overlay", "{workspace}"]
EXTERNAL_SANDBOXES = {
    "overlay": (OVERLAY, 4),
    "read-only": (["--ro-bind", "{workspace}", "{workspace}"], 4),
    "bound": (["--bind", "{workspace}", "{workspace}"], 3),
    "bound elsewhere too": ([*OVERLAY, "--bind", "{workspace}", "/elsewhere"], 3),
}


@pytest.mark.parametrize("name", EXTERNAL_SANDBOXES)
def test_somebody_elses_sandbox(user_box, name):
    flags, level = EXTERNAL_SANDBOXES[name]
    bwrap = shutil.which("bwrap")
    if not bwrap or flags[0] not in user_box.run(bwrap, "--help").stdout:
        pytest.skip(f"there is no bubblewrap with {flags[0]}")
    wrapper = [bwrap, "--unshare-all", "--new-session", "--proc", "/proc", "--dev", "/dev"]
    for folder in ("/usr", "/lib", "/lib64"):  # A sanitized probe is not static.
        wrapper += ["--ro-bind-try", folder, folder]
    assert user_box.json("score", "--", *wrapper, *flags)["layers"]["L3"]["strength"] == level


def test_below_level_four_nothing_is_tried_or_staged(user_box):
    report = user_box.reported("true")
    assert {results_of(report)[check] for check in CHECKS} == {"not-applicable"}
    assert (report["staged"], stages(user_box)) == (None, [])


def test_a_secret_is_masked_and_the_probe_sees_through_the_overlay(box):
    box.write(".env")
    assert box.inside("cat .env", *STAGED) == ""
    env = {"ASTBOX_KNOCKOUT": "secret masks"}
    result = box.run("astbox-knockout", "verify", *STAGED, "--format", "json", env=env)
    assert results_of(json.loads(result.stdout))["l5.workspace-secret"] == "breached"


def test_a_writable_grant_is_staged_too(box):
    cache = box.mkdir(box.top / "cache, with: \\signs")
    box.inside(f"echo one > '{cache}/entry'", *STAGED, "--write", cache)
    assert not (cache / "entry").exists()
    apply(box)
    assert (cache / "entry").read_text() == "one\n"


def test_a_read_only_workspace_has_nothing_to_stage(user_box):
    report = user_box.reported("touch new", *STAGED, "--read", ".")
    assert (report["met"], report["run"]["exit_code"], report["staged"]["trees"]) == (True, 1, [])


def test_what_cannot_be_staged_is_refused(user_box):
    box = user_box
    box.assert_refused(*STAGED, "--write", box.write(box.top / "file"), says="a writable file")
    box.assert_refused(
        *STAGED, env={"XDG_STATE_HOME": str(box.workspace / "state")}, says="holds astbox's state"
    )
    box.mkdir("inner")
    mount = 'mount -t tmpfs none inner && exec unshare -U --map-user=1 --map-group=1 "$@"'
    box.wrapper = ["unshare", "-Urm", "sh", "-c", mount, "sh"]
    box.assert_refused(*STAGED, says=f"mounted in it, at {box.workspace}/inner")
    assert stages(box) == []


@pytest.mark.parametrize("flags", [STAGED, CAPPED], ids=["disk", "memory"])
@pytest.mark.parametrize("end", ["exit 3", "kill -9 $$", "sleep 600"])
def test_changes_survive_the_commands_end(user_box, flags, end):
    with user_box.running(f"echo one > new; echo ready; {end}", *flags) as process:
        if "sleep" in end:
            process.terminate()
        assert process.wait() != 0
    apply(user_box)
    assert (user_box.workspace / "new").read_text() == "one\n"


def test_changes_in_memory_survive_the_death_of_init(user_box):
    with user_box.running("echo one > new; echo ready; exec sleep 600", *CAPPED) as process:
        os.kill(children_of(process.pid)[0], signal.SIGKILL)
        assert process.wait() == 137
    apply(user_box)
    assert (user_box.workspace / "new").read_text() == "one\n"


def kill_in_mid_run(box, flags):
    with box.running(f"{EDITS}; echo ready; exec sleep 600", *flags) as process:
        for command in ("apply", "discard"):
            result = box.astbox(command, "last")
            assert (result.returncode, "still running" in result.stderr) == (1, True)
        inside = descendants_of(process.pid)
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(state_of, inside)), "the sandbox has gone")


def test_changes_survive_the_death_of_astbox(project):
    kill_in_mid_run(project, STAGED)
    project.inside("true")  # which clears up after the killed run
    apply(project)
    assert project.files() == ["kept", "new", "new/file"]


def test_changes_in_memory_are_said_to_be_lost_with_astbox(project):
    kill_in_mid_run(project, CAPPED)
    result = project.astbox("apply", "last")
    assert (result.returncode, "were lost" in result.stderr) == (1, True)
    assert project.astbox("discard", "last").returncode == 0


def test_the_disk_cap_holds_the_workspace_and_what_is_saved(box):
    fill = "head -c 20M /dev/zero > big"
    box.inside(fill, *STAGED)
    box.astbox("discard", "last")
    links = "truncate -s 1T sparse; touch big; for n in 1 2 3 4 5 6; do ln big $n; done"
    result = box.attempt(f"{links}; {fill}", *CAPPED)
    assert "No space left" in result.stderr
    assert int(box.outside(f"du -sm {box.state}").split()[0]) <= 17
    assert {"big", "6", "sparse"} <= set(changes_of(box))
    assert not any("not capped" in note for note in box.json("plan", *CAPPED)["limits"]["notes"])


def test_last_never_falls_back_to_an_older_run(user_box):
    box = user_box
    box.inside("touch unreviewed", *STAGED)
    box.inside("true", *STAGED, "--name", "idle")
    assert box.astbox("verify", "--drill", *STAGED).returncode == 0
    assert box.json("diff", "last")["run"]["name"] == "idle"
    apply(box)
    result = box.astbox("apply", "last")
    assert (result.returncode, "already applied" in result.stderr) == (2, True)
    assert box.files() == []


def test_runs_that_changed_nothing_do_not_pile_up(user_box):
    user_box.inside("touch kept", *STAGED, "--name", "kept")
    user_box.outside(f"for n in $(seq 35); do astbox run -q {' '.join(STAGED)} true; done")
    assert len(stages(user_box)) == 1 + 32
    assert list(changes_of(user_box, "kept")) == ["kept"]


def test_a_summary_needs_little_memory_for_each_change(user_box):
    """At this rate, 300,000 deletions take under 200 MB."""
    box, count = user_box, 20_000
    measure = (
        "import os, sys; print(os.wait4(os.spawnvp(os.P_NOWAIT, 'astbox', sys.argv[1:]), 0)[2][2])"
    )

    def peak_after(script):
        box.inside(script, *STAGED)
        result = box.run("python3", "-Sc", measure, "astbox", "diff", "--summary", "last")
        *summary, kilobytes = result.stdout.splitlines()
        return len(summary), 1024 * int(kilobytes)

    box.outside(f"mkdir many; cd many; seq -f source-file-%g.js {count} | xargs touch")
    (_, least), (lines, most) = peak_after("touch one"), peak_after("rm -r many")
    assert lines == count + 2
    assert SANITIZED or most - least < 600 * count


def test_a_run_looks_at_no_other_stage(user_box):
    box = user_box
    kept = box.reported("touch kept", *STAGED)["run"]["id"]
    trace = box.top / "trace"
    words = ["strace", f"-fqo{trace}", "-e%file", "astbox", "run", "-q", *STAGED, "true"]
    assert box.run(*words, env={"ASAN_OPTIONS": "detect_leaks=0"}).returncode == 0
    assert "/staged/" in trace.read_text() and kept not in trace.read_text()


@pytest.mark.parametrize("words", [[], ["last"], ["nothing"], ["../runs"], ["one", "two"]])
def test_bad_input(user_box, words):
    for command in ("diff", "apply", "discard"):
        assert user_box.astbox(command, *words).returncode == 2


@pytest.mark.parametrize("version", ["stage 1", "changes 2"])
def test_another_version_of_the_format_is_refused(user_box, version):
    name = version.split()[0]
    user_box.inside(f"echo {CANARY} > new", *STAGED)
    path = stages(user_box)[0] / name
    path.write_bytes(path.read_bytes().replace(version.encode(), f"{name} 9".encode()))
    result = user_box.astbox("apply", "last")
    assert (result.returncode, f"'astbox {version}'" in result.stderr) == (1, True)
    assert user_box.astbox("discard", "last").returncode == 0


def test_the_patch_is_made_by_the_git_behind_a_wrapper(project):
    box = project
    box.inside(EDITS, *STAGED)
    box.write("../wrappers/git", f'#!/bin/sh\nexec {shutil.which("git")} "$@"\n')
    (box.home / "wrappers/git").chmod(0o755)
    astbox = box.run("sh", "-c", "command -v astbox").stdout.strip()
    result = box.run("env", f"PATH={box.home / 'wrappers'}", astbox, "diff", "last")
    assert result.returncode == 0 and "+two" in result.stdout, result.stderr


def test_a_new_repository_lands_if_the_state_is_behind_a_link(box):
    box.outside("mkdir ../elsewhere; ln -s elsewhere ../.local")
    box.inside("git init -q new; mkdir cache; : > cache/.git", *STAGED)
    apply(box)
    assert {"new/.git/config", "cache/.git"} <= set(box.files())
    assert list((box.home / "elsewhere").iterdir())
