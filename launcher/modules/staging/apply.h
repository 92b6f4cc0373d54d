/* Applies reviewed changes to the host. Each takes one rename, and the review tells which are
 * there already, so an apply that was interrupted is finished by running it again. */
#pragma once

#include "launcher/modules/staging/stage.h"

/* Keeps other applies off the stage's trees, until the process ends. */
int changes_lock_trees(const struct stage *stage, struct error *err);

/* Applies each change that is neither held back nor there already, even one in conflict. The stage
 * is then left with those that were held back, or removed if there are none. */
int changes_apply(struct stage *stage, const change_list *changes, struct error *err);

/* Removes the draft that an apply may have left when it was interrupted. */
void changes_remove_drafts(const change_list *changes);
