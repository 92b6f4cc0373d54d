/* Shows what the programs on PATH need, and the Python of the workspace's virtual environment. */
#pragma once

#include "launcher/core/module.h"

extern const struct module toolchain_module;
