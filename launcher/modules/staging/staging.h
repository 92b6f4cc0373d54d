/* L3:4: the command writes to an overlay, and the host changes only at `astbox apply`. */
#pragma once

#include "launcher/core/module.h"

extern const struct module staging_module;

/* For L6's proof, from `prepare` on. Whether `apply --protected` would refuse a new file at
 * RELATIVE in this run's workspace. */
bool staging_would_bar(const struct context *context, const char *relative);

/* From `adjust` on. Where the stage that this run continues has its changes to the directory TREE,
 * or NULL. */
const char *staging_continued_layer(const struct context *context, const char *tree);
