/* astbox agent --worktree: a checkout for each branch, beside the project. */
#pragma once

#include "launcher/cli/cli.h"

/* Makes the checkout of BRANCH unless it is there, and makes it INVOCATION's workspace. */
int worktree_enter(struct invocation *invocation, const char *branch);
