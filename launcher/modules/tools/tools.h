/* AISI's T1: a fixed list of programs. Landlock lets only these start, and confine/tools.c closes
 * the ways round it. */
#pragma once

#include "launcher/core/module.h"

extern const struct module tools_module;
