/* Starts the scanner and the monitor, and gathers what the scanner finds. */
#pragma once

#include "common/helper.h"
#include "launcher/core/context.h"
#include "programs/scan/protocol.h"

struct scan_result {
    LIST(struct finding) findings; /* each lies within a root, going by its path; sorted */
    struct scan_summary summary;   /* of the first root */
    struct buf journal;            /* for the monitor; the caller frees it, even on failure */
};

/* Fills in the caches of REQUEST's roots. The findings are in the context's scratch pool. */
int scan_run(struct context *context, struct scan_request *request, struct scan_result *result,
             struct error *err);

/* Completes HOW, so that the helper can read what REQUEST names and nothing else, and starts it. */
int scan_start_helper(struct helper_request how, const struct scan_request *request,
                      struct helper *helper, struct error *err);

/* After finding_receive has failed: ends the helper, and says why. */
int scan_fail(struct helper *helper, struct error *err);

/* cache.c. A failure costs only time, and so is not reported. */
void cache_store(const char *path, const struct finding *sent);
