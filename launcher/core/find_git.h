#pragma once

#include "common/error.h"
#include "common/pool.h"

/* Returns the path of a git that can start in a helper with CONFINE_BUILD, or NULL with ERR. None
 * is taken from TREES, which a workload could write. */
const char *find_git(struct pool *pool, const strings *trees, struct error *err);
