/* A base is a copy of something of the host's as it was when the run started. A merge needs one to
 * tell the run's changes from the host's. Each is a file in STAGE_BASES, named by a hash. */
#pragma once

#include "programs/stage/protocol/changes.h"

enum base_kind {
    BASE_FILE,
    BASE_REFS,    /* of a repository: its loose refs. Its other bases were saved before this one */
    BASE_CLEAN,   /* of a checkout: the tracked files that may not have been clean, and its index */
    BASE_TRACKED, /* of a file: another name for the BASE_CLEAN of its checkout */
};

struct base {
    mode_t mode;
    struct buf content;
};

void base_free(struct base *base);

/* The base is kept for as long as there is a change at SCOPE or beneath it. These return -1. */
int base_write(const struct stage *stage, enum base_kind kind, const char *path, const char *scope,
               const struct base *base);
int base_read(const struct stage *stage, enum base_kind kind, const char *path, struct base *base);
/* Gives the file at PATH the BASE_CLEAN of WORKTREE, as its BASE_TRACKED. */
int base_link(const struct stage *stage, const char *worktree, const char *path);
/* A number that is the same for two names of one base, or 0 if there is no such base. */
ino_t base_identity(const struct stage *stage, enum base_kind kind, const char *path);

/* Removes the bases that none of CHANGES needs. */
void bases_prune(const struct stage *stage, const change_list *changes);
