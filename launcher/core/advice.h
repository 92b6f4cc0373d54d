/* The end of a refusal: a change to the command line with which the run would start. */
#pragma once

#include "launcher/core/profile.h"

/* "use -t ...", with CHANGES. The flag can be given only once, so the user's own levels go along.
 */
const char *advice_target(struct pool *pool, const struct profile *profile,
                          const struct fingerprint *changes);
const char *advice_level(struct pool *pool, const struct profile *profile, enum layer layer,
                         int level);

/* For an exit that a named level rules out. It needs L4 at NETWORK, unless that is DASH, and L6 at
 * no more than ACTIONS. */
const char *advice_for_exit(struct pool *pool, const struct profile *profile, int network,
                            int actions);

/* For a run that may have no exit: what to leave out. */
const char *advice_without_exits(struct pool *pool, const struct profile *profile);
