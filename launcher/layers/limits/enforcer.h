/* One run's limits. The supervisor calls, in this order:
 *
 *     prepare → clone → catch_up → start → attend... → finish
 *
 * At the time limit it has every process sent SIGTERM. The end of the grace period is init's to
 * watch, so that a supervisor that is stopped, or stuck on its output, cannot stretch a run. */
#pragma once

#include "launcher/layers/limits/groups.h"
#include "launcher/plan/plan.h"
#include "probe/score/levels.h"

enum {
    GRACE_MILLISECONDS = 1000
};

struct sandbox;

struct enforcer {
    struct limits limits; /* those in force */
    const struct plan *plan;
    /* On v1 a process can join a group cheaply, so the groups are made while init builds. */
    bool joins_late;
    struct groups groups;
    int warning;  /* a timer for the time limit and then for the grace period, or -1 */
    int deadline; /* init's, for the end of the grace period, or -1 */
    int memory;   /* see groups_watch_memory; or -1 */

    bool out_of_time;
    bool out_of_memory;
    uint64_t cpu_microseconds; /* these three come from the cgroups, and are 0 without them */
    uint64_t peak_memory;
    uint64_t refused_forks;
};

#define ENFORCER_UNSET                              \
    {                                               \
        .warning = -1, .deadline = -1, .memory = -1 \
    }

/* Init's copy of the enforcer is from before the groups were made, so it is sent this, with the
 * door of each. */
struct late_groups {
    int version;
    size_t count;
    char hierarchies[CONTROLLER_COUNT][64];
};

/* JOURNAL is the run's folder, which is needed only where a cgroup is made. */
int enforcer_prepare(struct pool *pool, const struct plan *plan, const char *id, int journal,
                     struct enforcer *enforcer, struct error *err);

/* Makes the groups that init joins late, and sends them over CHANNEL. */
int enforcer_catch_up(struct pool *pool, const char *id, int journal, struct enforcer *enforcer,
                      int channel, struct error *err);

/* Vouches for what the probe cannot see. */
void enforcer_attest(struct pool *pool, const struct enforcer *enforcer, struct evidence *evidence);

/* Starts the clock. */
void enforcer_start(const struct enforcer *enforcer);

/* Call it when `warning` or `memory` is readable, and now and then besides. Returns whether the run
 * must end at once. */
bool enforcer_attend(struct enforcer *enforcer, const struct sandbox *sandbox);

/* Call it now and then. It fails if the sandbox has been moved out of its groups on cgroup v1. */
int enforcer_check_groups(const struct enforcer *enforcer, const struct sandbox *sandbox,
                          struct error *err);

/* Once init has ended, notes whether a limit was the cause, says so, and returns it. */
bool enforcer_conclude(struct enforcer *enforcer, bool command_ended);

/* Takes the last counts and removes the cgroups, for which it stops SANDBOX. */
void enforcer_finish(struct enforcer *enforcer, struct sandbox *sandbox);

/* inside.c */

/* Like clone with no stack. The child is in the groups that exist before this returns in it; if it
 * cannot join them, it gets 0 with *JOINED false, and errno. */
pid_t enforcer_clone(const struct enforcer *enforcer, unsigned flags, bool *joined);

/* For init, once it is in its root and before it has a child: joins any groups that come over
 * CHANNEL, enters its cgroup namespace, mounts the groups read-only, and sets the hard limits. */
int enforcer_confine(const struct enforcer *enforcer, const struct plan *plan, int channel,
                     struct error *err);

/* The options of the tmpfs that holds every private folder: names and values, ended by NULL. */
const char *const *enforcer_scratch_options(struct pool *pool, const struct plan *plan);
