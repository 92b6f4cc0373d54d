"""A masked .env keeps its keys and its harmless values, and has placeholders for the rest."""

import pytest
from box import CANARY, await_descendant, read_about, wait_until
from monitored import monitor_stopped, shell_in

FILE = f"PORT=3000\nAPI_KEY={CANARY}\n"
MASK = "PORT=3000\nAPI_KEY=astbox-placeholder-api-key\n"
KEPT = [
    "PORT=3000",
    "export DB_PORT='5432'",
    "server.httpPort=80",
    "DEBUG=True",
    "AUTH_ENABLED=false",
    'NODE_ENV="development"',
    "TOKEN_TTL=15m",
    "MAX_UPLOAD=10mb",
    "ELASTICSEARCH_HOST=127.0.0.1:9200",
    "HOST=0.0.0.0",
    "REDIS_URL=redis://localhost:6379/0",
    "API_URL=http://localhost:${PORT}/api/v1",
    "CALLBACK=http://[::1]:3000/auth/callback",
    "ORIGINS=http://localhost:3000,http://127.0.0.1:5173",
    "PUBLIC_URL=${API_URL}",
    "S3_SECRET=",
]
REPLACED = {
    "PIN": "1234",
    "PIN2": "1",
    "DB_PASSWORD": "5432",
    "PORT_PASSWORD": "5432",
    "PASSWORD_MAX": "1234",
    "PASSPORT": "4321",
    "SUPPORT": "4321",
    "ACCOUNT": "4321",
    "DOOR": "4321",
    "PORT": "99999",
    "DB_PASS": "test",
    "dbPw": "true",
    "A": "postgres://ada:x@localhost/db",
    "B": "http://localhost:80@example.com",
    "C": "http://localhost/?a=b",
    "D": "http://localhost/#b",
    "E": "http://localhost/s3cr3t",
    "F": "http://localhost/token/abc",
    "G": "http://localhost/123456",
    "H": "http://localhost.example.com",
    "I": "http://localhost:123456",
    "J": "http://localhost,hunter",
    "K": "true#hunter",
    "L": "#hunter",
    "M": '"true"hunter',
    "N": "${A:-hunter}",
    "WEBHOOK_URL": "http://localhost/abc",
}


def mask_of(box, text, name=".env"):
    box.write(name, text)
    return box.inside(f"cat {name}")


def test_a_shell_gets_the_port_and_a_placeholder(box):
    box.write(".env", FILE, 0o600)
    script = '. ./.env; echo "$PORT $API_KEY"'
    assert box.outside(script) == f"3000 {CANARY}\n"
    assert box.inside(script) == "3000 astbox-placeholder-api-key\n"
    report = box.reported("cat .env")
    assert report["layers"]["L5"]["strength"] == 4
    assert report["workspace"]["masked"] == [str(box.workspace / ".env")]


def test_harmless_values_stay(user_box):
    assert mask_of(user_box, "\n".join(KEPT)).splitlines() == KEPT


def test_all_others_are_replaced(user_box):
    mask = mask_of(user_box, "".join(f"{key}={value}\n" for key, value in REPLACED.items()))
    assert mask.splitlines() == [
        f"{key}=astbox-placeholder-{key.lower().replace('_', '-')}" for key in REPLACED
    ]


def test_nothing_shows_of_comments_long_values_and_stray_lines(user_box):
    long_values = [
        '"one\nLEAK=1\nit\\"s\nLEAK=1"',
        "'one\nLEAK=1\n'",
        "'it'\"\nLEAK=1\n\"",
        "`one\nLEAK=1`",
        "one\\\nLEAK=1",
        "$(cat <<END\nLEAK=1\nEND\n)",
        "-----BEGIN A-----\nleak=\n-----END A-----",
    ]
    stray = [
        "# OLD=1",
        "hunter2",
        "dGhpcw==",
        "aGVsbG8=",
        "MFRGG2Q=",
        "Tr0ub4dor=1",
        "q7Zk2Lw9Xv4Tb8Rn_x=1",
        'declare -x A="\nLEAK=1\n"',
        "cat <<END\nLEAK=1\nEND",
    ]
    lines = [*(f"A={value}" for value in long_values), *stray, "PORT = 1 # hunter", 'A="\nLEAK=1']
    placeholder = "A=astbox-placeholder-a\n"
    expected = placeholder * len(long_values) + "PORT=1\n" + placeholder
    assert mask_of(user_box, "\n".join(lines)) == expected


def test_a_file_as_an_editor_saves_it(user_box):
    saved = {"bom": "\ufeff" + FILE, "crlf": FILE.replace("\n", "\r\n"), "cut": FILE.rstrip()}
    for name, text in saved.items():
        user_box.write(f"{name}.env", text)
    assert user_box.inside("cat *.env") == MASK * len(saved)


@pytest.mark.parametrize("text", [FILE.encode("utf-16"), FILE + "#" * 2**18], ids=["wide", "large"])
def test_a_file_that_is_not_parsed_reads_as_empty(user_box, text):
    assert mask_of(user_box, text) == ""


def test_loading_it_breaks_no_program(user_box):
    user_box.write(".env", f"PATH=$PATH:bin\nHTTPS_PROXY=http://a.example\n{FILE}")
    assert user_box.inside("set -a; . ./.env; cat .env") == MASK


def test_a_key_of_a_route_keeps_the_routes_placeholder(user_box):
    user_box.write(".env", f"ANTHROPIC_API_KEY={CANARY}\n")
    script = "echo $ANTHROPIC_API_KEY; unset ANTHROPIC_API_KEY; . ./.env; echo $ANTHROPIC_API_KEY"
    env = {"ANTHROPIC_API_KEY": CANARY}
    given, loaded = user_box.inside(script, "--credential", "anthropic", env=env).split()
    assert given == loaded != CANARY


def test_a_link_shows_the_keys_of_no_other_kind_of_secret(user_box):
    user_box.write("config/dev", FILE)
    user_box.write("credentials", FILE)
    user_box.outside("ln -s config/dev .env; ln -s credentials .env.local")
    assert user_box.inside("cat .env; echo; cat .env.local") == MASK + "\n"


def test_a_hidden_one_is_empty(user_box):
    user_box.write(".env", FILE)
    assert user_box.inside("cat .env", "--hide", ".env") == ""


def test_it_follows_the_host_during_a_run(box):
    with shell_in(box) as shell:
        box.write(".env", FILE)
        shell.await_mask(".env")
        assert shell.run("cat .env") == MASK
        for port, place in [("4000", ".env"), ("5000", box.home / "saved")]:
            box.write(place, FILE.replace("3000", port)).replace(box.workspace / ".env")
            shell.catch_up()
            assert shell.run("cat .env") == MASK.replace("3000", port)
        assert shell.finish() == 4


def test_two_runs_do_not_take_each_others_reading_for_a_leak(user_box):
    with shell_in(user_box) as shell, user_box.running("echo ready; read x") as other:
        with monitor_stopped(shell):
            user_box.write(".env", FILE)
            user_box.write("later.env")
            inside = await_descendant(other.pid, "sh")
            wait_until(
                lambda: read_about(inside, "mountinfo").count(".env ") == 2, "both are masked"
            )
        shell.catch_up()
        assert shell.finish() == 4


@pytest.mark.parametrize(
    "script",
    [
        "git add -A; git commit -qm all --allow-empty",
        "git add -f .env; git commit -qm all --allow-empty",
        "cp .git/index /tmp/i; GIT_INDEX_FILE=/tmp/i git add -f .env; cat /tmp/i >.git/index",
    ],
)
def test_git_does_not_take_the_mask(user_box, script):
    user_box.make_repository()
    user_box.write(".env", FILE)
    user_box.inside(script)
    assert user_box.outside("git ls-files; git log --oneline -- .env; cat .env") == "file\n" + FILE


def test_apply_does_not_land_the_mask(user_box):
    user_box.write(".env", FILE)
    script = "cat .env > copy; ! cp copy .env; ! mv copy .env; ! sed -i s/3/4/ .env"
    user_box.inside(script, "--target", "L3:4")
    assert user_box.astbox("apply", "last").returncode == 0
    assert user_box.outside("cat copy .env") == MASK + FILE
