"""Git's files are read by confined helpers, and one that is taken over or dies gains nothing."""

import pytest
from box import CANARY, memory_of

REFUSED = 125


def hostile(box, orders, script="true"):
    box.write("orders", "\n".join(map(str, orders)))
    return box.run(box.programs / "astbox-hostile-git", "run", "-q", "--", "sh", "-c", script)


@pytest.mark.parametrize("name", [".ssh/id_ed25519", ".gitconfig", "included", "notes/index"])
def test_the_pre_run_scan_gets_no_secret_from_outside(repository, name):
    box = repository
    box.need_landlock()
    secrets = f"[http]\nextraHeader = {CANARY}\n[alias]\nx = !curl -u {CANARY}\n"
    path = box.home / name
    box.write(path, f"[user]\nname = Visible\n{secrets}")
    result = hostile(box, ["read", path], "cat ~/.config/git/ignore")
    assert result.stdout.startswith("socket 0, write 0, fork 0\n"), result.stderr
    assert "Visible" in result.stdout and CANARY not in result.stdout


def test_the_users_configuration_stays_out_of_the_supervisor(user_box):
    box = user_box
    box.make_repository()
    box.outside(f"git config --global http.extraHeader {CANARY}")
    with box.running("echo ready; read _") as run:
        assert not any(CANARY.encode() in part for part in memory_of(run.pid))


@pytest.mark.parametrize(
    ("gitdir", "common"),
    [
        ("other/.git", "other/.git"),
        ("other/.git/worktrees/linked", "other/.git"),
        ("other", "other"),
        ("{workspace}", "other/.git"),
    ],
)
def test_a_claim_alone_shows_no_repository(box, gitdir, common):
    box.make_repository("../other")
    box.outside("git -C ../other worktree add -q ../linked")
    box.write(".git", "")
    claim = [box.workspace, box.home / gitdir.format(workspace=box.workspace), box.home / common]
    result = hostile(box, ["claim", *claim], "test ! -e ../other")
    assert result.returncode == 0, result.stderr
    assert "does not name it back" in box.run(box.programs / "astbox-hostile-git", "plan").stdout


def test_a_worktree_inside_the_workspace_vouches_for_nothing(user_box):
    box = user_box
    box.write("../secret")
    box.write("../worktrees/.git", "gitdir: mine\n")
    for name, text in [("HEAD", ""), ("commondir", "../..\n"), ("gitdir", "../.git\n")]:
        box.write(f"../worktrees/mine/{name}", text)
    box.inside("test ! -e ../secret", "--workspace", "../worktrees")


def test_nothing_runs_if_the_pre_run_scan_ends_early(repository):
    result = hostile(repository, ["quit"], "touch ran")
    assert result.returncode == REFUSED and "astbox-prerun ended" in result.stderr
    assert not (repository.workspace / "ran").exists()


def test_a_vast_configuration_does_not_end_the_broker(user_box):
    box = user_box
    box.write("vast", f'[color "{"x" * 400_000}"]\n' + "a\n" * 200_000)
    report = box.reported("git init -q new; cp vast new/.git/config; : > new/.git/hooks/pre-push")
    assert [item["kept_at"] is not None for item in report["quarantined"]] == [True, True]
