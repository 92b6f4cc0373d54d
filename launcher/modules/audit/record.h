/* Writes a run's record, which docs/record.md describes. The first failure is kept, and after it
 * nothing more is written, so a record with a gap never gets a seal. Look at `has_failed` and
 * `is_full` before letting the run go on. */
#pragma once

#include <jansson.h>

#include "launcher/modules/audit/chain.h"
#include "launcher/modules/audit/flood.h"

#define RECORD_FILE "record.jsonl"

enum {
    RECORD_MAX_BYTES = 512 * 1024 * 1024
};

struct record {
    int fd; /* -1 if none is kept, and then nothing is written */
    const char *path;
    bool is_chained;
    struct digits link;
    uint64_t lines;
    uint64_t bytes;
    struct flood floods[EVENT_KIND_COUNT][2]; /* the second is of those that were denied */

    bool is_full; /* the run must end; the record can still be finished and sealed */
    bool has_failed;
    struct error failure;
};

#define RECORD_UNSET \
    {                \
        .fd = -1     \
    }

/* PATH must not exist, and must outlive RECORD. The file is locked until it is closed. */
int record_open(struct record *record, const char *path, bool is_chained, struct error *err);

/* Writes a line of the kind NAME. It takes over FIELDS, an object. */
void record_add(struct record *record, const char *name, json_t *fields);

/* Returns false if EVENT is part of a flood, and was only counted. */
bool record_event(struct record *record, const struct event *event);
/* For what the probe did, which must not be taken for the command's doing. */
void record_probe_event(struct record *record, const struct event *event);
/* Writes down the counts so far. */
void record_sum_floods(struct record *record);

void record_seal(struct record *record, const struct signing_key *key);
void record_close(struct record *record);
