/* The helpers that read what a run staged:
 *
 *     astbox-bases   during the run, saves the version that both sides of a merge started from
 *     astbox-seal    compares the upper layers with the host, and lists the changes
 *     astbox-review  reads the stored list, merges, and finds conflicts and what is to be held back
 */
#pragma once

#include "programs/stage/protocol/holds.h"
#include "programs/stage/protocol/reply.h"

/* What becomes of a change that does not merge with the host's. */
enum resolution {
    RESOLVE_NOTHING,
    RESOLVE_MARK,      /* `apply --merge` */
    RESOLVE_OVERWRITE, /* `apply --overwrite` */
};

struct review_options {
    struct selection selection;
    enum resolution resolution;
    bool is_to_continue; /* it fails if a command could not safely go on from the stage */
};

struct stage_request {
    const struct stage *stage;
    int memory;  /* the directory of layers if that is in a tmpfs, or else -1 */
    int inotify; /* for astbox-bases; may be -1 */

    /* The rest is for the review. */
    struct review_options options;
    const change_list *listed; /* in place of the stored list; may be NULL */
    bool can_merge;            /* it can write in STAGE_MERGED */
    const char *git;           /* may be NULL */
};

/* These take a struct stage_request. */

/* Sends an empty list once the command may start, and then works until it is killed. */
int stage_bases_main(void *data, int channel);
int stage_seal_main(void *data, int channel);
int stage_review_main(void *data, int channel);
