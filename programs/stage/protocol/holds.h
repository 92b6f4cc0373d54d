/* The reasons to hold a change back that follow from its path and type alone. The review applies
 * them, and `apply` checks the review against them. */
#pragma once

#include "programs/stage/protocol/changes.h"

/* The name under which `apply` makes each file, before it moves it into place. */
#define APPLY_DRAFT ".astbox-applying"

/* Sets *WHY unless the answer is HOLD_NONE. */
enum hold change_hold_by_name(const struct stage *stage, const struct change *change,
                              bool lands_protected, const char **why);
