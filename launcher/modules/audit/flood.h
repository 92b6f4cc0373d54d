/* Keeps a workload from filling the disk through its record. Each kind of event has an allowance of
 * bytes, and another for those that were denied, so a flood of one sort hides no other. Past its
 * allowance an event is only counted. It reads no clock, and goes by the events' times. */
#pragma once

#include "common/pool.h"
#include "launcher/core/event.h"

enum {
    FLOOD_MAX_SUBJECTS = 32,
    FLOOD_SUBJECT_BYTES = 200,
};

/* {0} has its whole allowance. */
struct flood {
    int64_t spent; /* bytes used, less what has been refilled since */
    int64_t refilled_ns;

    uint64_t count; /* of the events that were left out since the last summary */
    LIST(struct flood_subject {
        const char *text;
        uint64_t count;
    }) subjects;
    struct pool pool;
};

/* Whether EVENT may be written; then add its length to `spent`. If not, it has been counted. */
bool flood_admits(struct flood *flood, const struct event *event);

/* Forgets the counts. */
void flood_clear(struct flood *flood);
