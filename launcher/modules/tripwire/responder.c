#include "launcher/modules/tripwire/responder.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/modules/tripwire/report.h"

enum {
    FREEZE_BEFORE_KILL_TIMEOUT_MS = 25,
    HOOK_WAIT_MS = 1000,
    SLICE_NS = 500000,
};

/* From Linux 6.12, a task with a short slice is run as soon as it wakes, even where the workload
 * keeps every CPU busy. It gets no larger share for that. It is only a hint. */
static void request_short_time_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.slice_ns = SLICE_NS;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void responder_arm(struct responder *responder, struct context *context,
                   const tripwire_list *tripwires)
{
    responder->context = responder->incident.context = context;
    request_short_time_slice();
    list_each(tripwire, *tripwires) {
        struct armed_tripwire armed = {.tripwire = tripwire};
        if (tripwire->hook.words.count > 0)
            armed.hook = hook_prepare(context->pool, &tripwire->hook, &context->view);
        list_add(context->pool, responder->armed, armed);
    }
}

/* Returns TRIGGER_COUNT for an event that no tripwire waits for. */
static enum trigger trigger_of(const struct event *event)
{
    switch (event->kind) {
    case EVENT_LOOKUP:
    case EVENT_CONNECTION:
        return event->denied ? TRIGGER_NETWORK : TRIGGER_COUNT;
    case EVENT_REQUEST:
    case EVENT_EXEC:
        return event->denied ? TRIGGER_ACTION : TRIGGER_COUNT;
    case EVENT_SYSCALL: /* Node and others try io_uring as they start, and do without */
        return event->reason && streq(event->reason, "io-uring") ? TRIGGER_COUNT : TRIGGER_SYSCALL;
    case EVENT_PROTECTED_PATH:
        return TRIGGER_PATH;
    case EVENT_LIMIT:
        return TRIGGER_LIMIT;
    case EVENT_DECOY:
        return TRIGGER_DECOY;
    default:
        return TRIGGER_COUNT;
    }
}

static struct event copy_event(struct pool *pool, const struct event *event)
{
    struct event copy = *event;
    copy.subject = pool_copy(pool, event->subject);
    copy.reason = event->reason ? pool_copy(pool, event->reason) : NULL;
    strings arguments = {0};
    for (const char *const *word = event->arguments; word && *word; word++)
        list_add(pool, arguments, pool_copy(pool, *word));
    copy.arguments = arguments.items;
    return copy;
}

/* A kill freezes first: that stops the workload as soon, and leaves its processes to be listed. */
static void stop_workload(struct context *context, struct trip *trip)
{
    struct error err;
    bool kills = trip->response == RESPONSE_KILL;
    int64_t still_ns = 0;
    if (kills) /* quicker than the freeze for many processes, though the workload can undo it */
        sandbox_call(context->sandbox, signal, SIGNAL_ALL, SIGSTOP);
    int timeout_ms = kills ? FREEZE_BEFORE_KILL_TIMEOUT_MS : FREEZE_TIMEOUT_MS;
    if (context_freeze(context, timeout_ms, &still_ns, &err) == 0) {
        trip->contained_ns = still_ns;
    } else if (!kills) {
        trip->response = RESPONSE_KILL;
        trip->problem = pool_format(context->pool, "a freeze might not have held: %s", err.text);
    }
}

static void contain(struct context *context, struct trip *trip)
{
    if (trip->response == RESPONSE_REVOKE) {
        context_revoke(context);
        trip->contained_ns = event_clock();
    } else if (trip->response != RESPONSE_ALERT && context_has_workload(context)) {
        stop_workload(context, trip);
    }
}

static void start_hook(const struct responder *responder, struct trip *trip)
{
    if (trip->tripwire->hook.words.count == 0)
        return;
    SCOPED(buf_free) struct buf input = {0};
    write_hook_input(&input, responder, trip);
    SCOPED_FD log = incident_open_log(&responder->incident);
    struct error err;
    if (hook_start(trip->hook, &input, log, log, &trip->hook_process, &err) == 0)
        trip->hook_ns = event_clock();
    else
        trip->problem = pool_copy(responder->context->pool, err.text);
}

/* To the trips from FIRST on. Every containment comes before any hook. */
static void respond(struct responder *responder, size_t first)
{
    struct context *context = responder->context;
    bool kills = false;
    for (size_t i = first; i < responder->trips.count; i++) {
        contain(context, &responder->trips.items[i]);
        kills |= responder->trips.items[i].response == RESPONSE_KILL;
    }
    SCOPED_JSON processes = context_has_workload(context)
                                ? sandbox_call(context->sandbox, list_processes)
                                : json_pack("{si s[]}", "count", 0, "processes");
    if (kills)
        context_kill(context, REASON_TRIPWIRE);
    if (!context->is_drill)
        incident_add(&responder->incident, responder->trips.count, processes);
    for (size_t i = first; i < responder->trips.count; i++)
        start_hook(responder, &responder->trips.items[i]);
}

void responder_handle(struct responder *responder, const struct event *event)
{
    size_t first = responder->trips.count;
    enum trigger trigger = trigger_of(event);
    list_each(armed, responder->armed) {
        const struct tripwire *tripwire = armed->tripwire;
        struct pool *pool = responder->context->pool;
        if (tripwire->trigger == trigger && ++armed->seen == tripwire->count)
            list_add(pool, responder->trips,
                     (struct trip){tripwire, &armed->hook, copy_event(pool, event),
                                   tripwire->response, .hook_status = HOOK_RUNNING});
    }
    if (responder->trips.count > first)
        respond(responder, first);
}

void responder_follow_up(struct responder *responder)
{
    struct context *context = responder->context;
    size_t first = responder->followed_up;
    size_t end = responder->followed_up = responder->trips.count;
    if (first == end)
        return;
    for (size_t i = first; i < end; i++) {
        const struct trip *trip = &responder->trips.items[i];
        context_emit(context, &(struct event){EVENT_RESPONSE, .at_ns = event_clock(),
                                              .subject = response_names[trip->response],
                                              .reason = trigger_names[trip->tripwire->trigger]});
    }
    incident_update(&responder->incident, false);
    for (size_t i = first; i < end && !context->is_drill; i++) {
        SCOPED(buf_free) struct buf text = {0};
        describe_trip(&text, context, &responder->trips.items[i]);
        context_say(context, "%s", text.data);
    }
}

void responder_rearm(struct responder *responder)
{
    list_each(armed, responder->armed) {
        if (armed->tripwire->response == RESPONSE_FREEZE && armed->seen >= armed->tripwire->count)
            armed->seen = 0;
    }
}

/* One that takes longer is left to finish on its own. */
static void await_hook(struct trip *trip)
{
    int64_t left_ms = HOOK_WAIT_MS - (event_clock() - trip->hook_ns) / NS_PER_MS;
    if (!helper_ends_within(&trip->hook_process, left_ms > 0 ? (int)left_ms : 0))
        return;
    int status = helper_wait(&trip->hook_process);
    if (status >= 0)
        trip->hook_status =
            WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

void responder_finish(struct responder *responder)
{
    struct context *context = responder->context;
    list_each(trip, responder->trips) {
        if (trip->response == RESPONSE_KILL && !trip->contained_ns &&
            context->outcome.stopped_ns > trip->event.at_ns)
            trip->contained_ns = context->outcome.stopped_ns;
        await_hook(trip);
    }
    incident_update(&responder->incident, true);
    list_each(trip, responder->trips) {
        if (trip->hook_status > 0)
            context_say(context, "the hook %s ended with status %d",
                        trip->tripwire->hook.words.items[0], trip->hook_status);
    }
    if (responder->incident.dir)
        context_say(context, "what is known of the incident is kept in %s",
                    responder->incident.dir);
}
