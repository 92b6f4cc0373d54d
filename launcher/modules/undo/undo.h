/* What becomes of a run's journal: `last`, pruning, and the clean-up after a killed run. The rest
 * of this directory serves `astbox diff`, `undo` and `apply`. */
#pragma once

#include "launcher/core/module.h"

extern const struct module undo_module;
