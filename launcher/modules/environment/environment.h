/* The variables that the sandbox gets: those of the caller's that may pass, and those that the
 * profile and the other modules set. */
#pragma once

#include "launcher/core/module.h"

extern const struct module environment_module;

/* VARIABLE is NAME, a pattern or NAME=VALUE. */
int environment_add_variable(struct pool *pool, setting_list *variables, struct setting variable,
                             struct error *err);

/* Only what VARIABLES set, or pass from INHERITED: for one more command in a session. */
strings environment_asked(struct pool *pool, const setting_list *variables, char *const *inherited);

/* From `adjust` on: gives the sandbox ENTRY, unless it has that variable, or ENTRY holds a secret.
 * With REPLACES, ENTRY also takes the place of the caller's own value. */
void environment_offer(struct context *context, const char *entry, bool replaces);
