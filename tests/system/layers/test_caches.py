"""The host's package caches, copy-on-write. tests/work has the real package managers."""

import os
import time
from errno import ENOENT, ENOSPC, EROFS

import pytest
from box import CANARY, DEFAULT_TARGET, NO_MATCH, warnings_in

REGISTRY = "~/.cargo/registry"
CHANGE = f"cd {REGISTRY}; echo changed >index/old; echo new >index/new; rm gone"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fill(box, folder=None):
    folder = folder or box.home / ".cargo/registry"
    box.write(folder / "index/old", "old\n")
    box.write(folder / "gone", "gone\n")
    return folder


def fill_pre_commit(box):
    folder = box.home / ".cache/pre-commit"
    box.write(folder / "db.db", "first\n")
    box.write(folder / "repo1/hook", "hook\n")
    return folder


@pytest.mark.parametrize("flags", [[], ["--home", "kept"], ["-t", "L3:4"]], ids=str)
def test_it_is_read_and_written_and_the_hosts_stays_unchanged(box, flags):
    folder = fill(box)
    before = contents(folder)
    script = f"cat {REGISTRY}/index/old; {CHANGE}; cat index/*; ls"
    assert box.inside(script, *flags) == "old\nnew\nchanged\nindex\n"
    assert contents(folder) == before


def test_the_score_holds_and_the_plan_names_it(box):
    folder = fill(box)
    box.write(box.home / ".cargo/credentials.toml")
    box.write(box.home / ".npm/_cacache/index-v5/entry", "")
    box.write(box.home / ".npm/_logs/debug.log")
    box.assert_stopped(f"grep -r {CANARY} ~/.cargo ~/.npm", error=NO_MATCH)
    assert box.astbox("verify", "--exact", "-t", DEFAULT_TARGET).returncode == 0
    assert str(folder) in box.json("plan")["summary"]["visible"]


def test_changes_last_only_in_a_kept_home(box):
    fill(box)
    for flags, expected in ([], "old\n"), (["--home", "kept"], "new\nchanged\n"):
        box.inside(CHANGE, *flags)
        assert box.inside(f"cat {REGISTRY}/index/*", *flags) == expected
    assert box.astbox("home", "rm", "kept").returncode == 0
    assert not list((box.state / "homes").iterdir())


def test_what_a_kept_home_had_before_the_host_did_stays(box):
    box.inside(f"mkdir -p {REGISTRY}/index; echo early >{REGISTRY}/index/early", "--home", "kept")
    fill(box)
    assert box.inside(f"cat {REGISTRY}/index/*", "--home", "kept") == "early\nold\n"


def test_runs_that_share_a_home_do_not_share_a_layer(user_box):
    box = user_box
    fill(box)
    script = f"cd {REGISTRY}/index; echo one >new; echo ready; read _; cat new"
    with box.running(script, "--home", "kept") as first:
        assert box.inside(f"cd {REGISTRY}/index; ls; echo two >new", "--home", "kept") == "old\n"
        assert first.communicate("\n")[0] == "one\n"
    assert box.inside(f"cat {REGISTRY}/index/new", "--home", "kept") == "one\n"


def test_what_is_added_counts_as_scratch_space(user_box):
    fill(user_box)
    script = f"head -c 3000000 /dev/zero >{REGISTRY}/large"
    user_box.assert_stopped(script, "--disk", "1M", error=ENOSPC)


@pytest.mark.parametrize(
    ("variable", "beneath", "usual"),
    [
        ("CARGO_HOME", "registry/index", ".cargo/registry/index"),
        ("GOPATH", "pkg/mod/cache/download", "go/pkg/mod/cache/download"),
        ("XDG_CACHE_HOME", "go-build/ff", ".cache/go-build/ff"),
    ],
)
def test_a_variable_moves_it(user_box, variable, beneath, usual):
    box = user_box
    moved = box.write(box.top / "moved" / beneath / "file", "moved\n")
    script = f"echo more >>~/{usual}/file; cat {moved}"
    assert box.inside(script, env={variable: f"{box.top}/moved/"}) == "moved\nmore\n"
    assert moved.read_text() == "moved\n"


def test_neither_a_variable_nor_a_planted_link_shows_anything_else(user_box):
    box = user_box
    box.write(box.home / "interpreter-v4/x")
    box.write(box.home / "other/diary")
    box.write(box.home / "tagged/interpreter-v4/x")
    box.inside("ln -s ~/tagged .cache")
    for folder in box.home, box.home / "other", box.workspace / ".cache":
        env = dict.fromkeys(["UV_CACHE_DIR", "PIP_CACHE_DIR", "GOCACHE"], str(folder))
        box.assert_stopped(f"grep -r {CANARY} ~", error=NO_MATCH, env=env)


@pytest.mark.parametrize("flags", [["--no-caches"], ["-p", "offline-eval"]], ids=str)
def test_it_can_be_turned_off_even_within_a_toolchain(user_box, flags):
    box = user_box
    fill(box)
    box.write(box.home / ".local/share/pnpm/store/v10/files/x")
    box.env["PATH"] += f":{box.home}/.local/share/pnpm"
    for script in f"cat {REGISTRY}/gone", "cat ~/.local/share/pnpm/store/v10/files/x":
        box.inside(script)
        box.assert_fails(script, *flags, error=ENOENT)


def test_grants_and_masks_come_first(user_box):
    box = user_box
    folder = fill(box)
    box.assert_fails(CHANGE, "--read", folder, error=EROFS)
    box.assert_fails(f"cat {REGISTRY}/gone", "--hide", folder, error=ENOENT)
    assert box.inside(f"cat {REGISTRY}/gone", "--hide", folder / "gone") == ""
    box.inside(CHANGE, "--write", folder)
    assert (folder / "index/new").exists()


def test_other_projects_patches_are_never_shown(box):
    folder = fill_pre_commit(box)
    box.write(folder / "patch1-1")
    script = "cd ~/.cache/pre-commit; echo ready; read _; echo more >>db.db; mkdir repo2; ls"
    with box.running(f"{script}; cat repo1/hook", "--hide", folder / "patch*") as run:
        box.write(folder / "patch2-2")
        assert run.communicate("\n")[0] == "db.db\nrepo1\nrepo2\nhook\n"
    assert (folder / "db.db").read_text() == "first\n"


def test_a_kept_index_gives_way_to_the_hosts_newer_one(user_box):
    box = user_box
    index = fill_pre_commit(box) / "db.db"
    box.inside(f"echo ours >>{index}", "--home", "kept")
    assert box.inside(f"cat {index}", "--home", "kept") == "first\nours\n"
    index.write_text("second\n")
    assert box.inside(f"cat {index}", "--home", "kept") == "second\n"


def test_where_there_can_be_no_overlay(user_box):
    """The kernel would copy up none of root's files."""
    box = user_box
    if os.getuid() != 0:
        pytest.skip("only root can make a file that is someone else's")
    os.chown(fill(box), 0, 0)
    assert box.inside(f"cat {REGISTRY}/gone") == "gone\n"
    box.assert_fails(f"echo >{REGISTRY}/gone", error=EROFS)
    assert box.inside(f"cd {REGISTRY}; touch new; ls", "--allow", "registry.example") == "new\n"


@pytest.mark.parametrize(
    ("settings", "text", "beneath", "usual"),
    [
        (".npmrc", "\ufeffcache = ~/moved\r\n", "_cacache/index-v5", ".npm/_cacache/index-v5"),
        (".config/go/env", "GOPATH={}", "pkg/mod/cache/download", "go/pkg/mod/cache/download"),
        (".config/pnpm/config.yaml", 'storeDir: "{}"', "v11/files", "moved/v11/files"),
    ],
)
def test_a_setting_moves_it(user_box, settings, text, beneath, usual):
    box = user_box
    box.write(box.home / settings, text.format(box.home / "moved"))
    box.write(box.home / "moved" / beneath / "file", "moved")
    assert box.inside(f"cat ~/{usual}/file") == "moved"


@pytest.mark.parametrize(
    ("record", "content"),
    [
        (".npm/_cacache/index-v5/ab/cd/ef", f'{{"url":"https://me:{CANARY}@npm.test/top"}}'),
        (".local/share/pnpm/store/v11/index.db", "\0" * 300_000 + f"https://me:{CANARY}@n.test/\0"),
        (f".local/share/pnpm/store/v11/https+++me+{CANARY}@npm.test+top.tgz/x", CANARY),
        (".cache/pre-commit/repo1/.git/config", f"url = https://me:{CANARY}@git.test/hooks"),
        (".npm/_cacache/index-v5/ab/cd/ef", f'"reqHeaders":{{"authorization":"Bearer {CANARY}"}}'),
        (".cache/uv/simple-v28/index/3be4/top.rkyv", f'\0"1"authorizationBasic {CANARY}\0'),
    ],
    ids=["npm", "a database", "a name", "git", "npm's header", "uv's header"],
)
def test_one_that_has_recorded_a_login_is_not_shown(user_box, record, content):
    box = user_box
    fill_pre_commit(box)
    box.mkdir(box.home / ".local/share/pnpm/store/v11/files")
    box.mkdir(box.home / ".cache/uv/interpreter-v6")
    box.write(box.home / record, content)
    box.assert_stopped(f"grep -r {CANARY} ~", error=NO_MATCH)
    report = box.reported("true")
    assert "has recorded a login" in str(warnings_in(report))
    assert CANARY not in str(report)


def test_the_verdict_on_logins_follows_the_cache(user_box):
    box = user_box
    cache = box.home / ".npm/_cacache"
    box.write(cache / "index-v5/ab/cd/ef", '"https://npm.test/@scope/top@1"')
    box.mkdir(cache / "tmp")
    script = "test -e ~/.npm/_cacache/index-v5"
    box.inside(script)
    time.sleep(2.1)  # No verdict is kept on a cache that has changed more recently.
    box.inside(script)
    stored = (box.state / "scans/npm").stat()
    box.inside(script)
    assert (box.state / "scans/npm").stat().st_ino == stored.st_ino

    download = box.write(cache / "tmp/download", f'"https://me:{CANARY}@npm.test/top"')
    download.rename(cache / "index-v5/ab/cd/gh")
    box.assert_fails(script, error=NO_MATCH)
    (cache / "index-v5/ab/cd/gh").unlink()
    box.inside(script)


@pytest.mark.parametrize(
    ("variable", "marker"),
    [
        ("UV_CACHE_DIR", "interpreter-v4"),
        ("GOCACHE", "ff"),
        ("npm_config_store_dir", "v10/files"),
    ],
)
def test_a_folder_that_holds_more_than_the_cache_is_not_shown(user_box, variable, marker):
    box = user_box
    env = {variable: str(box.home / "data")}
    box.write(box.home / "data" / marker / "file", "cached")
    assert box.inside(f"cat ~/data/{marker}/file", env=env) == "cached"
    box.write(box.home / "data/huggingface/token")
    box.assert_stopped(f"grep -r {CANARY} ~", error=NO_MATCH, env=env)


def test_a_link_that_was_planted_in_another_checkout_shows_nothing(user_box):
    box = user_box
    box.write(box.home / "private/diary")
    box.make_repository()
    box.inside("mkdir .cache; ln -s ~/private .cache/node-gyp")
    env = {"XDG_CACHE_HOME": str(box.workspace / ".cache")}
    elsewhere = box.mkdir(box.home / "elsewhere")
    box.assert_fails(f"grep -r {CANARY} ~", error=NO_MATCH, env=env, cwd=elsewhere)


def test_pips_responses_are_never_shown(user_box):
    box = user_box
    box.write(box.home / ".cache/pip/http-v2/a/b/c/d/e/abcde", f"Authorization2Basic {CANARY}")
    box.write(box.home / ".cache/pip/wheels/built", "built")
    assert box.inside("grep -rh '' ~/.cache/pip") == "built\n"
