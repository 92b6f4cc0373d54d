/* The store of snapshots, and astbox-snapshot's jobs on it. */
#pragma once

#include "common/helper.h"
#include "programs/snapshot/protocol.h"

/* Makes the store's directory in STATE if need be, and returns its descriptor. */
int store_open(const char *state, struct error *err);

struct job_result {
    struct job_outcome outcome;
    strings notes[NOTE_KINDS]; /* they hold the workload's text */
};

/* FDS are the store, and then those that the kind of job calls for. */
int job_start(const struct job *job, const int *fds, size_t count, struct helper *server,
              struct error *err);
/* Returns false if the next message, if there is one, is not about progress. */
bool job_take_progress(const struct helper *server, struct job_outcome *progress);
/* Waits for its result, for at most TIMEOUT_MS unless that is -1, and then ends it. */
int job_finish(struct pool *pool, struct helper *server, int timeout_ms, struct job_result *result,
               struct error *err);
