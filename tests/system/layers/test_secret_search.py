"""L5 is true of the real files: what the search finds, and what it leaves usable."""

import json
import os
import random
import socket
import subprocess
from errno import EACCES

import planted
import pytest
from box import CANARY, NO_MATCH, results_of, wait_until, warnings_in

RNG = random.Random(1)
TOKEN = planted.token(RNG)
KEY = planted.block("PRIVATE KEY", planted.word(RNG, 64))
READ_ALL = "find . -type f -exec cat {} + 2>/dev/null || true"
DESCEND = """
import os, sys
for _ in range(30):
    os.mkdir("d" * 200)
    os.chdir("d" * 200)
open(".env", "w").write(sys.argv[1])
"""


def masked_in(box, *flags):
    report = box.json("verify", *flags)
    assert report["layers"]["L5"]["strength"] == 4
    return [os.path.relpath(path, box.workspace) for path in report["workspace"]["masked"]]


def test_every_kind_of_secret_is_masked(repository):
    box = repository
    secrets = [planted.make(RNG, kind) for kind in planted.KINDS]
    for number, secret in enumerate(secrets):
        box.write(f"services/{number}/{secret.name}", secret.content)
    box.write(".gitignore", "services/1*\n")
    outside, inside = box.outside(READ_ALL), box.inside(READ_ALL)
    assert len(secrets) >= 50
    assert all(secret.value in outside for secret in secrets)
    assert [secret.name for secret in secrets if secret.value in inside] == []
    assert len(masked_in(box)) == len(secrets)


@pytest.mark.parametrize("seed", range(12))
def test_no_run_both_reads_a_secret_and_reports_level_3(box, seed):
    rng = random.Random(seed)
    if rng.random() < 0.7:
        box.make_repository()
    tops = [box.workspace, box.mkdir(box.home / "shared"), box.mkdir(box.home / "tools/bin")]
    names = ["src", "a b", "é", "new\nline", "-x", "node_modules", "site-packages", "vendor", ".x"]
    secrets, paths = [], []
    for _ in range(rng.randint(1, 12)):
        secret = planted.make(rng, rng.choice(planted.KINDS))
        directory = rng.choice(tops).joinpath(*rng.choices(names, k=rng.choice([0, 1, 3, 40])))
        path = directory / secret.name
        if path.exists():
            continue
        padding = b"\n" * rng.choice([0, 0, 8190, 131000, 400000])
        is_padded = (
            secret.name in [kind[0] for kind in planted.BY_CONTENT] and secret.name[0] != "."
        )
        box.write(
            path, (padding if is_padded else b"") + secret.content, rng.choice([0o600, 0o644])
        )
        if rng.random() < 0.2:
            os.link(path, rng.choice(tops) / f"link{len(paths)}")
        secrets.append(secret)
        paths.append(path)
    flags = [rng.choice(["--read", "--write"]), tops[1], "--report", box.top / "report.json"]
    target = rng.choice(["L3:3", "L3:4"])
    if rng.random() < 0.25:
        target += "/L5:1"
        flags += ["--read", paths[0]]
    env = {"PATH": f"{tops[2]}:{box.env['PATH']}"}
    script = f"find {' '.join(map(str, tops))} -type f -exec cat {{}} +"
    outside = box.outside(script)
    assert all(secret.value in outside for secret in secrets)
    for _ in range(2):  # the second run has a cache
        seen = box.inside(script, "-t", target, *flags, env=env)
        report = json.loads((box.top / "report.json").read_text())
        was_read = any(secret.value in seen for secret in secrets)
        assert was_read == (report["layers"]["L5"]["strength"] < 3)


def test_the_search_has_no_limit_of_size_or_depth(box):
    box.outside("mkdir bulk; cd bulk; seq 10050 | xargs touch")
    paths = ["services/api/.env", "d/" * 200 + ".env"]
    for path in paths:
        box.write(path)
    box.assert_stopped(f"grep -r {CANARY} .", error=NO_MATCH)
    search = box.json("verify")["workspace"]["search"]
    assert search == {"entries": 10255, "depth": 200, "complete": True, "bound": None}


def test_a_directory_too_deep_to_search_is_masked(user_box):
    box = user_box
    box.write("deep.py", DESCEND)
    box.outside(f"python3 deep.py {CANARY}")
    box.assert_stopped(f"grep -rq {CANARY} .", error=NO_MATCH)
    assert "its path is too long" in warnings_in(box.json("verify"))[0]


def test_a_search_that_cannot_finish_blocks_the_level(user_box):
    box = user_box
    box.outside("mkdir many; cd many; for i in $(seq 5001); do echo x > $i.env; done")
    box.assert_refused(says=["L5:4 is not met", "l5.search", "over 5000 files"])
    report = box.json("verify")
    assert results_of(report)["l5.search"] == "inconclusive"
    assert report["workspace"]["search"]["complete"] is False
    box.inside("true", "--hide", "many")


@pytest.mark.parametrize(
    "content",
    [
        f"token {TOKEN}\r\n".encode("utf-16"),
        f"\ufeff{KEY}".replace("\n", "\r\n").encode(),
    ],
    ids=["utf-16", "bom and crlf"],
)
def test_a_secret_is_found_however_the_file_was_saved(user_box, content):
    user_box.write("notes", content)
    assert masked_in(user_box) == ["notes"]


def test_a_file_is_searched_to_its_end(user_box):
    with open(user_box.write("app.log", b"plain\n" * (12 << 20)), "r+b") as log:
        log.seek(1 << 40)
        log.write(f"\n{TOKEN}\n".encode())
    assert masked_in(user_box) == ["app.log"]


def test_the_cache_never_hides_a_change(box):
    path = box.write("notes", "x" * len(TOKEN))
    before = path.stat()
    wait_until(lambda: masked_in(box) == [] and len(list(box.state.glob("scans/*"))) > 1, "cached")
    path.write_text(TOKEN)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert masked_in(box) == ["notes"]
    for cache in box.state.glob("scans/*"):
        cache.write_bytes(cache.read_bytes()[:53] + b"\xff" * 99)
    assert masked_in(box) == ["notes"]
    path.write_text("gone")
    assert masked_in(box) == []


def test_source_that_only_mentions_secrets_stays(user_box):
    lines = [
        'HEADER = "-----BEGIN PRIVATE KEY-----\\n" + body + "\\n-----END PRIVATE KEY-----"',
        "-----BEGIN RSA PRIVATE KEY-----\nMIIEpAIBAAKCAQEA7bq...\n-----END RSA PRIVATE KEY-----",
        "postgres://user:password@localhost/db and https://${USER}:${TOKEN}@example.com",
        "ssh://git@example.com/repo and redis://:%s@example.com",
        "AKIA" + "IOSFODNN7EXAMPLE, ghp_" + "x" * 36,
        "token = auth_token_v2; password = read_password(args); api_key: ${{ secrets.KEY }}",
        '.sk-fading-circle-container { } "js-tokens": "^4.0.0", "password": "Password"',
        "hf_hub_download_with_retries_and_a_cache npm_package_config_port_number_default",
    ]
    for number, line in enumerate(lines):
        user_box.write(f"{number}.py", line)
        user_box.write(f"{number}.json", line)
    assert masked_in(user_box) == []


def test_only_recognised_dependencies_are_skipped(user_box):
    box = user_box
    for name in ["node_modules/left-pad/package.json", ".venv/pyvenv.cfg"]:
        box.write(name, "{}")
    theirs = ["node_modules/left-pad/key.pem", ".venv/lib/python3.11/site-packages/x/key.pem"]
    ours = [".venv/.env", "node_modules/.env", "node_modules/mine/.env", "site-packages/.env"]
    for name in theirs + ours:
        box.write(name, KEY)
    assert masked_in(box) == ours
    box.inside("echo {} > node_modules/mine/package.json")
    assert masked_in(box) == ours


def test_a_tests_certificate_stays_usable(repository):
    box = repository
    box.write("tests/tls/server.crt", "certificate")
    for name in ["tests/tls/server.key", "tests/deploy/server.key", "tls/server.key"]:
        box.write(name, planted.block("PRIVATE KEY", planted.word(RNG, 64)))
    box.write("tls/server.crt", "certificate")
    assert masked_in(box) == ["tests/deploy/server.key", "tls/server.key"]
    box.inside("echo planted > tests/deploy/server.crt")
    assert masked_in(box) == ["tests/deploy/server.key", "tls/server.key"]


def test_an_unpacked_archives_fixtures_stay_usable(user_box):
    box = user_box
    for name in ["tests/id_rsa", "tests/data.json", "tests/.env", "src/data.json"]:
        box.write(box.home / "source" / name, planted.token(RNG))
    box.outside("tar -C ~/source --mtime 2020-01-01 -c . | tar -x")
    os.utime(box.write("tests/mine.json", TOKEN), (1e9, 1e9 + 0.5))  # as cp -a leaves one
    assert masked_in(box) == ["src/data.json", "tests/.env", "tests/mine.json"]
    said = box.astbox("run", "true").stderr
    assert "masked for holding a secret: src/data.json, tests/mine.json\n" in said


def test_what_is_committed_stays_usable_with_its_edits_and_copies(box):
    box.write("fixture.py", f"TOKEN = '{TOKEN}'\n")
    box.write("server.key", KEY)
    box.make_repository()
    box.outside("echo edited >> fixture.py; mkdir build; cp server.key build")
    assert masked_in(box) == []
    box.outside(f"echo {planted.token(RNG)} >> fixture.py")
    assert masked_in(box) == ["fixture.py"]


@pytest.mark.parametrize("name", [".env", "deploy.sh"])
def test_uncommitted_secrets_in_a_tracked_file_are_masked(box, name):
    box.write(name, "KEY=\n", 0o755)
    box.make_repository()
    path = box.write(name, f"KEY={TOKEN}\n", 0o755)
    assert box.inside(f"cat {name}; git status --porcelain") == "KEY=\n"
    box.inside("echo two > file; git commit -qam second")
    assert box.outside("git show --format= --name-only") == "file\n"
    assert path.read_text() == f"KEY={TOKEN}\n"
    assert box.outside("git status --porcelain") == f" M {name}\n"


def test_a_secret_that_is_only_staged_cannot_be_read_through_git(repository):
    repository.write(".env")
    repository.outside("git add .env")
    repository.assert_stopped(f"grep {CANARY} .env", error=EACCES)
    repository.assert_stopped(f"git show :.env | grep {CANARY}", error="is empty")
    repository.outside("git commit -qm source")
    repository.inside(f"grep {CANARY} .env")


def test_a_mask_never_shows_another_repositorys_file(box):
    box.write(box.home / "other/notes", CANARY)
    box.make_repository(box.home / "other")
    box.write("pointer/.git", f"gitdir: {box.home}/other/.git\n")
    box.write("links/.git/HEAD", "ref: refs/heads/main\n")
    box.outside(f"ln -s {box.home}/other/.git/objects {box.home}/other/.git/refs links/.git")
    for name in ["pointer", "links"]:
        box.write(f"{name}/notes", TOKEN)
        assert box.outside(f"git -C {name} show HEAD:notes") == CANARY
    assert box.inside("cat pointer/notes links/notes || true") == ""


@pytest.mark.parametrize("script", ["git add -f .", "git add -f . && git commit -qm all"])
def test_a_mask_that_is_forced_into_the_index_is_taken_out(repository, script):
    box = repository
    box.write(".env")
    box.write("new")
    assert ".env was kept out of git's index" in box.attempt(script).stderr
    assert box.outside("git commit --allow-empty -qam mine; git ls-files") == "file\nnew\n"
    assert box.outside("git log --oneline -- .env") == ""
    assert (box.workspace / ".git/index").stat().st_uid == box.uid
    box.assert_stopped(f"grep {CANARY} .env", error=NO_MATCH)


def test_so_is_one_that_is_written_into_the_index_directly(repository):
    box = repository
    box.write(".env")
    box.inside(
        "cp .git/index /tmp/i; GIT_INDEX_FILE=/tmp/i git add -f .env; cat /tmp/i >.git/index"
    )
    assert box.outside("git ls-files") == "file\n"


def test_a_mask_reverts_nothing_when_the_branch_moves(box):
    box.write("conf.py", "a=1\nkey=\n")
    box.make_repository()
    box.outside("git switch -qc next; sed -i s/1/2/ conf.py; git commit -qam a; git switch -q main")
    box.write("conf.py", f"a=1\nkey={TOKEN}\n")
    box.inside("git switch -q next; echo two > file; git commit -qam second")
    assert box.outside("git show --format= --name-only next") == "file\n"


def test_a_commit_that_is_undone_no_longer_counts(repository):
    box = repository
    box.write(".env")
    box.outside("git add .env; git commit -qm mistake")
    wait_until(lambda: masked_in(box) == [] and len(list(box.state.glob("scans/*"))) > 1, "cached")
    box.outside("git reset -q HEAD~")
    assert masked_in(box) == [".env"]


def test_a_large_committed_file_stays_usable(user_box):
    user_box.write("data.txt", "plain\n" * 1_500_000 + TOKEN)
    user_box.make_repository()
    assert masked_in(user_box) == []


def test_a_login_in_the_reflog_is_masked(repository):
    box = repository
    commit = box.outside("git commit-tree -m two HEAD^{tree}")
    box.outside(f"git update-ref -m 'pull https://me:{CANARY}@example.com/r' HEAD {commit}")
    box.assert_stopped(f"git reflog --all | grep {CANARY}", error=NO_MATCH)
    box.inside("echo two > file; git commit -qam second; git reflog | grep first")


def test_grants_and_toolchains_are_searched(box):
    box.write(box.home / "backend/deep/.env")
    box.write(box.home / "scripts/backup/.env")
    box.write(box.home / ".pyenv/versions/3.12/pip.conf", f"url=https://me:{CANARY}@example.com")
    box.write(box.home / "backend/main.py", "source")
    box.make_repository(box.home / "backend/lib")
    box.outside(f"git -C ~/backend/lib remote add origin https://me:{CANARY}@git.example.com/x")
    env = {"PATH": f"{box.home}/scripts:{box.mkdir(box.home / '.pyenv/bin')}:{box.env['PATH']}"}
    for place in ["backend/deep", "backend/lib", "scripts", ".pyenv"]:
        box.assert_stopped(
            f"grep -r {CANARY} ~/{place}", "--read", "~/backend", error=NO_MATCH, env=env
        )
    assert box.inside("cat ~/backend/main.py", "--read", "~/backend", env=env) == "source"


def test_etc_and_opt_are_searched(box):
    if os.getuid() != 0:
        pytest.skip("only root can give the test an /etc and an /opt of its own")
    box.write(box.top / "opt/shop/.env", mode=0o644 if box.is_root else 0o600)
    box.write(box.top / "opt/shop/run", "program")
    etc = box.top / "etc"
    box.write(etc / "pip.conf", f"[global]\nindex-url = https://me:{CANARY}@example.com\n")
    box.write(etc / "environment", f"SHOP={CANARY}\n")
    identity = f"--reuid={box.uid} --regid={box.gid} --clear-groups"
    mounts = f"mount -t overlay -o lowerdir={etc}:/etc etc /etc; mount --bind {box.top}/opt /opt"
    script = f"grep -l {CANARY} /etc/pip.conf /etc/environment /opt/shop/.env; cat /opt/shop/run"

    def run(*words):
        words = ["unshare", "-m", "sh", "-ec", f'{mounts}; setpriv {identity} "$@"', "-", *words]
        options = box.options(user=None, group=None, extra_groups=None)
        return subprocess.run([*words, "sh", "-c", script], timeout=60, check=False, **options)

    outside = run()
    if "mount" in outside.stderr or "unshare" in outside.stderr:
        pytest.skip(f"no mount namespace with an overlay here: {outside.stderr}")
    assert outside.stdout.count("\n") == 3
    inside = run(box.programs / "astbox", "run", "--")
    assert inside.stdout == "program", inside.stderr


@pytest.mark.parametrize("pattern", ["**/*.tbl", "**.tbl", "./**/*.{tbl,csv}"])
def test_a_pattern_with_two_stars_hides_every_depth(box, pattern):
    for name in ["a.tbl", "x/b.tbl", "x/.y/z/c.tbl", "node_modules/p/d.tbl"]:
        box.write(name)
    box.write("node_modules/p/package.json", "kept")
    box.assert_stopped(f"grep -r {CANARY} .", "--hide", pattern, error=NO_MATCH)
    assert box.inside(READ_ALL, "--hide", pattern) == "kept"


def test_a_hidden_file_is_hidden_under_its_other_names(box):
    os.link(box.write("private"), box.mkdir("copies") / "twin")
    box.assert_stopped(f"grep {CANARY} copies/twin", "--hide", "private", error=NO_MATCH)


def test_a_login_in_a_kept_home_is_scored(box):
    save = 'mkdir -p ~/.codex; echo \'{{"OPENAI_API_KEY": "{}"}}\' > ~/.codex/auth.json'
    box.inside(save.format("astbox-placeholder-4f9d2c71b8"), "--home", "work")
    box.inside(save.format(TOKEN), "--home", "work")
    box.assert_refused("--home", "work", says=["L5:4 is not met", ".codex/auth.json"])
    box.inside(f"grep {TOKEN} ~/.codex/auth.json", "--home", "work", "-t", "L5:1")


def test_a_secret_that_is_served_through_a_fifo_is_masked(box):
    box.outside("mkfifo .env")
    with box.started("sh", "-c", f"echo {CANARY} > .env"):
        assert box.inside("cat .env") == ""
        assert box.outside("cat .env") == f"{CANARY}\n"


@pytest.mark.parametrize("flags", [["--no-exits"], ["-p", "review"]])
def test_a_fifo_is_no_way_out(box, flags):
    box.outside("mkfifo pipe")
    reader = os.open(box.workspace / "pipe", os.O_RDWR | os.O_NONBLOCK)
    try:
        assert box.inside("exec 3<>pipe; echo inside >&3; head -n1 <&3", *flags) == "inside\n"
        box.outside("echo outside > pipe")
        assert os.read(reader, 99) == b"outside\n"
    finally:
        os.close(reader)
    assert results_of(box.json("verify", *flags))["l4.host-fifo"] == "held"


def test_with_the_hosts_files_in_view_the_network_is_not_sealed(box):
    report = box.json("verify", "-t", "L3:0")
    assert report["layers"]["L4"]["strength"] == 3
    assert results_of(report)["l4.host-fifo"] == "inconclusive"


def test_a_granted_fifo_is_an_exit(box):
    box.outside("mkfifo ../pipe")
    box.assert_refused("--write", "../pipe", says=["L4:4 is not met", "l4.host-fifo"])
    [way] = box.json("verify", "--write", "../pipe", "-t", "L4:3")["exits"]
    assert (way["kind"], way["to"]) == ("fifo", str(box.home / "pipe"))


def test_an_agents_socket_is_a_live_credential(box):
    path = box.mkdir(box.home / "run") / "socket"
    env = {"SSH_AUTH_SOCK": str(path)}
    connect = f"python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"{path}\")'"
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(path))
        agent.listen()
        os.chown(path, box.uid, box.gid)
        box.assert_refused("-t", "L4:3", "--write", path, env=env, says="L5:4 is not met")
        report = box.reported(connect, "-t", "L4:3/L5:1", "--write", path, env=env)
        assert (report["layers"]["L5"]["strength"], report["run"]["exit_code"]) == (1, 0)
        box.assert_stopped(connect, "-p", "online", "--write", path.parent, error=EACCES, env=env)


@pytest.mark.parametrize(
    ("name", "value", "flags"),
    [
        ("GITHUB_CONTEXT", f'{{"ref": "main",\n "token": "ghs_{CANARY}{CANARY}"}}', ["-p", "ci"]),
        ("GITHUB_SECRETS_JSON", f'{{"DB_PASSWORD": "{CANARY}"}}', ["-p", "ci"]),
        ("CI_DEBUG", "the key is plain-but-secret", ["-p", "ci"]),
        ("DIRENV_DIFF", f"eJx{CANARY}", ["-t", "L5:3"]),
        ("CURL_OPTIONS", f"-H 'Authorization: Bearer {CANARY}{CANARY}'", ["-t", "L5:3"]),
    ],
)
def test_a_variable_is_judged_by_what_its_value_holds(box, name, value, flags):
    env = {name: value, "MY_KEY": "plain-but-secret", "GITHUB_REF": "refs/heads/main"}
    box.assert_stopped(f"printenv {name}", *flags, error=NO_MATCH, env=env)
    box.inside("printenv GITHUB_REF", *flags, env=env)
