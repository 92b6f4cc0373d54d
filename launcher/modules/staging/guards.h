/* What the host would run from a staged tree, besides git's files and the protected names. */
#pragma once

#include "launcher/core/module.h"
#include "programs/stage/protocol.h"

/* Fills in `search_path` and `link_targets`, for a STAGE that has its trees. */
void stage_find_guards(struct stage *stage, const struct context *context);
