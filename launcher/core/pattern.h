/* Finds the files that a pattern matches. */
#pragma once

#include "common/pattern.h"

/* The existing paths that match. Beneath a **, no link is followed and no .git is entered. */
strings pattern_resolve(struct pool *pool, const char *base, const char *pattern);
