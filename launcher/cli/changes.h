/* What `diff`, `undo`, `apply` and `discard` do for each kind of run. Each returns
 * as a command's `perform` does. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/core/change_report.h"

/* stage.c. RUN is an id, or `last`. */
int staged_diff(struct invocation *invocation, const char *run);
/* PATHS are as the user typed them, and may be none. */
int staged_apply(struct invocation *invocation, const char *run, strings paths);
int staged_discard(struct invocation *invocation, const char *run);

/* undo.c, for a run that wrote to the host itself, and has a journal. */
int direct_diff(struct invocation *invocation, const struct found_run *run);
int direct_undo(struct invocation *invocation, const struct found_run *run, strings typed);
int direct_apply(struct invocation *invocation, const struct found_run *run, strings typed);
int direct_discard(struct invocation *invocation, const struct found_run *run);

/* change_output.c: prints the summary, or the JSON. */
int output_changes(struct invocation *invocation, const struct change_report *report);
/* Whether a patch is to follow that. */
bool output_wants_patch(const struct invocation *invocation);
