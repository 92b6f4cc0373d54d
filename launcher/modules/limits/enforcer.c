#include "launcher/modules/limits/enforcer.h"

#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    CHECK_MILLISECONDS = 2500,
    MAX_KILL_POLLS = 1000,
    KILL_POLL_MICROSECONDS = 100
};

/* What to name in a refusal. */
static const char *who_asked(const struct limits *limits)
{
    static const enum limit of_cgroups[] = {LIMIT_MEMORY, LIMIT_CPUS, LIMIT_PIDS, LIMIT_IO};
    array_each(limit, of_cgroups) {
        if (limits->origins[*limit] && plan_level(&limits->context->plan, LAYER_RESOURCES) < 3)
            return limits->origins[*limit];
    }
    return "L2:3";
}

/* With SCHED_RESET_ON_FORK the policy matches neither, which is right. A SCHED_DEADLINE process can
 * fork only with that flag. */
static bool children_are_real_time(void)
{
    int policy = sched_getscheduler(0);
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

static int prepare_groups(struct limits *limits, struct context *context, struct error *err)
{
    struct groups *groups = &limits->groups;
    const bool *wanted = groups->parents.wanted;
    if (!wanted[CONTROLLER_MEMORY] && !wanted[CONTROLLER_CPU] && !wanted[CONTROLLER_PIDS])
        return 0;
    if (groups_create(context, limits->cgroup_parent, groups, err) < 0 ||
        groups_set_caps(context->pool, groups, limits->values, err) < 0)
        return -1;
    for (size_t i = 0; i < groups->count; i++)
        list_add(context->pool, context->fds.cgroups, groups->each[i]);
    if (groups->parents.version != 1)
        return 0;
    /* On v1 astbox itself does not move, so the witness need not read its cgroups again. */
    context->witness.cgroups = &groups->parents.callers;
    return wanted[CONTROLLER_MEMORY] && (limits->memory = groups_watch_memory(groups, err)) < 0 ? -1
                                                                                                : 0;
}

int enforcer_prepare(void *self, struct context *context, struct error *err)
{
    struct limits *limits = self;
    limits->context = context;
    if (limits->groups.parents.wanted[CONTROLLER_CPU] && children_are_real_time())
        return fail(err,
                    "%s cannot cap CPUs, as astbox has a real-time scheduling policy, which no "
                    "cap binds; start it with 'chrt --other 0 astbox ...'",
                    who_asked(limits));
    if (prepare_groups(limits, context, err) < 0)
        return fail_within(err, "%s needs a cgroup", who_asked(limits));
    if (limits->has_deadline &&
        (limits->deadline = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0)
        return fail_errno(err, "L2: cannot make a timer");
    context->fds.deadline = limits->deadline;
    return 0;
}

static struct amount figure(const struct limits *limits, enum limit limit)
{
    return quantity_format(limit_kinds[limit].quantity, limits->values[limit]);
}

/* The probe cannot see the deadline. */
int enforcer_prove(void *self, struct context *context, struct error *err)
{
    (void)err;
    const struct limits *limits = self;
    if (limits->deadline >= 0)
        evidence_attest(
            &context->evidence, "l2.wall-time",
            pool_format(context->pool, "it is ended after %s", figure(limits, LIMIT_TIME).text));
    return 0;
}

static void set_timer(const struct limits *limits, struct timer *timer, uint64_t milliseconds)
{
    loop_set_timer(limits->context->loop, timer, event_clock() + (int64_t)milliseconds * 1000000);
}

static void note_out_of_time(struct limits *limits)
{
    limits->context->outcome.is_out_of_time = true;
    limit_events_check(limits);
    limit_events_emit(limits, "time", "the run's time is up");
}

/* It fires at the time limit, and again at the end of the grace period. */
static void handle_time_limit(void *data)
{
    struct limits *limits = data;
    struct context *context = limits->context;
    if (context->sandbox->has_ended)
        return;
    if (context->outcome.is_out_of_time) {
        groups_lift_cpu_cap(&limits->groups);
        return;
    }
    sandbox_call(context->sandbox, signal, SIGNAL_ALL, SIGTERM);
    set_timer(limits, &limits->time_limit, GRACE_MILLISECONDS);
    note_out_of_time(limits);
}

/* One process killed for memory ends them all. Returns whether there was one. */
static bool kill_if_out_of_memory(const struct limits *limits)
{
    if (groups_memory_kills(&limits->groups) == 0)
        return false;
    sandbox_call(limits->context->sandbox, signal, SIGNAL_ALL, SIGKILL);
    groups_lift_cpu_cap(&limits->groups);
    return true;
}

/* The event comes before the kill, and also when a group further up runs short and the victim is
 * someone else's. When the whole host runs short there is none. So the count decides. */
static void handle_memory(void *data, uint32_t events)
{
    (void)events;
    const struct limits *limits = data;
    uint64_t times = 0;
    if (read(limits->memory, &times, sizeof times) != sizeof times)
        return;
    for (int polls = 0; !kill_if_out_of_memory(limits) && polls < MAX_KILL_POLLS; polls++)
        (void)usleep(KILL_POLL_MICROSECONDS);
}

static void check_periodically(void *data)
{
    struct limits *limits = data;
    struct context *context = limits->context;
    if (context->sandbox->has_ended || kill_if_out_of_memory(limits))
        return;
    limit_events_check(limits);
    set_timer(limits, &limits->periodic, CHECK_MILLISECONDS);
    if (limits->groups.parents.version != 1 || sandbox_call(context->sandbox, is_in_cgroups))
        return;
    struct error err;
    error_set(&err, ERROR_FAILED, 0,
              "the host moved the sandbox out of its cgroups, as systemd does in a unit without "
              "Delegate=yes");
    context_fail(context, &err);
}

void enforcer_start(void *self, struct context *context)
{
    struct limits *limits = self;
    limits->time_limit = (struct timer){.handle = handle_time_limit, .data = limits};
    limits->periodic = (struct timer){.handle = check_periodically, .data = limits};
    limits->memory_watch = (struct watch){.handle = handle_memory, .data = limits};
    if (limits->deadline >= 0) {
        uint64_t last_ms = limits->values[LIMIT_TIME] + GRACE_MILLISECONDS;
        struct timespec delay = {(time_t)(last_ms / 1000), (long)(last_ms % 1000) * 1000000};
        /* It cannot fail, given a timer and a time within range. */
        (void)timerfd_settime(limits->deadline, 0, &(struct itimerspec){.it_value = delay}, NULL);
        set_timer(limits, &limits->time_limit, limits->values[LIMIT_TIME]);
    }
    loop_watch(context->loop, &limits->memory_watch, limits->memory, EPOLLIN);
    limit_events_start(limits);
    if (limits->groups.count > 0 || limits->events.scratch >= 0)
        set_timer(limits, &limits->periodic, CHECK_MILLISECONDS);
}

void enforcer_contain(void *self, struct context *context, enum containment action)
{
    const struct limits *limits = self;
    if (action == CONTAINMENT_KILL && context_has_workload(context))
        groups_lift_cpu_cap(&limits->groups);
}

static void blame_time(const struct limits *limits, struct context *context)
{
    context->outcome.reason = REASON_TIME;
    context->outcome.exit_code = EXIT_OUT_OF_TIME;
    context_say(context, "the time limit of %s ended the run; --timeout sets it",
                figure(limits, LIMIT_TIME).text);
}

static void blame_memory(struct limits *limits, struct context *context)
{
    limits->is_out_of_memory = true;
    context->outcome.reason = REASON_MEMORY;
    context->outcome.exit_code = EXIT_KILLED;
    if (limits->values[LIMIT_MEMORY])
        context_say(context, "the run ran out of memory, with a limit of %s; --memory sets it",
                    figure(limits, LIMIT_MEMORY).text);
    else
        context_say(context, "the run ran out of memory");
    limit_events_emit(limits, "memory", "the kernel killed a process for want of memory");
}

/* At the deadline init exits with no report, which the engine takes for its death. */
void enforcer_stop(void *self, struct context *context)
{
    struct limits *limits = self;
    limit_events_check(limits);
    if (context->loop->has_failed)
        return;
    if (!context->outcome.is_out_of_time && !context->sandbox->command_ended &&
        limits->deadline >= 0 && fd_wait(limits->deadline, POLLIN, 0))
        note_out_of_time(limits);
    if (context->outcome.is_out_of_time)
        blame_time(limits, context);
    else if (groups_memory_kills(&limits->groups) > 0)
        blame_memory(limits, context);
}

void enforcer_release(void *self, struct context *context)
{
    struct limits *limits = self;
    struct groups *groups = &limits->groups;
    loop_set_timer(context->loop, &limits->time_limit, 0);
    loop_set_timer(context->loop, &limits->periodic, 0);
    loop_close_fd(context->loop, &limits->memory_watch, &limits->memory);
    fd_close(&limits->deadline);
    limit_events_close(&limits->events, context->loop);
    limits->cpu_microseconds = groups_cpu_microseconds(groups);
    limits->peak_memory = groups_peak_memory(groups);
    limits->refused_forks = groups_refused_forks(groups);
    groups_remove(groups, context->print);
}

bool limits_ran_out_of_memory(const struct context *context)
{
    const struct limits *limits = context_module(context, &limits_module);
    return groups_memory_kills(&limits->groups) > 0;
}
