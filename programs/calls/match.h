#pragma once

#include "common/pool.h"

/* PATTERN is shell-style patterns: the program's, then its arguments'. ARGUMENTS starts with the
 * program's own name and ends with NULL, as argv does. */
bool command_matches(const strings *pattern, const char *program, const char *const *arguments);
