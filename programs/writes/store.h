/* The journal's directory: its log, its objects, and its budget of disk. */
#pragma once

#include "programs/writes/protocol/journal.h"
#include "programs/writes/supervisor.h"

struct store {
    int dir;
    struct supervisor *supervisor;
    uint64_t budget;
    uint64_t bytes;   /* of the objects */
    uint64_t grown;   /* how many of those were written into held files */
    uint64_t numbers; /* the last that was given to an object or a held file */

    int log; /* -1 until there is a record */
    uint64_t log_bytes;
    struct buf unwritten;
    bool is_full; /* of the log */
    int64_t renewed_ms;
};

void store_init(struct store *store, int dir, uint64_t budget, struct supervisor *supervisor);

/* The record is written by the next store_flush, which must come before the change is made. */
void store_log(struct store *store, struct journal_record record);
void store_flush(struct store *store);
void store_heartbeat(struct store *store);

/* Takes room for a file from the budget. Returns NULL, or why there is none. */
const char *store_reserve(struct store *store, const struct stat *status);
/* Counts BYTES that a held file has grown by. Those have as much again as the budget, so that what
 * was saved for undo cannot end a run. Returns NULL, or why there is no room. */
const char *store_count_growth(struct store *store, uint64_t bytes);

/* These return -1 with errno. The second replaces the object, if there is one. */
int store_link(struct store *store, uint64_t object, const char *path);
int store_copy(struct store *store, uint64_t object, int dir, const char *name);
