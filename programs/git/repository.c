#include "programs/git/repository.h"

#include <limits.h>

#include "common/checked.h"
#include "common/path.h"
#include "common/resolve.h"
#include "programs/git/index.h"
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

/* The last value of KEY in the repository's own file, or NULL. */
static const char *configured(struct pool *pool, const struct git_repository *repository,
                              const char *key)
{
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    const char *path = path_join(pool, repository->common, "config");
    if (git_read(NULL, path, GIT_CONFIG_MAX_BYTES, &text) < 0 ||
        !git_config_parse(&scratch, buf_text(&text), text.length, &settings))
        return NULL;
    const char *value = git_config_get(&settings, key);
    return value ? pool_copy(pool, value) : NULL;
}

static size_t hash_size_of(struct pool *pool, const struct git_repository *repository)
{
    const char *format = configured(pool, repository, "extensions.objectformat");
    return format && streq(format, "sha256") ? 32 : 20;
}

static git_index read_index(struct pool *pool, const struct git_repository *repository)
{
    return git_index_read(pool, NULL, path_join(pool, repository->gitdir, "index"),
                          hash_size_of(pool, repository));
}

bool git_repository_narrow_index(struct pool *pool, const struct git_repository *repository,
                                 const char *dir, struct buf *index)
{
    return git_read(NULL, path_join(pool, repository->gitdir, "index"), GIT_INDEX_MAX_BYTES,
                    index) == 0 &&
           git_index_assume_unchanged(index, hash_size_of(pool, repository),
                                      path_beneath(dir, repository->worktree));
}

bool git_repository_tracks_beneath(struct pool *pool, const struct git_repository *repository,
                                   const char *dir)
{
    git_index index = read_index(pool, repository);
    return git_index_has_beneath(&index, path_beneath(dir, repository->worktree));
}

/* The index has the inode number and the change time of each file, which a workload cannot forge.
 * Only the files at the top count, since a file keeps both when its directory is moved. One match
 * is too few: the host's `git status` records any file that has the right content, and some can be
 * guessed. */
static bool index_describes_checkout(struct pool *pool, const struct git_repository *repository)
{
    git_index index = read_index(pool, repository);
    size_t files = 0;
    size_t described = 0;
    list_each(entry, index) {
        struct stat status;
        if (strchr(entry->path, '/') || entry->is_empty)
            continue;
        files++;
        described += lstat(path_join(pool, repository->worktree, entry->path), &status) == 0 &&
                     git_entry_describes(entry, &status);
    }
    return described > 0 && 2 * described >= files;
}

bool git_repository_points_back(struct pool *pool, const struct git_repository *repository)
{
    const char *claimed = NULL;
    if (streq(repository->gitdir, repository->common)) {
        const char *worktree = configured(pool, repository, "core.worktree");
        /* One that is named .git belongs to the directory that holds it. */
        if (!worktree)
            return !ends_with(repository->gitdir, "/.git") &&
                   index_describes_checkout(pool, repository);
        claimed = path_join(pool, repository->gitdir, worktree);
    } else if (streq(path_parent(pool, repository->gitdir),
                     path_join(pool, repository->common, "worktrees"))) {
        const char *dot_git = git_read_pointer(pool, NULL, repository->gitdir, "gitdir", "");
        claimed = dot_git && ends_with(dot_git, "/.git") ? path_parent(pool, dot_git) : NULL;
    }
    claimed = real_dir(pool, claimed);
    return claimed && streq(claimed, repository->worktree);
}
