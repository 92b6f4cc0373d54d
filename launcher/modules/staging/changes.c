#include "launcher/modules/staging/changes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/prerun.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"

#define CHANGES_FORMAT "astbox changes 1"

/* A directory's times move with what is in it, which is judged by itself. The change time of a file
 * with several names moves when another of them is replaced. */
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

static void remove_layers(const struct stage *stage)
{
    SCOPED_FD layers = fd_open_beneath(stage->fd, STAGE_LAYERS, O_RDONLY | O_DIRECTORY);
    if (layers >= 0)
        tree_empty(layers);
    (void)unlinkat(stage->fd, STAGE_LAYERS, AT_REMOVEDIR);
}

/* A field is eight hexadecimal numbers and a path, with a space after each number. */
int changes_store(const struct stage *stage, const change_list *changes, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings fields = {0};
    list_each(change, *changes) {
        const struct stamp *before = &change->before;
        list_add(
            &pool, fields,
            pool_format(&pool,
                        "%zx %x %x %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %s",
                        change->tree, change->after, change->clashed, before->mode, before->inode,
                        before->size, before->modified, before->changed, change->path));
    }
    if (fields_write(stage->fd, STAGE_CHANGES, CHANGES_FORMAT, &(const strings *){&fields}, 1) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);
    if (changes->count == 0)
        remove_layers(stage);
    return 0;
}

static uint64_t take_number(const char **text)
{
    char *end = NULL;
    uint64_t number = strtoull(*text, &end, 16);
    *text = end + (*end == ' ');
    return number;
}

static bool parse_change(const struct stage *stage, const char *field, struct change *change)
{
    *change = (struct change){.tree = take_number(&field)};
    change->after = (mode_t)take_number(&field);
    change->clashed = take_number(&field);
    change->before.mode = take_number(&field);
    change->before.inode = take_number(&field);
    change->before.size = take_number(&field);
    change->before.modified = take_number(&field);
    change->before.changed = take_number(&field);
    change->path = field;
    return change->tree < stage->trees.count &&
           path_within(field, stage->trees.items[change->tree]);
}

int changes_load(const struct stage *stage, change_list *changes, struct error *err)
{
    strings fields = {0};
    bool is_sound = fields_read(stage->pool, stage->fd, STAGE_CHANGES, CHANGES_FORMAT,
                                &(strings *){&fields}, 1) == 0;
    if (!is_sound && errno == ENOENT && stage->in_memory)
        return fail(err,
                    "the changes of run %s were in memory, under a disk cap, and were lost "
                    "before they could be saved; 'astbox discard %s' forgets the run",
                    stage->label.id, stage->label.id);
    if (!is_sound && errno == ENOENT)
        return changes_seal(stage, -1, changes, err);

    *changes = (change_list){0};
    list_each(field, fields) {
        struct change change;
        is_sound &= parse_change(stage, *field, &change);
        list_add(stage->pool, *changes, change);
    }
    return is_sound ? 0
                    : fail(err, "%s is damaged, or is not in the format '" CHANGES_FORMAT "'",
                           stage->dir);
}
