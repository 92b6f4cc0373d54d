/* One command, from the side of `astbox exec`. */
#pragma once

#include "launcher/features/lasting/parcel.h"
#include "launcher/features/lasting/visit.h"

/* Returns -1 only if the command was never asked for. */
int client_run(struct pool *pool, const struct visit *visit, const struct parcel *parcel,
               uint64_t timeout_ms, struct fate *fate, struct error *err);
