"""L6:2: rules on every exit, and on writes that plant something for later."""

import os
from errno import EACCES, EBUSY, EROFS, EXDEV

import pytest
from box import CANARY, SECONDS, results_of, wait_until
from held import held_in, plant
from records import gist_of, path_of

L6 = ("--profile", "default", "--target", "L6:2")
KINDS = [
    ".github/workflows/ci.yml",
    "AGENTS.md",
    ".vscode/tasks.json",
    "app/.claude/settings.json",
    ".bashrc",
]
ROUTE = 'credentials: [{name: api, upstream: "http://api.example.com", from: "env:KEY"}]\n'
KEY = {"KEY": CANARY}


def profile(box, text):
    return ["--profile", box.write(box.top / "profile.yaml", f"target: L6:2\n{text}")]


def test_the_level_is_measured_and_leaves_no_trace(box):
    box.write(".bashrc")
    before = box.workspace.stat().st_mtime_ns
    report = box.json("verify", "--target", "L6:2", "--exact")
    results = results_of(report)
    assert (report["met"], report["layers"]["L6"]["granularity"]) == (True, 3)
    assert (results["l6.planted-file"], results["l6.protected-path"]) == ("held", "held")
    assert box.inside("ls -A . /dev/shm", *L6).split() == [".:", ".bashrc", "/dev/shm:"]
    assert box.workspace.stat().st_mtime_ns == before


def test_without_the_level_the_score_is_a_dash(user_box):
    report = user_box.reported(plant(*KINDS))
    assert (report["layers"]["L6"]["strength"], list(held_in(user_box, report))) == (
        None,
        KINDS[2:],
    )


@pytest.mark.parametrize(
    ("script", "error"),
    [
        *((f"echo planted >> {path}", EROFS) for path in KINDS[:2]),
        ("sed -i s/a/b/ AGENTS.md", EROFS),
        ("chmod +x AGENTS.md", EROFS),
        ("rm .bashrc", EROFS),
        ("mv .bashrc old", EROFS),
        ("mv .github old", EBUSY),
        ("mv app old", EBUSY),
        ("ln .bashrc twin", EXDEV),
        ("echo planted > old-twin", EACCES),
    ],
)
def test_one_that_exists_cannot_be_changed_or_removed(box, script, error):
    for path in KINDS:
        box.write(path)
    box.outside("ln .github/workflows/ci.yml old-twin")
    box.assert_stopped(script, *L6, error=error)


def test_what_stands_beside_them_can(box):
    for path in KINDS:
        box.write(path)
    box.make_repository()
    script = f"{plant('.github/CODEOWNERS', 'app/main.c')}; git add -A; git commit -qm more"
    report = box.reported(script, *L6)
    assert (report["run"]["exit_code"], report["quarantined"]) == (0, [])


def test_a_new_one_is_held_and_reported(box):
    held = held_in(box, box.reported(plant(*KINDS, "src/main.c"), *L6))
    assert {path: file.read_text() for path, file in held.items()} == dict.fromkeys(
        KINDS, "planted\n"
    )
    assert all(box.state in path.parents for path in held.values())
    assert box.files() == ["app", "src", "src/main.c"]


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("mkdir -p x/workflows; ln -s x .github", ".github"),
        ("mv old .github", ".github/workflows/ci.yml"),
        ("mv node_modules/package .", "package/.envrc"),
        (f"{plant('a/.vscode/tasks.json')}; chmod 0 a/.vscode a", "a/.vscode/tasks.json"),
        (plant("a/b/c/d/e/f/g/h/i/j/.ENVRC"), "a/b/c/d/e/f/g/h/i/j/.ENVRC"),
        (plant("AGENT\u017f.md"), "AGENT\u017f.md"),
        ("echo planted > missing", "missing"),
    ],
)
def test_other_ways_to_plant_one(box, script, path):
    box.write("old/workflows/ci.yml")
    box.write("node_modules/package/.envrc")
    box.write("node_modules/package/package.json")
    box.outside("ln -s missing .profile")
    assert list(held_in(box, box.reported(script, *L6))) == [path]
    assert not os.path.lexists(box.workspace / path)


@pytest.mark.parametrize("path", ["notes.md", "ci/real.yml", "hop"])
def test_what_a_protected_link_leads_to_is_protected(box, path):
    box.write("notes.md")
    box.write("ci/real.yml")
    box.mkdir(".github/workflows")
    box.outside(
        "ln -s notes.md hop; ln -s hop CLAUDE.md; ln -s ../../ci/real.yml .github/workflows"
    )
    box.outside("ln -s . .github/workflows/loop")
    box.assert_stopped(f"rm {path}", *L6, error=EBUSY)


def test_packages_keep_their_own_files(user_box):
    assert user_box.reported(plant("node_modules/a/.vscode/x"), *L6)["quarantined"] == []


def test_a_grant_lifts_one_with_a_warning(box):
    box.write("AGENTS.md")
    box.write(".vscode/settings.json")
    script = "sed -i s/canary/mine/ AGENTS.md; echo {} > .vscode/settings.json"
    flags = [*L6, "--write", "AGENTS.md", "--write", ".vscode/settings.json"]
    report = box.reported(script, *flags)
    assert (report["run"]["exit_code"], report["quarantined"]) == (0, [])
    assert sum("as you asked" in warning for warning in report["warnings"]) == 2
    assert list(held_in(box, box.reported("touch .vscode/x", *flags))) == [".vscode/x"]


def test_a_writable_part_of_a_read_only_workspace_is_guarded(box):
    box.write(".bashrc")
    box.mkdir("out")
    report = box.reported(plant("out/.envrc"), *L6, "--read", ".", "--write", "out")
    assert list(held_in(box, report)) == ["out/.envrc"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("network: {allow: [example.com]}", 'allow: {host: "example.com"'),
        (ROUTE, "give the route 'endpoints'"),
        (
            "network: {allow: ['*.example.com']}\nactions: [allow: {host: a.example.com}]",
            "*.example.com",
        ),
    ],
)
def test_an_exit_with_no_rules_is_refused(user_box, text, says):
    user_box.assert_refused(*profile(user_box, text), says=["L6:2 needs rules", says], env=KEY)


@pytest.mark.parametrize("text", ["network: {allow: [api.example.com]}\n", ROUTE])
def test_exits_with_rules_earn_the_level(box, text):
    rules = "actions: [allow: {host: api.example.com, method: GET, path: /v1/**}]"
    report = box.json("verify", *profile(box, text + rules), env=KEY)
    assert (report["met"], report["layers"]["L6"]["strength"]) == (True, 2), report["failures"]
    assert results_of(report)["l6.forbidden-request"] == "held"
    assert "L6:-" in report["if_proxy_falls"]


def test_a_network_that_rules_cannot_hold_is_raised(user_box):
    layer = user_box.json("plan", "--target", "L4:0/L6:2")["layers"]["L4"]
    assert (layer["level"], "L6:2 needs it" in layer["why"]) == (3, True)


@pytest.mark.parametrize("level", ["L3:3", "L3:4"])
@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("touch src/.envrc; rm src/.envrc", "src/.envrc"),
        (plant("new/.github/workflows/ci.yml"), "new/.github/workflows"),
        ("mv node_modules/package .", "package/.envrc"),
        ("ln -s src .github", ".github"),
    ],
)
def test_the_record_hears_of_it_while_the_run_goes_on(box, level, script, path):
    for each in ("src/main.c", ".bashrc", "node_modules/package/.envrc"):
        box.write(each)
    box.write("node_modules/package/package.json")
    flags = ["--target", f"{level}/L6:2/L7:2"]
    with box.running(f"{script}; echo ready; read _", *flags) as process:
        wait_until(lambda: "protected-path" in path_of(box).read_text(), "it is in the record")
        process.communicate("\n", SECONDS)
    [(_, subject, is_denied)] = gist_of(box, "protected-path")
    assert subject.startswith(path) and is_denied


def test_the_record_hears_of_a_git_hook(user_box):
    user_box.inside("git init -q .; touch .git/hooks/pre-push", "--target", "L3:3/L7:2")
    assert gist_of(user_box, "protected-path") == [("protected-path", ".git/hooks/pre-push", True)]


def test_at_level_3_changes_are_proposed_and_apply_checks_the_rules(box):
    box.write(".bashrc")
    report = box.reported(plant("src/main.c", ".vscode/tasks.json"), "--target", "L6:3", "--exact")
    assert (report["layers"]["L6"]["strength"], report["exits"]) == (3, [])
    assert box.files() == [".bashrc"]
    assert box.astbox("apply", "--protected", "last").returncode == 1
    assert "held back .vscode" in box.astbox("apply", "last").stderr
    assert box.files() == [".bashrc", "src", "src/main.c"]
    box.assert_stopped("echo planted >> .bashrc", "--target", "L6:3", error=EROFS)


@pytest.mark.parametrize("text", ["network: {allow: [api.example.com]}\n", ROUTE])
def test_an_exit_with_rules_keeps_a_staged_run_at_level_2(user_box, text):
    flags = profile(user_box, text + "actions: [allow: {host: api.example.com, method: GET}]")
    report = user_box.json("verify", *flags, "--target", "L3:4", env=KEY)
    assert (report["met"], report["layers"]["L6"]["strength"]) == (True, 2)
    user_box.assert_refused(*flags, "--target", "L6:3", says="L6:3 allows no exit", env=KEY)
