/* The layers are made anew from the list of changes. The old ones may lack the deletions, as they
 * were saved from memory; may hold what has been applied since; and may hold copies of files that
 * the run never changed, which would hide what the host has done to those. */
#include "launcher/modules/staging/resume.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/staging/helpers.h"
#include "programs/stage/protocol/bases.h"
#include "programs/stage/protocol/list.h"

struct rebuild {
    const struct stage *stage;
    change_list changes;
    int layers; /* the new ones */
};

/* A directory that the run did not change is as the host has it. */
static int make_dir(const struct rebuild *rebuild, size_t tree, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *in_layers = layer_path(&pool, rebuild->stage, tree, path);
    const struct change *change = changes_find(&rebuild->changes, path);
    struct stat status = {.st_mode = S_IRWXU};
    SCOPED_FD made = fd_open_beneath(rebuild->layers, in_layers, O_PATH | O_DIRECTORY);
    if (made >= 0)
        return 0;
    if (change)
        status.st_mode = change->staged;
    else
        (void)stat(path, &status);
    bool is_top = streq(path, rebuild->stage->trees.items[tree]);
    SCOPED_PLACE place = PLACE_UNSET;
    if ((is_top ? mkdirat(rebuild->layers, path_parent(&pool, in_layers), S_IRWXU)
                : make_dir(rebuild, tree, path_parent(&pool, path))) < 0 ||
        place_open(rebuild->layers, in_layers, &place) < 0)
        return -1;
    return mkdirat(place.dir, place.name, status.st_mode & STAGE_MODE_BITS);
}

static bool is_hidden(const struct rebuild *rebuild, const struct change *change)
{
    const struct change *parent = changes_parent(&rebuild->changes, change);
    return parent && !S_ISDIR(parent->staged);
}

/* A file is linked, so that the old layers are whole until the new ones take their place. */
static int add_change(const struct rebuild *rebuild, const struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_PLACE from = PLACE_UNSET;
    SCOPED_PLACE to = PLACE_UNSET;
    if (S_ISDIR(change->staged))
        return make_dir(rebuild, change->tree, change->path);
    if (is_hidden(rebuild, change))
        return 0;
    if (make_dir(rebuild, change->tree, path_parent(&pool, change->path)) < 0 ||
        place_open(rebuild->layers, layer_path(&pool, rebuild->stage, change->tree, change->path),
                   &to) < 0)
        return -1;
    if (!change->staged)
        return mknodat(to.dir, to.name, S_IFCHR, 0); /* a whiteout */
    if (change_open_staged(rebuild->stage, change, &from) < 0 ||
        linkat(from.dir, from.name, to.dir, to.name, 0) < 0)
        return -1;
    if (S_ISLNK(change->staged))
        return 0;
    SCOPED_FD file = fd_open_beneath(to.dir, to.name, O_RDONLY | O_NONBLOCK);
    return file < 0 ? -1 : fchmod(file, change->staged & STAGE_MODE_BITS);
}

/* Like `apply`, it reads no staged content, and only does as the checked list says. It is a process
 * of its own for the sake of files_override_modes. */
static int rebuild_main(void *data, int channel)
{
    (void)channel;
    const struct rebuild *rebuild = data;
    (void)umask(0);
    if (files_override_modes() < 0)
        helper_give_up();
    list_each(change, rebuild->changes) {
        if (add_change(rebuild, change) < 0)
            helper_give_up();
    }
    return 0;
}

static int rebuild_layers(const struct stage *stage, const change_list *changes, struct error *err)
{
    SCOPED_FD layers = stage_make_empty_dir(stage, STAGE_SAVING);
    if (layers < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);
    const int keep[] = {stage->fd, layers};
    struct helper_request request = {
        "astbox-continue",     CONFINE_NONE,
        .main = rebuild_main,  .data = &(struct rebuild){stage, *changes, layers},
        .keep = keep,          .keep_count = COUNT(keep),
        .has_no_channel = true};
    struct helper helper;
    if (helper_start(&request, &helper, err) < 0)
        return -1;
    int status = helper_wait(&helper);
    return status == 0 ? stage_take_saved(stage, changes, err)
                       : helper_explain(&helper, status, err);
}

static int check_trees(const struct stage *stage, const struct stage *next, struct error *err)
{
    for (size_t i = 0; i < stage->trees.count || i < next->trees.count; i++) {
        const char *was = i < stage->trees.count ? stage->trees.items[i] : NULL;
        const char *now = i < next->trees.count ? next->trees.items[i] : NULL;
        if (was && now && streq(was, now))
            continue;
        bool is_missing = was && !strings_contain(&next->trees, was);
        return fail_input(err,
                          "it %s %s, and this run would%s; give the same workspace, --write grants "
                          "and --home",
                          is_missing ? "staged" : "did not stage", is_missing || !now ? was : now,
                          is_missing ? " not" : "");
    }
    return 0;
}

static void add_all(struct pool *pool, strings *list, const strings *more)
{
    list_each(item, *more)
        strings_add_once(pool, list, *item);
}

/* What either run guarded stays guarded. */
static void join(struct stage *stage, const struct stage *next)
{
    struct pool *pool = stage->pool;
    stage->since_ns = next->since_ns;
    stage->in_memory = next->in_memory;
    stage->is_ruled |= next->is_ruled;
    add_all(pool, &stage->fixed, &next->fixed);
    add_all(pool, &stage->gitdirs, &next->gitdirs);
    add_all(pool, &stage->absent, &next->absent);
    add_all(pool, &stage->worktree_paths, &next->worktree_paths);
    add_all(pool, &stage->link_targets, &next->link_targets);
    list_each(dir, next->search_path) /* each time, as the order counts */
        list_add(pool, stage->search_path, *dir);
    list_each(field, next->untracked_masks)
        list_add(pool, stage->untracked_masks, *field);
    strings granted = {0};
    list_each(path, stage->granted) {
        if (strings_contain(&next->granted, *path))
            list_add(pool, granted, *path);
    }
    stage->granted = granted;
}

int stage_resume(struct stage *stage, const struct stage *next, struct error *err)
{
    change_list reviewed;
    if (changes_are_half_applied(stage))
        return fail(err, "an apply of it was cut short; run 'astbox apply %s' again", stage->id);
    if (check_trees(stage, next, err) < 0 ||
        stage_review(stage, &(struct review_options){.is_to_continue = true}, &reviewed, err) < 0)
        return -1;
    change_list kept = {0};
    list_each(change, reviewed) {
        bool is_special = change->staged && !S_ISDIR(change->staged) && !S_ISREG(change->staged) &&
                          !S_ISLNK(change->staged);
        if (!change->is_derived && change->progress != PROGRESS_LANDED && !is_special)
            list_add(stage->pool, kept, *change);
    }
    if (rebuild_layers(stage, &kept, err) < 0)
        return -1;
    bases_prune(stage, &kept);
    join(stage, next);
    /* Under a disk cap, the stage stays as it is until the new changes have been saved. */
    if (stage_describe(stage) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);
    if (changes_store(stage, STAGE_EARLIER_FILE, &kept, err) < 0)
        return -1;
    if (!stage->in_memory && unlinkat(stage->fd, STAGE_CHANGES_FILE, 0) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);
    stage_end_review(stage);
    return 0;
}
