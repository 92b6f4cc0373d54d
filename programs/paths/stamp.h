/* A stamp is a line of text that tells the file at a path from any other that replaces it. DIR is
 * the open directory that holds PATH. */
#pragma once

#include "common/pool.h"

const char *path_stamp(struct pool *pool, int dir, const char *path);

/* Whether PATH is none of the files that STAMPS describe. Its times could not tell, as an old file
 * keeps them when a directory above it is moved. */
bool path_is_new(const strings *stamps, int dir, const char *path);
