/* One sandbox, from plan to clean-up:
 *
 *     run_prove → (if run.verdict.met) run_command → run_finish
 *
 * run_finish must follow run_prove, whatever that returned. A second call does nothing. */
#pragma once

#include "launcher/features/control/control.h"
#include "launcher/features/reach/openings.h"
#include "launcher/layers/actions/actions.h"
#include "launcher/layers/secrets/late.h"
#include "launcher/sandbox/sandbox.h"
#include "launcher/store/lookup.h"
#include "launcher/store/quarantine.h"
#include "launcher/store/runs.h"
#include "launcher/supervise/events.h"
#include "launcher/supervise/streams.h"
#include "launcher/supervise/verdict.h"
#include "probe/witness/witness.h"

enum run_reason {
    REASON_REFUSED,
    REASON_EXIT,
    REASON_SIGNAL,
    REASON_TIME,
    REASON_MEMORY,
    REASON_TRIPWIRE,
    REASON_OPERATOR,
    REASON_FAILED,
};

struct run {
    struct pool *pool;
    const struct host *host;
    const struct profile *profile;
    char *const *command; /* NULL to prove and no more */
    const char *name;     /* may be NULL */
    bool is_reported;     /* so that what only a report needs is measured too */
    char id[13];
    struct run_label label; /* once it is planned */

    bool planned;
    struct survey survey;
    struct plan plan;

    bool measured;
    struct evidence evidence;
    struct verdict verdict;
    bool proxy_is_measured;
    struct fingerprint if_proxy_falls;

    enum run_reason reason;
    int exit_code;
    int64_t wall_ms;
    struct quarantine quarantine;
    struct git_scout *scout; /* NULL unless the workspace is large */
    strings refusals;
    int git_copies; /* their folder, which init hands over at the end */

    int64_t started_ms;
    struct run_folder folder;
    struct witness witness;
    struct staging staging;
    struct enforcer enforcer;
    struct forerunner forerunner;
    struct sandbox sandbox;
    struct egress *egress; /* NULL if there is no proxy */
    struct run_events events;
    struct run_actions actions;
    struct late_secrets late_secrets;
    struct control control;
    struct responder *responder; /* NULL unless tripwires are armed */
    struct lasting *lasting;     /* NULL unless it takes many commands */
    struct streams streams;
    struct openings openings;
    sigset_t callers_signal_mask;
    int signals;
};

struct run *run_new(struct pool *pool, const struct host *host, const struct profile *profile);
void run_finish(struct run *run);

int64_t run_elapsed_ms(const struct run *run);

/* prove.c. Plans, builds and probes. Returning 0 means that there is a verdict, not that it is a
 * yes. */
int run_prove(struct run *run, struct error *err);

/* attend.c. Lets the command start, and returns when nothing is left of it. */
void run_command(struct run *run);

/* exits.c. The first three do nothing for a plan with no proxy. */
int exits_start(struct run *run, struct error *err);
int exits_attach(struct run *run, struct error *err);
int exits_await(struct run *run, struct error *err);
int exits_measure_proxy(struct run *run, struct error *err);
void exits_conclude(struct run *run);
void exits_stop(struct run *run);
int exits_fd(const struct run *run); /* readable when egress_serve has work; or -1 */

/* aftermath.c. Gets ahead with the checks while the command runs. aftermath_check must follow. */
void aftermath_prepare(struct run *run);
/* Checks what the command left behind, and says what it finds, even under -q. */
void aftermath_check(struct run *run);

/* signals.c. Holds back the signals that are to be passed on, and opens run->signals for them. */
int signals_capture(struct run *run, struct error *err);
void signals_forward(struct run *run);
