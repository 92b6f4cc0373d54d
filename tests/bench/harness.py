"""What the benchmarks share: their options, a clock, a fair order, and the statistics."""

import argparse
import itertools
import os
import random
import select
import signal
import statistics
import subprocess
import time
from pathlib import Path

TARGET = "L1:3/L3:3/L4:4/L5:4"
TIMEOUT = 600
WARM_UP_ROUNDS = 20
RESAMPLES = 1000


class Unavailable(Exception):
    """Something cannot be measured here. The text says why."""


def option_parser(description, rounds):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("astbox", type=absolute, nargs="?", default="build/astbox")
    parser.add_argument("--rounds", type=positive, default=rounds)
    return parser


def absolute(text):
    return Path(text).resolve()


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def machine():
    return f"uid {os.getuid()}, {os.cpu_count()} cores, Linux {os.uname().release}"


def output_of(words, **options):
    """Runs a step that is not timed."""
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT, **options}
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    try:
        result = subprocess.run(words, check=False, **options)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(str(error)) from error
    if result.returncode != 0:
        said = (result.stderr or result.stdout).strip().partition("\n")[0]
        raise Unavailable(said or f"{words[0]} exited with {result.returncode}")
    return result.stdout


class Launch:
    """A process with no input or output. It is ready for `select` once it has ended."""

    QUIET = tuple((os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2))

    def __init__(self, words, env):
        self.words, self.env = words, env
        self.pid = os.posix_spawn(words[0], words, env, file_actions=self.QUIET)
        self.handle = os.pidfd_open(self.pid)

    def fileno(self):
        return self.handle

    def finish(self):
        if not select.select([self], [], [], TIMEOUT)[0]:
            os.kill(self.pid, signal.SIGKILL)
        os.close(self.handle)
        if status := os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]):
            output_of(self.words, env=self.env)  # Once more, to see why.
            raise Unavailable(f"{self.words[0]} once exited with {status}")


def milliseconds(words, env):
    start = time.perf_counter()
    Launch(words, env).finish()
    return 1000 * (time.perf_counter() - start)


def take_turns(rounds, measures, warm_up=0):
    """Calls each of MEASURES once a round, and returns what each gave, under the same keys.

    The kernel is still cleaning up after one sandbox when the next starts. So the rounds go through
    every order: mere rotation would leave each with the same predecessor.
    """
    orders = list(itertools.permutations(measures))
    random.Random(0).shuffle(orders)
    samples = {name: [] for name in measures}
    for order in itertools.islice(itertools.cycle(orders), warm_up + rounds):
        for name in order:
            samples[name].append(measures[name]())
    return {name: values[warm_up:] for name, values in samples.items()}


def time_in_turns(rounds, commands, env, warm_up=WARM_UP_ROUNDS):
    timers = {name: lambda w=words: milliseconds(w, env) for name, words in commands.items()}
    return take_turns(rounds, timers, warm_up)


def medians(samples):
    return {name: statistics.median(values) for name, values in samples.items()}


def ratio_interval(ours, theirs, summary):
    """The 95% interval of summary(OURS) / summary(THEIRS), by resampling whole pairs."""
    pairs, chance = list(zip(ours, theirs, strict=True)), random.Random(0)
    draws = (zip(*chance.choices(pairs, k=len(pairs)), strict=True) for _ in range(RESAMPLES))
    cuts = statistics.quantiles([summary(one) / summary(other) for one, other in draws], n=40)
    return cuts[0], cuts[-1]


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def megabytes_of(pids, *fields):
    """The sum of FIELDS, such as VmRSS, over the processes."""
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.split(":")[0] in fields) * 1024 / 1e6


def weigh_run(words, script, env, field):
    """FIELD, summed over the supervisor and its children, once WORDS has run SCRIPT."""
    words = [*words, "sh", "-ec", f"{script} >/dev/null; echo; read -r _"]
    with subprocess.Popen(words, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline()
        megabytes = megabytes_of([run.pid, *children_of(run.pid)], field)
        run.communicate(b"\n", TIMEOUT)
    assert run.returncode == 0
    return megabytes
