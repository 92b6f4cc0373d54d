/* Runs the post-run scan, and quarantines what it asks for. */
#pragma once

#include "launcher/core/state/quarantine.h"
#include "launcher/modules/git/helpers.h"

/* {0} is one that has not been started. */
struct postrun {
    struct helper helper;
    const char *tree_ids; /* tells which directories the helper was allowed to read */
};

/* Starts the helper ahead of time, so that its start overlaps with other work. If that fails,
 * git_postrun_scan tries again. */
void git_postrun_start(struct postrun *postrun, struct pool *pool,
                       const struct prerun_state *prerun);

/* Nothing of the workload may still be running. If the scan fails, every tree is listed in
 * QUARANTINE as not inspected. The caller must then call helper_kill, even on success. */
int git_postrun_scan(struct postrun *postrun, const struct prerun_state *prerun,
                     struct quarantine *quarantine, struct error *err);
