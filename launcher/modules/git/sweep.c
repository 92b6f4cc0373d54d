#include "launcher/modules/git/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/inspect.h"
#include "programs/git/repository.h"
#include "programs/git/signs.h"

static void take_entry(struct sweep *sweep, const struct site *dir, const char *name,
                       const char *reason)
{
    (void)quarantine_take(sweep->quarantine, dir->fd, path_join(sweep->pool, dir->path, name),
                          reason);
}

static bool holds_loose_objects(const char *path)
{
    const char *name = path_name(path);
    return strlen(name) == 2 && name - path >= (ptrdiff_t)strlen(".git/objects/") &&
           starts_with(name - strlen(".git/objects/"), ".git/objects/");
}

static bool is_worth_a_visit(struct sweep *sweep, const struct site *parent, const char *name)
{
    bool too_deep = git_is_too_deep(parent->path, name);
    bool loose_objects = git_may_hold_loose_objects(parent->path, name);
    struct stat status;
    if (!(too_deep || loose_objects) || fstatat(parent->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return !too_deep;
    bool changed = prerun_saw_change(sweep->watch, &status);
    /* Git cannot reach it today, but a later run could move it up. */
    if (too_deep && changed)
        take_entry(sweep, parent, name, "it lies too deep to be checked");
    /* There are up to 256 of those, and one that is unchanged has been seen to be nothing else. */
    return !too_deep && (changed || status.st_nlink != 2);
}

/* The filter stops root's sandbox from making a setuid file, but not from rewriting one through
 * a shared mapping, which the kernel lets keep its mode and its capabilities. */
static void inspect_mode(struct sweep *sweep, const struct site *dir, const char *name)
{
    struct stat status;
    if (fstatat(dir->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !prerun_saw_change(sweep->watch, &status))
        return;
    const char *path = path_join(sweep->pool, dir->path, name);
    if (status.st_mode & (S_ISUID | S_ISGID))
        take_entry(sweep, dir, name, "it is setuid or setgid, and was changed");
    else if (lgetxattr(path, "security.capability", NULL, 0) > 0)
        take_entry(sweep, dir, name, "it has capabilities, and was changed");
}

/* A reflog that leads to ~/.profile gets a line there, with a branch's name in it. An old link may
 * have come in with a directory that was moved. */
static void inspect_link(struct sweep *sweep, const struct site *dir, const char *name)
{
    const strings *trusted = &sweep->watch->trusted;
    bool is_new = sweep->gitdir_is_new;
    for (const char *path = path_join(sweep->pool, dir->path, name); !streq(path, sweep->gitdir);
         path = path_parent(sweep->pool, path)) {
        struct stat status;
        if (lstat(path, &status) < 0 || strings_contain(trusted, path) ||
            strings_contain(trusted, prerun_stamp(sweep->pool, path, &status)))
            return;
        is_new |= prerun_saw_change(sweep->watch, &status);
    }
    if (is_new)
        take_entry(sweep, dir, name,
                   "it is a link among git's own files, and git would write through it");
}

static bool is_gitdir_whatever_it_holds(const struct sweep *sweep, const char *path)
{
    return git_sign_of(path_name(path)) == SIGN_DOT_GIT ||
           strings_contain(&sweep->watch->gitdirs, path);
}

/* Inspects the directory, and lists the directories in it. */
static void visit(struct sweep *sweep, DIR *dir, const char *path, strings *dirs)
{
    struct site site = {.fd = dirfd(dir), .path = path};
    bool has_dot_git = false;
    bool may_be_gitdir = false;
    strings links = {0};
    for (const struct dirent *entry = NULL; (entry = dir_next(dir));) {
        const char *name = entry->d_name;
        enum git_sign sign = git_sign_of(name);
        has_dot_git |= sign == SIGN_DOT_GIT;
        may_be_gitdir |= sign == SIGN_HEAD || sign == SIGN_OTHER;
        if ((sign == SIGN_DOT_GIT || sign == SIGN_HEAD) && holds_loose_objects(path))
            take_entry(sweep, &site, name, "it would hide a repository among git's objects");
        else if (entry->d_type == DT_DIR && is_worth_a_visit(sweep, &site, name))
            list_add(sweep->pool, *dirs, pool_copy(sweep->pool, name));
        else if (entry->d_type == DT_REG && sweep->as_root)
            inspect_mode(sweep, &site, name);
        else if (entry->d_type == DT_LNK)
            list_add(sweep->pool, links, pool_copy(sweep->pool, name));
    }
    if (errno != 0)
        quarantine_miss(sweep->quarantine, path, errno);
    if (has_dot_git)
        inspect_checkout(sweep, &site);
    if (is_gitdir_whatever_it_holds(sweep, path) ||
        (may_be_gitdir && git_is_gitdir(sweep->pool, path))) {
        inspect_gitdir(sweep, &site);
        /* One that only looks like a gitdir must not vouch for the directories above it. */
        if (!sweep->gitdir || strings_contain(&sweep->watch->gitdirs, path))
            sweep->gitdir = path;
        sweep->gitdir_is_new |= site.is_new;
    }
    for (size_t i = 0; sweep->gitdir && i < links.count; i++)
        inspect_link(sweep, &site, links.items[i]);
}

/* Returns false if the directory is closed to us. */
static bool try_visit(struct sweep *sweep, const char *path, strings *dirs)
{
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    bool enterable = fd >= 0 && faccessat(fd, ".", X_OK, 0) == 0;
    SCOPED_DIR dir = enterable ? dir_from_fd(fd_take(&fd)) : NULL;
    if (dir)
        visit(sweep, dir, path, dirs);
    else if (errno != EACCES && errno != ENOENT)
        quarantine_miss(sweep->quarantine, path, errno);
    return dir || errno != EACCES;
}

/* Git can pass through a directory that cannot be listed, and the next survey must be able to see
 * into it. So one that the run closed is opened to its owner again. */
static bool open_up(struct sweep *sweep, const char *path)
{
    SCOPED_FD handle = fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    struct stat status;
    return handle >= 0 && fstat(handle, &status) == 0 && prerun_saw_change(sweep->watch, &status) &&
           chmod(pool_format(sweep->pool, "/proc/self/fd/%d", handle),
                 (status.st_mode & ALLPERMS) | S_IRUSR | S_IXUSR) == 0;
}

/* No descriptor is held across the recursion, which PATH_MAX bounds. CHART may be NULL. */
static void walk(const struct sweep *parent, const char *path, const struct charted *chart)
{
    if (chart && chart->is_current && chart->is_plain &&
        !is_gitdir_whatever_it_holds(parent, path)) {
        list_each(dir, chart->dirs)
            walk(parent, dir->path, dir);
        return;
    }
    SCOPED(pool_free) struct pool pool = {0};
    struct sweep sweep = *parent;
    sweep.pool = &pool;
    strings dirs = {0};
    if (!try_visit(&sweep, path, &dirs) && open_up(&sweep, path))
        (void)try_visit(&sweep, path, &dirs);
    list_each(name, dirs) {
        SCOPED(buf_free) struct buf child = {0};
        buf_format(&child, "%s/%s", path, *name);
        walk(&sweep, child.data, chart_find(chart, child.data));
    }
}

void git_sweep(const struct prerun_state *watch, const struct charted *chart,
               struct quarantine *quarantine)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct sweep sweep = {watch, quarantine, &pool, .as_root = geteuid() == 0};
    /* The walk comes first, as it opens up what the rest must look through. */
    list_each(root, watch->roots)
        walk(&sweep, *root, chart_find(chart, *root));
    list_each(path, watch->absent)
        inspect_absent(&sweep, *path);
    list_each(path, watch->unguarded)
        inspect_unguarded(&sweep, *path);
    list_each(path, watch->configs) {
        const char *dir = path_parent(&pool, *path);
        SCOPED_FD fd = fd_open_beneath(AT_FDCWD, dir, O_PATH | O_DIRECTORY);
        if (fd >= 0 && path_within_any(dir, &watch->roots))
            inspect_config(&sweep, &(struct site){.fd = fd, .path = dir}, path_name(*path));
    }
}
