/* Keeps a workload from making the host's git run a program, and keeps masks out of commits. */
#pragma once

#include "launcher/core/module.h"

extern const struct module git_module;

/* A mask that git's index does not list, and should not come to. */
struct untracked_mask {
    const char *path;
    const char *relative; /* to the top of its checkout */
    const char *gitdir;
    size_t hash_size;
};
typedef LIST(struct untracked_mask) untracked_masks;

/* From `adjust` on. Files that are masked during the run are added. */
const untracked_masks *git_untracked_masks(const struct context *context);
