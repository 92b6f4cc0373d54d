/* The levels that the user did not name give way to what the user did ask for. They are the
 * default's, and those that a built-in profile suggests. */
#pragma once

#include "launcher/core/context.h"

/* Puts the levels that plan_select was given in the plan, and lowers the suggested levels that rest
 * on higher ones. */
int defaults_yield(struct context *context, struct error *err);

/* Takes a suggested level out of the target, keeps what can be built without it, and records that.
 * WHY follows "since". */
void defaults_give_up(struct context *context, enum layer layer, const char *why);

/* The plan holds what the named levels and the options need. Lowers, in its target, each of the
 * default's levels that would need more than those, and records why. */
void defaults_fit(struct context *context);
