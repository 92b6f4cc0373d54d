#include "launcher/layers/limits/enforcer.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/sandbox/sandbox.h"

enum {
    MOST_MEMBERSHIP_BYTES = 1 << 16,
    MOST_KILL_POLLS = 1000,
    KILL_POLL_MICROSECONDS = 100
};

/* What to name in a refusal. */
static const char *who_asked(const struct plan *plan)
{
    static const enum limit of_cgroups[] = {LIMIT_MEMORY, LIMIT_CPUS, LIMIT_PIDS, LIMIT_IO};
    const struct offer *offer = plan->offers[LAYER_RESOURCES];
    array_each(limit, of_cgroups) {
        if (plan->limits.origins[*limit] && !(offer && offer->level >= 3))
            return plan->limits.origins[*limit];
    }
    return "L2:3";
}

/* With SCHED_RESET_ON_FORK the answer is neither, rightly; and SCHED_DEADLINE forks only with it.
 */
static bool children_are_real_time(void)
{
    int policy = sched_getscheduler(0);
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

static int prepare_groups(struct pool *pool, const struct plan *plan, const char *id, int journal,
                          struct enforcer *enforcer, struct error *err)
{
    struct groups *groups = &enforcer->groups;
    bool *wanted = groups->parents.wanted;
    wanted[CONTROLLER_IO] = plan->limits.values[LIMIT_IO] > 0;
    /* The kernel traces a buffered write back to a group through the memory controller. */
    wanted[CONTROLLER_MEMORY] = plan->builds[MECHANISM_MEMORY_CAP] || wanted[CONTROLLER_IO];
    wanted[CONTROLLER_CPU] = plan->builds[MECHANISM_CPU_CAP];
    wanted[CONTROLLER_PIDS] = plan->builds[MECHANISM_PROCESS_CAP];
    if (!wanted[CONTROLLER_MEMORY] && !wanted[CONTROLLER_CPU] && !wanted[CONTROLLER_PIDS])
        return 0;
    if (groups_create(pool, id, journal, &enforcer->limits, groups, err) < 0)
        return -1;
    if (groups->parents.version == 1 && wanted[CONTROLLER_MEMORY] &&
        (enforcer->memory = groups_watch_memory(groups, err)) < 0)
        return -1;
    return 0;
}

int enforcer_prepare(struct pool *pool, const struct plan *plan, const char *id, int journal,
                     struct enforcer *enforcer, struct error *err)
{
    enforcer->limits = plan->limits;
    enforcer->plan = plan;
    if (plan->builds[MECHANISM_CPU_CAP] && children_are_real_time())
        return fail(err,
                    "%s cannot cap CPUs, as astbox has a real-time scheduling policy, which no "
                    "cap binds; start it with 'chrt --other 0 astbox ...'",
                    who_asked(plan));
    if (!enforcer->joins_late && prepare_groups(pool, plan, id, journal, enforcer, err) < 0)
        return fail_within(err, "%s needs a cgroup", who_asked(plan));
    if (plan->builds[MECHANISM_WALL_TIME] &&
        ((enforcer->warning = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
         (enforcer->deadline = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0))
        return fail_errno(err, "L2: cannot make a timer");
    return 0;
}

int enforcer_catch_up(struct pool *pool, const char *id, int journal, struct enforcer *enforcer,
                      int channel, struct error *err)
{
    if (!enforcer->joins_late)
        return 0;
    if (prepare_groups(pool, enforcer->plan, id, journal, enforcer, err) < 0)
        return fail_within(err, "%s needs a cgroup", who_asked(enforcer->plan));
    const struct groups *groups = &enforcer->groups;
    struct late_groups message = {groups->parents.version, groups->count, {""}};
    int doors[CONTROLLER_COUNT] = {0};
    for (size_t i = 0; i < groups->count; i++) {
        const char *hierarchy = groups->each[i].hierarchy;
        memcpy(message.hierarchies[i], hierarchy,
               strnlen(hierarchy, sizeof message.hierarchies[i] - 1));
        doors[i] = groups->each[i].door;
    }
    /* If init has failed, this does too, and the supervisor soon hears why from init itself. */
    if (channel_send_fds(channel, &message, sizeof message, doors, groups->count) < 0 &&
        errno != EPIPE && errno != ECONNRESET)
        return fail_errno(err, "L2: cannot tell init its cgroups");
    return 0;
}

static struct amount figure(const struct enforcer *enforcer, enum limit limit)
{
    return quantity_format(limit_kinds[limit].quantity, enforcer->limits.values[limit]);
}

void enforcer_attest(struct pool *pool, const struct enforcer *enforcer, struct evidence *evidence)
{
    if (enforcer->deadline >= 0)
        evidence_attest(
            evidence, "l2.wall-time",
            pool_format(pool, "it is ended after %s", figure(enforcer, LIMIT_TIME).text));
}

/* It cannot fail, given a timer and a time within range. */
static void arm(int timer, uint64_t milliseconds)
{
    struct timespec delay = {(time_t)(milliseconds / 1000), (long)(milliseconds % 1000) * 1000000};
    if (timer >= 0)
        (void)timerfd_settime(timer, 0, &(struct itimerspec){.it_value = delay}, NULL);
}

void enforcer_start(const struct enforcer *enforcer)
{
    arm(enforcer->warning, enforcer->limits.values[LIMIT_TIME]);
    arm(enforcer->deadline, enforcer->limits.values[LIMIT_TIME] + GRACE_MILLISECONDS);
}

static bool take_event(int fd)
{
    uint64_t times = 0;
    return fd >= 0 && read(fd, &times, sizeof times) == sizeof times;
}

bool enforcer_attend(struct enforcer *enforcer, const struct sandbox *sandbox)
{
    bool has_rung = take_event(enforcer->warning);
    if (has_rung && enforcer->out_of_time) {
        groups_lift_cpu_cap(&enforcer->groups);
    } else if (has_rung) {
        enforcer->out_of_time = true;
        sandbox_order(sandbox, ORDER_SIGNAL_ALL, SIGTERM);
        arm(enforcer->warning, GRACE_MILLISECONDS);
    }
    /* The event comes before the kill, and also when a group further up runs short and the victim
     * is someone else. When the whole host runs short there is none. So the count decides. */
    for (int polls = take_event(enforcer->memory) ? MOST_KILL_POLLS : 0;; polls--) {
        if (groups_memory_kills(&enforcer->groups) > 0) {
            sandbox_order(sandbox, ORDER_SIGNAL_ALL, SIGKILL);
            groups_lift_cpu_cap(&enforcer->groups);
            return true;
        }
        if (polls == 0)
            return false;
        (void)usleep(KILL_POLL_MICROSECONDS);
    }
}

/* An init that is exiting is listed in no group either, and closes its channel a moment later. */
int enforcer_check_groups(const struct enforcer *enforcer, const struct sandbox *sandbox,
                          struct error *err)
{
    const struct groups *groups = &enforcer->groups;
    if (groups->count == 0 || groups->parents.version != 1)
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf lines = {0};
    if (file_read(AT_FDCWD, pool_format(&pool, "/proc/%d/cgroup", sandbox->init),
                  MOST_MEMBERSHIP_BYTES, &lines) < 0)
        return 0; /* hidepid */
    const char *ending = pool_format(&pool, "/%s", path_name(groups->each[0].folder));
    strings memberships = text_split(&pool, buf_text(&lines), "\n");
    size_t kept = 0;
    list_each(line, memberships)
        kept += ends_with(*line, ending);
    if (kept >= groups->count ||
        poll(&(struct pollfd){sandbox->control, POLLIN, 0}, 1, GRACE_MILLISECONDS) != 0)
        return 0;
    return fail(err, "the host moved the sandbox out of its cgroups, as systemd does in a unit "
                     "without Delegate=yes");
}

bool enforcer_conclude(struct enforcer *enforcer, bool command_ended)
{
    struct pollfd deadline = {enforcer->deadline, POLLIN, 0};
    enforcer->out_of_time |= !command_ended && poll(&deadline, 1, 0) > 0;
    enforcer->out_of_memory = !enforcer->out_of_time && groups_memory_kills(&enforcer->groups) > 0;
    if (enforcer->out_of_time)
        say("the time limit of %s ended the run; --timeout sets it",
            figure(enforcer, LIMIT_TIME).text);
    if (enforcer->out_of_memory && enforcer->limits.values[LIMIT_MEMORY])
        say("the run ran out of memory, with a limit of %s; --memory sets it",
            figure(enforcer, LIMIT_MEMORY).text);
    else if (enforcer->out_of_memory)
        say("the run ran out of memory");
    return enforcer->out_of_time || enforcer->out_of_memory;
}

void enforcer_finish(struct enforcer *enforcer, struct sandbox *sandbox)
{
    struct groups *groups = &enforcer->groups;
    fd_close(&enforcer->warning);
    fd_close(&enforcer->deadline);
    fd_close(&enforcer->memory);
    if (groups->count == 0)
        return;
    /* All that can be is done while init, the last process, is still taking its namespaces down. */
    for (size_t i = 0; i < groups->count; i++)
        fd_close(&groups->each[i].door);
    enforcer->cpu_microseconds = groups_cpu_microseconds(groups);
    enforcer->peak_memory = groups_peak_memory(groups);
    enforcer->refused_forks = groups_refused_forks(groups);
    sandbox_stop(sandbox);
    groups_remove(groups);
}
