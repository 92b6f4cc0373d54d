#pragma once

#include "common/error.h"
#include "programs/stage/protocol/stage.h"

/* Returns the path of a git that can start in astbox-patch, or NULL with ERR. */
const char *stage_find_git(const struct stage *stage, struct error *err);
