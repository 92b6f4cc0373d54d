"""What PATH, links and interpreters lead to. tests/work has the real version managers."""

import shutil
from errno import ENOENT, EROFS

import pytest
from box import CANARY, NO_MATCH

UV_PYTHON = ".local/share/uv/python/cpython-3.13.1-linux-x86_64-gnu"
PYENV_PYTHON = ".pyenv/versions/3.13.1"


def script(box, path, body):
    return box.write(box.home / path, f"#!/bin/sh\n{body}\n", 0o755)


def link(box, path, target):
    path = box.home / path
    box.mkdir(path.parent)
    box.outside(f"ln -sfn '{target}' '{path}'")


def put_on_path(box, *folders):
    box.env["PATH"] = ":".join([*(str(box.home / each) for each in folders), box.env["PATH"]])


def python(box, prefix):
    """It needs its library, as a real one does."""
    box.write(box.home / prefix / "lib/python3.13/os.py", "works")
    return script(box, f"{prefix}/bin/python3", f"cat '{box.home / prefix}/lib/python3.13/os.py'")


def venv(box, path, base):
    box.write(box.home / path / "pyvenv.cfg", f"home = {base.parent}\n")
    link(box, f"{path}/bin/python", base)


def assert_nothing_leaks(box):
    box.assert_stopped(f"grep -r {CANARY} ~", error=NO_MATCH)


@pytest.mark.parametrize(
    ("entry", "library", "credential"),
    [
        (".cargo/bin", ".rustup/toolchains/x", ".cargo/credentials.toml"),
        (".pyenv/shims", ".pyenv/versions/3/x", ".pyenv/.netrc"),
        (
            ".nvm/versions/node/v20/bin",
            ".nvm/versions/node/v20/lib/x",
            ".nvm/versions/node/v20/etc/npmrc",
        ),
        (".asdf/shims", ".tool-versions", ".asdf/.env"),
        (".local/share/mise/shims", ".config/mise/config.toml", ".config/mise/age.txt"),
        (".local/bin", ".local/lib/python3/x", ".local/share/keyrings/login"),
        (".local/share/../bin", ".local/lib/x", ".local/share/app/auth.json"),
        ("tools/odd/bin", "tools/odd/lib/x", "tools/odd/token"),
        ("bin", "bin/x", "bin/.env"),
    ],
)
def test_toolchains_work_read_only_and_without_credentials(box, entry, library, credential):
    box.write(box.home / library, "works")
    script(box, f"{entry}/tool", f"cat ~/{library}")
    box.write(box.home / credential)
    put_on_path(box, entry)
    assert box.inside("tool") == "works"
    assert_nothing_leaks(box)
    box.assert_stopped(f"touch ~/{entry}/planted", error=EROFS)


def test_the_home_itself_on_the_path_is_not_shown(box):
    box.write(box.home / "diary")
    box.assert_stopped(
        "cat ~/diary", error=ENOENT, env={"PATH": f"{box.home}:{box.top}:/:{box.env['PATH']}"}
    )


@pytest.mark.parametrize(
    ("program", "library", "private"),
    [
        (".local/share/claude/versions/2.1.0", None, ".local/share/other/auth.json"),
        (".opencode/bin/opencode", ".opencode/lib/x", ".opencode/auth.json"),
        ("dotfiles/scripts/tool", None, "dotfiles/scripts/notes"),
        ("apps/zig-0.14.0/zig", "apps/zig-0.14.0/std/x", "apps/notes"),
        ("npm/lib/node_modules/a/bin/a.js", "npm/lib/node_modules/b/x", "npm/notes"),
    ],
)
def test_a_link_on_the_path_is_followed(user_box, program, library, private):
    box = user_box
    box.write(box.home / private)
    target = script(box, program, f"cat ~/{library}" if library else "printf works")
    if library:
        box.write(box.home / library, "works")
    link(box, ".local/bin/tool", target)
    put_on_path(box, ".local/bin")
    assert box.inside("tool") == "works"
    assert_nothing_leaks(box)


@pytest.mark.parametrize("entry", ["bin", "opt/tool/bin"])
def test_homebrew(user_box, entry):
    box, prefix = user_box, "homebrew"
    box.mkdir(box.home / prefix / ".git")
    box.write(box.home / prefix / "var/log/server.log")
    box.write(box.home / prefix / "Cellar/library/1.0/lib/x", "works")
    script(box, f"{prefix}/Cellar/tool/2.0/bin/tool", f"cat ~/{prefix}/opt/library/lib/x")
    link(box, f"{prefix}/opt/library", "../Cellar/library/1.0")
    link(box, f"{prefix}/opt/tool", "../Cellar/tool/2.0")
    link(box, f"{prefix}/bin/tool", "../Cellar/tool/2.0/bin/tool")
    put_on_path(box, f"{prefix}/{entry}")
    assert box.inside("tool") == "works"
    assert_nothing_leaks(box)


def test_a_profile_of_links_as_nix_and_fnm_make(user_box):
    box = user_box
    link(box, ".nix-profile", box.home / ".local/state/nix/profiles/profile")
    link(box, ".local/state/nix/profiles/profile", "profile-2-link")
    link(box, ".local/state/nix/profiles/profile-2-link", "/usr")
    put_on_path(box, ".nix-profile/bin")
    assert box.inside("~/.nix-profile/bin/env echo works") == "works\n"


@pytest.mark.parametrize("head", ["#!{}\n", "#!/bin/sh\n'''exec' '{}' \"$0\"\n"])
def test_a_scripts_interpreter_and_its_venvs_python(user_box, head):
    box = user_box
    venv(box, "envs/tool", python(box, PYENV_PYTHON))
    box.write(box.home / "bin/tool", head.format(box.home / "envs/tool/bin/python"), 0o755)
    box.write(box.home / "envs/tool/notes")
    put_on_path(box, "bin")
    assert box.inside("tool") == "works"
    assert_nothing_leaks(box)


def test_a_programs_loader_and_run_path(user_box):
    box = user_box
    if not shutil.which("gcc"):
        pytest.skip("not installed: gcc")
    box.write("answer.c", "int answer(void) { return 42; }")
    box.write("main.c", "int answer(void); int main(void) { return answer(); }")
    box.outside("""
        mkdir -p ~/bin ~/one/lib ~/two/lib
        cp $(ldd /bin/sh | grep -o '/lib[^ ]*/ld-[^ ]*') ~/two/lib/loader
        gcc -shared -o ~/one/lib/libanswer.so answer.c
        gcc -o ~/bin/tool main.c -L ~/one/lib -lanswer \
            -Wl,-rpath,'$ORIGIN/../one/lib',--dynamic-linker,$HOME/two/lib/loader
    """)
    put_on_path(box, "bin")
    assert box.attempt("tool").returncode == 42


@pytest.mark.parametrize("prefix", [UV_PYTHON, PYENV_PYTHON, "miniforge3/envs/science"])
def test_the_python_of_the_workspaces_venv(box, prefix):
    venv(box, "project/.venv", python(box, prefix))
    assert box.inside(".venv/bin/python") == "works"


def test_a_venv_of_copies_names_its_python(user_box):
    box = user_box
    base = python(box, PYENV_PYTHON)
    box.write(".venv/pyvenv.cfg", f"\ufeffhome = {base.parent}\r\nversion = 3.13")
    box.write(".venv/bin/python", base.read_text(), 0o755)
    assert box.inside(".venv/bin/python") == "works"


@pytest.mark.parametrize(
    "plant",
    [
        "ln -s ~/other/bin/python3 .venv/bin/python",
        "ln -s ~/.pyenv/versions/../../other/bin/python3 .venv/bin/python",
        "ln -s ~/miniforge3/notes .venv/bin/python",
        "touch .venv/bin/python; echo home = ~/other/bin >.venv/pyvenv.cfg",
        "rmdir .venv/bin; ln -s ~/other/bin .venv/bin",
        "ln -s ~/other/lib .venv/lib",
        "rm -r .venv; ln -s ~/other .venv",
        "ln -s ~/other/bin/python3 tools/tool",
        "echo '#!'$HOME/other/bin/python3 >tools/tool; chmod +x tools/tool",
        "rmdir tools; ln -s ~/other/bin tools",
    ],
)
def test_what_a_workload_plants_shows_nothing(user_box, plant):
    """Nor later in another workspace, with this one's folders still on PATH."""
    box = user_box
    for name in "other/bin/python3", "other/lib/python3.13/os.py", "miniforge3/notes":
        box.write(box.home / name, CANARY, 0o755)
    box.write(box.home / "other/pyvenv.cfg")
    box.outside(f"git init -q; mkdir -p .venv/bin tools; touch .venv/pyvenv.cfg; {plant}")
    put_on_path(box, "project/.venv/bin", "project/tools")
    assert_nothing_leaks(box)
    elsewhere = box.mkdir(box.home / "elsewhere")
    box.assert_fails(f"grep -r {CANARY} ~", error=NO_MATCH, cwd=elsewhere)


def test_a_manager_that_is_moved_and_has_its_dotfiles_in_links(user_box):
    box = user_box
    script(
        box, "data/mise/shims/tool", 'cat "$MISE_DATA_DIR/x" ~/.config/mise/config.toml ../.tool*'
    )
    box.write(box.home / "data/mise/x", "one ")
    box.write(box.home / "dotfiles/mise/config.toml", "two ")
    box.write(box.home / "dotfiles/mise/notes")
    link(box, ".config/mise", "../dotfiles/mise")
    box.write(box.home / "work/.tool-versions", "three")
    put_on_path(box, "data/mise/shims")
    box.env["XDG_DATA_HOME"] = str(box.home / "data")
    assert box.inside("tool", cwd=box.mkdir(box.home / "work/project")) == "one two three"
    assert_nothing_leaks(box)


def test_mise_keeps_its_versions_where_its_configuration_holds_a_secret(user_box):
    box = user_box
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    config = f'[env]\r\nGITHUB_TOKEN = "{token}"\r\n[tools]\r\nnode = "22"'
    box.write(box.home / ".config/mise/config.toml", config)
    box.mkdir(box.home / ".local/share/mise/shims")
    put_on_path(box, ".local/share/mise/shims")
    assert box.inside("cat ~/.config/mise/config.toml") == '[tools]\nnode = "22"\n'


def test_a_link_that_was_planted_among_the_dotfiles_shows_nothing(user_box):
    box = user_box
    box.write(box.home / "diary")
    box.mkdir(box.home / "dotfiles/.git")
    link(box, "dotfiles/versions", "../diary")
    link(box, ".tool-versions", "dotfiles/versions")
    box.mkdir(box.home / ".asdf/shims")
    put_on_path(box, ".asdf/shims")
    assert_nothing_leaks(box)


def test_the_version_that_the_shell_has_chosen_passes(user_box):
    chosen = {"ASDF_NODEJS_VERSION": "22.1.0"}
    assert user_box.inside("printenv ASDF_NODEJS_VERSION", env=chosen) == "22.1.0\n"


def test_without_namespaces_a_manager_is_told_where_it_is(user_box):
    box = user_box
    script(box, ".local/share/mise/shims/tool", 'cat "$MISE_CONFIG_DIR/config.toml"')
    box.write(box.home / ".config/mise/config.toml", "works")
    put_on_path(box, ".local/share/mise/shims")
    box.refuse_namespaces()
    assert box.inside("tool", "-t", "L1:3/L3:3/L4:3/L5:3") == "works"


def test_a_link_that_was_planted_above_the_workspace_shows_nothing(user_box):
    box = user_box
    box.write(box.home / "diary")
    box.mkdir(box.home / ".pyenv/shims")
    put_on_path(box, ".pyenv/shims")
    box.inside("mkdir part; ln -s ~/diary .python-version")
    box.assert_fails(f"grep -r {CANARY} ~", error=NO_MATCH, cwd=box.workspace / "part")


def test_personal_folders_are_known_behind_a_link(user_box):
    box = user_box
    script(box, "disk/local/bin/tool", "printf works")
    box.write(box.home / "disk/local/share/app/history")
    link(box, ".local", "disk/local")
    put_on_path(box, ".local/bin")
    assert box.inside("tool") == "works"
    assert_nothing_leaks(box)


def test_what_mise_would_put_on_the_path_is_held(user_box):
    """mise trusts a project's folder, and so any of these that appears in it."""
    names = "mise.local.toml .mise/config.toml .config/mise/conf.d/a.toml .tool-versions"
    plant = f"for f in {names} other.toml; do mkdir -p $(dirname $f); echo '[env]' >$f; done"
    user_box.inside(plant)
    assert [path.name for path in user_box.workspace.rglob("*") if path.is_file()] == ["other.toml"]
