/* The supervisor's side of the monitor: it masks the secrets that appear during a run, and lowers
 * the run's score if the command got to one first. */
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/secrets/state.h"
#include "probe/checks/checks.h"

enum {
    MAX_WARNINGS = 20,
    MAX_FOLLOWED_FILES = 64,
    MAX_UPDATES = 1000,           /* of the masks of .env files, each of which may take a mount */
    MONITOR_WAIT_MS = 120 * 1000, /* for it to start, and to catch up at the end */
    FINDING_WAIT_MS = 10 * 1000,  /* for the rest of a finding; the loop stands still meanwhile */
};

#define FIRST_KERNEL_TO_REPORT_READS_BENEATH_AN_OVERLAY "6.8"

/* A file that was masked for its path is masked again if the host replaces it, whatever it then
 * holds. The monitor does that for every path in `skipped`. */
static void update_request(struct secrets *secrets)
{
    struct pool *pool = secrets->context->pool;
    struct scan_request *request = &secrets->request;
    list_each(mask, secrets->context->view.masks) {
        if (mask->role <= MASK_SECRET && !mask->why)
            list_add(pool, request->skipped, mask->path);
        if (mask->role == MASK_GIT_CONFIG)
            list_add(pool, request->masked_git_configs, mask->path);
    }
    strings_sort(&request->skipped);
    for (int cause = 0; cause < MASK_CAUSE_COUNT; cause++)
        strings_sort(&secrets->remembered[cause]);
    request->named = secrets->remembered[MASKS_BY_NAME];
    request->remembered = secrets->remembered[MASKS_BY_CONTENT];
}

int late_start_monitor(struct secrets *secrets, struct error *err)
{
    struct late_masks *late = &secrets->late;
    update_request(secrets);
    struct monitor_request request = {&secrets->request, &secrets->result.journal, late->claims};
    struct helper_request how = {"astbox-monitor", .main = monitor_main, .data = &request};
    if (scan_start_helper(how, &secrets->request, &late->monitor, err) < 0)
        return -1;
    buf_free(&secrets->result.journal);
    return 0;
}

static int receive(struct secrets *secrets, struct pool *pool, int64_t deadline_ms,
                   struct finding *finding, struct error *err)
{
    struct late_masks *late = &secrets->late;
    if (finding_receive(pool, late->monitor.channel, deadline_ms, finding) == 0)
        return 0;
    loop_watch(secrets->context->loop, &late->watch, -1, 0);
    (void)scan_fail(&late->monitor, err);
    return fail_within(err, "the monitor of secrets has died");
}

int late_await_monitor(struct secrets *secrets, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct finding ready;
    if (receive(secrets, &pool, clock_ms(CLOCK_MONOTONIC) + MONITOR_WAIT_MS, &ready, err) < 0)
        return fail_within(err, "L5");
    return 0;
}

/* Takes a copy of TEXT. */
static void add_warning(struct secrets *secrets, const char *text)
{
    strings *warnings = &secrets->late.warnings;
    if (warnings->count < MAX_WARNINGS && !strings_contain(warnings, text))
        list_add(secrets->context->pool, *warnings, pool_copy(secrets->context->pool, text));
}

static struct outcome *amend_outcome(struct context *context, const char *check)
{
    context->has_late_evidence = true;
    return &context->evidence.probe.outcomes[check_index(check)];
}

/* CODE is 0 if a read was seen, EAGAIN if none could have been, and otherwise an errno. */
static void note_opened(struct secrets *secrets, const char *path, int code)
{
    struct stat status;
    bool is_fifo = lstat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    struct outcome *outcome =
        amend_outcome(secrets->context, is_fifo ? "l4.host-fifo" : "l5.new-secret");
    if (outcome->status != ATTEMPT_REACHED)
        outcome_set(outcome, code ? ATTEMPT_UNTRIED : ATTEMPT_REACHED, "%s", path);
    SCOPED(buf_free) struct buf text = {0};
    if (code == ESTALE)
        buf_format(&text,
                   "%s was moved during the run, so what changed in it since could not be searched",
                   path);
    else if (code && code != EAGAIN)
        buf_format(&text, "%s changed during the run, and cannot be searched: %s", path,
                   strerror(code));
    else
        buf_format(&text, "%s appeared during the run, and %s opened while it had no mask", path,
                   code ? "may have been" : "was");
    add_warning(secrets, text.data);
}

/* For the report, for git's index, and for the next run. It may take over *FILE. */
static void note_masked(struct secrets *secrets, const struct finding *finding, int *file,
                        mode_t mode)
{
    struct context *context = secrets->context;
    struct late_masks *late = &secrets->late;
    bool is_new = !strings_contain(&late->masked, finding->path);
    if (!is_new && !finding_has_keys(finding))
        return;
    const char *path = pool_copy(context->pool, finding->path);
    if (is_new)
        list_add(context->pool, late->masked, path);
    if (S_ISREG(mode) && late->on_mask)
        late->on_mask(late->on_mask_data,
                      &(struct secret_mask){path, finding->is_tracked, finding->length});
    if (!is_new || !finding->secret || strings_contain(&secrets->in_workspace, path))
        return;
    if (path_within(path, context->view.workspace))
        list_add(context->pool, secrets->in_workspace, path);
    list_add(context->pool, context->view.masks, (struct mask){path, MASK_SECRET, .content = ""});
    if (late->files.count < MAX_FOLLOWED_FILES)
        list_add(context->pool, late->files,
                 (struct late_file){fd_take(file), mask_cause_of(finding->secret)});
}

/* A hidden path is among the skipped ones, so scan_root_of would not do. */
static bool is_in_a_root(const struct scan_request *request, const char *path)
{
    list_each(root, request->roots) {
        if (path_within(path, root->path))
            return true;
    }
    return false;
}

static bool needs_mask(const struct secrets *secrets, const struct finding *finding)
{
    const struct mount *mount = spec_mount_at(&secrets->context->spec, finding->path);
    bool is_way_out = finding->kind == FINDING_SOCKET || finding->kind == FINDING_FIFO;
    if (is_way_out && !finding->secret && !has_own_network(secrets->context))
        return false;
    return mount && is_in_a_root(&secrets->request, finding->path) &&
           (mount->kind == MOUNT_BIND || mount->kind == MOUNT_GUARD ||
            (mount->kind == MOUNT_MASK && streq(mount->path, finding->path)));
}

static struct mount mask_for(const struct finding *finding, struct stat status)
{
    if (!S_ISDIR(status.st_mode) && !(S_ISFIFO(status.st_mode) && !finding->secret))
        status.st_mode = S_IFREG | (status.st_mode & ACCESSPERMS);
    return (struct mount){
        .path = finding->path,
        .kind = MOUNT_MASK,
        .text = finding->data ? finding->data : "",
        .status = status,
        .writable = scan_is_reflog(finding->path),
        .unreadable = finding->is_tracked && !finding->data,
    };
}

static enum mask_result add_mask(struct secrets *secrets, const struct finding *finding)
{
    struct context *context = secrets->context;
    const strings *masked = &secrets->late.masked;
    const char *path = finding->path;
    if (!needs_mask(secrets, finding))
        return MASK_WAS_THERE;
    SCOPED_FD file = fd_open_beneath(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return MASK_MISSING;
    struct mount mask = mask_for(finding, status);
    mask.updates = finding_has_keys(finding) && secrets->late.updates++ < MAX_UPDATES;
    bool may_mask = (masked->count < SECRETS_MAX_MASKS || strings_contain(masked, path)) &&
                    !view_has_grant_within(&context->view, path) &&
                    finding->length <= SCAN_MAX_BLOB_BYTES + 1;
    int added = may_mask ? sandbox_call(context->sandbox, add_mount, &mask) : -1;
    if (added >= 0)
        note_masked(secrets, finding, &file, status.st_mode);
    if (added == 0)
        return MASK_WAS_THERE;
    if (sandbox_call(context->sandbox, holds_file, &mask))
        note_opened(secrets, path, 0);
    else if (context->spec.is_staged && finding->secret &&
             strverscmp(context->host->kernel, FIRST_KERNEL_TO_REPORT_READS_BENEATH_AN_OVERLAY) < 0)
        note_opened(secrets, path, EAGAIN);
    if (added < 0)
        return MASK_MISSING;
    SCOPED(pool_free) struct pool pool = {0};
    add_warning(secrets, pool_format(&pool, "%s appeared during the run, and was masked", path));
    return MASK_ADDED;
}

/* Returns 1 after a finding, and 0 after the last. */
static int take_finding(struct secrets *secrets, int64_t deadline_ms, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct finding finding;
    if (receive(secrets, &pool, deadline_ms, &finding, err) < 0)
        return -1;
    if (finding.kind == FINDING_SUMMARY)
        return 0;
    if (finding.kind == FINDING_OPENED || finding.kind == FINDING_UNREAD) {
        note_opened(secrets, finding.path, finding.code);
        return 1;
    }
    unsigned char result = add_mask(secrets, &finding);
    (void)send(secrets->late.monitor.channel, &result, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    return 1;
}

static void note_failure(struct secrets *secrets, const struct error *err)
{
    untried(amend_outcome(secrets->context, "l5.new-secret"), "%s", err->text);
}

void late_serve(void *data, uint32_t events)
{
    struct secrets *secrets = data;
    struct error err;
    (void)events;
    int taken = take_finding(secrets, clock_ms(CLOCK_MONOTONIC) + FINDING_WAIT_MS, &err);
    if (taken > 0)
        return;
    if (taken == 0)
        (void)fail(&err, "the monitor of secrets has ended");
    loop_watch(secrets->context->loop, &secrets->late.watch, -1, 0);
    (void)helper_kill(&secrets->late.monitor);
    note_failure(secrets, &err);
    context_fail(secrets->context, &err);
}

static void remember_files(struct secrets *secrets)
{
    struct context *context = secrets->context;
    list_each(file, secrets->late.files) {
        char path[PATH_MAX + 1] = "";
        if (readlink(pool_format(context->pool, "/proc/self/fd/%d", file->fd), path, PATH_MAX) >
                0 &&
            path[0] == '/' && access(path, F_OK) == 0)
            strings_add_once(context->pool, &secrets->remembered[file->cause],
                             pool_copy(context->pool, path));
    }
    struct error err;
    if (secrets->late.files.count > 0 &&
        masks_remember(context->host->state, context->view.workspace, secrets->remembered, &err) <
            0)
        add_warning(secrets, err.text);
}

void late_stop(struct secrets *secrets)
{
    struct late_masks *late = &secrets->late;
    loop_watch(secrets->context->loop, &late->watch, -1, 0);
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + MONITOR_WAIT_MS;
    struct error err;
    int taken = late->monitor.channel >= 0; /* or it has failed already */
    if (taken)
        (void)shutdown(late->monitor.channel, SHUT_WR);
    while (taken > 0)
        taken = take_finding(secrets, deadline_ms, &err);
    if (taken < 0)
        note_failure(secrets, &err);
    if (!secrets->is_late_grant) /* its list would replace the workspace's */
        remember_files(secrets);
    list_each(line, late->warnings)
        context_warn(secrets->context, "%s", *line);
}

void late_release(struct secrets *secrets)
{
    struct late_masks *late = &secrets->late;
    (void)helper_kill(&late->monitor);
    claim_ring_free(&late->claims);
    list_each(file, late->files)
        fd_close(&file->fd);
}
