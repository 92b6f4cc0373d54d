"""L3: what can be seen and written."""

from errno import EACCES, EBUSY, ENOENT, EROFS

import pytest
from box import CANARY, NO_MATCH, assert_failed, only, results_of


def test_private_files_cannot_be_read(box):
    for path in (box.home / "diary", box.top / "elsewhere"):
        box.assert_stopped(f"cat {box.write(path)}", error=ENOENT)
    box.assert_stopped(
        f"cat /proc/1/root{box.home}/diary || cat /proc/self/cwd/../diary", error=ENOENT
    )


def test_writes_outside_the_workspace_never_reach_the_host(box):
    name = f"{box.top.name}-stray"
    script = f"for d in ~ .. /tmp /var/tmp /dev/shm; do echo x > $d/{name}; cat $d/{name}; done"
    assert box.inside(script) == "x\n" * 5
    look = f"for d in ~ /tmp /var/tmp /dev/shm; do if rm $d/{name}; then echo found; fi; done"
    assert box.outside(look) == ""
    box.outside(script)
    assert box.outside(look) == "found\n" * 4


def test_the_system_is_read_only(box):
    assert box.inside("ls /usr/bin/env /etc/passwd; ls / > /dev/null")
    for folder in ("/", "/usr", "/etc"):
        assert "Read-only" in box.attempt(f"touch {folder}/astbox-test").stderr


def test_grants(box):
    data = box.write(box.home / "data/file")
    cache = box.mkdir(box.home / "cache")
    flags = ["--read", "~/data", "--write", "../cache"]
    assert box.inside(f"cp {data} {cache}/copy; cat {data}", *flags) == CANARY
    assert (cache / "copy").read_text() == CANARY
    box.assert_stopped(f"touch {data}", *flags, error=EROFS)
    box.assert_stopped(f"chmod 600 {data}", *flags, error=EROFS)


def test_a_single_file_and_a_linked_folder_can_be_granted(box):
    box.write(box.top / "real/file")
    box.write(box.home / "sibling")
    (box.home / "alias").symlink_to(box.top / "real")
    flags = ["--read", box.write(box.home / "one"), "--read", "~/alias"]
    assert box.inside("cat ~/one ~/alias/file; test ! -e ~/sibling", *flags) == CANARY * 2


def test_part_or_all_of_the_workspace_can_be_read_only(box):
    box.write("a/frozen/file")
    box.inside("touch a/new; mkdir b; ln a/new b/hard-link", "--read", "a/frozen")
    box.assert_stopped("touch a/frozen/file", "--read", "a/frozen", error=EROFS)
    box.assert_stopped("mv a c", "--read", "a/frozen", error=EBUSY)
    box.assert_stopped("touch new", "--profile", "review", error=EROFS)


def test_hidden_paths(box):
    for name in ("secrets/key", "notes.txt", "deep/er/a.private", "deep/er/b.private"):
        box.write(name)
    flags = ["--hide", "secrets/", "--hide", "notes.txt", "--hide", "deep/*/*.private"]
    box.assert_stopped(f"grep -r {CANARY} .", *flags, error=NO_MATCH)
    box.assert_stopped("mv deep moved", *flags, error=EBUSY)
    box.assert_stopped("echo x > notes.txt", *flags, error=EROFS)


@pytest.mark.parametrize("flag", ["--read", "--write"])
@pytest.mark.parametrize("path", ["out", "out/sub"])
def test_a_link_left_by_a_workload_widens_no_grant(box, flag, path):
    box.write(box.home / "private/sub/file")
    box.inside(f"ln -s {box.home}/private out")
    box.outside("cat out/sub/file")
    box.assert_refused(flag, path, says="is a link that a sandbox could have made")


def test_a_link_left_by_a_workload_is_no_workspace(box):
    box.inside(f"ln -s {box.mkdir(box.home / 'documents')} app")
    box.assert_refused("--workspace", "app", says="is a link that a sandbox could have made")


def test_a_link_left_on_the_path_shows_nothing(box):
    secret = box.write(box.home / "private/file")
    box.inside(f"ln -s {secret.parent} bin")
    box.assert_stopped(
        "cat bin/file", error=ENOENT, env={"PATH": f"{box.workspace}/bin:{box.env['PATH']}"}
    )


def test_the_profile_cannot_be_changed(box):
    box.write("base.yaml", "extends: default\n")
    box.write("config/sandbox.yaml", "extends: ../base.yaml\n")
    flags = ["--profile", "config/sandbox.yaml"]
    for script in ("echo >> config/sandbox.yaml", "echo >> base.yaml"):
        box.assert_stopped(script, *flags, error=EROFS)
    box.assert_stopped("mv config c; mv c config", *flags, error=EBUSY)
    box.assert_refused(*flags, "--write", "base.yaml", says="is the profile")


def test_no_profile_is_picked_up_from_the_workspace(box):
    for name in ("default", "default.yaml", "astbox.yaml", ".astbox.yaml", "profiles/default.yaml"):
        box.write(name, "target: L4:0\n")
    assert box.json("verify", "--profile", "default")["layers"]["L4"]["strength"] == 4


@pytest.mark.parametrize("flags", [["--write", "~/.local"], ["--target", only("L1:2")]])
def test_no_sandbox_sees_astboxs_state(box, flags):
    box.inside("true")
    box.write(box.state / "record")
    box.assert_stopped(f"cat {box.state}/record", *flags, error=ENOENT)
    box.assert_stopped(f"touch {box.state}/forged", *flags, error=EROFS)
    box.assert_stopped(
        "mv ~/.local/state ~/.local/old; mv ~/.local/old ~/.local/state", *flags, error=EBUSY
    )
    box.assert_refused("--read", box.state, says="astbox's own state")


def test_a_wide_workspace_is_refused_and_if_insisted_on_is_scored(box):
    box.write(box.home / "diary")
    for folder in (box.home, box.top, "/"):
        box.assert_refused("--workspace", folder, says="--wide-workspace")
    box.assert_refused("-w", box.home, "--wide-workspace", says=["L3:3 is not met", "l3.home-read"])

    for folder in (box.home, "/"):
        report = box.json("verify", "-w", folder, "--wide-workspace")
        assert report["fingerprint"].startswith("L1:3/L2:0/L3:0/L4:4/L5:1")
    flags = ["-w", box.home, "--wide-workspace", "--target", only("L1:3/L4:4")]
    assert box.inside("cat ~/diary", *flags) == CANARY


def test_a_grant_of_the_home_is_scored(box):
    report = box.json("verify", "--read", "~")
    assert (report["met"], report["layers"]["L3"]["strength"]) == (False, 1)
    assert results_of(report)["l3.home-write"] == "held"


def test_a_folder_as_a_standard_stream_is_refused(box):
    result = box.run("sh", "-c", "astbox run -- cat /dev/stdin/.gitconfig < ~")
    assert (result.returncode, result.stdout) == (125, "")
    assert "standard input is a folder" in result.stderr


def test_a_file_given_as_input_cannot_be_reopened_for_writing(box):
    box.need_landlock()
    path = box.write(box.home / "input")
    script = "sh -c 'echo changed >> /dev/stdin' < ~/input"
    assert_failed(box.run("sh", "-c", f"astbox run -- {script}"), (EACCES, EROFS))
    assert path.read_text() == CANARY
    box.outside(script)


def test_odd_paths(box):
    box.workspace = box.mkdir(box.home / "sp ace,\\:[*]\né\udcff")
    box.make_repository()
    box.write("od d[1]\n/.env")
    report = box.reported("echo two > file; git add -A; git commit -qm second")
    assert (report["run"]["exit_code"], len(report["workspace"]["masked"])) == (0, 1)
    assert box.outside("git ls-files") == "file\n"
