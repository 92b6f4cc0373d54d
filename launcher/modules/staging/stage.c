#include "launcher/modules/staging/stage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"

#define STAGE_FILE "stage"
#define STAGE_FORMAT "astbox stage 1"
#define STAGE_LISTS(stage, traits)                                                      \
    {                                                                                   \
        traits, &(stage)->trees, &(stage)->fixed, &(stage)->gitdirs, &(stage)->granted, \
            &(stage)->absent, &(stage)->worktree_paths, &(stage)->untracked_masks       \
    }
#define IN_MEMORY "in-memory"
#define RULED "ruled"
#define LAST "last"

enum {
    EMPTY_STAGES_KEPT = 32
};

static int open_locked(const char *dir)
{
    SCOPED_FD fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : fd_take(&fd);
}

/* Staged files must not inherit a group or a default ACL from the state directory. */
static int clear_inheritance(int dir)
{
    if (fremovexattr(dir, "system.posix_acl_default") < 0 && errno != ENODATA &&
        errno != EOPNOTSUPP)
        return -1;
    return fchmod(dir, 0700);
}

static void copy_label(struct stage *stage, const struct run_label *label)
{
    stage->id = label->id;
    stage->name = label->name;
    stage->workspace = label->workspace;
    stage->started_ns = label->started_ns;
}

/* The label comes last, as nobody can find the stage without it. */
int stage_create(const char *state, const struct run_label *label, struct stage *stage,
                 struct error *err)
{
    copy_label(stage, label);
    strings traits = {0};
    if (stage->in_memory)
        list_add(stage->pool, traits, IN_MEMORY);
    if (stage->is_ruled)
        list_add(stage->pool, traits, RULED);
    const strings *const lists[] = STAGE_LISTS(stage, &traits);
    stage->dir = collection_dir(stage->pool, state, COLLECTION_STAGED, stage->id);
    if (state_make_dirs(stage->dir) < 0 || (stage->fd = open_locked(stage->dir)) < 0 ||
        clear_inheritance(stage->fd) < 0 || mkdirat(stage->fd, STAGE_LAYERS, 0700) < 0 ||
        fields_write(stage->fd, STAGE_FILE, STAGE_FORMAT, lists, COUNT(lists)) < 0 ||
        label_write(stage->fd, label) < 0)
        return fail_errno(err, "L3: cannot write in %s", stage->dir);
    return 0;
}

void stage_mark_last(const struct stage *stage)
{
    if (symlinkat(stage->id, stage->fd, LAST) == 0)
        (void)renameat(stage->fd, LAST, stage->fd, "../" LAST);
}

/* `last` is a link, and not the newest stage. Otherwise a second `apply last` would apply an older
 * run's changes, which nobody has reviewed. */
static int resolve_last(struct pool *pool, const char *state, const char **word, struct error *err)
{
    char id[NAME_MAX + 1] = "";
    const char *link = collection_dir(pool, state, COLLECTION_STAGED, LAST);
    if (!streq(*word, LAST) || readlink(link, id, sizeof id - 1) < 0)
        return 0;
    *word = pool_copy(pool, id);
    if (access(path_join(pool, link, LABEL_FILE), F_OK) == 0)
        return 0;
    return fail_input(err,
                      "the last staged run, %s, was already applied or discarded; 'astbox diff "
                      "--list' shows any others",
                      id);
}

int stage_open(struct pool *pool, const char *state, const char *word, struct stage *stage,
               struct error *err)
{
    struct found_run found;
    if (resolve_last(pool, state, &word, err) < 0 ||
        lookup_run(pool, state, COLLECTION_STAGED, word, &found, err) < 0)
        return -1;
    *stage = (struct stage){pool, .dir = found.dir, .fd = open_locked(found.dir)};
    copy_label(stage, &found.label);
    if (stage->fd < 0 && errno == EWOULDBLOCK)
        return fail(err, "run %s %s; try again when that has ended", found.label.id,
                    found.is_live ? "is still running" : "is in use by another astbox");
    if (stage->fd < 0)
        return fail_errno(err, "cannot open %s", found.dir);

    strings traits = {0};
    strings *const lists[] = STAGE_LISTS(stage, &traits);
    if (fields_read(pool, stage->fd, STAGE_FILE, STAGE_FORMAT, lists, COUNT(lists)) < 0)
        return fail(err, "%s is damaged, or is not in the format '" STAGE_FORMAT "'", found.dir);
    stage->in_memory = strings_contain(&traits, IN_MEMORY);
    stage->is_ruled = strings_contain(&traits, RULED);
    return 0;
}

static void remove_layers(const struct stage *stage)
{
    SCOPED_FD layers = fd_open_beneath(stage->fd, STAGE_LAYERS, O_RDONLY | O_DIRECTORY);
    if (layers >= 0)
        tree_empty(layers);
    (void)unlinkat(stage->fd, STAGE_LAYERS, AT_REMOVEDIR);
}

int stage_store_changes(const struct stage *stage, const change_list *changes, struct error *err)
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
    if (fields_write(stage->fd, STAGE_CHANGES_FILE, CHANGES_FORMAT, &(const strings *){&fields},
                     1) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);
    if (changes->count == 0)
        remove_layers(stage);
    return 0;
}

int stage_remove(struct stage *stage, struct error *err)
{
    (void)unlinkat(stage->fd, LABEL_FILE, 0);
    tree_empty(stage->fd);
    int result = rmdir(stage->dir) < 0 ? fail_errno(err, "cannot remove %s", stage->dir) : 0;
    stage_close(stage);
    return result;
}

void stage_close(struct stage *stage)
{
    fd_close(&stage->fd);
}

void stage_prune_empty(const char *state)
{
    SCOPED(pool_free) struct pool pool = {0};
    found_runs all = lookup_all(&pool, state, COLLECTION_STAGED);
    size_t seen = 0;
    for (size_t i = all.count; i-- > 0;) {
        const char *dir = all.items[i].dir;
        if (access(path_join(&pool, dir, STAGE_LAYERS), F_OK) == 0 || errno != ENOENT ||
            seen++ < EMPTY_STAGES_KEPT)
            continue;
        struct stage empty = {.dir = dir, .fd = open_locked(dir)};
        if (empty.fd >= 0)
            (void)stage_remove(&empty, &(struct error){0});
    }
}
