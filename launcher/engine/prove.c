/* The first half of a run: plans the sandbox, builds it, probes it and reaches the verdict. */
#include "common/clock.h"
#include "common/fd.h"
#include "common/random.h"
#include "launcher/core/state/state.h"
#include "launcher/engine/session/session.h"
#include "launcher/engine/state.h"

enum {
    RUN_ID_DIGITS = 12,
    PROBE_WAIT_SECONDS = 60,
};

static int plan(struct context *context, struct error *err)
{
    char *id = pool_alloc(context->pool, RUN_ID_DIGITS + 1);
    if (random_hex(id, RUN_ID_DIGITS, err) < 0 || state_prepare(context->host->state, err) < 0)
        return -1;
    context->label.id = id;
    /* Before planning, which would take what a killed run planted for the user's own. */
    recover_killed_runs(context);
    if (witness_prepare(&context->witness, err) < 0 || run_plan(context, err) < 0)
        return -1;
    context->label = label_new(context->pool, id, context->label.name, context->view.workspace,
                               context->command);
    context->quarantine = (struct quarantine){
        .pool = context->pool, .dir = quarantine_dir(context->pool, context->host->state, id)};
    return 0;
}

static int build(struct run *run, struct error *err)
{
    struct context *context = &run->context;
    if (run_dir_create(context->pool, context->host->state, context->label.id, &context->run_dir,
                       err) < 0 ||
        signals_capture(run, err) < 0 || call_modules(context, prepare, err) < 0)
        return -1;
    context->spec.has_exec_server = session_needs_server(context);
    const struct sandbox_request request = {
        .pool = context->pool,
        .spec = &context->spec,
        .fds = &context->fds,
        .probe_paths = &context->view.probe_paths,
        .command = context->command,
        .signal_mask = &run->callers_signal_mask,
        .print = context->print,
        .loop = &run->loop,
        .decide = run_decide,
        .data = run,
    };
    return context->plan.backend->create(&request, &context->sandbox, err);
}

/* While init builds the sandbox. */
static int start_probe(struct context *context, struct error *err)
{
    struct witness *witness = &context->witness;
    witness->canaries.witness_is_root = context->host->is_root;
    witness->canaries.mode = context->command ? PROBE_MODE_LAUNCH : PROBE_MODE_VERIFY;
    if (context->spec.is_staged)
        witness_set_workspace(&witness->canaries, context->view.workspace);
    if (witness_place_canaries(witness, context->run_dir.fd, context->run_dir.path, err) < 0 ||
        call_modules(context, attach, err) < 0)
        return -1;
    /* Landlock cannot subtract from a grant, so within one only the mask hides the canaries. */
    if (context->view.state_is_in_a_bind)
        fd_close(&witness->private_file_handle);
    if (sandbox_call(context->sandbox, probe, &witness->canaries, witness->private_file_handle) < 0)
        return fail_errno(err, "cannot send the probe its input");
    return 0;
}

/* What another process needs to know of this run must be on disk before the command can act. */
static int register_run(struct run *run, struct error *err)
{
    return run->context.command ? control_open(run, err) : 0;
}

static int await_probe(struct context *context, struct error *err)
{
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + PROBE_WAIT_SECONDS * 1000L;
    while (!context->sandbox->has_probed && !context->outcome.killed_by) {
        int64_t left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC);
        if (left_ms <= 0)
            return fail(err, "the probe did not answer within %d seconds", PROBE_WAIT_SECONDS);
        if (loop_step(context->loop, (int)left_ms, err) < 0)
            return -1;
    }
    context->evidence.probe = context->sandbox->findings;
    findings_sanitize(&context->evidence.probe, context->witness.canaries.mode);
    return 0;
}

static int end_before_start(struct run *run, struct error *err)
{
    struct context *context = &run->context;
    sandbox_call(context->sandbox, destroy);
    control_close(run);
    context->outcome.reason = REASON_OPERATOR;
    context->outcome.exit_code = EXIT_KILLED;
    context_say(context, "the operator ended the run");
    return fail(err, "the operator ended the run before its command started");
}

/* The witness makes the same attempts as the probe, outside and at the same time. */
static int gather_evidence(struct run *run, struct error *err)
{
    struct context *context = &run->context;
    if (start_probe(context, err) < 0)
        return -1;
    witness_attempt(&context->witness, &context->view.probe_paths, &context->evidence.witness);
    if (register_run(run, err) < 0 || call_modules(context, settle, err) < 0)
        return -1;
    return await_probe(context, err);
}

int run_prove(struct run *run, struct error *err)
{
    struct context *context = &run->context;
    if (plan(context, err) < 0 || build(run, err) < 0)
        return -1;
    int gathered = gather_evidence(run, err);
    if (context->outcome.killed_by)
        return end_before_start(run, err);
    if (gathered < 0) {
        sandbox_call(context->sandbox, explain, err);
        return -1;
    }
    witness_check_write(&context->witness.canaries, &context->evidence.probe);
    if (call_modules(context, prove, err) < 0)
        return -1;

    context->verdict = verdict_reach(context);
    context->phase = PHASE_MEASURED;
    /* The last step of the loop is behind us, so a failure since then would go unseen. */
    if (call_modules(context, commit, err) == 0 && !run->loop.has_failed)
        return 0;
    if (run->loop.has_failed)
        *err = run->loop.failure;
    context->verdict.met = false;
    return -1;
}
