/* The supervisor's end of the control socket, on which the operator's commands call. It never waits
 * for a caller. */
#pragma once

#include "common/loop.h"
#include "common/pool.h"
#include "launcher/engine/control/protocol.h"

struct run;

struct control {
    int listener;
    struct watch watch;
    LIST(struct control_caller *) callers; /* whose requests have not been served yet */
    LIST(int) killers;                     /* who wait to be told that the workload is gone */
};

/* Makes the run known to `astbox ps`. Until the command starts, only VERB_KILL is served. */
int control_open(struct run *run, struct error *err);

/* Serves what is waiting, outside the loop. Returns whether any request was more than VERB_STATUS.
 */
bool control_serve(struct run *run);

/* Once the workload is gone. A second call does nothing. */
void control_close(struct run *run);
