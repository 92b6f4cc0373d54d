/* A home that is kept between runs, in place of the private one that lasts for one. */
#pragma once

#include "launcher/core/module.h"

extern const struct module home_module;

/* For another module's `select`: a home is to be kept, even if the user has named none. */
void home_keep_by_default(struct context *context);
/* That module's `expose` must then call this. Unless the user has named a home, it chooses the one
 * of PROGRAM in PROJECT. Returns where the home's files are on the host. */
const char *home_choose(struct context *context, const char *program, const char *project);
