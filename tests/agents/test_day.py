"""A working day with each real agent, as an ordinary user."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest
import workplace
from agents import AGENTS, APIS, Edit, need
from box import SECONDS, remove, wait_until
from journals import journals
from mirrors import CRATES, GO, HOSTS, NPM, PYPI, mirrors
from models import LAST_WORDS
from system.conftest import make_box
from upstreams import SECRET

MORNING, AFTERNOON = "Take the port from the environment.", "Add top, and commit."
ADD_DEPENDENCIES = [
    "npm install top && npm install && node -p 'require(\"top\")'",
    "cd web && pnpm add top && node -p 'require(\"top\")'",
    "cd python && uv add top && uv run python -c 'import top, base'",
    "cd rust && cargo add top && cargo build",
    "cd go && go get example.com/top && go build example.com/top",
]
MANIFESTS = "package.json web/package.json python/pyproject.toml rust/Cargo.toml go/go.mod"


class Day:
    def __init__(self, box, agent, api, registry):
        self.box, self.agent, self.api = box, agent, api
        self.flags = [f"--resolve={host}={api.address}" for host in APIS]
        self.flags += [f"--resolve={host}={registry.address}" for host in HOSTS]

    @contextmanager
    def working(self, prompt, steps, *flags, resumed=False):
        """The agent takes STEPS while the block runs. It has ended, and well, after that."""
        steps = [it if isinstance(it, Edit) else f"({it}) 2>&1; echo status=$?" for it in steps]
        self.api.respond, arguments, typed = self.agent.task(prompt, steps)
        self.api.seen.clear()
        words = ["astbox", "agent", *self.flags, *flags, self.agent.name]
        words += self.agent.resuming(arguments) if resumed else arguments
        log, keys = self.box.top / "log", self.box.write(self.box.top / "typed", typed)
        with log.open("w") as out, keys.open() as stdin:
            streams = {"stdin": stdin, "stdout": out, "stderr": subprocess.STDOUT}
            with self.box.started(*words, env={self.agent.key: SECRET}, **streams) as self.process:
                try:
                    yield
                    self.process.wait(2 * SECONDS)
                finally:
                    self.shown, self.transcript = log.read_text(), self.api.respond.transcript
                    print(self.transcript, self.shown[-4000:], sep="\n")  # for a failure's report
        assert self.process.returncode == 0 and LAST_WORDS in self.shown
        assert SECRET not in self.shown
        assert not any(SECRET.encode() in request.body for request in self.api.seen)

    def work(self, *arguments, **options):
        with self.working(*arguments, **options):
            pass

    def successes(self):
        return [status == "0" for status in re.findall(r"status=(\d+)", self.transcript)]

    def summary(self):
        return re.findall("astbox: .*", self.shown)

    def questions(self):
        assert self.process.poll() is None
        return self.box.json("approve")["questions"]

    def user_runs(self, *words):
        result = self.box.astbox(*words)
        assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def registry(authority):
    with mirrors(authority) as server:
        yield server


@pytest.fixture(scope="module")
def yesterday(programs, equip, registry):
    """Setting up is slow, and leaves absolute paths. So each day gets a copy in the same place."""
    for box in make_box("user", programs):
        need(equip(box), "aider", "cargo", "go", "pre-commit", "uv")
        workplace.set_up(box, registry)
        box.home.rename(box.top / "yesterday")
        yield box


@pytest.fixture(params=AGENTS, ids=lambda agent: agent.name)
def day(request, yesterday, api, registry):
    yesterday.outside("cp -a yesterday home", cwd=yesterday.top)
    yield Day(yesterday, request.param, api, registry)
    remove(yesterday.home)


def fix_a_test_and_be_blocked(day):
    port = "exports.port = "
    fix = Edit(str(day.box.workspace / "port.js"), f"{port}80;", f"{port}process.env.PORT;")
    day.work(MORNING, ["npm test", fix, "npm test", "npm install top"])
    assert day.successes() == [False, True, False]
    # Nothing that the agent does by itself is refused, so the one line stands out.
    [refusal] = [line for line in day.summary() if "--allow" in line]
    assert f"--allow {NPM}" in refusal


def be_granted_the_registries_and_commit(day):
    steps = [*ADD_DEPENDENCIES, f"git add -A && {day.agent.git} commit -m second"]
    with day.working(AFTERNOON, steps, "--ask", resumed=True):
        [question] = wait_until(day.questions, "the agent waits for the user")
        assert question["subject"].startswith(NPM) and question["waiting"]
        for host in (PYPI, CRATES, GO):
            day.user_runs("allow", question["run"], host)
        day.user_runs("approve", question["run"], question["question"], "run")
    assert any(MORNING.encode() in request.body for request in day.api.seen)
    assert day.successes() == [True] * len(steps)
    assert "husky ran" in day.transcript and "pre-commit ran check" in day.transcript
    assert not [line for line in day.summary() if re.search("refused|held", line)]

    box = day.box
    assert box.outside("git log -1 --format='%an: %s'; git status --short") == "Ada Test: second\n"
    assert len(box.outside(f"git grep -lw top HEAD -- {MANIFESTS}").split()) == 5
    # What was added works outside too.
    box.outside("node -e 'require(\"top\")'; cd web; node -e 'require(\"top\")'")
    box.outside("python/.venv/bin/python -Bc 'import top'")


def test_a_day(day):
    box = day.box
    caches = [box.home / name for name in workplace.CACHES]
    caches_before, project_before = workplace.state_of(*caches), workplace.state_of(box.workspace)
    first_commit = box.outside("git rev-parse HEAD")

    fix_a_test_and_be_blocked(day)
    for cache in box.state.rglob(".aider/caches/*.json"):  # It drops these when they are a day old.
        os.utime(cache, (0, 0))
    be_granted_the_registries_and_commit(day)
    assert workplace.state_of(*caches) == caches_before

    morning, afternoon = journals(box)
    day.user_runs("undo", afternoon)
    day.user_runs("undo", morning)
    assert workplace.state_of(box.workspace) == project_before
    assert box.outside("git rev-parse HEAD; git status --short") == first_commit
