/* Parses score cards from files: saved reports, and the taxonomy's products.yaml. Both are
 * untrusted, so this runs in the confined helper of cli/saved_file.h. */
#pragma once

#include "launcher/core/score_card.h"

enum {
    SAVED_MAX_BYTES = 4 * 1024 * 1024,
    SAVED_MAX_ENTRIES = 256, /* a report's failures, and each layer's checks */
    SAVED_MAX_RULES = 1024,  /* in one list; no profile can have more */
    SAVED_MAX_PATHS = 16384,
};

struct saved_file {
    const char *path;
    const char *bytes;
    size_t length;
};

/* saved.c. Fields that this version does not know are kept, and ignored. */
int report_parse(const struct saved_file *file, json_t **report, struct error *err);

/* products.c: a list of cards. With FILE as NULL, the published ones. */
int products_parse(const struct saved_file *file, json_t **cards, struct error *err);
