/* Git rewrites its configuration for everyday work, such as renaming a branch or updating a
 * submodule, and the host's file must stay out of reach. So a link is mounted over that file, which
 * git follows to a private copy. Afterwards, the few harmless changes are made to the real one. */
#pragma once

#include "programs/git/config.h"

/* Inside the sandbox. Each copy is named by its place in the list. */
#define GIT_COPIES_DIR "/dev/git"

struct git_copy {
    const char *path; /* of the host's file */
    const char *text; /* as the run was given it, with no secret */
};

typedef LIST(struct git_copy) git_copies;

/* Compares each copy in the open DIR with what it was, and writes back what may be. Returns
 * what the user should be told. */
strings git_copies_conclude(struct pool *pool, const git_copies *copies, int dir);
