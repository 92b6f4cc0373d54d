/* Stores the scanner's caches, as the scanner can write no file. Only the scanner parses them. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/core/state/state.h"
#include "launcher/modules/secrets/scan.h"

enum {
    MAX_CACHES = 256
};

struct stored {
    const char *name;
    int64_t written_ns;
};

static int newest_first(const void *left, const void *right)
{
    int64_t first = ((const struct stored *)left)->written_ns;
    int64_t second = ((const struct stored *)right)->written_ns;
    return (first < second) - (first > second);
}

/* An evaluation harness makes a workspace for each sample, and never comes back to it. */
static void prune(struct pool *pool, const char *directory)
{
    SCOPED_DIR dir = opendir(directory);
    LIST(struct stored) all = {0};
    for (const struct dirent *entry = NULL; dir && (entry = readdir(dir));) {
        if (entry->d_name[0] != '.')
            list_add(pool, all, (struct stored){pool_copy(pool, entry->d_name), 0});
    }
    if (all.count <= MAX_CACHES)
        return;
    list_each(each, all) {
        struct stat status;
        if (fstatat(dirfd(dir), each->name, &status, 0) == 0)
            each->written_ns = timespec_ns(status.st_mtim);
    }
    qsort(all.items, all.count, sizeof *all.items, newest_first);
    for (size_t i = MAX_CACHES / 2; i < all.count; i++)
        (void)unlinkat(dirfd(dir), all.items[i].name, 0);
}

void cache_store(const char *path, const struct finding *sent)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *directory = path_parent(&pool, path);
    struct rlimit most; /* a write past it would raise a signal */
    if (!sent->data || getrlimit(RLIMIT_FSIZE, &most) < 0 || sent->length > most.rlim_cur)
        return;
    /* Only beneath a state directory that exists, since `astbox plan` makes none. */
    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return;
    if (access(path, F_OK) < 0)
        prune(&pool, directory);
    (void)state_replace(AT_FDCWD, path, sent->data, sent->length);
}
