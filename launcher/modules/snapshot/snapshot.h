/* Records what a command downloads, and replays it to runs that have no network. */
#pragma once

#include "launcher/core/module.h"

extern const struct module snapshot_module;

/* After the run has been released: if ERR says only that astbox-snapshot has stopped, replaces it
 * with the reason. */
void snapshot_explain(const struct context *context, struct error *err);
