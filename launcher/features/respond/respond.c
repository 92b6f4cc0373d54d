#include "launcher/features/respond/respond.h"

#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/features/respond/decoy.h"
#include "launcher/features/respond/incident.h"
#include "launcher/features/respond/report.h"

enum {
    KILL_PATIENCE_MS = 25, /* for the freeze that comes first */
    HOOK_PATIENCE_MS = 1000,
    SLICE_NS = 500000,
};

/* From Linux 6.12, a task with a short slice is run as soon as it wakes, even where the workload
 * keeps every CPU busy. It gets no larger share for that. It is only a hint. */
static void ask_for_short_turns(void)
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

int respond_arm(struct run *run, struct error *err)
{
    const wire_list *wires = &run->profile->wires;
    if (wires->count == 0 || !run->command)
        return 0;
    struct responder *responder = run->responder = pool_alloc(run->pool, sizeof *responder);
    responder->decoy = -1;

    ask_for_short_turns();
    list_each(wire, *wires) {
        struct armed_wire armed = {.wire = wire};
        if (wire->hook.count > 0)
            armed.hook = hook_prepare(run->pool, wire, &run->survey);
        list_add(run->pool, responder->wires, armed);
    }
    if (!wires_wait_for(wires, TRIGGER_DECOY))
        return 0;
    responder->decoy = decoy_watch(&run->plan, run->sandbox.init, err);
    if (responder->decoy < 0)
        return -1;
    return control_watch(&run->control, responder->decoy) < 0
               ? fail_errno(err, "cannot watch the decoy")
               : 0;
}

/* Returns TRIGGER_COUNT for an event that no wire waits for. */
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
static void stop_workload(struct run *run, struct trip *trip)
{
    struct error err;
    bool kills = trip->response == RESPONSE_KILL;
    int64_t still_ns = 0;
    if (kills) /* quicker than the freeze where there are many, though less certain */
        sandbox_order(&run->sandbox, ORDER_SIGNAL_ALL, SIGSTOP);
    int frozen =
        control_freeze(run, kills ? KILL_PATIENCE_MS : FREEZE_PATIENCE_MS, &still_ns, &err);
    if (frozen == 0) {
        trip->contained_ns = still_ns;
    } else if (!kills) {
        trip->response = RESPONSE_KILL;
        trip->problem = pool_format(run->pool, "a freeze might not have held: %s", err.text);
    }
}

static void contain(struct run *run, struct trip *trip)
{
    if (trip->response == RESPONSE_REVOKE) {
        control_revoke(run);
        trip->contained_ns = event_clock();
    } else if (trip->response != RESPONSE_ALERT && control_has_workload(run)) {
        stop_workload(run, trip);
    }
}

static void start_hook(struct run *run, struct trip *trip)
{
    const struct armed_wire *armed =
        &run->responder->wires.items[trip->wire - run->profile->wires.items];
    if (trip->wire->hook.count == 0)
        return;
    SCOPED(buf_free) struct buf input = {0};
    write_hook_input(&input, run, trip);
    SCOPED_FD log = incident_open_log(run);
    struct error err;
    trip->hook = hook_start(&armed->hook, &input, log, &err);
    if (trip->hook > 0)
        trip->hook_ns = event_clock();
    else
        trip->problem = pool_copy(run->pool, err.text);
}

static void announce(struct run *run, const struct trip *trip)
{
    if (trip->wire->is_drill)
        return;
    SCOPED(buf_free) struct buf text = {0};
    describe_trip(&text, run, trip);
    say("%s", text.data);
}

/* Every response comes before any hook. */
static void handle(struct run *run, size_t first)
{
    struct responder *responder = run->responder;
    bool kills = false;
    for (size_t i = first; i < responder->trips.count; i++) {
        contain(run, &responder->trips.items[i]);
        kills |= responder->trips.items[i].response == RESPONSE_KILL;
    }
    SCOPED_JSON processes = incident_list_processes(run);
    if (kills)
        control_kill(run, ENDED_BY_TRIPWIRE);
    incident_open(run, processes);
    for (size_t i = first; i < responder->trips.count; i++)
        start_hook(run, &responder->trips.items[i]);
}

void respond_follow_up(struct run *run)
{
    struct responder *responder = run->responder;
    if (!responder || responder->followed_up == responder->trips.count)
        return;
    size_t first = responder->followed_up;
    size_t end = responder->followed_up = responder->trips.count;
    for (size_t i = first; i < end; i++) {
        const struct trip *trip = &responder->trips.items[i];
        run_note(run, &(struct event){EVENT_RESPONSE, .at_ns = event_clock(),
                                      .subject = response_names[trip->response],
                                      .reason = trigger_names[trip->wire->trigger]});
    }
    incident_update(run);
    for (size_t i = first; i < end; i++)
        announce(run, &responder->trips.items[i]);
}

static void note_use_of_decoy(struct run *run, const struct event *request)
{
    SCOPED(buf_free) struct buf reason = {0};
    buf_format(&reason, "its key was used in %s", request->subject);
    run_note(run, &(struct event){EVENT_DECOY, true, request->at_ns, .subject = "~/" DECOY_NAME,
                                  .reason = reason.data});
}

void respond_note(struct run *run, const struct event *event)
{
    struct responder *responder = run->responder;
    if (!responder)
        return;
    if (event->kind == EVENT_REQUEST && event->reason && ends_with(event->reason, DECOY_SHOWN))
        note_use_of_decoy(run, event);
    size_t first = responder->trips.count;
    enum trigger trigger = trigger_of(event);
    list_each(armed, responder->wires) {
        const struct wire *wire = armed->wire;
        if (wire->trigger == trigger && ++armed->seen == wire->count)
            list_add(run->pool, responder->trips,
                     (struct trip){wire, copy_event(run->pool, event), wire->response,
                                   .hook_status = HOOK_RUNNING});
    }
    if (responder->trips.count > first)
        handle(run, first);
}

void respond_attend(struct run *run)
{
    if (!run->responder || run->responder->decoy < 0)
        return;
    int64_t seen_ns = event_clock();
    for (size_t opens = decoy_count_opens(run->responder->decoy); opens > 0; opens--)
        run_note(run, &(struct event){EVENT_DECOY, false, seen_ns, .subject = "~/" DECOY_NAME,
                                      .reason = "it was opened"});
}

void respond_rearm(struct run *run)
{
    if (!run->responder)
        return;
    list_each(armed, run->responder->wires) {
        if (armed->wire->response == RESPONSE_FREEZE && armed->seen >= armed->wire->count)
            armed->seen = 0;
    }
}

size_t respond_trips(const struct run *run)
{
    return run->responder ? run->responder->trips.count : 0;
}

/* One that takes longer is left to finish on its own. */
static void await_hook(struct trip *trip)
{
    SCOPED_FD ended = (int)syscall(SYS_pidfd_open, trip->hook, 0);
    int64_t left_ms = HOOK_PATIENCE_MS - (event_clock() - trip->hook_ns) / 1000000;
    if (ended >= 0 && left_ms > 0)
        (void)poll(&(struct pollfd){ended, POLLIN, 0}, 1, (int)left_ms);
    int status = 0;
    if (waitpid(trip->hook, &status, WNOHANG) > 0)
        trip->hook_status =
            WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

void respond_finish(struct run *run)
{
    struct responder *responder = run->responder;
    if (!responder || responder->is_finished)
        return;
    responder->is_finished = true;
    fd_close(&responder->decoy);
    list_each(trip, responder->trips) {
        if (trip->response == RESPONSE_KILL && !trip->contained_ns &&
            run->control.gone_ns > trip->event.at_ns)
            trip->contained_ns = run->control.gone_ns;
        if (trip->hook > 0)
            await_hook(trip);
    }
    incident_update(run);
    list_each(trip, responder->trips) {
        if (trip->hook_status > 0)
            say("the hook %s ended with status %d", trip->wire->hook.items[0], trip->hook_status);
    }
    if (responder->incident)
        say("what is known of the incident is kept in %s", responder->incident);
}
