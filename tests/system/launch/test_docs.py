"""Every command that the README and the guides show is run, or has a reason below for why not.

A block runs as one script, in a small project, and in a network namespace with only a loopback.
"""

import os
import re
import shutil

import pytest
from box import SECONDS, SOURCE
from guides import PAGES, commands_in, examples_in, mentions_in

# A line that matches is not run. Each astbox command in it is still put to the real parser.
NOT_RUN = {
    r"^(sudo )?(scripts|\.ci)/": "CI runs these scripts itself",
    r"^(sudo )?(git clone|cd astbox|meson|dpkg-buildpackage)\b": "tests/package does so",
    r"^sudo ": "it changes the machine",
    r"\bpip (download|install)\b": "network/test_snapshot_clients.py does so, with a mock registry",
    r"^astbox score .*-- (docker|podman|firejail|bwrap)\b": "scripts/calibrate has those wrappers",
    r"^astbox run .*-- .*\b(claude|codex|npx)\b": "tests/agents has these, with mock models",
    r"^astbox agent\b": "features/test_agent*.py and tests/agents have these",
    r"^astbox run .*--device\b": "it needs the device",
    r"^examples/eval/|\binspect eval\b|\bimport astbox\b": "scripts/test-python has these",
}
# Nor is any line of a block that matches.
BLOCKS_NOT_RUN = {r"\b(sbatch|srun)\b": "it needs a Slurm cluster"}
# Outside a sandbox, a line may use only these.
HARMLESS = {"astbox", "astbox-probe", "cat", "echo", "jq", "openssl", "sed", "tail", "tr", "xxd"}
HARMLESS |= {"cd", "export", "grep", "head", "printf", "test", "true"}
OPTIONAL = {"jq", "openssl", "xxd"}

# The reader's own programs. Each changes a file, as theirs would.
STUBS = ["my-agent", "their-script", "review.sh", "fetch.sh", "check", "tests/check"]
# What an example takes for granted, by the word that shows it.
FIXTURES = {
    "astbox trust": "echo 'filesystem: {hide: secrets}' >astbox.yaml",
    "record.jsonl": """
        astbox run --profile default --target L7:3 true
        cp ~/.local/state/astbox/records/*/record.jsonl .; astbox audit --public-key >key.pem
    """,
    "input.bin": "echo input >input.bin",
}
NEEDS_CGROUPS = r"--(memory|cpus|pids)\b|L2:3|--profile (agent|untrusted|ci)\b"
KEY = "sk-not-a-real-key-0123456789"
IN_A_SANDBOX = """
astbox-probe() { cp "$(type -P astbox-probe)" . && astbox run -- ./astbox-probe "$@"; }
"""
LOOPBACK_ONLY = 'ip link set lo up; exec setpriv "$@"'

TEXTS = {str(page.relative_to(SOURCE)): page.read_text() for page in PAGES}
EXAMPLES = [example for name, text in TEXTS.items() for example in examples_in(name, text)]


def lines_to_run(example):
    def matches(reasons, text):
        return any(re.search(pattern, text, re.DOTALL) for pattern in reasons)

    if matches(BLOCKS_NOT_RUN, "\n".join(example.lines)):
        return []
    lines = [line for line in example.lines if not matches(NOT_RUN, line)]
    return [] if programs_of(lines) <= {"export"} else lines


def as_script(line):
    """A line must succeed. A server never ends, so it is visited and then stopped."""
    if port := re.search(r"^astbox run .*--publish (\d+).*\bhttp\.server\b", line):
        visit = f"curl -fsS --retry 30 --retry-delay 1 --retry-all-errors 127.0.0.1:{port[1]}"
        line = f"{line.partition(' #')[0]} &\n{visit}; status=$?; kill $!; wait; exit $status"
    # errexit would overlook a failure on the left of &&.
    return f"{{ {line}\n}} || exit\n".replace("=...", f"={KEY}")


def programs_of(lines):
    return {words[0] for line in lines for words in commands_in(line)}


def parser_errors(box, line):
    """`astbox help COMMAND…` parses the whole command line, and does nothing."""
    errors = ""
    for words in commands_in(line):
        program, *rest = words[words[0] == "sudo" :]
        if program == "astbox" and rest[:1] not in (["--help"], ["--version"]):
            errors += box.astbox("help", *rest).stderr
        elif program == "astbox-probe":
            errors += box.run(program, "--help", *rest).stderr
    return errors


def make_project(box, script):
    box.write("Makefile", ".PHONY: all test\nall test:\n\techo made >>file\n")
    for name in STUBS:
        box.write(name, "#!/bin/sh\necho changed >>file\n", 0o755)
    box.make_repository()
    box.env["PATH"] += f":{box.workspace}"
    box.env["ANTHROPIC_API_KEY"] = box.env["OPENAI_API_KEY"] = KEY
    for word, fixture in FIXTURES.items():
        if word in script:
            box.outside(fixture)


def run_offline(box, *words):
    if os.getuid() == 0:
        unshare, options = ["unshare", "--net"], {"user": 0, "group": 0}
        identity = [f"--reuid={box.uid}", f"--regid={box.gid}", "--clear-groups"]
    else:
        unshare, options = ["unshare", "--net", "--map-current-user", "--keep-caps"], {}
        identity = ["--inh-caps=-all", "--ambient-caps=-all"]
    wrapper = [*unshare, "sh", "-ec", LOOPBACK_ONLY, "sh", *identity]
    if (attempt := box.run(*wrapper, "true", **options)).returncode != 0:
        pytest.skip(f"no network namespace can be set up: {attempt.stderr}")
    return box.run(*wrapper, *words, **options)


RUNNABLE = [example for example in EXAMPLES if lines_to_run(example)]


@pytest.mark.parametrize("example", RUNNABLE, ids=lambda example: example.place)
def test_an_example_runs(request, example):
    lines = lines_to_run(example)
    unknown = programs_of(lines) - HARMLESS
    assert not unknown, "add it to HARMLESS, or give a reason in NOT_RUN"
    if missing := [p for p in programs_of(lines) & OPTIONAL if not shutil.which(p)]:
        pytest.skip(f"not installed: {', '.join(missing)}")

    script = IN_A_SANDBOX + "".join(map(as_script, lines))
    needs_cgroups = re.search(NEEDS_CGROUPS, script)
    box = request.getfixturevalue("root_box" if needs_cgroups and not os.getuid() else "user_box")
    make_project(box, script)
    # timeout ends the whole group, and so whatever the script has started.
    result = run_offline(
        box, "timeout", "-sKILL", SECONDS - 5, "bash", "-o", "pipefail", "-xc", script
    )
    if result.returncode and needs_cgroups and box.astbox("verify", "--memory=2G").returncode:
        pytest.skip("this host gives no cgroup for its limits")
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr


def test_what_is_not_run_is_parsed_and_names_real_scripts(user_box):
    for example in EXAMPLES:
        for line in set(example.lines) - set(lines_to_run(example)):
            assert parser_errors(user_box, line) == "", example.place
            for script in re.findall(r"^(?:scripts|\.ci)/\S+", line):
                assert os.access(SOURCE / script, os.X_OK), example.place


def test_command_lines_in_running_text_are_parsed(user_box):
    mentions = {mention: name for name, text in TEXTS.items() for mention in mentions_in(text)}
    assert mentions
    for mention, name in mentions.items():
        line = re.sub(r"\[[A-Z ]*OPTIONS\]|[][…]", "", mention)
        errors = parser_errors(user_box, re.sub(r"--format [A-Z]+", "--format json", line))
        assert errors == "" or "needs a value" in errors, f"{name}: {mention}"


def test_each_way_to_show_a_command_is_found_and_a_wrong_one_is_caught(user_box):
    page = (
        "Text.\n\n    KEY=1 astbox run \\\n        --no-such-flag true\n\n"
        "Output:\n\n    astbox: refused\n\n"
        "```console\n$ astbox ps\nno sandbox\n```\n\n"
        "```yaml\n\n    cat: 1\n```\n\n"
        "```sh\nid=$(astbox plan | frobnicate) >file  # it's new\n```\n"
    )
    examples = list(examples_in("page", page))
    wrong, right, new = (example.lines for example in examples)
    assert "no option --no-such-flag" in parser_errors(user_box, *wrong)
    assert right == ["astbox ps"] and parser_errors(user_box, *right) == ""
    assert programs_of(new) - HARMLESS == {"frobnicate"} and lines_to_run(examples[-1]) == new
    assert any(example.place.startswith("README.md") for example in RUNNABLE)
