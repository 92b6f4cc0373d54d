/* Runs the command that builds an external sandbox, and collects its output without parsing it. */
#pragma once

#include "launcher/core/context.h"

struct wrapper {
    strings words;
    const char *dir; /* where it starts */
    uint64_t timeout_ms;
    const sigset_t *signal_mask; /* for the wrapper; the caller has blocked wrapper_signals() */

    int status; /* as from waitpid */
    struct buf output;
    struct buf last_errors; /* the end of its standard error */
};

sigset_t wrapper_signals(void);

/* Fails if it cannot start, runs out of time, prints too much or is interrupted. In any case, every
 * process that it started is killed. */
int wrapper_run(struct wrapper *wrapper, struct context *context, struct error *err);
void wrapper_free(struct wrapper *wrapper);
