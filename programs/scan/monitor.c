/* The confined process that watches for secrets which the host adds or replaces during a run. */
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/path.h"
#include "common/pattern.h"
#include "common/resolve.h"
#include "programs/git/config.h"
#include "programs/scan/changes.h"
#include "programs/scan/classify.h"
#include "programs/scan/exclusions.h"
#include "programs/scan/history.h"
#include "programs/scan/watches.h"

enum {
    TICK_MS = 500,
    MAX_MOVES = 8,
    MAX_LEFT_OPEN = 64,
    TAIL_BYTES = 64 << 20, /* of a file that is written to, which is likely to be a log */
    BACKOFF_FACTOR = 20,   /* a file is next read after this many times what it last took */
    MAX_BACKOFF_MS = 2000,
    BATCH_MS = 1, /* a build's events are taken in batches, and not one by one */
};

struct monitor {
    const struct scan_request *request;
    int channel;
    struct changes changes;
    int left_open[MAX_LEFT_OPEN];
    size_t left_open_count;
};

static void report_reads(struct monitor *monitor, struct change *change, const char *path)
{
    if (change->reads == 0 && !change->was_unwatched)
        return;
    finding_send(monitor->channel,
                 &(struct finding){FINDING_OPENED, path, .code = change->reads > 0 ? 0 : EAGAIN});
    change->is_exposed = false;
}

/* inotify reports a read when the file is closed. The supervisor looks for it among the files that
 * are still open. */
static void request_mask(struct monitor *monitor, struct change *change,
                         const struct finding *finding)
{
    unsigned char result = MASK_MISSING;
    finding_send(monitor->channel, finding);
    (void)TEMP_FAILURE_RETRY(read(monitor->channel, &result, 1));
    changes_read_events(&monitor->changes);
    if (change->moved_to) /* it will be judged under its new name */
        return;
    change->was_unwatched |= monitor->changes.has_overflowed;
    if (finding->kind == FINDING_SOCKET || (finding->kind == FINDING_FIFO && !finding->secret))
        change->was_unwatched = false; /* it holds nothing to be read */
    change->is_exposed = result == MASK_MISSING;
    if (result != MASK_WAS_THERE)
        report_reads(monitor, change, finding->path);
}

/* A .env is read for its keys. Another run's monitor, which has yet to mask the same file, would
 * take our closing of it for a read by its own command. So it stays open. */
static void mask_suspect(struct monitor *monitor, struct change *change, struct pool *pool,
                         struct suspect *suspect)
{
    struct finding finding = suspect_finding(pool, monitor->request, suspect);
    request_mask(monitor, change, &finding);
    if (!finding_has_keys(&finding))
        return;
    int *oldest = &monitor->left_open[monitor->left_open_count++ % MAX_LEFT_OPEN];
    if (monitor->left_open_count > MAX_LEFT_OPEN)
        fd_close(oldest);
    *oldest = fd_take(&suspect->fd);
}

/* Returns -1 with errno. */
static int classify(struct suspect *suspect, const struct change *change)
{
    if (suspect->kind)
        return (int)suspect->kind;
    off_t size = suspect->status.st_size;
    SCOPED_FD fd = suspect_reopen(suspect);
    return fd < 0 ? -1
                  : classify_content(fd, change->is_new ? 0 : MAX(size - TAIL_BYTES, 0), size,
                                     path_name(suspect->path), NULL, NULL);
}

/* The pre-run scan masked it by git's own settings, such as http.extraHeader, which tell more than
 * its text does. Returns it without its secrets, or NULL. */
static const char *redact_git_config(struct pool *pool, const struct scan_request *request,
                                     struct suspect *suspect)
{
    const char *path = suspect->path;
    if (!(strstr(path, "/.git/") &&
          (ends_with(path, "/config") || ends_with(path, "/config.worktree"))) &&
        !strings_contain(&request->masked_git_configs, path))
        return NULL;
    SCOPED(buf_free) struct buf text = {0};
    SCOPED_FD fd = suspect_reopen(suspect);
    git_settings settings = {0};
    if (fd < 0 || lseek(fd, 0, SEEK_SET) < 0 || fd_read_all(fd, GIT_CONFIG_MAX_BYTES, &text) < 0)
        return NULL;
    (void)git_config_parse(pool, buf_text(&text), text.length, &settings);
    return git_config_redact(pool, buf_text(&text), &settings);
}

/* The file stays open until its reads are counted, or inotify could merge the event of our close
 * with that of the command's. */
static void judge_file(struct monitor *monitor, struct change *change, struct pool *pool,
                       struct suspect suspect)
{
    change->was_unwatched |= !reads_are_watched(suspect.root);
    int kind = classify(&suspect, change);
    if (kind < 0 && !checked_is_answer(errno))
        finding_send(monitor->channel,
                     &(struct finding){FINDING_UNREAD, suspect.path, .code = errno});
    suspect.kind = MAX(kind, 0);
    const char *redacted = redact_git_config(pool, monitor->request, &suspect);
    if (redacted) {
        request_mask(monitor, change,
                     &(struct finding){FINDING_SECRET, suspect.path, SECRET_SETTING,
                                       .data = redacted, .length = strlen(redacted)});
    } else if (suspect.kind && !file_is_in_dependency(suspect.root, suspect.path)) {
        history_judge_late(&(struct history){.pool = pool, monitor->request}, &suspect,
                           &monitor->changes.sources);
        if (!suspect.is_source)
            mask_suspect(monitor, change, pool, &suspect);
    }
    for (int moves = 0; change->moved_to && moves < MAX_MOVES; moves++)
        change = change->moved_to;
    change->own_reads += suspect.fd >= 0;
    fd_close(&suspect.fd);
}

/* A new directory that a pattern matches may be the command's, so the host's files in it are
 * masked one by one. */
static bool is_hidden(struct pool *pool, const struct scan_request *request, const char *path,
                      mode_t mode)
{
    if (strings_sorted_contain(&request->skipped, path))
        return true;
    list_each(pattern, request->hidden_patterns) {
        for (const char *at = path; !S_ISDIR(mode) && !streq(at, "/"); at = path_parent(pool, at)) {
            if (pattern_matches(*pattern, at))
                return true;
        }
    }
    return false;
}

static void judge_missing(struct monitor *monitor, struct change *change, const char *path,
                          bool is_named)
{
    const struct scan_root *root = scan_root_of(monitor->request, path);
    if (root && root->is_requested && changes_have_lost_root(&monitor->changes, root))
        finding_send(monitor->channel,
                     &(struct finding){FINDING_UNREAD, root->path, .code = ESTALE});
    else if (is_named && change->reads > 0) /* it has been read, and has gone again */
        report_reads(monitor, change, path);
}

static void judge_path(struct monitor *monitor, struct change *change, struct pool *pool,
                       const char *path)
{
    const struct scan_request *request = monitor->request;
    bool is_named =
        change->had_secret_name || name_is_secret(path_name(path)) ||
        (strings_sorted_contain(&request->named, path) && !name_needs_content(path_name(path)));
    struct resolved file = {.path = path};
    if (lstat(path, &file.status) < 0) {
        judge_missing(monitor, change, path, is_named);
        return;
    }
    if (is_hidden(pool, request, path, file.status.st_mode)) {
        change->was_unwatched &= is_named;
        request_mask(monitor, change, &(struct finding){.kind = FINDING_HIDDEN, path});
        return;
    }
    if (S_ISLNK(file.status.st_mode) && !(is_named && resolve_existing(pool, path, &file)))
        return;
    const struct scan_root *root = scan_root_of(request, file.path);
    enum secret_kind kind = is_named ? SECRET_NAME : SECRET_NONE;
    mode_t mode = file.status.st_mode;
    /* The kernel opens a FIFO for the command, so a write to one has no claim. */
    if (root && change->is_new && (S_ISSOCK(mode) || S_ISFIFO(mode)))
        request_mask(monitor, change,
                     &(struct finding){S_ISSOCK(mode) ? FINDING_SOCKET : FINDING_FIFO, file.path,
                                       .secret = kind});
    else if (root && S_ISREG(mode) && file.status.st_size > 0 &&
             (!root->is_public || (mode & S_IROTH)))
        judge_file(monitor, change, pool,
                   (struct suspect){file.path, root, file.status, kind, .fd = -1, .keeps_fd = true,
                                    .link = path});
}

static void judge(struct monitor *monitor, struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    int64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const char *path = change_path(&pool, &monitor->changes, change);
    change->is_due = false;
    change->is_being_judged = true;
    change->moved_to = NULL;
    if (path)
        judge_path(monitor, change, &pool, pool_copy(&pool, path));
    change->is_being_judged = false;
    if (!change->is_exposed && !change->is_due) {
        change->reads = 0;
        change->was_unwatched = change->is_new = false;
    }
    int64_t backoff_ns = BACKOFF_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns);
    /* A file that took under a millisecond gets no delay, in which a new secret would be readable.
     */
    if (backoff_ns > BACKOFF_FACTOR * NS_PER_MS)
        change->not_before_ns =
            clock_ns(CLOCK_MONOTONIC) + MIN(backoff_ns, MAX_BACKOFF_MS * NS_PER_MS);
}

/* Returns how many milliseconds may pass before the next round. */
static int judge_all(struct monitor *monitor, bool is_last)
{
    int64_t wait_ns = TICK_MS * NS_PER_MS;
    for (struct change *change = monitor->changes.all; change; change = change->next)
        change->own_reads = 0; /* the events of our earlier reads have all been taken by now */
    for (struct change *change = monitor->changes.all; change; change = change->next) {
        SCOPED(pool_free) struct pool pool = {0};
        const char *path =
            change->is_exposed ? change_path(&pool, &monitor->changes, change) : NULL;
        if (change->is_due && (is_last || change->not_before_ns <= clock_ns(CLOCK_MONOTONIC)))
            judge(monitor, change);
        else if (path)
            report_reads(monitor, change, path);
    }
    for (const struct change *change = monitor->changes.all; change; change = change->next) {
        if (change->is_due)
            wait_ns = MIN(wait_ns, change->not_before_ns - clock_ns(CLOCK_MONOTONIC));
    }
    return wait_ns <= 0 ? 0 : (int)(wait_ns / NS_PER_MS) + 1;
}

int monitor_main(void *monitor_request, int channel)
{
    const struct monitor_request *given = monitor_request;
    const struct scan_request *request = given->scan;
    struct monitor monitor = {.request = request, .channel = channel};
    (void)signal(SIGIO, SIG_IGN); /* which a lease would raise */
    finding_send(channel, &(struct finding){.kind = FINDING_SUMMARY, "/"});
    changes_open(&monitor.changes, request, given->journal, given->claims);
    struct pollfd sources[] = {{channel, POLLIN, 0}, {request->inotify, POLLIN, 0}};
    for (bool is_last = false; !is_last;) {
        is_last = sources[0].revents != 0;
        changes_update(&monitor.changes, is_last);
        bool is_idle = !monitor.changes.all;
        int wait_ms = judge_all(&monitor, is_last);
        changes_prune(&monitor.changes);
        if (is_last)
            break;
        if (is_idle && sources[1].revents)
            (void)fd_wait_any(sources, 1, BATCH_MS, NULL);
        (void)fd_wait_any(sources, COUNT(sources), wait_ms, NULL);
    }
    finding_send(channel, &(struct finding){.kind = FINDING_SUMMARY, "/"});
    return 0;
}
