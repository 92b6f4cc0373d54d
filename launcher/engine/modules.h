/* Everything that astbox is made of. Each list ends with NULL. */
#pragma once

#include "launcher/core/module.h"

extern const struct module *const modules[];

/* The best comes first. */
extern const struct backend *const backends[];

/* The best that HOST has. */
const struct backend *backend_for(const struct host *host);
