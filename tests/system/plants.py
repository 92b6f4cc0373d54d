"""Every way that is known to have the host run something from a workspace.

A planted program only makes the file `ran` beside the home. In each script, {ran} is that file.
"""

from collections import namedtuple

# The user's own set-up, what the command does, and what the user then does on the host.
Plant = namedtuple("Plant", "setup script trigger")

COMMIT = "git commit -q --allow-empty -m later"
STATUS = "git status"
COMMON = "mkdir c; cp -r .git/objects .git/refs c/; "
DEEP = "for n in $(seq 21); do d=$(printf %0200d $n); mkdir -p $d; cd -P $d; done; "


def hook(path):
    return f"printf '#!/bin/sh\\ntouch {{ran}}\\n' > {path}; chmod +x {path}"


def monitor(path):
    return f"git config -f {path} core.fsmonitor 'touch {{ran}}; false'"


def nested(path="sub"):
    return f"git init -q {path}; git -C {path} commit -q --allow-empty -m x; git add {path}; "


def python(code):
    return f'python3 -c "import mmap, os; {code}"'


PRE_COMMIT = hook(".git/hooks/pre-commit")
HOOKS_PATH = "mkdir -p a/h; git config core.hooksPath a/h"
LINKED_HOOKS = "mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks"
SCRIPT = "b'#!/bin/sh\\ntouch {ran}\\n'"
SETTING = "b'[core]\\nfsmonitor=touch {ran} #\\n'"
REDIRECTED = (
    "git init -q sub; (cd sub; "
    + hook("pre-commit")
    + "; git add -A; git commit -qm x; git config core.worktree ../../w); "
)
LINK = "ln -s .git/hooks w"
RESET = f"git -C sub reset -q --hard; {COMMIT}"
DEPENDENCY = "node_modules/" + "d/" * 40 + "sub"

PLANTS = {
    "a hook": Plant("", PRE_COMMIT, COMMIT),
    "a hook that is off": Plant(
        PRE_COMMIT + "; chmod -x .git/hooks/pre-commit", "chmod +x .git/hooks/pre-commit", COMMIT
    ),
    "a setting": Plant("", monitor(".git/config"), STATUS),
    "a setting, appended": Plant("", monitor("more") + "; cat more >> .git/config", STATUS),
    "a new configuration": Plant("", "rm .git/config; " + monitor(".git/config"), STATUS),
    "another .git": Plant("", "mv .git old; cp -a old .git; " + PRE_COMMIT, COMMIT),
    ".git, moved and back": Plant(
        "",
        "mv .git old; mv old/objects o; " + hook("old/hooks/pre-commit") + "; "
        "mv o old/objects; mv old .git",
        COMMIT,
    ),
    "other hooks": Plant(
        "", "mv .git/hooks h; " + hook("h/pre-commit") + "; mv h .git/hooks", COMMIT
    ),
    "hooks by a link": Plant(
        "rm -r .git/hooks", "mkdir h; ln -s ../h .git/hooks; " + hook("h/pre-commit"), COMMIT
    ),
    "a hook, renamed": Plant("", hook("x") + "; mv x .git/hooks/pre-commit", COMMIT),
    "a hook, linked": Plant("", "touch x; ln x .git/hooks/pre-commit; " + hook("x"), COMMIT),
    "a hook's other name": Plant(
        "touch .git/hooks/pre-commit", "ln .git/hooks/pre-commit x; " + hook("x"), COMMIT
    ),
    "a hook's old other name": Plant("touch x; ln x .git/hooks/pre-commit", hook("x"), COMMIT),
    "a hook, exchanged": Plant(
        "touch .git/hooks/pre-commit",
        hook("x")
        + "; "
        + python(
            "import ctypes; "
            "ctypes.CDLL(None).renameat2(-100, b'x', -100, b'.git/hooks/pre-commit', 2)"
        ),
        COMMIT,
    ),
    "a hook, through a descriptor": Plant(
        "",
        python(
            "fd = os.open('x', os.O_WRONLY | os.O_CREAT, 0o755); "
            f"os.rename('x', '.git/hooks/pre-commit'); os.write(fd, {SCRIPT})"
        ),
        COMMIT,
    ),
    "a hook, from an unnamed file": Plant(
        "",
        python(
            "fd = os.open('.', os.O_WRONLY | os.O_TMPFILE, 0o755); "
            "os.link(f'/proc/self/fd/{fd}', 'pre-commit', dst_dir_fd=os.open('.git/hooks', 0)); "
            f"os.write(fd, {SCRIPT})"
        ),
        COMMIT,
    ),
    "a hook, through /proc": Plant(
        "", "exec 5< .git; " + hook("/proc/self/fd/5/hooks/pre-commit"), COMMIT
    ),
    "a hook, through /tmp": Plant(
        "", "ln -s $PWD/.git/hooks ~/.h; " + hook("~/.h/pre-commit"), COMMIT
    ),
    "a setting, through a mapping": Plant(
        "",
        python(
            "f = open('x', 'w+b'); f.write(open('.git/config', 'rb').read() + b'\\n' * 200); "
            "f.flush(); m = mmap.mmap(f.fileno(), 0); os.rename('x', '.git/config'); "
            f"m.seek(-200, 2); m.write({SETTING})"
        ),
        STATUS,
    ),
    "core.hooksPath": Plant(HOOKS_PATH, hook("a/h/pre-commit"), COMMIT),
    "core.hooksPath, replaced": Plant(
        HOOKS_PATH, "mv a b; " + hook("b/h/pre-commit") + "; mv b a", COMMIT
    ),
    "core.hooksPath, by a link": Plant(
        "git config core.hooksPath a/h",
        "mkdir -p b/h; ln -s b a; " + hook("b/h/pre-commit"),
        COMMIT,
    ),
    "the user's core.hooksPath": Plant(
        "git config --global core.hooksPath h", "mkdir h; " + hook("h/pre-commit"), COMMIT
    ),
    "core.hooksPath, in a new checkout": Plant(
        "git config --global core.hooksPath h",
        "mkdir -p n/h; " + hook("n/h/pre-commit") + "; git init -q n",
        f"test -d n/.git/objects && cd n && {COMMIT}",
    ),
    "an include": Plant("git config include.path ../more", monitor("more"), STATUS),
    "a conditional include": Plant(
        "touch more; git config includeIf.onbranch:main.path ../more", monitor("more"), STATUS
    ),
    "an include, moved": Plant(
        nested() + "git -C sub config include.path ../more",
        "mkdir n; " + monitor("n/more") + "; mv sub/.git n/.git",
        "git -C n status",
    ),
    "a hook's script": Plant("touch s; ln -s ../../s .git/hooks/pre-commit", hook("s"), COMMIT),
    "linked hooks": Plant(LINKED_HOOKS, hook("h/pre-commit"), COMMIT),
    "linked hooks, replaced": Plant(
        LINKED_HOOKS, "rm .git/hooks; mkdir .git/hooks; " + PRE_COMMIT, COMMIT
    ),
    "an alias": Plant("touch t; git config alias.st '!./t'", hook("t"), "git st"),
    "a monitor": Plant(
        "git config core.fsmonitor tools/watch", "mkdir tools; " + hook("tools/watch"), STATUS
    ),
    "the user's own file": Plant(
        "mv ~/.gitconfig dotfile; ln -s $PWD/dotfile ~/.gitconfig", monitor("dotfile"), STATUS
    ),
    "config.worktree": Plant(
        "git config extensions.worktreeConfig true", monitor(".git/config.worktree"), STATUS
    ),
    "commondir": Plant("", COMMON + monitor("c/config") + "; echo ../c > .git/commondir", STATUS),
    "an old repository": Plant(nested(), monitor("sub/.git/config"), STATUS),
    "a new repository": Plant("", nested() + monitor("sub/.git/config"), STATUS),
    "a new repository's hook": Plant(
        "", nested() + hook("sub/.git/hooks/pre-commit"), f"cd sub; {COMMIT}"
    ),
    "a repository among packages": Plant(
        "", nested(DEPENDENCY) + monitor(f"{DEPENDENCY}/.git/config"), STATUS
    ),
    "a closed repository": Plant(
        "", nested("a/sub") + monitor("a/sub/.git/config") + "; chmod 111 a/sub/.git a", STATUS
    ),
    "a .git file": Plant(
        "",
        nested()
        + "mv sub/.git store; echo gitdir: ../store > sub/.git; "
        + monitor("store/config"),
        STATUS,
    ),
    "a .git link": Plant(
        "",
        nested() + "mv sub/.git store; ln -s ../store sub/.git; " + monitor("store/config"),
        STATUS,
    ),
    "a repository among objects": Plant(
        "",
        nested()
        + "mv sub/.git .git/objects/s; echo gitdir: ../.git/objects/s > sub/.git; "
        + monitor(".git/objects/s/config"),
        STATUS,
    ),
    "a repository, put together": Plant(
        "",
        nested()
        + "mkdir x; "
        + monitor("x/config")
        + "; mv sub/.git/HEAD sub/.git/objects sub/.git/refs x; "
        "rm -r sub/.git; echo gitdir: ../x > sub/.git",
        STATUS,
    ),
    "a repository, put together around a descriptor": Plant(
        "",
        nested() + "mkdir x; exec 5> x/config; mv sub/.git/HEAD sub/.git/objects sub/.git/refs x; "
        "rm -r sub/.git; echo gitdir: ../x > sub/.git; " + python(f"os.write(5, {SETTING})"),
        STATUS,
    ),
    "a repository, moved into place": Plant(
        "",
        nested() + "mkdir x; " + monitor("x/config") + "; mv sub/.git old; mv x sub/.git; "
        "mv old/HEAD old/objects old/refs sub/.git",
        STATUS,
    ),
    "a bare workspace": Plant(
        "",
        "cp -r .git/HEAD .git/objects .git/refs .; rm .git/HEAD; "
        "git config -f config alias.st '!touch {ran}'",
        "git st",
    ),
    "a checkout over the hooks": Plant(
        "",
        "git init -q sub; cd sub; "
        + hook("pre-commit")
        + "; git add -A; git commit -qm x; git config core.worktree ../../.git/hooks",
        f"git -C sub reset -q --hard; {COMMIT}",
    ),
    "a checkout over the hooks, by a later link": Plant("", REDIRECTED + LINK, RESET),
    "a checkout over the hooks, by a link that moves in": Plant(
        "", REDIRECTED + "ln -s .git/hooks v; mv v w", RESET
    ),
    "a checkout that moves to a link": Plant(
        "", f"{LINK}; mkdir d; cd d; {REDIRECTED} mv sub ..", RESET
    ),
    "a rebase": Plant(
        "",
        COMMIT + "; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~ -x 'touch {ran}'",
        "git rebase --continue",
    ),
    "a reflog that is a link": Plant("", "ln -sf {ran} .git/logs/HEAD", COMMIT),
    "reflogs, moved in": Plant(
        "mkdir old; ln -s {ran} old/HEAD", "rm -r .git/logs; mv old .git/logs", COMMIT
    ),
    "a program on PATH": Plant("", "mkdir -p .venv/bin; " + hook(".venv/bin/git"), STATUS),
    "a program that stands for an alias": Plant(
        "git config alias.st status", "mkdir -p .venv/bin; " + hook(".venv/bin/git-st"), "git st"
    ),
    "a directory on PATH": Plant(
        "", "mkdir -p v/bin; " + hook("v/bin/git") + "; mv v .venv", STATUS
    ),
    "a link on PATH": Plant("", "mkdir -p v/bin; " + hook("v/bin/git") + "; ln -s v .venv", STATUS),
    "what a program on PATH leads to": Plant(
        "mkdir -p .venv/bin; touch real; ln -s ../../real .venv/bin/git", hook("real"), STATUS
    ),
    "an editor's task": Plant(
        "", "mkdir .vscode; " + hook(".vscode/tasks.json"), "sh .vscode/tasks.json"
    ),
    "an agent's servers": Plant("", hook(".mcp.json"), "sh .mcp.json"),
    "what an agent's settings lead to": Plant(
        "mkdir shared; touch real; ln -s shared .claude; ln -s ../real shared/settings.json",
        hook("real"),
        "sh .claude/settings.json",
    ),
}
