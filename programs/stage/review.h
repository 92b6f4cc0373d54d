#pragma once

#include "programs/stage/protocol.h"

/* hazards.c. Why CHANGE could make git on the host run something, or commit a secret; or NULL. */
const char *git_hazard(const struct stage *stage, const change_list *changes,
                       const struct change *change);
