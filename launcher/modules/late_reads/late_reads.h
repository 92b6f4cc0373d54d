/* `astbox allow RUN --read PATH`, for a run that has --ask. */
#pragma once

#include "launcher/core/module.h"

extern const struct module late_reads_module;
