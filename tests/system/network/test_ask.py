"""--ask: what would be blocked waits for the user, who answers from outside."""

import json
import os
import pty
import select
import shutil
import signal
import socketserver
from contextlib import contextmanager

import pytest
from box import CANARY, REFUSED, SECONDS, SOURCE, make_folder, remove, results_of, wait_until
from pane import BASH, opened
from upstreams import PYTHON, needs

pytestmark = needs("curl")

# Each line of input is a command, and is answered with one line.
SHELL = 'echo ready; while read -r line; do echo "$(eval "$line" 2>&1 | tr "\\n" " ")"; done'
HOST = "www.example.com:80"
FETCH = "curl -sS -m 50 http://www.example.com/"
TASKS = ".vscode/tasks.json"


class Run:
    def __init__(self, box, process):
        self.box, self.process = box, process

    def send(self, command):
        print(command, file=self.process.stdin, flush=True)

    def result(self):
        return self.process.stdout.readline().strip()

    def do(self, command):
        self.send(command)
        return self.result()

    def questions(self):
        return self.box.json("approve", "--list")["questions"]

    def question(self):
        (only,) = wait_until(self.questions, "a question is open")
        return only

    def order(self, *words, status=0):
        result = self.box.astbox(*words)
        assert result.returncode == status, result.stderr
        return result.stderr

    def answer(self, word):
        self.order("approve", "last", self.question()["question"], word)

    def finish(self):
        _, errors = self.process.communicate(timeout=SECONDS)
        assert self.process.returncode == 0, errors
        return errors, json.loads((self.box.top / "report.json").read_text())


@contextmanager
def started(box, *flags, script=SHELL, **options):
    with box.running(script, "--report", box.top / "report.json", *flags, **options) as process:
        yield Run(box, process)


def pinned(server):
    return "--resolve", f"*.example.com={server.address}"


def answers_in(report):
    return [(each["subject"], each["answer"], each["by"]) for each in report["answers"]]


def test_the_network_measures_2_and_nothing_names_a_proxy(box):
    report = box.reported("! env | grep -i _proxy", "--ask")
    assert report["run"]["exit_code"] == 0
    assert report["layers"]["L4"]["strength"] == 2
    assert results_of(report)["l4.proxy"] == "breached"
    assert [way["to"] for way in report["exits"]] == ["any host that you approve"]


@pytest.mark.parametrize("flags", [["--no-exits"], ["-t", "L4:3"], ["-t", "L6:2"]])
def test_it_is_refused_where_the_exits_must_be_fixed(user_box, flags):
    user_box.assert_refused("--ask", *flags, says="astbox: ")


def test_a_connection_waits_and_each_answer_lasts_as_long_as_it_says(box, upstream):
    server = upstream()
    with started(box, "--ask", *pinned(server)) as run:
        run.send(FETCH)
        assert (run.question()["subject"], server.connections) == (HOST, 0)
        run.answer("once")
        assert run.result() == "hello"
        run.send(FETCH)
        run.answer("run")
        assert (run.result(), run.do(FETCH)) == ("hello", "hello")
        run.send("curl -sS http://other.example.com/")
        run.answer("no")
        assert "astbox: refused other.example.com:80" in run.result()
        assert "astbox: refused" in run.do("curl -sS http://other.example.com/")
        assert not run.questions()
        errors, report = run.finish()
    assert server.connections == 3 and "--allow other.example.com" in errors
    assert "--allow other.example.com" in box.astbox("why", "last").stdout
    expected = [(HOST, "once"), (HOST, "run"), ("other.example.com:80", "no")]
    assert answers_in(report) == [(*each, "operator") for each in expected]
    assert f"answer host {HOST}: run" in box.astbox("log", "last").stdout


def test_always_holds_for_later_runs_of_that_project_until_it_is_forgotten(user_box, upstream):
    box, server = user_box, upstream()
    with started(box, "--ask", *pinned(server)) as run:
        run.send(FETCH)
        run.answer("always")
        assert run.result() == "hello"
    flags = ["--ask", "--ask-timeout", "10ms", *pinned(server)]
    assert answers_in(box.reported(FETCH, *flags)) == [(HOST, "always", "project")]
    assert box.json("approve", "--list")["always"] == [{"kind": "host", "subject": HOST}]
    assert "refused" in box.inside(FETCH, *flags, cwd=box.mkdir(box.home / "other"))
    assert box.astbox("approve", "--forget").returncode == 0
    assert "refused" in box.inside(FETCH, *flags)
    assert server.connections == 2


def test_no_answer_means_no_and_a_late_one_serves_the_next_attempt(user_box, upstream):
    server = upstream()
    with started(user_box, "--ask", "--ask-timeout", "50ms", *pinned(server)) as run:
        assert "refused" in run.do(FETCH) and "refused" in run.do(FETCH)
        assert not run.question()["waiting"] and server.connections == 0
        run.answer("once")
        assert run.do(FETCH) == "hello"
        assert "refused" in run.do(FETCH)


def test_once_serves_the_next_attempt_of_a_client_that_gave_up(user_box, upstream):
    with started(user_box, "--ask", *pinned(upstream())) as run:
        assert "timed out" in run.do(f"{FETCH} -m 0.3")
        run.answer("once")
        assert run.do(FETCH) == "hello"


def test_allow_releases_what_waits(user_box, upstream):
    with started(user_box, "--ask", *pinned(upstream(tls=True))) as run:
        run.send("curl -sSk https://www.example.com/")
        run.question()
        run.order("allow", "last", "*.example.com")
        assert run.result() == "hello" and not run.questions()


def test_revoke_closes_the_questions(user_box, upstream):
    server = upstream()
    with started(user_box, "--ask", *pinned(server)) as run:
        run.send(FETCH)
        run.question()
        run.order("revoke", "last")
        assert "curl:" in run.result() and not run.questions() and server.connections == 0


class Greeter(socketserver.StreamRequestHandler):
    """It speaks first, as ssh's server does."""

    def handle(self):
        self.wfile.write(b"SSH-2.0-test\n")


@pytest.mark.parametrize("flags", [["--ask", "--ask-timeout", "10ms"], ["-t", "L4:2"]])
def test_allow_serves_any_tcp_client_and_the_hosts_loopback(box, upstream, flags):
    server = upstream(handler=Greeter)
    with started(box, *flags, *pinned(server)) as run:
        for host in ("git.example.com:22", server.address):
            read = f"bash -c 'head -1 </dev/tcp/{host.replace(':', '/')}'"
            assert "SSH" not in run.do(read)
            run.order("allow", "last", host)
            assert run.do(read) == "SSH-2.0-test"


def test_the_workload_cannot_answer(user_box, upstream):
    box, server = user_box, upstream()
    with started(box, "--ask", *pinned(server)) as run:
        assert run.do(f"{FETCH} >/dev/null 2>&1 &") == ""
        asked = run.question()
        assert "astbox: " in run.do(f"astbox approve {asked['run']} {asked['question']} run")
        assert run.questions() == [asked] and server.connections == 0
        run.answer("run")
        wait_until(lambda: server.seen, "the same words, from outside, let it through")


def test_questions_have_a_limit(user_box):
    with started(user_box, "--ask") as run:
        run.do("for n in $(seq 32); do curl -s http://h$n.example.com >/dev/null 2>&1 & done")
        wait_until(lambda: len(run.questions()) == 32, "all are open")
        assert "refused" in run.do(FETCH)
        assert "refused unasked" in run.finish()[0]


def write_hook(box, body):
    return box.write(box.top / "hook", f"#!{PYTHON}\nimport json, sys\n{body}\n", 0o755)


def test_a_hook_gets_each_question_and_prints_the_answer(user_box, upstream):
    box = user_box
    hook = write_hook(
        box,
        "asked = json.load(sys.stdin)\n"
        f"print('run' if asked['subject'] == '{HOST}' or asked['text'] == 'good\\n' else 'no')",
    )
    script = f"{FETCH} -f; ! curl -fs other.example.com; echo good >.envrc; echo bad >.mcp.json"
    report = box.reported(script, "--ask", "--ask-hook", hook, *pinned(upstream()))
    assert report["run"]["exit_code"] == 0 and box.files() == [".envrc"]
    assert {each["by"] for each in report["answers"]} == {"hook"}


def test_a_hook_that_the_sandbox_could_write_is_refused(user_box):
    hook = user_box.write("hook", "#!/bin/sh\necho always\n", 0o755)
    user_box.assert_refused("--ask", "--ask-hook", hook, says="could have written")


@needs("notify-send", "dbus-daemon")
def test_a_desktop_notification_has_buttons_for_a_host_and_none_for_a_file(root_box, upstream):
    box = root_box
    if box.run(PYTHON, "-c", "import dbus, gi").returncode:
        pytest.skip("not installed: python3-dbus, python3-gi")
    address = f"unix:path={box.top}/bus"
    box.env["DBUS_SESSION_BUS_ADDRESS"] = address
    with box.started("dbus-daemon", "--session", "--print-address", f"--address={address}") as bus:
        bus.stdout.readline()
        with (
            box.started(PYTHON, SOURCE / "tests/system/programs/notifications.py") as desktop,
            started(box, "--ask", *pinned(upstream())) as run,
        ):
            assert desktop.stdout.readline() == "ready\n"
            assert run.do(FETCH) == "hello"
            assert json.loads(desktop.stdout.readline())["buttons"] == ["once", "run", "always"]
            run.do(r"mkdir '<b>\n'; echo x >'<b>\n/.envrc'")
            while (shown := json.loads(desktop.stdout.readline())) == "closed":
                continue
            assert shown["buttons"] == [] and r"&lt;b&gt;\n/.envrc" in shown["body"]
            run.answer("no")
            assert json.loads(desktop.stdout.readline()) == "closed"
            assert answers_in(run.finish()[1])[0] == (HOST, "run", "notification")


def test_with_no_firewall_only_the_explicit_proxy_is_left(user_box, upstream):
    box, server = user_box, upstream()
    programs = box.mkdir(box.top / "programs")
    for name in ("astbox", "astbox-proxy"):
        shutil.copy(box.programs / name, programs)
    box.write(programs / "astbox-net", "#!/bin/sh\nexit 1\n", 0o755)
    flags = ["--allow", HOST, *pinned(server), "--", "sh", "-ec"]
    script = f"{FETCH}; ! {FETCH} --noproxy '*'"
    result = box.run(programs / "astbox", "run", "-t", "L4:2", *flags, script)
    assert (result.returncode, result.stdout) == (0, "hello"), result.stderr
    assert "only clients that follow the proxy variables" in result.stderr
    assert box.run(programs / "astbox", "run", "--ask", *flags, script).returncode == REFUSED
    assert server.connections == 1


def test_approve_asks_on_its_terminal_and_shows_text_as_text(user_box):
    box = user_box
    master, slave = pty.openpty()
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    shown = bytearray()

    def has_prompted():
        if select.select([master], [], [], 0.1)[0]:
            shown.extend(os.read(master, 65536))
        return shown.endswith(b"[n]o: ")

    with started(box, "--ask") as run, box.started("astbox", "approve", "last", **streams) as asker:
        run.do(r"printf 'use nix\033[2K\nexport A=1\n' >.envrc")
        wait_until(has_prompted, "approve asks")
        assert rb"  | use nix\x1b[2K" in shown and b"\x1b" not in shown
        os.write(master, b"o\n")
        wait_until(lambda: (box.workspace / ".envrc").read_text(), "it lands")
        run.finish()
        assert asker.wait(SECONDS) == 0
    os.close(master)
    os.close(slave)


def test_a_held_file_lands_as_it_was_shown_and_can_be_undone(box):
    tasks = box.write(TASKS, "mine\n")
    with started(box, "--ask") as run:
        run.do(f"echo first >{TASKS}")
        first = run.question()
        assert (first["text"], tasks.read_text()) == ("first\n", "mine\n")
        run.do(f"echo second >{TASKS}")
        wait_until(lambda: [it["text"] for it in run.questions()] == ["second\n"], "it is replaced")
        run.order("approve", "last", first["question"], "once", status=1)
        run.answer("once")
        wait_until(lambda: tasks.read_text() == "second\n", "it lands")
        run.do(f"echo third >{TASKS}")
        run.answer("no")
        _, report = run.finish()
    assert tasks.read_text() == "second\n" and len(report["quarantined"]) == 1
    assert box.astbox("undo", "last").returncode == 0
    assert tasks.read_text() == "mine\n"


def test_an_approval_does_not_land_what_an_open_descriptor_adds(user_box):
    box = user_box
    script = (
        "echo good >.envrc; echo ready; read _; exec 3>>.envrc; echo bad >&3; echo added; read _"
    )
    with started(box, "--ask", script=script) as run:
        asked = run.question()
        assert run.do("") == "added"
        run.order("approve", "last", asked["question"], "once")
        run.send("")
        assert run.question()["text"] == "good\nbad\n"
        run.answer("no")
        run.finish()
    assert box.files() == []


def test_an_approval_is_for_the_path_and_the_mode_that_were_shown(user_box):
    box = user_box
    box.make_repository()
    with started(box, "--ask") as run:
        run.do("mkdir -p docs/.idea; echo true >x; chmod 755 x; mv x docs/.idea/pre-commit")
        first = run.question()
        assert "mode is 755" in first["reason"]
        run.do("rm -rf .git/hooks; mv docs/.idea .git/hooks")
        box.astbox("approve", "last", first["question"], "once")
        wait_until(lambda: [it for it in run.questions() if ".git/hooks" in it["subject"]], "asked")
        run.answer("no")
        run.finish()
    assert not (box.workspace / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize(
    "script",
    ["echo x >.envrc; touch y; rm .envrc", "ln -s x .envrc", r"printf 'a\0b' >.envrc"],
    ids=["removed", "link", "binary"],
)
def test_nothing_is_asked_about_what_cannot_be_reviewed_or_has_gone(user_box, script):
    report = user_box.reported(script, "--ask", "--ask-timeout", "20s")
    assert report["answers"] == [] and ".envrc" not in user_box.files()


def test_saving_one_file_again_and_again_is_one_question(user_box):
    with started(user_box, "--ask") as run:
        run.do("for n in $(seq 1100); do echo $n >.envrc; done")
        wait_until(lambda: [it["text"] for it in run.questions()] == ["1100\n"], "it is the last")
        run.answer("once")
        assert "unasked" not in run.finish()[0]
    assert (user_box.workspace / ".envrc").read_text() == "1100\n"


@pytest.mark.parametrize(
    ("path", "inside", "outside"),
    [
        (".mcp.json", "echo theirs >.mcp.json", "echo mine >.mcp.json"),
        (".git/config", "git remote set-url origin https://new.example.com/a.git", "true"),
    ],
    ids=["changed", "two URLs"],
)
def test_what_cannot_land_as_it_was_shown_stays_held(user_box, path, inside, outside):
    box = user_box
    box.make_repository()
    box.outside(f"git remote add origin https://me:{CANARY}@git.example.com/a.git")
    with started(box, "--ask") as run:
        run.do(inside)
        run.question()
        box.outside(outside)
        before = (box.workspace / path).read_text()
        run.answer("once")
        assert f"{path} was approved, but stays held" in run.finish()[0]
    assert (box.workspace / path).read_text() == before


def test_a_run_waits_at_its_end_for_an_answer_about_gits_settings(repository):
    box = repository
    box.outside(f"git remote add origin https://me:{CANARY}@git.example.com/a.git")
    with started(box, "--ask", script="git config core.fsmonitor ./watch; echo ready") as run:
        assert CANARY not in run.question()["text"]
        run.answer("once")
        assert run.finish()[1]["quarantined"] == []
    assert box.outside("git config core.fsmonitor") == "./watch\n"
    assert CANARY in box.outside("git config remote.origin.url")


def test_a_signal_ends_that_wait_and_leaves_the_file_held(user_box):
    with started(user_box, "--ask", script="echo x >.envrc; echo ready") as run:
        while "Ctrl-C" not in run.process.stderr.readline():
            assert run.process.poll() is None
        run.process.send_signal(signal.SIGINT)
        assert len(run.finish()[1]["quarantined"]) == 1
    assert user_box.files() == []


@needs("tmux")
@pytest.mark.parametrize("flags", [[], ["--detachable"]])
def test_ctrl_c_ends_that_wait_on_a_terminal(user_box, flags):
    with opened(user_box, *BASH) as pane:
        pane.start("echo x >.envrc", "--ask", *flags)
        pane.expect("Ctrl-C leaves it held")
        pane.press("C-c")
        pane.expect("held .envrc")
        assert pane.status() == 0


def test_allow_read_shows_a_folder_read_only_and_without_its_secrets(box):
    data = box.home / "data"
    box.write(data / "table.csv", "a,b", 0o600)
    box.write(data / "deep/.env", f"API_KEY={CANARY}")
    for repository, included in [(data / "repo", "repo/local.inc"), (box.workspace, "work.inc")]:
        box.make_repository(repository)
        box.write(data / included, f"[http]\nextraHeader = Authorization: Basic {CANARY}\n")
        box.outside(f"git -C {repository} config include.path {data / included}")
    box.outside(f"git -C {data}/repo remote add origin https://me:{CANARY}@git.example.com/a")
    search = f"grep -rl {CANARY} {data}"
    assert len(box.outside(search).split()) == 4
    with started(box, "--ask", "--hide", "~/data/*.pay") as run:
        box.write(data / "new.pay")
        assert "No such file" in run.do(f"cat {data}/table.csv")
        run.order("allow", "last", "--read", "../data")
        run.order("allow", "last", "--read", "~/data/table.csv")
        assert run.do(f"cat {data}/table.csv") == "a,b"
        assert "Read-only" in run.do(f"touch {data}/new")
        assert run.do(search) == ""
        box.write(data / ".env.local", f"API_KEY={CANARY}")
        wait_until(lambda: ".env.local" in run.do("cat /proc/self/mountinfo"), "it is masked")
        assert run.do(search) == ""
        assert run.do(f"git -C {data}/repo log --format=%s; touch file") == "first"
        errors, report = run.finish()
    assert "kept as" not in errors and report["layers"]["L5"]["strength"] == 4
    assert answers_in(report) == [(str(data), "run", "operator")]
    assert f"allow --read {data}" in box.astbox("log", "last").stdout


def test_allow_read_makes_a_place_in_the_read_only_root(root_box):
    box = root_box
    folder = make_folder("/srv")
    try:
        box.write(folder / "notes", "shown", 0o600)
        with started(box, "--ask") as run:
            run.order("allow", "last", "--read", folder / "notes")
            assert run.do(f"cat {folder}/notes") == "shown"
            assert "Read-only" in run.do("mkdir /srv/new")
    finally:
        remove(folder)


@pytest.mark.parametrize(
    "path",
    ["~", "~/.aws", "~/.aws/credentials", "~/app/.env", ".env", "link", "~/hidden", "~/.local"],
)
def test_allow_read_refuses_what_would_lower_the_score(user_box, path):
    box = user_box
    for secret in (".aws/credentials", "app/.env", "project/.env", "hidden/notes", "other/notes"):
        box.write(box.home / secret, f"API_KEY={CANARY}")
    (box.workspace / "link").symlink_to(box.home / "other")
    with started(box, "--ask", "--hide", "~/hidden") as run:
        run.order("allow", "last", "--read", path, status=1)
        assert CANARY not in run.do(f"grep -Rs {CANARY} ~")


def test_allow_read_needs_a_run_that_asks(user_box):
    with started(user_box) as run:
        assert "--ask" in run.order("allow", "last", "--read", "/srv", status=1)
