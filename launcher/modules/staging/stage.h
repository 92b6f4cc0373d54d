/* A stage holds what a run at L3:4 wrote, until that is applied or discarded. STATE/staged/ID has:
 *
 *     stage           what was known before the run
 *     layers/N/upper  the upper layer of the overlay on tree N. All of it is the workload's.
 *     changes         how those differed from the host at the end, once the stage is sealed
 *     applying        there from the first change that lands until the last
 *
 * Whoever uses a stage holds a lock on its directory. The rest of this directory's modules:
 *
 *     staging.h  a stage during its run         changes.h  sealing, and the list of changes
 *     review.h   conflicts, and what is held    apply.h    landing them
 *     patch.h    the patch                      report.h   the summary
 */
#pragma once

#include <sys/stat.h>

#include "common/error.h"
#include "common/pool.h"
#include "launcher/core/spec.h"
#include "launcher/core/state/lookup.h"

#define STAGE_CHANGES "changes"
#define STAGE_APPLYING "applying"

/* Every path is absolute, and is the host's. */
struct stage {
    struct pool *pool;
    struct run_label label;
    const char *dir;
    int fd;

    bool in_memory; /* the layers are in a capped tmpfs until the stage is sealed */
    bool is_ruled;  /* L6 was built, so no flag lands a protected path */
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

/* Makes and locks the directory for a STAGE whose other fields are filled in. */
int stage_create(const char *state, struct stage *stage, struct error *err);

/* Makes this the stage that `last` means. */
void stage_mark_last(const struct stage *stage);

/* Finds and locks the stage of the run that WORD names. */
int stage_open(struct pool *pool, const char *state, const char *word, struct stage *stage,
               struct error *err);

/* Where tree number TREE's upper layer is, from the directory of layers. */
const char *stage_upper(struct pool *pool, size_t tree);

/* Relative to the workspace if it lies there. */
const char *stage_show(const struct stage *stage, const char *path);

int stage_remove(struct stage *stage, struct error *err);
void stage_close(struct stage *stage);

/* A stage with no change is kept, so that its run can be asked about; but only the newest few. */
void stage_prune_empty(const char *state);
