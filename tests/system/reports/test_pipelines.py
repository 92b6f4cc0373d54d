"""The GitHub Action and the GitLab job: linted, and their scripts run as a runner would."""

import json
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from box import SOURCE, only
from cards import save, with_levels

yaml = pytest.importorskip("yaml", reason="python3-yaml is not installed")
ACTION = yaml.safe_load((SOURCE / "action.yml").read_text())
FILES = ["card.html", "junit.xml", "report.json", "summary.md"]


def copy_script(box):
    """To where any user can run it."""
    return box.write(
        box.top / "scripts/ci-verify", (SOURCE / "scripts/ci-verify").read_text(), 0o755
    )


def run_action(box, **given):
    """Runs the step that verifies, and returns its result, its outputs and the job's summary."""
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "verify"]
    inputs = {name: given.get(name, about["default"]) for name, about in ACTION["inputs"].items()}
    env = {k: inputs[re.fullmatch(r"\${{ inputs\.(.+) }}", v)[1]] for k, v in step["env"].items()}
    outputs, summary = box.write(box.top / "outputs", ""), box.write(box.top / "summary", "")
    paths = {
        "GITHUB_ACTION_PATH": copy_script(box).parents[1],
        "GITHUB_OUTPUT": outputs,
        "GITHUB_STEP_SUMMARY": summary,
        "RUNNER_TEMP": box.mkdir(box.top / "temp"),
    }
    env |= {name: str(path) for name, path in paths.items()}
    result = box.run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], env=env)
    pairs = [line.split("=", 1) for line in outputs.read_text().splitlines()]
    return result, dict(pairs), summary.read_text()


def test_actionlint_accepts_the_action_and_the_example(user_box):
    if not (actionlint := shutil.which("actionlint")):
        pytest.skip("actionlint is not installed")
    box = user_box
    actionlint = shutil.copy(actionlint, box.top)  # to where any user can run it
    box.make_repository()
    box.write("action.yml", (SOURCE / "action.yml").read_text())
    example = (
        (SOURCE / "examples/github-workflow.yml").read_text().replace("OWNER/astbox@COMMIT", "./")
    )
    box.write(".github/workflows/example.yml", example)
    # actionlint reads an action's metadata but not its steps, so those are made into a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: about["value"] for name, about in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    box.write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    result = box.run(actionlint)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr

    box.write(".github/workflows/example.yml", example.replace("baseline:", "base-line:"))
    assert 'input "base-line" is not defined' in box.run(actionlint).stdout


def test_the_action_passes_and_leaves_every_report(user_box):
    user_box.mkdir(user_box.top / "data sets")
    options = f"--allow example.com\n\n  --read {user_box.top}/data sets\n--env A=$(touch ran) *\n"
    result, outputs, summary = run_action(user_box, options=options)
    assert result.returncode == 0, result.stdout
    assert outputs.keys() == ACTION["outputs"].keys()
    assert outputs["fingerprint"] == "L1:3/L2:0/L3:3/L4:3/L5:4/L6:-/L7:-"
    assert sorted(path.name for path in Path(outputs["reports"]).iterdir()) == FILES
    assert summary.startswith("## ✅") and "example.com" in summary
    assert user_box.files() == []
    assert re.fullmatch(r"::stop-commands::(\S+)\nFingerprint.*\n::\1::\n", result.stdout, re.S)


def test_the_action_fails_with_the_reason_in_its_summary(user_box):
    baseline = save(user_box, "baseline.json", user_box.json("verify"))
    result, outputs, summary = run_action(
        user_box, target=only("L1:3/L3:3"), baseline=str(baseline)
    )
    assert result.returncode == 1
    assert "weaker than the baseline" in summary and "l4.host-tcp" in summary
    assert outputs["fingerprint"].startswith("L1:3/L2:0/L3:3/L4:0/")


def test_the_action_fails_on_bad_input_and_runs_none_of_it(user_box):
    result, _, summary = run_action(user_box, target='"; touch ran; "$(touch ran)')
    assert result.returncode == 2 and "is not a fingerprint" in result.stdout
    assert (summary, user_box.files()) == ("", [])


@pytest.mark.parametrize(("audit", "status"), [(None, 0), (2, 1)])
def test_the_gitlab_job(user_box, audit, status):
    job = yaml.safe_load((SOURCE / "examples/gitlab-ci.yml").read_text())["sandbox"]
    user_box.write(
        "sandbox-baseline.json", json.dumps(with_levels(user_box.json("verify"), L7=audit))
    )
    env = {"PATH": f"{copy_script(user_box).parent}:{user_box.env['PATH']}"}
    assert user_box.run("bash", "-ec", "\n".join(job["script"]), env=env).returncode == status
    junit = ET.parse(user_box.workspace / job["artifacts"]["reports"]["junit"]).getroot()
    assert (junit.get("failures") != "0") == bool(status)
