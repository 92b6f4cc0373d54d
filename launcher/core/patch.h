/* Runs astbox-patch, for a staged run or an ordinary one. */
#pragma once

#include "common/error.h"
#include "programs/patch/protocol.h"

struct patch_job {
    struct patch_source source;
    /* The run's own directory, and what it could write. The helper can read these, and keeps the
     * descriptor. No lock on the directory is needed. */
    const char *dir;
    int fd;
    strings trees;
    int (*setup)(void *data, int channel); /* as in struct helper_request */
};

/* The part of PATH beneath WORKSPACE, or NULL if `git apply` would not take it. AFTER is its mode.
 */
const char *patch_name(const char *workspace, const char *path, mode_t after);

/* On a terminal, control characters are escaped. Elsewhere the patch is exact, and a file that has
 * any is encoded as a binary one. PRINT is told of each file that is left out. */
int patch_write(const struct patch_job *job, int out,
                void (*print)(const char *format, ...) PRINTF(1, 2), struct error *err);
