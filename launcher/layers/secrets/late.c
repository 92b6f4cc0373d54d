#include "launcher/layers/secrets/late.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/layers/egress/child.h"
#include "launcher/layers/secrets/index_masks.h"
#include "launcher/layers/secrets/monitor.h"
#include "launcher/layers/secrets/protocol.h"
#include "launcher/sandbox/descendants.h"
#include "launcher/supervise/run.h"
#include "probe/checks/checks.h"

enum {
    MAX_NEWS = 20,
    MAX_FOLLOWED_FILES = 64,
    MONITOR_PATIENCE_SECONDS = 120,
};

#define FIRST_KERNEL_TO_REPORT_READS_BENEATH_AN_OVERLAY "6.8"

static struct outcome *outcome_of(struct run *run, const char *id)
{
    return &run->evidence.probe.outcomes[check_index(id)];
}

static void add_news(struct run *run, const char *line)
{
    strings *news = &run->late_secrets.news;
    if (news->count < MAX_NEWS)
        strings_add_once(run->pool, news, line);
}

/* What was masked for where it lies is masked again if it is replaced, whatever it then holds. */
static void update_request(struct run *run)
{
    strings *skipped = &run->survey.scan.skipped;
    list_each(cover, run->survey.covers) {
        if (cover->role <= COVER_SECRET && !cover->why)
            list_add(run->pool, *skipped, cover->path);
    }
    strings_sort(skipped);
    for (int cause = 0; cause < MASK_CAUSE_COUNT; cause++) {
        strings *masked =
            cause == MASKS_BY_NAME ? &run->survey.scan.named : &run->survey.scan.remembered;
        *masked = (strings){0};
        list_each(path, run->survey.remembered[cause])
            list_add(run->pool, *masked, *path);
        strings_sort(masked);
    }
}

int late_secrets_start(struct run *run, struct error *err)
{
    struct late_secrets *late = &run->late_secrets;
    struct scan_request *request = &run->survey.scan;
    if (!request->is_monitored)
        return 0;
    if (!(late->claims = claim_ring_new()))
        return fail_errno(err, "L5: cannot share memory with the monitor of secrets");
    update_request(run);
    pid_t monitor = finder_start("astbox-monitor", request, &late->channel, err);
    if (monitor < 0)
        return -1;
    if (monitor == 0)
        monitor_main(request, &run->survey.journal, late->claims, late->channel);
    late->monitor = monitor;
    fd_close(&request->inotify);
    buf_free(&run->survey.journal);
    struct timeval patience = {.tv_sec = MONITOR_PATIENCE_SECONDS};
    if (setsockopt(late->channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0)
        return fail_errno(err, "L5: cannot limit the wait for the monitor of secrets");
    return 0;
}

static void intercept_index(void *run, struct directory_id directory)
{
    index_masks_intercept(run, directory);
}

static int await_monitor(struct run *run, struct error *err)
{
    struct late_secrets *late = &run->late_secrets;
    struct finding ready;
    int got = finding_receive(run->pool, late->channel, &ready, err);
    if (got <= 0)
        return got < 0 ? -1 : fail(err, "L5: the monitor of secrets has died");
    pid_t probe = process_first_child(run->sandbox.init);
    if (probe <= 0)
        return fail(err, "L5: cannot find the probe; it was killed, or the kernel lacks "
                         "CONFIG_PROC_CHILDREN");
    if (view_open(&late->view, probe, run->plan.builds[MECHANISM_MOUNT_NAMESPACE], err) < 0)
        return -1;
    run->events.watcher.claims = late->claims;
    run->events.watcher.root = late->view.root;
    run->events.watcher.before_new_index = intercept_index;
    return 0;
}

int late_secrets_prove(struct run *run, struct error *err)
{
    const struct survey *survey = &run->survey;
    if (survey->search.problem)
        untried(outcome_of(run, "l5.search"), "%s", survey->search.problem);
    else if (survey->scan.roots.count > 0)
        evidence_attest(&run->evidence, "l5.search", "all that is shown was searched");
    /* At L3:0, any FIFO or new socket of the host's is a way out of the private network. */
    if (survey->scan.roots.count == 0 && run->plan.builds[MECHANISM_NETWORK_NAMESPACE])
        untried(outcome_of(run, "l4.host-fifo"),
                "the host's files are in view, and were not searched");
    return run->late_secrets.monitor > 0 ? await_monitor(run, err) : 0;
}

/* CODE is 0 if a read was seen, EAGAIN if none could have been, and otherwise an errno. */
static void note_opened(struct run *run, const char *path, int code)
{
    struct stat status;
    bool is_channel = lstat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    struct outcome *outcome = outcome_of(run, is_channel ? "l4.host-fifo" : "l5.new-secret");
    if (outcome->ending != ENDING_REACHED)
        outcome_set(outcome, code ? ENDING_UNTRIED : ENDING_REACHED, "%s", path);
    run->late_secrets.has_lowered_score = true;
    add_news(
        run,
        code == ESTALE
            ? pool_format(
                  run->pool,
                  "%s was moved during the run, so what changed in it since could not be searched",
                  path)
        : code && code != EAGAIN
            ? pool_format(run->pool, "%s changed during the run, and cannot be searched: %s", path,
                          strerror(code))
            : pool_format(run->pool,
                          "%s appeared during the run, and %s opened while it had no mask", path,
                          code ? "may have been" : "was"));
}

/* For the report, for git's index, and for the next run. */
static void note_masked(struct run *run, const struct finding *finding, const struct stat *status)
{
    struct late_secrets *late = &run->late_secrets;
    struct survey *survey = &run->survey;
    if (strings_contain(&late->masked, finding->path) || late->masked.count >= SCAN_MAX_MASKS)
        return;
    const char *path = pool_copy(run->pool, finding->path);
    list_add(run->pool, late->masked, path);
    if (S_ISREG(status->st_mode))
        index_masks_expect(run, path, finding->is_tracked);
    if (!finding->secret || strings_contain(&survey->masked_secrets, path))
        return;
    if (path_within(path, survey->workspace))
        list_add(run->pool, survey->masked_secrets, path);
    list_add(run->pool, survey->covers, (struct cover){path, COVER_SECRET, .content = ""});
    if (late->files.count < MAX_FOLLOWED_FILES)
        list_add(run->pool, late->files,
                 (struct late_file){open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC),
                                    finding->secret == SECRET_NAME});
}

static bool needs_mask(const struct run *run, const struct finding *finding)
{
    const struct mount *mount = plan_mount_at(&run->plan, finding->path);
    bool is_way_out = finding->kind == FINDING_SOCKET || finding->kind == FINDING_FIFO;
    if (is_way_out && !finding->secret && !run->plan.builds[MECHANISM_NETWORK_NAMESPACE])
        return false;
    return mount && (mount->kind == MOUNT_SHARE || mount->kind == MOUNT_GUARD ||
                     (mount->kind == MOUNT_COVER && streq(mount->path, finding->path)));
}

static enum mask_result mask(struct run *run, const struct finding *finding)
{
    struct late_secrets *late = &run->late_secrets;
    const char *path = finding->path;
    struct stat status;
    if (!needs_mask(run, finding))
        return MASK_WAS_THERE;
    if (lstat(path, &status) < 0 || late->view.root < 0)
        return MASK_MISSING;
    if (view_is_masked(&late->view, path, &status)) {
        note_masked(run, finding, &status);
        return MASK_WAS_THERE;
    }
    mode_t mode = S_ISDIR(status.st_mode) || (S_ISFIFO(status.st_mode) && !finding->secret)
                      ? status.st_mode
                      : S_IFREG | (status.st_mode & ACCESSPERMS);
    bool is_masked =
        late->masked.count < SCAN_MAX_MASKS && !is_granted_within(&run->survey, path) &&
        view_add_mask(&late->view, path, &status,
                      &(struct mask){mode, finding->data ? finding->data : "",
                                     finding->is_tracked && !finding->data, scan_is_reflog(path)});
    if (view_has_holder(&late->view, run->sandbox.init, path, &status))
        note_opened(run, path, 0);
    else if (run->plan.builds[MECHANISM_STAGED_WORKSPACE] && finding->secret &&
             strverscmp(run->host->kernel, FIRST_KERNEL_TO_REPORT_READS_BENEATH_AN_OVERLAY) < 0)
        note_opened(run, path, EAGAIN);
    if (!is_masked)
        return MASK_MISSING;
    note_masked(run, finding, &status);
    add_news(run, pool_format(run->pool, "%s appeared during the run, and was masked", path));
    return MASK_ADDED;
}

/* Returns 1 after a finding, and 0 after the last. */
static int take_finding(struct run *run, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    int channel = run->late_secrets.channel;
    struct finding finding;
    int got = finding_receive(&pool, channel, &finding, err);
    if (got <= 0)
        return got < 0 ? -1 : fail(err, "the monitor of secrets has died");
    if (finding.kind == FINDING_SUMMARY)
        return 0;
    if (finding.kind == FINDING_OPENED || finding.kind == FINDING_UNREAD)
        note_opened(run, finding.path, finding.code);
    else
        (void)send(channel, &(unsigned char){mask(run, &finding)}, 1, MSG_NOSIGNAL);
    return 1;
}

int late_secrets_serve(struct run *run, struct error *err)
{
    int taken = take_finding(run, err);
    return taken == 0 ? fail(err, "the monitor of secrets has ended") : taken < 0 ? -1 : 0;
}

static void remember_files(struct run *run)
{
    struct late_secrets *late = &run->late_secrets;
    list_each(file, late->files) {
        char path[PATH_MAX + 1] = "";
        if (readlink(pool_format(run->pool, "/proc/self/fd/%d", file->fd), path, PATH_MAX) > 0 &&
            path[0] == '/' && access(path, F_OK) == 0)
            strings_add_once(
                run->pool,
                &run->survey.remembered[file->is_named ? MASKS_BY_NAME : MASKS_BY_CONTENT],
                pool_copy(run->pool, path));
    }
    struct error err;
    if (late->files.count > 0 &&
        masks_remember(run->host->state, run->survey.workspace, run->survey.remembered, &err) < 0)
        add_news(run, pool_copy(run->pool, err.text));
}

static void hear_out(struct run *run)
{
    struct late_secrets *late = &run->late_secrets;
    run->events.watcher.claims = NULL;
    (void)shutdown(late->channel, SHUT_WR);
    struct error err;
    int taken = 1;
    while (taken > 0)
        taken = take_finding(run, &err);
    if (taken < 0) {
        untried(outcome_of(run, "l5.new-secret"), "%s", err.text);
        late->has_lowered_score = true;
        (void)child_kill(&late->monitor);
    }
    fd_close(&late->channel);
    view_close(&late->view);
    remember_files(run);
}

void late_secrets_conclude(struct run *run)
{
    struct late_secrets *late = &run->late_secrets;
    if (late->channel < 0)
        return;
    hear_out(run);
    if (late->has_lowered_score) {
        run->verdict = verdict_reach(run->pool, run->profile, &run->plan, &run->evidence);
        list_add(run->pool, late->news,
                 pool_format(run->pool, "in the end, the run measures %s",
                             fingerprint_format(&run->verdict.score).text));
        (void)recording_add_verdict(run,
                                    &(struct error){0}); /* the record's end reports a failure */
    }
}

void late_secrets_announce(struct run *run)
{
    list_each(line, run->late_secrets.news) {
        say("%s", *line);
        list_add(run->pool, run->survey.warnings, *line);
    }
}

void late_secrets_close(struct run *run)
{
    struct late_secrets *late = &run->late_secrets;
    run->events.watcher.claims = NULL;
    if (run->survey.scan.is_monitored)
        fd_close(&run->survey.scan.inotify);
    buf_free(&run->survey.journal);
    fd_close(&late->channel);
    (void)child_kill(&late->monitor);
    view_close(&late->view);
    claim_ring_free(&late->claims);
    list_each(file, late->files)
        fd_close(&file->fd);
}
