/* The thread that waits in a trapped call. Its memory is the workload's, and another thread may
 * change it at any time. */
#pragma once

#include <linux/seccomp.h>

#include "programs/calls/protocol.h"

struct caller {
    int listener;
    const struct seccomp_notif *call;
    struct memory memory;
};

void caller_init(struct caller *caller, int listener, const struct seccomp_notif *call);

/* Whether the call still waits. If so, its pid has not passed to another process since it began. */
bool caller_is_waiting(const struct caller *caller);

/* "/proc/PID/NAME". */
const char *caller_proc_path(struct pool *pool, const struct caller *caller, const char *name);

/* Makes PATH absolute. A relative one starts at the caller's descriptor BASE, and an empty one
 * means that descriptor. */
const char *caller_absolute_path(struct pool *pool, const struct caller *caller, int base,
                                 const char *path);
