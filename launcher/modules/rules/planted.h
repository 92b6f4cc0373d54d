/* L6:2's rule on writes. A protected path that exists is mounted read-only. One that does not gets
 * no placeholder: if the run makes it, it is quarantined afterwards. */
#pragma once

#include "launcher/core/context.h"

enum {
    MAX_PROTECTED_PATHS = 4096
};

/* guards.c. Guards those that exist, and notes them in the pre-run state. */
int planted_guard(struct context *context, struct error *err);

/* What tells the file at PATH from any other that replaces it. DIR holds it. */
const char *planted_stamp(struct pool *pool, int dir, const char *path);

/* Whether the protected PATH is not the one that was there before the run. */
bool planted_is_new(const struct prerun_state *prerun, int dir, const char *path);

/* The post-run scan. It must follow git's, which reopens the directories that the run closed. */
void planted_quarantine(const struct prerun_state *prerun, struct quarantine *quarantine);
/* The same for the one directory TOP, in the tree that is open as ROOT. */
void planted_quarantine_beneath(const struct prerun_state *prerun, int root, const char *top,
                                struct quarantine *quarantine);
