/* The watcher of exec and of refused system calls. The kernel holds each such call and tells the
 * supervisor, by seccomp notification. A watched call is refused whatever the supervisor does, or
 * fails to do; an exec goes ahead only once it has been admitted. Calls that write a file come here
 * too, only to be noted: see writes.h. */
#pragma once

#include "launcher/layers/secrets/claims.h"
#include "launcher/plan/plan.h"
#include "launcher/supervise/event.h"

struct watcher {
    /* Gets each event while its process waits, and returns whether an exec may go ahead. */
    bool (*admit)(void *context, struct event *event);
    void *context;
    bool is_awaited;           /* the plan has one, and it has not arrived */
    int listener;              /* when it is readable, call watcher_serve; or -1 */
    int init;                  /* for the calls that are init's to answer; or -1 */
    struct claim_ring *claims; /* NULL until the monitor of secrets has started */
    int root;                  /* the sandbox's, for the claims; not the watcher's to close */
    /* Called while a rename to the name "index" waits. */
    void (*before_new_index)(void *context, struct directory_id directory);
};

#define WATCHER_UNSET              \
    {                              \
        .listener = -1, .init = -1 \
    }

/* Whether it refuses or records calls, so that the sandbox cannot be built without it. */
static inline bool watcher_is_needed(const struct plan *plan)
{
    return plan->builds[MECHANISM_EXEC_WATCHER] || plan->builds[MECHANISM_CALL_WATCHER];
}

static inline bool watcher_is_planned(const struct plan *plan)
{
    return watcher_is_needed(plan) || plan->notes_writes;
}

/* For the command's process: gives LISTENER to the supervisor. TO_INIT is a channel, or -1. */
int watcher_hand_over(int listener, int to_supervisor, int to_init, struct error *err);

/* Takes the listener if that is the next message on CHANNEL, and returns whether it was. */
bool watcher_attach(struct watcher *watcher, int channel);

/* Answers one call. READINESS is what poll said of the listener. */
void watcher_serve(struct watcher *watcher, short readiness);

void watcher_close(struct watcher *watcher);
