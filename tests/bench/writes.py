"""The rows of scripts/bench that time work in a writable workspace. Root also runs each as an
ordinary user, whose sandbox is built in another way."""

import contextlib
import functools
import io
import os
import select
import shutil
import subprocess
import tarfile
import time

import peers
from harness import (
    TARGET,
    TIMEOUT,
    Launch,
    Unavailable,
    milliseconds,
    output_of,
    take_turns,
    time_in_turns,
)
from report import Goal, Row
from workspaces import SMALL_TREE, copy_astbox, make_repository, scratch, source_tree

NOBODY = 65534
NPM_PROJECT = "express@4.21.2"  # with the tools of its developers, which are most of the files
NPM_FLAGS = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--logs-max=0"]
ARCHIVED_FILES = 8000


class Caller:
    """One user, with a throw-away folder and a copy of astbox that they can run."""

    def __init__(self, uid, top, env, astbox):
        self.uid, self.top, self.env = uid, top, env
        self.name = "as root" if uid == 0 else "as a user"
        self.outside = []
        if uid != os.getuid():
            env.pop("XDG_RUNTIME_DIR", None)
            self.outside = [peers.find("setpriv"), f"--reuid={uid}", f"--regid={uid}"]
            self.outside += ["--clear-groups"]
            astbox = shutil.copy(astbox, top)
        self.astbox = astbox

    def take_over_files(self):
        if self.uid != os.getuid():
            output_of(["chown", "-hR", f"{self.uid}:{self.uid}", self.top])

    def inside(self, *flags):
        return [*self.outside, self.astbox, "run", "-q", "--target", TARGET, *flags, "--"]

    def sides(self, *flags):
        return {"ours": self.inside(*flags), "theirs": self.outside}

    def make_repositories(self, trees):
        """TREES has the paths in each, by its name."""
        for name, paths in trees.items():
            make_repository(self.top / name, self.env, paths)
            (self.top / name / ".env").write_text("TOKEN=canary\n")
        self.take_over_files()
        time.sleep(1)  # As in make_repository, since a change of owner makes the index stale.
        for name in trees:
            output_of([*self.outside, "git", "status"], cwd=self.top / name, env=self.env)

    def row(self, work, goal, peer="no sandbox"):
        return Row(f"{work}, {self.name}", peer, goal)


def as_each_caller(measure):
    @functools.wraps(measure)
    def rows(options):
        for uid in [0, NOBODY] if os.getuid() == 0 else [os.getuid()]:
            with scratch() as (top, env):
                yield from measure(options, Caller(uid, top, env, options.astbox))

    return rows


class Builder:
    """One clean build in one shell, which is told a few targets at a time."""

    SHELL = "echo; while read -r targets; do ninja -C build $targets >/dev/null; echo; done"

    def __init__(self, caller, prefix, workspace, steps):
        env = caller.env
        output_of([*caller.outside, "ninja", "-C", "build", "clean"], cwd=workspace, env=env)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        words = [*prefix, "sh", "-ec", self.SHELL]
        self.start = lambda: subprocess.Popen(words, cwd=workspace, env=env, **pipes)
        self.steps, self.shell = list(steps), None

    def await_shell(self):
        if not (
            select.select([self.shell.stdout], [], [], TIMEOUT)[0] and self.shell.stdout.read(1)
        ):
            raise Unavailable("the build failed")

    def step(self):
        """Seconds for the next targets. The first step has the launch, the last the clean-up."""
        began = time.perf_counter()
        if not self.shell:
            self.shell = self.start()
            self.await_shell()
        self.shell.stdin.write(f"{self.steps.pop(0)}\n".encode())
        self.await_shell()
        if not self.steps:
            self.close()
        return time.perf_counter() - began

    def close(self):
        if self.shell:
            self.shell.stdin.close()
            self.shell.wait()


def build_steps(workspace, env, goal):
    """Object files, two for each core, and then the linking."""
    commands = output_of(["ninja", "-C", "build", "-t", "commands", goal], cwd=workspace, env=env)
    objects = [
        line.split(" -o ")[1].split()[0] for line in commands.splitlines() if " -MQ " in line
    ]
    size = 2 * os.cpu_count()
    return [*(" ".join(objects[at : at + size]) for at in range(0, len(objects), size)), goal]


@as_each_caller
def make(options, caller):
    """Two whole builds in a row differ by more than the goal. So the two go on side by side, and
    take turns several times a second."""
    prefixes = caller.sides()
    times = {name: [] for name in prefixes}
    copies = [caller.top / "one", caller.top / "two"]
    for copy in copies:
        copy_astbox(copy, caller.env)
    steps = build_steps(copies[0], caller.env, options.only)
    caller.take_over_files()
    for _ in range(options.builds):
        copies.reverse()
        with contextlib.ExitStack() as stack:
            turns = {}
            for (name, prefix), copy in zip(prefixes.items(), copies, strict=True):
                builder = Builder(caller, prefix, copy, steps)
                stack.callback(builder.close)
                turns[name] = builder.step
            for name, seconds in take_turns(len(steps), turns).items():
                times[name] += seconds
    row = caller.row("a clean build of this project", Goal(1.03))
    yield row.measured(times["ours"], times["theirs"], "s", lambda each: sum(each) / options.builds)


@as_each_caller
def status(options, caller):
    def own_time(prefix):
        script = "TIMEFORMAT=%R; { time git status >/dev/null; } 2>&1"
        return 1000 * float(output_of([*prefix, "bash", "-c", script], env=caller.env))

    caller.make_repositories({"project": source_tree(options.files)})
    os.chdir(caller.top / "project")
    sides, git = caller.sides(), [peers.find("git"), "status"]
    turns = {name: functools.partial(own_time, prefix) for name, prefix in sides.items()}
    own = take_turns(options.statuses, turns, warm_up=2)
    work = f"`git status` over {options.files:,} files, apart from the launch"
    yield caller.row(work, Goal(1.1)).measured(own["ours"], own["theirs"], "ms")
    commands = {name: prefix + git for name, prefix in sides.items()}
    whole = time_in_turns(1 + options.statuses // 3, commands, caller.env, warm_up=0)
    yield caller.row("the same, with the launch", None).measured(
        whole["ours"], whole["theirs"], "ms"
    )


def time_making(folder, command, sides, caller, rounds):
    """Times COMMAND, which makes FOLDER, with the launch. Also returns how many files it made."""

    def once(prefix):
        shutil.rmtree(folder, ignore_errors=True)
        os.sync()  # or one side would pay for writing out the other's files
        return milliseconds([*prefix, *command], caller.env)

    turns = {name: functools.partial(once, prefix) for name, prefix in sides.items()}
    times = take_turns(rounds, turns, warm_up=1)
    return times["ours"], times["theirs"], sum(len(files) for *_, files in os.walk(folder))


def fetch_npm_project(top, cache):
    """Unpacks it with a lock file, and fills the cache. Only this step asks the registry."""
    npm = [peers.find("npm"), *NPM_FLAGS, f"--cache={cache}"]
    archive = output_of([*npm, "pack", "--silent", NPM_PROJECT], cwd=top).strip()
    output_of(["tar", "xf", archive], cwd=top)
    lock = ["--package-lock", "--no-omit-lockfile-registry-resolved"]
    output_of([*npm, "install", *lock], cwd=top / "package")
    return top / "package"


@as_each_caller
def npm_ci(options, caller):
    cache = caller.top / "cache"
    os.chdir(project := fetch_npm_project(caller.top, cache))
    caller.take_over_files()
    npm = peers.find("npm")
    caller.env["PATH"] += f":{os.path.dirname(npm)}"
    command = [npm, "ci", "--offline", *NPM_FLAGS, f"--cache={cache}"]
    sides = caller.sides("--read", cache)
    *times, files = time_making(project / "node_modules", command, sides, caller, options.installs)
    work = f"`npm ci` of {NPM_PROJECT}, {files:,} files"
    yield caller.row(work, Goal(1.25)).measured(*times, "ms")


@as_each_caller
def unpack(options, caller):
    (workspace := caller.top / "project").mkdir()
    os.chdir(workspace)
    with tarfile.open("files.tar", "w") as archive:
        for path in sorted(source_tree(ARCHIVED_FILES)):
            member = tarfile.TarInfo(f"files/{path}")
            member.size = 1024
            archive.addfile(member, io.BytesIO(b"int x;\n\n" * 128))
    caller.take_over_files()
    command = [peers.find("tar"), "--no-same-owner", "-xf", "files.tar"]
    *times, files = time_making(
        workspace / "files", command, caller.sides(), caller, options.installs
    )
    yield caller.row(f"unpacking {files:,} small files", Goal(2.5)).measured(*times, "ms")


@as_each_caller
def ending(options, caller):
    def once(name):
        os.chdir(caller.top / name)
        Launch([*caller.inside(), "sh", "-c", "exec date +%s%N > changed"], caller.env).finish()
        return (time.time_ns() - int((caller.top / name / "changed").read_text())) / 1e6

    trees = {"large": source_tree(options.files), "small": SMALL_TREE}
    caller.make_repositories(trees)
    turns = {name: functools.partial(once, name) for name in trees}
    times = take_turns(options.statuses, turns, warm_up=2)
    work = f"from the command's exit to astbox's, with one of {options.files:,} files changed"
    row = caller.row(work, Goal(1.5), peer=f"one of {len(SMALL_TREE)}")
    yield row.measured(times["large"], times["small"], "ms")
