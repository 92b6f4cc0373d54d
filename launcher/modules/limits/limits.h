/* Resource limits: L2, and the single limits that a profile or a flag sets. */
#pragma once

#include "launcher/core/limit_kinds.h"
#include "launcher/core/module.h"

extern const struct module limits_module;

/* Whether the kernel has killed a process of the sandbox for memory, which ends the run. */
bool limits_ran_out_of_memory(const struct context *context);
