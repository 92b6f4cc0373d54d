/* What a sandbox was asked to open, for the report, so that a later one can be compared with it.
 * Paths start at "." or "~" where they can, since a baseline is checked on other machines. It holds
 * no variable's value and no secret. */
#pragma once

#include "launcher/report/json.h"

json_t *json_configuration(const struct profile *profile, const struct survey *survey,
                           const struct plan *plan);
