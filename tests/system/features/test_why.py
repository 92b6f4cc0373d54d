"""What a run was refused: the closing summary, astbox why, and what the workload is told.

Names are only looked up, in the sandbox's own network."""

import json
import os
import shlex
import shutil
from errno import EPERM

import pytest
from box import CANARY, descendants_of, read_about, wait_until

SECRET_FILE = f"API_TOKEN={CANARY}\n"
NEW_NAMESPACE = "unshare --user true"


def run(box, script, *flags):
    """Whatever fails in SCRIPT, it exits with 0."""
    result = box.astbox("run", *flags, "--", "sh", "-c", f"{script}\ntrue")
    assert result.returncode == 0, result.stderr
    return [line for line in result.stderr.splitlines() if line.startswith("astbox: ")][1:]


def blocks_of(box, script, *flags):
    run(box, script, *flags)
    return box.json("why")["blocks"]


def answers(box, *flags):
    return {each["action"]: each for each in box.json("why", *flags)["answers"]}


def test_a_look_up_with_no_network_is_named_and_costs_no_level(box):
    report = box.top / "report.json"
    said = run(box, "getent ahosts a.test; getent ahosts a.test", "--report", report)
    report = json.loads(report.read_text())
    line = "refused a.test: --allow a.test would allow it (2 times)"
    assert said[0] == f"astbox: {line}" and f"'astbox why {report['run']['id']}'" in said[1]
    assert report["refusals"] == [line] and report["exits"] == []
    assert "L4:4" in report["fingerprint"]
    assert report["blocks"] == box.json("why")["blocks"]
    assert report["blocks"][0]["flags"] == ["--allow", "a.test"]


def test_a_query_whose_answer_nobody_awaits_is_named_too(user_box):
    query = r"\0\1\1\0\0\1\0\0\0\0\0\0\4late\4test\0\0\1\0\1"
    script = f"bash -c \"printf '{query}' > /dev/udp/127.0.0.1/53\""
    assert [block["subject"] for block in blocks_of(user_box, script)] == ["late.test"]


def test_ordinary_work_ends_with_nothing_said_or_kept(repository):
    box = repository
    library = box.write(box.home / "lib/shared.py", "").parent
    box.mkdir(box.home / ".cache/tool")
    script = f"""
        set -e
        echo more > file && git add file && git commit -qm more && git status -s
        PYTHONPATH={library} python3 -c 'import shared, socket; socket.getfqdn()'
        python3 -c 'import threading; threading.Thread().start()'
        (echo > ~/.cache/tool/x) 2> /dev/null || (mkdir -p ~/.cache/tool && echo > ~/.cache/tool/x)
        ! (echo > /usr/absent/x) 2> /dev/null
        mkdir -p /usr/lib && echo > /tmp/x && echo > /dev/null
    """
    assert run(box, script, "--read", library) == []
    assert not list(box.state.glob("blocks/*"))
    assert "was refused nothing" in box.astbox("why").stdout


def test_the_last_run_is_not_taken_for_an_earlier_one(user_box):
    run(user_box, "getent hosts a.test", "--name", "earlier")
    for _ in range(2):
        assert blocks_of(user_box, f": {CANARY}") == []
    (label,) = user_box.state.glob("unblocked/*/label")
    assert CANARY not in label.read_text()
    assert user_box.json("why", "earlier")["blocks"]


def test_npm_does_not_look_for_a_newer_npm(user_box):
    assert user_box.inside("echo $npm_config_update_notifier") == "false\n"


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("echo new > ~/other/new", []),
        ("echo new > ../other/new", []),
        ("echo new > ~/other/old", ["--read", "~/other"]),
        ("mkdir ~/other/deep/new", ["--read", "~/other"]),
        ("rm ~/other/deep/old", ["--read", "~/other"]),
        ("grep -q canary .env || echo > .env", []),
        (NEW_NAMESPACE, []),
    ],
)
def test_the_suggested_flags_lift_the_block(user_box, script, flags):
    box = user_box
    box.write(box.home / "other/old", "old")
    box.write(box.home / "other/deep/old", "old")
    box.write(".env", SECRET_FILE)
    (block,) = blocks_of(box, script, *flags)
    assert shlex.join(block["flags"]) in block["explanation"]
    box.inside(script, *flags, *block["flags"])


def test_writes_are_named_without_namespaces(user_box):
    box = user_box
    box.refuse_namespaces()
    other = box.mkdir(box.home / "other")
    flags = ["--target", "L1:3/L3:3/L4:3/L5:3"]
    (block,) = blocks_of(box, f"echo > {other}/new; echo > $TMPDIR/x", *flags)
    box.inside(f"echo > {other}/new", *flags, *block["flags"])


@pytest.mark.parametrize("flags", [[], ["--target", "L7:2"]])
def test_a_refused_call_is_named_and_keeps_its_errno(user_box, flags):
    said = run(user_box, f"{NEW_NAMESPACE} 2> error; /usr/sbin/chroot / true", *flags)
    assert os.strerror(EPERM) in (user_box.workspace / "error").read_text()
    assert "the system call unshare" in said[0] and "L1:2" in said[0]
    assert "the system call chroot: it needs a capability" in said[1]


def test_a_flood_is_short_bounded_and_hides_no_other_kind(user_box):
    box = user_box
    other = box.mkdir(box.home / "other")
    look_up = "getent ahosts $(seq -f n%g.test 230)"
    said = run(box, f"{look_up}; cd; touch other/a other/b other/c; {NEW_NAMESPACE}")
    assert len(said) == 9 and "refused more" in said[-1]
    assert f"a write to {other}/a and 2 more" in said[-3] and "unshare" in said[-2]
    kept = box.json("why")
    assert (len(kept["blocks"]), kept["unlisted"]) == (204, 30)


def test_quiet_keeps_only_the_refusals(user_box):
    user_box.mkdir(user_box.home / "other")
    result = user_box.attempt(f"getent hosts a.test || touch ~/other/x || {NEW_NAMESPACE}")
    said = [line for line in result.stderr.splitlines() if line.startswith("astbox: ")]
    assert said == ["astbox: refused a.test: --allow a.test would allow it"]
    assert len(user_box.json("why")["blocks"]) == 3


def test_a_running_run_is_listed_and_so_is_a_killed_one(user_box):
    box = user_box
    script = "echo ready; read line; getent hosts a.test; read line"
    with box.running(script, "--name", "work") as process:

        def has_helper():
            return "astbox-lookups\n" in [
                read_about(pid, "comm") for pid in descendants_of(process.pid)
            ]

        assert box.json("why", "work")["blocks"] == [] and not has_helper()
        print(file=process.stdin, flush=True)
        wait_until(lambda: box.json("why", "work")["blocks"], "the block is listed")
        assert box.json("why")["running"] and has_helper()
    assert "--allow a.test would allow it" in box.astbox("why", "work").stdout


def test_old_runs_are_pruned(user_box):
    box = user_box
    run(box, "getent hosts a.test")
    (first,) = (box.state / "blocks").iterdir()
    for number in range(110):
        copy = shutil.copytree(first, first.with_name(f"{number:012x}"))
        os.chown(copy, box.uid, box.gid)
        for file in copy.iterdir():
            os.chown(file, box.uid, box.gid)
    run(box, "getent hosts b.test")
    assert len(list(first.parent.iterdir())) == 100
    assert box.json("why")["blocks"][0]["subject"] == "b.test"
    box.astbox("prune", "--older-than", "1ms")
    assert list(first.parent.iterdir()) == []


def test_a_damaged_or_later_file_is_refused(user_box):
    run(user_box, "getent hosts a.test")
    (file,) = user_box.state.glob("blocks/*/blocks.json")
    for text in ["{", json.dumps(json.loads(file.read_text()) | {"version": 2})]:
        file.write_text(text)
        result = user_box.astbox("why")
        assert result.returncode == 1 and "is damaged, or was written by a later" in result.stderr


def test_the_saved_profile_extends_the_runs_own_and_works(user_box):
    box = user_box
    names = ['it\'s: "odd" #$(touch x) [é]', "granted"]
    odd, granted = (box.mkdir(box.home / name) for name in names)
    box.write(box.top / "own.yaml", "env: {set: {FROM_PROFILE: yes}}\n")
    flags = ["-p", "../../own.yaml", "-t", "L1:3/L4:4", "--read", granted, "--env", f"A={CANARY}"]
    script = f"""
        echo > {shlex.quote(str(odd))}/new
        echo > {granted}/new
        {NEW_NAMESPACE}
        getent hosts a.test
        test $FROM_PROFILE = yes
    """
    said = run(box, script, *flags)
    assert ["--write", str(odd)] == shlex.split(said[1].split("; ")[1])[:2]
    saved = box.json("why", "--save-profile", box.top / "saved.yaml")["saved"]
    assert saved["left_out"] == [] and saved["options"].endswith("--env A=...")
    assert not any(CANARY in file.read_text() for file in box.state.glob("blocks/*/blocks.json"))
    box.inside(script, "--profile", saved["path"])
    assert (odd / "new").exists() and (granted / "new").exists()

    text = (box.top / "saved.yaml").read_text()
    run(box, "getent hosts b.test")
    again = box.astbox("why", "--save-profile", saved["path"])
    assert again.returncode == 2 and "is never replaced" in again.stderr
    assert (box.top / "saved.yaml").read_text() == text


def test_the_runs_flags_become_keys(user_box):
    box = user_box
    data = box.write(box.home / "data")
    box.write("private")
    box.env |= {"ANTHROPIC_API_KEY": CANARY, "COLOUR": "blue"}
    flags = f"--read {data} --hide private --env COLOUR --credential anthropic --timeout 1h".split()
    run(box, "getent hosts a.test", *flags)
    path = box.top / "saved.yaml"
    assert box.json("why", "--save-profile", path)["saved"]["options"] == f"--profile {path}"
    saved, given = box.json("plan", "-p", path), box.json("plan", *flags, "--allow", "a.test")
    for part in ["builds", "exits", "paths", "environment"]:
        assert saved[part] == given[part]


def test_a_saved_profile_grants_nothing_dangerous(user_box):
    box = user_box
    box.write(".env", SECRET_FILE)
    dirs = [".ssh", ".config/autostart", "tools/bin", "site/.github/workflows", "odd\x1b[2J"]
    for name in dirs:
        box.write(box.home / name / "id_rsa")
    box.env["PATH"] += f":{box.home}/tools/bin"
    paths = [
        *(box.home / name / "new" for name in dirs),
        "../new",
        ".env",
        "/etc/new",
        box.state / "x",
    ]
    hosts = ["db", "metadata.cloud.internal", "printer.local", "app.localhost"]
    script = f"touch {shlex.join(map(str, paths))}; getent hosts {' '.join(hosts)}"
    assert "\x1b" not in "".join(run(box, script))
    result = box.astbox("why", "--save-profile", "saved.yaml")
    assert result.stdout.count("it leaves out") == len(paths) + len(hosts)
    assert "it adds" not in result.stdout and "\x1b" not in result.stdout
    text = (box.workspace / "saved.yaml").read_text()
    assert text.endswith('\nversion: 1\nextends:\n- "default"\n')


def test_a_saved_profile_opens_no_home_and_not_all_of_the_projects(user_box):
    box = user_box
    other = box.write(box.home / "bob/.profile").parent
    shop = box.mkdir(box.home / "code/shop")
    box.astbox("run", "--", "touch", "../new", other / "new", cwd=shop)
    saved = box.json("why", "--save-profile", box.top / "saved.yaml")["saved"]
    assert (saved["granted"], len(saved["left_out"])) == ([], 2)


def test_a_file_that_was_not_searched_is_not_granted_by_itself(user_box):
    box = user_box
    box.refuse_namespaces()
    secret = box.write(box.home / "other/.env", SECRET_FILE)
    (block,) = blocks_of(box, f"echo >> {secret}", "--target", "L1:3/L3:3/L4:3/L5:3")
    assert block["flags"] == ["--write", str(secret.parent)]


def test_a_device_is_not_saved(user_box):
    (block,) = blocks_of(user_box, "touch /dev/fuse")
    assert block["not_saved"] or not block["flags"]


def test_a_file_that_is_closed_is_not_said_to_be_readable(user_box):
    for path in ["closed", user_box.home / "closed"]:
        found = answers(user_box, "--path", user_box.write(path, mode=0))["read"]
        assert (found["allowed"], found["flags"]) == (False, [])


def test_paths_are_answered_from_the_plan_with_flags_that_work(user_box):
    box = user_box
    data = box.write(box.home / "data/table.csv")
    secret = box.write(box.home / "other/.env", SECRET_FILE)
    for path in [data, secret, box.write(".env", SECRET_FILE)]:
        found = answers(box, "--path", path)
        assert not found["read"]["allowed"] and not found["write"]["allowed"]
        box.inside(f"grep -q {CANARY} {path}", *found["read"]["flags"])
        box.inside(f"echo >> {path}", *found["write"]["flags"])
        assert path.read_text().endswith(CANARY + ("\n" if path == data else "\n\n"))
    found = answers(box, "--path", data, "--read", data.parent)
    assert found["read"]["allowed"] and not found["write"]["allowed"]
    cached = box.write(box.home / ".cache/pip/wheels/entry", "")
    box.inside(f"cat {cached} && echo > {cached}")
    assert all(each["allowed"] for each in answers(box, "--path", cached).values())
    assert answers(box, "--path", "new")["write"]["allowed"]
    for path in [box.home, box.write(box.home / ".ssh/id_ed25519"), box.state]:
        assert [each["flags"] for each in answers(box, "--path", path).values()] == [[], []]


@pytest.mark.parametrize(
    ("flags", "allowed", "remedy"),
    [
        ([], False, "--allow a.test:443"),
        (["--allow", "*.a.test", "--allow", "a.test:22"], False, "--allow a.test:443"),
        (["--allow", "a.test"], True, ""),
        (["--target", "L4:0"], True, ""),
        (["--target", "L4:4"], False, "--allow a.test:443 --target L4:3"),
        (["--no-exits"], False, ""),
        (["--ask"], False, "--allow a.test:443"),
    ],
)
def test_hosts_are_answered_from_the_plan(user_box, flags, allowed, remedy):
    found = answers(user_box, "--host", "https://A.test/path", *flags)["connect"]
    assert (found["allowed"], found["flags"]) == (allowed, remedy.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "there is no run that was refused anything"),
        (["a", "b"], "one run"),
        (["last", "--path", "."], "take no run"),
        (["--allow", "a.test"], "add --path or --host"),
        (["--host", "*.a.test"], "not a pattern"),
        (["--host", "a b"], "is not NAME"),
        (["--path", ""], "empty"),
    ],
)
def test_bad_input(user_box, words, message):
    result = user_box.astbox("why", *words)
    assert result.returncode == 2 and message in result.stderr


def test_the_workload_finds_a_note_that_it_cannot_change(box):
    note = box.inside('cat "$ASTBOX_NOTE"; ! (: > "$ASTBOX_NOTE") 2>&-', "--allow", "a.test:22")
    assert f"  {box.workspace}\n" in note and "  a.test:22\n" in note and "astbox why" in note


def test_an_agents_saved_profile_extends_the_agents(user_box):
    box = user_box
    profile = {"agent": {"command": ["sh", "-c", "getent hosts a.test"]}}
    box.write(box.home / ".config/astbox/profiles/agent-mine.yaml", json.dumps(profile))
    assert "--allow a.test would allow it" in box.astbox("agent", "mine").stderr
    saved = box.json("why", "--save-profile", box.top / "saved.yaml")["saved"]["path"]
    assert '- "agent-mine"\n' in (box.top / "saved.yaml").read_text()
    assert box.astbox("agent", "--profile", saved, "mine").returncode == 0
