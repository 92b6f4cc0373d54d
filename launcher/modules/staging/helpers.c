#include "launcher/modules/staging/helpers.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/core/find_git.h"
#include "launcher/core/patch.h"
#include "launcher/modules/staging/live.h"

enum {
    WATCH_SECONDS = 120, /* for astbox-bases to be ready */
    NEEDS_TO_MERGE = 1,
};

static int override_modes(void *data, int channel)
{
    (void)data;
    (void)channel;
    return files_override_modes();
}

/* Each helper can read the stage, its trees and their repositories, besides what REQUEST already
 * grants. */
static int start(struct helper_request request, struct helper *helper, struct error *err)
{
    const struct stage_request *job = request.data;
    const struct stage *stage = job->stage;
    list_add(stage->pool, request.access.readable, stage->dir);
    list_each(tree, stage->trees)
        list_add(stage->pool, request.access.readable, *tree);
    list_each(gitdir, stage->gitdirs) {
        if (!path_within_any(*gitdir, &stage->trees))
            list_add(stage->pool, request.access.readable, *gitdir);
    }
    if (job->memory >= 0)
        list_add(stage->pool, request.access.readable,
                 pool_format(stage->pool, "/proc/self/fd/%d", job->memory));
    const int keep[] = {stage->fd, job->memory, job->inotify};
    request.keep = keep;
    request.keep_count = COUNT(keep);
    request.setup = override_modes;
    request.has_stream = true;
    return helper_start(&request, helper, err);
}

static int fail_malformed(const struct helper *helper, struct error *err)
{
    return fail(err, "%s sent a reply that is not valid", helper->name);
}

static int receive(struct helper *helper, struct codec *decoder, int64_t deadline_ms,
                   struct error *err)
{
    if (codec_receive_until(decoder, helper->channel, STAGE_MAX_RECORD_BYTES, NULL, deadline_ms) ==
        0)
        return 0;
    return errno == EPIPE ? helper_explain(helper, helper_kill(helper), err)
                          : fail_errno(err, "no answer from %s", helper->name);
}

/* In order, and each within its tree. A tree itself stays a directory. */
static bool are_in_trees(const struct stage *stage, const change_list *changes)
{
    list_each(change, *changes) {
        if (change->tree >= stage->trees.count ||
            !path_within(change->path, stage->trees.items[change->tree]) ||
            (streq(change->path, stage->trees.items[change->tree]) && !S_ISDIR(change->after)) ||
            (change > changes->items && strcmp(change[-1].path, change->path) > 0))
            return false;
    }
    return true;
}

/* Returns 0, -1 or NEEDS_TO_MERGE. */
static int receive_changes(const struct stage *stage, struct helper *helper, int64_t deadline_ms,
                           change_list *changes, struct error *err)
{
    SCOPED_CODEC decoder = {.pool = stage->pool};
    struct stage_reply reply = {0};
    if (receive(helper, &decoder, deadline_ms, err) < 0)
        return -1;
    stage_transfer_reply(&decoder, &reply);
    if (!codec_is_complete(&decoder) || (!reply.text && reply.kind == STAGE_FAILURE))
        return fail_malformed(helper, err);
    if (reply.kind != STAGE_CHANGES)
        return reply.kind == STAGE_FAILURE ? fail(err, "%s", reply.text) : NEEDS_TO_MERGE;
    change_list all = {pool_alloc(stage->pool, reply.count * sizeof *all.items), reply.count};
    for (size_t first = 0; first < all.count; first += STAGE_BATCH) {
        if (receive(helper, &decoder, deadline_ms, err) < 0)
            return -1;
        stage_transfer_batch(&decoder, &all, first);
        if (!codec_is_complete(&decoder))
            return fail_malformed(helper, err);
    }
    if (!are_in_trees(stage, &all))
        return fail_malformed(helper, err);
    *changes = all;
    return 0;
}

static int ask_for_changes(struct helper_request request, int64_t deadline_ms, change_list *changes,
                           struct error *err)
{
    const struct stage_request *job = request.data;
    struct helper helper;
    if (start(request, &helper, err) < 0)
        return -1;
    int result = receive_changes(job->stage, &helper, deadline_ms, changes, err);
    (void)helper_kill(&helper);
    bool may_ask = request.main == stage_review_main && !job->can_merge;
    return result == NEEDS_TO_MERGE && !may_ask ? fail_malformed(&helper, err) : result;
}

/* Without room for bases, nothing merges, but nothing is lost either. */
static void allow_bases(const struct stage *stage, struct helper_request *request)
{
    (void)mkdirat(stage->fd, STAGE_BASES, 0700);
    list_add(stage->pool, request->access.writable,
             path_join(stage->pool, stage->dir, STAGE_BASES));
}

int stage_watch(const struct stage *stage, int memory, int inotify, struct helper *helper,
                struct error *err)
{
    struct stage_request job = {stage, memory, .inotify = inotify};
    struct helper_request request = {"astbox-bases", CONFINE_BUILD, .main = stage_bases_main,
                                     .data = &job};
    allow_bases(stage, &request);
    if (start(request, helper, err) < 0)
        return -1;
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + WATCH_SECONDS * 1000L;
    int result = receive_changes(stage, helper, deadline_ms, &(change_list){0}, err);
    return result == NEEDS_TO_MERGE ? fail_malformed(helper, err) : result;
}

static int list_changes(const struct stage *stage, int memory, int64_t deadline_ms,
                        change_list *changes, struct error *err)
{
    struct pool *pool = stage->pool;
    struct stage_request job = {stage, memory, .inotify = -1};
    struct helper_request request = {"astbox-seal", memory >= 0 ? CONFINE_COPY : CONFINE_BUILD,
                                     .main = stage_seal_main, .data = &job};
    if (memory >= 0) {
        const char *name = stage->is_running ? STAGE_PREVIEW : STAGE_SAVING;
        SCOPED_FD copy = stage_make_empty_dir(stage, name);
        if (copy < 0)
            return fail_errno(err, "cannot write in %s", stage->dir);
        list_add(pool, request.access.writable, path_join(pool, stage->dir, name));
    }
    allow_bases(stage, &request);
    return ask_for_changes(request, deadline_ms, changes, err);
}

int stage_seal(const struct stage *stage, int memory, int64_t deadline_ms, change_list *changes,
               struct error *err)
{
    int result = list_changes(stage, memory, deadline_ms, changes, err);
    if (result == 0 && memory >= 0 && changes->count > 0)
        return stage_take_saved(stage, changes, err);
    stage_remove_entry(stage->fd, STAGE_SAVING);
    return result < 0 ? -1 : stage_store_changes(stage, changes, err);
}

static int list_so_far(const struct stage *stage, change_list *changes, struct error *err)
{
    SCOPED_FD memory = stage->in_memory ? live_borrow(stage) : -1;
    if (stage->in_memory && memory < 0)
        return fail(err, "run %s is starting or ending; try again", stage->id);
    return list_changes(stage, memory, 0, changes, err);
}

static int seal_if_killed(const struct stage *stage, struct error *err)
{
    if (faccessat(stage->fd, STAGE_CHANGES_FILE, F_OK, 0) == 0 || errno != ENOENT)
        return 0;
    if (stage->in_memory)
        return fail(err,
                    "the changes of run %s were in memory, under a disk cap, and were lost "
                    "before they could be saved; 'astbox discard %s' forgets the run",
                    stage->id, stage->id);
    return stage_seal(stage, -1, 0, &(change_list){0}, err);
}

/* Whatever the helper says, no path that was masked, read-only or protected is let through. */
static bool review_is_valid(const struct stage_request *job, const change_list *changes)
{
    list_each(change, *changes) {
        const char *why = NULL;
        if ((change->hold && !change->why_held) ||
            (change->progress == PROGRESS_CONFLICT && !change->conflict) ||
            (change->progress == PROGRESS_PENDING &&
             change->hold < change_hold_by_name(job->stage, change, &job->options.selection, &why)))
            return false;
    }
    return true;
}

/* Without git, what would need it stays a conflict. */
static int allow_merges(struct stage_request *job, struct helper_request *request,
                        struct error *err)
{
    const struct stage *stage = job->stage;
    struct pool *pool = stage->pool;
    SCOPED_FD merged = stage_make_empty_dir(stage, STAGE_MERGED);
    if (merged < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);
    job->can_merge = true;
    job->git = request->access.program = find_git(pool, &stage->trees, &(struct error){0});
    request->confinement = CONFINE_BUILD;
    list_add(pool, request->access.writable, path_join(pool, stage->dir, STAGE_MERGED));
    return 0;
}

int stage_review(const struct stage *stage, const struct review_options *options,
                 change_list *changes, struct error *err)
{
    change_list so_far = {0};
    struct stage_request job = {stage, -1, -1, *options,
                                .listed = stage->is_running ? &so_far : NULL};
    struct helper_request request = {"astbox-review", CONFINE_INSPECT, .main = stage_review_main,
                                     .data = &job};
    (void)signal(SIGCHLD, SIG_DFL);
    if ((stage->is_running ? list_so_far(stage, &so_far, err) : seal_if_killed(stage, err)) < 0)
        return -1;
    int result = ask_for_changes(request, 0, changes, err);
    if (result == NEEDS_TO_MERGE)
        result =
            allow_merges(&job, &request, err) < 0 ? -1 : ask_for_changes(request, 0, changes, err);
    if (result < 0)
        return -1;
    return review_is_valid(&job, changes)
               ? 0
               : fail(err, "%s let through a change that must be held back", request.name);
}

struct reviewed {
    const struct stage *stage;
    const change_list *changes;
};

/* Text in conflict is shown with markers. Any other conflict is left out, since whoever applied the
 * patch would lose the host's side. */
static const char *name_in_patch(const void *data, size_t index)
{
    const struct reviewed *reviewed = data;
    const struct change *change = &reviewed->changes->items[index];
    if (change->hold >= HOLD_BARRED || !change_is_open(change) ||
        (change->conflict && !change->merged && change->reviewed.mode))
        return NULL;
    return patch_name(reviewed->stage->workspace, change->path, change->after);
}

static const char *read_for_patch(const void *data, size_t index, struct patch_file *file)
{
    const struct reviewed *reviewed = data;
    const struct change *change = &reviewed->changes->items[index];
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_PLACE host = PLACE_UNSET;
    SCOPED_PLACE staged = PLACE_UNSET;
    struct stat now;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || place_stat(host, &now) < 0 ||
        change_open_result(&pool, reviewed->stage, change, &staged) < 0)
        return strerror(errno);
    file->before.mode = S_ISREG(now.st_mode) || S_ISLNK(now.st_mode) ? now.st_mode : 0;
    file->after.mode = change_has_content(change) ? change->after : 0;
    file->needs_review = change->hold == HOLD_PROTECTED;
    if ((file->before.mode && place_read(host, PATCH_MAX_FILE_BYTES, &file->before.content) < 0) ||
        (file->after.mode && place_read(staged, PATCH_MAX_FILE_BYTES, &file->after.content) < 0)) {
        if (!reviewed->stage->is_running || (errno != ENOENT && errno != EBADF))
            return strerror(errno);
        file->before.mode = file->after.mode = 0; /* it has gone since it was listed */
    }
    return NULL;
}

int stage_write_patch(const struct stage *stage, const change_list *changes, int out,
                      void (*print)(const char *format, ...) PRINTF(1, 2), struct error *err)
{
    struct reviewed reviewed = {stage, changes};
    struct patch_job job = {{changes->count, name_in_patch, read_for_patch, &reviewed},
                            stage->dir,
                            stage->fd,
                            stage->trees,
                            override_modes};
    return patch_write(&job, out, print, err);
}
