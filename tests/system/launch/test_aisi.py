"""Targets in the AISI's notation, and T1: a fixed list of programs."""

import shutil
from errno import EACCES, EBUSY, ENOSYS, EROFS
from pathlib import Path

import pytest
from box import only, results_of

PYTHON = "/usr/bin/python3"
ROUTE = 'credentials: [{name: api, upstream: "http://api.example.com", from: "env:KEY"}]\n'


def tools(*names):
    return [word for name in ("sh", *names) for word in ("--tool", name)]


def mapped(name):
    """The path of one of this process's libraries."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    return next(line.split()[-1] for line in lines if f"/{name}" in line)


@pytest.fixture
def box(box):
    box.need_landlock()
    return box


@pytest.mark.parametrize(
    ("aisi", "target"),
    [
        ("T0.H1.N2", "L1:3/L3:3/L4:4"),
        ("T0.H1.N1", "L1:3/L3:3/L4:3"),
        ("T0.H1.N0", "L1:3/L3:3/L4:0"),
    ],
)
def test_a_target_is_built_and_measures_as_it_was_written(user_box, aisi, target):
    report = user_box.json("verify", "--target", aisi)
    assert (report["met"], report["aisi"], report["target"]) == (True, aisi, f"{target}/L5:4")


@pytest.mark.parametrize(("aisi", "target"), [("T0.H0.N2", "L3:3/L4:4"), ("T0.H0.N0", "L4:0")])
def test_h0_takes_nothing_away(user_box, aisi, target):
    assert user_box.json("verify", "--target", aisi)["aisi"] == aisi.replace("H0", "H1")
    profile = user_box.write(user_box.top / "open.yaml", f"target: {only(target)}\n")
    report = user_box.json("verify", "--profile", profile, "--target", aisi)
    assert (report["met"], report["aisi"], report["target"]) == (True, aisi, only(target))


def test_n2_allows_no_exit_until_a_later_target_says_otherwise(user_box):
    profile = user_box.write(user_box.top / "p.yaml", f"target: t0 h1 n2\n{ROUTE}")
    env = {"KEY": "a-key-for-the-test"}
    user_box.assert_refused("-p", profile, says="no exits are allowed", env=env)
    report = user_box.json("verify", "-p", profile, "-t", "N1", env=env)
    assert (report["met"], report["aisi"]) == (True, "T0.H1.N1")


@pytest.mark.parametrize(
    ("target", "status", "says"),
    [
        ("T2.H1.N2", 1, "nothing is executed"),
        ("T0.H2.N2", 1, "Kubernetes"),
        ("T0.H3.N2", 1, "remote virtual machine"),
        ("T0.H1.N3", 2, "from 0 to 2"),
        ("T1.H1.N2", 2, "--tool"),
    ],
)
def test_what_is_not_built_is_refused_with_the_reason(user_box, target, status, says):
    result = user_box.astbox("verify", "--target", target)
    assert (result.returncode, says in result.stderr) == (status, True), result.stderr


def test_only_listed_programs_start_and_the_report_says_t1(box):
    profile = box.write(box.top / "p.yaml", "target: T1.H1.N2\ntools: [sh, mkdir]\n")
    report = box.reported("mkdir a b; echo x > a/f; mv a/f b/f", "-p", profile, "--tool", "mv")
    assert (report["aisi"], report["run"]["exit_code"]) == ("T1.H1.N2", 0)
    assert results_of(report)["l1.unlisted-program"] == "held"
    box.assert_stopped("/bin/ls", "-p", profile, error=EACCES, status=126)
    result = box.astbox("run", "-p", profile, "--", "ls")
    assert (result.returncode, "--tool" in result.stderr) == (126, True)


@pytest.mark.parametrize(
    ("script", "error", "status"),
    [
        ("cp /bin/ls copy; ./copy", "./copy: Permission denied", 126),
        ("cp /bin/ls /tmp/$$; /tmp/$$ && rm /tmp/$$", EACCES, 126),
        ("{loader} /bin/ls", EACCES, 126),
        ("cp -f {loader} loader; ./loader /bin/ls", "./loader: Permission denied", 126),
        ("exec 3> /proc/self/mem", EACCES, None),
        (
            '{python} -c \'import ctypes, shutil; ctypes.CDLL(shutil.copy("{library}", "./l"))\'',
            "failed to map segment",
            None,
        ),
        ("{python} -c 'import os; os.memfd_create(\"program\")'", ENOSYS, None),
    ],
)
def test_the_ways_round_the_list_are_closed(box, script, error, status):
    script = script.format(loader=mapped("ld-"), library=mapped("libm.so"), python=PYTHON)
    flags = tools("cp", "rm", PYTHON)
    box.inside(f"{PYTHON} -c 'import ctypes'; test $(echo x > /dev/stdout) = x", *flags)
    box.assert_stopped(script, *flags, error=error, status=status)


def test_a_tool_in_the_workspace_runs_and_cannot_be_changed(box):
    box.write("bin/say", Path("/bin/echo").read_bytes(), 0o755)
    for listed in ("bin/say", "bin/"):
        assert box.inside("bin/say hello", *tools(listed)) == "hello\n"
        box.assert_fails("cat /bin/ls > bin/say", *tools("cat", listed), error=EROFS)
    box.assert_stopped("mv bin old", *tools("mv", "bin/say"), error=EBUSY)


def test_a_read_only_part_of_the_workspace_can_hold_libraries(box):
    shutil.copy(mapped("libm.so"), box.mkdir("lib") / "l.so")
    script = f"{PYTHON} -c 'import ctypes; ctypes.CDLL(\"lib/l.so\")'"
    box.inside(script, *tools(PYTHON), "--read", "lib")


@pytest.mark.parametrize(
    ("tool", "says"),
    [
        ("no-such-program", "on PATH"),
        ("./missing", "does not exist"),
        ("./data", "not executable"),
        ("./link", "a link that a sandbox could have made"),
        ("./script", "is a script for /bin/sh"),
        ("./twin", "another hard link"),
        ("./", "is writable"),
        ("~/private", "--read"),
        ("/usr/", "cannot be proven"),
    ],
)
def test_a_list_that_would_not_hold_is_refused(box, tool, says):
    box.write("data")
    box.write("script", "#! /bin/sh -e\n", 0o755)
    box.write(box.home / "private", "", 0o755)
    box.outside("ln -s /bin/ls link; cp /bin/ls one; ln one twin")
    box.assert_refused("--tool", tool, says=says)


def test_without_namespaces_t1_is_refused(box):
    box.wrapper = ["container"]
    box.assert_refused("-t", only("L1:1"), "--tool", "touch", says="T1 cannot be built here")
