/* For the parts of the comparison with a baseline. Both reports may come from files, so any field
 * may be missing or of the wrong type. In doubt, a change counts as wider. */
#pragma once

#include "launcher/core/score_card.h"

struct review {
    struct pool *pool;
    const json_t *before;
    const json_t *now;
    json_t *changes;
};

/* baseline.c. SETTING is the report's name for what has changed. */
void changes_add(const struct review *review, const char *setting, bool wider, const char *format,
                 ...) PRINTF(4, 5);
/* A key of the report's `configuration`, or NULL. */
json_t *configured(const json_t *report, const char *key);
bool list_contains(const json_t *list, const json_t *item);

/* changes_access.c: paths, variables and tools. */
void changes_in_access(const struct review *review);
/* changes_settings.c: limits, devices, the home, the image, the snapshot and tripwires. */
void changes_in_settings(const struct review *review);
/* changes_rules.c: routes, pinned addresses, and rules on requests and commands. */
void changes_in_rules(const struct review *review);
