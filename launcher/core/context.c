#include "launcher/core/context.h"

#include <signal.h>

#include "launcher/core/module.h"

void context_init(struct context *context, struct pool *pool, const struct host *host,
                  const struct profile *profile)
{
    *context = (struct context){
        .pool = pool,
        .host = host,
        .profile = profile,
        .run_dir.fd = -1,
        .fds = {.streams = {0, 1, 2}, .terminal = -1, .deadline = -1, .writes.channel = -1},
        .witness = WITNESS_UNSET,
        .outcome.exit_code = EXIT_REFUSED,
    };
    list_each(configured, profile->modules) {
        size_t size = configured->module->size;
        list_add(pool, context->modules,
                 (struct module_instance){configured->module,
                                          memcpy(pool_alloc(pool, size), configured->self, size),
                                          false});
    }
}

void *context_module(const struct context *context, const struct module *module)
{
    return modules_find(&context->modules, module);
}

static void say_text(struct context *context, const char *text)
{
    if (context->holds_messages)
        list_add(context->pool, context->held_messages, pool_copy(context->pool, text));
    else
        context->print("%s", text);
}

void context_say(struct context *context, const char *format, ...)
{
    SCOPED(buf_free) struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    say_text(context, buf_text(&text));
}

void context_warn(struct context *context, const char *format, ...)
{
    SCOPED(buf_free) struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    if (strings_contain(&context->warnings, buf_text(&text)))
        return;
    list_add(context->pool, context->warnings, pool_copy(context->pool, buf_text(&text)));
    if (context->phase >= PHASE_MEASURED)
        say_text(context, buf_text(&text));
}

void context_hold_messages(struct context *context, bool holds)
{
    context->holds_messages = holds;
    if (holds)
        return;
    list_each(text, context->held_messages)
        say_text(context, *text);
    context->held_messages = (strings){0};
}

void context_emit(struct context *context, const struct event *event)
{
    context->responses += event->kind == EVENT_RESPONSE;
    modules_each(instance, context, event)
        instance->module->event(instance->self, context, event);
    modules_each(instance, context, after_event)
        instance->module->after_event(instance->self, context);
}

static void emit(void *context, const struct event *event)
{
    context_emit(context, event);
}

struct event_sink context_sink(struct context *context)
{
    return (struct event_sink){emit, context};
}

void context_fail(struct context *context, const struct error *failure)
{
    loop_fail(context->loop, failure);
}

/* A limit or a kill that ended the run stays its reason. */
void context_fail_after_run(struct context *context)
{
    struct run_outcome *outcome = &context->outcome;
    if (outcome->killed_by || (outcome->reason != REASON_EXIT && outcome->reason != REASON_SIGNAL))
        return;
    outcome->reason = REASON_FAILED;
    outcome->exit_code = EXIT_KILLED;
}

static void contain(struct context *context, enum containment action)
{
    modules_each(instance, context, contain)
        instance->module->contain(instance->self, context, action);
}

bool context_has_workload(const struct context *context)
{
    return context->phase < PHASE_STOPPED && context->sandbox && !context->sandbox->is_destroyed;
}

/* The workload takes longest to stop, so its freeze is started before the modules pause the exits.
 */
int context_freeze(struct context *context, int timeout_ms, int64_t *still_ns, struct error *err)
{
    (void)sandbox_call(context->sandbox, freeze, 0, still_ns, &context->is_frozen, err);
    if (!context->is_frozen)
        return -1;
    contain(context, CONTAINMENT_FREEZE);
    int64_t paused_ns = event_clock();
    if (sandbox_call(context->sandbox, freeze, timeout_ms, still_ns, &context->is_frozen, err) < 0)
        return -1;
    *still_ns = *still_ns > paused_ns ? *still_ns : paused_ns;
    return 0;
}

void context_resume(struct context *context)
{
    if (context->outcome.killed_by)
        return;
    contain(context, CONTAINMENT_RESUME);
    if (context->is_frozen)
        sandbox_call(context->sandbox, thaw);
    context->is_frozen = false;
}

void context_revoke(struct context *context)
{
    context->is_revoked |=
        context->spec.accepts_connections; /* the egress module sets it if there is a proxy */
    contain(context, CONTAINMENT_REVOKE);
}

void context_kill(struct context *context, enum exit_reason by)
{
    if (!context->outcome.killed_by)
        context->outcome.killed_by = by;
    if (context_has_workload(context))
        sandbox_call(context->sandbox, signal, SIGNAL_ALL, SIGKILL);
    contain(context, CONTAINMENT_KILL);
}

/* If the workload was frozen, the data that it had queued in the exits must not be sent now. */
void context_note_stop(struct context *context)
{
    context->phase = PHASE_STOPPED;
    context->outcome.stopped_ns = event_clock();
    if (context->is_frozen)
        contain(context, CONTAINMENT_KILL);
    sandbox_call(context->sandbox, thaw);
}
