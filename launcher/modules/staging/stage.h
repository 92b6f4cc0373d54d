/* A stage holds what a run at L3:4 wrote, until that is applied or discarded. STATE/staged/ID has:
 *
 *     stage           what was known before the run
 *     layers/N/upper  the upper layer of the overlay on tree N. All of it is the workload's.
 *     changes         how those differed from the host at the end, once the stage is sealed
 *     bases/          what the changed files were at the start
 *     earlier         while a stage is continued: the changes that it had before
 *     applying        exists from the first change that is applied until the last
 *
 * and, only while they are needed:
 *
 *     saving/         layers that are to take the place of the others
 *     preview/        a copy of the layers of a run that has them in memory
 *     merged/         the results of a review's merges
 *
 * Whoever changes a stage holds a lock on its directory, and whoever reviews it one on its label.
 */
#pragma once

#include "launcher/core/state/lookup.h"
#include "programs/stage/protocol.h"

/* Makes and locks the directory for a STAGE whose pool, traits and lists are filled in. */
int stage_create(const char *state, const struct run_label *label, struct stage *stage,
                 struct error *err);
/* Writes `stage`. Returns -1 with errno. */
int stage_describe(const struct stage *stage);

/* Makes this the stage that `last` means. */
void stage_mark_last(const struct stage *stage);

/* Finds and locks the stage of the run that WORD names. */
int stage_open(struct pool *pool, const char *state, const char *word, struct stage *stage,
               struct error *err);
/* The same, but it may be one that `is_running`. */
int stage_open_to_look(struct pool *pool, const char *state, const char *word, struct stage *stage,
                       struct error *err);

/* Writes `changes`. With an empty list, it goes on to remove the layers. A stage whose removal
 * starts with that can still be found and read, wherever the removal is interrupted. */
int stage_store_changes(const struct stage *stage, const change_list *changes, struct error *err);
/* The same for CHANGES whose files are in `saving`, which becomes `layers`. */
int stage_take_saved(const struct stage *stage, const change_list *changes, struct error *err);

/* Whether the last run to continue the stage lost its changes, which were in memory. */
bool stage_lost_a_run(const struct stage *stage);

/* Makes NAME in the stage's directory, and opens it. Returns -1 with errno. */
int stage_make_empty_dir(const struct stage *stage, const char *name);
/* Removes NAME in DIR, with all that is in it. */
void stage_remove_entry(int dir, const char *name);

/* Removes what a review made, and lets another begin. */
void stage_end_review(struct stage *stage);
int stage_remove(struct stage *stage, struct error *err);
void stage_close(struct stage *stage);

/* A stage with no change is kept, so that its run can be asked about; but only the newest few. This
 * adds STAGE to those, and removes the oldest. */
void stage_retire_empty(const char *state, const struct stage *stage);
