"""Hosts that are set up unlike this one. Each is staged in a mount namespace of the test's own."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from box import BUILD

# A SIMULATION of Ubuntu 24.04, with no AppArmor in it. The setting reads as it does there. A user
# namespace can be made, and strace then fails each call that would use a right in it.
UBUNTU = """
mount -t tmpfs tmpfs /proc/sys/kernel
echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
"""
NO_RIGHTS = ["strace", "-f", "-o", "/dev/null", "-e", "inject=unshare,mount,fsopen:error=EPERM"]


def on_host(box, setup, *words):
    """Run SETUP as root, and then WORDS as the box's user."""
    if os.getuid() != 0:
        pytest.skip("only root can stage another host")
    script = f'{setup}\ncd "$PWD"; setpriv --reuid {box.uid} --regid {box.gid} --clear-groups "$@"'
    as_root = {"user": 0, "group": 0, "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    return box.run("unshare", "--mount", "sh", "-ec", script, "sh", *words, **as_root)


def test_on_simulated_ubuntu_the_refusal_names_apparmor_and_the_shipped_profile(user_box):
    box = user_box
    result = on_host(box, UBUNTU, *NO_RIGHTS, "astbox", "run", "--", "touch", "started")
    assert (result.returncode, box.files()) == (125, [])
    assert "AppArmor gives a user namespace no rights" in result.stderr
    assert "apparmor_parser" in on_host(box, UBUNTU, *NO_RIGHTS, "astbox", "doctor").stdout

    staged = box.top / "staged"
    install = ["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", staged]
    subprocess.run(install, check=True, capture_output=True, timeout=120)
    named = re.search(r"apparmor_parser --replace (/[^']+)'", result.stderr)[1]
    profile = Path(f"{staged}{named}").read_text()
    (program,) = staged.rglob("bin/astbox")
    assert f"/{program.resolve().relative_to(staged)}" in profile and "userns," in profile


def test_on_simulated_ubuntu_the_best_target_that_is_named_runs(user_box):
    refusal = on_host(user_box, UBUNTU, *NO_RIGHTS, "astbox", "run", "true").stderr
    best = re.search(r"can meet is ([L0-9:/]+)", refusal)[1]
    result = on_host(user_box, UBUNTU, *NO_RIGHTS, "astbox", "run", "-t", best, "echo", "ran")
    assert result.stdout == "ran\n", result.stderr


def test_in_a_container_on_simulated_ubuntu_the_container_is_blamed(user_box):
    result = on_host(user_box, UBUNTU, "container", "astbox", "run", "true")
    assert "seccomp=unconfined" in result.stderr and "apparmor_parser" not in result.stderr


def test_on_a_filesystem_with_no_idmapped_mounts(box):
    setup = f'mount -t ramfs ramfs "$PWD"; chown {box.uid}:{box.gid} "$PWD"'
    result = on_host(box, setup, "astbox", "run", "-q", "sh", "-c", "echo ran > file; cat file")
    if box.is_root:
        assert (result.returncode, result.stdout) == (125, "")
        assert "idmapped" in result.stderr and "as an ordinary user" in result.stderr
    else:
        assert result.stdout == "ran\n", result.stderr
