/* The host's package caches, copy-on-write: a run reads what the host has downloaded, and what it
 * adds goes to its scratch space or its kept home. */
#pragma once

#include "launcher/core/module.h"

extern const struct module caches_module;
