/* A confined helper can run one program only, and the git on PATH may be a wrapper that runs
 * others. */
#include "launcher/core/find_git.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"

enum {
    GIT_TIMEOUT_MS = 30 * 1000
};

static const char *const no_environment[] = {NULL};

/* A workload may have left a program of that name in a directory that it could write. */
static const char *git_in(struct pool *pool, const strings *trees, const char *dir)
{
    struct resolved git;
    if (*dir != '/' || !resolve_existing(pool, path_join(pool, dir, "git"), &git))
        return NULL;
    bool is_planted = path_within_any(git.path, trees);
    list_each(link, git.links)
        is_planted |= path_within_any(link->path, trees);
    return !is_planted && S_ISREG(git.status.st_mode) && access(git.path, X_OK) == 0 ? git.path
                                                                                     : NULL;
}

static bool succeeds(struct helper *helper)
{
    (void)helper_ends_within(helper, GIT_TIMEOUT_MS);
    return helper_kill(helper) == 0;
}

static int run_version(void *git, int channel)
{
    (void)channel;
    const char *const words[] = {git, "--version", NULL};
    struct program_request request = {words, no_environment, "/", .streams = {-1, -1, -1}};
    struct helper helper;
    return helper_run_program(&request, &helper) < 0 || helper_wait(&helper) != 0;
}

static bool starts_confined(const char *git)
{
    struct helper_request request = {"astbox-git", CONFINE_BUILD, .access.program = git,
                                     .main = run_version, .data = (void *)git};
    struct helper helper;
    return helper_start(&request, &helper, &(struct error){0}) == 0 && succeeds(&helper);
}

/* The wrapper is the caller's own program. It runs unconfined, and gets nothing of a workload's. */
static const char *git_behind(struct pool *pool, const strings *trees, const char *wrapper)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return NULL;
    SCOPED_FD ours = ends[0];
    SCOPED_FD theirs = ends[1];
    const char *const words[] = {wrapper, "--exec-path", NULL};
    struct program_request request = {words, no_environment, "/", .streams = {-1, theirs, -1},
                                      .is_detached = true};
    struct helper helper;
    char dir[PATH_MAX] = "";
    if (helper_run_program(&request, &helper) < 0 || !succeeds(&helper) ||
        read(ours, dir, sizeof dir - 1) < 0)
        return NULL;
    dir[strcspn(dir, "\n")] = '\0';
    return git_in(pool, trees, dir);
}

const char *find_git(struct pool *pool, const strings *trees, struct error *err)
{
    const char *search_path = getenv("PATH");
    strings dirs = text_split(pool, search_path ? search_path : "/usr/bin:/bin", ":");
    const char *unusable = NULL;
    list_each(dir, dirs) {
        const char *git = git_in(pool, trees, *dir);
        if (!git)
            continue;
        if (starts_confined(git))
            return git;
        const char *real = git_behind(pool, trees, git);
        if (real && starts_confined(real))
            return real;
        unusable = unusable ? unusable : git;
    }
    if (unusable)
        (void)fail(err, "%s could not make the patch; --summary does without", unusable);
    else
        (void)fail(err, "the patch needs git, which is not on PATH; --summary does without");
    return NULL;
}
