/* What the parts of the review share. review.c calls them in turn. */
#pragma once

#include "programs/git/index.h"
#include "programs/stage/checkouts.h"
#include "programs/stage/protocol/bases.h"
#include "programs/stage/refs.h"
#include "programs/stage/scratch.h"

struct review {
    const struct stage *stage;
    struct pool *pool;
    struct review_options options;
    change_list changes;
    change_list derived; /* joined to those at the end */
    checkout_list checkouts;
    struct scratch scratch;
    const char *why_not_continue;

    /* merge_files.c's: the BASE_CLEAN whose index is in the scratch repository. */
    ino_t clean_identity;
    strings dirty;
    git_index clean;
};

/* outcomes.c. Each of these settles how CHANGE ends. NOTE may be NULL. */

void review_skip(struct change *change, const char *note);
/* No option gets past this conflict. */
void review_refuse(struct change *change, const char *why);
/* It lands in spite of the host's change, in directories that are made again if need be. */
void review_land(struct review *review, struct change *change);
/* The same, but as a file with CONTENT and MODE. */
void review_land_content(struct review *review, struct change *change, mode_t mode,
                         const struct buf *content);
/* SIDE is kept beside the other, under a name that is free. */
void review_put_aside(struct review *review, struct change *change, enum aside side);
/* The change at PATH. If there is none, one is derived, which lasts until the next call. */
struct change *review_change_at(struct review *review, const char *path);
/* The change at DIR/NAME, or NULL. */
struct change *review_find(const struct review *review, const char *dir, const char *name);
void review_join_derived(struct review *review);

/* hazards.c. Why CHANGE could make git on the host run something, or commit a secret; or NULL. */
const char *git_hazard(const struct review *review, const struct change *change);
/* Whether GITDIR's core.worktree may be VALUE. */
bool git_accepts_worktree(const struct review *review, const char *gitdir, const char *value);

/* merge_files.c */

/* Gives the base of CHANGE, if there is one that is known to be right. */
bool review_read_base(struct review *review, const struct change *change, struct base *base);
/* For a conflict that nothing else has settled: merges it, or resolves it as the user has asked. */
void merge_file(struct review *review, struct change *change);

/* merge_config.c. Returns false unless CHANGE is to the settings of a repository of the host's. */
bool merge_config(struct review *review, struct change *change);

/* merge_repository.c. CHECKOUTS are those of one repository. */
void merge_repository(struct review *review, const checkout_list *checkouts);

/* moves.c. If a move's deletion were applied and its new file held back, `discard` would drop the
 * only copy. So the deletion is held back too. */
void hold_moves_whole(struct review *review);
