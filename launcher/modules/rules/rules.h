/* L6: rules on commands, the limits that it puts on exits, and protected paths. */
#pragma once

#include "launcher/core/module.h"

extern const struct module rules_module;
