/* Shell-style patterns of paths, with {a,b}, and with ** for any number of directories. */
#pragma once

#include "common/pool.h"

#define PATTERN_SPECIAL "*?[{\\"

/* PATTERN as absolute patterns with no braces. A relative one starts at BASE, taken literally. */
strings pattern_expand(struct pool *pool, const char *base, const char *pattern);

/* Whether the absolute PATH matches one of those. */
bool pattern_matches(const char *pattern, const char *path);
