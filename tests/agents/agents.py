"""How each agent is given a task with no terminal, and how its model has it edit and run things."""

import shutil
from dataclasses import dataclass

import pytest
from models import Completions, Contents, Messages, Responses

APIS = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"]


def need(box, *programs):
    if missing := [it for it in programs if not shutil.which(it, path=box.env["PATH"])]:
        pytest.skip(f"scripts/test-agents could not install {', '.join(missing)}")


@dataclass
class Edit:
    path: str  # absolute
    old: str
    new: str


class Agent:
    """A step of a task is an Edit or a shell command."""

    git = "git"

    def task(self, prompt, steps):
        """Returns the model that takes the steps, the agent's arguments, and its input."""
        calls = [
            call
            for step in steps
            for call in (self.edit(step) if isinstance(step, Edit) else [self.shell(step)])
        ]
        return self.model(*calls), [*self.arguments, prompt], ""


class Claude(Agent):
    name, model, key = "claude", Messages, "ANTHROPIC_API_KEY"
    arguments = ("--dangerously-skip-permissions", "--print")

    def resuming(self, arguments):
        return ["--continue", *arguments]

    def shell(self, command):
        return "Bash", {"command": command}

    def edit(self, it):
        change = {"file_path": it.path, "old_string": it.old, "new_string": it.new}
        return [("Read", {"file_path": it.path}), ("Edit", change)]


class Codex(Agent):
    name, model, key = "codex", Responses, "OPENAI_API_KEY"
    arguments = ("exec",)

    def resuming(self, arguments):
        return ["exec", "resume", "--last", arguments[-1]]

    def shell(self, command):
        return "exec_command", {"cmd": command, "yield_time_ms": 30000}

    def edit(self, it):
        patch = f"*** Begin Patch\n*** Update File: {it.path}\n@@\n-{it.old}\n+{it.new}\n"
        return [self.shell(f"apply_patch <<'END'\n{patch}*** End Patch\nEND")]


class Gemini(Agent):
    name, model, key = "gemini", Contents, "GEMINI_API_KEY"
    git = "git -c core.hooksPath=.husky/_"  # It turns git's hooks off, in a sandbox or out of one.
    # Left to choose a model, it would first ask another one which.
    arguments = ("--yolo", "--model", "gemini-2.5-pro", "--prompt")

    def resuming(self, arguments):
        return ["--resume", "latest", *arguments]

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def edit(self, it):
        change = {"file_path": it.path, "old_string": it.old, "new_string": it.new}
        return [("replace", {"instruction": "Change it.", **change})]


class Opencode(Agent):
    name, model, key = "opencode", Messages, "ANTHROPIC_API_KEY"
    arguments = ("run",)

    def resuming(self, arguments):
        return ["run", "--continue", arguments[-1]]

    def shell(self, command):
        return "bash", {"command": command, "description": "Takes the next step"}

    def edit(self, it):
        change = {"filePath": it.path, "oldString": it.old, "newString": it.new}
        return [("read", {"filePath": it.path}), ("edit", change)]


class Aider(Agent):
    """Its model edits, but only its user runs commands."""

    name, key = "aider", "OPENAI_API_KEY"

    def resuming(self, arguments):
        return ["--restore-chat-history", *arguments]

    def task(self, prompt, steps):
        replies, lines = [], []
        for step in steps:
            if isinstance(step, Edit):
                block = f"<<<<<<< SEARCH\n{step.old}\n=======\n{step.new}\n>>>>>>> REPLACE"
                replies.append(f"{step.path}\n```\n{block}\n```\n")
                lines += [f"/add {step.path}", prompt]
            else:
                lines.append(f"/run {step}")
        return (
            Completions(*replies),
            ["--yes-always", "--no-fancy-input"],
            "\n".join([*lines, prompt, ""]),
        )


AGENTS = [Claude(), Codex(), Gemini(), Opencode(), Aider()]
