/* What is known of a workspace from before a run. */
#pragma once

#include <sys/stat.h>

#include "common/clock.h"
#include "common/pool.h"

struct prerun_state {
    /* A workload cannot forge a change time, so these bound what it can have touched. */
    int64_t since; /* from timespec_ns */
    int64_t until;

    strings gitdirs;
    strings trusted;        /* guarded paths that were granted */
    strings absent;         /* paths that git would run or read if they came to exist */
    strings worktree_paths; /* the same, relative to the top of any new checkout */

    /* In a staged run from L6:2, for the rules module. */
    strings protected_roots;  /* the writable trees of the workspace */
    strings protected_passed; /* what the run cannot write in them, or was granted */
};

bool prerun_saw_change(const struct prerun_state *prerun, const struct stat *status);
