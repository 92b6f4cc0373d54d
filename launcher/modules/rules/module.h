/* What the files of the rules module share. */
#pragma once

#include "launcher/core/context.h"

enum {
    MAX_PROTECTED_PATHS = 4096
};

/* guards.c. In a staged run, has the protected paths that exist mounted read-only. In any other,
 * they are the write broker's business. */
int rules_guard_paths(struct context *context, struct error *err);

/* exits.c */

/* Refuses NAME, an exit of a run at L6:3. */
int rules_refuse_exit(const struct context *context, const char *name, struct error *err);
/* The first exit that passes more than the requests which match a rule, or NULL. */
const struct exit *rules_unruled_exit(const struct spec *spec);
/* Refuses an exit that the planned level of L6 does not allow. */
int rules_check_exits(struct context *context, struct error *err);
/* Refuses any exit, for `astbox plan --no-exits`. A sandbox that is built is judged by its verdict
 * instead, which also knows the exits that the probe finds. */
int rules_check_no_exits(struct context *context, struct error *err);

/* proof.c. The witness's part in the checks of L6:2 and L6:3. */
void rules_prove(struct context *context);
