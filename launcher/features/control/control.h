/* A supervisor's hold on its sandbox: the socket on which the operator calls, and the measures
 * that the operator and the tripwires share. The supervisor calls, in this order:
 *
 *     control_open → control_serve... → control_close → control_conclude → control_finish */
#pragma once

#include "common/pool.h"
#include "launcher/features/control/protocol.h"

struct run;

enum {
    CONTROL_RETRY_MS = 5
};

enum ender {
    ENDED_BY_NOBODY,
    ENDED_BY_OPERATOR,
    ENDED_BY_TRIPWIRE,
};

struct control {
    int listener;
    int events;        /* the listener itself or, once there is more to watch, an epoll */
    LIST(int) callers; /* whose requests have not come yet; -1 where one has */
    LIST(int) killers; /* who wait to hear that nothing is left */

    struct freezer *freezer; /* while it is frozen or held */
    bool is_frozen;
    bool is_revoked;
    enum ender ender;
    int64_t gone_ns; /* when nothing was left of the workload, or 0 */
};

#define CONTROL_UNSET                \
    {                                \
        .listener = -1, .events = -1 \
    }

/* server.c */

/* Makes the run known to `astbox ps`. */
int control_open(struct run *run, struct error *err);
/* Has control.events tell of FD too. Returns -1 with errno. */
int control_watch(struct control *control, int fd);
/* Call it when control.events is readable. Returns whether there was an order. */
bool control_serve(struct run *run);
/* While the probe runs, call it when control.listener is readable, and every CONTROL_RETRY_MS once
 * there are callers. It fails if the run was killed, and leaves other orders to control_serve. */
int control_heed_kill(struct run *run, struct error *err);
/* Call it once the workload is gone. */
void control_close(struct run *run);
void control_finish(struct run *run);

/* measures.c. None of these frees anything that an event's source may be using. */

bool control_has_workload(const struct run *run);
/* Stops the workload and the proxy. If that fails, they stay as still as could be managed. */
int control_freeze(struct run *run, int patience_ms, int64_t *still_ns, struct error *err);
void control_resume(struct run *run);
/* For a supervisor that is about to stop: holds the workload alone, and leaves a freeze as it is.
 * control_unhold must follow, even if it fails. */
int control_hold(struct run *run, struct error *err);
void control_unhold(struct run *run);
/* Ends the proxy, and with it the secrets and the connections, for the rest of the run. */
void control_revoke(struct run *run);
void control_kill(struct run *run, enum ender ender);
int control_allow(struct run *run, const char *host, struct error *err);
/* Gives a run that was killed its reason and exit status. */
void control_conclude(struct run *run);
