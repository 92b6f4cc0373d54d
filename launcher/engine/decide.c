/* Puts each trapped system call to the modules, while its process waits. */
#include "launcher/engine/state.h"

/* A shell that is refused a command tries it in the other directories of PATH. Those tries are not
 * new attempts, and must not count towards a tripwire. */
static bool repeats_refused_exec(struct run *run, const struct event *event)
{
    SCOPED(buf_free) struct buf exec = {0};
    buf_format(&exec, "%d %s", event->process, basename(event->subject));
    for (const char *const *argument = event->arguments; argument && *argument; argument++)
        buf_format(&exec, "%c%s", '\0', *argument);
    if (exec.length == run->refused_exec.length &&
        memcmp(exec.data, run->refused_exec.data, exec.length) == 0 &&
        !streq(event->subject, buf_text(&run->refused_first)))
        return true;

    buf_free(&run->refused_exec);
    buf_free(&run->refused_first);
    buf_add_n(&run->refused_exec, exec.data, exec.length);
    buf_add(&run->refused_first, event->subject);
    return false;
}

bool run_decide(void *data, struct event *event)
{
    struct run *run = data;
    struct context *context = &run->context;
    modules_each(instance, context, decide)
        event->denied = event->denied ||
                        instance->module->decide(instance->self, context, event) == DECISION_DENY;

    if (event->kind == EVENT_EXEC && event->denied && repeats_refused_exec(run, event))
        return false;
    context_emit(context, event);
    /* The loop has failed if the record could not take the event. */
    return !event->denied && !run->loop.has_failed;
}
