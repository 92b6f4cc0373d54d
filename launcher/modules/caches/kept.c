/* What runs have added to the caches, beside a kept home's files. Two overlays must never share an
 * upper layer, so there are as many sets of layers as there have been runs at once. */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/core/pattern.h"
#include "launcher/core/state/state.h"
#include "launcher/modules/caches/parts.h"

#define SETS "caches.v1"

/* An SQLite database is whole only with its own logs. */
static const char *const suffixes[] = {"", "-journal", "-shm", "-wal"};

static int64_t last_written_ns(struct pool *pool, int dir, const char *index)
{
    int64_t last = 0;
    array_each(suffix, suffixes) {
        struct stat status;
        const char *name = pool_format(pool, "%s%s", index, *suffix);
        if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            timespec_ns(status.st_mtim) > last)
            last = timespec_ns(status.st_mtim);
    }
    return last;
}

/* A run's copy of an index would hide all that the host has added to the cache since. */
static void drop_stale_index(struct pool *pool, int layers, const struct cache *cache,
                             const char *hosts)
{
    const char *copy = path_join(pool, "/" STAGE_UPPER, path_beneath(hosts, cache->place.path));
    SCOPED_FD dir = fd_open_beneath(layers, path_parent(pool, copy), O_PATH | O_DIRECTORY);
    const char *name = path_name(copy);
    if (dir < 0 || last_written_ns(pool, AT_FDCWD, hosts) <= last_written_ns(pool, dir, name))
        return;
    array_each(suffix, suffixes)
        (void)unlinkat(dir, pool_format(pool, "%s%s", name, *suffix), 0);
}

/* The kernel refuses a work directory that a volatile overlay has used. */
static void reset(struct pool *pool, int set, const struct cache *cache)
{
    SCOPED_FD layers = fd_open_beneath(set, cache->name, O_PATH | O_DIRECTORY);
    SCOPED_FD work = layers < 0 ? -1 : fd_open_beneath(layers, OVERLAY_WORK, O_RDONLY);
    if (work < 0)
        return;
    tree_empty(work);
    (void)unlinkat(layers, OVERLAY_WORK, AT_REMOVEDIR);
    list_each(pattern, cache->index) {
        strings indexes = pattern_resolve(pool, cache->place.path, *pattern);
        list_each(index, indexes)
            drop_stale_index(pool, layers, cache, *index);
    }
}

const char *kept_layers_take(struct pool *pool, const char *home, const cache_list *caches,
                             int *lock, struct error *err)
{
    for (unsigned number = 0;; number++) {
        const char *path = pool_format(pool, "%s/" SETS "/%u", home, number);
        SCOPED_FD set = state_make_dirs(path) < 0 ? -1 : fd_open_beneath(AT_FDCWD, path, O_RDONLY);
        if (set >= 0 && flock(set, LOCK_EX | LOCK_NB) == 0) {
            list_each(cache, *caches)
                reset(pool, set, cache);
            *lock = fd_take(&set);
            return path;
        }
        if (errno != EWOULDBLOCK) {
            (void)fail_errno(err, "cannot keep the package caches in %s", path);
            return NULL;
        }
    }
}
