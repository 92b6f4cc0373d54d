/* Score cards from files: saved reports, and the taxonomy's products.yaml. Both are untrusted. A
 * path may be "-" for standard input, or name a pipe. */
#pragma once

#include "launcher/core/score_card.h"

enum {
    SAVED_MAX_BYTES = 4 * 1024 * 1024,
    SAVED_MAX_ENTRIES = 256, /* a report's failures, and each layer's checks */
    SAVED_MAX_RULES = 1024, /* in one list; no profile can have more */
    SAVED_MAX_PATHS = 16384,
};

/* saved.c. Fields that this version does not know are kept, and ignored. */
int report_load(const char *path, json_t **report, struct error *err);
int saved_read(const char *path, struct buf *bytes, struct error *err);

/* products.c: a list of cards. With PATH as NULL, the published ones. */
int products_load(const char *path, json_t **cards, struct error *err);
