#pragma once

#include "common/pool.h"

/* TEXT is a list of URLs, hosts or paths, as package managers take them. Returns it without logins,
 * queries and fragments, and with a placeholder for each part of a path that could be a token. The
 * hosts stay, since a private name that is asked of a public registry may be a stranger's there. */
const char *logins_remove(struct pool *pool, const char *text);
