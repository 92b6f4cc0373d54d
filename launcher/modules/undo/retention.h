/* How a journal comes to be listed, and how it goes. */
#pragma once

#include "launcher/modules/undo/journal.h"
#include "launcher/modules/undo/recent.h"

enum {
    JOURNALS_MAX_DAYS = 14,
    JOURNALS_MAX_COUNT = 100,
};
#define JOURNALS_MAX_BYTES (2 * JOURNAL_DEFAULT_BUDGET)

/* For a JOURNAL that is locked and has been read: writes its summary and lists it, or removes it if
 * it has nothing. Returns whether it is kept, or -1. */
int journal_conclude(struct journal *journal, enum recent_kind kind, int64_t ended_ns,
                     struct error *err);

/* Whether its run was killed, or its broker was, so that journal_recover has work to do. */
bool journal_needs_recovery(const struct journal *journal);
/* Does what was left undone, and tells PRINT what is held. It takes and returns as
 * journal_conclude. */
int journal_recover(struct journal *journal, void (*print)(const char *format, ...) PRINTF(1, 2),
                    struct error *err);

/* Removes a locked JOURNAL, with what it holds. */
void journal_discard(struct journal *journal);

/* Brings the journals within the limits above, oldest first. The newest always stays, and so do
 * held and kept files. */
void journals_prune(const char *state);
/* The same, and for all that ended before BEFORE_NS. Returns their ids. */
strings journals_prune_older(struct pool *pool, const char *state, int64_t before_ns);
