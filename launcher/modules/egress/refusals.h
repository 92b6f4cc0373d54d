/* What was refused goes to the blocks module. What failed is tallied here, in bounded space. */
#pragma once

#include "launcher/core/context.h"
#include "programs/proxy/protocol.h"

enum {
    MAX_REFUSAL_LINES = 20
};

struct refusals {
    struct context *context; /* NULL if nobody is to be told */
    struct pool pool;
    LIST(struct refusal {
        const char *text;
        unsigned long count;
    }) lines;
    unsigned long unlisted;
    uint32_t
        limits[PROXY_LIMIT_COUNT]; /* the value of each that was reached; no flood hides these */
};

/* TO is not on the list; its port is 0 if the name was only looked up. */
void refusals_add_host(struct refusals *refusals, struct destination to);
void refusals_add(struct refusals *refusals, struct destination to, const char *reason);
/* Something that was allowed, but did not work. */
void refusals_add_failure(struct refusals *refusals, const char *text);
void refusals_add_unsent(struct refusals *refusals, struct destination to);
void refusals_summarise(const struct refusals *refusals, struct pool *pool, strings *lines);
void refusals_clear(struct refusals *refusals);
