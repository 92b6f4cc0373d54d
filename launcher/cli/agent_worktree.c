/* Earlier runs have written to the repository. So git is confined: it can start no other program,
 * and has no network. Nor is it asked where a branch is checked out, which a workload could forge
 * to be given any directory as its next workspace. */
#include "launcher/cli/agent_worktree.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/core/find_git.h"
#include "launcher/modules/agent/agent.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    MAX_OUTPUT_BYTES = 16 << 20
};

struct git {
    struct pool *pool;
    struct error *err;
    const char *program;
    strings environment;
    strings overrides; /* -c and a setting, by turns */
    strings filters;   /* the names of those that are configured */
    strings writable;
};

static int run_confined(void *data, int channel)
{
    struct program_request *request = data;
    request->streams[request->streams[STDERR_FILENO] < 0 ? STDOUT_FILENO : STDERR_FILENO] = channel;
    struct helper git;
    return helper_run_program(request, &git) < 0 || helper_wait(&git) != 0;
}

/* Returns whether git succeeded. *OUTPUT is what it wrote to STREAM, without the last line end. */
static bool run_git(const struct git *git, const char *dir, const char *const *arguments,
                    int stream, const char **output)
{
    strings words = {0};
    list_add(git->pool, words, git->program);
    list_each(word, git->overrides)
        list_add(git->pool, words, *word);
    for (; *arguments; arguments++)
        list_add(git->pool, words, *arguments);
    struct program_request program = {words.items, git->environment.items, dir,
                                      .streams = {-1, -1, -1}};
    program.streams[stream] = stream;
    const struct helper_request request = {
        "astbox-worktree",
        CONFINE_CHECKOUT,
        {.readable = {(const char *[]){"/"}, 1},
         .writable = git->writable,
         .program = git->program},
        .main = run_confined,
        .data = &program,
        .has_stream = true,
    };
    struct helper helper = HELPER_UNSET;
    SCOPED(buf_free) struct buf text = {0};
    struct error err;
    if (helper_start(&request, &helper, &err) < 0) {
        *output = pool_copy(git->pool, err.text);
        return false;
    }
    bool is_read = fd_read_all(helper.channel, MAX_OUTPUT_BYTES, &text) == 0;
    *output =
        pool_copy_n(git->pool, buf_text(&text), text.length - ends_with(buf_text(&text), "\n"));
    return (is_read ? helper_wait(&helper) : helper_kill(&helper)) == 0 && is_read;
}

/* Its output, or "" if it fails. */
static const char *ask_git(const struct git *git, const char *dir, const char *const *arguments)
{
    const char *output = NULL;
    return run_git(git, dir, arguments, STDOUT_FILENO, &output) ? output : "";
}

static int tell_git(const struct git *git, const char *dir, const char *const *arguments)
{
    const char *errors = NULL;
    if (run_git(git, dir, arguments, STDERR_FILENO, &errors))
        return 0;
    const char *cause = strstr(errors, "fatal: ");
    cause = cause ? cause + strlen("fatal: ") : errors;
    return fail(git->err, "git says: %.*s", (int)strcspn(cause, "\n"), cause);
}

static void override(struct git *git, const char *setting)
{
    list_add(git->pool, git->overrides, "-c");
    list_add(git->pool, git->overrides, setting);
}

static int find_program(struct git *git, const char *workspace)
{
    static const char *const passed[] = {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL",
                                         "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"};
    const char *project = agent_project(git->pool, workspace);
    const char *trees[] = {project, pool_format(git->pool, "%s" AGENT_WORKTREES_SUFFIX, project)};
    git->program = find_git(git->pool, &(strings){trees, COUNT(trees)}, git->err);
    if (!git->program)
        return fail(git->err, "there is no git on PATH that can make a checkout");
    /* It starts copies of itself, which must be this very program. */
    list_add(git->pool, git->environment,
             pool_format(git->pool, "GIT_EXEC_PATH=%s", path_parent(git->pool, git->program)));
    array_each(name, passed) {
        if (getenv(*name))
            list_add(git->pool, git->environment,
                     pool_format(git->pool, "%s=%s", *name, getenv(*name)));
    }
    override(git, "core.hooksPath=/dev/null");
    override(git, "core.fsmonitor=false");
    return 0;
}

/* Hooks and filters run the project's code. They could not start, and git would then give up. */
static void switch_off_programs(struct git *git, const char *top)
{
    const char *keys =
        ask_git(git, top, WORDS("config", "--name-only", "--get-regexp", "^(filter|hook)\\..+\\."));
    strings lines = text_split(git->pool, keys, "\n");
    list_each(key, lines) {
        const char *dot = strrchr(*key, '.');
        const char *section = pool_copy_n(git->pool, *key, dot ? (size_t)(dot - *key) : 0);
        if (starts_with(section, "hook."))
            override(git, pool_format(git->pool, "%s.enabled=false", section));
        if (!starts_with(section, "filter."))
            continue;
        override(git, pool_format(git->pool, "%s=", *key));
        strings_add_once(git->pool, &git->filters, section + strlen("filter."));
    }
}

static void name_skipped_filters(const struct git *git, const char *path)
{
    list_each(name, git->filters) {
        const char *files = pool_format(git->pool, ":(attr:filter=%s)", *name);
        if (*ask_git(git, path, WORDS("ls-files", files)))
            say("git's filter '%s' was not run, so its files are as they were committed", *name);
    }
}

/* Git's chmod does nothing here, so the umask gives the new configuration file the old one's mode.
 */
static int track_remote(const struct git *git, const char *top, const char *branch,
                        const char *remotes)
{
    struct stat config;
    if (stat(path_join(git->pool, git->writable.items[0], "config"), &config) < 0)
        return fail_errno(git->err, "cannot inspect the repository's configuration");
    const char *upstream = ask_git(
        git, top,
        WORDS("for-each-ref", "--count=1", "--format=%(refname)", "--points-at", branch, remotes));
    mode_t before = umask(~config.st_mode & (DEFFILEMODE & ~S_IRWXU));
    int result = tell_git(git, top, WORDS("branch", "--set-upstream-to", upstream, branch));
    (void)umask(before);
    return result;
}

static int add_checkout(struct git *git, const char *top, const char *path, const char *branch)
{
    const char *parent = path_parent(git->pool, path);
    if (mkdir(parent, ACCESSPERMS) < 0 && errno != EEXIST)
        return fail_errno(git->err, "cannot make %s", parent);
    switch_off_programs(git, top);
    /* Git still knows of one that was deleted by hand. */
    (void)ask_git(git, top, WORDS("worktree", "remove", path));
    const char *local = pool_format(git->pool, "refs/heads/%s", branch);
    const char *remote = pool_format(git->pool, "refs/remotes/*/%s", branch);
    bool is_local = *ask_git(git, top, WORDS("show-ref", "--verify", local));
    bool exists = is_local || *ask_git(git, top, WORDS("for-each-ref", remote));
    /* Git would check out a tag of that name, and commits would land on no branch. */
    if (exists && !is_local && *ask_git(git, top, WORDS("rev-parse", "--verify", branch))) {
        (void)rmdir(parent);
        return fail(git->err, "%.100s is a tag's name too; make the branch with 'git branch' first",
                    branch);
    }

    list_add(git->pool, git->writable, parent);
    if (tell_git(git, top,
                 is_local ? WORDS("worktree", "add", "--quiet", path, branch)
                 : exists
                     ? WORDS("worktree", "add", "--quiet", "--no-track", path, branch)
                     : WORDS("worktree", "add", "--quiet", "--no-track", "-b", branch, path)) < 0) {
        (void)rmdir(parent);
        return -1;
    }
    name_skipped_filters(git, path);
    return exists && !is_local ? track_remote(git, top, branch, remote) : 0;
}

static const char *repository_of(const struct git *git, const char *dir)
{
    return ask_git(git, dir, WORDS("rev-parse", "--path-format=absolute", "--git-common-dir"));
}

/* With no branch at all, it may be in the middle of a rebase. */
static int check_checkout(const struct git *git, const char *repository, const char *path,
                          const char *branch)
{
    if (!streq(repository_of(git, path), repository))
        return fail(git->err, "%s is in the way, and is no checkout of this repository", path);
    const char *current = ask_git(git, path, WORDS("branch", "--show-current"));
    if (*current && !streq(current, branch))
        return fail(git->err,
                    "%s is on the branch %.100s now; switch it back, or name it with --workspace",
                    path, current);
    return 0;
}

static int find_top(struct invocation *invocation, struct git *git, const char **top)
{
    const struct host *host = &invocation->host;
    const char *path = option_setting(invocation, "--workspace");
    struct resolved workspace;
    if (host_expand(git->pool, host, host->current_dir, path ? path : ".", &path, git->err) < 0)
        return -1;
    if (!resolve_existing(git->pool, path, &workspace))
        return fail_input(git->err, "the workspace %s does not exist", path);
    if (find_program(git, workspace.path) < 0)
        return -1;
    *top = ask_git(git, workspace.path, WORDS("rev-parse", "--show-toplevel"));
    if (path_is_plain(*top) && path_within(workspace.path, *top))
        return 0;
    if (tell_git(git, workspace.path, WORDS("rev-parse", "--show-toplevel")) < 0)
        return fail_within(git->err, "%s", workspace.path);
    return fail(git->err, "%s is not in its repository's working tree", workspace.path);
}

static int choose_path(const struct git *git, const char *top, const char *branch,
                       struct resolved *place)
{
    if (!*branch || streq(branch, "@") ||
        !streq(ask_git(git, top, WORDS("check-ref-format", "--branch", branch)), branch))
        return fail_input(git->err, "'%.100s' is not a valid name for a branch", branch);
    char *name = pool_copy(git->pool, branch);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '-';
    const char *path = pool_format(git->pool, "%s" AGENT_WORKTREES_SUFFIX "/%s",
                                   agent_project(git->pool, top), name);
    if (resolve_path(git->pool, path, place) < 0)
        return fail_errno(git->err, "cannot reach %s", path);
    if (place->links.count > 0)
        return fail(git->err, "%s is a link that a sandbox could have made; remove it",
                    place->links.items[0].path);
    return checked_result(git->err);
}

static void set_workspace(struct invocation *invocation, const char *path)
{
    list_each(given, invocation->options[OPTION_SETTING]) {
        if (streq(given->origin, "--workspace"))
            given->value = path;
    }
    list_add(invocation->pool, invocation->options[OPTION_SETTING],
             (struct setting){path, "--workspace"});
}

int worktree_enter(struct invocation *invocation, const char *branch)
{
    struct git git = {.pool = invocation->pool, .err = &invocation->error};
    const char *top = NULL;
    struct resolved place;
    (void)signal(SIGCHLD, SIG_DFL);
    if (find_top(invocation, &git, &top) < 0 || choose_path(&git, top, branch, &place) < 0)
        return -1;
    const char *repository = repository_of(&git, top);
    if (!path_is_plain(repository))
        return fail(git.err, "it needs git 2.31 or later");
    list_add(git.pool, git.writable, repository);
    if ((!place.exists && add_checkout(&git, top, place.path, branch) < 0) ||
        check_checkout(&git, repository, place.path, branch) < 0)
        return -1;
    if (!option_given(invocation, OPTION_QUIET))
        say("the branch %s is checked out in %s", branch, place.path);
    if (!option_given(invocation, OPTION_QUIET) && !place.exists)
        say("it has only what is committed: no .env, and no installed dependencies");
    set_workspace(invocation, place.path);
    return 0;
}
