/* For the commands that control a running sandbox. */
#pragma once

#include "launcher/engine/control/client.h"

/* Says what went wrong, if anything did, and returns whether the request was carried out. */
bool operator_ask(struct pool *pool, const struct found_run *run, enum control_verb verb,
                  const char *argument);
