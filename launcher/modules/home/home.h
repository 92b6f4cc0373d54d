/* A home that is kept between runs, in place of the private one that lasts for one. */
#pragma once

#include "launcher/core/module.h"

extern const struct module home_module;

/* For another module's `select`: a home is to be kept, even if the user has named none. That
 * module's `expose` must then give the name to use, which is one for each PROGRAM and PROJECT. */
void home_keep_by_default(struct context *context);
void home_name_by_default(struct context *context, const char *program, const char *project);
