/* Tripwires: the profile's `respond` says which events to wait for, and what to do then. */
#pragma once

#include "launcher/core/module.h"

extern const struct module tripwire_module;

/* Whether a tripwire waits for a write to a protected path. */
bool tripwire_watches_paths(const struct context *context);

/* For `verify --drill`. */

bool tripwire_is_configured(const struct profile *profile);
/* Arms one tripwire of its own in place of the profile's, whose hooks might page someone or rotate
 * a key. Returns a command that trips it. */
char *const *tripwire_set_drill(struct pool *pool, struct profile *profile);
/* Once that command has run: fails unless it was killed and the hook was started. */
int tripwire_check_drill(const struct context *context, struct error *err);
