#include "launcher/core/state/quarantine.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "common/walk.h"
#include "launcher/core/state/state.h"

enum {
    MAX_COPIED_BYTES = 16 * 1024 * 1024,
    MAX_COPIED_DEPTH = 32,
    BYTES_PER_ENTRY = 4096,
};

struct copy {
    const char *name;        /* of the top, in the walk's root */
    const char *destination; /* of the top */
    size_t budget;
};

/* Copies one entry. Returns 1 for a directory, which is made empty. */
static int copy_entry(struct copy *copy, int from, const char *name, const char *to)
{
    struct stat status;
    if (copy->budget < BYTES_PER_ENTRY || fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    copy->budget -= BYTES_PER_ENTRY;
    if (S_ISDIR(status.st_mode))
        return mkdir(to, 0700) < 0 ? -1 : 1;
    SCOPED(buf_free) struct buf content = {0};
    if (S_ISLNK(status.st_mode)) {
        ssize_t length = readlinkat(from, name, buf_reserve(&content, PATH_MAX), PATH_MAX);
        buf_resize(&content, length < 0 ? 0 : (size_t)length);
        return symlink(content.data, to);
    }
    if (!S_ISREG(status.st_mode) || file_read(from, name, copy->budget, &content) < 0)
        return -1;
    copy->budget -= MIN(content.length, copy->budget);
    return file_create(AT_FDCWD, to, 0600, content.data, content.length);
}

/* Each directory on the way to the copy was made just now, so none is a link. */
static int copy_dir(void *data, struct walk_dir *dir)
{
    struct copy *copy = data;
    if (dir->depth == MAX_COPIED_DEPTH || walk_list(dir) < 0)
        return -1;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        SCOPED(buf_free) struct buf to = {0};
        buf_format(&to, "%s%s/%s", copy->destination, dir->path + strlen(copy->name), entry->name);
        int result = copy_entry(copy, dir->fd, entry->name, to.data);
        if (result < 0)
            return -1;
        if (result == 1)
            walk_descend(dir, entry->name);
    }
    return 0;
}

static int copy_tree(int parent, const char *name, const char *destination)
{
    struct copy copy = {name, destination, MAX_COPIED_BYTES};
    int result = copy_entry(&copy, parent, name, destination);
    if (result != 1)
        return result;
    struct walk walk = {parent, copy_dir, .data = &copy};
    walk_add(&walk, name);
    return walk_tree(&walk);
}

static int remove_entry(int parent, const char *name)
{
    SCOPED_FD dir = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir >= 0)
        tree_empty(dir);
    return unlinkat(parent, name, dir >= 0 ? AT_REMOVEDIR : 0);
}

/* For when the state directory is on another filesystem. Nothing is removed until all is copied. */
static int move_by_copying(int parent, const char *name, const char *destination)
{
    if (copy_tree(parent, name, destination) == 0)
        return remove_entry(parent, name);
    (void)remove_entry(AT_FDCWD, destination);
    return -1;
}

/* A directory can change its parent only if it can be written. */
static int open_to_owner(int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
        (status.st_mode & S_IRWXU) != S_IRWXU)
        return fchmodat(parent, name, (status.st_mode & ALLPERMS) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
    return 0;
}

/* The workload may have made the directory read-only. */
static int make_writable(int dir)
{
    struct stat status;
    if (fstat(dir, &status) < 0)
        return -1;
    return status.st_mode & S_IWUSR ? 0
                                    : fchmodat(dir, ".", (status.st_mode & ALLPERMS) | S_IWUSR, 0);
}

static const char *move_out(struct quarantine *quarantine, int parent, const char *path)
{
    struct pool *pool = quarantine->pool;
    const char *name = path_name(path);
    const char *destination =
        pool_format(pool, "%s/%zu-%.200s", quarantine->dir, quarantine->items.count + 1, name);
    if (open_to_owner(parent, name) == 0 && state_make_dirs(quarantine->dir) == 0 &&
        (renameat(parent, name, AT_FDCWD, destination) == 0 ||
         (errno == EXDEV && move_by_copying(parent, name, destination) == 0)))
        return destination;

    /* Under a name that nothing looks for, it is just as harmless where it is. The run's id keeps
     * the workload from having taken that name first. */
    const char *renamed =
        pool_format(pool, "%.200s.quarantined-%s", name, path_name(quarantine->dir));
    if (renameat(parent, name, parent, renamed) == 0)
        return path_join(pool, path_parent(pool, path), renamed);
    return NULL;
}

bool quarantine_take(struct quarantine *quarantine, int parent, const char *path,
                     const char *reason)
{
    struct pool *pool = quarantine->pool;
    struct quarantined item = {pool_copy(pool, path), pool_copy(pool, reason),
                               make_writable(parent) < 0 ? NULL
                                                         : move_out(quarantine, parent, path)};
    if (!item.kept_at)
        item.reason = pool_format(pool, "%s, and it cannot be moved: %s", reason, strerror(errno));
    list_add(pool, quarantine->items, item);
    return item.kept_at != NULL;
}

void quarantine_miss(struct quarantine *quarantine, const char *path, int code)
{
    struct pool *pool = quarantine->pool;
    const char *reason = pool_format(pool, "it could not be inspected: %s", strerror(code));
    list_add(pool, quarantine->items, (struct quarantined){pool_copy(pool, path), reason, NULL});
}
