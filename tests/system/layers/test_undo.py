"""`undo` puts back what a run changed, and leaves the user's changes."""

import os

import pytest
from box import only
from journals import EDITS, data_of, diff, journals, make_files, read, snapshot, undo
from staged import changes_of


def test_undo_restores_and_a_second_undo_redoes(box, any_disk):
    before = make_files(box)
    box.inside(EDITS)
    after = snapshot(box.workspace)
    [run] = journals(box)
    undo(box)
    assert snapshot(box.workspace) == before
    assert (box.workspace / "deleted").stat().st_nlink == 1
    assert all(change["undone"] for change in changes_of(box, run).values())
    assert "nothing left" in undo(box, run)
    undo(box)
    assert snapshot(box.workspace) == after
    undo(box, run)
    assert snapshot(box.workspace) == before


def test_undo_without_user_namespaces(user_box):
    box = user_box
    box.refuse_namespaces()
    before = make_files(box)
    box.inside(EDITS, "--target", only("L3:2"))
    assert "+more\n" in diff(box)
    undo(box)
    assert snapshot(box.workspace) == before


def test_a_session_is_undone_as_one_run(user_box):
    box = user_box
    before = make_files(box)
    box.outside(
        "astbox start --name work; trap 'astbox stop work' EXIT;"
        "astbox exec work -- rm deleted; astbox exec work -- mv dir moved; astbox diff work"
    )
    undo(box)
    assert snapshot(box.workspace) == before


def test_runs_are_undone_one_after_another(box, any_disk):
    trees = [make_files(box)]
    for script in [EDITS, "rm -r edited added moved link", "echo again > edited"]:
        box.inside(script)
        trees.append(snapshot(box.workspace))
    for run, tree in reversed(list(zip(journals(box), trees[:-1], strict=True))):
        undo(box, run)
        assert snapshot(box.workspace) == tree


def test_undo_refuses_where_the_user_has_changed_a_path(user_box):
    box = user_box
    make_files(box)
    box.inside("echo more >> edited; rm deleted dir/one; echo new > added; echo x >> dir/sub/two")
    box.outside("echo mine >> edited; echo mine > deleted")
    now = snapshot(box.workspace)
    errors = undo(box, status=1)
    assert "conflict: edited" in errors and "conflict: deleted" in errors and "added" not in errors
    assert snapshot(box.workspace) == now
    [run] = journals(box)
    undo(box, run, "edited", "added", status=1)
    assert "changed nothing" in undo(box, run, "mode", status=2)

    assert box.astbox("undo", run, "../one", cwd=box.workspace / "dir/sub").returncode == 0
    assert read(box, "dir/one") == "dir/one\n" and read(box, "added") == "new\n"
    undo(box, "--skip-conflicts", run)
    assert "added" not in box.files() and read(box, "dir/sub/two") == "dir/sub/two\n"
    assert read(box, "edited") == "edited\nmore\nmine\n" and read(box, "deleted") == "mine\n"


def test_another_file_of_the_same_size_and_time_is_the_users(user_box):
    box = user_box
    box.inside("echo command > a")
    box.outside("echo theuser > b; touch -r a b; mv b a")
    undo(box, status=1)
    assert read(box, "a") == "theuser\n"


def test_a_file_comes_back_with_its_folders(user_box):
    box = user_box
    make_files(box)
    box.inside("rm -r gone")
    undo(box, "last", "gone/b/c")
    assert [name for name in box.files() if name.startswith("gone/")] == ["gone/b", "gone/b/c"]
    assert (box.workspace / "gone/b").stat().st_mode & 0o777 == 0o750


def test_folders_that_the_user_has_used_since(user_box):
    box = user_box
    make_files(box)
    box.inside("mkdir new; echo 1 > new/made; rm turned dir/one; mkdir turned")
    box.outside("echo mine > new/mine; echo mine > turned/mine; rm -r dir")
    errors = undo(box, status=1)
    assert "conflict: turned" in errors and "conflict: dir/one" in errors and "new" not in errors
    undo(box, "--skip-conflicts", "last")
    assert os.listdir(box.workspace / "new") == ["mine"] and read(box, "turned/mine") == "mine\n"


def test_a_file_that_was_moved_goes_back_or_stays(user_box, any_disk):
    box = user_box
    box.write("old", "content\n")
    box.write("taken", "the only copy\n")
    box.inside("mv old new; mv taken moved")
    box.write("taken", "mine\n")
    [run] = journals(box)
    undo(box, run, "new")
    assert box.files() == ["moved", "old", "taken"] and read(box, "old") == "content\n"
    assert "conflict: moved" in undo(box, "--skip-conflicts", run)
    assert read(box, "moved") == "the only copy\n"


def test_a_rename_that_fails_changes_nothing(user_box):
    box = user_box
    box.write("a/same", "a\n")
    box.write("b/same", "b\n")
    before = snapshot(box.workspace)
    box.inside("! mv -T a b; echo more >> b/same")
    undo(box)
    assert snapshot(box.workspace) == before


@pytest.mark.parametrize(
    "script", ["echo x >> a", "echo x >> a; rm a", "chmod 600 a; rm a", "rm a; echo x >> b"]
)
def test_a_file_comes_back_under_all_of_its_names(box, any_disk, script):
    box.write("a", "one\n")
    box.outside("ln a b; mkdir d; ln a d/c")
    before = snapshot(box.workspace)
    box.inside(script)
    after = snapshot(box.workspace)
    undo(box)
    assert snapshot(box.workspace) == before
    undo(box)
    assert snapshot(box.workspace) == after


def test_a_writable_grant_is_undone_too(box):
    folder = box.mkdir(box.top / "granted")
    box.write(folder / "a", "one\n")
    box.inside(f"rm {folder}/a", "--write", folder)
    undo(box)
    assert (folder / "a").read_text() == "one\n"


def test_root_restores_files_to_their_owner(root_box, any_disk):
    box = root_box
    make_files(box)
    box.outside("chown -hR 4242:4242 .")
    before = snapshot(box.workspace)
    box.inside(EDITS)
    undo(box)
    assert snapshot(box.workspace) == before


def test_what_is_lost_is_said_and_its_only_copy_stays(user_box):
    box = user_box
    box.write("large", os.urandom(3 << 20))
    box.write("small", "one\n")
    box.inside("gzip large; rm small", "--undo-budget", "1M")
    assert "D large  (CANNOT BE UNDONE" in diff(box, status=1)
    assert "cannot undo large" in undo(box, status=1)
    assert box.files() == ["large.gz", "small"]


def test_a_log_that_stops_early(user_box):
    box = user_box
    box.write("small", "one\n")
    box.inside("cp small copy; rm small")
    [run] = journals(box)
    with open(data_of(box, run) / "log", "ab") as log:
        log.write(b"F 0 0 0 0 0 0 0 /\0\0")
    assert box.json("diff", run)["complete"] is False
    assert "cannot be undone" in undo(box, status=1)
    assert box.files() == ["copy", "small"]


def test_a_folder_stays_away_while_a_moved_file_must_keep_its_place(user_box):
    box = user_box
    box.outside("mkdir folder; echo inner > folder/inner; echo moved > old")
    box.inside("mv folder/inner out; rmdir folder; mv old folder; echo new > added")
    box.write("old", "mine\n")
    errors = undo(box, "--skip-conflicts", "last")
    assert "conflict: folder/inner" in errors and "conflict: out" in errors
    assert box.outside("cat old folder out") == "mine\nmoved\ninner\n"
    assert "added" not in box.files()


def test_what_is_read_only_is_undone_without_user_namespaces(user_box):
    box = user_box
    box.refuse_namespaces()
    box.outside("for n in gone kept; do mkdir $n; echo 1 > $n/file; done; chmod -R a-w gone kept")
    before = snapshot(box.workspace)
    box.inside(
        "chmod -R u+w .; rm -r gone; echo 2 > kept/file; : > kept/more; mkdir -p new/deep;"
        "chmod -R a-w kept new",
        "--target",
        only("L3:2"),
    )
    after = snapshot(box.workspace)
    for tree in [before, after]:
        undo(box)
        assert snapshot(box.workspace) == tree
