"""Runs `astbox agent` with a shell in place of the agent's program."""

import json

KEYS = {"ANTHROPIC_API_KEY": "made-up-1", "OPENAI_API_KEY": "made-up-2"}


def install(box, name):
    """The program runs its last argument as a script."""
    script = '#!/bin/sh\nfor last; do :; done\nexec sh -ec "$last" - "$@"\n'
    box.write(box.home / "bin" / name, script, 0o755)
    box.env |= {"PATH": f"{box.home}/bin:{box.env['PATH']}", **KEYS}


def agent(box, script, *flags, name="claude", **options):
    install(box, name)
    result = box.astbox("agent", "-q", *flags, name, script, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def reported(box, script, *flags, **options):
    agent(box, script, "--report", box.top / "report.json", *flags, **options)
    return json.loads((box.top / "report.json").read_text())
