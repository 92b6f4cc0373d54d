/* What the sandbox is shown of the host: the workspace, grants, the system or an image, and
 * toolchains. */
#pragma once

#include "launcher/core/module.h"

extern const struct module filesystem_module;
