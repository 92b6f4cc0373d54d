/* The inside of a run, for the engine's own files. */
#pragma once

#include "launcher/core/module.h"
#include "launcher/engine/control.h"
#include "launcher/engine/run.h"

struct run {
    struct context context;
    struct loop loop;
    struct session *session; /* or NULL */
    struct control control;
    int64_t started_ms;
    bool is_dismissed; /* it is not to linger */
    bool is_finished;

    int signals; /* a signalfd, or -1 */
    struct watch signal_watch;
    sigset_t callers_signal_mask;

    struct buf refused_exec;  /* the process, program name and arguments of the last one */
    struct buf refused_first; /* the path at which it was first tried */
};

/* Calls HOOK, one that can fail, of each selected module. */
#define call_modules(context, hook, err) call_hook(context, offsetof(struct module, hook), err)
int call_hook(struct context *context, size_t offset, struct error *err);

/* decide.c: the back end's callback for a trapped call. */
bool run_decide(void *data, struct event *event);

/* signals.c. The first blocks those that are to be forwarded, and the second starts on that. */
int signals_capture(struct run *run, struct error *err);
void signals_forward(struct run *run);

/* verdict.c. The score comes from the evidence alone. The plan can only add reasons to refuse. */
struct verdict verdict_reach(const struct context *context);
