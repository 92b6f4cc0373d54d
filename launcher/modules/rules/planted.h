/* L6:2's rule on writes. A protected path that exists is mounted read-only. One that does not gets
 * no placeholder: if the run makes it, it is quarantined afterwards. */
#pragma once

#include "launcher/core/context.h"

enum {
    MAX_PROTECTED_PATHS = 4096
};

/* guards.c. Guards those that exist, and notes them in the pre-run state. */
int planted_guard(struct context *context, struct error *err);

/* The post-run scan of TOPS, beneath ROOT as for fd_open_beneath. It must follow git's, which
 * reopens the directories that the run closed. Returns -1 if the scan failed, which is also noted
 * in QUARANTINE. */
int planted_quarantine(const struct prerun_state *prerun, int root, strings tops,
                       struct quarantine *quarantine);
