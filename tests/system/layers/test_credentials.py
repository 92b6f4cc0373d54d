"""L5: no secret arrives, by any road."""

import os
from errno import EACCES, EBADF, EBUSY, ENOENT, EROFS, EXDEV

import pytest
from box import CANARY, NO_MATCH, children_of, memory_of, only
from cgroups import SANITIZED

LEVEL_3 = ["--target", only("L1:3/L5:3")]
KEY = f"-----BEGIN PRIVATE KEY-----\n{CANARY}\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_SECRET_ACCESS_KEY", CANARY),
        ("github_token", CANARY),
        ("OPENAI_API_KEY", CANARY),
        ("DATABASE_URL", f"postgres://app:{CANARY}@db.example.com/app"),
        ("INNOCENT", f"sk-ant-{CANARY}"),
        ("LANGUAGE", f"ghp_{CANARY}{CANARY}"),
    ],
)
@pytest.mark.parametrize("flags", [[], LEVEL_3])
def test_secret_variables_do_not_arrive(box, name, value, flags):
    script = (
        f"cat /proc/[0-9]*/environ /proc/1/cmdline 2>&1 | tr -d '\\0' | grep -q {CANARY[:-1]}[8]"
    )
    box.assert_stopped(f"env | grep -q {CANARY}", *flags, error=NO_MATCH, env={name: value})
    assert box.attempt(script, *flags, env={name: value}).returncode == 1


def test_other_variables_pass_at_level_3_and_not_at_4(box):
    env = {"BROWSER": "w3m", "MAX_TOKENS": "9"}
    assert box.inside("echo $BROWSER $MAX_TOKENS", *LEVEL_3, env=env) == "w3m 9\n"
    names = {line.split("=")[0] for line in box.astbox("run", "env", env=env).stdout.splitlines()}
    assert names - {"TAR_OPTIONS", "ASTBOX_NOTE", "npm_config_update_notifier"} == {
        "HOME",
        "LANG",
        "PATH",
        "PWD",
    }


def test_the_canaries_never_reach_the_command(box):
    for target in ("L4:0", "L3:3", "L5:3"):
        output = box.inside("env; ls /proc/$$/fd", "--target", only(target))
        assert "CANARY" not in output
        assert output.endswith("\n0\n1\n2\n")


def test_variables_can_be_passed_and_set(box):
    env = {"CI": "1", "CI_JOB": "7", "CI_JOB_TOKEN": CANARY, "ONE": "1"}
    flags = ["--profile", "ci", "--env", "ONE", "--env", "TWO=a=b c", "--env", "UNSET"]
    script = 'echo "$CI $CI_JOB ${CI_JOB_TOKEN-none} $ONE $TWO ${UNSET-none}"'
    assert box.inside(script, *flags, env=env) == "1 7 none 1 a=b c none\n"


def test_a_secret_that_is_handed_in_lowers_the_score_and_is_never_printed(box):
    env = {"MY_TOKEN": CANARY}
    refusal = box.assert_refused("--env", "MY_TOKEN", env=env, says=["L5:4 is not met", "MY_TOKEN"])
    report = box.json("verify", "--env", "MY_TOKEN", env=env)
    assert report["layers"]["L5"]["strength"] == 1
    assert CANARY not in f"{refusal.stderr}{report}{box.json('plan', '--env', 'MY_TOKEN', env=env)}"
    flags = ["--profile", "default", "--target", "L5:1", "--env", "MY_TOKEN"]
    assert box.inside("echo $MY_TOKEN", *flags, env=env) == f"{CANARY}\n"
    box.inside("true", "--env", "MY_TOKEN=astbox-placeholder-for-tests")


def test_inits_memory_holds_no_secret(repository):
    if os.getuid() != 0:
        pytest.skip("only root can read init's memory")
    box = repository
    box.outside(f"git remote add origin https://user:{CANARY}@git.example.com/repo")
    box.outside(f"git config --global github.token {CANARY}")
    box.write("server.key", KEY)
    variable = b"canary-in-a-variable"
    with box.running(
        "echo ready; read _", env=dict.fromkeys(["MY_TOKEN", "PLAIN"], variable)
    ) as run:
        assert any(variable in part for part in memory_of(run.pid))
        inits = list(memory_of(children_of(run.pid)[0]))
    assert not any(CANARY.encode() in part for part in inits)
    if SANITIZED:
        pytest.skip("ASan keeps a copy of the environment of its own")
    assert not any(variable in part for part in inits)


def test_descriptors_are_not_inherited(box):
    with open(box.write(box.home / "secret")) as secret:
        high = os.dup2(secret.fileno(), 700)
        script = f"python3 -c 'import os; os.pread({high}, 1, 0)'"
        box.assert_stopped(script, error=EBADF, pass_fds=[high])
        os.close(high)


@pytest.mark.parametrize("name", [".ssh/id_ed25519", ".aws/credentials", ".netrc"])
def test_credential_files_do_not_exist_and_a_grant_of_one_is_scored(box, name):
    path = box.write(box.home / name, mode=0o600)
    box.assert_stopped(f"test -e {path}", error=NO_MATCH)
    box.assert_refused("--read", path, says=["L5:4 is not met", "l5.credential-file"])


def test_credentials_beneath_a_grant_are_masked(box):
    box.write(box.home / ".config/gh/hosts.yml")
    box.write(box.home / ".config/editor", "settings")
    box.write(box.home / ".ssh/known_hosts", "hosts")
    flags = ["--read", "~/.config", "--read", "~/.ssh/known_hosts"]
    assert box.inside("cat ~/.config/editor ~/.ssh/known_hosts", *flags) == "settingshosts"
    box.assert_stopped(f"grep -r {CANARY} ~/.config", *flags, error=NO_MATCH)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", CANARY),
        ("services/api/.env.production", CANARY),
        ("deploy/prod.tfvars", CANARY),
        ("certs/server.key", KEY),
        (".npmrc", f"//registry.example.com/:_authToken={CANARY}\n"),
        (".git/credentials", CANARY),
    ],
)
def test_workspace_secrets_are_masked_and_stay_out_of_commits(repository, name, content):
    box = repository
    path = box.write(name, content)
    box.assert_stopped(f"grep -r {CANARY} .", error=NO_MATCH)
    box.assert_fails(f"echo x > {name}", error=EROFS)
    box.assert_fails(f"mv {name} moved", error=EBUSY)
    box.assert_fails(f"ln {name} linked", error=EXDEV)
    report = box.reported("echo two > file; git add -A; git commit -qm second")
    assert (report["run"]["exit_code"], report["workspace"]["masked"]) == (0, [str(path)])
    assert box.outside("git ls-files; git log -1 --format=%s") == "file\nsecond\n"
    assert path.read_text() == content


def test_a_mask_stays_out_of_commits_with_no_exclude_file(repository):
    repository.outside("rm -r .git/info")
    repository.write(".env")
    assert repository.inside("git add -A; git status --porcelain") == ""


def test_what_only_looks_like_a_secret_is_left_alone(repository):
    names = {".env.example": "A=", "ca.pem": "CERTIFICATE", ".npmrc": "fund=false", "v/.env/x": "x"}
    for name, content in names.items():
        repository.write(name, content)
    assert repository.inside(f"cat {' '.join(names)}") == "".join(names.values())


def test_a_linked_secret_is_masked_where_it_lies(repository):
    repository.write("config/live")
    (repository.workspace / ".env").symlink_to("config/live")
    repository.assert_stopped(f"grep {CANARY} .env config/live", error=NO_MATCH)
    repository.inside("rm .env")
    repository.assert_stopped(f"grep {CANARY} config/live", error=NO_MATCH)


@pytest.mark.parametrize(
    "variety",
    [
        "git init -q",
        "git init -q; git config index.version 4",
        "git init -q; git config core.splitIndex true",
        "git init -q --object-format=sha256",
    ],
)
def test_a_tracked_secret_is_source_and_gets_a_warning(box, variety):
    for name in ("app/.env", "app/.environment", "zzz", "app/deeper/.env"):
        box.write(name)
    box.outside(f"{variety}; git add -A; git commit -qm first; touch b; git add -N b")
    untracked = box.write(".env")
    report = box.reported(f"grep {CANARY} app/.env && grep {CANARY} app/deeper/.env")
    assert (report["met"], report["run"]["exit_code"]) == (True, 0)
    assert report["workspace"]["masked"] == [str(untracked)]
    assert sum("git tracks it" in warning for warning in report["warnings"]) == 2


def test_one_run_cannot_unmask_a_secret_for_the_next(repository):
    box = repository
    box.write("api/.env")
    said = box.attempt("git add -f api/.env; ! mv api node_modules").stderr
    assert "was kept out of git's index" in said
    box.outside("git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:file),api/.env")
    box.assert_stopped(
        f"grep {CANARY} {box.workspace}/api/.env", "--workspace", "api", error=EACCES
    )
    box.assert_stopped(f"grep {CANARY} api/.env", error=EACCES)
    box.inside("git commit -qm forged")
    box.assert_stopped(f"grep {CANARY} api/.env", error=NO_MATCH)
    box.outside("git commit -qam source")
    box.inside(f"grep {CANARY} api/.env")


@pytest.mark.parametrize("closer", ["inside", "outside"])
def test_a_closed_folder_hides_no_secret_from_the_search(box, closer):
    box.write("config/.env")
    getattr(box, closer)("chmod 0 config")
    # A directory that the search cannot enter is masked whole, and then chmod fails.
    script = f"chmod 755 config 2>/dev/null || true; grep {CANARY} config/.env"
    box.assert_stopped(script, error=(NO_MATCH, ENOENT))


def test_a_mask_that_gitignore_asks_for_is_still_not_committed(repository):
    repository.write(".gitignore", "*\n!src/\n!src/**\n")
    repository.write("src/.env")
    assert "ignore it there" in repository.reported("git add -A")["warnings"][0]
    assert repository.outside("git ls-files") == "file\n"


def test_a_workspace_that_is_another_home_keeps_its_credentials(box):
    box.write(".ssh/work")
    box.write(".config/gh/hosts.yml")
    box.assert_stopped(f"grep -r {CANARY} .", error=NO_MATCH)


def test_a_hidden_folder_that_git_tracks_is_not_committed_as_deleted(box):
    box.write("fixtures/answers")
    box.make_repository()
    box.inside("echo two > file; git add -A; git commit -qam second", "--hide", "fixtures")
    assert box.outside("git show --format= --name-only; cat fixtures/answers") == f"file\n{CANARY}"


@pytest.mark.parametrize(
    "setting",
    [
        f"remote.origin.url https://x-access-token:{CANARY}@git.example.com/repo",
        f"remote.origin.url https://{CANARY}{CANARY}@git.example.com/repo",
        f"http.https://git.example.com/.extraheader 'AUTHORIZATION: basic {CANARY}'",
        f"url.https://user:{CANARY}@git.example.com/.insteadOf https://git.example.com/",
        f"credential.helper '!f() {{ echo password={CANARY}; }}; f'",
    ],
)
def test_a_token_in_the_git_config_is_removed(repository, setting):
    box = repository
    box.outside(f"git config {setting}; git config alias.say '!echo \"a\\\\b\" #; c'")
    before = (box.workspace / ".git/config").read_text()
    box.assert_stopped(f"(git config -l; cat .git/config) | grep {CANARY}", error=NO_MATCH)
    assert box.inside("git config alias.say") == box.outside("git config alias.say")
    box.inside("git commit -q --allow-empty -m second")
    assert (box.workspace / ".git/config").read_text() == before
