#include "launcher/modules/staging/stage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"
#include "programs/stage/protocol/list.h"

#define STAGE_FILE "stage"
#define STAGE_FORMAT "astbox stage 1"
#define STAGE_LISTS(stage, traits)                                                      \
    {                                                                                   \
        traits, &(stage)->trees, &(stage)->fixed, &(stage)->gitdirs, &(stage)->granted, \
            &(stage)->absent, &(stage)->worktree_paths, &(stage)->untracked_masks       \
    }
#define IN_MEMORY "in-memory"
#define RULED "ruled"
#define HOME "home="
#define SINCE "since="
#define SEARCH_DIR "path="
#define LINK_TARGET "target="
#define LAST "last"
#define OLD_LAYERS "layers.old"
#define NEXT_CHANGES "changes.next"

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
    stage->started_ns = stage->since_ns = label->started_ns;
}

int stage_describe(const struct stage *stage)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings traits = {0};
    if (stage->in_memory)
        list_add(&pool, traits, IN_MEMORY);
    if (stage->is_ruled)
        list_add(&pool, traits, RULED);
    if (stage->home)
        list_add(&pool, traits, pool_format(&pool, HOME "%s", stage->home));
    if (stage->since_ns != stage->started_ns)
        list_add(&pool, traits, pool_format(&pool, SINCE "%jd", (intmax_t)stage->since_ns));
    list_each(dir, stage->search_path)
        list_add(&pool, traits, pool_format(&pool, SEARCH_DIR "%s", *dir));
    list_each(target, stage->link_targets)
        list_add(&pool, traits, pool_format(&pool, LINK_TARGET "%s", *target));
    const strings *const lists[] = STAGE_LISTS(stage, &traits);
    return fields_write(stage->fd, STAGE_FILE, STAGE_FORMAT, lists, COUNT(lists));
}

static int read_description(struct stage *stage, struct error *err)
{
    strings traits = {0};
    strings *const lists[] = STAGE_LISTS(stage, &traits);
    if (fields_read(stage->pool, stage->fd, STAGE_FILE, STAGE_FORMAT, lists, COUNT(lists)) < 0)
        return fail(err, "%s is damaged, or is not in the format '" STAGE_FORMAT "'", stage->dir);
    stage->in_memory = strings_contain(&traits, IN_MEMORY);
    stage->is_ruled = strings_contain(&traits, RULED);
    list_each(trait, traits) {
        if (starts_with(*trait, HOME))
            stage->home = *trait + strlen(HOME);
        if (starts_with(*trait, SINCE))
            stage->since_ns = strtoll(*trait + strlen(SINCE), NULL, 10);
        if (starts_with(*trait, SEARCH_DIR))
            list_add(stage->pool, stage->search_path, *trait + strlen(SEARCH_DIR));
        if (starts_with(*trait, LINK_TARGET))
            list_add(stage->pool, stage->link_targets, *trait + strlen(LINK_TARGET));
    }
    return 0;
}

/* The label comes last, as nobody can find the stage without it. */
int stage_create(const char *state, const struct run_label *label, struct stage *stage,
                 struct error *err)
{
    copy_label(stage, label);
    stage->dir = collection_dir(stage->pool, state, COLLECTION_STAGED, stage->id);
    if (state_make_dirs(stage->dir) < 0 || (stage->fd = open_locked(stage->dir)) < 0 ||
        clear_inheritance(stage->fd) < 0 || mkdirat(stage->fd, STAGE_LAYERS, 0700) < 0 ||
        stage_describe(stage) < 0 || label_write(stage->fd, label) < 0)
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

/* A run holds the lock on the directory alone, and any other user takes the label's first. */
static int open_stage(struct pool *pool, const char *state, const char *word, bool may_be_running,
                      struct stage *stage, struct error *err)
{
    struct found_run found;
    if (resolve_last(pool, state, &word, err) < 0 ||
        lookup_run(pool, state, COLLECTION_STAGED, word, &found, err) < 0)
        return -1;
    const char *id = found.label.id;
    SCOPED_FD dir = open(found.dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    SCOPED_FD label = dir < 0 ? -1 : openat(dir, LABEL_FILE, O_RDWR | O_CLOEXEC);
    if (label < 0 || flock(label, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? fail(err, "run %s is in use by another astbox; try again when that has ended",
                          id)
                   : fail_errno(err, "cannot open %s", found.dir);
    bool is_running = flock(dir, LOCK_EX | LOCK_NB) < 0;
    if (is_running && errno != EWOULDBLOCK)
        return fail_errno(err, "cannot open %s", found.dir);
    if (is_running && !may_be_running)
        return fail(err, "run %s is still running; try again when that has ended", id);
    *stage = (struct stage){pool, .dir = found.dir, .fd = fd_take(&dir), .label = fd_take(&label),
                            .is_running = is_running};
    copy_label(stage, &found.label);
    return read_description(stage, err);
}

int stage_open(struct pool *pool, const char *state, const char *word, struct stage *stage,
               struct error *err)
{
    return open_stage(pool, state, word, false, stage, err);
}

int stage_open_to_look(struct pool *pool, const char *state, const char *word, struct stage *stage,
                       struct error *err)
{
    return open_stage(pool, state, word, true, stage, err);
}

void stage_remove_entry(int dir, const char *name)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return;
    (void)!fchmodat(dir, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    SCOPED_FD inner = fd_open_beneath(dir, name, O_RDONLY | O_DIRECTORY);
    if (inner >= 0)
        tree_empty(inner);
    (void)unlinkat(dir, name, AT_REMOVEDIR);
}

int stage_make_empty_dir(const struct stage *stage, const char *name)
{
    stage_remove_entry(stage->fd, name);
    return mkdirat(stage->fd, name, 0700) < 0
               ? -1
               : fd_open_beneath(stage->fd, name, O_RDONLY | O_DIRECTORY);
}

int stage_store_changes(const struct stage *stage, const change_list *changes, struct error *err)
{
    if (changes_store(stage, STAGE_CHANGES_FILE, changes, err) < 0)
        return -1;
    (void)unlinkat(stage->fd, STAGE_EARLIER_FILE, 0);
    if (changes->count == 0) {
        stage_remove_entry(stage->fd, STAGE_LAYERS);
        stage_remove_entry(stage->fd, STAGE_BASES);
    }
    return 0;
}

/* NFS can exchange nothing. */
static int replace_layers(int dir)
{
    if (renameat(dir, STAGE_SAVING, dir, STAGE_LAYERS) == 0 ||
        renameat2(dir, STAGE_SAVING, dir, STAGE_LAYERS, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL || renameat(dir, STAGE_LAYERS, dir, OLD_LAYERS) < 0 ||
        renameat(dir, STAGE_SAVING, dir, STAGE_LAYERS) < 0)
        return -1;
    stage_remove_entry(dir, OLD_LAYERS);
    return 0;
}

/* All that needs room on the disk comes before the exchange. */
int stage_take_saved(const struct stage *stage, const change_list *changes, struct error *err)
{
    int fd = stage->fd;
    int result = changes_store(stage, NEXT_CHANGES, changes, err);
    if (result == 0 &&
        (replace_layers(fd) < 0 || renameat(fd, NEXT_CHANGES, fd, STAGE_CHANGES_FILE) < 0))
        result = fail_errno(err, "cannot write in %s", stage->dir);
    if (result == 0)
        (void)unlinkat(fd, STAGE_EARLIER_FILE, 0);
    stage_remove_entry(fd, STAGE_SAVING);
    return result;
}

bool stage_lost_a_run(const struct stage *stage)
{
    return stage->in_memory && !stage->is_running &&
           faccessat(stage->fd, STAGE_EARLIER_FILE, F_OK, 0) == 0;
}

void stage_end_review(struct stage *stage)
{
    if (stage->label < 0)
        return;
    stage_remove_entry(stage->fd, STAGE_MERGED);
    stage_remove_entry(stage->fd, STAGE_PREVIEW);
    fd_close(&stage->label);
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
    stage_end_review(stage);
    fd_close(&stage->fd);
}

/* A few links name the empty stages, so that no other stage need be looked at. */
static const char *oldest_slot(struct pool *pool, const char *state)
{
    const char *oldest = NULL;
    int64_t oldest_ns = INT64_MAX;
    for (int i = 0; i < EMPTY_STAGES_KEPT; i++) {
        const char *slot =
            collection_dir(pool, state, COLLECTION_STAGED, pool_format(pool, "empty-%d", i));
        struct stat status;
        if (lstat(slot, &status) < 0)
            return slot;
        if (timespec_ns(status.st_mtim) < oldest_ns) {
            oldest = slot;
            oldest_ns = timespec_ns(status.st_mtim);
        }
    }
    return oldest;
}

void stage_retire_empty(const char *state, const struct stage *stage)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *slot = oldest_slot(&pool, state);
    char id[NAME_MAX + 1] = "";
    if (readlink(slot, id, sizeof id - 1) > 0 && unlink(slot) == 0) {
        struct stage empty = STAGE_UNSET;
        empty.dir = collection_dir(&pool, state, COLLECTION_STAGED, id);
        empty.fd = open_locked(empty.dir);
        if (empty.fd >= 0 && faccessat(empty.fd, STAGE_LAYERS, F_OK, 0) < 0 && errno == ENOENT)
            (void)stage_remove(&empty, &(struct error){0});
        stage_close(&empty);
    }
    /* Runs that end together may choose one slot. */
    for (int i = 0; i < EMPTY_STAGES_KEPT && symlink(stage->id, slot) < 0 && errno == EEXIST; i++)
        slot = oldest_slot(&pool, state);
}
