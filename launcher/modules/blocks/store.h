/* Where a run's blocks are kept: STATE/blocks/ID/blocks.json, beside its label. A run that has none
 * has no such directory. */
#pragma once

#include "launcher/modules/blocks/block.h"

enum {
    MAX_STORED_RUNS = 100
};

/* Writes what the run has been refused so far. With IS_FIRST, it also prunes the oldest runs. */
int blocks_store(const struct context *context, const struct tally *tally, bool is_first,
                 struct error *err);
/* For a run that was refused nothing, so that an earlier one's blocks are not taken for its own. */
int blocks_store_none(const struct context *context, struct error *err);
/* Returns {"version", "profiles", "options", "blocks", "unlisted"}, or NULL. */
json_t *blocks_load(struct pool *pool, const struct found_run *run, struct error *err);

void blocks_remove(const char *dir);
/* Removes those of the runs that have ended, and were last refused something before then. */
void blocks_prune_older(struct pool *pool, const char *state, int64_t before_ns);
