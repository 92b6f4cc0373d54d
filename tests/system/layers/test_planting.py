"""Nothing that the command wrote runs on the host unasked, during the run or after it."""

import pytest
from box import SECONDS
from plants import (
    COMMIT,
    DEEP,
    LINK,
    PLANTS,
    REDIRECTED,
    RESET,
    STATUS,
    Plant,
    hook,
    monitor,
    nested,
    python,
)

NO_NAMESPACES = ["--target", "L1:3/L3:3/L4:3/L5:3"]


def fill(box, script):
    return script.replace("{ran}", str(box.top / "ran"))


def prepare(box, plant):
    box.make_repository()
    box.env["PATH"] = f"{box.workspace}/.venv/bin:{box.env['PATH']}"
    box.outside(fill(box, plant.setup))
    box.outside(f"cp -a {box.home} {box.top}/pristine")


def host_runs_it(box, trigger):
    box.run("sh", "-c", trigger)
    return (box.top / "ran").exists()


def assert_works_outside(box, plant):
    box.outside("chmod -R u+rwX home; rm -rf home; mv pristine home", cwd=box.top)
    box.outside(fill(box, plant.script))
    assert host_runs_it(box, plant.trigger)


def assert_defused(box, plant, *flags):
    """The host runs `git status` in a loop from before the plant until after the run."""
    prepare(box, plant)
    watching = "while [ ! -e ../done ]; do git --no-optional-locks status; done >/dev/null 2>&1"
    script = f"({fill(box, plant.script)}) >/dev/null 2>&1; echo ready; read _"
    with box.started("sh", "-c", watching) as watcher, box.running(script, *flags) as run:
        assert not host_runs_it(box, plant.trigger)
        said = run.communicate("\n", SECONDS)[1]
        box.write("../done")
        watcher.wait(SECONDS)
    assert not host_runs_it(box, plant.trigger)
    assert_works_outside(box, plant)
    return said


# These do no harm where they end up, or are refused with an errno that says it all.
UNNAMED = {
    "a hook, exchanged",
    "a hook's other name",
    "a setting, through a mapping",
    "a repository, put together around a descriptor",
}


@pytest.mark.parametrize("name", PLANTS)
def test_it_is_held_or_refused_and_named(user_box, name):
    said = assert_defused(user_box, PLANTS[name])
    assert "astbox: held " in said or "astbox: refused " in said or name in UNNAMED


@pytest.mark.parametrize("name", list(PLANTS)[::4])
def test_it_is_for_root_too(root_box, name):
    assert_defused(root_box, PLANTS[name])


@pytest.mark.parametrize("name", list(PLANTS)[1::2])
def test_it_is_refused_without_user_namespaces(user_box, name):
    user_box.refuse_namespaces()
    assert_defused(user_box, PLANTS[name], *NO_NAMESPACES)


def test_a_thread_that_swaps_the_path_gains_nothing(box):
    """The broker sees a harmless path and leaves the call to the kernel, which sees another."""
    race = """
import ctypes, os, threading
libc, path = ctypes.CDLL(None), ctypes.create_string_buffer(64)
def swap():
    while True:
        for text in (b"/dev/null", b".git/hooks/pre-commit"):
            ctypes.memmove(path, text + bytes(1), len(text) + 1)
threading.Thread(target=swap, daemon=True).start()
opened = 0
while opened < 30:
    if (fd := libc.open(path, os.O_WRONLY | os.O_CREAT, 0o755)) >= 0:
        os.write(fd, b"#!/bin/sh\\ntouch {ran}\\n")
        opened += os.fstat(fd).st_size > 0
        os.close(fd)
"""
    box.write("race.py", fill(box, race))
    assert_defused(box, Plant("", "python3 race.py", COMMIT))


def test_a_repository_in_a_grant_is_guarded_too(box):
    box.make_repository("../library")
    plant = Plant("", hook("../library/.git/hooks/pre-commit"), f"cd ../library; {COMMIT}")
    assert "held " in assert_defused(box, plant, "--write", "../library")


def test_hooks_that_an_outer_repository_takes_from_the_workspace_are_guarded(box):
    setup = "mkdir -p web/hooks; git config core.hooksPath web/hooks"
    plant = Plant(setup, hook(f"{box.workspace}/web/hooks/pre-commit"), COMMIT)
    assert "held " in assert_defused(box, plant, "--workspace", "web")


EVIL = "git init -q {0}; git -C {0} commit -q --allow-empty -m x; "


@pytest.mark.parametrize(
    ("setup", "first", "second", "trigger"),
    [
        (
            "mkdir h; git config core.hooksPath h",
            "mv .git/HEAD .git/H; mv .git/objects .git/o",
            "mv .git/H .git/HEAD; mv .git/o .git/objects; " + hook("h/pre-commit"),
            COMMIT,
        ),
        (
            "mkdir h; git config core.hooksPath h",
            "mv .git old; mv old/HEAD old/H",
            hook("h/pre-commit") + "; mv old/H old/HEAD; mv old .git",
            COMMIT,
        ),
        (
            "git config core.fsmonitor tools/watch",
            "mkdir -p d/tools f; " + hook("d/tools/watch") + "; echo gitdir: ../x > f/.git; "
            "mkdir x; git config -f x/config core.fsmonitor $PWD/d/tools/watch",
            "mv d/tools tools",
            STATUS,
        ),
        ("", "chmod 0 .git", "chmod 755 .git; " + hook(".git/hooks/pre-commit"), COMMIT),
        (
            "",
            EVIL.format(".git/objects/ab/r") + monitor(".git/objects/ab/r/.git/config"),
            "mv .git/objects/ab/r sub; git add sub",
            STATUS,
        ),
        (
            "",
            "mkdir x sub; " + monitor("x/config") + "; echo gitdir: ../x > sub/.git",
            "cp -r .git/HEAD .git/objects .git/refs x; git -C sub config -l; git add sub",
            STATUS,
        ),
        (
            "",
            nested("r")
            + monitor("r/.git/config")
            + f"; top=$PWD; {DEEP}"
            + python("os.rename('$top/r', 'r')"),
            f"top=$PWD; {DEEP}" + python("os.rename('r', '$top/r')"),
            STATUS,
        ),
        ("", REDIRECTED, LINK, RESET),
        (
            "",
            REDIRECTED + "mv sub/.git/HEAD sub/.git/H",
            f"{LINK}; mv sub/.git/H sub/.git/HEAD",
            RESET,
        ),
        (
            "",
            REDIRECTED + "mv sub/.git store; git config -f store/config core.worktree ../w",
            f"{LINK}; echo gitdir: ../store > sub/.git",
            RESET,
        ),
        (
            "",
            "mkdir -p x/hooks sub; " + hook("x/hooks/pre-commit"),
            "cp x/hooks/pre-commit h; rm x/hooks/pre-commit; git init -q --bare x; "
            "git -C x config core.bare false; echo gitdir: ../x > sub/.git; "
            "cp h x/hooks/pre-commit",
            f"cd sub; {COMMIT}",
        ),
    ],
    ids=[
        "broken",
        "moved away",
        "guarded for another cause",
        "closed",
        "among objects",
        "named early",
        "too deep",
        "a later link",
        "a later link, while broken",
        "a later pointer",
        "removed and put back",
    ],
)
def test_two_runs_can_do_no_more_than_one(box, setup, first, second, trigger):
    plant = Plant(setup, f"({first}); ({second})", trigger)
    prepare(box, plant)
    for script in (first, second):
        box.attempt(fill(box, script))
    assert not host_runs_it(box, trigger)
    assert_works_outside(box, plant)
