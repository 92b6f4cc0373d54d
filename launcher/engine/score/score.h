/* astbox score: the witness's side of measuring an external sandbox, which a wrapper builds. */
#pragma once

#include "launcher/core/host.h"
#include "probe/score/levels.h"

struct score_request {
    struct pool *pool;
    const struct host *host;
    const strings *wrapper; /* its command line */
    uint64_t timeout_ms;
    void (*print)(const char *format, ...) PRINTF(1, 2);
};

/* Runs astbox-probe twice: with no sandbox, as the witness's attempt, and under the wrapper. */
int score_wrapper(const struct score_request *request, struct evidence *evidence,
                  struct error *err);
