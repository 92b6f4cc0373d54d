/* The bytes of regular files that are open. */
#pragma once

#include <sys/types.h>

#include "common/base.h"

/* Fills TO, which is empty, from the first SIZE bytes of FROM. It keeps holes, or a sparse file
 * could fill the disk. Returns -1 with errno. */
int content_copy(int from, int to, off_t size);
/* The same, for a TO that has the bytes before AT already. */
int content_copy_part(int from, int to, off_t at, off_t size);
bool content_matches(int left, int right);
