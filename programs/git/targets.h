/* The files that one of git's settings makes the host run. A shell command cannot be understood in
 * general, so its words are sorted by how likely each is to name a program. */
#pragma once

#include "programs/git/config.h"

enum git_target_kind {
    TARGET_PROGRAM,   /* looked up in PATH, unless it has a slash */
    TARGET_SCRIPT,    /* what an interpreter is given to run */
    TARGET_ARGUMENT,  /* any other word; it counts only if there is such a file */
    TARGET_HOOKS,     /* a directory of them */
    TARGET_DIRECTORY, /* of programs, or a template for new repositories */
    TARGET_KIND_COUNT,
};

struct git_target {
    enum git_target_kind kind;
    const char *path; /* for prerun_expand */
};

typedef LIST(struct git_target) git_targets;

bool git_setting_has_targets(const struct git_setting *setting);
git_targets git_setting_targets(struct pool *pool, const struct git_setting *setting);

/* A setting that has just this target, and so none of the secrets that stood beside it. */
struct git_setting git_target_as_setting(const struct git_target *target);
