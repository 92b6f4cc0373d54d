"""What the journal saves, and what it says when it cannot."""

import os
import time

import pytest
from box import SECONDS, warnings_in

WAIT = "echo ready; read _"
SMALL_BUDGET = ["--undo-budget", "1M"]


def append(file, text):
    with file.open("a") as stream:
        stream.write(text)


@pytest.mark.parametrize("loss", ["rm notes", "echo new > notes"])
def test_what_you_add_to_a_file_that_the_command_has_open_is_saved(box, loss):
    notes = box.write("notes", "old\n")
    with box.running(f"exec 5>> notes; {WAIT}; {loss}") as run:
        append(notes, "mine\n")
        run.communicate("\n", SECONDS)
    saved = [file.read_bytes() for file in box.state.glob("journals/*/data/[0-9]*")]
    assert b"old\nmine\n" in saved


def test_undo_spares_a_file_that_you_keep_open(box):
    notes = box.write("notes", "old\n")
    with notes.open("a", buffering=1) as mine:
        with box.running(f"echo its >> notes; {WAIT}") as run:
            mine.write("mine\n")
            run.communicate("\n", SECONDS)
        assert box.run("astbox", "undo", "last").returncode == 1
    assert notes.read_text() == "old\nits\nmine\n"


def test_a_file_that_is_only_opened_is_no_change(user_box):
    box = user_box
    database = box.write("database", "x" * 2**21)
    time.sleep(max(0, database.stat().st_ctime + 2.1 - time.time()))  # as old as a coarse tick
    assert box.reported("head -c1 <> database", *SMALL_BUDGET)["journal"] is None
    report = box.reported("printf y 1<> database", *SMALL_BUDGET)
    assert "the change to database cannot be undone" in warnings_in(report)[0]


def test_a_large_held_copy_counts_against_the_budget(user_box):
    user_box.write("large", "x" * 2**21)
    said = user_box.attempt("ln large .mcp.json", *SMALL_BUDGET).stderr
    assert "refused a write to .mcp.json: it is over the journal's budget" in said


@pytest.mark.parametrize("first", ["", "rm .mcp.json;"], ids=["named", "deleted"])
def test_a_held_file_that_outgrows_the_budget_ends_the_run(user_box, first):
    script = f"exec 5> .mcp.json; {first} head -c 3M /dev/zero >&5; sleep {SECONDS}"
    result = user_box.attempt(script, *SMALL_BUDGET)
    assert result.returncode == 137
    assert "the held file .mcp.json cannot grow: it is over the journal's budget" in result.stderr


def test_a_held_file_may_grow_however_much_was_saved_for_undo(user_box):
    user_box.write("large", "x" * 5 * 2**20)
    script = "rm large; head -c 3M /dev/zero > .mcp.json; touch later; sleep 0.3; rm later"
    report = user_box.reported(script, "--undo-budget", "8M")
    assert user_box.files() == []
    assert os.path.getsize(report["quarantined"][0]["kept_at"]) == 3 * 2**20


def test_a_lost_attribute_is_named(user_box):
    try:
        os.setxattr(user_box.write("file"), "user.tag", b"mine")
    except OSError as error:
        pytest.skip(f"this filesystem has no user attributes: {error}")
    report = user_box.reported("python3 -c \"import os; os.removexattr('file', 'user.tag')\"")
    assert "the change to file cannot be undone" in warnings_in(report)[0]
