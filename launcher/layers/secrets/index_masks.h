/* Keeps masks out of git's index. `git add --force` gets past an ignore rule. A commit would then
 * hold the empty mask, and the host's next `git commit -a` the real file. */
#pragma once

#include "launcher/layers/secrets/claims.h"

struct run;

/* For a file that has been masked since the survey: has git inside leave it alone too. */
void index_masks_expect(struct run *run, const char *path, bool is_tracked);

/* Git is about to rename a new index into place in DIRECTORY. Takes out the masks that it adds. */
void index_masks_intercept(struct run *run, struct directory_id directory);

/* When the run has ended, for those that got in by another way. */
void index_masks_remove(struct run *run);
