/* Compares the evidence with the target, for astbox's own sandboxes and for external ones. */
#pragma once

#include "common/buf.h"
#include "probe/score/levels.h"

struct exit {
    const char *kind; /* "network", "host", "credential", "socket", "fifo" or "proxy" */
    const char *to;
    const char *name; /* a credential route's */
    bool ruled;       /* only requests that match a rule pass */
};

typedef LIST(struct exit) exits;

struct verdict {
    struct fingerprint score;
    exits exits;
    bool met;
    strings failures;   /* each gives the layer, the cause and the fix */
    const char *advice; /* for a sandbox of astbox's: flags with which it would be met, or NULL */
};

struct judge {
    struct pool *pool;
    const struct evidence *evidence;
    struct verdict *verdict;
};

void judge_layer(const struct judge *judge, const struct fingerprint *target, bool exact,
                 enum layer layer);

/* Adds a failure: TEXT, followed by what the check at INDEX found and what would fix it. */
void judge_blame(const struct judge *judge, struct buf *text, size_t index);

/* Adds the exits that the checks found to those that are known, and decides. */
void judge_conclude(const struct judge *judge, bool no_exits);
