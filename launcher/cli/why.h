/* What the files of `astbox why` share. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/core/state/lookup.h"

/* why_plan.c. Answers --path and --host. */
int why_answer_from_plan(struct invocation *invocation);

/* why_save.c. STORED is from blocks_load. Returns the report's `saved`, or NULL. */
json_t *why_save_profile(struct invocation *invocation, const struct run_label *run,
                         const json_t *stored);
