/* The tripwires of a run. With none in the profile, all of this does nothing.
 *
 *     wires.h     the profile's `respond`          hooks.h     programs on the host
 *     planning.h  what they need of the plan       incident.h  what is kept after a trip
 *     decoy.h     the made-up credential           report.h    what is said about them
 *
 * The supervisor calls, in this order: arm → (note → follow_up, or attend)... → finish. */
#pragma once

#include "launcher/features/respond/hooks.h"
#include "launcher/supervise/event.h"

struct run;

enum {
    HOOK_RUNNING = -1
};

/* Its times are from event_clock, and 0 for what did not happen. */
struct trip {
    const struct wire *wire;
    struct event event;     /* with its own copy of each text */
    enum response response; /* what was done: a freeze that would not hold becomes a kill */
    int64_t contained_ns;
    int64_t hook_ns;
    pid_t hook;
    int hook_status; /* as a shell gives it, or HOOK_RUNNING */
    const char *problem;
};

struct armed_wire {
    const struct wire *wire;
    struct hook hook;
    uint64_t seen;
};

struct responder {
    LIST(struct armed_wire) wires;
    LIST(struct trip) trips;
    size_t followed_up;   /* so many of them */
    int decoy;            /* see decoy_watch; or -1 */
    const char *incident; /* its folder, once there is one */
    bool is_finished;
};

/* Call it once the probe has finished. */
int respond_arm(struct run *run, struct error *err);

/* Returns when the response is complete and the hook has been started. */
void respond_note(struct run *run, const struct event *event);

/* Does the paperwork for any new trip. Call it once the event itself is in the record. */
void respond_follow_up(struct run *run);

/* Looks at the decoy, whose watch is among the control's events. */
void respond_attend(struct run *run);

/* Arms again the wires that froze the run. */
void respond_rearm(struct run *run);

size_t respond_trips(const struct run *run);

/* Gives the hooks a moment to end, and completes the incident. A second call does nothing. */
void respond_finish(struct run *run);
