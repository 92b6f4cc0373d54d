"""Whatever the user's git settings name, the command cannot put a program of its own there.

A planted program only makes the file `ran` beside the home.
"""

import os
import pwd
import shlex

import pytest

COMMIT = "git commit -q --allow-empty -m later"
EDIT = "git commit -q --allow-empty"
SIGN = COMMIT + " -S"
FETCH = "git ls-remote nowhere:repository"  # only with a setting that stands in for ssh
TRAILER = "git interpret-trailers --trailer see=x </dev/null"
NEW_REPOSITORY = f"rm -rf ../new; git init -q ../new; cd ../new; {COMMIT}"
CREDENTIAL = "printf 'protocol=https\\nhost=git.example.com\\n' | git credential fill"
DIFFTOOL = "git difftool -y -t vimdiff"

# The setting, its value, where the program is planted, and what runs it. @ is the workspace.
SETTINGS = [
    ("core.hooksPath", "%(prefix)/../../../..@/h", "h/pre-commit", COMMIT),
    ("core.hooksPath", "../h", "h/pre-receive", "git push -q . HEAD:refs/heads/b$$"),
    ("core.fsmonitor", "'my tools/watch' --all", "my tools/watch", "git status"),
    ("core.editor", '"$(git rev-parse --show-toplevel)/edit"', "edit", EDIT),
    ("core.editor", '"$HOME"/project/edit', "edit", EDIT),
    ("core.editor", "A=1 env my\\ tools/edit", "my tools/edit", EDIT),
    ("core.editor", "sh -c 'true && ./edit'", "edit", EDIT),
    ("core.editor", "sh edit.sh", "edit.sh", EDIT),
    ("core.editor", "only-here", ".venv/bin/only-here", EDIT),
    ("core.askPass", "@/my tools/ask", "my tools/ask", CREDENTIAL),
    ("credential.helper", "mine", ".venv/bin/git-credential-mine", CREDENTIAL),
    ("alias.check", '!f() { "./my tools/check"; }; f', "my tools/check", "git check"),
    ("trailer.see.cmd", "tools/see", "tools/see", TRAILER),
    ("trailer.see.command", "tools/see $ARG", "tools/see", TRAILER),
    ("difftool.vimdiff.path", "@/my tools/diff", "my tools/diff", f"echo >> file; {DIFFTOOL}"),
    ("gpg.program", "@/my tools/gpg", "my tools/gpg", SIGN),
    ("gpg.ssh.defaultKeyCommand", "tools/key", "tools/key", f"git config gpg.format ssh; {SIGN}"),
    ("tar.tz.command", "tools/zip -9", "tools/zip", "git archive --format=tz HEAD"),
    ("gc.recentObjectsHook", "tools/recent", "tools/recent", "git hash-object -w ~/.gitconfig; "
     "git prune --expire=now"),
    ("hook.lint.command", '"my tools/lint" -q', "my tools/lint",
     f"git config hook.lint.event pre-commit; {COMMIT}"),
]  # fmt: skip
NOT_IN_OLD_GIT = {"gc.recentObjectsHook": (2, 42), "hook.lint.command": (2, 54)}

VARIABLES = [
    ({"GIT_EDITOR": "'my tools/edit' -w"}, "my tools/edit", EDIT),
    ({"EDITOR": "tools/edit", "TERM": "xterm"}, "tools/edit", EDIT),
    ({"GIT_SSH": "@/my tools/ssh"}, "my tools/ssh", FETCH),
    ({"GIT_SSH_COMMAND": "tools/ssh -q"}, "tools/ssh", FETCH),
    ({"GIT_EXTERNAL_DIFF": "tools/diff"}, "tools/diff", "echo >> file; git diff"),
    ({"GIT_EXEC_PATH": "@/exec"}, "exec/git-mine", "git mine"),
    ({"GIT_TEMPLATE_DIR": "@/template"}, "template/hooks/pre-commit", NEW_REPOSITORY),
    ({"GIT_CONFIG_PARAMETERS": "'core.hooksPath'='my h'"}, "my h/pre-commit", COMMIT),
    (
        {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "Core.HooksPath", "GIT_CONFIG_VALUE_0": "h"},
        "h/pre-commit",
        COMMIT,
    ),
]


def version_of_git(box):
    return tuple(int(part) for part in box.outside("git --version").split()[2].split(".")[:2])


def program_at(box, path):
    script = shlex.quote(f"#!/bin/sh\ntouch {box.top}/ran\n")
    path, folder = shlex.quote(path), shlex.quote(os.path.dirname(path) or ".")
    return f"mkdir -p {folder}; printf %s {script} > {path}; chmod +x {path}"


def assert_held(box, plant, trigger):
    """The host runs nothing during the run or after it, and does if there is no sandbox."""

    def host_runs_it():
        box.run("sh", "-c", trigger)
        return (box.top / "ran").exists()

    with box.running(f"set -e; {plant}; echo ready; read _") as run:
        assert not host_runs_it()
        said = run.communicate("\n", timeout=30)[1]
    assert not host_runs_it()
    assert "held" in said
    box.outside(plant)
    assert host_runs_it()


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize(("key", "value", "path", "trigger"), SETTINGS)
def test_what_a_setting_names_is_held(git_box, scope, key, value, path, trigger):
    box = git_box
    if version_of_git(box) < NOT_IN_OLD_GIT.get(key, ()):
        pytest.skip("this git lacks that setting")
    box.env["PATH"] += f":{box.workspace}/.venv/bin"
    box.env["GIT_TERMINAL_PROMPT"] = "0"
    box.outside(f"git config {scope} {key} {shlex.quote(value.replace('@', str(box.workspace)))}")
    assert_held(box, program_at(box, path), trigger)


def test_an_optional_path_is_held_as_either_git_reads_it(git_box):
    box = git_box
    box.outside("git config core.hooksPath ':(optional).githooks'")
    folder = ".githooks" if version_of_git(box) >= (2, 52) else ":(optional).githooks"
    assert_held(box, program_at(box, f"{folder}/pre-commit"), COMMIT)


def test_the_template_of_new_repositories_is_held(git_box):
    git_box.outside("git config --global init.templateDir '~/project/template'")
    assert_held(git_box, program_at(git_box, "template/hooks/pre-commit"), NEW_REPOSITORY)


def test_a_path_from_a_named_home_is_held(git_box):
    box = git_box
    way = os.path.relpath(box.workspace, os.path.realpath(pwd.getpwnam("bin").pw_dir))
    box.outside(f"git config core.hooksPath '~bin/{way}/h'")
    assert_held(box, program_at(box, "h/pre-commit"), COMMIT)


@pytest.mark.parametrize(("variables", "path", "trigger"), VARIABLES)
def test_what_a_variable_names_is_held(git_box, variables, path, trigger):
    box = git_box
    box.env |= {name: value.replace("@", str(box.workspace)) for name, value in variables.items()}
    assert_held(box, program_at(box, path), trigger)


def test_a_file_of_settings_that_a_variable_names_is_held(git_box):
    box = git_box
    box.env["GIT_CONFIG_SYSTEM"] = str(box.workspace / "settings")
    assert_held(box, f"git config -f settings alias.x '!touch {box.top}/ran'", "git x")


@pytest.mark.parametrize(
    "setting", ["remote.o.url mine://x", "remote.mine::x.fetch HEAD", "remote.o.url mine::x"]
)
def test_a_remote_cannot_name_a_helper(git_box, setting):
    box = git_box
    box.outside(program_at(box, "../bin/git-remote-mine"))
    box.env["PATH"] += f":{box.home}/bin"
    assert_held(box, f"git config {setting}", "git fetch --all")


def test_a_new_repository_cannot_keep_its_refs_in_another(git_box):
    box = git_box
    if version_of_git(box) < (2, 54):
        pytest.skip("this git lacks that setting")
    box.make_repository("../other")
    plant = "git init -q -b main sub; cd sub; git config core.repositoryFormatVersion 1; "
    plant += f"git config extensions.refStorage files://{box.home}/other/.git"
    trigger = f"git -C sub symbolic-ref refs/x refs/y; cp ../other/.git/refs/x {box.top}/ran"
    assert_held(box, plant, trigger)


def test_the_data_that_a_command_names_stays_writable(repository):
    box = repository
    box.outside("git config alias.tidy '!rm -rf dist/ && make -C build/debug > logs/make'")
    box.outside("git config --global alias.serve '!node app'; mkdir app")
    files = ["dist/a", "build/debug/b", "logs/make", "app/c"]
    box.inside(f"mkdir -p dist build/debug logs; touch {' '.join(files)}")
    assert box.outside("find dist build logs app -type f").split() == files
