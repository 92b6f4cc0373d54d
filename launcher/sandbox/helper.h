/* Confines a child of the supervisor that is to parse what a workload may have written. It has no
 * socket and can signal nobody, and Landlock keeps it to the files that it was given. A kernel
 * without Landlock lets it open any file of the caller's. These return -1 and set errno. */
#pragma once

#include "common/pool.h"

struct helper_access {
    strings readable;
    strings writable;
    const char *program; /* the only one that it can start, besides the loader; may be NULL */
};

/* It keeps only the descriptors in KEEP, forgets the environment, leaves the terminal's session,
 * and dies with its parent.
 */
int helper_detach(const int *keep, size_t count);

int helper_confine(int landlock_abi, const struct helper_access *access);

/* For a confined helper's own child, to narrow its files further. */
int helper_restrict_files(int landlock_abi, const struct helper_access *access);
