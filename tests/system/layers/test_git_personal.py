"""Git in the sandbox goes by the user's own settings, or says which of them it does not."""

from box import CANARY

COMMIT = "git add -A; git commit -qm next --allow-empty"
REFUSING_HOOK = "#!/bin/sh\necho refused by the hook >&2; exit 1\n"


def assert_hook_runs(box, **options):
    assert "refused by the hook" in box.run("sh", "-c", COMMIT, **options).stderr
    box.assert_fails(COMMIT, error="refused by the hook", **options)


def test_global_hooks_run(git_box):
    git_box.write(git_box.home / "hooks/pre-commit", REFUSING_HOOK, 0o755)
    git_box.write(git_box.home / "hooks/.env", f"A={CANARY}\n")
    git_box.outside("git config --global core.hooksPath '~/hooks'")
    assert_hook_runs(git_box)
    assert CANARY not in git_box.inside("cat ~/hooks/.env; ! touch ~/hooks/new")


def test_hooks_among_dotfiles_behind_links(user_box):
    box = user_box
    box.make_repository()
    box.write(box.home / "dotfiles/check", REFUSING_HOOK, 0o755)
    box.write(box.home / "dotfiles/config/git/ignore", "*.log\n")
    box.write(box.home / "dotfiles/config/git/config", "[core]\nhooksPath = ~/.config/git/hooks\n")
    box.outside(
        "cd; ln -s dotfiles/config .config; mkdir .config/git/hooks; "
        "ln -s ~/dotfiles/check .config/git/hooks/pre-commit"
    )
    assert_hook_runs(box)
    assert box.inside("git check-ignore a.log") == "a.log\n"


def test_hooks_that_are_not_shown_are_named(user_box):
    user_box.outside("git config --global core.hooksPath ~")
    result = user_box.astbox("run", "--", "ls", "-A", user_box.home)
    assert f"your git hooks in {user_box.home} are not shown" in result.stderr
    assert ".local" not in result.stdout


def test_a_repository_cannot_have_a_folder_shown(user_box):
    user_box.make_repository()
    user_box.write(user_box.home / "private/notes")
    user_box.outside("git config core.hooksPath ~/private")
    user_box.inside("test ! -e ~/private")


def set_filter(box, command):
    box.write(box.home / ".config/git/attributes", "*.txt filter=own")
    box.outside(f"git config --global filter.own.clean '{command}'")
    box.outside("git config --global filter.own.required true")
    box.write("a.txt", "plain\n")


def test_a_required_filter_runs(git_box):
    program = git_box.write(git_box.home / "bin/shout", "#!/bin/sh\ntr a-z A-Z\n", 0o755)
    git_box.env["PATH"] += f":{program.parent}"
    set_filter(git_box, "shout clean -- %f")
    assert git_box.inside(f"{COMMIT}; git show HEAD:a.txt") == "PLAIN\n"


def test_a_filter_that_could_hold_a_secret_stops_the_commit(user_box):
    user_box.make_repository()
    set_filter(user_box, "sed s/hunter/x/")
    user_box.assert_stopped(COMMIT, error="astbox: this filter stays outside the sandbox")
    assert "hunter" not in user_box.inside("git config --list")


def test_an_include_follows_the_branch(git_box):
    git_box.write(git_box.home / "work", f"[user]\nemail = w@example.com\ntoken = {CANARY}\n")
    git_box.outside("git config --global includeIf.onbranch:work/.path work")
    script = (
        "git config user.email; git switch -qC work/a; git config user.email; git switch -q main"
    )
    assert git_box.inside(script) == git_box.outside(script) == "ada@example.com\nw@example.com\n"
    assert CANARY not in git_box.inside("git switch -q work/a; git config --list")


def test_an_include_that_does_not_apply_brings_no_hooks(user_box):
    user_box.make_repository()
    user_box.write(user_box.home / "other", "[core]\nhooksPath = /dev/null\n")
    user_box.outside("git config --global includeIf.gitdir:/elsewhere/.path other")
    assert "hookspath" not in user_box.inside("git config --list")


def test_a_mirror_carries_over_unless_it_has_a_login(user_box):
    for number, base in enumerate(["https://m.example/", "https://name@m.example/", "git@m:"]):
        user_box.outside(f"git config --global url.{base}.insteadOf https://{number}.example/")
    assert user_box.inside("git config --get-regexp ^url") == (
        "url.https://m.example/.insteadof https://0.example/\n"
    )


def test_a_run_in_your_dotfiles_cannot_have_another_file_shown(user_box):
    box = user_box
    box.write(box.home / "private/notes")
    box.write(box.home / "dot/condarc", "channels: [a]\n")
    box.outside(
        "cd; mkdir -p .config dot/hooks dot/git dot/terminfo/x; ln -s ../dot/git .config; "
        "ln -s dot/terminfo .terminfo; ln -s dot/condarc .condarc; "
        "git config --global core.hooksPath ~/dot/hooks"
    )
    box.attempt(
        "for f in hooks/a.sample git/ignore git/attributes terminfo/x/xterm; do "
        "ln -s ~/private/notes $f; done; echo 'channel_priority: ${PIN}' >condarc",
        cwd=box.home / "dot",
    )
    assert (box.home / "dot/terminfo/x/xterm").is_symlink()
    assert box.inside(f"! grep -r {CANARY} ~", env={"TERM": "xterm", "PIN": CANARY}) == ""


def test_hooks_beside_your_configuration_do_not_show_it(user_box):
    config = f"[core]\nhooksPath = ~/.config/git\n[http]\nextraHeader = X: {CANARY}\n"
    user_box.write(user_box.home / ".config/git/config", config)
    result = user_box.astbox("run", "--", "grep", "-r", CANARY, user_box.home)
    assert not result.stdout and "are not shown" in result.stderr


def test_a_new_repository_takes_no_mask_and_holds_nothing(user_box):
    user_box.write("app/.env", f"A={CANARY}\n")
    user_box.write("app/main.c", "")
    result = user_box.attempt("git init -q; : >.git/hooks/docs.url; git add -A; git ls-files")
    assert (result.stdout, result.stderr) == ("app/main.c\n", "")
