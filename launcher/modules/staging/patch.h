/* The patch, which git makes. Both sides of each change are fed to a repository of astbox's own,
 * with no checkout and none of anybody's settings, so nothing that a workload wrote can steer git.
 */
#pragma once

#include "launcher/modules/staging/changes.h"

enum {
    PATCH_MAX_FILE_BYTES = 128 * 1024 * 1024
};

/* Writes the patch for reviewed CHANGES to standard output. On a terminal, what could steer it is
 * escaped. Elsewhere the patch is exact, and a file with such bytes is encoded as a binary one. */
int patch_write(const struct stage *stage, const change_list *changes, struct error *err);
