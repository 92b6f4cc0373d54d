/* A score and its evidence as JSON, for astbox's own sandboxes and for external ones. */
#pragma once

#include "launcher/core/host.h"
#include "launcher/core/json.h"
#include "launcher/core/verdict.h"

enum {
    REPORT_SCHEMA = 1
};

struct score_card {
    const struct fingerprint *target;
    const struct verdict *verdict;
    const struct evidence *evidence;     /* NULL if nothing was measured */
    const char *standing;                /* "witnessed", "inside-only" or "none" */
    const char *mechanisms[LAYER_COUNT]; /* NULL for none */
};

json_t *json_score_card(const struct score_card *card);
json_t *report_of_fingerprint(const struct fingerprint *fingerprint);
json_t *json_exits(exits ways);
json_t *json_level(int level);
json_t *json_threats(const struct fingerprint *fingerprint);
json_t *json_host(const struct host *host);
