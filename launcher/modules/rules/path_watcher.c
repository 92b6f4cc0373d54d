#include "launcher/modules/rules/path_watcher.h"

#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "common/fd.h"
#include "common/inotify.h"
#include "common/path.h"
#include "launcher/modules/rules/module.h"

#define UNSEEN ", so a protected path may go unseen until 'astbox diff'"

enum {
    DRAIN_SECONDS = 60
};

/* Once for each path, as the watcher can see one twice. */
static void emit(struct path_watcher *watcher, struct context *context, const char *path,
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
    const struct prerun_state *prerun = &context->view.prerun;
    int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify < 0) {
        error_set(err, ERROR_FAILED, errno, "L6: cannot watch for protected paths");
        if (err->code == EMFILE)
            error_append(err, "raise the sysctl fs.inotify.max_user_instances");
        return -1;
    }
    watcher->helper.request =
        (struct paths_request){root, prerun->protected_roots, prerun->protected_passed, inotify};
    watcher->context = context;
    watcher->started_ns = event_clock();
    return paths_helper_start(&watcher->helper, true, err);
}

static int64_t deadline_in(int seconds)
{
    return clock_ms(CLOCK_MONOTONIC) + seconds * 1000L;
}

int path_watcher_await(struct path_watcher *watcher, struct error *err)
{
    int64_t deadline_ms = deadline_in(PATHS_SCAN_SECONDS);
    struct path_record record;
    while (watcher->context) {
        if (paths_helper_receive(&watcher->helper, deadline_ms, &record, &(const char *){0}, err) <
            0) {
            (void)paths_helper_fail(&watcher->helper, err);
            return fail_within(err, "L6: cannot watch for protected paths");
        }
        if (record.kind == PATH_DONE)
            break;
    }
    return 0;
}

/* Returns 0, or the errno at which the channel was closed. */
static int receive(struct path_watcher *watcher, int64_t deadline_ms)
{
    struct context *context = watcher->context;
    struct path_record record;
    const char *reason = NULL;
    struct error err;
    if (paths_helper_receive(&watcher->helper, deadline_ms, &record, &reason, &err) < 0) {
        loop_close_fd(context->loop, &watcher->watch, &watcher->helper.process.channel);
        if (err.code != EPIPE)
            context_warn(context, "%s" UNSEEN, err.text);
        return err.code ? err.code : EIO;
    }
    if (record.kind == PATH_FOUND)
        emit(watcher, context, record.path, reason,
             MAX(watcher->started_ns, MIN(record.at_ns, event_clock())));
    if (record.kind == PATH_UNWATCHED && !watcher->has_warned) {
        watcher->has_warned = true;
        context_warn(context, "no inotify watch was left for %s" UNSEEN, record.path);
    }
    return 0;
}

static void handle_channel(void *data, uint32_t events)
{
    struct path_watcher *watcher = data;
    (void)events;
    if (receive(watcher, deadline_in(1)) == EPIPE)
        context_warn(watcher->context, "the watcher of the workspace was killed" UNSEEN);
}

void path_watcher_join_loop(struct path_watcher *watcher)
{
    watcher->watch = (struct watch){handle_channel, .data = watcher};
    if (watcher->context)
        loop_watch(watcher->context->loop, &watcher->watch, watcher->helper.process.channel,
                   EPOLLIN);
}

void path_watcher_drain(struct path_watcher *watcher)
{
    int64_t deadline_ms = deadline_in(DRAIN_SECONDS);
    if (!watcher->context || shutdown(watcher->helper.process.channel, SHUT_WR) < 0)
        return;
    while (receive(watcher, deadline_ms) == 0)
        continue;
}

void path_watcher_stop(struct path_watcher *watcher)
{
    if (!watcher->context)
        return;
    loop_close_fd(watcher->context->loop, &watcher->watch, &watcher->helper.process.channel);
    (void)helper_kill(&watcher->helper.process);
    inotify_close(&watcher->helper.request.inotify);
}
