/* The module's struct, and the hooks that enforce its limits during a run.
 *
 * At the time limit the supervisor has every process sent SIGTERM. Init watches for the end of the
 * grace period, so that a supervisor that is stopped, or blocked on output, cannot stretch a run.
 */
#pragma once

#include "launcher/modules/limits/groups.h"
#include "launcher/modules/limits/limits.h"

enum {
    GRACE_MILLISECONDS = 1000
};

/* For EVENT_LIMIT, whose subjects are "time", "memory", "pids" and "disk". */
struct limit_events {
    bool is_wanted;
    int forks; /* pids.events, which has EPOLLPRI when the cgroup refuses a fork; or -1 */
    struct watch forks_watch;
    int scratch; /* a directory on the sandbox's private filesystem; or -1 */
    uint64_t refused_forks;
    bool scratch_is_full;
};

struct limits {
    /* As they were asked for, until `select` adds the standard ones. 0 is no limit. */
    uint64_t values[LIMIT_COUNT];
    const char *origins[LIMIT_COUNT]; /* "FILE:LINE" or a flag; NULL if nobody asked for it */
    const char *cgroup_parent;        /* may be NULL */

    struct context *context; /* from `prepare` on */
    bool has_deadline;
    struct groups groups;
    int deadline; /* init's timerfd, for the end of the grace period; or -1 */
    struct timer time_limit;
    struct timer periodic;
    int memory; /* see groups_watch_memory; or -1 */
    struct watch memory_watch;
    struct limit_events events;

    bool is_out_of_memory;
    uint64_t cpu_microseconds; /* these three come from the cgroups, and are 0 without them */
    uint64_t peak_memory;
    uint64_t refused_forks;
};

/* enforcer.c */
int enforcer_prepare(void *self, struct context *context, struct error *err);
int enforcer_prove(void *self, struct context *context, struct error *err);
void enforcer_start(void *self, struct context *context);
void enforcer_contain(void *self, struct context *context, enum containment action);
void enforcer_stop(void *self, struct context *context);
void enforcer_release(void *self, struct context *context);

/* events.c. The second emits an event for each limit that has been reached since its last call. */
void limit_events_start(struct limits *limits);
void limit_events_check(struct limits *limits);
void limit_events_emit(const struct limits *limits, const char *limit, const char *reason);
void limit_events_close(struct limit_events *events, struct loop *loop);
