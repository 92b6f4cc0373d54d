#include "launcher/modules/staging/helpers.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/helper.h"
#include "common/path.h"
#include "launcher/core/patch.h"

static int override_modes(void *data, int channel)
{
    (void)data;
    (void)channel;
    return files_override_modes();
}

/* Each helper can read the stage and its trees, besides what REQUEST already grants. */
static int start(struct helper_request request, struct helper *helper, struct error *err)
{
    const struct stage_request *job = request.data;
    const struct stage *stage = job->stage;
    list_add(stage->pool, request.access.readable, stage->dir);
    list_each(tree, stage->trees)
        list_add(stage->pool, request.access.readable, *tree);
    const int keep[] = {stage->fd, job->memory};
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

static int receive(struct pool *pool, struct helper *helper, size_t limit, int64_t deadline_ms,
                   struct stage_reply *reply, struct error *err)
{
    SCOPED_CODEC decoder = {.pool = pool};
    *reply = (struct stage_reply){0};
    if (codec_receive_until(&decoder, helper->channel, limit, NULL, deadline_ms) < 0)
        return errno == EPIPE ? helper_explain(helper, helper_kill(helper), err)
                              : fail_errno(err, "no answer from %s", helper->name);
    stage_transfer_reply(&decoder, reply);
    if (!codec_is_complete(&decoder) || (!reply->text && reply->kind < STAGE_CHANGES))
        return fail_malformed(helper, err);
    return reply->kind == STAGE_FAILURE ? fail(err, "%s", reply->text) : 0;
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

static int ask_for_changes(struct helper_request request, int64_t deadline_ms, change_list *changes,
                           struct error *err)
{
    const struct stage *stage = ((const struct stage_request *)request.data)->stage;
    struct helper helper;
    struct stage_reply reply;
    if (start(request, &helper, err) < 0)
        return -1;
    int result = receive(stage->pool, &helper, STAGE_MAX_REPLY_BYTES, deadline_ms, &reply, err);
    (void)helper_kill(&helper);
    if (result < 0)
        return -1;
    if (reply.kind != STAGE_CHANGES || !are_in_trees(stage, &reply.changes))
        return fail_malformed(&helper, err);
    *changes = reply.changes;
    return 0;
}

int stage_seal(const struct stage *stage, int memory, int64_t deadline_ms, change_list *changes,
               struct error *err)
{
    struct pool *pool = stage->pool;
    struct stage_request job = {stage, .memory = memory};
    struct helper_request request = {"astbox-seal", CONFINE_INSPECT, .main = stage_seal_main,
                                     .data = &job};
    if (memory >= 0) {
        request.confinement = CONFINE_COPY;
        list_add(pool, request.access.readable, pool_format(pool, "/proc/self/fd/%d", memory));
        list_add(pool, request.access.writable, path_join(pool, stage->dir, STAGE_LAYERS));
    }
    if (ask_for_changes(request, deadline_ms, changes, err) < 0)
        return -1;
    return stage_store_changes(stage, changes, err);
}

/* Whatever the helper says, no path that was masked, read-only or protected is let through. */
static bool holds_are_valid(const struct stage_request *job, const change_list *changes)
{
    list_each(change, *changes) {
        const char *why = NULL;
        if ((change->hold && !change->why_held) ||
            (change->progress != PROGRESS_LANDED &&
             change->hold < change_hold_by_name(job->stage, change, job->lands_protected, &why)))
            return false;
    }
    return true;
}

int stage_review(const struct stage *stage, bool lands_protected, change_list *changes,
                 struct error *err)
{
    bool is_unsealed = faccessat(stage->fd, STAGE_CHANGES_FILE, F_OK, 0) < 0 && errno == ENOENT;
    if (is_unsealed && stage->in_memory)
        return fail(err,
                    "the changes of run %s were in memory, under a disk cap, and were lost "
                    "before they could be saved; 'astbox discard %s' forgets the run",
                    stage->id, stage->id);
    if (is_unsealed && stage_seal(stage, -1, 0, changes, err) < 0)
        return -1;
    struct stage_request job = {stage, -1, .lands_protected = lands_protected};
    struct helper_request request = {"astbox-review", CONFINE_INSPECT, .main = stage_review_main,
                                     .data = &job};
    if (ask_for_changes(request, 0, changes, err) < 0)
        return -1;
    return holds_are_valid(&job, changes)
               ? 0
               : fail(err, "%s let through a change that must be held back", request.name);
}

struct reviewed {
    const struct stage *stage;
    const change_list *changes;
};

static const char *name_in_patch(const void *data, size_t index)
{
    const struct reviewed *reviewed = data;
    const struct change *change = &reviewed->changes->items[index];
    if (change->hold >= HOLD_BARRED || change->progress == PROGRESS_LANDED)
        return NULL;
    return patch_name(reviewed->stage->workspace, change->path, change->after);
}

static const char *read_for_patch(const void *data, size_t index, struct patch_file *file)
{
    const struct reviewed *reviewed = data;
    const struct change *change = &reviewed->changes->items[index];
    SCOPED_PLACE host = PLACE_UNSET;
    SCOPED_PLACE staged = PLACE_UNSET;
    struct stat now;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || place_stat(host, &now) < 0 ||
        change_open_staged(reviewed->stage, change, &staged) < 0)
        return strerror(errno);
    file->before.mode = S_ISREG(now.st_mode) || S_ISLNK(now.st_mode) ? now.st_mode : 0;
    file->after.mode = change_has_content(change) ? change->after : 0;
    file->needs_review = change->hold == HOLD_PROTECTED;
    if ((file->before.mode && place_read(host, PATCH_MAX_FILE_BYTES, &file->before.content) < 0) ||
        (file->after.mode && place_read(staged, PATCH_MAX_FILE_BYTES, &file->after.content) < 0))
        return strerror(errno);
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
