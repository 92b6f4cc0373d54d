#include "launcher/modules/rules/path_watcher.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/protected.h"
#include "launcher/core/event.h"
#include "launcher/modules/rules/planted.h"
#include "launcher/modules/rules/walk.h"

enum {
    MAX_WATCHED_DIRS = 1 << 20 /* over the whole run */
};

struct sighting {
    int64_t at_ns;
    bool is_blind_spot; /* PATH is the first directory that could not be watched */
    char reason[96];
    char path[PATH_MAX];
};

struct post {
    struct pool pool;
    struct prerun_state
        watch; /* with stamps of its own, as an overlay's files have other numbers */
    struct protected_walk walk;
    int channel;
    int changes;
    char **dirs; /* by watch descriptor */
    int last_watch;
    bool is_reporting;
    struct sighting blind_spot;
};

static void report(const struct post *post, const char *path, const char *reason)
{
    struct sighting sighting = {.at_ns = event_clock()};
    (void)snprintf(sighting.path, sizeof sighting.path, "%s", path);
    (void)snprintf(sighting.reason, sizeof sighting.reason, "%s", reason);
    if (channel_send(post->channel, &sighting, sizeof sighting) < 0)
        _exit(0);
}

static void report_if_new(void *context, int dir, const char *path, const char *reason)
{
    struct post *post = context;
    if (!post->is_reporting)
        list_add(&post->pool, post->watch.protected_stamps, planted_stamp(&post->pool, dir, path));
    else if (planted_is_new(&post->watch, dir, path))
        report(post, path, reason);
}

/* A directory that was moved keeps its number, and gets its new path here. */
static void add_watch(void *context, int dir, const char *path)
{
    struct post *post = context;
    char handle[32];
    (void)snprintf(handle, sizeof handle, "/proc/self/fd/%d", dir);
    int number = inotify_add_watch(post->changes, handle, IN_CREATE | IN_MOVED_TO);
    if (number >= 0 && number < MAX_WATCHED_DIRS) {
        free(post->dirs[number]);
        post->dirs[number] = strdup(path);
        post->last_watch = number > post->last_watch ? number : post->last_watch;
    } else if (number >= 0 || errno == ENOSPC || errno == ENOMEM) {
        (void)inotify_rm_watch(post->changes, number);
        if (!post->blind_spot.path[0])
            (void)snprintf(post->blind_spot.path, sizeof post->blind_spot.path, "%s", path);
    }
}

static void walk_all(struct post *post)
{
    list_each(root, post->watch.protected_roots)
        protected_walk(&post->walk, *root);
}

static bool is_link(const struct post *post, const char *path)
{
    struct stat status;
    SCOPED_FD fd = fd_open_beneath(post->walk.root, path, O_PATH | O_NOFOLLOW);
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISLNK(status.st_mode);
}

/* It is judged by its name, so that one which is already gone again still counts. */
static void look_at(struct post *post, const char *dir, const struct inotify_event *change)
{
    SCOPED(buf_free) struct buf path = {0};
    buf_format(&path, "%s/%s", dir, change->name);
    const char *reason = protected_entry_reason(path_name(dir), change->name, false);
    const char *if_link = protected_entry_reason(path_name(dir), change->name, true);
    if (!reason && if_link && is_link(post, path.data))
        reason = if_link;
    if (reason && !strings_contain(post->walk.passed, path.data))
        report(post, path.data, reason);
    else if (!reason && (change->mask & IN_ISDIR) && !protected_skips_dir(change->name))
        protected_walk(&post->walk, path.data);
}

static void take_changes(struct post *post)
{
    _Alignas(struct inotify_event) char bytes[16384];
    ssize_t length = read(post->changes, bytes, sizeof bytes);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *change = (const void *)(bytes + at);
        at += (ssize_t)(sizeof *change + change->len);
        if (change->mask & IN_Q_OVERFLOW)
            walk_all(post);
        if (change->wd < 0 || change->wd >= MAX_WATCHED_DIRS || !post->dirs[change->wd])
            continue;
        if (change->mask & IN_IGNORED) {
            free(post->dirs[change->wd]);
            post->dirs[change->wd] = NULL;
        } else if (change->len > 0) {
            look_at(post, post->dirs[change->wd], change);
        }
    }
}

static int take_post(struct post *post, int root)
{
    post->walk = (struct protected_walk){root, &post->watch.protected_passed, post, report_if_new,
                                         .entered = add_watch};
    post->watch.protected_stamps = (strings){0};
    post->dirs = calloc(MAX_WATCHED_DIRS, sizeof *post->dirs);
    post->changes = inotify_init1(IN_NONBLOCK);
    if (!post->dirs || post->changes < 0)
        return -1;
    walk_all(post);
    post->is_reporting = true;
    return 0;
}

/* The kernel frees a watch in two parts, each after an SRCU grace period, and a close waits for
 * both. One that is asked for alone takes microseconds, but one behind another takes ticks. */
static void drop_watches(const struct post *post)
{
    enum {
        FIRST_PERIOD_MICROSECONDS = 300
    };
    for (int number = 0; number <= post->last_watch; number++) {
        if (post->dirs[number])
            (void)inotify_rm_watch(post->changes, number);
    }
    (void)usleep(FIRST_PERIOD_MICROSECONDS);
}

/* Its first message is the errno of its start. It ends when the supervisor's end is closed. */
static int keep_watch(void *data, int channel)
{
    struct post post = *(struct post *)data;
    post.channel = channel;
    if (take_post(&post, post.walk.root) < 0) {
        (void)channel_send(channel, &(int){errno}, sizeof(int));
        _exit(0);
    }
    if (channel_send(channel, &(int){0}, sizeof(int)) < 0)
        _exit(0);

    struct pollfd events[] = {{post.changes, POLLIN, 0}, {channel, POLLIN, 0}};
    do {
        take_changes(&post);
        if (post.blind_spot.path[0] && !post.blind_spot.is_blind_spot) {
            post.blind_spot.is_blind_spot = true;
            (void)channel_send(channel, &post.blind_spot, sizeof post.blind_spot);
        }
    } while (fd_wait_any(events, COUNT(events), -1, NULL) > 0 && events[0].revents &&
             !(events[1].revents & POLLHUP));
    close(channel);
    drop_watches(&post);
    _exit(0);
}

void path_watcher_emit(struct path_watcher *watcher, struct context *context, const char *path,
                       const char *reason, int64_t at_ns)
{
    const char *workspace = context->view.workspace;
    if (strings_contain(&watcher->emitted, path))
        return;
    if (watcher->emitted.count < MAX_PROTECTED_PATHS)
        list_add(context->pool, watcher->emitted, pool_copy(context->pool, path));
    const char *subject = path_within(path, workspace) ? path_beneath(path, workspace) : path;
    context_emit(context, &(struct event){EVENT_PROTECTED_PATH, .denied = true, .at_ns = at_ns,
                                          .subject = subject, .reason = reason});
}

int path_watcher_start(struct path_watcher *watcher, struct context *context, int root,
                       struct error *err)
{
    struct post post = {.watch = context->view.prerun, .walk.root = root};
    struct helper_request request = {"astbox-watch", .main = keep_watch, .data = &post,
                                     .keep = &root, .keep_count = 1};
    watcher->context = context;
    return helper_start(&request, &watcher->helper, err);
}

int path_watcher_await(struct path_watcher *watcher, struct error *err)
{
    int code = EPIPE;
    if (!watcher->context ||
        (channel_receive(watcher->helper.channel, &code, sizeof code) == 0 && code == 0))
        return 0;
    error_set(err, ERROR_FAILED, code, "L6: cannot watch for protected paths");
    return code == EMFILE ? fail_advise(err, "raise the sysctl fs.inotify.max_user_instances") : -1;
}

#define UNSEEN ", so a protected path may go unseen until the run ends"

static bool receive(struct path_watcher *watcher)
{
    struct sighting sighting;
    if (channel_receive(watcher->helper.channel, &sighting, sizeof sighting) < 0) {
        loop_close_fd(watcher->context->loop, &watcher->watch, &watcher->helper.channel);
        return false;
    }
    if (sighting.is_blind_spot)
        context_warn(watcher->context, "no inotify watch was left for %s" UNSEEN, sighting.path);
    else
        path_watcher_emit(watcher, watcher->context, sighting.path, sighting.reason,
                          sighting.at_ns);
    return true;
}

static void handle_channel(void *data, uint32_t events)
{
    struct path_watcher *watcher = data;
    (void)events;
    if (!receive(watcher))
        context_warn(watcher->context, "the watcher of the workspace was killed" UNSEEN);
}

void path_watcher_join_loop(struct path_watcher *watcher)
{
    watcher->watch = (struct watch){handle_channel, .data = watcher};
    if (watcher->context)
        loop_watch(watcher->context->loop, &watcher->watch, watcher->helper.channel, EPOLLIN);
}

void path_watcher_drain(struct path_watcher *watcher)
{
    if (!watcher->context || shutdown(watcher->helper.channel, SHUT_WR) < 0)
        return;
    while (receive(watcher))
        continue;
}

void path_watcher_stop(struct path_watcher *watcher)
{
    if (watcher->context)
        loop_close_fd(watcher->context->loop, &watcher->watch, &watcher->helper.channel);
    (void)helper_wait(&watcher->helper);
}
