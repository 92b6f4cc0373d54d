"""astbox apply merges what a run staged with what the host has done to the same files."""

import os
import random
import shlex

import pytest
from box import wait_until
from staged import CAPPED, STAGED, apply, assert_conflicts, changes_of, stages, tree_of

LINES = "".join(f"line {number}\n" for number in range(1, 101))
RUN_EDIT = "sed -i '1s/.*/run/' text"
HOST_EDIT = "sed -i '100s/.*/host/' text"
MERGED = LINES.replace("line 1\n", "run\n").replace("line 100\n", "host\n")


def text_of(box, name="text"):
    return (box.workspace / name).read_text()


def await_base(box, content):
    """A base is saved a moment after the command has first written to the file."""

    def is_saved():
        bases = [path for path in stages(box)[0].glob("bases/*") if not path.suffix]
        return any(path.read_bytes().endswith(content.encode()) for path in bases)

    wait_until(is_saved, "the base is saved")


def prepare(box, state):
    """Leaves LINES in the file, which git knows of in one way or another."""
    box.write("text", LINES.replace("line 50", "committed") if state == "dirty" else LINES)
    if state in ("clean", "dirty"):
        box.make_repository()
    if state == "untracked":
        box.outside("git init -q")
    if state == "dirty":
        box.write("text", LINES)
    if state == "clean":  # Git does not trust an entry that is as new as its index.
        index, text = box.workspace / ".git/index", box.workspace / "text"
        wait_until(
            lambda: index.touch() or index.stat().st_mtime_ns > text.stat().st_ctime_ns,
            "the index is newer",
        )


STATES = ["clean", "dirty", "untracked", "outside"]


@pytest.mark.parametrize("flags", [STAGED, CAPPED], ids=["disk", "memory"])
@pytest.mark.parametrize("state", STATES)
def test_an_edit_after_the_run_merges(box, state, flags):
    prepare(box, state)
    box.inside(RUN_EDIT, *flags)
    box.outside(HOST_EDIT)
    assert "text: merged with the host's edits" in apply(box)
    assert (text_of(box), stages(box)) == (MERGED, [])


@pytest.mark.parametrize("flags", [STAGED, CAPPED], ids=["disk", "memory"])
@pytest.mark.parametrize("state", STATES)
def test_an_edit_during_the_run_merges(user_box, state, flags):
    box = user_box
    prepare(box, state)
    with box.running(f"{RUN_EDIT}; echo ready; read line", *flags) as process:
        await_base(box, LINES)
        box.outside(HOST_EDIT)
        process.communicate("\n")
    apply(box)
    assert text_of(box) == MERGED


READ_THEN_WRITE = (
    f"cp text /tmp; echo ready; read line; (cd /tmp; {RUN_EDIT}); cat /tmp/text > text"
)


@pytest.mark.parametrize("script", [f"echo ready; read line; {RUN_EDIT}", READ_THEN_WRITE])
@pytest.mark.parametrize("state", STATES)
def test_an_edit_before_the_runs_own_merges(user_box, state, script):
    box = user_box
    prepare(box, state)
    with box.running(script, *STAGED) as process:
        if state in ("untracked", "outside"):
            await_base(box, LINES)
        box.outside(HOST_EDIT)
        process.communicate("\n")
    apply(box)
    assert text_of(box) == MERGED


def test_with_no_base_nothing_is_merged(user_box):
    """The file is too large to be saved before the run writes to it."""
    box = user_box
    box.write("text", LINES + "filler\n" * 20000)
    with box.running(READ_THEN_WRITE, *STAGED) as process:
        box.outside(HOST_EDIT)
        process.communicate("\n")
    assert_conflicts(box, ["text"])
    apply(box, "--merge", "last")
    assert {"run", "host", ">>>>>>> staged"} <= set(text_of(box).splitlines())


@pytest.mark.parametrize("flags", [STAGED, CAPPED], ids=["disk", "memory"])
def test_the_base_of_such_a_file_is_saved_when_the_run_writes_to_it(box, flags):
    filler = "filler\n" * 20000
    box.write("deep/er/text", LINES + filler)
    with box.running(f"cd deep/er; {RUN_EDIT}; echo ready; read line", *flags) as process:
        await_base(box, filler)
        box.outside(f"cd deep/er; {HOST_EDIT}")
        process.communicate("\n")
    apply(box)
    assert text_of(box, "deep/er/text") == MERGED + filler


def test_the_commit_is_not_taken_for_the_base_of_a_dirty_file(user_box):
    """On that base, the run's revert of line 50 would be lost."""
    box = user_box
    prepare(box, "dirty")
    with box.running("echo ready; read line; git checkout -q text", *STAGED) as process:
        box.outside(HOST_EDIT)
        process.communicate("\n")
    apply(box)
    assert text_of(box) == LINES.replace("line 50", "committed").replace("line 100", "host")


def test_a_touch_or_a_change_of_mode_is_no_conflict(box):
    for name in ("text", "gone", "opened"):
        box.write(name, LINES)
    box.write("binary", b"\0old")
    box.write("folder/file")
    box.inside(f"{RUN_EDIT}; rm -r gone folder; printf '\\0new' > binary; chmod +x opened", *STAGED)
    box.outside("touch text gone binary folder folder/file; chmod 600 text; echo host > opened")
    apply(box)
    assert box.outside("stat -c '%n %a' *; head -qn1 text opened") == (
        "binary 644\nopened 755\ntext 600\nrun\nhost\n"
    )
    assert text_of(box, "binary") == "\0new"


def test_a_file_that_the_run_only_touched_keeps_the_hosts_edit(user_box):
    box = user_box
    prepare(box, "outside")
    with box.running("touch text; echo ready; read line", *STAGED) as process:
        await_base(box, LINES)
        box.write("text", "host\n")
        process.communicate("\n")
    apply(box)
    assert text_of(box) == "host\n"


@pytest.fixture
def clash(box):
    """The same line, a binary file, an edit of a deleted file, and a deletion of an edited one."""
    for name in ("text", "folder/gone", "lost"):
        box.write(name, LINES)
    box.write("binary", b"\0old")
    box.inside(f"{RUN_EDIT}; printf '\\0run' > binary; rm -r folder; echo run > lost", *STAGED)
    box.outside("sed -i '1s/.*/host/' text folder/gone; printf '\\0host' > binary; rm lost")
    said = assert_conflicts(box, ["binary", "folder/gone", "lost", "text"])
    box.id = stages(box)[0].name
    assert f"'astbox apply --merge {box.id}'" in said
    return box


def test_merge_lands_both_sides_of_a_conflict(clash):
    box = clash
    apply(box, "--merge", "last")
    assert text_of(box).startswith("<<<<<<< host\nhost\n=======\nrun\n>>>>>>> staged\nline 2\n")
    assert (text_of(box, "binary"), text_of(box, f"binary.staged-{box.id}")) == ("\0host", "\0run")
    assert box.outside("head -qn1 folder/gone lost") == "host\nrun\n"
    assert (len(box.files()), stages(box)) == (6, [])


def test_overwrite_keeps_the_hosts_version(clash):
    box = clash
    assert f"text.host-{box.id}" in apply(box, "--overwrite", "last")
    assert box.outside("head -qn1 text lost text.host-* folder/*") == "run\nrun\nhost\nhost\n"
    assert (text_of(box, "binary"), text_of(box, f"binary.host-{box.id}")) == ("\0run", "\0host")
    assert not (box.workspace / "folder/gone").exists()


def test_the_patch_of_a_conflict_loses_neither_side(clash):
    box = clash
    box.outside("astbox diff last | git apply")
    assert {"run", "host"} <= set(text_of(box).splitlines())
    assert (text_of(box, "binary"), text_of(box, "folder/gone")[:4]) == ("\0host", "host")


def test_the_patch_of_a_merge_keeps_the_hosts_edit(user_box):
    box = user_box
    prepare(box, "outside")
    box.inside(RUN_EDIT, *STAGED)
    box.outside(HOST_EDIT)
    assert changes_of(box)["text"]["note"] == "merged with the host's edits"
    box.outside("astbox diff last | git apply")
    assert text_of(box) == MERGED


def test_without_git_a_merge_is_a_conflict(user_box):
    box = user_box
    prepare(box, "outside")
    box.inside(RUN_EDIT, *STAGED)
    box.outside(HOST_EDIT)
    result = box.astbox("apply", "last", env={"PATH": str(box.programs)})
    assert (result.returncode, "conflict: text" in result.stderr) == (1, True)


def test_both_options_at_once_are_bad_input(user_box):
    user_box.inside("touch new", *STAGED)
    assert user_box.astbox("apply", "--merge", "--overwrite", "last").returncode == 2


def random_edits(chance, who):
    """Each line that is written says who wrote it, and is written once."""
    script, written = ["true"], {}
    for number, name in enumerate(chance.sample(["a", "b", "d/c", "d/e", "new", "d/new"], k=4)):
        line, at = f"{who} {number}", chance.choice([1, 2, 50, 100])
        edit = chance.choice(
            ["write", "touch"] if "new" in name else ["edit"] * 3 + ["rm", "touch"]
        )
        script += {
            "write": [f"echo {line} > {name}"],
            "edit": [f"sed -i {shlex.quote(f'{at}s/.*/{line}/')} {name}"],
        }.get(edit, [f"{edit} {name}"])
        if edit in ("write", "edit"):
            written[name] = line
    return "; ".join(script), written


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASTBOX_TEST_SEEDS", "6"))))
def test_no_line_of_the_hosts_is_ever_lost(user_box, seed):
    box, chance = user_box, random.Random(seed)
    for name in ("a", "b", "d/c", "d/e"):
        box.write(name, LINES)
    (run, runs), (host, hosts) = random_edits(chance, "run"), random_edits(chance, "host")
    with box.running(f"{run}; echo ready; read line", *STAGED) as process:
        if seed % 3 == 0:
            box.outside(host)
        process.communicate("\n")
    if seed % 3:
        box.outside(host)
    before = tree_of(box.workspace)
    if box.astbox("apply", "last").returncode:
        assert tree_of(box.workspace) == before
        apply(box, chance.choice(["--merge", "--overwrite"]), "last")
    for name, line in [*runs.items(), *hosts.items()]:
        assert line in box.outside(f"cat {name}*").splitlines()
