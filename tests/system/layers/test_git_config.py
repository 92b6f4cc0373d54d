"""Git can rewrite its configuration inside, and only what is harmless reaches the host's file."""

import pytest
from box import CANARY, warnings_in
from held import held_in

URL = "https://example.com/project.git"
OTHER = "https://example.org/other.git"
LOCAL = "git -c protocol.file.allow=always"


def make_clone(box):
    """With a branch that tracks a remote, and a comment of its owner's."""
    box.make_repository()
    box.outside(f"""
        git remote add origin {URL}; git update-ref refs/remotes/origin/main HEAD
        git branch -qu origin/main; printf '[pull]\\n# a note\\n  ff=only ; why\\n' >> .git/config
    """)
    return box


@pytest.fixture
def clone(box):
    return make_clone(box)


def config_of(box):
    return (box.workspace / ".git/config").read_text()


def warnings_of(box, script, *flags):
    report = box.reported(script, *flags)
    assert (report["run"]["exit_code"], report["quarantined"]) == (0, [])
    return "\n".join(warnings_in(report))


def test_branches_are_renamed_tracked_and_deleted(clone):
    before = (clone.workspace / ".git/config").stat()
    script = "git branch -m trunk; git branch -qt a origin/main; git branch -qt b origin/main"
    assert warnings_of(clone, script) == ""
    assert warnings_of(clone, "git branch -qd b") == ""
    listing = clone.outside("git branch --format '%(refname:short) %(upstream:short)'")
    assert listing == "a origin/main\ntrunk origin/main\n"
    text = config_of(clone)
    assert "[pull]\n# a note\n  ff=only ; why\n" in text and text.count("[branch") == 2
    after = (clone.workspace / ".git/config").stat()
    assert (after.st_mode, after.st_uid) == (before.st_mode, clone.uid)
    assert not list(clone.workspace.glob(".git/*.lock"))


def test_a_new_remote_is_kept_and_announced(clone):
    assert f"remote.fork.url = {OTHER}" in warnings_of(clone, f"git remote add fork {OTHER}")
    assert clone.outside("git remote get-url fork") == f"{OTHER}\n"


def test_submodules_are_set_up_and_updated(repository):
    box = repository
    box.outside(f"""
        git clone -q --bare . .git/library; {LOCAL} submodule -q add "$PWD/.git/library" library
        git commit -qm second; git submodule -q deinit library; rm -rf .git/modules
    """)
    warnings_of(box, f"{LOCAL} submodule update --init")
    box.outside("git -C library commit -q --allow-empty -m ahead")
    assert warnings_of(box, "git submodule update") == ""
    assert box.outside("git submodule status").startswith(" ")


@pytest.mark.parametrize(
    "script",
    [
        "git config core.fsmonitor ./watch",
        "git config user.email other@example.com",
        "git config --unset pull.ff",
        f"git remote set-url origin {OTHER}",
        f"git remote set-url --add origin {OTHER}",
        f"git remote set-url --push origin {OTHER}",
        "git config --remove-section remote.origin",
        f"git config branch.main.remote {OTHER}",
        f"git config branch.main.pushRemote {OTHER}",
        f"git config remote.{URL}.url {OTHER}",
        "git config remote.new.url 'ext::sh -c id'",
        "git config submodule.new.update '!id'",
        "ln -sf /etc/gitconfig .git/config",
        "seq -f '[branch \"%g\"] merge=x' 20000 >> .git/config",
        "echo '[' >> .git/config",
    ],
)
def test_anything_else_works_inside_and_is_held(user_box, script):
    box = make_clone(user_box)
    before = config_of(box)
    report = box.reported(script)
    assert (report["run"]["exit_code"], list(held_in(box, report))) == (0, [".git/config"])
    assert config_of(box) == before


def test_two_runs_cannot_send_a_push_elsewhere(clone):
    clone.inside(f"git remote add new {OTHER}")
    clone.inside("git branch -qm trunk; git config branch.trunk.remote new")
    assert clone.run("git", "config", "branch.trunk.remote").stdout == "origin\n"


def test_a_new_origin_is_kept_only_where_there_is_no_remote(repository):
    box = repository
    assert "added" in warnings_of(box, f"git remote add origin {URL}")
    box.outside("git remote rename origin upstream")
    assert held_in(box, box.reported(f"git remote add origin {OTHER}"))
    assert box.outside("git remote") == "upstream\n"


def test_a_worktrees_own_configuration_cannot_send_a_push_elsewhere(clone):
    script = f"git sparse-checkout set src; git config --worktree remote.origin.pushurl {OTHER}"
    assert list(held_in(clone, clone.reported(script))) == [".git/config.worktree"]
    assert (
        clone.outside("git remote get-url --push origin; git sparse-checkout list")
        == f"{URL}\nsrc\n"
    )


def test_a_remote_that_the_run_added_can_be_removed_again(clone):
    before = config_of(clone)
    warnings_of(clone, f"git remote add fork {OTHER}; git remote remove fork")
    assert config_of(clone) == before


def test_a_token_stays_outside_and_in_the_hosts_file(clone):
    clone.outside(f"git remote set-url origin https://ada:{CANARY}@example.com/project.git")
    assert CANARY not in clone.inside("git branch -m trunk; cat .git/config")
    assert CANARY in config_of(clone) and '"trunk"' in config_of(clone)


def test_a_hidden_configuration_cannot_be_read_or_changed(clone):
    before = config_of(clone)
    script = "git config user.name Other || cat .git/config"
    assert URL not in clone.attempt(script, "--hide", ".git/config").stdout
    assert config_of(clone) == before


def test_what_the_host_changed_meanwhile_stays(clone):
    with clone.running("git branch -m trunk; echo ready; read -r _") as process:
        clone.outside("git config user.name Mine")
        process.communicate("\n")
    assert clone.outside("git config user.name; git config branch.trunk.remote") == "Mine\norigin\n"
