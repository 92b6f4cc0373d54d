/* The host's side of the write broker: its rules, its journal, and what the user is told of the
 * writes that were held, refused or kept. programs/writes is the broker itself. */
#pragma once

#include "launcher/core/module.h"

extern const struct module writes_module;
