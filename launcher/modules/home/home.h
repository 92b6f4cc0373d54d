/* A home that is kept between runs, in place of the private one that lasts for one. */
#pragma once

#include "launcher/core/module.h"

extern const struct module home_module;
