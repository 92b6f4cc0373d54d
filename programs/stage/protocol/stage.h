/* What the supervisor knew about a stage before its run. It comes from no workload. */
#pragma once

#include "common/overlay.h"
#include "common/pool.h"

#define STAGE_CHANGES_FILE "changes"
#define STAGE_APPLYING_FILE "applying"

/* Every path is absolute, and is the host's. */
struct stage {
    struct pool *pool;
    /* As in the run's label. */
    const char *id;
    const char *name;
    const char *workspace;
    int64_t started_ns;

    const char *dir;
    int fd;

    bool in_memory; /* the layers are in a capped tmpfs until the stage is sealed */
    bool is_ruled;  /* L6:2 was built, so no flag applies a protected path */
    strings trees;  /* the workspace, and every other directory that was writable */
    strings fixed;  /* what was masked or read-only within those */

    /* As in struct prerun_state. */
    strings gitdirs;
    strings granted;
    strings absent;
    strings worktree_paths;
    strings untracked_masks; /* three fields each: gitdir, path in its checkout, hash size */
};

#define STAGE_UNSET \
    {               \
        .fd = -1    \
    }
