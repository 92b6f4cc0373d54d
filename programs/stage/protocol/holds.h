/* The reasons to hold a change back that follow from its path and type, and not from its content.
 * The review applies them, and `apply` checks the review against them. */
#pragma once

#include "programs/stage/protocol/changes.h"

/* How the names start under which `apply` makes each file, before it moves them into place. */
#define APPLY_DRAFT ".astbox-applying"

/* What the user has asked to land. */
struct selection {
    bool lands_protected;
    strings paths; /* absolute; none for all */
};

/* Whether the change is at one of the paths, beneath one, or makes a directory on the way to one.
 */
bool selection_has(const struct selection *selection, const struct change *change);

/* Whether FILE, in a directory on the caller's PATH, would be run in place of something else. */
bool stage_shadows_program(const struct stage *stage, const char *file);

/* Sets *WHY unless the answer is HOLD_NONE. */
enum hold change_hold_by_name(const struct stage *stage, const struct change *change,
                              const struct selection *selection, const char **why);
