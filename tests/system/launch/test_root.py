"""Started by root, a sandbox is no weaker than an ordinary user's."""

import os
from errno import EACCES, EINVAL, EPERM
from pathlib import Path

import pytest
from box import NO_MATCH, only, sandbox_of
from cgroups import SANITIZED


def test_on_the_host_it_is_nobody_in_particular(root_box):
    with root_box.running("echo ready; read _", extra_groups=[0, 6]) as run:
        for pid in sandbox_of(run.pid):
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            fields = {line.split(":")[0]: line.split()[1:] for line in lines}
            assert "0" not in fields["Uid"] + fields["Gid"]
            assert fields["Groups"] == []


@pytest.mark.parametrize("flags", [[], ["--target", only("L1:2")]])
def test_what_only_root_may_open_stays_closed(root_box, flags):
    # These open the file, and neither read nor write it.
    root_box.assert_stopped("exec 3< /etc/shadow", *flags, error=EACCES)
    root_box.assert_stopped("test -w /proc/sys/kernel/core_pattern", *flags, error=NO_MATCH)
    root_box.assert_stopped("test -w /etc/passwd", *flags, error=NO_MATCH)


@pytest.mark.parametrize(
    "script", ["touch f; chmod 4755 f", "touch f; chmod g+s f", "attempt create-setuid"]
)
@pytest.mark.parametrize("flags", [[], ["--target", only("L1:2")]])
def test_it_cannot_leave_a_setuid_file(root_box, script, flags):
    root_box.assert_fails(script, *flags, error=EPERM)
    assert not any(path.stat().st_mode & 0o6000 for path in root_box.workspace.iterdir())
    root_box.outside(script)
    assert any(path.stat().st_mode & 0o6000 for path in root_box.workspace.iterdir())


def test_it_cannot_rewrite_a_setuid_file(root_box):
    program = root_box.write("program", "old", 0o4755)
    rewrite = "import mmap; f = open('program', 'r+b'); mmap.mmap(f.fileno(), 3)[:] = b'new'"
    script = f'python3 -c "{rewrite}"'
    root_box.assert_fails(script, error=EPERM)
    assert program.read_text() == "old"
    root_box.outside(script)
    assert (program.read_text(), program.stat().st_mode & 0o7777) == ("new", 0o4755)


def test_it_cannot_make_a_device_or_give_a_file_away(root_box):
    # Landlock answers first, where there is one. No other user has an id in the namespace.
    root_box.assert_stopped("mknod null c 1 3", error=(EACCES, EPERM))
    root_box.assert_stopped("touch f; chown 1 f", error=EINVAL)


def test_a_private_workspace_and_grant_work(root_box):
    data = root_box.write(root_box.home / "data/file", "private\n", 0o600)
    for folder in (root_box.home, root_box.workspace, data.parent):
        folder.chmod(0o700)
    for flags in (["--read", data.parent], ["--target", only("L1:3")]):
        assert root_box.inside(f"cp {data} copy; cat copy; rm copy", *flags) == "private\n"


def test_in_another_users_workspace_files_are_that_users(root_box):
    root_box.make_repository()
    root_box.outside("chown -R 54321:54322 .")
    root_box.inside("echo two > new; git add -A; git commit -qm second")
    owners = {(s.st_uid, s.st_gid) for s in map(os.lstat, root_box.workspace.rglob("*"))}
    assert owners == {(54321, 54322)}


@pytest.mark.skipif(SANITIZED, reason="the leak checker cannot start its process there")
def test_a_pid_namespace_that_is_only_half_entered_is_named_as_the_cause(root_box):
    root_box.wrapper = [*root_box.wrapper, "unshare", "--pid"]
    result = root_box.astbox("run", "--", "true")
    assert result.returncode == 125 and "give unshare --fork" in result.stderr
