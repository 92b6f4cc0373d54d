/* A request's path, put in the one form that rules are matched against and that is sent on. */
#pragma once

#include "common/pool.h"

enum {
    MAX_PATH_BYTES = 8192
};

/* Servers disagree on what a path means, and each has its own mix of these quirks. A request must
 * be allowed in every combination. */
enum {
    READING_STRICT = 0,
    READING_ANY_CASE = 1,
    READING_SLASHES = 2,       /* %2F is a slash */
    READING_NO_PARAMETERS = 4, /* what follows ';' in a segment is ignored */
    READING_CUT_SHORT = 8,     /* %3F or %23 ends the path, as after a gateway that decodes it */
    READINGS = 16,
};

struct request_path {
    const char *text; /* no dot segments, doubled slashes or needless escapes */
    unsigned quirks;  /* those that could make a difference to it */
    strings segments[READINGS];
};

/* RAW starts with '/' and has no query. Returns NULL, or why the path is too ambiguous to check. */
const char *target_normalise(struct pool *pool, const char *raw, struct request_path *path);

/* Within a segment PATTERN is shell-style. "**" stands for any number of segments, or none. */
bool target_matches(const char *pattern, const strings *segments, unsigned reading);

/* QUERY, which is empty or starts with '?', without the parameters in NAMES. */
const char *target_drop_parameters(struct pool *pool, const char *query, const strings *names);
