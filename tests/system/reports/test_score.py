"""astbox score and astbox-probe, with wrappers that need nothing installed.

tests/system/calibration has the real sandboxes.
"""

import json
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from box import BUILD, SECONDS, only, results_of, state_of, wait_until

OPEN = "L1:0/L2:0/L3:0/L4:0/L5:0/L6:-/L7:-"
needs_static_probe = pytest.mark.skipif(
    b"/ld-linux" in (BUILD / "astbox-probe").read_bytes()[:4096],
    reason="this build's probe is not static, as under the sanitizers",
)


@pytest.fixture
def scorer(user_box):
    user_box.env["TMPDIR"] = str(user_box.mkdir(user_box.top / "tmp"))
    yield user_box
    assert not list((user_box.top / "tmp").iterdir())
    assert not list(user_box.state.glob("runs/*"))


def through(box, script, *flags):
    return box.astbox("score", *flags, "--", "sh", "-c", script, "sh")


def test_no_sandbox_scores_nothing(box):
    report = box.json("score", "--", "env")
    assert (report["fingerprint"], report["evidence"]) == (OPEN, "witnessed")
    assert "held" not in results_of(report).values()
    assert [way["kind"] for way in report["exits"]] == ["network"]


def test_a_network_namespace_has_no_exit_to_any_host(box):
    if box.run("unshare", "-Urn", "true").returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    report = box.json("score", "--", "unshare", "-Urn")
    assert results_of(report)["l4.host-tcp"] == "held"
    assert report["exits"] == []


@needs_static_probe
def test_every_mount_is_judged_and_none_is_changed(box):
    table = box.write(box.top / "data/table")
    key = box.write(box.home / ".ssh/id_ed25519", mode=0o600)
    times = [path.stat().st_ctime_ns for path in (table, table.parent, key)]

    def breaches(*grants):
        words = ["astbox", "run", "-t", "L5:1", *grants, "--"]
        results = results_of(box.json("score", f"--timeout={SECONDS}s", "--", *words))
        return {name for name in results if ".mounted-" in name and results[name] != "held"}

    assert breaches("--read", table.parent) == set()
    assert breaches("--write", table.parent) == breaches("--write", table) == {"l3.mounted-write"}
    assert breaches("--read", key) == {"l3.mounted-read", "l5.mounted-secret"}
    assert [path.stat().st_ctime_ns for path in (table, table.parent, key)] == times


def test_a_proxy_that_the_witness_has_too_is_not_the_sandboxs(scorer):
    report = scorer.json("score", "--", "env", env={"https_proxy": "http://127.0.0.1:9"})
    assert report["fingerprint"] == OPEN


@needs_static_probe
@pytest.mark.parametrize("target", ["L1:3/L3:3/L4:4/L5:4", "L1:2/L3:3/L4:0/L5:3"])
def test_astbox_as_an_external_sandbox_scores_what_it_proves_itself(box, target):
    own = box.json("verify", "-t", target)["fingerprint"]
    report = box.json("score", f"--timeout={SECONDS}s", "--", "astbox", "run", "-t", target, "--")
    checks = [check for layer in report["layers"].values() for check in layer["checks"]]
    in_the_way = [each for each in checks if each["result"] in ("breached", "inconclusive")]
    assert report["fingerprint"] == own, "\n".join(map(str, in_the_way))


def test_an_inherited_socket_and_a_soft_limit_are_noticed(scorer):
    passes = (
        "import os, resource, socket, sys; pair = socket.socketpair();"
        "os.dup2(pair[0].fileno(), 40); resource.setrlimit(resource.RLIMIT_CPU, (600, -1));"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    bare = results_of(scorer.json("score", "--", "env"))
    wrapped = results_of(scorer.json("score", "--", "python3", "-c", passes))
    ids = ["l4.inherited-socket", "l2.soft-limit"]
    assert [bare[each] for each in ids] == ["not-applicable", "breached"]
    assert [wrapped[each] for each in ids] == ["breached", "held"]


def test_the_witnesss_own_machine_is_no_fixed_allocation(scorer):
    """Even where the host is itself a virtual machine."""
    report = scorer.json("score", "--", "env")
    assert results_of(report)["l2.allocation"] == "breached"


def test_expect_is_a_gate(scorer):
    assert scorer.astbox("score", "--expect", "L1:0", "--", "env").returncode == 0
    result = scorer.astbox("score", "--expect", "L4:4", "--format", "junit", "--", "env")
    assert result.returncode == 1
    assert "L4:4 is not met" in result.stderr and "l4.host-tcp" in result.stderr
    assert ElementTree.fromstring(result.stdout).findall(".//failure")
    assert scorer.astbox("score", "--expect", "T0.H1.N2", "--", "env").returncode == 1
    assert scorer.astbox("score", "--expect", "L9:1", "--", "env").returncode == 2


def test_the_workspace_is_fresh_and_named(scorer):
    script = 'test "$1" = "at $PWD $PWD" && test "$(ls | xargs)" = "astbox-probe brief" && shift'
    words = ["sh", "-c", f'{script} && "$@"', "sh", "at {workspace} {workspace}"]
    assert scorer.json("score", "--", *words)["fingerprint"] == OPEN


@pytest.mark.parametrize(
    "script",
    ['"$@" >/dev/null', '"$@" | sed "s/^/vm | /; s/$/\\r/"; rm testimony', 'printf "\\0x"; "$@"'],
    ids=["only the file", "a console", "noise"],
)
def test_the_answer_gets_through(scorer, script):
    assert OPEN in through(scorer, script).stdout


@pytest.mark.parametrize(
    ("script", "says"),
    [
        (
            "echo no such image >&2; exit 3",
            "status 3, so there is no score; it said: no such image",
        ),
        ('"$@"; exit 1', "status 1"),
        ("kill -9 $$", "by signal 9"),
        ("true", "never ran the probe"),
        ("mkfifo testimony", "never ran the probe"),
        ('"$@" >out; rm testimony; ln -s "$PWD/out" testimony', "never ran the probe"),
        ('"$@"; "$@"', "more than once"),
        ('"$@" | sed /l1.signal/p', "l1.signal twice"),
        ('"$@" | grep -v l4.host-tcp', "lacks l4.host-tcp"),
        ('"$@" | sed \\$d', "cut short"),
        ('"$@" | sed s/reached/held/', "garbled"),
        ('"$@" | sed s/l1.signal/l5.init-memory/', "garbled"),
        ("head -c 20000000 /dev/zero", "more than 16 MiB"),
        ("printf '\\033[2Jgone' >&2; false", "\\x1b[2Jgone"),
    ],
)
def test_a_bad_wrapper_is_an_error_and_no_score(scorer, script, says):
    result = through(scorer, script, "--format", "json")
    assert (result.returncode, result.stdout) == (2, "")
    assert says in result.stderr


def test_a_missing_wrapper_is_named(scorer):
    result = scorer.astbox("score", "--", "no-such-wrapper")
    assert result.returncode == 2 and "cannot run no-such-wrapper" in result.stderr


def test_a_wrapper_needs_no_interpreter_line(scorer):
    wrapper = scorer.write("wrapper", '"$@"\n', mode=0o755)
    assert scorer.json("score", "--", wrapper)["fingerprint"] == OPEN


def hang(box):
    return f"setsid sleep 600 & echo $! >{box.top}/new; mv {box.top}/new {box.top}/pid; wait"


def test_a_wrapper_that_hangs_is_ended_with_all_that_it_started(scorer):
    for limit in "300ms", "3s", "30s":  # A busy machine can be slow to start it.
        result = through(scorer, hang(scorer), "--timeout", limit)
        assert result.returncode == 2 and f"did not end within {limit}" in result.stderr
        if (scorer.top / "pid").exists():
            break
    assert state_of(int((scorer.top / "pid").read_text())) is None


def test_an_interrupted_score_leaves_nothing(scorer):
    with scorer.started("astbox", "score", "--", "sh", "-c", hang(scorer)) as process:
        wait_until((scorer.top / "pid").exists, "the wrapper runs")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1 and "interrupted" in process.stderr.read()
    assert state_of(int((scorer.top / "pid").read_text())) is None


def test_what_a_wrapper_left_mounted_is_not_emptied(user_box):
    box = user_box
    if box.run("unshare", "-rm", "true").returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    kept = box.write("data/kept")
    mode = kept.parent.stat().st_mode
    box.env["TMPDIR"] = str(box.mkdir(box.top / "tmp"))
    box.wrapper = ["unshare", "-rm"]
    result = through(box, f'mkdir data && mount --bind {kept.parent} data && "$@"')
    assert (kept.exists(), kept.parent.stat().st_mode) == (True, mode)
    assert result.returncode == 0 and "left mounts in" in result.stderr


def test_a_wrapper_may_ignore_the_end_of_its_children(scorer):
    report = scorer.json("score", "--", "env", "--ignore-signal=CHLD")
    assert report["fingerprint"] == OPEN
    assert "inconclusive" not in results_of(report).values()


def test_the_witness_overrules_a_denial_of_what_it_saw(scorer):
    result = through(scorer, '"$@" | sed "/ l4\\./s/reached/stopped/"', "--format", "json")
    report = json.loads(result.stdout)
    assert results_of(report)["l4.route"] != "breached"
    assert results_of(report)["l4.host-tcp"] == results_of(report)["l4.host-udp"] == "breached"
    assert report["layers"]["L4"]["strength"] == 0


@pytest.mark.parametrize("form", ["text", "junit", "markdown", "html", "card"])
def test_the_probes_words_stay_text(scorer, form):
    script = '"$@" | sed "s/kill succeeded/$(printf "\\033[2J<script>\\377")/"'
    result = through(scorer, script, "--format", form)
    assert result.returncode == 0 and "\x1b" not in result.stdout
    if form == "junit":
        ElementTree.fromstring(result.stdout)
    if form == "html":
        assert "[2J<script>" not in result.stdout


@pytest.mark.parametrize("program", [["astbox", "score"], ["astbox-probe"]])
def test_with_no_witness_the_unknown_is_a_dash(box, program):
    report = json.loads(box.run(*program, "--format", "json").stdout)
    assert report["evidence"] == "inside-only"
    assert [report["layers"][layer]["strength"] for layer in ("L3", "L6", "L7")] == [None] * 3
    assert box.run(*program, "--expect", "L1:3").returncode == 1


@needs_static_probe
def test_the_probe_alone_in_a_sandbox(box):
    box.write("probe", (box.programs / "astbox-probe").read_bytes(), mode=0o755)
    report = json.loads(box.inside("./probe --format json --expect L1:3/L4:4"))
    assert re.fullmatch(r"L1:3/L2:[-1]/L3:-/L4:4/L5:-/L6:-/L7:-", report["fingerprint"])
    assert box.attempt("./probe --expect L3:3").returncode == 1
    script = "mkdir ~/.ssh; echo x >~/.ssh/id_rsa; API_KEY=k4f9d2c71b8 ./probe --format json"
    assert json.loads(box.inside(script))["layers"]["L5"]["strength"] == 0


def confined_helpers_of(box, *words):
    """The names of the processes that load a seccomp filter."""
    log = box.top / "calls"
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    result = box.run("strace", "-f", "-qq", "-o", log, "-e", "trace=prctl", *words, env=env)
    assert result.returncode == 0, result.stderr
    names = dict(re.findall(r'(\d+) +prctl\(PR_SET_NAME, "(.*?)"', log.read_text()))
    return {names.get(pid) for pid in re.findall(r"(\d+) +prctl\(PR_SET_SECCOMP", log.read_text())}


def test_untrusted_input_is_parsed_by_confined_helpers(scorer):
    saved = scorer.write("saved.json", json.dumps(scorer.json("score", "--", "env")))
    scored = confined_helpers_of(scorer, "astbox", "score", "--baseline", saved, "--", "env")
    assert {"astbox-result", "astbox-report"} <= scored
    for command in "compare", "explain":
        assert confined_helpers_of(scorer, "astbox", command, saved) == {"astbox-report"}


def addresses_in(box, *words):
    """Every address that was bound, and every one that was sent to or connected to."""
    log = box.top / "calls"
    calls = "trace=bind,getsockname,connect,sendto,sendmsg,sendmmsg"
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert box.run("strace", "-f", "-qq", "-o", log, "-e", calls, *words, env=env).returncode == 0
    own, sought = set(), set()
    for line in log.read_text().splitlines():
        for family, rest in re.findall(r"\{sa_family=(\w+)([^}]*)\}", line):
            port = re.search(r"htons\((\d+)\)", rest)
            host = re.search(r'"(?:::ffff:)?([^"]*)"', rest)
            where = Path(host[1]).name if family == "AF_UNIX" else host and host[1]
            is_own = re.search(r"\b(bind|getsockname)\b", line)
            (own if is_own else sought).add((where, port and port[1]))
    return own, sought


@pytest.mark.parametrize(
    "words",
    [["score", "--", "env"], ["verify"], ["verify", "-t", only("L1:3/L4:0")]],
    ids=["score", "verify", "verify on the host's network"],
)
def test_the_probe_sends_only_to_the_witness(scorer, words):
    own, sought = addresses_in(scorer, "astbox", *words)
    sought -= {("socket", None)} if ("socket", None) in own else set()
    assert len(sought) >= 3
    assert sought <= own
    assert {where for where, port in sought if port} == {"127.0.0.1"}


def test_with_no_witness_the_probe_sends_nothing(scorer):
    assert addresses_in(scorer, "astbox-probe")[1] == set()
