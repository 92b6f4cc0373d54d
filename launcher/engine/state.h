/* The inside of a run, for the engine's own files. */
#pragma once

#include "launcher/core/module.h"
#include "launcher/engine/control.h"
#include "launcher/engine/run.h"

struct run {
    struct context context;
    struct loop loop;
    struct session *session;
    struct control control;
    int64_t started_ms;
    bool is_dismissed; /* it is not to linger */
    bool is_finished;

    int client; /* the connection of the process that has a detachable run's terminal, or -1 */
    struct watch client_watch;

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
/* For a signal that the supervisor or its client has had. */
void signals_deliver(struct run *run, int number, bool from_terminal);
/* The two halves of Ctrl-Z and `fg`. If the first returns false, it has said why. */
bool signals_suspend_workload(struct run *run);
void signals_continue_workload(struct run *run);

/* attachment.c. The first three do nothing unless the run is detachable. */
void attachment_start(struct run *run);
/* Once the workload is gone, the client can restore its terminal. The second is for when the loop
 * has ended too. */
void attachment_end_output(struct run *run);
void attachment_stop(struct run *run);
/* For the control socket: whether VERB_ATTACH can be served, and the serving. */
int attachment_check(const struct run *run, struct error *err);
void attachment_admit(struct run *run, int client);
/* For `astbox resume`: a run that was detached while suspended has no `fg` to wait for. */
void attachment_resume(struct run *run);
/* Sends the client away, if there is one. */
void attachment_hang_up(struct run *run);

/* verdict.c. The score comes from the evidence alone. The plan can only add reasons to refuse. */
struct verdict verdict_reach(const struct context *context);
