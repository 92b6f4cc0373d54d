/* L7: the record of a run, which docs/record.md describes. */
#pragma once

#include "launcher/core/module.h"

extern const struct module audit_module;
