/* Turns inotify's events into a list of the files that the host has changed, and counts how often
 * each has been read since. It is the monitor's, and runs in its process. */
#pragma once

#include <limits.h>

#include "programs/scan/claims.h"
#include "programs/scan/history.h"

struct change {
    struct directory_id directory;
    char name[NAME_MAX + 1]; /* empty if the root is a file, and this is it */
    struct change *next;

    bool is_due;           /* it has changed since it was last judged */
    int64_t not_before_ns; /* so that a file which keeps growing does not take all the time */
    bool is_new;           /* and not just written to */
    bool is_being_judged;
    struct change *moved_to; /* if it was renamed while it was being judged */
    bool had_secret_name;    /* before the command renamed it */
    bool is_exposed;         /* it is a secret that has no mask, so every read counts */

    unsigned reads;
    unsigned own_reads; /* the monitor's own, whose events are yet to come */
    bool was_unwatched; /* for a while, in which reads were not seen */
};

struct changes {
    const struct scan_request *request;
    struct claims claims;
    void *directories; /* a tsearch tree, by device and inode */
    void *watches;     /* the same directories, by watch descriptor */
    void *tree;        /* the changes, by directory and name */
    struct change *all;
    uint32_t move_cookie; /* of the last rename */
    struct change *moved;
    bool moved_is_open; /* by the command, for writing */

    struct pool pool;
    suspect_list sources;

    bool has_overflowed;
    bool lacks_watches;
    int64_t complete_ns; /* no change before this time of day has been missed */
    int64_t next_walk_ms;
};

/* Takes over the scanner's watches, and the events that its journal holds. */
void changes_open(struct changes *changes, const struct scan_request *request,
                  const struct buf *journal, const struct claim_ring *ring);

/* Takes every event so far. Where events were lost or cannot be had, it walks the roots instead:
 * now if IS_LAST, and otherwise at most a twentieth of the time. */
void changes_update(struct changes *changes, bool is_last);
/* Takes the events, and never walks. */
void changes_read_events(struct changes *changes);

/* NULL if its directory has gone. */
const char *change_path(struct pool *pool, const struct changes *changes,
                        const struct change *change);
/* Whether ROOT is no longer where it was watched. */
bool changes_have_lost_root(const struct changes *changes, const struct scan_root *root);

/* Frees the changes that need no more attention. */
void changes_prune(struct changes *changes);
