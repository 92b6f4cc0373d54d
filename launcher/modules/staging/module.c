/* A stage during its run. */
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/inotify.h"
#include "common/path.h"
#include "launcher/modules/git/git.h"
#include "launcher/modules/staging/check.h"
#include "launcher/modules/staging/guards.h"
#include "launcher/modules/staging/helpers.h"
#include "launcher/modules/staging/live.h"
#include "launcher/modules/staging/report.h"
#include "launcher/modules/staging/resume.h"
#include "launcher/modules/staging/staging.h"

enum {
    SEAL_SECONDS = 600,      /* a stage on disk that takes longer is sealed by `astbox diff` */
    SAVE_SECONDS = 6 * 3600, /* one in memory is lost, so allow for many GiB and a slow disk */
};

struct staging {
    struct setting continues; /* the run whose stage this one goes on with */
    struct stage stage;
    int memory;   /* the directory of layers, if that is in the scratch space; or -1 */
    int listener; /* for those who would look at that */
    struct watch callers;
    struct helper bases;
    int inotify; /* that helper's */
    bool is_resumed;
    bool has_begun; /* the command was started */
    bool is_sealed;
    struct change_counts counts;
};

static const struct key keys[] = {
    {NULL, "--continue", .argument = "RUN", "go on from the changes that RUN staged, at L3:4",
     KEY_TEXT, .offset = offsetof(struct staging, continues)},
    {0},
};

static int staging_require(void *self, struct context *context, struct error *err)
{
    const struct staging *staging = self;
    if (!staging->continues.value)
        return 0;
    if (context->is_drill)
        return fail_input(err, "a drill cannot --continue a run");
    return plan_raise(context, LAYER_FILESYSTEM, MAX_STRENGTH, "--continue", err);
}

static int staging_adjust(void *self, struct context *context, struct error *err)
{
    struct staging *staging = self;
    if (!staging->continues.value)
        return 0;
    if (!context->spec.is_staged)
        return fail_input(err, "--continue needs L3:4");
    return stage_open(context->pool, context->view.state, staging->continues.value, &staging->stage,
                      err);
}

const char *staging_continued_layer(const struct context *context, const char *tree)
{
    const struct stage *stage =
        &((struct staging *)context_module(context, &staging_module))->stage;
    size_t number = stage_tree_of(stage, tree);
    if (number == SIZE_MAX)
        return NULL;
    return path_join(context->pool, stage->dir, stage_path(context->pool, stage, number, tree));
}

static int staging_check(void *self, struct context *context, struct error *err)
{
    (void)self;
    return staging_check_layers(context, err);
}

static void describe(struct stage *stage, const struct context *context)
{
    struct pool *pool = stage->pool;
    const struct prerun_state *prerun = &context->view.prerun;
    stage->in_memory = context->spec.limits.scratch_bytes > 0;
    stage->is_ruled = context->spec.writes.is_ruled;
    list_each(mount, context->spec.mounts) {
        if (mount->is_staged && mount->source)
            stage->home = mount->source;
        if (mount->is_staged)
            list_add(pool, stage->trees, mount->source ? mount->source : mount->path);
        else if (path_within_any(mount->path, &stage->trees))
            list_add(pool, stage->fixed, mount->path);
    }
    stage_find_guards(stage, context);

    stage->gitdirs = prerun->gitdirs;
    stage->absent = prerun->absent;
    stage->worktree_paths = prerun->worktree_paths;
    list_each(entry, prerun->trusted) {
        if (**entry == '/')
            list_add(pool, stage->granted, *entry);
    }
    list_each(mask, *git_untracked_masks(context)) {
        list_add(pool, stage->untracked_masks, mask->gitdir);
        list_add(pool, stage->untracked_masks, mask->relative);
        list_add(pool, stage->untracked_masks, pool_format(pool, "%zu", mask->hash_size));
    }
}

static int open_stage(struct staging *staging, struct context *context, struct error *err)
{
    struct stage *stage = &staging->stage;
    struct stage next = STAGE_UNSET;
    next.pool = context->pool;
    next.since_ns = context->label.started_ns;
    describe(&next, context);
    if (!staging->continues.value) {
        *stage = next;
        return stage_create(context->view.state, &context->label, stage, err);
    }
    if (stage_resume(stage, &next, err) < 0)
        return fail_within(err, "run %s cannot be continued", stage->id);
    staging->is_resumed = true;
    return 0;
}

static int staging_prepare(void *self, struct context *context, struct error *err)
{
    struct staging *staging = self;
    const struct stage *stage = &staging->stage;
    if (!context->spec.is_staged)
        return 0;
    if (open_stage(staging, context, err) < 0)
        return -1;
    if (stage->in_memory && !staging->is_resumed)
        return 0;
    struct mount *store = &context->spec.stage_store;
    *store = (struct mount){path_join(stage->pool, stage->dir, STAGE_LAYERS), MOUNT_BIND,
                            "for the staged changes", .writable = true};
    if (lstat(store->path, &store->status) < 0)
        return fail_errno(err, "L3: cannot inspect %s", store->path);
    return 0;
}

/* The layers are taken now, so that they outlive an init that is killed. */
static int staging_prove(void *self, struct context *context, struct error *err)
{
    struct staging *staging = self;
    const struct stage *stage = &staging->stage;
    if (stage->in_memory &&
        (staging->memory = sandbox_call(context->sandbox, take_output, OUTPUT_STAGE)) < 0)
        return fail_errno(err, "L3: cannot receive the directory of the staged changes from init");
    if (stage->fd < 0 || context->is_drill || (!context->command && !context->spec.is_session))
        return 0;
    if (stage->in_memory && (staging->listener = live_listen(stage)) < 0)
        return fail_errno(err, "L3: cannot listen in %s", stage->dir);
    staging->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK); /* the helper can do without */
    if (stage_watch(stage, staging->memory, staging->inotify, &staging->bases, err) < 0)
        return fail_within(err, "L3: cannot save what a merge would need");
    return 0;
}

/* The staged tree that holds the workspace or, if that is read-only, another that is not git's.
 * Returns SIZE_MAX if there is none. */
static size_t main_tree(const struct stage *stage)
{
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < stage->trees.count; i++) {
        if (path_within(stage->workspace, stage->trees.items[i]))
            return i;
        if (!path_within_any(stage->trees.items[i], &stage->gitdirs) && !stage_is_home(stage, i))
            found = i;
    }
    return found;
}

bool staging_would_bar(const struct context *context, const char *relative)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct stage *stage =
        &((struct staging *)context_module(context, &staging_module))->stage;
    size_t tree = main_tree(stage);
    if (tree == SIZE_MAX)
        return true;
    const char *workspace = stage->workspace;
    const char *top = stage->trees.items[tree];
    const char *path = path_join(&pool, path_within(workspace, top) ? workspace : top, relative);
    struct change change = {path, tree, .after = S_IFREG | 0600};
    return change_hold_by_name(stage, &change, &(struct selection){.lands_protected = true},
                               &(const char *){0}) == HOLD_BARRED;
}

/* File times come from a coarse clock, which lags by up to a tick. Once it has passed the run's
 * start, a file's time tells whether the host changed it before the run or during it. */
static void await_tick(int64_t started_ns)
{
    enum {
        STEP_NS = 250 * 1000,
        MAX_STEPS = 100 /* the clock may have been set back */
    };
    for (int step = 0; step < MAX_STEPS && clock_ns(CLOCK_REALTIME_COARSE) < started_ns; step++)
        (void)nanosleep(&(struct timespec){.tv_nsec = STEP_NS}, NULL);
}

static void lend_layers(void *self, uint32_t events)
{
    (void)events;
    const struct staging *staging = self;
    live_lend(staging->listener, staging->memory);
}

/* A drill must not become the run that `last` means. */
static void staging_start(void *self, struct context *context)
{
    struct staging *staging = self;
    if (staging->stage.fd < 0 || context->is_drill)
        return;
    staging->has_begun = true;
    stage_mark_last(&staging->stage);
    await_tick(staging->stage.since_ns);
    staging->callers = (struct watch){.handle = lend_layers, .data = staging};
    if (staging->listener >= 0)
        loop_watch(context->loop, &staging->callers, staging->listener, EPOLLIN);
}

static void stop_watching(struct staging *staging, struct context *context)
{
    (void)helper_kill(&staging->bases);
    inotify_close(&staging->inotify);
    if (staging->listener >= 0) {
        live_remove(&staging->stage);
        loop_close_fd(context->loop, &staging->callers, &staging->listener);
    }
}

static int seal(struct staging *staging, struct error *err)
{
    SCOPED_FD memory = fd_take(&staging->memory);
    change_list changes;
    int64_t deadline_ms =
        clock_ms(CLOCK_MONOTONIC) + (memory >= 0 ? SAVE_SECONDS : SEAL_SECONDS) * 1000L;
    if (stage_seal(&staging->stage, memory, deadline_ms, &changes, err) < 0)
        return -1;
    staging->counts = changes_count(&changes);
    return 0;
}

static size_t total(const struct change_counts *counts)
{
    return counts->added + counts->modified + counts->deleted;
}

static void staging_finish(void *self, struct context *context)
{
    struct staging *staging = self;
    if (!staging->has_begun)
        return;
    struct error err;
    stop_watching(staging, context);
    staging->is_sealed = seal(staging, &err) == 0;
    if (!staging->is_sealed)
        context_say(context, "the staged changes of run %s %s: %s", staging->stage.id,
                    staging->stage.in_memory ? "are lost" : "are kept, but cannot be listed",
                    err.text);
    else if (total(&staging->counts) == 0)
        stage_retire_empty(context->view.state, &staging->stage);
    if (!staging->is_sealed && staging->stage.in_memory)
        context_fail_after_run(context);
}

/* The closing line comes once the stage is unlocked, so that `diff` can follow at once. */
static void staging_release(void *self, struct context *context)
{
    struct staging *staging = self;
    stop_watching(staging, context);
    if (staging->stage.fd >= 0 && !staging->has_begun && !staging->continues.value)
        (void)stage_remove(&staging->stage, &(struct error){0});
    if (staging->is_resumed && !staging->has_begun && staging->stage.in_memory)
        (void)unlinkat(staging->stage.fd, STAGE_EARLIER_FILE, 0); /* nothing was lost */
    stage_close(&staging->stage);
    fd_close(&staging->memory);
    size_t count = total(&staging->counts);
    if (count > 0 && !context->is_quiet)
        context_say(context,
                    "staged %zu change%s; 'astbox diff %s' to review, then 'apply' or 'discard'",
                    count, count == 1 ? "" : "s", staging->stage.id);
}

static void staging_report(const void *self, const struct context *context,
                           const struct report *report)
{
    const struct staging *staging = self;
    (void)context;
    if (!report->is_plan)
        json_put(report->top, "staged",
                 staging->has_begun ? report_of_stage(&staging->stage,
                                                      staging->is_sealed ? &staging->counts : NULL)
                                    : json_null());
}

const struct module staging_module = {
    .name = "staging",
    .size = sizeof(struct staging),
    .initial =
        &(const struct staging){
            .stage = STAGE_UNSET, .memory = -1, .listener = -1, .bases.channel = -1, .inotify = -1},
    .keys = keys,
    .require = staging_require,
    .adjust = staging_adjust,
    .check = staging_check,
    .prepare = staging_prepare,
    .prove = staging_prove,
    .start = staging_start,
    .finish = staging_finish,
    .release = staging_release,
    .report = staging_report,
};
