/* Decides what may land. It looks at the host as it is now, and changes nothing. */
#pragma once

#include "launcher/modules/staging/changes.h"

/* The name under which `apply` makes each thing, before it moves it into place. */
#define APPLY_DRAFT ".astbox-applying"

/* Fills in each change's progress and hold. */
int changes_review(const struct stage *stage, change_list *changes, bool lands_protected,
                   struct error *err);

/* hazards.c. Why CHANGE could make git on the host run something, or commit a secret; or NULL. */
const char *git_hazard(const struct stage *stage, const change_list *changes,
                       const struct change *change);
