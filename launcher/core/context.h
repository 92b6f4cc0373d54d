/* What the engine and the modules share during one run. It holds no module's own state. */
#pragma once

#include "common/loop.h"
#include "launcher/core/backend.h"
#include "launcher/core/json.h"
#include "launcher/core/plan.h"
#include "launcher/core/state/lookup.h"
#include "launcher/core/state/quarantine.h"
#include "launcher/core/state/runs.h"
#include "launcher/core/view.h"
#include "probe/witness/witness.h"

enum phase {
    PHASE_NEW,
    PHASE_PLANNED,
    PHASE_MEASURED, /* there is a verdict */
    PHASE_RUNNING,  /* what happens now is the command's doing, and not the probe's */
    PHASE_STOPPED,  /* nothing is left of the workload */
};

enum exit_reason {
    REASON_REFUSED,
    REASON_EXIT,
    REASON_SIGNAL,
    REASON_TIME,
    REASON_MEMORY,
    REASON_TRIPWIRE,
    REASON_OPERATOR,
    REASON_FAILED,
};

/* A `stop` or `release` hook may correct the first two. */
struct run_outcome {
    enum exit_reason reason;
    int exit_code;
    enum exit_reason killed_by; /* REASON_TRIPWIRE or REASON_OPERATOR, or 0 */
    bool is_out_of_time;        /* set once the workload has been told to end */
    int64_t stopped_ns;         /* by event_clock, or 0 */
    int64_t wall_ms;            /* known from `release` on */
};

struct context {
    struct pool *pool;
    struct pool scratch; /* for what may hold a secret; it is wiped when planning ends */
    const struct host *host;
    const struct profile *profile;
    module_list modules;
    /* From the command line, which alone prints. Use context_say. */
    void (*print)(const char *format, ...) PRINTF(1, 2);
    bool is_quiet;
    bool is_reported;       /* so what only a report needs is measured too */
    bool is_drill;          /* `verify --drill`, which leaves nothing behind */
    bool is_detachable;     /* another process relays its terminal */
    char *const *command;   /* NULL to plan or to prove, and no more */
    struct run_label label; /* its id is NULL in `astbox plan` */

    enum phase phase;
    struct plan plan;
    struct view view;
    struct spec spec;

    struct run_dir run_dir; /* from `prepare` on */
    struct spec_fds fds;
    struct sandbox *sandbox; /* from `attach` on */
    struct loop *loop;
    struct witness witness;
    struct evidence evidence;
    struct verdict verdict;
    /* A `stop` hook has changed the evidence. The verdict is reached again before `finish`. */
    bool has_late_evidence;

    bool is_frozen;
    bool is_suspended; /* the workload is held for Ctrl-Z */
    bool is_revoked;
    unsigned responses; /* how many tripwires have fired */
    struct run_outcome outcome;
    struct quarantine quarantine;

    strings notices;  /* said with the verdict, before the command starts */
    strings warnings; /* for the report */
    strings refusals; /* said once the command has ended, and reported */
    strings hints;    /* likewise, unless it is to be quiet */

    /* The rest is context.c's. */
    bool holds_messages;
    strings held_messages;
};

/* For the engine. It gives each module a copy of its settings. */
void context_init(struct context *context, struct pool *pool, const struct host *host,
                  const struct profile *profile);
/* For the engine, once the workload is gone. */
void context_note_stop(struct context *context);

/* Another module's struct, whether the run needs that module or not. The lint lists who may ask. */
void *context_module(const struct context *context, const struct module *module);

/* One line for the user, even under -q. It may hold a workload's text. */
void context_say(struct context *context, const char *format, ...) PRINTF(2, 3);
/* Adds a warning to the report, unless it is there. Once there is a verdict, it is said too. */
void context_warn(struct context *context, const char *format, ...) PRINTF(2, 3);
/* While they are held, messages wait: the last of the command's output comes first. */
void context_hold_messages(struct context *context, bool holds);

/* Gives EVENT to every module. A hook may emit another, which every module gets at once. */
void context_emit(struct context *context, const struct event *event);
/* One that leads to context_emit. */
struct event_sink context_sink(struct context *context);

/* The run cannot go on safely. The loop ends, and so does the sandbox. */
void context_fail(struct context *context, const struct error *failure);
/* For `finish`: a part of astbox has failed after the command ran, and the caller has said so. */
void context_fail_after_run(struct context *context);

enum {
    FREEZE_TIMEOUT_MS = 3000
};

/* The containment actions, which the operator and the tripwires share. */

bool context_has_workload(const struct context *context);
/* Sets *STILL_NS to when the last process stopped. On failure, those that could be stopped stay so.
 */
int context_freeze(struct context *context, int timeout_ms, int64_t *still_ns, struct error *err);
void context_resume(struct context *context);
void context_revoke(struct context *context);
void context_kill(struct context *context, enum exit_reason by);
