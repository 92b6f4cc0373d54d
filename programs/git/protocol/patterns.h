/* Git inside must not take a mask for a change to the file beneath it, and commit that. So each
 * mask gets a clean filter that gives git back whatever its index holds for the path. */
#pragma once

#include "common/pool.h"

#define GIT_MASK_ATTRIBUTES_FILE ".config/git/attributes"

/* The user's attributes apply to every repository, so the filter passes a writable file through
 * unchanged: only a mask is replaced.
 */
#define GIT_MASK_FILTER          \
    "[filter \"astbox-mask\"]\n" \
    "\tclean = \"if test -w %f; then cat; else git cat-file blob :0:%f 2>/dev/null || cat; fi\"\n"

/* A pattern for just the path RELATIVE to the top of a checkout, as in .gitignore. */
const char *git_pattern_for(struct pool *pool, const char *relative);
/* The line that gives that path the filter. */
const char *git_mask_attribute(struct pool *pool, const char *relative);
