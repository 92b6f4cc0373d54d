#include "common/clock.h"
#include "common/fd.h"
#include "launcher/engine/session/session.h"
#include "launcher/engine/state.h"

struct run *run_new(const struct run_options *options)
{
    struct run *run = pool_alloc(options->pool, sizeof *run);
    run->session = options->session ? options->session : session_new(options->pool, -1, -1);
    run->control.listener = run->signals = -1;
    run->client = options->client ? *options->client : -1;
    run->started_ms = clock_ms(CLOCK_MONOTONIC);

    struct context *context = &run->context;
    context_init(context, options->pool, options->host, options->profile);
    context->loop = &run->loop;
    context->print = options->print;
    context->is_quiet = options->is_quiet;
    context->is_reported = options->is_reported;
    context->is_drill = options->is_drill;
    context->is_detachable = options->client != NULL;
    context->command = options->command;
    context->label.name = options->name;
    context->spec.is_session = options->session != NULL;
    return run;
}

struct context *run_context(struct run *run)
{
    return &run->context;
}

struct session *run_session(struct run *run)
{
    return run->session;
}

int call_hook(struct context *context, size_t offset, struct error *err)
{
    list_each(instance, context->modules) {
        module_step *hook = *(module_step *const *)((const char *)instance->module + offset);
        if (instance->is_selected && hook && hook(instance->self, context, err) < 0)
            return -1;
    }
    return 0;
}

void run_finish(struct run *run)
{
    struct context *context = &run->context;
    if (run->is_finished)
        return;
    run->is_finished = true;

    witness_clear(&context->witness);
    control_close(run);
    if (context->sandbox)
        sandbox_call(context->sandbox, destroy);
    if (context->sandbox && context->sandbox->backend->release)
        sandbox_call(context->sandbox, release);
    context->outcome.wall_ms = clock_ms(CLOCK_MONOTONIC) - run->started_ms;
    for (size_t i = context->modules.count; i-- > 0;) {
        const struct module_instance *instance = &context->modules.items[i];
        if (instance->is_selected && instance->module->release)
            instance->module->release(instance->self, context);
    }
    run_dir_remove(&context->run_dir);

    /* After a refusal, this process may go on to build another sandbox. */
    if (context->outcome.reason == REASON_REFUSED && run->signals >= 0)
        sigprocmask(SIG_SETMASK, &run->callers_signal_mask, NULL);
    loop_close_fd(&run->loop, &run->signal_watch, &run->signals);
    loop_free(&run->loop);
    buf_free(&run->refused_exec);
    buf_free(&run->refused_first);
}
