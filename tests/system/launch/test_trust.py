"""A project's astbox.yaml is used only as `astbox trust` showed it."""

import json
import os
import pty
import re
import shutil
from errno import ENOENT, EROFS

import pytest
from box import CANARY, NO_MATCH, SECONDS, wait_until, warnings_in

PROJECT = "env: {set: {TEAM: blue}}\nfilesystem: {read: ~/data, hide: 'private/*.txt'}\n"
ROUTE = "credentials: {name: api, upstream: 'https://api.example.com', env: KEY, from: %s}\n"
TEAM = "echo ${TEAM-none}"


@pytest.fixture
def box(user_box):
    user_box.write(user_box.home / "data")
    user_box.write("private/plans.txt")
    user_box.write("astbox.yaml", PROJECT)
    return user_box


def trust(box, *words, **options):
    result = box.astbox("trust", "--yes", *words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def trusted(box):
    return {each["project"]: each["changed"] for each in box.json("trust", "--list")}


def add_worktree(box, path):
    box.outside(f"git worktree add -q --detach {path}")
    return {"cwd": (box.workspace / path).resolve()}


def test_until_it_is_trusted_it_only_hides_and_says_so(box):
    result = box.attempt(TEAM)
    assert result.stdout == "none\n"
    assert "astbox.yaml is not trusted" in result.stderr and "'astbox trust'" in result.stderr
    box.assert_stopped("cat ~/data", error=ENOENT)
    box.assert_stopped(f"grep -s {CANARY} private/plans.txt || exit 1", error=NO_MATCH)
    for command in ("plan", "verify"):
        assert "is not trusted" in warnings_in(box.json(command))[0]


@pytest.mark.parametrize(
    "text",
    ["{", "", "extends: [/etc/passwd, nobody]", "filesystem: {hide: [., /usr, '~', '/**']}"],
)
def test_an_untrusted_file_cannot_keep_a_run_from_starting(box, text):
    box.write("astbox.yaml", text)
    assert box.inside("cat private/plans.txt") == CANARY


def test_once_trusted_every_command_uses_it(box):
    trust(box)
    result = box.attempt(f"{TEAM}; cat ~/data")
    assert (result.stdout, result.stderr) == (f"blue\n{CANARY}", "")
    assert str(box.home / "data") in [each["path"] for each in box.json("plan")["paths"]]
    assert "TEAM" in str(box.json("verify")["configuration"]["env"])
    run = box.astbox("start").stdout.strip()
    try:
        assert box.astbox("exec", run, "--", "sh", "-c", TEAM).stdout == "blue\n"
    finally:
        box.astbox("stop", run)
    assert box.inside(TEAM, "-w", box.workspace, cwd=box.top) == "blue\n"
    assert box.inside(TEAM, "--no-project") == "none\n"


def test_it_overrides_an_agents_profile_and_yours_override_it(box):
    agent = "env: {set: {TEAM: agent}}\nagent: {command: [sh, -c, 'echo $TEAM']}\n"
    box.write(box.home / ".config/astbox/profiles/agent-echo.yaml", agent)
    mine = box.write(box.top / "mine.yaml", "env: {set: {TEAM: mine}}\n")
    trust(box)
    assert box.astbox("agent", "echo").stdout == "blue\n"
    assert box.astbox("agent", "-p", mine, "echo").stdout == "mine\n"
    assert box.inside(TEAM, "-p", "ci") == "blue\n"


def test_a_file_that_you_name_needs_no_trust(box):
    result = box.attempt(TEAM, "-p", "astbox.yaml")
    assert (result.stdout, result.stderr) == ("blue\n", "")


def test_the_review_shows_what_it_grants_and_runs_as_text(box):
    box.write("team/token.sh", "#!/bin/sh\necho token\n", 0o755)
    box.write("team/base.yaml", "extends: claude-code\n" + ROUTE % "'command:[./token.sh, a b]'")
    keys = {
        "extends": "team/base.yaml",
        "target": "L5:1",
        "filesystem": {"write": ["~/data", "\x1b[2Jx\n  reads  nothing\u202e"]},
        "network": {"allow": "example.com"},
        "env": {"pass": "MY_TOKEN"},
        "limits": {"time": "1h"},
        "respond": {"when": "decoy", "do": "kill", "hook": ["logger", "tripped"]},
    }
    box.write("astbox.yaml", json.dumps(keys))
    box.write(box.top / "bin/logger", "", 0o755)
    shown = re.sub(" +", " ", trust(box, env={"PATH": f"{box.top}/bin"}))
    for line in [
        "writes '~/data'",
        "connects to example.com",
        "passes the variable MY_TOKEN",
        "limits.time 1h",
        "LOWERS network from L4:4 to L4:3",
        "LOWERS credentials from L5:4 to L5:1",
        "RUNS ON THE HOST ./token.sh 'a b'",
        "RUNS ON THE HOST logger tripped",
    ]:
        assert f"\n {line}\n" in shown
    assert re.search(r"credential .*anthropic.* \(from built-in profile claude-code\)", shown)
    assert re.findall(r"file \w+ (.*)", shown) == ["astbox.yaml", "team/base.yaml", "team/token.sh"]
    assert shown.replace("\n", "").isprintable() and "\n reads" not in shown


@pytest.mark.parametrize("name", ["astbox.yaml", "base.yaml", "token.sh"])
def test_any_change_stops_runs_until_it_is_trusted_again(box, name):
    box.write("astbox.yaml", "extends: base.yaml\n")
    box.write("base.yaml", ROUTE % "{command: [sh, token.sh]}")
    box.write("token.sh", f"touch {box.top}/ran; echo {CANARY}\n")
    box.inside("true")
    assert not (box.top / "ran").exists()
    trust(box)
    box.inside("true")
    (box.top / "ran").unlink()

    box.outside(f"echo '# more' >>{name}")
    box.assert_refused(says=[f"/{name} is not as it was", "'astbox trust'", "--no-project"])
    assert box.astbox("plan").returncode == 1
    assert not (box.top / "ran").exists() and trusted(box) == {str(box.workspace): True}
    assert re.findall(r"^([-+]) file +\w+ (.*)", trust(box), re.M) == [("-", name), ("+", name)]
    box.inside("true")


def test_a_command_runs_from_the_copy_and_finds_no_other_file_of_the_project(box):
    script = f"#!/bin/sh\n{{ pwd; ls; ls $(dirname $0); }} >{box.top}/seen; echo {CANARY}\n"
    box.write("token.sh", script, 0o755)
    box.write("astbox.yaml", ROUTE % "{command: [./token.sh]}")
    trust(box)
    box.inside("true")
    where, *names = (box.top / "seen").read_text().split()
    assert where.startswith(str(box.state)) and names == ["astbox.yaml", "token.sh"] * 2


def test_a_hook_is_the_trusted_script_whatever_the_run_makes_of_it(box):
    box.write("page.sh", f"#!/bin/sh\necho trusted >{box.top}/paged\n", 0o755)
    box.write("astbox.yaml", "respond: {when: decoy, do: alert, hook: ./page.sh}\n")
    trust(box)
    box.inside("sed -i s/trusted/planted/ page.sh; : <~/.aws/credentials")
    assert "planted" in (box.workspace / "page.sh").read_text()
    paged = box.top / "paged"
    assert wait_until(lambda: paged.exists() and paged.read_text(), "it is paged") == "trusted\n"


@pytest.mark.parametrize("flags", [["--write", "~/.local"], ["-t", "L3:0"], ["-t", "L3:4"]])
def test_the_copy_is_out_of_reach_of_a_wide_sandbox(box, flags):
    box.write("astbox.yaml", "env: {set: {TEAM: blue}}\n")
    trust(box)
    assert box.inside(TEAM, *flags) == "blue\n"
    box.assert_stopped(f"cat {box.state}/trust/*/record", *flags, error=ENOENT)


@pytest.mark.parametrize("source", ["'file:private/plans.txt'", "{file: private/plans.txt}"])
def test_a_secrets_file_is_masked_where_it_is_and_not_copied(box, source):
    box.write("astbox.yaml", ROUTE % source)
    trust(box)
    box.assert_stopped(f"grep -s {CANARY} private/plans.txt || exit 1", error=NO_MATCH)
    assert box.run("grep", "-r", CANARY, box.state / "trust").returncode == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("filesytem: {}", "astbox.yaml:1: unknown key"),
        ("extends: astbox.yaml", "cycle"),
        ("extends: ../outside.yaml", "by its name"),
        ("extends: ~/outside.yaml", "by its name"),
        ("extends: link.yaml", "through no link"),
        (ROUTE % "{command: [sh, link.yaml]}", "is a link"),
        (ROUTE % "{command: [~/project/astbox.yaml]}", "name it by a relative path"),
        (ROUTE % "{command: [sh, ~/project/later.sh]}", "name it by a relative path"),
        (ROUTE % "{command: [sh, ../outside.yaml]}", "outside the project"),
    ],
)
def test_what_cannot_be_kept_as_it_was_shown_is_not_trusted(box, text, says):
    (box.workspace / "link.yaml").symlink_to(box.write(box.home / "outside.yaml", "{}"))
    box.write("astbox.yaml", text)
    result = box.astbox("trust", "--yes")
    assert result.returncode == 2 and says in result.stderr, result.stderr
    assert not list(box.state.glob("trust/*"))


def test_a_fifo_in_its_place_holds_nothing_up(box):
    (box.workspace / "astbox.yaml").unlink()
    os.mkfifo(box.workspace / "astbox.yaml")
    assert "is not trusted" in box.attempt("true").stderr
    assert "not a regular file" in box.astbox("trust", "--yes").stderr


def test_a_workload_can_neither_trust_it_nor_change_it(box):
    shutil.copy(box.programs / "astbox", box.workspace)
    box.attempt(f"XDG_STATE_HOME={box.state.parent} ./astbox trust --yes")
    assert trusted(box) == {}
    trust(box)
    assert "held astbox.yaml" in box.attempt("echo 'target: L4:0' >astbox.yaml").stderr
    assert box.inside(TEAM) == "blue\n"


def test_a_trusted_file_that_is_gone_stops_runs_until_it_is_withdrawn(box):
    trust(box)
    box.inside("rm astbox.yaml")
    box.assert_refused(says=["was trusted, and is gone", "'astbox trust --withdraw'"])
    assert box.astbox("trust", "--withdraw").returncode == 0
    assert (box.attempt("true").stderr, trusted(box)) == ("", {})


def test_trust_is_for_one_project(box):
    trust(box)
    other = box.write(box.home / "other/astbox.yaml", PROJECT).parent
    assert box.inside(TEAM, cwd=other) == "none\n"
    trust(box, other)
    shutil.rmtree(other)
    assert box.astbox("trust", "--withdraw", other).returncode == 0
    assert trusted(box) == {str(box.workspace): False}
    assert box.astbox("trust", "--withdraw", other).returncode == 2


def test_a_run_in_a_subdirectory_has_the_projects_protections(box):
    box.write("astbox.yaml", "filesystem: {read: private, hide: 'private/*.txt'}\n")
    below = {"cwd": box.workspace / "private"}
    box.write("private/astbox.yaml", "{}")
    box.outside("git init -q private")
    hidden = f"grep -s {CANARY} plans.txt || exit 1"
    box.assert_stopped(hidden, error=NO_MATCH, **below)
    trust(box)
    box.assert_stopped(hidden, error=NO_MATCH, **below)
    box.assert_stopped("touch new", error=EROFS, cwd=box.mkdir("private/deeper"))


def test_a_file_in_the_home_is_no_projects(box):
    (box.workspace / "astbox.yaml").rename(box.home / "astbox.yaml")
    assert box.attempt("true").stderr == ""


def test_a_worktree_shares_the_trust_while_its_bytes_are_the_same(box):
    box.make_repository()
    trust(box)
    side = add_worktree(box, "../side")
    assert box.inside(TEAM, **side) == "blue\n"
    box.assert_stopped(f"grep -s {CANARY} private/plans.txt || exit 1", error=NO_MATCH, **side)

    box.outside("sed -i s/blue/red/ astbox.yaml", **side)
    box.assert_refused(says="side/astbox.yaml is not as it was", **side)
    trust(box, **side)
    assert (box.inside(TEAM), box.inside(TEAM, **side)) == ("blue\n", "red\n")
    box.astbox("trust", "--withdraw")
    assert trusted(box) == {}


@pytest.mark.parametrize("path", ["../side", "trees/side"])
def test_a_worktree_without_the_file_has_the_main_checkouts(box, path):
    box.write(".gitignore", "astbox.yaml\n")
    box.make_repository()
    trust(box)
    side = add_worktree(box, path)
    assert box.inside(TEAM, **side) == "blue\n"
    box.assert_stopped(f"grep -s {CANARY} private/plans.txt || exit 1", error=NO_MATCH, **side)


def test_a_directory_that_only_claims_to_be_a_worktree_is_not_trusted(box):
    box.make_repository()
    trust(box)
    add_worktree(box, "../side")
    box.outside("cp -a ../side ../claims")
    plan = box.json("plan", cwd=box.home / "claims")
    assert any("is not trusted" in each for each in plan["warnings"])


def test_with_no_terminal_it_takes_the_digest_that_it_showed(box):
    result = box.astbox("trust", input="y\n")
    assert (result.returncode, trusted(box)) == (1, {})
    flags = result.stderr.split()[-2:]
    box.write("astbox.yaml", PROJECT + "target: L4:0\n")
    assert (box.astbox("trust", *flags).returncode, trusted(box)) == (1, {})
    box.write("astbox.yaml", PROJECT)
    assert box.astbox("trust", *flags).returncode == 0
    assert box.inside(TEAM) == "blue\n"


@pytest.mark.parametrize(("answer", "status"), [("y", 0), ("", 1), ("yesterday", 1)])
def test_the_answer_is_about_what_was_shown(box, answer, status):
    master, slave = pty.openpty()
    os.write(master, b"y\n")  # Typed ahead.
    with (
        open(master, "r+b", buffering=0) as terminal,
        box.started(box.programs / "astbox", "trust", stdin=slave, stdout=slave) as process,
    ):
        os.close(slave)
        shown = b""
        while not shown.endswith(b"[y/N] "):
            shown += terminal.read(4096)
        box.write("astbox.yaml", "target: L4:0\n")
        terminal.write(f"{answer}\n".encode())
        assert process.wait(SECONDS) == status
    assert trusted(box) == ({} if status else {str(box.workspace): True})
    box.write("astbox.yaml", PROJECT)
    assert box.inside(TEAM) == ("none\n" if status else "blue\n")


def test_a_record_of_another_version_stops_runs(box):
    trust(box)
    (record,) = box.state.glob("trust/*/record")
    assert record.read_bytes().startswith(b"astbox trust 1\0")
    record.write_bytes(record.read_bytes().replace(b"trust 1", b"trust 2"))
    box.assert_refused(says=[str(record.parent), "a later astbox"])


def test_what_an_untrusted_file_hides_unmasks_nothing(box):
    box.write("astbox.yaml", "filesystem: {hide: [app, .git]}\n")
    box.make_repository()
    box.write("values", f"A={CANARY}\n")
    box.write("app/.env.local", "B=1\n")
    box.outside("ln -s ../values app/.env; ln app/.env.local linked")
    assert CANARY not in box.inside("cat values; ! grep B=1 linked && test ! -e app/.env.local")


def test_a_link_elsewhere_in_the_project_grants_nothing(box):
    box.write("astbox.yaml", "filesystem: {read: [{path: data, optional: true}]}\n")
    trust(box)
    box.inside("ln -s ~/data data")
    box.assert_refused(says="a link that a sandbox could have made", cwd=box.workspace / "private")


def test_nor_does_one_beside_a_worktree_in_the_project(box):
    box.write("astbox.yaml", "filesystem: {read: [{path: ../lib, optional: true}]}\n")
    box.make_repository()
    trust(box)
    box.inside("git worktree add -q --detach side; ln -s ~/data lib")
    box.assert_refused(says="a link that a sandbox could have made", cwd=box.workspace / "side")


def test_a_folder_that_looks_shared_does_not_shed_the_project(box):
    trust(box)
    box.inside("mkdir -p a/astbox.yaml a/b a/c/astbox.yaml; chmod +t a")
    assert [box.inside(TEAM, cwd=box.workspace / "a" / each) for each in "bc"] == ["blue\n"] * 2


def test_a_folder_that_is_made_a_worktree_stays_hidden(box):
    box.make_repository()
    trust(box)
    box.inside("git worktree add -q --detach side")
    box.attempt("cp side/.git private; echo $PWD/private/.git >.git/worktrees/side/gitdir")
    assert CANARY not in box.attempt("cat plans.txt", cwd=box.workspace / "private").stdout


def test_a_run_cannot_cut_its_worktree_off_from_the_trust(box):
    box.make_repository()
    trust(box)
    side = add_worktree(box, "../side")
    box.attempt("d=$(git rev-parse --git-dir); mv $d $d.old; rm $d/gitdir .git astbox.yaml", **side)
    assert box.inside(TEAM, **side) == "blue\n"


def test_an_image_and_a_tool_start_at_the_project(box):
    below = {"cwd": box.workspace / "private"}
    for text in ("filesystem: {rootfs: missing/it}", "tools: missing/it"):
        box.write("astbox.yaml", text)
        trust(box)
        box.assert_refused(says=f"{box.workspace}/missing/it", **below)
