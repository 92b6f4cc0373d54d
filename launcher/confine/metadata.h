/* Changes of mode, owner, times and size, in a sandbox with no mount namespace. Landlock governs
 * only the last, from ABI 3, and refusing them all would break every linker. So the kernel hands
 * each to init, which has the same identity as the workload, and makes it only to a file that the
 * workload may write. */
#pragma once

#include "launcher/core/spec.h"

/* For a call that the write broker has passed over, as `change_metadata` in struct
 * write_broker_request.
 */
int metadata_change(const void *spec, int listener, const struct seccomp_notif *request);
