/* Counts a run's events against its tripwires, and responds to those that trip. */
#pragma once

#include "launcher/modules/tripwire/config.h"
#include "launcher/modules/tripwire/incident.h"

enum {
    HOOK_RUNNING = -1
};

struct armed_tripwire {
    const struct tripwire *tripwire;
    struct hook hook;
    uint64_t seen;
};

/* Its times are from event_clock, and 0 for what did not happen. */
struct trip {
    const struct tripwire *tripwire;
    const struct hook *hook;
    struct event event;     /* with its own copy of each text */
    enum response response; /* what was done: a freeze that would not hold becomes a kill */
    int64_t contained_ns;
    int64_t hook_ns;
    struct helper hook_process;
    int hook_status; /* as a shell gives it, or HOOK_RUNNING */
    const char *problem;
};

/* {0} has nothing armed, and does nothing. */
struct responder {
    struct context *context;
    LIST(struct armed_tripwire) armed;
    LIST(struct trip) trips;
    size_t followed_up; /* so many of the trips */
    struct incident incident;
};

void responder_arm(struct responder *responder, struct context *context,
                   const tripwire_list *tripwires);

/* Returns when any response is complete, and its hook has been started. */
void responder_handle(struct responder *responder, const struct event *event);

/* Records and announces each new trip. Call it once the event itself is in the record. */
void responder_follow_up(struct responder *responder);

/* Lets the tripwires that froze the run trip again. */
void responder_rearm(struct responder *responder);

/* Gives the hooks a moment to end, and completes the incident. */
void responder_finish(struct responder *responder);
