/* The levels that a target leaves unnamed keep the default's, unless a named level rules them out.
 */
#pragma once

#include "launcher/core/context.h"

/* The plan holds what the named levels and the options need. Lowers, in its target, each of the
 * default's levels that would need more than those, and records why. */
void defaults_fit(struct context *context);
