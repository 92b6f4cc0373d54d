#include "programs/git/repository.h"

#include <limits.h>

#include "common/checked.h"
#include "common/path.h"
#include "common/resolve.h"
#include "programs/git/rules.h"

const char *git_read_pointer(struct pool *pool, const struct git_opener *opener, const char *dir,
                             const char *name, const char *prefix)
{
    SCOPED(buf_free) struct buf text = {0};
    if (git_read(opener, path_join(pool, dir, name), PATH_MAX, &text) < 0)
        return NULL;
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        buf_resize(&text, text.length - 1);
    if (text.length <= strlen(prefix) || !starts_with(text.data, prefix))
        return NULL;
    return path_join(pool, dir, text.data + strlen(prefix));
}

static const char *real_dir(struct pool *pool, const char *path)
{
    struct resolved dir;
    return path && resolve_existing(pool, path, &dir) && S_ISDIR(dir.status.st_mode) ? dir.path
                                                                                     : NULL;
}

struct git_repository git_repository_bare(struct pool *pool, const struct git_opener *opener,
                                          const char *gitdir)
{
    const char *common = real_dir(pool, git_read_pointer(pool, opener, gitdir, "commondir", ""));
    return (struct git_repository){NULL, gitdir, common ? common : gitdir};
}

static bool has(const void *pool, const char *dir, const char *name)
{
    struct stat status;
    return checked_lstat(path_join((struct pool *)pool, dir, name), &status) == 0;
}

bool git_is_gitdir(struct pool *pool, const char *dir)
{
    return git_looks_like_gitdir(dir, has, pool);
}

bool git_repository_open(struct pool *pool, const struct git_opener *opener, const char *worktree,
                         struct git_repository *out)
{
    const char *gitdir = real_dir(pool, path_join(pool, worktree, ".git"));
    if (!gitdir)
        gitdir = real_dir(pool, git_read_pointer(pool, opener, worktree, ".git", "gitdir: "));
    if (!gitdir)
        return false;
    *out = git_repository_bare(pool, opener, gitdir);
    out->worktree = worktree;
    return true;
}

/* The checkout that a gitdir with no commondir names in core.worktree. */
static const char *configured_worktree(struct pool *pool, const char *gitdir)
{
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    if (git_read(NULL, path_join(pool, gitdir, "config"), GIT_CONFIG_MAX_BYTES, &text) < 0 ||
        !git_config_parse(&scratch, buf_text(&text), text.length, &settings))
        return NULL;
    const char *worktree = git_config_get(&settings, "core.worktree");
    return worktree ? path_join(pool, gitdir, worktree) : NULL;
}

bool git_repository_points_back(struct pool *pool, const struct git_repository *repository)
{
    const char *claimed = NULL;
    if (streq(repository->gitdir, repository->common)) {
        claimed = configured_worktree(pool, repository->gitdir);
    } else if (streq(path_parent(pool, repository->gitdir),
                     path_join(pool, repository->common, "worktrees"))) {
        const char *dot_git = git_read_pointer(pool, NULL, repository->gitdir, "gitdir", "");
        claimed = dot_git && ends_with(dot_git, "/.git") ? path_parent(pool, dot_git) : NULL;
    }
    claimed = real_dir(pool, claimed);
    return claimed && streq(claimed, repository->worktree);
}
