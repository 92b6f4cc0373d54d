/* The merge of one repository's refs, HEADs and indexes. A commit or a value is "" for none. */
#pragma once

#include "programs/stage/review.h"

/* A ref that the run changed. */
struct moved_ref {
    const char *name;
    const char *host;
    const char *run;
    const char *result; /* one of those two */
    bool has_diverged;  /* the other then needs a name too */
};

struct history {
    struct review *review;
    const struct git_repository *repository;
    /* Otherwise the refs are not in files, or were not saved at the start, and the next five are
     * empty. */
    bool knows_refs;
    struct refs base, host, run;
    struct buf host_packed;
    LIST(struct moved_ref) moved; /* sorted by name */

    bool host_changed_refs;
    bool host_changed; /* refs, or a HEAD or an index */
};

/* What a checkout is on. */
struct position {
    const char *head;
    const char *commit;
};

struct checkout_merge {
    const struct git_repository *checkout;
    struct position base, host, run;
    bool host_moved;
    bool run_moved;
    bool follows_run; /* it ends on the run's commit, and not on another of the host's */
};

/* merge_refs.c */

void refs_load(struct history *history);
/* Decides on each ref that the run changed. */
void refs_merge(struct history *history);
struct moved_ref *refs_find_moved(const struct history *history, const char *name);
/* The value that NAME will have. */
const char *refs_result(const struct history *history, const char *name);
/* Makes the changes to the files of the refs say what was decided. */
void refs_land(struct history *history);
/* Gives COMMIT the branch NAME.SIDE-ID, and returns that name. */
const char *refs_add_beside(struct history *history, const char *name, const char *side,
                            const char *commit);
/* For a change to the reflog of NAME. */
void reflog_merge(struct history *history, struct change *change, const char *name);

/* merge_index.c */
void index_merge(struct history *history, const struct checkout_merge *merge,
                 struct change *change);
