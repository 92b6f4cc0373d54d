/* Mounts keep what exists read-only, but cannot stop a new file from being made. After a run,
 * the sweep walks the whole workspace, and quarantines whatever new thing would make git on the
 * host run a program. Nothing of the workload may still be running. */
#pragma once

#include "launcher/core/state/quarantine.h"
#include "launcher/modules/git/chart.h"

/* CHART is from git_scout_finish, or NULL. */
void git_sweep(const struct prerun_state *watch, const struct charted *chart,
               struct quarantine *quarantine);
