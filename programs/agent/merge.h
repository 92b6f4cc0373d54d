/* Choosing among the user's settings, and bringing them into those of a kept home. */
#pragma once

#include <jansson.h>

#include "programs/agent/protocol.h"

/* Returns a new reference to what FILE's `keep` and `drop` leave of SETTINGS, which it may change.
 */
json_t *merge_choose(const struct agent_request *request, const struct agent_file *file,
                     json_t *settings);

/* Removes from KEPT what was in BEFORE and is not in NOW. Either of those may be NULL. */
void merge_remove_old(json_t *kept, json_t *before, json_t *now);

/* Writes VALUES over KEPT, table by table. VALUES may be NULL. */
void merge_over(const struct agent_request *request, json_t *kept, json_t *values);
