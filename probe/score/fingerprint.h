/* The Agent Sandbox Taxonomy's notation: seven layers, each with a strength and a granularity. */
#pragma once

#include "common/error.h"
#include "probe/layer.h"

enum {
    DASH = -1, /* not addressed or, in a target, not named */
    MAX_STRENGTH = 4,
    MAX_GRANULARITY = 3,
};

struct fingerprint {
    int strength[LAYER_COUNT];
    int granularity[LAYER_COUNT];
};

/* Returned by value, so that it can be formatted in place. */
struct notation {
    char text[64];
};

struct fingerprint fingerprint_blank(void);
bool fingerprint_is_blank(const struct fingerprint *fingerprint);

/* Reads the full or the compact form, as people type them. */
int fingerprint_parse(const char *text, struct fingerprint *out, struct error *err);

/* All seven layers. */
struct notation fingerprint_format(const struct fingerprint *fingerprint);
/* The named layers only. */
struct notation fingerprint_format_target(const struct fingerprint *target);

/* Stacks OTHER on BASE: the maximum at each layer. */
void fingerprint_compose(struct fingerprint *base, const struct fingerprint *other);
/* Replaces the layers of BASE that OTHER names. */
void fingerprint_override(struct fingerprint *base, const struct fingerprint *other);

bool level_meets(int measured, int wanted, bool exact);
bool fingerprint_meets(const struct fingerprint *measured, const struct fingerprint *target,
                       bool exact);

const char *layer_id(enum layer layer);   /* "L4" */
const char *layer_name(enum layer layer); /* "network" */
const char *strength_name(int strength);  /* "structural" */

/* For readers of a notation. Each moves *CURSOR past what it finds. */
void notation_skip_spaces(const char **cursor);
bool notation_skip_dash(const char **cursor);
bool notation_read_digit(const char **cursor, int least, int most, int *value);
