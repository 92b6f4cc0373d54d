/* Records as they are stored: STATE/records/ID/record.jsonl. */
#pragma once

#include "launcher/core/state/lookup.h"

struct stored_record {
    int fd;
    const char *path;
    const char *run; /* its id; NULL if it was named as a file */
};

#define STORED_RECORD_UNSET \
    {                       \
        .fd = -1            \
    }

/* Opens the record of the run WORD or, failing that, the file WORD. The order matters, as a
 * workload can leave a file named `last` in its workspace. */
int record_find(struct pool *pool, const char *state, const char *word, struct stored_record *found,
                struct error *err);
void stored_record_close(struct stored_record *record);

/* Removes a run's directory, STATE/records/ID. */
int record_remove(const char *dir, struct error *err);
