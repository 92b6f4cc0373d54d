/* Keeps masks out of git's index. `git add --force` gets past an ignore rule, and the host's next
 * `git commit -a` would then commit the real file. */
#pragma once

#include "launcher/survey/survey.h"

struct run;

/* For a file that git does not track, and that has been masked since the survey. */
void index_masks_expect(struct pool *pool, struct survey *survey, const char *path);

/* Takes out those that the command has added. A failure is told only if it IS_LAST, as the
 * command's own git may be holding the index's lock. */
void index_masks_remove(struct run *run, bool is_last);
