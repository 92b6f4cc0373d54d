/* Where the journal of a run that changed the host is kept. STATE/journals/ID has:
 *
 *     journal  the trees that the run could write
 *     data/    the journal itself: see programs/writes/protocol/journal.h
 *     summary  how much is in that, once the run has ended
 *
 * Whoever writes to one holds a lock on its directory. */
#pragma once

#include "launcher/core/state/lookup.h"

#define JOURNAL_DATA_DIR "data"

#define JOURNAL_DEFAULT_BUDGET ((uint64_t)4 << 30)

struct journal_summary {
    uint64_t changed; /* paths */
    uint64_t held;    /* files, with those that were kept from beside the workspace */
    uint64_t lost;    /* objects */
    uint64_t bytes;
};

struct journal_dir {
    const char *path;
    int fd;
    strings trees;
};

#define JOURNAL_DIR_UNSET \
    {                     \
        .fd = -1          \
    }

/* Makes and locks one, with an empty data/. */
int journal_dir_create(struct pool *pool, const char *state, const struct run_label *label,
                       strings trees, struct journal_dir *dir, struct error *err);
/* Opens the one at PATH, and takes no lock. */
int journal_dir_open(struct pool *pool, const char *path, struct journal_dir *dir,
                     struct error *err);
void journal_dir_remove(struct journal_dir *dir);
void journal_dir_close(struct journal_dir *dir);

/* These return -1 with errno. A run that is live, or was killed, has none. */
int journal_summary_write(int dir, const struct journal_summary *summary);
int journal_summary_read(int dir, struct journal_summary *summary);
