/* Lands reviewed changes on the host. Each lands in one step, and the review tells which already
 * have, so an apply that was cut short is finished by running it again. */
#pragma once

#include "launcher/modules/staging/stage.h"

/* Keeps other applies off the stage's trees, until the process ends. */
int changes_lock_trees(const struct stage *stage, struct error *err);

/* Lands each change that is neither held back nor there already, in conflict or not. The stage is
 * then left with those that were held back, or removed if there are none. */
int changes_apply(struct stage *stage, const change_list *changes, struct error *err);

/* Removes the draft that an apply may have left when it was cut short. */
void changes_remove_drafts(const change_list *changes);
