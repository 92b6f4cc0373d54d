/* Keeps a workload from making the host's git run a program, and keeps masks out of commits. The
 * helpers of programs/git read git's files. This module checks what they ask for, and does it. */
#pragma once

#include "launcher/core/module.h"
#include "programs/git/protocol.h"

extern const struct module git_module;

/* From `adjust` on. Files that are masked during the run are added. */
const untracked_masks *git_untracked_masks(const struct context *context);

/* For secrets_show_late: scans the repositories again, and masks the tokens in their settings. */
int git_mask_configs(struct context *context, struct error *err);

/* Git is about to rename index.lock in GITDIR. The masks that it adds are taken out first. */
void git_check_pending_index(struct context *context, const char *gitdir);
