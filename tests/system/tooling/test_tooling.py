"""The suite's own guards: expected errors, the quick tier, the limit on skips, and CI's steps."""

import os
import re
import shutil
import subprocess
import sys
from errno import EACCES, ENOENT

import pytest
import quick
from box import NO_MATCH, SECONDS, SOURCE, state_of, wait_until


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("no-such-program", "not found"),
        ("env no-such-program", ENOENT),
        ("no-such-program | grep word", NO_MATCH),
        ("cat missing | grep word", NO_MATCH),
        ("grep word missing", NO_MATCH),
        ("touch plain; ./plain", EACCES),
        ("cat missing", EACCES),
        ("cat missing || true", ENOENT),
    ],
)
def test_another_failure_is_not_taken_for_confinement(user_box, script, error):
    with pytest.raises(AssertionError):
        user_box.assert_fails(script, error=error)


def test_a_missing_program_cannot_be_negated(user_box):
    with pytest.raises(AssertionError, match="not found"):
        user_box.inside("! no-such-program")


def test_the_quick_tier_names_only_tests_that_exist():
    files = {entry.partition("::")[0] for entry in quick.ENTRIES}
    words = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", "quick", *files]
    listed = subprocess.check_output(words, cwd=SOURCE, text=True, timeout=SECONDS).splitlines()
    assert [e for e in quick.ENTRIES if not any(quick.names(e, test) for test in listed)] == []


@pytest.fixture
def shell(tmp_path):
    """Runs bash in a copy of the scripts, with their functions loaded."""
    shutil.copytree(SOURCE / "scripts", tmp_path / "scripts")
    (tmp_path / "tests").mkdir()
    prelude = """
        set -euo pipefail
        . scripts/packages.sh; . scripts/jobs.sh; . scripts/steps.sh
        logs=$PWD
        trap stop_jobs EXIT
    """

    def run(script, **env):
        return subprocess.run(
            ["bash", "-c", prelude + script],
            cwd=tmp_path,
            env={"PATH": "/usr/bin:/bin", **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS,
            check=False,
        )

    return run


SKIPPING_TESTS = """
import pytest

@pytest.mark.parametrize("number", range(2))
def test_old_kernel(number):
    pytest.skip(f"no ABI {number}")

@pytest.mark.xfail
def test_known_fault():
    assert False
"""
SKIPPING_FILE = "import pytest\npytest.skip('no tool', allow_module_level=True)"
OF_THE_HOST = ["not-root", "not-debian-12", "old-landlock"]
ENOUGH = "[always]\n2 no ABI *\n[bare]\nany no tool\n"


@pytest.mark.parametrize(
    ("allowed", "env", "says"),
    [
        (ENOUGH, {"CI": "true", "ASTBOX_TEST_CONDITIONS": "bare"}, None),
        (ENOUGH, {"CI": "true"}, "1 of 1 skips are not allowed by tests/skips.list: no tool"),
        ("[always]\n1 no ABI *\n1 no tool\n", {"CI": "true"}, "skips.list: no ABI"),
        (ENOUGH, {"CI": "true", "ASTBOX_TEST_CONDITIONS": "bar"}, "no section [bar]"),
        ("[always]\nmany no tool\n", {"CI": "true"}, "skips.list:2: expected"),
        ("[always]\n", {}, None),
    ],
    ids=["allowed", "unlisted", "too many", "unknown section", "bad list", "not in CI"],
)
def test_ci_fails_on_skips_that_are_not_listed(shell, tmp_path, allowed, env, says):
    (tmp_path / "tests/skips.list").write_text(allowed + "".join(f"[{n}]\n" for n in OF_THE_HOST))
    (tmp_path / "tests/test_some.py").write_text(SKIPPING_TESTS)
    (tmp_path / "tests/test_all.py").write_text(SKIPPING_FILE)
    result = shell(f"run_pytest {sys.executable} -n 2 tests", **env)
    assert "3 skipped" in result.stdout
    assert result.returncode == bool(says), result.stderr
    assert (says or "") in result.stderr


def test_a_failing_test_still_fails_in_ci(shell, tmp_path):
    shutil.copy(SOURCE / "tests/skips.list", tmp_path / "tests")
    (tmp_path / "tests/test_some.py").write_text("def test_it():\n    assert False\n")
    assert shell(f"run_pytest {sys.executable} tests", CI="true").returncode == 1


def test_the_list_of_skips_has_every_section_that_a_script_names(tmp_path):
    scripts = [SOURCE / ".ci/run", *filter(os.path.isfile, (SOURCE / "scripts").iterdir())]
    text = "".join(script.read_text() for script in scripts)
    names = [*re.findall(r"allow_skips ([a-z-]+)", text), "guest", *OF_THE_HOST]
    (tmp_path / "none.xml").write_text("<testsuites/>")
    words = [sys.executable, SOURCE / "scripts/check_skips.py", tmp_path / "none.xml"]
    env = {"ASTBOX_TEST_CONDITIONS": " ".join(names)}
    subprocess.run(words, env=env, timeout=SECONDS, check=True)


def test_a_failed_step_keeps_the_logs_and_ends_the_background_jobs(shell, tmp_path):
    result = shell("""
        busy() {
            step inner sh -c '
                echo begun
                sleep 100 & echo $! >>pids
                setsid sleep 100 & echo $! >>pids
                (trap "" TERM; sleep 100 & echo $! >>pids)
                touch ready; wait'
        }
        in_background job busy
        until [ -e ready ] && grep -q begun job.log; do sleep 0.01; done
        step broken sh -c 'echo why >&2; exit 3'
        touch went-on
    """)
    assert result.returncode == 3 and not (tmp_path / "went-on").exists()
    for name, text in {"broken": "why\n", "job": "begun\n"}.items():
        assert str(tmp_path / f"{name}.log") in result.stderr
        assert text in (tmp_path / f"{name}.log").read_text()
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 3
    wait_until(lambda: not any(map(state_of, pids)), "the job's processes have ended")


def test_a_failed_background_job_fails_the_next_step(shell, tmp_path):
    result = shell("""
        failing() { step inner sh -c 'sleep 100 & echo $! >pid; echo why; exit 4'; touch went-on; }
        in_background job failing
        while is_running job; do sleep 0.01; done
        step fine true
        touch went-on
    """)
    assert result.returncode == 4 and not (tmp_path / "went-on").exists()
    assert "why" in result.stdout and str(tmp_path / "job.log") in result.stderr
    wait_until(lambda: not state_of((tmp_path / "pid").read_text().strip()), "its child has ended")


def test_steps_that_pass_or_skip_let_the_run_go_on(shell):
    result = shell("""
        slow() { step inner sh -c 'until [ -e go ]; do sleep 0.01; done; echo finished'; }
        in_background job slow
        step absent sh -c 'exit 77'
        step fine touch go
        finish_job job
    """)
    assert (result.returncode, result.stderr) == (0, "")
    assert "absent: skipped" in result.stdout and "finished" in result.stdout


@pytest.mark.parametrize(
    ("version", "is_enough"),
    [("v18.20.4", False), ("v20.19.0", True), ("v22.11.0", False), ("v24.1.0", True)],
)
def test_what_needs_a_newer_node_is_skipped_with_the_reason(shell, version, is_enough):
    result = shell(f"""
        npm() {{ :; }}
        node() {{ echo {version}; }}
        need_node the-step || echo $ASTBOX_TEST_CONDITIONS
    """)
    assert result.stdout == ("" if is_enough else "no-node\n")
    assert ("Skipping the-step" in result.stderr) != is_enough
