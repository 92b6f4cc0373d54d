/* What the workload is told of its sandbox, so that an agent can tell a refusal from a fault. */
#pragma once

#include "launcher/core/context.h"

/* Once the bind mounts and the exits are known, and before the environment is. */
void note_add(struct context *context);
