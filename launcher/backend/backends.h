/* The back ends, best first. */
#pragma once

#include "launcher/core/backend.h"

extern const struct backend namespace_backend;
/* For a host that gives no user namespaces. */
extern const struct backend landlock_backend;

/* Fills in why_no_namespaces. It costs as much as a launch, so a launch asks only after failing. */
void namespaces_try(struct pool *pool, struct host *host);
