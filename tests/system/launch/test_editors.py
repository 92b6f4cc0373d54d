"""The command lines in the guide's settings for VS Code, started as it would start them."""

import json
import re

from box import CANARY, SOURCE

GUIDE = (SOURCE / "docs/editors.md").read_text()
SETTINGS = {
    key: value
    for block in re.findall(r"^```json\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)
    for key, value in json.loads(block).items()
}


def test_the_terminal_and_the_task_are_sandboxed(user_box):
    box = user_box
    script = f"cat {box.write(box.home / 'diary')} || echo unseen"
    box.write("Makefile", f"test:\n\t@{script}\n")
    assert box.outside("make -s test") == CANARY
    terminal = SETTINGS["terminal.integrated.profiles.linux"]["astbox"]
    assert box.run(terminal["path"], *terminal["args"], input=script).stdout == "unseen\n"
    (task,) = SETTINGS["tasks"]
    assert box.run(task["command"], *task["args"]).stdout == "unseen\n"


def test_the_wrapper_starts_a_bundled_agent_without_its_key(user_box):
    box = user_box
    wrapper = box.write(box.top / "wrapper", re.search(r"#!/bin/sh\n.*\n", GUIDE)[0], 0o755)
    agent = '#!/bin/sh\necho "$@"; cat; printenv ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN\n'
    words = [box.write(box.home / ".vscode/extensions/x/claude", agent, 0o755), "-p", "--verbose"]
    options = {"input": "{}\n", "env": {"ANTHROPIC_API_KEY": CANARY}}
    assert CANARY in box.run(*words, **options).stdout
    result = box.run(wrapper, *words, **options)
    assert result.stdout.startswith("-p --verbose\n{}\nastbox-placeholder"), result.stderr
    assert CANARY not in result.stdout
