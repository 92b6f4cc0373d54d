"""The lint's rules of structure each catch what they are meant to."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "scripts/check_structure.py"


def faults_in(top, files):
    for name, code in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(code)
    done = subprocess.run(
        [sys.executable, CHECK, *files], cwd=top, capture_output=True, text=True, check=False
    )
    assert (done.returncode != 0) == bool(done.stderr)
    return done.stderr


def including(header):
    return f'#include "{header}"\n'


@pytest.mark.parametrize(
    ("good", "bad", "code"),
    [
        ("launcher/confine", "common", including("launcher/core/spec.h")),
        ("launcher/backend", "launcher/modules/git", including("launcher/confine/steps.h")),
        ("launcher/engine", "launcher/modules/git", including("launcher/backend/local.h")),
        (
            "launcher/modules/git",
            "launcher/modules/tty",
            including("launcher/modules/secrets/secrets.h"),
        ),
        ("launcher/modules/git", "launcher/engine", including("launcher/modules/git/state.h")),
        ("launcher/engine", "launcher/cli", including("launcher/engine/state.h")),
        ("programs/scan", "launcher/modules/git", including("programs/git/index.h")),
        ("programs/git", "programs/git/protocol", including("programs/git/index.h")),
        ("launcher/modules/git", "programs/git", including("launcher/core/view.h")),
        ("launcher/backend", "launcher/engine", "pid_t init;"),
        ("launcher/backend", "launcher/modules/git", 'format("/proc/%d/root", id);'),
        ("launcher/confine", "programs/git", "fork();"),
        ("launcher/cli", "launcher/engine", 'say("it");'),
    ],
)
def test_code_is_allowed_in_one_place_and_not_in_another(tmp_path, good, bad, code):
    assert faults_in(tmp_path, {f"{good}/a.c": code}) == ""
    assert f"{bad}/a.c may not" in faults_in(tmp_path, {f"{bad}/a.c": code})


def test_only_the_loop_waits(tmp_path):
    assert (
        faults_in(tmp_path, {"common/loop.c": "poll(0, 0, 0);", "common/a.c": "/* poll() */"}) == ""
    )
    assert "common/loop.h" in faults_in(tmp_path, {"common/a.c": "poll(0, 0, 0);"})


def test_a_cycle_is_found_within_one_part(tmp_path):
    files = {"launcher/core/a.c": including("launcher/core/state/b.h")}
    assert faults_in(tmp_path, files) == ""
    files["launcher/core/state/b.c"] = including("launcher/core/a.h")
    assert "include each other" in faults_in(tmp_path, files)


def test_few_files_may_read_the_mechanisms(tmp_path):
    files = {f"launcher/core/{number}.c": "plan->builds[0];" for number in range(15)}
    assert faults_in(tmp_path, files) == ""
    assert "too many" in faults_in(tmp_path, {**files, "launcher/core/a.c": "plan.builds[0];"})
