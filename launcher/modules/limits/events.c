/* Notices that a run has reached a limit that does not end it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/limits/enforcer.h"

void limit_events_emit(const struct limits *limits, const char *limit, const char *reason)
{
    if (limits->events.is_wanted)
        context_emit(limits->context, &(struct event){EVENT_LIMIT, .at_ns = event_clock(),
                                                      .subject = limit, .reason = reason});
}

static void check_forks(struct limits *limits)
{
    struct limit_events *events = &limits->events;
    /* The file starts with "max COUNT". Reading it also clears EPOLLPRI. */
    char text[256] = "";
    if (pread(events->forks, text, sizeof text - 1, 0) <= 0) {
        loop_close_fd(limits->context->loop, &events->forks_watch, &events->forks);
        return;
    }
    uint64_t refused = strtoull(text + strcspn(text, " "), NULL, 10);
    if (refused <= events->refused_forks)
        return;
    events->refused_forks = refused;
    SCOPED(pool_free) struct pool pool = {0};
    limit_events_emit(limits, "pids",
                      pool_format(&pool, "forks refused so far: %ju", (uintmax_t)refused));
}

static void check_scratch(struct limits *limits)
{
    struct limit_events *events = &limits->events;
    struct statfs space;
    bool was_full = events->scratch_is_full;
    events->scratch_is_full =
        fstatfs(events->scratch, &space) == 0 && (space.f_bavail == 0 || space.f_ffree == 0);
    if (events->scratch_is_full && !was_full)
        limit_events_emit(limits, "disk", "the private folders are full");
}

void limit_events_check(struct limits *limits)
{
    if (limits->events.forks >= 0)
        check_forks(limits);
    if (limits->events.scratch >= 0)
        check_scratch(limits);
}

static void handle_forks(void *limits, uint32_t events)
{
    (void)events;
    limit_events_check(limits);
}

void limit_events_start(struct limits *limits)
{
    struct context *context = limits->context;
    struct limit_events *events = &limits->events;
    const char *group = limits->groups.dirs[CONTROLLER_PIDS];
    if (!events->is_wanted)
        return;
    if (group)
        events->forks = open(path_join(context->pool, group, "pids.events"), O_RDONLY | O_CLOEXEC);
    events->forks_watch = (struct watch){.handle = handle_forks, .data = limits};
    loop_watch(context->loop, &events->forks_watch, events->forks, EPOLLPRI);
    if (context->spec.limits.scratch_bytes)
        events->scratch = sandbox_call(context->sandbox, open_path, "/tmp", O_PATH | O_NOFOLLOW);
}

void limit_events_close(struct limit_events *events, struct loop *loop)
{
    loop_close_fd(loop, &events->forks_watch, &events->forks);
    fd_close(&events->scratch);
}
