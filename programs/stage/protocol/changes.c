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
    return change->reviewed.mode &&
           (!change->after || S_ISDIR(change->reviewed.mode) != S_ISDIR(change->after));
}

bool change_makes_dir(const struct change *change)
{
    return change && S_ISDIR(change->after) && !S_ISDIR(change->before.mode);
}

bool change_removes_dir(const struct change *change)
{
    return change && S_ISDIR(change->before.mode) && !S_ISDIR(change->after);
}

bool change_is_open(const struct change *change)
{
    return change->progress == PROGRESS_PENDING || change->progress == PROGRESS_CONFLICT;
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

const char *stage_path(struct pool *pool, const struct stage *stage, size_t tree, const char *path)
{
    return path_join(pool, stage->is_running && stage->in_memory ? STAGE_PREVIEW : STAGE_LAYERS,
                     layer_path(pool, stage, tree, path));
}

int change_open_staged(const struct stage *stage, const struct change *change, struct place *place)
{
    SCOPED(pool_free) struct pool pool = {0};
    int result = place_open(stage->fd, stage_path(&pool, stage, change->tree, change->path), place);
    place->name = path_name(change->path);
    return result;
}

int change_open_result(struct pool *pool, const struct stage *stage, const struct change *change,
                       struct place *place)
{
    if (!change->merged)
        return change_open_staged(stage, change, place);
    return place_open(stage->fd, pool_format(pool, STAGE_MERGED "/%u", change->merged), place);
}

int change_read_staged(const struct stage *stage, const struct change *change, size_t limit,
                       struct buf *out)
{
    SCOPED_PLACE staged = PLACE_UNSET;
    return change_open_staged(stage, change, &staged) < 0 ? -1 : place_read(staged, limit, out);
}

int host_read(const char *path, size_t limit, struct buf *out)
{
    SCOPED_PLACE host = PLACE_UNSET;
    if (place_open(AT_FDCWD, path, &host) < 0)
        return -1;
    errno = ENOENT;
    return host.dir < 0 ? -1 : place_read(host, limit, out);
}

const char *change_aside_name(struct pool *pool, const struct stage *stage,
                              const struct change *change)
{
    return pool_format(pool, "%.200s.%s-%s%s%.0u", path_name(change->path),
                       change->aside == ASIDE_HOST ? "host" : "staged", stage->id,
                       change->aside_number ? "-" : "", change->aside_number);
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

static size_t first_from(const change_list *changes, const char *path)
{
    size_t low = 0;
    for (size_t count = changes->count; count > 0;) {
        size_t half = count / 2;
        bool is_later = strcmp(changes->items[low + half].path, path) < 0;
        low += is_later ? half + 1 : 0;
        count = is_later ? count - half - 1 : half;
    }
    return low;
}

/* The character after the slash is the zero. */
change_list changes_beneath(const change_list *changes, const char *dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    size_t first = first_from(changes, pool_format(&pool, "%s/", dir));
    size_t end = first_from(changes, pool_format(&pool, "%s0", dir));
    return first < end ? (change_list){changes->items + first, end - first} : (change_list){0};
}

struct change *changes_parent(const change_list *changes, const struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    return changes_find(changes, path_parent(&pool, change->path));
}
