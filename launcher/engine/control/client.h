/* The client of the control socket. Every run is asked before any is waited for. */
#pragma once

#include "launcher/core/state/lookup.h"
#include "launcher/engine/control/protocol.h"

enum call_state {
    CALL_UNANSWERED,
    CALL_ANSWERED,  /* the reply may still say no */
    CALL_SUSPENDED, /* only for VERB_STATUS, which wakes no supervisor */
    CALL_STOPPED,   /* likewise; but the workload is not held, and may be running */
    CALL_GONE,      /* the run has ended */
    CALL_FORCED,    /* only for VERB_KILL: with no answer, the supervisor itself was killed */
};

struct call {
    const struct found_run *run;
    enum call_state state;
    int supervisor; /* 0 if it cannot be seen from here */
    struct control_reply reply;
    int connection;
    int process; /* the supervisor's directory in /proc */
};

typedef LIST(struct call) calls;

/* ARGUMENT must fit in a request. */
calls control_call(struct pool *pool, const found_runs *runs, enum control_verb verb,
                   const char *argument);

/* Continues the supervisor of RUN, if a signal has stopped it. */
void control_wake(const struct found_run *run);
