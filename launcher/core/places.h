/* Where a tool keeps its files, as the policies spell it: "~/.npm" or "$CARGO_HOME/registry". */
#pragma once

#include "common/pool.h"

/* By the caller's environment, in which the XDG variables move ~/.cache and its like. Returns NULL
 * if PLACE starts with a variable that is not set to an absolute path. */
const char *place_on_host(struct pool *pool, const char *home, const char *place);

/* In a sandbox, where no variable moves anything. PLACE starts with "~/". */
const char *place_inside(struct pool *pool, const char *home, const char *place);
