/* The resource limits that there are, as profiles and reports name them. */
#pragma once

#include "common/quantity.h"

enum limit {
    LIMIT_MEMORY,
    LIMIT_CPUS,
    LIMIT_PIDS,
    LIMIT_DISK,
    LIMIT_TIME,
    LIMIT_IO,
    LIMIT_NPROC,
    LIMIT_COUNT,
};

struct limit_kind {
    const char *key;   /* in a profile */
    const char *field; /* in a report */
    enum quantity quantity;
    uint64_t least;
    uint64_t most;
    uint64_t standard; /* for a target that names L2 and gives no figure; or 0 */
};

extern const struct limit_kind limit_kinds[LIMIT_COUNT];

/* Checks the range too. ORIGIN starts the message. */
int limit_parse(enum limit limit, const char *text, const char *origin, uint64_t *value,
                struct error *err);
