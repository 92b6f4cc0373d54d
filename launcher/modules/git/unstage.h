/* Takes paths out of a repository's index. Git does it, confined to that repository. */
#pragma once

#include "common/error.h"
#include "common/pool.h"

/* INDEX is a file in GITDIR. PATHS are relative to the top of the checkout. PROGRAM may be NULL,
 * which is a failure. */
int git_unstage(const char *program, const char *gitdir, const char *index, const strings *configs,
                const strings *paths, struct error *err);
