"""The measurements of scripts/bench. Each function yields its rows of the table."""

import select
import socket
import time

import peers
import proxy
from harness import (
    TARGET,
    TIMEOUT,
    Launch,
    Unavailable,
    output_of,
    take_turns,
    time_in_turns,
)
from report import Goal, Row
from workspaces import plain_folder, project, scratch

PLAIN = f"`/bin/true` at {TARGET}, in a plain folder"
DEFAULT = f"`/bin/true` at {TARGET}, in a repository"
AGENT = "`/bin/true`, `agent` profile with one route, in a repository"
SLOWER_PEERS = {
    "Firejail": peers.firejail,
    "gVisor": peers.gvisor,
    "sandbox-runtime": peers.sandbox_runtime,
}
AT_ONCE = 2


def in_sandbox(options, *flags):
    return [options.astbox, "run", "-q", *(flags or ["--target", TARGET]), "--"]


def compare_launches(options, rounds, others, goals, place=project):
    """Each launch in GOALS beside each of OTHERS. One that cannot start spoils no other."""
    with place() as (workspace, env), socket.create_server(("127.0.0.1", 0)) as upstream:
        env["ANTHROPIC_API_KEY"] = "sk-ant-canary-0123456789"
        pin = f"api.anthropic.com=127.0.0.1:{upstream.getsockname()[1]}"
        agent = ["--profile", "agent", "--credential", "anthropic", "--resolve", pin]
        agent += ["--cgroup-parent", options.cgroup_parent] if options.cgroup_parent else []
        ours = {work: in_sandbox(options, *(agent if work == AGENT else [])) for work in goals}
        makers = {
            work: lambda _, w=words: [*w, peers.TRUE] for work, words in ours.items()
        } | others
        commands, failures = {}, {}
        for name, make in makers.items():
            try:
                output_of(words := make(workspace), env=env)
                commands[name] = words
            except Unavailable as why:
                failures[name] = why
        times = time_in_turns(rounds, commands, env, warm_up=1 + rounds // 50)
    for work, goal in goals.items():
        for peer in others:
            row, why = Row(work, peer, goal), failures.get(work) or failures.get(peer)
            yield row.not_measured(why) if why else row.measured(times[work], times[peer], "ms")


def launch(options):
    rounds, peer = options.launches, {"bubblewrap": peers.bubblewrap}
    yield from compare_launches(options, rounds, peer, {PLAIN: Goal(1)}, plain_folder)
    yield from compare_launches(options, rounds, peer, {DEFAULT: Goal(1)})
    yield from compare_launches(options, rounds, peer, {AGENT: Goal(3)})


def others(options):
    goals = {DEFAULT: Goal(1), AGENT: Goal(1)}
    yield from compare_launches(options, options.peer_launches, SLOWER_PEERS, goals)


def launch_rates(words, env, seconds):
    """Keeps two launches going, and returns how many ended in each second."""
    counts, start = [0] * seconds, time.monotonic()
    running = [Launch(words, env) for _ in range(AT_ONCE)]
    while running:
        ended = (select.select(running, [], [], TIMEOUT)[0] or running)[0]
        running.remove(ended)
        ended.finish()
        if (second := int(time.monotonic() - start)) < seconds:
            counts[second] += 1
            running.append(Launch(words, env))
    return counts


def rate(options):
    """Turns of a second cancel the machine's drift, but would give a backlog time to clear. So
    astbox then goes on for as long without a break."""
    seconds, third = options.seconds, max(options.seconds // 3, 1)
    with project() as (workspace, env):
        ours, theirs = [*in_sandbox(options), peers.TRUE], peers.bubblewrap(workspace)
        turns = {
            "ours": lambda: launch_rates(ours, env, 1)[0],
            "theirs": lambda: launch_rates(theirs, env, 1)[0],
        }
        rates = take_turns(seconds, turns)
        unbroken = launch_rates(ours, env, seconds)
    row = Row(f"launches, two at a time, for {seconds} s", "bubblewrap", Goal(1, is_floor=True))
    yield row.measured(rates["ours"], rates["theirs"], "a second")
    row = Row(f"the last {third} s of {seconds}", f"the first {third} s", Goal(0.95, is_floor=True))
    yield row.measured(unbroken[-third:], unbroken[:third], "a second")


def through_proxy(options):
    for program in ("nginx", "wrk", "curl", "openssl"):
        peers.find(program)
    with scratch() as (top, _):
        (top / "proxy").mkdir()
        sizes = options.proxy_rounds, options.proxy_seconds, options.megabytes << 20
        figures = proxy.beside_nginx(options.astbox.parent, top / "proxy", *sizes)
    for work, (ours, theirs) in figures.items():
        row = Row(f"{work} through the proxy", "nginx, one worker", Goal(1, is_floor=True))
        yield row.measured(ours, theirs, "MB a second" if "bulk" in work else "a second")
