/* What runs have added to the caches, beside a kept home's files. Two overlays must never share an
 * upper layer, so there are as many sets of layers as there have been runs at once. */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"
#include "launcher/modules/caches/parts.h"

#define SETS "caches.v1"

static bool is_later(struct timespec time, struct timespec other)
{
    return time.tv_sec != other.tv_sec ? time.tv_sec > other.tv_sec : time.tv_nsec > other.tv_nsec;
}

/* A run's copy of an index would hide all that the host has added to the cache since. */
static void drop_stale_indexes(struct pool *pool, int layers, const struct cache *cache)
{
    SCOPED_FD upper = fd_open_beneath(layers, STAGE_UPPER, O_PATH | O_DIRECTORY);
    list_each(name, cache->index) {
        struct stat ours;
        struct stat hosts;
        if (upper >= 0 && fstatat(upper, *name, &ours, AT_SYMLINK_NOFOLLOW) == 0 &&
            lstat(path_join(pool, cache->place.path, *name), &hosts) == 0 &&
            is_later(hosts.st_mtim, ours.st_mtim))
            (void)unlinkat(upper, *name, 0);
    }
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
    drop_stale_indexes(pool, layers, cache);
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
