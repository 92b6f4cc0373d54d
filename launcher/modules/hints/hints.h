/* After a command has failed: what it may have missed, and the flag that would give it that.
 * astbox does not see a failed open, so it goes by what the command line names, and by the
 * kernel's count of packets that had nowhere to go. */
#pragma once

#include "launcher/core/module.h"

extern const struct module hints_module;
