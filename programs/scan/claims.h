/* The monitor's side of the claims: it matches them with inotify's events. */
#pragma once

#include "programs/scan/protocol/claim_ring.h"

struct held_claim {
    struct claim claim;   /* the latest */
    unsigned unmatched;   /* how many still await their event */
    char *unwatched_path; /* where its file is, if its events may have been missed; or NULL */
    struct held_claim *next;
};

struct claims {
    const struct claim_ring *ring;
    uint64_t taken;
    int64_t horizon_ms; /* earlier claims have lapsed, unless their file is open */
    void *tree;
    struct held_claim *all;
};

/* Call it after reading events and before judging them, as a claim comes before its event. */
void claims_update(struct claims *claims);
/* Every event up to IDLE_MS has been dealt with. */
void claims_expire(struct claims *claims, int64_t idle_ms);
struct held_claim *claims_find(const struct claims *claims, enum claim_kind kind,
                               struct directory_id directory, const char *name);

/* Whether a claim accounts for the inotify event with MASK, which may use it up. */
bool claims_cover(struct claims *claims, struct directory_id directory, const char *name,
                  uint32_t mask);

/* The name has gone, or is now another file's. Returns whether the command had that file open. */
bool claims_release(struct claims *claims, struct directory_id directory, const char *name);
/* A file that the command has open has been renamed to this name. */
void claims_add_open(struct claims *claims, struct directory_id directory, const char *name);
