"""The Debian package. It is installed on overlays, in a mount namespace that ends with the test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from box import make_folder, remove
from installing import assert_does_the_main_job, building_in, clone_into, need, output_of

PROFILE = "etc/apparmor.d/astbox"
RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

# No profile may reach the kernel. AppArmor's programs are stubs that note how they were called,
# and its interface is covered as well.
STAGE = """
mount -t tmpfs tmpfs "$1"
for folder in /etc /usr /var/cache /var/lib /var/log; do
    layer=$1$folder
    mkdir -p "$layer/upper" "$layer/work"
    mount -t overlay -o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" none $folder
done
[ ! -d /sys/kernel/security ] || mount -t tmpfs tmpfs /sys/kernel/security
for program in aa-enabled apparmor_parser; do
    printf '#!/bin/sh\\necho "${0##*/} $*" >>/var/log/apparmor-calls\\n' >/usr/local/sbin/$program
    chmod 755 /usr/local/sbin/$program
done
echo ready
read -r until_the_test_ends
"""
SYSTEM = {"PATH": "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"}


@pytest.fixture(scope="module")
def package():
    need("dpkg-buildpackage", "dh", "dh_apparmor")
    folder = make_folder()
    checkout = clone_into(folder)
    env = {**building_in(checkout), "DEB_BUILD_OPTIONS": "nocheck noautodbgsym"}
    # Debugging symbols would be stripped anyway, and take a quarter of the time.
    env |= {"DEB_CFLAGS_APPEND": "-g0"}
    output_of("dpkg-buildpackage", "--no-sign", "-Pnocheck", "-Zgzip", cwd=checkout, env=env)
    shutil.rmtree(checkout)
    (file,) = folder.glob("astbox_*.deb")
    output_of("dpkg-deb", "-x", file, folder / "root")
    yield file
    remove(folder)


@pytest.fixture
def system(package, tmp_path):
    """The words that run a command, as root, on a system that has the package."""
    if os.getuid() != 0:
        pytest.skip("only root can stage a system to install on")
    words = ["unshare", "--mount", "--propagation=private", "sh", "-ec", STAGE, "sh", tmp_path]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        enter = ["nsenter", "--mount", f"--target={holder.pid}"]
        output_of(*enter, "dpkg", "--no-triggers", "--path-include=*", "-i", package, env=SYSTEM)
        yield enter


def field(package, name):
    return output_of("dpkg-deb", "--field", package, name).strip()


def test_lintian_has_no_error_or_warning(package):
    need("lintian")
    (changes,) = package.parent.glob("*.changes")
    assert output_of("lintian", "--allow-root", "--fail-on", "error,warning", changes) == ""


def test_it_does_the_main_job_with_the_checkout_gone(system, user_box):
    if RESTRICTION.exists() and RESTRICTION.read_text() == "1\n":
        pytest.skip("this host needs the package's AppArmor profile, which a test must not load")
    user_box.env["PATH"] = "/usr/bin:/bin"
    identity = [f"--reuid={user_box.uid}", f"--regid={user_box.gid}", "--clear-groups"]
    there = ["env", f"--chdir={user_box.workspace}"]
    assert_does_the_main_job(user_box, *system, "setpriv", *identity, *there)


def test_installing_loads_the_profile_and_purging_leaves_nothing(system):
    calls = output_of(*system, "cat", "/var/log/apparmor-calls")
    assert f"apparmor_parser -r -T -W /{PROFILE}\n" in calls
    program = output_of(*system, "realpath", "/usr/bin/astbox").strip()
    assert f'profile astbox "{program}"' in output_of(*system, "cat", f"/{PROFILE}")
    assert output_of(*system, "man", "-w", "astbox-run", env=SYSTEM).startswith("/usr/share/man/")

    output_of(*system, "dpkg", "--no-triggers", "--purge", "astbox", env=SYSTEM)
    places = ["/etc", "/usr/bin", "/usr/libexec", "/usr/share/doc"]
    assert output_of(*system, "find", *places, "-maxdepth", "3", "-name", "astbox*") == ""


def test_the_releases_own_apparmor_can_parse_the_profile(package):
    apparmor = Path(os.environ.get("ASTBOX_TEST_APPARMOR", "/nonexistent"))
    parser = next(apparmor.rglob("sbin/apparmor_parser"), None)
    if not parser:
        pytest.skip("ASTBOX_TEST_APPARMOR names no unpacked apparmor package")
    dry = ["--skip-kernel-load", "--skip-cache", "--config-file=/dev/null"]
    profile = package.parent / "root" / PROFILE
    compiled = output_of(
        parser, *dry, "--base", apparmor / "etc/apparmor.d", "--stdout", profile, errors="replace"
    )
    assert "\0astbox\0" in compiled


def test_what_it_holds(package):
    usr = package.parent / "root/usr"
    assert "properties" in json.loads((usr / "share/astbox/profile.schema.json").read_text())
    assert os.access(usr / "share/doc/astbox/examples/hooks/webhook", os.X_OK)
    for completion in (
        "bash-completion/completions/astbox",
        "fish/vendor_completions.d/astbox.fish",
    ):
        assert (usr / "share" / completion).is_file()
    assert (usr / "share/zsh/vendor-completions/_astbox").is_file()
    assert output_of(usr / "bin/astbox", "--version") == f"astbox {field(package, 'Version')}\n"


def test_what_is_linked_statically_is_declared(package):
    programs = package.parent / "root/usr/bin"
    assert "INTERP" not in output_of("readelf", "-l", programs / "astbox-probe")
    declared = {entry.split()[0] for entry in field(package, "Built-Using").split(",")}
    assert declared >= {"glibc", "jansson", "libcap2", "libsodium", "libyaml"}
    assert "llhttp" in field(package, "Depends") or declared & {"llhttp", "node-undici"}
