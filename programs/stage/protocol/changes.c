#include "programs/stage/protocol/changes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/path.h"

/* A directory's times are left out, as its entries are compared one by one. So is the ctime of a
 * file with several hard links, which changes when another of them is replaced. */
struct stamp stamp_of(const struct stat *status)
{
    struct stamp stamp = {.mode = status->st_mode, .inode = status->st_ino};
    if (S_ISDIR(status->st_mode))
        return stamp;
    stamp.size = (uint64_t)status->st_size;
    stamp.modified =
        (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    stamp.changed = status->st_nlink > 1 ? 0 : (uint64_t)timespec_ns(status->st_ctim);
    return stamp;
}

bool stamp_describes(const struct stamp *stamp, const struct stat *status)
{
    struct stamp now = stamp_of(status);
    return now.mode == stamp->mode && now.inode == stamp->inode && now.size == stamp->size &&
           now.modified == stamp->modified && (now.changed == stamp->changed || !stamp->changed);
}

bool change_needs_removal(const struct change *change)
{
    return change->before.mode &&
           (!change->after || S_ISDIR(change->before.mode) != S_ISDIR(change->after));
}

bool change_has_content(const struct change *change)
{
    return S_ISREG(change->after) || S_ISLNK(change->after);
}

bool change_is_too_deep(const struct change *change)
{
    return (S_ISDIR(change->before.mode) || S_ISDIR(change->after)) &&
           strlen(change->path) > CHANGE_MAX_DIR_BYTES;
}

const char *stage_upper(struct pool *pool, size_t tree)
{
    return pool_format(pool, "%zu/" STAGE_UPPER, tree);
}

const char *stage_show(const struct stage *stage, const char *path)
{
    const char *workspace = stage->workspace;
    if (!path_within(path, workspace))
        return path;
    return streq(path, workspace) ? "." : path_beneath(path, workspace);
}

bool changes_are_half_applied(const struct stage *stage)
{
    return faccessat(stage->fd, STAGE_APPLYING_FILE, F_OK, 0) == 0;
}

const char *layer_path(struct pool *pool, const struct stage *stage, size_t tree, const char *path)
{
    const char *relative = path_beneath(path, stage->trees.items[tree]);
    const char *upper = stage_upper(pool, tree);
    return *relative ? path_join(pool, upper, relative) : upper;
}

int change_open_staged(const struct stage *stage, const struct change *change, struct place *place)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = layer_path(&pool, stage, change->tree, change->path);
    int result = place_open(stage->fd, path_join(&pool, STAGE_LAYERS, path), place);
    place->name = path_name(change->path);
    return result;
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct change *)left)->path, ((const struct change *)right)->path);
}

void changes_sort(change_list *changes)
{
    if (changes->count > 1)
        qsort(changes->items, changes->count, sizeof *changes->items, by_path);
}

struct change *changes_find(const change_list *changes, const char *path)
{
    if (changes->count == 0)
        return NULL;
    return bsearch(&(struct change){.path = path}, changes->items, changes->count,
                   sizeof *changes->items, by_path);
}

struct change *changes_parent(const change_list *changes, const struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    return changes_find(changes, path_parent(&pool, change->path));
}
