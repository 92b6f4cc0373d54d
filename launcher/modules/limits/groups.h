/* The cgroups of one run: one on v2, and one in each hierarchy on v1. */
#pragma once

#include "launcher/core/limit_kinds.h"
#include "launcher/core/module.h"
#include "launcher/modules/limits/parent.h"

struct groups {
    struct parents parents;
    struct spec_cgroup each[CONTROLLER_COUNT];
    size_t count;
    const char *dirs[CONTROLLER_COUNT]; /* the same, by controller; NULL where there is none */
    const char *own_leaf;               /* the leaf that astbox moved to, or NULL */
};

/* Makes them beneath NAMED, which may be NULL, for the controllers in groups->parents.wanted. They
 * are first listed in the run's directory. groups_remove must follow, whatever this returns. */
int groups_create(const struct context *context, const char *named, struct groups *groups,
                  struct error *err);

/* Kills whatever is still in them. PRINT is told of one that cannot be removed. */
void groups_remove(struct groups *groups, void (*print)(const char *format, ...) PRINTF(1, 2));
void groups_recover(const struct recovery *recovery);

/* caps.c. One of VALUES is lowered where the caller's own cap is lower. */
int groups_set_caps(struct pool *pool, const struct groups *groups, uint64_t values[LIMIT_COUNT],
                    struct error *err);

/* Init shares the cap with the workload, and under a tight one would wait many seconds for its turn
 * to end it. Call this only once init has been told to. */
void groups_lift_cpu_cap(const struct groups *groups);

/* These give 0 where the kernel keeps no such count. */
uint64_t groups_memory_kills(const struct groups *groups);
uint64_t groups_peak_memory(const struct groups *groups);
uint64_t groups_cpu_microseconds(const struct groups *groups);
uint64_t groups_refused_forks(const struct groups *groups);

/* On v1, an eventfd that is signalled just before the kernel kills for memory. */
int groups_watch_memory(const struct groups *groups, struct error *err);
