/* Runs somebody else's sandbox command to its end, and keeps what it printed. */
#pragma once

#include <signal.h>

#include "common/buf.h"
#include "common/error.h"
#include "common/pool.h"

enum {
    MAX_WRAPPER_OUTPUT_BYTES = 16 << 20
};

struct wrapper {
    char *const *words;
    const char *dir; /* where it starts */
    uint64_t milliseconds;
    const sigset_t *signal_mask; /* for it; the caller has blocked wrapper_signals() */

    int status; /* as from waitpid */
    struct buf output;
    struct buf last_errors;
};

sigset_t wrapper_signals(void);

/* Fails if it cannot start, runs out of time, prints too much or is interrupted. In any case, what
 * it started is ended too. */
int wrapper_run(struct wrapper *wrapper, struct error *err);
void wrapper_free(struct wrapper *wrapper);
