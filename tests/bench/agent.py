#!/usr/bin/env python3
"""Time `astbox agent` beside each bare agent. Run `scripts/test-agents --install-only` first.

Exits with 1 if it adds 100 ms or more to a start.
"""

import os
import shutil
import statistics
import sys
from pathlib import Path

from harness import machine, option_parser, time_in_turns
from report import Row, rounded
from workspaces import SOURCE, project

sys.path += [str(SOURCE / "tests/agents"), str(SOURCE / "tests/system/network")]

from isolation import is_isolated, leave_the_network
from models import Messages
from upstreams import SECRET, Server

MOST_ADDED_MS = 100
STARTS = [
    *([name, "--version"] for name in ["claude", "codex", "gemini", "opencode", "aider"]),
    ["claude", "--print", "hello"],
]
HEADING = """\
| Command | With `astbox agent` | Bare | Ratio (95% interval) | Added |
|---|---|---|---|---|"""


def prepare(env, api):
    """A user with keys, instructions and skills, whose gateway is API."""
    prefix = os.environ.get("ASTBOX_TEST_AGENTS", f"/var/tmp/astbox-test-agents-{os.getuid()}")
    env["PATH"] = f"{prefix}/bin:{env['PATH']}:{Path(shutil.which('node')).parent}"
    env |= dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], SECRET)
    env["ANTHROPIC_BASE_URL"] = f"http://{api.address}"
    env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"  # as the profile has it
    files = {".claude/CLAUDE.md": "Be brief.\n", ".claude/settings.json": "{}\n"}
    files |= {f".claude/skills/skill{number}/SKILL.md": "Do it.\n" for number in range(10)}
    for name, text in files.items():
        path = Path(env["HOME"], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def compare(options, words, env):
    """Prints a row, and returns the median of the differences in each round."""
    bare = [shutil.which(words[0], path=env["PATH"]), *words[1:]]
    commands = {"ours": [options.astbox, "agent", *words], "bare": bare}
    times = time_in_turns(options.rounds, commands, env, warm_up=2)
    added = statistics.median(a - b for a, b in zip(times["ours"], times["bare"], strict=True))
    figures = Row("", "", None).measured(times["ours"], times["bare"], "ms").figures
    print(f"| `{' '.join(words)}` | {' | '.join(figures)} | {rounded(added)} ms |", flush=True)
    return added


def main():
    options = option_parser(__doc__, rounds=30).parse_args()
    leave_the_network()
    if not is_isolated():
        return "this user cannot make a network namespace"
    with project() as (_, env), Server(Messages()) as api:
        prepare(env, api)
        print(f"{machine()}, medians of {options.rounds} starts\n\n{HEADING}")
        return int(max(compare(options, words, env) for words in STARTS) >= MOST_ADDED_MS)


if __name__ == "__main__":
    sys.exit(main())
