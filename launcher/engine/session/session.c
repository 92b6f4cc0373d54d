#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/engine/session/state.h"
#include "launcher/modules/tty/tty.h"

enum {
    MAX_COMMANDS = 256,   /* at once */
    LEAST_PROCESSES = 16, /* the lowest cap that leaves room for a server beside the command */
    IDLE_CHECK_MS = 5,    /* while the sandbox is being stopped */
};

static void kill_sandbox(const struct session *session)
{
    sandbox_call(session->context->sandbox, signal, SIGNAL_ALL, SIGKILL);
}

static void handle_stop_timer(void *data)
{
    struct session *session = data;
    int64_t now_ns = event_clock();
    if (now_ns >= session->stop_ns || sandbox_call(session->context->sandbox, is_idle))
        kill_sandbox(session);
    else
        loop_set_timer(session->context->loop, &session->stop_timer,
                       now_ns + IDLE_CHECK_MS * NS_PER_MS);
}

static void handle_owner_exit(void *data, uint32_t events)
{
    struct session *session = data;
    (void)events;
    loop_close_fd(session->context->loop, &session->owner_watch, &session->owner);
    session_stop(session, "its owner has ended");
}

struct session *session_new(struct pool *pool, int owner, int messages)
{
    struct session *session = pool_alloc(pool, sizeof *session);
    *session = (struct session){
        .pool = pool,
        .owner = owner,
        .owner_watch = {.handle = handle_owner_exit, .data = session},
        .messages = messages,
        .stop_timer = {.handle = handle_stop_timer, .data = session},
    };
    return session;
}

int session_open(struct session *session, struct context *context, struct error *err)
{
    if (sandbox_call(context->sandbox, open_session, err) < 0)
        return -1;
    session->context = context;
    session->shown_bytes = lseek(session->messages, 0, SEEK_CUR);
    loop_watch(context->loop, &session->owner_watch, session->owner, EPOLLIN);
    return 0;
}

void session_open_beside(struct session *session, struct context *context)
{
    session->context = context;
}

bool session_needs_server(const struct context *context)
{
    uint64_t cap = context->spec.limits.processes;
    return context->spec.is_session || (context->command && (!cap || cap >= LEAST_PROCESSES));
}

bool session_is_ending(const struct session *session)
{
    const struct context *context = session->context;
    return session->stop_ns || session->failure ||
           (context && (context->outcome.killed_by || context->outcome.is_out_of_time));
}

void session_fail(struct session *session, const char *cause)
{
    if (session_is_ending(session))
        return;
    session->failure = cause;
    kill_sandbox(session);
}

void session_stop(struct session *session, const char *why)
{
    struct context *context = session->context;
    if (!context || session_is_ending(session))
        return;
    context_emit(context, &(struct event){EVENT_OPERATOR, .at_ns = event_clock(),
                                          .subject = verb_name(VERB_STOP), .reason = why});
    if (context->is_frozen) { /* a frozen workload must not run again, even to handle SIGTERM */
        context_kill(context, REASON_OPERATOR);
        return;
    }
    int64_t now_ns = event_clock();
    session->stop_ns = now_ns + SESSION_GRACE_MS * NS_PER_MS;
    sandbox_call(context->sandbox, signal, SIGNAL_ALL, SIGTERM);
    loop_set_timer(context->loop, &session->stop_timer, now_ns);
}

static size_t count_commands(const struct session *session)
{
    size_t count = 0;
    list_each(job, session->jobs)
        count += (*job)->command != NULL;
    return count;
}

int session_check(const struct session *session, const struct context *context,
                  enum control_verb verb, struct error *err)
{
    if (verb == VERB_STOP && !context->spec.is_session)
        return fail(err, "it was not made by 'astbox start'; 'astbox kill' ends it");
    if (!session_needs_server(context))
        return fail(err, "it has no room for a second command, which needs --pids %d or more",
                    LEAST_PROCESSES);
    if (!session->context)
        return fail(err, "it is still starting");
    if (verb == VERB_STOP)
        return 0;
    if (session_is_ending(session) || context->sandbox->has_ended)
        return fail(err, "it is ending");
    if (context->is_frozen)
        return fail(err, "it is frozen; 'astbox resume %s' lets it go on", context->label.id);
    if (context->is_suspended && !context->spec.is_session)
        return fail(err, "it is suspended; %s lets it go on",
                    tty_server(context) ? "'fg' or 'astbox attach'" : "'fg'");
    size_t running = count_commands(session);
    if (running >= MAX_COMMANDS)
        return fail(err, "it is running %d commands, which is the most at once", MAX_COMMANDS);
    if (running > 0 && fd_supply_is_low())
        return fail(err, "its limit of open files leaves no room for another command; raise "
                         "'ulimit -n' before 'astbox start'");
    return 0;
}

void session_admit(struct session *session, enum control_verb verb, int caller, int caller_id)
{
    struct session_hello hello;
    memset(&hello, 0, sizeof hello);
    hello.makes_terminals = spec_can_mount(&session->context->spec);
    hello.may_set_clipboard = tty_may_set_clipboard(session->context);
    hello.is_beside = !session->context->spec.is_session;
    hello.shown_bytes = session->shown_bytes;
    int sent =
        channel_send_fds(caller, &hello, sizeof hello, &session->messages, verb == VERB_STOP);
    if (verb == VERB_STOP) {
        list_add(session->pool, session->stoppers, caller);
        session_stop(session, "it was asked to");
    } else if (sent == 0) {
        job_add(session, caller, caller_id);
    } else {
        close(caller);
    }
}

/* To the engine the exec server is the run's command, and it never ends by itself. */
void session_conclude(struct session *session)
{
    struct run_outcome *outcome = &session->context->outcome;
    if (outcome->reason != REASON_EXIT && outcome->reason != REASON_SIGNAL)
        return;
    outcome->reason = session->stop_ns ? REASON_EXIT : REASON_FAILED;
    outcome->exit_code = session->stop_ns ? 0 : EXIT_KILLED;
    if (session->stop_ns)
        return;
    if (!session->failure)
        session->failure = "the process that starts commands was killed";
    context_say(session->context, "%s, so the run was ended", session->failure);
}

static const char *explain_end(const struct session *session)
{
    bool is_session = session->context->spec.is_session;
    switch (session->context->outcome.reason) {
    case REASON_EXIT:
    case REASON_SIGNAL:
        return is_session ? "the sandbox was stopped" : SESSION_COMMAND_ENDED;
    case REASON_TIME:
        return pool_format(session->pool,
                           "the sandbox reached its time limit; 'astbox %s --timeout' sets it",
                           is_session ? "start" : "run");
    case REASON_MEMORY:
        return "the sandbox ran out of memory, and has ended";
    case REASON_TRIPWIRE:
        return "a tripwire ended the sandbox";
    case REASON_OPERATOR:
        return "the operator ended the sandbox";
    default:
        return pool_format(session->pool, "the sandbox was ended, as %s",
                           session->failure ? session->failure : "a part of astbox failed");
    }
}

/* The connections of `astbox stop` stay open, since it takes their end for the supervisor's exit.
 */
void session_finish(struct session *session)
{
    struct context *context = session->context;
    if (!context)
        return;
    enum exit_reason reason = context->outcome.reason;
    bool was_stopped = reason == REASON_EXIT || reason == REASON_SIGNAL;
    list_each(job, session->jobs) {
        if ((*job)->client >= 0 && (*job)->number)
            job_answer(*job, was_stopped ? EXIT_KILLED : context->outcome.exit_code,
                       was_stopped ? REASON_OPERATOR : reason, explain_end(session));
        job_close(*job);
    }
    list_each(stopper, session->stoppers)
        (void)channel_send(*stopper, &(struct exec_result){0}, sizeof(struct exec_result));
    loop_set_timer(context->loop, &session->stop_timer, 0);
    loop_close_fd(context->loop, &session->owner_watch, &session->owner);
}
