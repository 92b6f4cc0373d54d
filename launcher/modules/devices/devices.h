/* Passes in devices, and tells the probe where they are. The probe finds what they cost. */
#pragma once

#include "launcher/core/module.h"

extern const struct module devices_module;
