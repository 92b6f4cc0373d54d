/* Changes of mode, owner, times and size, in a sandbox with no mount namespace. Landlock governs
 * only the last, from ABI 3, and refusing them all would break every linker. So the kernel hands
 * each to init, which has the same identity as the workload, and makes it only to a file that the
 * workload may write. */
#pragma once

#include "launcher/core/spec.h"

/* Answers one call. CALLS is the seccomp listener or, where the supervisor holds that for its
 * watcher, a channel over which it passes each call on. Fails if the caller is left waiting. */
int metadata_serve(const struct spec *spec, int calls);
