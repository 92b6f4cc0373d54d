"""A home that a released astbox has worked in, as one JSON file."""

import json
import os
import stat
from pathlib import Path

TOP = Path("/tmp/astbox-fixture")
PACKAGE_URL = "http://packages.example.com/tiny.txt"
PACKAGE = "a tiny package\n"
FILES = {
    "edited": "original\n",
    "deleted": "doomed\n",
    "script": "true\n",
    "replaced/before": "before\n",
    "linked": "what a link named .env.local once led to\n",
    ".env": "API_KEY=canary-4f9d2c71b8\n",
}


def describe(path):
    status = path.lstat()
    entry = {"mode": f"{status.st_mode:o}"}
    if stat.S_ISLNK(status.st_mode):
        return {**entry, "link": os.readlink(path)}
    if stat.S_ISREG(status.st_mode):
        entry["bytes"] = path.read_bytes().decode("latin-1")
    for name in os.listxattr(path):
        if name.startswith("user."):
            entry.setdefault("attributes", {})[name] = os.getxattr(path, name).decode("latin-1")
    return entry


def pack(home):
    paths = sorted(home.rglob("*"))
    return {str(path.relative_to(home)): describe(path) for path in paths if not path.is_socket()}


def create(path, entry):
    mode = int(entry["mode"], 8)
    if stat.S_ISLNK(mode):
        path.symlink_to(entry["link"])
    elif stat.S_ISDIR(mode):
        path.mkdir(exist_ok=True)
    elif stat.S_ISREG(mode):
        path.write_bytes(entry["bytes"].encode("latin-1"))
    else:
        os.mknod(path, mode | 0o600)  # overlayfs's mark of a deletion, which anyone may make
    for name, value in entry.get("attributes", {}).items():
        os.setxattr(path, name, value.encode("latin-1"))


def name_of_masks(workspace):
    """The 64-bit FNV-1a hash of its path."""
    digest = 0xCBF29CE484222325
    for byte in bytes(workspace):
        digest = ((digest ^ byte) * 0x100000001B3) % 2**64
    return f"{digest:016x}"


def restamp(change):
    """A line of `astbox changes 1`, with the inode and times that the host's file has here."""
    fields = change.split(" ", 8)
    if len(fields) == 9 and fields[4] != "0":
        status = os.lstat(fields[8])
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        fields[4:8] = (f"{number:x}" for number in stamp)
    return " ".join(fields)


def relocate(box):
    """Changes what tied the state to its place on disk. What is signed or hashed stays as it is."""
    for path in [*box.state.glob("*/*"), *box.state.glob("*/*/*")]:
        if path.is_file() and path.read_bytes().startswith(b"astbox "):
            path.write_bytes(path.read_bytes().replace(bytes(TOP), bytes(box.top)))
    for path in box.state.glob("staged/*/changes"):
        path.write_text("\0".join(map(restamp, path.read_text().split("\0"))))
    for path in list(box.state.glob("masks/*")):
        path.rename(path.with_name(name_of_masks(box.workspace)))


def unpack(fixture, box):
    entries = {box.home / name: entry for name, entry in json.loads(fixture.read_text()).items()}
    for path, entry in entries.items():
        create(path, entry)
        os.chown(path, box.uid, box.gid, follow_symlinks=False)
    for path, entry in reversed(entries.items()):
        if "link" not in entry:
            path.chmod(stat.S_IMODE(int(entry["mode"], 8)))
    relocate(box)
    for folder in box.state.glob("runs/*"):
        os.utime(folder)  # The killed run's last heartbeat came after what it wrote.
