#include "launcher/modules/git/chart.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/git/repository.h"
#include "programs/git/signs.h"

/* The others get their times from a server, a cache or another layer, or reuse inode numbers across
 * snapshots. */
static bool keeps_change_times(struct charter *charter, int fd, dev_t device)
{
    struct statfs kind;
    if (device != charter->sound_device && fstatfs(fd, &kind) == 0 &&
        (kind.f_type == EXT4_SUPER_MAGIC || kind.f_type == XFS_SUPER_MAGIC ||
         kind.f_type == TMPFS_MAGIC))
        charter->sound_device = device;
    return device == charter->sound_device;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct charted *)left)->path, ((const struct charted *)right)->path);
}

static bool spend(struct charter *charter, size_t bytes)
{
    charter->budget -= bytes < charter->budget ? bytes : charter->budget;
    return charter->budget > 0;
}

/* Runs of texts, each ending in a NUL. */
struct listing {
    struct buf dirs; /* paths */
    size_t dir_count;
    struct buf files; /* names */
};

/* Returns false if the entry is one for the sweep itself to see. */
static bool note_entry(struct charter *charter, const char *path, const struct dirent *entry,
                       struct listing *listing)
{
    const char *name = entry->d_name;
    if (entry->d_type == DT_DIR) {
        if (git_is_too_deep(path, name) || git_may_hold_loose_objects(path, name) ||
            !spend(charter, sizeof(struct charted) + strlen(path) + strlen(name)))
            return false;
        buf_add(&listing->dirs, path);
        buf_add_char(&listing->dirs, '/');
        buf_add_n(&listing->dirs, name, strlen(name) + 1);
        listing->dir_count++;
    } else if (entry->d_type == DT_REG && charter->as_root) {
        if (!spend(charter, strlen(name) + 1))
            return false;
        buf_add_n(&listing->files, name, strlen(name) + 1);
    }
    enum git_sign sign = git_sign_of(name);
    /* Nothing is looked up by PATH, which a running workload could make lead elsewhere. */
    return entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN &&
           (sign == SIGN_NONE || (sign == SIGN_OTHER && !git_needs_no_head(path)));
}

static void keep_listing(struct pool *pool, struct charted *dir, const struct listing *listing)
{
    if (dir->is_plain && listing->files.length > 0) {
        dir->files = pool_copy_n(pool, listing->files.data, listing->files.length);
        dir->files_size = listing->files.length;
    }
    if (listing->dir_count == 0)
        return;
    const char *path = pool_copy_n(pool, listing->dirs.data, listing->dirs.length);
    dir->dirs.items = pool_alloc(pool, listing->dir_count * sizeof *dir);
    dir->dirs.count = listing->dir_count;
    list_each(inner, dir->dirs) {
        inner->path = path;
        path += strlen(path) + 1;
    }
    qsort(dir->dirs.items, dir->dirs.count, sizeof *dir, compare_paths);
}

/* Takes over FD. If anything fails, the directory is not plain, and the sweep meets the failure. */
static void list(struct charter *charter, struct charted *dir, int fd)
{
    SCOPED_DIR entries = dir_from_fd(fd);
    dir->is_listed = true;
    dir->is_plain = entries && faccessat(dirfd(entries), ".", X_OK, 0) == 0;
    if (!dir->is_plain)
        return;
    struct listing listing = {0};
    for (const struct dirent *entry = NULL; (entry = dir_next(entries));)
        dir->is_plain &= note_entry(charter, dir->path, entry, &listing);
    dir->is_plain &= errno == 0;
    keep_listing(&charter->pool, dir, &listing);
    buf_free(&listing.dirs);
    buf_free(&listing.files);
}

static int open_dir(const struct charted *dir, int flags)
{
    return fd_open_beneath(AT_FDCWD, dir->path, flags | O_DIRECTORY);
}

bool chart_early(struct charter *charter, struct charted *dir)
{
    SCOPED_FD fd = open_dir(dir, O_RDONLY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return true;
    if (!keeps_change_times(charter, fd, status.st_dev))
        return false;
    dir->device = status.st_dev;
    dir->inode = status.st_ino;
    dir->changed = timespec_ns(status.st_ctim);
    /* A recent time could be given out again within the clock's tick, and one in whole seconds if
     * the clock were set back. */
    dir->is_steady = dir->changed < charter->watch->since && status.st_ctim.tv_nsec != 0;
    list(charter, dir, fd_take(&fd));
    return true;
}

/* Writing to a file leaves its directory's time alone, so each has to be asked. */
static void check_files(const struct charter *charter, struct charted *dir, int fd)
{
    for (size_t at = 0; dir->is_plain && at < dir->files_size; at += strlen(dir->files + at) + 1) {
        struct stat status;
        dir->is_plain = fstatat(fd, dir->files + at, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                        !prerun_saw_change(charter->watch, &status);
    }
}

void chart_confirm(const struct charter *charter, struct charted *dir)
{
    if (dir->dirs.count == 0 && dir->files_size == 0)
        return;
    SCOPED_FD fd = open_dir(dir, O_PATH);
    list_each(inner, dir->dirs) {
        struct stat now;
        if (inner->is_steady && fstatat(fd, path_name(inner->path), &now, AT_SYMLINK_NOFOLLOW) == 0)
            inner->is_current = now.st_dev == inner->device && now.st_ino == inner->inode &&
                                timespec_ns(now.st_ctim) == inner->changed;
    }
    check_files(charter, dir, fd);
}

void chart_late(struct charter *charter, struct charted *dir)
{
    list(charter, dir, open_dir(dir, O_RDONLY));
    dir->is_current = true;
    if (dir->files_size > 0) {
        SCOPED_FD fd = open_dir(dir, O_PATH);
        check_files(charter, dir, fd);
    }
}

const struct charted *chart_find(const struct charted *parent, const char *path)
{
    if (!parent || parent->dirs.count == 0)
        return NULL;
    return bsearch(&(struct charted){.path = path}, parent->dirs.items, parent->dirs.count,
                   sizeof *parent, compare_paths);
}
