/* astbox's own directory, which no sandbox sees.
 *
 *     runs/ID/        a run in progress: the witness's canaries, and what is needed to recover it
 *     quarantine/ID/  what was taken out of a workspace after that run
 *     masks/KEY       the secrets last masked in one workspace
 *     scans/KEY       which files beneath one directory were found to hold no secret
 */
#pragma once

#include "common/error.h"
#include "common/stored.h"

/* Makes the directory if need be, and checks that it is the caller's own. */
int state_prepare(const char *state, struct error *err);

/* Makes PATH and the directories above it, private to the caller. Returns -1 with errno. */
int state_make_dirs(const char *path);

/* The file in DIRECTORY that holds what is known about PATH. */
const char *state_file_for(struct pool *pool, const char *directory, const char *path);
