/* A home that is kept between runs, in place of the private one that lasts for one. */
#pragma once

#include "launcher/core/module.h"

extern const struct module home_module;

/* For another module's `select`: a home is to be kept, even if the user has named none. */
void home_keep_by_default(struct context *context);
/* That module's `expose` must then call this. Unless the user has named a home, it chooses the one
 * of PROGRAM in PROJECT. Returns where the home's files are on the host. */
const char *home_choose(struct context *context, const char *program, const char *project);

/* For that module's `prepare`. Makes the home, waits until no other launch is changing the home's
 * files, and returns a descriptor that holds them off while it is open. */
int home_lock(struct context *context, struct error *err);
/* Replaces the file at PATH, which is relative to the home, and follows no link. */
int home_write(struct context *context, const char *path, const char *text, struct error *err);
