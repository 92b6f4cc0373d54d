/* Lists the journals that can be undone, so that `last` and pruning need not open each. It is the
 * directory STATE/recent, with an empty file 1-TIME-BYTES-KIND-ID for each; 1 is the format's
 * version. A journal that has been discarded stays listed, so that `last` does not fall back to an
 * older one. */
#pragma once

#include "common/pool.h"

enum recent_kind {
    RECENT_RUN = 'r',
    RECENT_COMMAND = 'c', /* an undo or an apply */
};

struct recent {
    const char *id; /* NULL for none */
    enum recent_kind kind;
    int64_t ended_ns;
    uint64_t bytes;
};

typedef LIST(struct recent) recent_list;

/* Oldest first. */
recent_list recent_all(struct pool *pool, const char *state);

/* Returns -1 with errno. */
int recent_add(const char *state, const struct recent *recent);
void recent_remove(const char *state, const struct recent *recent);
/* The same, for when only the id is known. Returns what was listed. */
struct recent recent_take(struct pool *pool, const char *state, const char *id);

/* The one that changed something last. A run that is live or was killed counts too. */
struct recent recent_last(struct pool *pool, const char *state, bool wants_run);

/* When the log of the journal at DIR was last written, or 0 if it has no record. */
int64_t recent_log_time(const char *dir);
