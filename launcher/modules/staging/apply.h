/* Applies reviewed changes to the host. All that is to land is first written beside its place, so
 * a full disk stops an apply before anything of the host's is replaced or deleted. Each change then
 * takes one rename, and the review tells which are there already, so an apply that was interrupted
 * is finished by running it again. */
#pragma once

#include "launcher/modules/staging/stage.h"

/* Keeps other applies off the stage's trees, and lets this process ignore the modes of the caller's
 * own files. Both last until it ends. */
int changes_claim_trees(const struct stage *stage, struct error *err);

/* Whether an apply of SELECTION must be refused for CHANGE. */
bool change_blocks(const struct change *change, const struct selection *selection);
bool change_is_due(const struct change *change, const struct selection *selection);

/* Applies each change that is due. The stage is then left with those that were held back or not
 * selected, or removed if there are none. If the host has changed a path since the review, the
 * error's code is ESTALE. */
int changes_apply(struct stage *stage, const change_list *changes,
                  const struct selection *selection, struct error *err);

/* Removes the drafts that an apply may have left when it was interrupted. */
void changes_remove_drafts(const change_list *changes);
