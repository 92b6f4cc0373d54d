/* The second half of a run: serves the sandbox while the command runs, and checks what it left. */
#include <errno.h>
#include <sys/wait.h>

#include "launcher/engine/session/session.h"
#include "launcher/engine/state.h"
#include "launcher/modules/tty/tty.h"

/* If the command's process is gone, init says so. */
static void execute_command(struct run *run)
{
    struct context *context = &run->context;
    struct error err;
    if (sandbox_call(context->sandbox, exec) < 0 && errno != EPIPE) {
        error_set(&err, ERROR_FAILED, errno, "cannot tell the command to start");
        context_fail(context, &err);
    }
    session_open_beside(run->session, context);
}

static void start(struct run *run)
{
    struct context *context = &run->context;
    context->phase = PHASE_RUNNING;
    modules_each(instance, context, start)
        instance->module->start(instance->self, context);
    signals_forward(run);
    attachment_start(run);

    if (!context->spec.is_session && !run->loop.has_failed) /* a session is open already */
        execute_command(run);
    witness_clear(&context->witness);
    (void)control_serve(run); /* the requests that came while the probe ran */
}

static bool is_lingering(const struct run *run)
{
    const struct context *context = &run->context;
    if (run->is_dismissed || context->spec.is_session || context->outcome.killed_by ||
        WIFSIGNALED(context->sandbox->status))
        return false;
    modules_each(instance, context, lingers) {
        if (instance->module->lingers(instance->self, context))
            return true;
    }
    return false;
}

static int linger(struct run *run, struct error *err)
{
    if (is_lingering(run)) {
        attachment_end_output(run);
        tty_give_back(&run->context);
    }
    while (is_lingering(run)) {
        if (loop_step(&run->loop, -1, err) < 0)
            return -1;
    }
    return 0;
}

static int serve(struct context *context, struct error *err)
{
    while (!context->sandbox->has_ended) {
        if (loop_step(context->loop, -1, err) < 0)
            return -1;
    }
    return context->sandbox->command_ended ? 0 : fail(err, "the sandbox's init was killed");
}

static void note_outcome(struct context *context, bool has_failed)
{
    struct run_outcome *outcome = &context->outcome;
    int status = context->sandbox->status;
    if (has_failed) {
        sandbox_call(context->sandbox, destroy);
        outcome->reason = REASON_FAILED;
        outcome->exit_code = EXIT_KILLED;
    } else if (WIFSIGNALED(status)) {
        outcome->reason = REASON_SIGNAL;
        outcome->exit_code = EXIT_SIGNAL_BASE + WTERMSIG(status);
    } else {
        outcome->reason = REASON_EXIT;
        outcome->exit_code = WEXITSTATUS(status);
    }
}

/* A command that exited just before it was killed counts as killed, so no race decides that. */
static void note_kill(struct context *context)
{
    struct run_outcome *outcome = &context->outcome;
    if (outcome->killed_by &&
        (outcome->reason == REASON_EXIT || outcome->reason == REASON_SIGNAL)) {
        outcome->reason = outcome->killed_by;
        outcome->exit_code = EXIT_KILLED;
    }
    if (outcome->reason == REASON_OPERATOR)
        context_say(context, "the operator ended the run");
}

static void amend_verdict(struct context *context)
{
    context->verdict = verdict_reach(context);
    context_warn(context, "in the end, the run measures %s",
                 fingerprint_format(&context->verdict.score).text);
}

void run_command(struct run *run)
{
    struct context *context = &run->context;
    struct error err;
    start(run);
    bool has_failed = serve(context, &err) < 0 || linger(run, &err) < 0;

    context_hold_messages(context, true);
    note_outcome(context, has_failed);
    context_note_stop(context);
    control_close(run);
    attachment_stop(run);
    modules_each(instance, context, stop)
        instance->module->stop(instance->self, context);
    if (context->has_late_evidence)
        amend_verdict(context);
    /* Unless a module has found the cause, such as a limit. */
    if (has_failed && context->outcome.reason == REASON_FAILED)
        context_say(context, "%s, so the run was ended", err.text);
    context_hold_messages(context, false);
    list_each(refusal, context->refusals)
        context_say(context, "%s", *refusal);

    for (size_t i = context->modules.count; i-- > 0;) {
        const struct module_instance *instance = &context->modules.items[i];
        if (instance->is_selected && instance->module->finish)
            instance->module->finish(instance->self, context);
    }
    note_kill(context);
}
