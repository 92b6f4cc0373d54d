/* What the supervisor knew about a stage before its run. It comes from no workload. */
#pragma once

#include "common/overlay.h"
#include "common/pool.h"

/* In the stage's directory. launcher/modules/staging/stage.h says what each is. */
#define STAGE_CHANGES_FILE "changes"
#define STAGE_EARLIER_FILE "earlier"
#define STAGE_APPLYING_FILE "applying"
#define STAGE_BASES "bases"
#define STAGE_MERGED "merged"
#define STAGE_SAVING "saving"
#define STAGE_PREVIEW "preview"

/* Every path is absolute, and is the host's. */
struct stage {
    struct pool *pool;
    /* As in the run's label. */
    const char *id;
    const char *name;
    const char *workspace;
    int64_t started_ns;
    int64_t since_ns; /* when it was last continued; or else when it started */

    const char *dir;
    int fd;
    int label;       /* locked by whoever reviews the stage; or -1 */
    bool is_running; /* it was opened only to be looked at */

    bool in_memory;   /* the layers are in a capped tmpfs until the stage is sealed */
    bool is_ruled;    /* L6:2 was built, so no flag applies a protected path */
    strings trees;    /* the workspace, and every other directory that was writable */
    const char *home; /* the one of those that is a kept home, or NULL */
    strings fixed;    /* what was masked or read-only within those */

    /* These have no link on the way to them. */
    strings search_path;  /* the caller's PATH, from its first directory that is in a tree */
    strings link_targets; /* what a protected link, or one that shadows a program, leads to; as
                             path_fold gives it */

    /* As in struct prerun_state. */
    strings gitdirs;
    strings granted;
    strings absent;
    strings worktree_paths;
    strings untracked_masks; /* three fields each: gitdir, path in its checkout, hash size */
};

#define STAGE_UNSET           \
    {                         \
        .fd = -1, .label = -1 \
    }

/* The number of the innermost tree that holds PATH, or SIZE_MAX. */
size_t stage_tree_of(const struct stage *stage, const char *path);
bool stage_is_home(const struct stage *stage, size_t tree);
/* Whether PATH was masked or read-only in tree number TREE. */
bool stage_is_fixed(const struct stage *stage, size_t tree, const char *path);
