/* Reviews a staged change before it lands, for what git on the host would run. It judges
 * the tree as it would be, so a file counts if the host or the stage has it. The caller must be
 * confined, and able to read the stage's layers and the host's trees. */
#pragma once

#include <sys/stat.h>

#include "common/pool.h"

struct git_change;

/* Every path is absolute, and is the host's unless it says otherwise. */
struct git_stage {
    strings trees;
    /* As in struct prerun_state. */
    strings gitdirs;
    strings granted;
    strings absent;
    strings worktree_paths;
    strings untracked_masks; /* three fields each: gitdir, path in its checkout, hash size */

    /* Whether the stage has a change at PATH. What *FOUND points to may be in POOL. */
    bool (*find)(const void *data, struct pool *pool, const char *path, struct git_change *found);
    const void *data;
};

struct git_change {
    const char *path;
    const char *tree;   /* the staged tree that holds it */
    mode_t before;      /* 0 if it is new */
    mode_t after;       /* 0 if it is deleted */
    const char *staged; /* the absolute path of the new version, in the stage's layers */
    /* The same, beneath a descriptor. The path of the stage itself may have links in it. */
    int root;
    const char *in_root;
};

/* Why CHANGE could make git on the host run something, or commit a secret; or NULL. */
const char *git_review_change(struct pool *pool, const struct git_stage *stage,
                              const struct git_change *change);

/* Whether VALUE, as GITDIR's core.worktree, names the checkout whose .git file will name GITDIR. */
bool git_is_own_checkout(const struct git_stage *stage, const char *gitdir, const char *value);
