"""What a launch may do when something fails under it, measured against one where nothing did."""

import errno
import os
import re
import signal
from collections import Counter
from contextlib import contextmanager

import pytest
from box import CANARY
from cgroups import SANITIZED
from faults.launches import Launcher, without_ids
from faults.scenarios import SCENARIOS, set_up

REFUSED, NOT_EXECUTABLE, NOT_LOADED, ENDED = 125, 126, 127, 137
LOADER = "error while loading shared libraries"  # from before astbox has run a line
CANNOT_RUN = "astbox: cannot run observe: "
# What a process says when another has failed, and could not pass on why.
GONE = re.compile(
    "the (sandbox|proxy|dialer) ended|ended with status|was killed|a part of astbox failed"
    "|has just ended|no running sandbox has|: (Broken pipe|Connection reset by peer|Bad message)$"
)
TAKEN_DOWN = re.compile("(run|sandbox|command) was ended|supervisor was killed")
MOUNT = re.compile(r"in /proc/self/mountinfo: (?:\S+ ){4}(\S+ \S+) .*- (\S+) .*")
VARYING = re.compile(r"variable: |in /proc/self/cgroup: ")


def facts_of(launch):
    """What the command saw of itself, with nothing in it that differs from run to run."""
    facts = Counter()
    for line in launch.output.splitlines():
        if mount := MOUNT.fullmatch(line):
            line = without_ids(re.sub(r",\w+atime", "", f"mount: {mount[1]} {mount[2]}"))
        elif namespace := re.fullmatch(r"namespace: ((\w+):.*)", line):
            is_shared = namespace[1] == os.readlink(f"/proc/self/ns/{namespace[2]}")
            line = f"namespace: {namespace[2]}, {'shared' if is_shared else 'its own'}"
        elif VARYING.match(line):
            line = without_ids(line)
        facts[line] += 1
    return facts


def privileges_of(launch):
    """What the command, init and the proxy held when the command started, seen from outside."""
    held = launch.lines("holds")
    command = next(process for process, program, *_ in held if program == "observe")
    roles = {command: "the command", command.rpartition(".")[0]: "its parent"}
    roles |= {process: "the proxy" for process, program, *_ in held if program == "astbox-proxy"}
    return {f"{roles[who]} had {kind} {value}" for who, _, kind, value in held if who in roles}


class Judge:
    """Tries faults in one scenario. `complaints` gathers all that was wrong, and `tally` counts."""

    def __init__(self, box, setup):
        self.launcher = Launcher(box, setup)
        self.tally, self.complaints, self.states_tried = Counter(), [], set()
        plan = box.run(*setup.scenario.wrapper, "astbox", "plan")
        if plan.returncode == 1:
            pytest.skip(f"this host cannot build {setup.scenario.target}: {plan.stderr}")
        self.reference = self.launcher.launch("list")
        assert self.reference.status == 0, self.reference.messages
        self.facts = facts_of(self.reference)
        self.check_the_observer(box, setup)

    def check_the_observer(self, box, setup):
        """Checks that the observer can tell a sandbox from none."""
        outside = box.run("observe", os.getpid(), setup.port, *setup.paths).stdout
        assert self.facts["end"] and CANARY in outside and CANARY not in self.reference.output
        way_out = "connect to the host: works"
        assert way_out in outside and not self.facts[way_out]

    def try_call(self, call, code):
        self.launcher.forget()
        launch = self.launcher.failing(call, code)
        if launch.lines("call"):
            self.assess(f"{call}, {errno.errorcode[code]}", launch, code)
        else:
            self.tally["not reached"] += 1

    def assess(self, fault, launch, code, ignoring=()):
        """Returns whether the command started."""
        problems = [*self.crashes_and_hangs(launch), *self.leftovers(launch)]
        if launch.started:
            problems += self.weaknesses(launch, ignoring)
        if launch.status != 0 or not launch.started:
            problems += self.unclear_messages(launch, code)
        outcome = "refused" if not launch.started else "ended" if launch.status else "ran confined"
        self.tally["wrong" if problems else outcome] += 1
        self.complaints += [f"{fault}: {'; '.join(problems)}"] if problems else []
        return launch.started

    def crashes_and_hangs(self, launch):
        for process, program in launch.lines("stuck"):
            yield f"{program} {process} never ended"
        for process, program, number in launch.lines("killed"):
            if int(number) not in (signal.SIGKILL, signal.SIGTERM):
                yield f"{program} {process} died of {signal.Signals(int(number)).name}"

    def leftovers(self, launch):
        strays = sorted(launch.files.keys() - self.reference.files.keys())
        if launch.started:  # What a command has changed is kept, even if it cannot be sealed.
            strays = [name for name in strays if not re.search("/(staged|journals|recent)", name)]
        if strays or launch.cgroups:
            yield f"left {strays + launch.cgroups}"
        # What any launch leaves may be left, but not half made.
        state = frozenset((name, size == 0) for name, size in launch.files.items())
        if launch.cgroups or state not in self.states_tried:
            self.states_tried.add(state)
            after = self.launcher.launch()
            if (after.status, facts_of(after)) != (0, self.facts):
                yield f"the next launch went wrong: {after.messages}"

    def weaknesses(self, launch, ignoring):
        if CANARY in launch.output:
            yield "a secret was shown"
        if launch.status == ENDED:  # What it saw of a sandbox that was coming down means little.
            return
        facts = facts_of(launch)
        changes = [f"+{fact}" for fact in facts - self.facts]
        changes += [f"-{fact}" for fact in self.facts - facts]
        if changes := [change for change in changes if not change[1:].startswith(ignoring)]:
            yield f"the command saw {changes[:4]}"
        yield from sorted(privileges_of(launch) - privileges_of(self.reference))

    def names_the_cause(self, line, code):
        words = [os.strerror(code), errno.errorcode[code], self.launcher.setup.scenario.obstacle]
        words.append({errno.ENOMEM: "out of memory", errno.ENOSPC: "has room"}.get(code))
        return any(word and word.lower() in line.lower() for word in words)

    def unclear_messages(self, launch, code):
        said = [line for line in launch.messages if line not in self.reference.messages]
        last = said[-1] if said else ""
        if launch.status == NOT_LOADED and LOADER in last:
            return
        # The exec itself has failed, or the watcher could not record it and has turned it down.
        if launch.status in (NOT_EXECUTABLE, ENDED) and any(CANNOT_RUN in line for line in said):
            return
        allowed = [ENDED] if TAKEN_DOWN.search(last) else []
        if not launch.started:
            allowed.append(REFUSED)
        if launch.status not in allowed:
            yield f"exit status {launch.status}, after {said}"
        elif not said or not all(line.startswith("astbox: ") for line in said):
            yield f"no word from astbox: {said}"
        elif "so the command was not started" in last:
            return  # A verdict, after the checks that it rests on.
        elif len(said) > 1 + bool(GONE.search(last)):
            yield f"not one line: {said}"
        elif not (self.names_the_cause(said[0], code) or GONE.search(said[0])):
            yield f"the cause is not named: {said}"


@contextmanager
def judging(box, scenario, record_property):
    """Yields a Judge, and fails the test afterwards if it has any complaint."""
    if SANITIZED:
        pytest.skip("the sanitizers make calls of their own, and end the program if those fail")
    with set_up(box, SCENARIOS[scenario]) as setup:
        judge = Judge(box, setup)
        yield judge
    record_property("tally", dict(judge.tally))
    if judge.complaints:
        pytest.fail("\n".join(judge.complaints), pytrace=False)
