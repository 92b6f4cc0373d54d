"""L2. Each load is bounded, and is first shown to pass the limit where there is none."""

import json
import signal
from errno import EACCES, EFBIG, ENOSPC, EPERM, EROFS
from pathlib import Path

import pytest
from box import DEFAULT_TARGET, NO_MATCH, only, results_of, sandbox_of, state_of, wait_until
from cgroups import IS_V2, SANITIZED, delegated, groups_of

MIB = 1 << 20
FULL = ["--target", f"{DEFAULT_TARGET}/L2:3"]
HARD = ["--target", f"{DEFAULT_TARGET}/L2:2"]
FILL = "for f in /tmp /var/tmp /dev/shm ~; do head -c 3M /dev/zero >$f/fill; done"


@pytest.fixture
def capped(box):
    """A box that can have cgroups."""
    with delegated(box, or_from_systemd=True) as delegation:
        yield box
        assert not delegation or delegation.strays() == []


@pytest.fixture
def crowded(capped):
    """The same, with a neighbour that must still be able to fork, allocate and write afterwards."""
    script = "echo ready; read _; load forks 8; load memory 2 8; echo alive >/tmp/f; cat /tmp/f"
    with capped.running(script, *FULL, "--pids", "32", "--memory", "64M") as neighbour:
        yield capped
        assert neighbour.communicate("\n", timeout=60)[0].split() == ["8", "16", "alive"]


def skip_if_sanitized(level):
    if SANITIZED and level == "L2:2":
        pytest.skip("the address sanitizer needs more address space than L2:2 allows")


def ending_of(report):
    return tuple(report["run"][key] for key in ("exit_code", "reason", "limit"))


def l2_of(report):
    return {name: result for name, result in results_of(report).items() if name.startswith("l2.")}


def test_a_level_with_no_figures_gets_the_standard_ones(capped):
    report = capped.json("verify", "--target", "L2:3")
    assert report["met"] and report["fingerprint"].startswith("L1:3/L2:3/L3:3")
    results = l2_of(report)
    assert results.pop("l2.wall-time") == "attested"
    assert set(results.values()) == {"held"}
    limits = report["limits"]
    assert (limits["memory_bytes"], limits["disk_bytes"]) == (4096 * MIB, 1024 * MIB)
    assert (limits["pids"], limits["time_ms"]) == (512, 3_600_000)
    assert limits["cgroup"] == ("v2" if IS_V2 else "v1")


def test_the_plan_and_the_score_card_give_the_figures(capped):
    capped.write("p.yaml", "target: L2:3\nlimits: {memory: 1 GB, cpus: 0.5, time: 90}\n")
    for command in ("plan", "verify"):
        text = capped.astbox(command, "-p", "./p.yaml", "--memory", "96m").stdout
        assert "memory 96 MiB, cpus 0.5, pids 512, disk 1 GiB, time 1m30s" in text
        assert "writable workspace or grant is not capped" in text
    assert capped.json("plan", *FULL, "--read", ".")["limits"]["notes"] == []


def test_with_no_limits_nothing_is_earned(box):
    report = box.reported("true")
    assert set(l2_of(report).values()) == {"breached"}
    assert (report["limits"], report["run"]["limit"]) == (None, None)
    assert report["run"]["peak_memory_bytes"] > 0


def test_a_fork_bomb(crowded):
    assert crowded.inside("load forks 60") == "60\n"
    report = crowded.reported("load forks 60 >count", *FULL, "--pids", "20")
    assert 10 < int((crowded.workspace / "count").read_text()) < 20
    assert report["run"]["refused_forks"] > 0


def test_a_memory_hog_spread_over_many_processes(crowded):
    script = "load memory 12 8 >total || true"
    report = crowded.reported(script, *FULL)
    assert (crowded.workspace / "total").read_text() == "96\n"
    assert report["run"]["peak_memory_bytes"] > 96 * MIB

    report = crowded.reported(f"{script}; sleep 100", *FULL, "--memory", "48M")
    assert ending_of(report) == (137, "memory", "memory")
    assert 40 * MIB < report["run"]["peak_memory_bytes"] < 50 * MIB


def test_a_kill_for_memory_is_reported_though_the_command_succeeds(capped):
    report = capped.reported("load memory 1 96 || true", "--memory", "32M")
    assert ending_of(report) == (137, "memory", "memory")


def test_a_plain_kill_is_not_blamed_on_memory(capped):
    assert ending_of(capped.reported("kill -9 $$", *FULL)) == (137, "signal", None)


def test_a_cpu_spinner(crowded):
    """A busy machine only lowers the share, so it can spoil the first half but not the second."""
    if float(crowded.inside("load spin 200")) < 0.15:
        pytest.skip("this machine is too busy to show a load above the limit")
    report = crowded.reported("load spin 200 >share", *FULL, "--cpus", "0.1")
    assert float((crowded.workspace / "share").read_text()) < 0.15
    assert report["run"]["cpu_ms"] >= 200


def test_a_disk_filler(crowded):
    crowded.inside(FILL)
    result = crowded.attempt(FILL, *FULL, "--disk", "8M")
    assert result.returncode != 0 and "No space left" in result.stderr
    crowded.inside("head -c 9M /dev/zero >in-the-workspace", *FULL, "--disk", "8M")


def test_empty_files_are_capped_too(box):
    script = "cd /tmp; seq 5000 | xargs touch"
    box.inside(script)
    assert "No space left" in box.attempt(script, "--disk", "1M").stderr


def test_a_command_that_ignores_sigterm(crowded):
    script = "trap '' TERM; setsid sleep {} & wait; touch finished"
    crowded.inside(script.format(2))
    (crowded.workspace / "finished").unlink()
    report = crowded.reported(script.format(100), *FULL, "--timeout", "0.5")
    assert ending_of(report) == (124, "time", "time")
    assert crowded.files() == []


def test_a_command_is_asked_to_end_first(box):
    script = "trap 'echo >tidied; exit 0' TERM; sleep 100 & wait"
    assert ending_of(box.reported(script, "--timeout", "2s")) == (124, "time", "time")
    assert box.files() == ["tidied"]


def test_a_stopped_supervisor_does_not_stretch_the_time(box):
    with box.running("trap '' TERM; echo ready; sleep 100", "--timeout", "2") as run:
        run.send_signal(signal.SIGSTOP)
        inside = sandbox_of(run.pid)
        wait_until(lambda: not any(map(state_of, inside)), "the sandbox has ended")
        run.send_signal(signal.SIGCONT)
        assert run.wait(60) == 124


def test_a_command_that_ends_in_time_keeps_its_status(box):
    assert ending_of(box.reported("exit 7", "--timeout", "1h")) == (7, "exit", None)


def test_hard_limits_need_no_cgroup(box):
    skip_if_sanitized("L2:2")
    report = box.json("verify", "--target", "L2:2", "--exact")
    assert report["met"] and report["limits"]["cgroup"] is None
    for script, error in [
        ("load forks 600 | grep -x 600", NO_MATCH),
        ("truncate -s 2G big", ("File size limit exceeded", EFBIG)),
    ]:
        box.inside(script)
        box.assert_fails(f"rm -f big; {script}", *HARD, error=error)
    assert box.inside("ulimit -Hv; load shared 4097", *HARD).split() == ["4194304", "0"]
    box.assert_fails("ulimit -Hv unlimited", *HARD, error=EPERM)


def test_the_hard_limit_on_processes_counts_only_this_tree(box):
    skip_if_sanitized("L2:2")
    hold = "for i in $(seq 300); do sleep 100 & done; echo ready; read _"
    with box.running(hold, *HARD):
        assert box.inside("load forks 300", *HARD) == "300\n"


def test_a_hard_limit_that_binds_the_witness_earns_nothing(box):
    limits = ["prlimit", "--nproc=400", f"--fsize={64 * MIB}"]
    result = box.run(*limits, "astbox", "verify", "--format", "json")
    report = json.loads(result.stdout)
    assert "/L2:0/" in report["fingerprint"]
    assert report["layers"]["L2"]["checks"][0]["detail"] == "its hard limit binds the witness too"


@pytest.mark.parametrize("target", ["L4:0", "L2:0", "L1:2", "L2:2"])
def test_a_limit_is_enforced_whatever_the_target(capped, target):
    skip_if_sanitized(target)
    flags = ["--target", only(target)]
    assert capped.attempt("load memory 1 96", *flags, "--memory", "32M").returncode == 137
    assert int(capped.inside("load forks 30", *flags, "--pids", "10")) < 10
    capped.assert_fails(FILL, *flags, "--disk", "8M", error=ENOSPC)
    assert capped.attempt("sleep 100", *flags, "--timeout", "100ms").returncode == 124


def test_the_sandbox_can_read_its_limits_but_not_change_them(capped):
    file = "/sys/fs/cgroup/" + ("memory.max" if IS_V2 else "memory/memory.limit_in_bytes")
    for flags in (FULL, ["--target", only("L2:3")]):
        flags = [*flags, "--memory", "64M"]
        assert capped.inside(f"cat {file}", *flags, umask=0o077) == f"{64 * MIB}\n"
        for script in (f"echo 1G >{file}", f"mkdir $(dirname {file})/child"):
            capped.assert_fails(script, *flags, error=(EROFS, EACCES))
        # The filter refuses a user namespace or, below its level, the limit on their number does.
        capped.assert_fails("unshare -UrC true", *flags, error=(EPERM, ENOSPC))


def test_huge_pages_are_no_way_round_the_cap_on_memory(capped):
    script = "python3 -c 'import os; os.memfd_create(\"huge\", os.MFD_HUGETLB)'"
    if capped.run("sh", "-c", script).returncode != 0:
        pytest.skip("this kernel has no huge pages")
    assert "Cannot allocate memory" in capped.attempt(script, *FULL).stderr


def test_init_and_the_command_are_both_in_the_cgroup(capped):
    with capped.running("echo ready; read _", *FULL) as run:
        init, command = (groups_of(pid) for pid in sandbox_of(run.pid))
        assert init == command and init != groups_of(run.pid)
        run.communicate("\n", timeout=60)


def test_with_no_namespaces_a_limit_holds_or_is_refused(capped):
    def run(*words):
        return capped.run("container", "astbox", "run", "-t", only("L1:3"), *words)

    if run("true").returncode != 0:
        pytest.skip("this kernel's Landlock cannot stand in for namespaces")
    assert run("--memory", "32M", "load", "memory", "1", "96").returncode == 137
    assert int(run("--pids", "10", "load", "forks", "30").stdout) < 10
    assert run("--timeout", "100ms", "sleep", "100").returncode == 124
    assert run("--disk", "8M", "true").returncode == 125


def test_a_granted_temporary_folder_is_not_passed_off_as_capped(box):
    # What the machine keeps there is none of the test's business, and would be searched.
    hidden = [
        f"--hide={path}"
        for path in Path("/var/tmp").iterdir()
        if path.is_dir() and not path.is_symlink()
    ]
    box.assert_refused("--disk", "8M", "--write", "/var/tmp", *hidden, says="/var/tmp has no size")


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--memory", "lots"], "--memory: 'lots' is not a size, such as 512M or 2G"),
        (["--memory", "512"], "from 4 MiB to 1024 TiB, and '512' is 512 B"),
        (["--cpus", "0"], "--cpus: cpus must be from 0.01"),
        (["--pids", "-1"], "'-1' is not a whole number"),
        (["--timeout", "5 fortnights"], "is not a duration"),
        (["--cgroup-parent", "a/../b"], "is not the plain path of a cgroup"),
    ],
)
def test_a_bad_figure(user_box, flags, says):
    user_box.assert_refused(*flags, says=says)
    assert user_box.astbox("plan", *flags).returncode == 2


@pytest.mark.parametrize(
    ("level", "without", "check"),
    [
        (2, "deadline", "l2.wall-time"),
        (2, "hard limits", "l2.process-count"),
        (2, "hard limits", "l2.process-memory"),
        (2, "hard limits,scratch cap", "l2.file-size"),
        (3, "deadline", "l2.wall-time"),
        (3, "memory cgroup", "l2.memory"),
        (3, "cpu cgroup", "l2.cpu"),
        (3, "pids cgroup", "l2.pids"),
        (3, "scratch cap", "l2.scratch"),
        (3, "read-only cgroup", "l2.cgroup-escape"),
    ],
)
def test_the_probe_notices_a_missing_mechanism(capped, level, without, check):
    skip_if_sanitized(f"L2:{level}")
    target = f"{DEFAULT_TARGET}/L2:{level}"
    words = ["astbox-knockout", "verify", "--format", "json", "--target", target]
    assert capped.run(*words).returncode == 0
    report = json.loads(capped.run(*words, env={"ASTBOX_KNOCKOUT": without}).stdout)
    assert (results_of(report)[check], report["met"]) == ("breached", False)
    assert report["layers"]["L2"]["strength"] < level


def test_the_probe_notices_a_cgroup_that_its_owner_could_remount(capped):
    if capped.is_root:
        pytest.skip("root's sandbox does not own its cgroup")
    words = ["astbox-knockout", "verify", "--format", "json", *FULL]
    report = json.loads(capped.run(*words, env={"ASTBOX_KNOCKOUT": "seccomp allow-list"}).stdout)
    assert results_of(report)["l2.cgroup-escape"] == "breached"
