"""Random calls in the workspace give the same results and the same tree as outside.

Root has no capabilities inside, so the comparison is an ordinary user's. ASTBOX_TEST_SEEDS=N tries
more seeds.
"""

import os
import stat
from errno import EACCES, EPERM, EXDEV
from pathlib import Path

import pytest
from box import remove

SEEDS = range(int(os.environ.get("ASTBOX_TEST_SEEDS", "8")))
CALLS = 600
# The filter refuses what Landlock would miss, and the broker moves no tree that it cannot list.
REFUSED_WITHOUT_NAMESPACES = "xattr truncating-read unreadable"
PROGRAM = (Path(__file__).parents[1] / "programs/random_calls.py").read_text()
SET_TIMES_BEFORE_NS = 10**15  # any later time is the clock's


def describe_tree(folder, first_names):
    """A line for each file. It opens up what is closed, once it has noted the mode.

    The count of links is left out, since the journal keeps a deleted file by linking to it.
    """
    for path in sorted(folder.iterdir()):
        status = path.lstat()
        facts = [stat.filemode(status.st_mode), status.st_uid, status.st_gid]
        if not stat.S_ISFIFO(status.st_mode):  # On a read-only mount, a write to one sets no time.
            facts.append(min(status.st_mtime_ns, SET_TIMES_BEFORE_NS))
        if status.st_ino in first_names:
            facts = ["a link to", first_names[status.st_ino]]
        elif path.is_symlink():
            facts.append(os.readlink(path))
        else:
            path.chmod(0o700)
            facts += [(name, os.getxattr(path, name)) for name in sorted(os.listxattr(path))]
            facts += [path.read_bytes()] if path.is_file() else []
        first_names.setdefault(status.st_ino, str(path))
        yield f"{path} {facts}"
        if stat.S_ISDIR(status.st_mode):
            yield from describe_tree(path, first_names)


def outcome_of(box, run, seed):
    """Both sides have the same path, and start with files from before the run."""
    box.mkdir("sub")
    box.write("a/b", "old\n")
    box.write("c", "old\n")
    left_out = REFUSED_WITHOUT_NAMESPACES if box.wrapper else ""
    results = run(f"python3 - {seed} {CALLS} {left_out}", input=PROGRAM).splitlines()
    tree = list(describe_tree(box.workspace, {}))
    remove(box.workspace)
    return results, tree


@pytest.mark.parametrize("has_namespaces", [True, False], ids=["namespaces", "no-namespaces"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_calls_do_as_they_do_outside(user_box, seed, has_namespaces):
    box = user_box
    if not has_namespaces:
        box.refuse_namespaces()
        box.write(box.home / ".config/astbox/profiles/default.yaml", "target: L4:0/L5:3\n")
    results, tree = outcome_of(box, box.outside, seed)
    assert sum(" -> ok" in line for line in results) > CALLS // 10
    results_inside, tree_inside = outcome_of(box, box.inside, seed)
    for inside, outside in zip(results_inside, results, strict=True):
        assert inside == outside
    assert tree_inside == tree


@pytest.mark.parametrize("call", ["os.unlink(link)", "os.rename(link, 'moved')"])
def test_a_call_on_a_link_in_proc_leaves_the_file_alone(box, call):
    box.write("file")
    script = f"import os; link = '/proc/self/fd/%d' % os.open('file', os.O_RDONLY); {call}"
    box.assert_fails("python3", input=script, error=(EACCES, EPERM, EXDEV))
    assert box.files() == ["file"]


@pytest.mark.parametrize(
    "script",
    [
        "fd = os.open('new', os.O_WRONLY | os.O_CREAT); os.truncate('new', 1)",
        "fd = os.open('new', os.O_WRONLY | os.O_CREAT, 0)",
    ],
    ids=["truncated by name", "unreadable"],
)
def test_a_file_that_the_command_has_open_is_not_taken_for_the_hosts(box, script):
    box.inside(
        "python3", input=f"import os, time; {script}; time.sleep(0.2); os.write(fd, b'later')"
    )
    result = box.astbox("undo", "last")
    assert (result.returncode, box.files()) == (0, []), result.stderr


RACE = """
import errno, os, threading

def make_and_remove():
    for _ in range(500):
        for call, path in [(os.mkdir, "a"), (os.mkdir, "a/b"), (os.rmdir, "a/b"), (os.rmdir, "a")]:
            try:
                call(path)
            except OSError as error:
                errors.add(errno.errorcode[error.errno])

errors = set()
threads = [threading.Thread(target=make_and_remove) for _ in range(4)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(*errors)
"""


def test_threads_that_make_the_same_directories_get_the_usual_errors(box):
    assert set(box.inside("python3", input=RACE).split()) <= {"EEXIST", "ENOENT", "ENOTEMPTY"}


def test_a_umask_counts_at_once(user_box):
    """The broker keeps one for a moment, if it has not just been set."""
    script = """
import os, time
for bits in (0o77, 0o22, 0o27):
    time.sleep(0.15)
    os.mkdir(f"before{bits}")
    os.umask(bits)
    os.mkdir(f"after{bits}")
    print(oct(os.stat(f"after{bits}").st_mode & 0o777))
"""
    assert user_box.inside("python3", input=script).split() == ["0o700", "0o755", "0o750"]


def test_the_broker_leaves_the_callers_cpus_as_they_were(box):
    script = """
import os
for cpus in (os.sched_getaffinity(0), {max(os.sched_getaffinity(0))}):
    os.sched_setaffinity(0, cpus)
    for number in range(200):
        open(f"file{len(cpus)}-{number}", "w").close()
        print(os.sched_getaffinity(0) == cpus)
"""
    assert box.inside("python3", input=script).split() == ["True"] * 400


def test_a_directory_may_be_named_like_a_deleted_one(box):
    box.inside("mkdir 'old (deleted)'; cd 'old (deleted)'; echo new > file")
    assert (box.workspace / "old (deleted)/file").read_text() == "new\n"


@pytest.mark.parametrize("flags", ["O_WRONLY", "O_RDONLY"])
def test_a_change_by_descriptor_is_undone(box, flags):
    """The file is open for writing as well, and only that descriptor needs no broker."""
    file = box.write("file", "old\n")
    file.chmod(0o644)
    before = file.stat()
    script = f"""
import os
writer, fd = os.open("file", os.O_WRONLY), os.open("file", os.{flags})
os.fchmod(fd, 0o600)
os.utime(fd, (1, 1))
"""
    box.inside("python3", input=script)
    assert (stat.S_IMODE(file.stat().st_mode), file.stat().st_mtime) == (0o600, 1)
    assert box.astbox("undo", "last").returncode == 0
    assert (file.stat().st_mode, file.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)
