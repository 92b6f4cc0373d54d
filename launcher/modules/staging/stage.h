/* A stage holds what a run at L3:4 wrote, until that is applied or discarded. STATE/staged/ID has:
 *
 *     stage           what was known before the run
 *     layers/N/upper  the upper layer of the overlay on tree N. All of it is the workload's.
 *     changes         how those differed from the host at the end, once the stage is sealed
 *     applying        exists from the first change that is applied until the last
 *
 * Whoever uses a stage holds a lock on its directory. */
#pragma once

#include "launcher/core/state/lookup.h"
#include "programs/stage/protocol.h"

/* Makes and locks the directory for a STAGE whose pool, traits and lists are filled in. */
int stage_create(const char *state, const struct run_label *label, struct stage *stage,
                 struct error *err);

/* Makes this the stage that `last` means. */
void stage_mark_last(const struct stage *stage);

/* Finds and locks the stage of the run that WORD names. */
int stage_open(struct pool *pool, const char *state, const char *word, struct stage *stage,
               struct error *err);

/* Writes `changes`. With an empty list, it goes on to remove the layers. A stage whose removal
 * starts with that can still be found and read, wherever the removal is interrupted. */
int stage_store_changes(const struct stage *stage, const change_list *changes, struct error *err);

int stage_remove(struct stage *stage, struct error *err);
void stage_close(struct stage *stage);

/* A stage with no change is kept, so that its run can be asked about; but only the newest few. */
void stage_prune_empty(const char *state);
