/* Remembers which files were masked for a workspace. Without this, one run could unmask a secret
 * for the next: by removing the link that gave it away, or by dressing up the directory that holds
 * it as an installed dependency or as a test's. */
#pragma once

#include "common/error.h"
#include "common/pool.h"
#include "common/secret_text.h"

enum mask_cause {
    MASKS_BY_NAME,
    MASKS_BY_CONTENT,
    MASK_CAUSE_COUNT,
};

static inline enum mask_cause mask_cause_of(enum secret_kind kind)
{
    return kind == SECRET_NAME ? MASKS_BY_NAME : MASKS_BY_CONTENT;
}

/* Sorted. */
strings masks_recall(struct pool *pool, const char *state, const char *workspace,
                     enum mask_cause cause);

/* Sorts each list of PATHS, and writes only one that differs from what is remembered. */
int masks_remember(const char *state, const char *workspace, strings paths[MASK_CAUSE_COUNT],
                   struct error *err);
