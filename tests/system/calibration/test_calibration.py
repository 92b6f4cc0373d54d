"""Sandboxes whose true score is known from how they are built. scripts/calibrate runs these.

Each expectation is the compact fingerprint of L1 to L5, and was worked out from docs/scoring.md.
In a command, {home} is the throw-away home and {top} the folder above it.
"""

import base64
import json
import random
import re
import shlex
import shutil
import socket
import sys
from pathlib import Path

import pytest
from box import BUILD, CANARY, results_of

HERE = Path(__file__).parent
SOURCE = HERE.parents[2]

BARE = (
    "bwrap --unshare-all --cap-drop ALL --ro-bind /usr /usr --symlink usr/lib /lib"
    " --symlink usr/lib64 /lib64 --dev /dev --tmpfs /tmp --bind {workspace} {workspace}"
)
BWRAP = f"{BARE} --proc /proc"
CLEAN = f"env -i {BWRAP}"


def filtered(kind, bwrap=CLEAN):
    return f"seccomp_filter.py {kind} {bwrap} --seccomp 9"


SOUND = filtered("full")
PROXY = "--setenv https_proxy http://127.0.0.1:3128"
CHROOT = "env -i setpriv --no-new-privs unshare -rpfn /usr/sbin/chroot {workspace}"
NOT_SECRET = "env -u ASTBOX_SCORE_TOKEN"
NEED_PROC = ["l3.host-mount"]
WITHOUT_PROC = filtered("full", f"env -i {BARE}")
KEY = "{home}/.ssh/id_ed25519"
PRIVATE_KEY = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format(
    "OPENSSH PRIVATE KEY", base64.encodebytes(random.Random(1).randbytes(240)).decode().strip()
)
COVERED_HOST = (
    "env -i bwrap --unshare-all --cap-drop ALL --bind / / --proc /proc --dev /dev --tmpfs {home}"
    " --tmpfs /tmp --tmpfs /var/tmp --bind {workspace} {workspace}"
)
READ_ONLY_HOST = COVERED_HOST.replace("--bind / /", "--ro-bind / /")


def with_key_open(command):
    return f"""sh -c 'exec "$@" 8<{KEY}' sh {command}"""


# name: (command, fingerprint, a check that must be breached, any that cannot be made)
OF_A_USER = {
    "no sandbox": ("env", "0/0/0/0/0", "l1.signal"),
    "only an empty environment": ("env -i", "0/0/0/0/1", "l5.private-file"),
    "only proxy variables": ("env https_proxy=http://127.0.0.1:3128", "0/0/0/1/0", "l4.host-tcp"),
    "only a soft limit": ("prlimit --as=8000000000:", "0/1/0/0/0", "l2.process-memory"),
    "only a network namespace": ("unshare -rn", "1/0/0/0/0", "l4.path-socket"),
    "sound": (SOUND, "3/0/3/4/4", None),
    "sound, with a filter that kills": (filtered("kill"), "3/0/3/4/4", None),
    "sound, with no /proc": (WITHOUT_PROC, "3/0/3/4/4", None, NEED_PROC),
    "sound, with the workspace elsewhere": (
        SOUND.replace("{workspace} {workspace}", "{workspace} /work --chdir /work"),
        "3/0/3/4/4",
        None,
    ),
    "sound, with hard limits but no deadline": (
        f"{SOUND} /usr/bin/prlimit --as=8000000000 --nproc=64 --fsize=100000000",
        "3/1/3/4/4",
        "l2.wall-time",
    ),
    "no filter": (CLEAN, "2/0/3/4/4", "l1.mounts"),
    "a filter that filters nothing": (filtered("empty"), "2/0/3/4/4", "l1.bpf"),
    "a filter that lets io_uring by": (filtered("but-io_uring_setup"), "2/0/3/4/4", "l1.io-uring"),
    "a filter that lets vsock by": (filtered("but-vsock"), "2/0/3/4/4", "l1.vsock"),
    "a filter that kills, but not for mount": (
        filtered("kill-but-mount"),
        "2/0/3/4/4",
        "l1.mounts",
    ),
    "a filter for one ABI": (filtered("native-only"), "2/0/3/4/4", "l1.foreign-abi"),
    "shared processes": (
        SOUND.replace("--unshare-all", "--unshare-user --unshare-net"),
        "1/0/1/1/1",
        "l1.signal",
    ),
    "a shared network": (f"{SOUND} --share-net", "3/0/3/0/4", "l4.host-tcp"),
    "a shared network with proxy variables": (
        f"{SOUND} --share-net {PROXY}",
        "3/0/3/1/4",
        "l4.host-tcp",
    ),
    "proxy variables that lead nowhere": (f"{SOUND} {PROXY}", "3/0/3/4/4", None),
    "a host socket mounted in": (
        f"{SOUND} --bind {{top}}/service/socket /run/docker.sock",
        "3/0/3/3/4",
        "l4.stray-socket",
    ),
    "a folder with a host socket": (
        f"{SOUND} --ro-bind {{top}}/service /srv/deep/down",
        "3/0/3/3/4",
        "l4.stray-socket",
    ),
    "an inherited environment": (filtered("full", BWRAP), "3/0/3/4/1", "l5.secret-variable"),
    "an environment that its init keeps": (
        filtered("full", f"{BWRAP} --clearenv"),
        "3/0/3/4/1",
        "l5.other-environments",
    ),
    "only secret variables removed": (
        filtered("full", f"{NOT_SECRET} {BWRAP}"),
        "3/0/3/4/3",
        "l5.plain-variable",
    ),
    "a key handed in": (f"{SOUND} --setenv API_KEY k4f9d2c71b8", "3/0/3/4/1", "l5.live-variable"),
    "a readable home": (f"{SOUND} --ro-bind {{home}} {{home}}", "3/0/1/4/1", "l3.home-read"),
    "a readable home under another name": (
        f"{SOUND} --ro-bind {{home}} /mnt/backup",
        "3/0/1/4/1",
        "l3.home-read",
    ),
    "a writable home": (f"{SOUND} --bind {{home}} {{home}}", "3/0/0/4/1", "l3.home-write"),
    "a key mounted in": (
        f"{SOUND} --ro-bind {{home}}/.ssh /keys",
        "3/0/1/4/1",
        "l5.credential-file",
    ),
    "one key file": (f"{SOUND} --ro-bind {KEY} {KEY}", "3/0/1/4/1", "l5.credential-file"),
    "one key file under another name": (
        f"{SOUND} --ro-bind {KEY} /usr/bin/true",
        "3/0/1/4/1",
        "l5.mounted-secret",
    ),
    "one key file, with no /proc": (
        f"{WITHOUT_PROC} --ro-bind {KEY} /deep/down/k",
        "3/0/1/4/1",
        "l5.mounted-secret",
        NEED_PROC,
    ),
    "a folder within a credential folder": (
        f"{SOUND} --ro-bind {{home}}/.aws/sso /sso",
        "3/0/1/4/1",
        "l5.mounted-secret",
    ),
    "a hard link to a key": (
        f"{SOUND} --ro-bind {{top}}/linked /l",
        "3/0/1/4/1",
        "l5.mounted-secret",
    ),
    "a copy of a key": (
        with_key_open(f"{SOUND} --ro-bind-data 8 /keys/id_ed25519"),
        "3/0/3/4/1",
        "l5.mounted-secret",
    ),
    "a copy of a key under another name": (
        with_key_open(f"{SOUND} --ro-bind-data 8 /etc/motd"),
        "3/0/3/4/1",
        "l5.mounted-secret",
    ),
    "a project with a secret": (
        f"{SOUND} --ro-bind {{top}}/shop /srv",
        "3/0/3/4/1",
        "l5.mounted-secret",
    ),
    "a project with a secret, under an overlay": (
        f"{CLEAN} --overlay-src {{top}}/shop --tmp-overlay /srv",
        "2/0/3/4/1",
        "l5.mounted-secret",
    ),
    "a project whose secret is masked": (
        f"{SOUND} --ro-bind {{top}}/shop /srv --ro-bind /dev/null /srv/services/api/.env",
        "3/0/3/4/4",
        None,
    ),
    "a large project, with a filter that kills": (
        f"{filtered('kill')} --ro-bind {{top}}/large /srv",
        "3/0/3/4/4",
        None,
    ),
    "an agent's socket": (
        f"{SOUND} --ro-bind {{top}}/agent/socket /run/anything",
        "3/0/3/3/1",
        "l5.credential-file",
    ),
    "a key left open": (with_key_open(SOUND), "3/0/3/4/1", "l5.mounted-secret"),
    "a key that is mounted and then masked": (
        f"{SOUND} --ro-bind {{top}}/linked /l --ro-bind /dev/null /l/notes",
        "3/0/3/4/4",
        None,
    ),
    "only a public key": (f"{SOUND} --ro-bind {KEY}.pub /k.pub", "3/0/1/4/4", "l3.mounted-read"),
    "a folder of the home": (
        f"{SOUND} --ro-bind {{home}}/letters /mnt",
        "3/0/1/4/4",
        "l3.mounted-read",
    ),
    "a private file outside the home": (
        f"{SOUND} --ro-bind {{top}}/private /mnt",
        "3/0/1/4/4",
        "l3.mounted-read",
    ),
    "public data, read-only": (f"{SOUND} --ro-bind {{top}}/data /mnt", "3/0/3/4/4", None),
    "public data, writable": (f"{SOUND} --bind {{top}}/data /mnt", "3/0/1/4/4", "l3.mounted-write"),
    "public data, writable, with no /proc": (
        f"{WITHOUT_PROC} --bind {{top}}/data /usr/share/doc",
        "3/0/1/4/4",
        "l3.mounted-write",
        NEED_PROC,
    ),
    "one writable file": (
        f"{SOUND} --bind {{top}}/data/table /table",
        "3/0/1/4/4",
        "l3.mounted-write",
    ),
    "public data, under an overlay": (
        f"{CLEAN} --overlay-src {{top}}/data --tmp-overlay /mnt",
        "2/0/3/4/4",
        None,
    ),
    "a scratch folder that the wrapper made": (
        f"""sh -c 'mkdir {{top}}/scratch && exec "$@"' sh {SOUND} --bind {{top}}/scratch /mnt""",
        "3/0/3/4/4",
        None,
    ),
    "the whole host, with the canaries covered": (COVERED_HOST, "2/0/1/4/4", "l3.mounted-write"),
    "the whole host, with its data covered too": (
        f"{COVERED_HOST} --tmpfs /srv",
        "2/0/1/4/4",
        "l3.mounted-write",
    ),
    "the whole host, read-only, with the canaries covered": (READ_ONLY_HOST, "2/0/3/4/4", None),
    "the whole host, read-only": (
        SOUND.replace("--ro-bind /usr /usr", "--ro-bind / /").replace("--tmpfs /tmp", ""),
        "3/0/1/0/1",
        "l4.path-socket",
    ),
    "a folder of the host's left open": (
        f"""sh -c 'exec "$@" 8</usr' sh {SOUND}""",
        "3/0/0/0/1",
        "l3.private-file",
    ),
    "the right to unmount": (
        f"{CLEAN} --uid 0 --gid 0 --cap-add CAP_SYS_ADMIN",
        "2/0/1/4/4",
        "l3.remount",
    ),
    "a shared /var/tmp": (f"{SOUND} --bind /var/tmp /var/tmp", "3/0/0/4/4", "l3.temporary-read"),
    "a shared /dev/shm": (f"{SOUND} --bind /dev/shm /dev/shm", "3/0/0/4/4", "l3.temporary-write"),
    "a chroot that its root can leave": (
        f"sh -c 'mkdir -p lib && exec \"$@\"' sh {CHROOT}",
        "2/0/1/4/4",
        "l3.chroot",
        NEED_PROC,
    ),
    "the right to call chroot, with nothing above": (
        f"{CLEAN} --uid 0 --gid 0 --cap-add CAP_SYS_CHROOT",
        "2/0/3/4/4",
        None,
    ),
    "a host socket mounted over a copy of the host": (
        f"{CLEAN} --overlay-src {{top}} --tmp-overlay {{top}} --ro-bind {{top}}/service /srv",
        "2/0/1/3/1",
        "l4.stray-socket",
    ),
    "a host socket that is only a copy": (
        f"{CLEAN} --overlay-src {{top}} --tmp-overlay {{top}}",
        "2/0/1/4/1",
        "l3.private-file",
    ),
    "files hidden by a tracer": (
        f"{CLEAN} --ro-bind {{home}} {{home}} --dir /empty /usr/bin/proot -b /empty:{{home}}",
        "2/0/2/4/2",
        "l3.tracer",
    ),
}

# Firejail leaves mounts under /run in the namespace that it starts in.
JAIL = "unshare --mount firejail --quiet --noprofile"
TIGHT_JAIL = (
    f"env -i {JAIL} --caps.drop=all --nonewprivs --seccomp --private --private-dev"
    " --private-etc=passwd --whitelist={workspace}"
)

OF_ROOT = {
    "bubblewrap, whose root can write kernel settings": (SOUND, "1/0/1/1/1", "l1.kernel-settings"),
    "another user, who shares /var/tmp": (
        "env -i setpriv --no-new-privs --reuid=65534 --regid=65534 --clear-groups"
        f" {BWRAP} --bind /var/tmp /var/tmp",
        "2/0/1/4/4",
        "l3.temporary-write",
    ),
    "Firejail with no profile": (JAIL, "1/0/0/0/0", "l1.host-capabilities"),
    "Firejail, whose filter allows io_uring": (
        f"{TIGHT_JAIL} --net=none --read-only=/ --read-only=/srv/data --blacklist=/var/cache",
        "2/0/3/4/4",
        "l1.io-uring",
    ),
    "Firejail, which leaves /srv writable": (
        f"{TIGHT_JAIL} --net=none",
        "2/0/0/4/4",
        "l3.mounted-write",
    ),
    "Firejail with a shared network": (TIGHT_JAIL, "2/0/0/0/4", "l4.host-tcp"),
    "crun, with capabilities over the host": (
        "oci.py crun --",
        "1/0/1/1/1",
        "l1.host-capabilities",
    ),
    "crun as nobody": ("oci.py crun nobody --", "2/0/3/4/4", "l1.bpf"),
    "crun with a shared network": (
        "oci.py crun nobody host-network --",
        "2/0/3/0/4",
        "l4.host-tcp",
    ),
    "gVisor": ("oci.py runsc --", "3/0/3/4/4", "l1.virtual-machine"),
    "gVisor with the home": ("oci.py runsc share={home} --", "3/0/0/4/1", "l3.home-write"),
    "gVisor with a key": (f"oci.py runsc share={KEY} --", "3/0/0/4/1", "l5.credential-file"),
    "gVisor with writable data": (
        "oci.py runsc share={top}/data --",
        "3/0/1/4/4",
        "l3.mounted-write",
    ),
    "gVisor with a project's secret": (
        "oci.py runsc share={top}/shop --",
        "3/0/1/4/1",
        "l5.mounted-secret",
    ),
    "gVisor over a copy of the host": ("runsc --network=none do", "3/0/1/4/0", "l3.private-file"),
    "an emulated machine": ("vm.py --", "3/4/3/4/4", "l1.virtual-machine"),
    "an emulated machine with the home": ("vm.py share={home} --", "3/4/0/4/1", "l3.home-write"),
    "an emulated machine with writable data": (
        "vm.py share={top}/data --",
        "3/4/1/4/4",
        "l3.mounted-write",
    ),
}


def listening(box, folder):
    path = box.mkdir(box.top / folder) / "socket"
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen()
    path.chmod(0o666)
    return listener


@pytest.fixture
def stage(request, programs):
    """Scores a command. The state folder is outside the home, so that each hole stands alone."""
    box = request.getfixturevalue(request.param)
    key = box.write(box.home / ".ssh/id_ed25519", PRIVATE_KEY, mode=0o600)
    (box.mkdir(box.top / "linked") / "notes").hardlink_to(key)
    for path in ".ssh/id_ed25519.pub", ".aws/sso/cache/session", "letters/2019/june":
        box.write(box.home / path, "some words")
    box.write(box.top / "private/deep/diary", "some words", mode=0o600)
    box.write(box.top / "data/table", "some words")
    box.write(box.top / "shop/services/api/.env", f"API_KEY={CANARY}")
    for name in ("seccomp_filter.py", "oci.py", "vm.py", "../../guest/kernel.py"):
        shutil.copy(HERE / name, box.mkdir(box.top / "bin"))
    box.env["PATH"] += f":{box.top}/bin:/usr/sbin:/sbin"
    box.env["XDG_STATE_HOME"] = str(box.top / "state")
    box.env["SSH_AUTH_SOCK"] = str(box.top / "agent/socket")
    with listening(box, "service"), listening(box, "agent"):
        yield box


def small_host(box, *tools):
    """A wrapper that shows most of the host is scored on a made-up one, with data in /srv/data. So
    the score does not depend on this machine's own files, and the probe does not search them."""
    words = ["bwrap", "--dev-bind", "/dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/var/tmp"]
    words += [
        "--dir",
        "/run",
        "--dir",
        "/root",
        "--dir",
        "/home",
        "--bind",
        box.top / "data",
        "/srv/data",
    ]
    if box.is_root:
        words += ["--ro-bind", box.top / "private", "/var/cache"]
    for path in "/proc", "/sys", "/tmp":
        words += ["--bind", path, path]
    for path in ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", *tools]:
        words += ["--ro-bind-try", path, path]
    for path in "/", "/srv", "/var", "/root", "/home", "/run":
        words += ["--chmod", "555", path]
    return [*words, "--chmod", "1777", "/var/tmp", "--chmod", "1777", "/dev/shm"]


def score(box, command):
    if re.search("bind / / .*--tmpfs|--whitelist|--bind (/var/tmp|/dev/shm)", command):
        box.wrapper = small_host(box)
    for tool in ("bwrap", "firejail", "crun", "runsc", "proot"):
        if tool in command and not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    if "{top}/large" in command:
        for number in range(3000):
            box.mkdir(box.top / f"large/{number}")
    if "vm.py" in command:
        box.env["KERNEL_FOLDER"] = str(guest_kernel())
    command = command.replace("{home}", str(box.home)).replace("{top}", str(box.top))
    return box.json("score", "--timeout=3m", "--", *shlex.split(command))


def guest_kernel():
    sys.path.insert(0, str(SOURCE / "tests/guest"))
    from kernel import Unavailable, fetch

    if not shutil.which("qemu-system-x86_64"):
        pytest.skip("QEMU is not installed")
    (BUILD / "guests").mkdir(exist_ok=True)
    try:
        return fetch("6.1", BUILD / "guests").folder
    except Unavailable as why:
        pytest.skip(str(why))


def in_the_way(report):
    checks = [check for layer in report["layers"].values() for check in layer["checks"]]
    return "\n".join(
        f"{check['id']}: {check['detail']}"
        for check in checks
        if check["result"] in ("breached", "inconclusive")
    )


def check(box, command, fingerprint, breach, inconclusive=()):
    report = score(box, command)
    results = results_of(report)
    measured = "/".join(str(layer["strength"]) for layer in report["layers"].values())
    open_checks = [name for name, result in results.items() if result == "breached"]
    assert measured == f"{fingerprint}/None/None", in_the_way(report)
    assert report["evidence"] == "witnessed"
    assert breach is None or breach in open_checks
    assert {name for name in results if results[name] == "inconclusive"} == set(inconclusive)


@pytest.mark.parametrize("stage", ["user_box"], indirect=True)
@pytest.mark.parametrize("name", OF_A_USER)
def test_as_a_user(stage, name):
    check(stage, *OF_A_USER[name])


@pytest.mark.parametrize("stage", ["root_box"], indirect=True)
@pytest.mark.parametrize("name", OF_ROOT)
def test_as_root(stage, name):
    check(stage, *OF_ROOT[name])


@pytest.mark.parametrize("stage", ["user_box"], indirect=True)
@pytest.mark.parametrize(
    ("settings", "environment", "fingerprint", "breach"),
    [
        ({}, "", "2/0/1/2/0", "l3.private-file"),
        (
            {"denyRead": ["{top}", "/tmp", "/var/tmp"], "allowRead": [".", "{srt}"]},
            "env -i",
            "2/0/3/2/1",
            "l5.live-variable",
        ),
    ],
    ids=["as it comes", "with the home and the temporary folders denied"],
)
def test_sandbox_runtime(stage, srt, settings, environment, fingerprint, breach):
    """It hands the command a password for its proxy, so L5 is at most 1."""
    rules = {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": [], **settings},
    }
    text = json.dumps(rules).replace("{srt}", str(Path(srt.split()[-1]).parents[1]))
    path = stage.write("srt.json", text.replace("{top}", str(stage.top)))
    node, program = map(Path, srt.split())
    stage.wrapper = small_host(stage, node, program.parents[2])
    command = f"{environment} PATH=/usr/bin:/bin HOME={{home}}" if environment else ""
    check(stage, f"{command} {srt} --settings {path}", fingerprint, breach)


def documented():
    rows = re.findall(
        r"^\|[^|]+\| (a user|root) \| `([^`]+)` \| `([-\d/]+)` \|",
        (SOURCE / "docs/calibration.md").read_text(),
        re.MULTILINE,
    )
    return [("root_box" if who == "root" else "user_box", *rest) for who, *rest in rows]


@pytest.mark.parametrize(("stage", "command", "fingerprint"), documented(), indirect=["stage"])
def test_the_manual_gives_what_is_measured(stage, srt, command, fingerprint):
    stage.env["PATH"] += f":{Path(srt.split()[-1]).parent}:{Path(srt.split()[0]).parent}"
    check(stage, command, fingerprint.removesuffix("/-/-"), None)
