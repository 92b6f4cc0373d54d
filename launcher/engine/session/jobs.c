/* Each command of a session: its request, its time limit and its result. */
#include <stdio.h>
#include <sys/wait.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/secret.h"
#include "launcher/core/limit_kinds.h"
#include "launcher/core/report.h"
#include "launcher/engine/session/state.h"
#include "launcher/modules/limits/limits.h"

enum {
    WAKE_INTERVAL_MS = 500,
    KILL_INTERVAL_MS = 10,
    MAX_KILL_ROUNDS = 1000,
    MAX_RECORDED_BYTES = 2048,
};

static const struct backend *backend_of(const struct job *job)
{
    return job->session->context->sandbox->backend;
}

static void emit(const struct job *job, bool denied, const char *what, const char *reason)
{
    SCOPED(buf_free) struct buf subject = {0};
    buf_format(&subject, "exec %ju: %.*s%s", (uintmax_t)job->number, MAX_RECORDED_BYTES, what,
               strlen(what) > MAX_RECORDED_BYTES ? "..." : "");
    context_emit(job->session->context,
                 &(struct event){EVENT_OPERATOR, denied, event_clock(), job->caller_id,
                                 subject.data, .reason = reason});
}

void job_answer(struct job *job, int exit_code, enum exit_reason reason, const char *message)
{
    if (job->is_answered)
        return;
    job->is_answered = true;
    struct exec_result result = {.exit_code = exit_code};
    (void)snprintf(result.reason, sizeof result.reason, "%s", exit_reason_name(reason));
    (void)snprintf(result.message, sizeof result.message, "%.*s", (int)sizeof result.message - 1,
                   message ? message : "");
    (void)channel_send(job->client, &result, sizeof result);
    char status[32];
    (void)snprintf(status, sizeof status, "status %d", exit_code);
    emit(job, reason == REASON_REFUSED, status, message ? result.message : result.reason);
}

static void release_command(struct job *job)
{
    loop_set_timer(job->session->context->loop, &job->timer, 0);
    if (job->command)
        backend_of(job)->release_job(job->command);
    job->command = NULL;
}

void job_close(struct job *job)
{
    release_command(job);
    loop_close_fd(job->session->context->loop, &job->client_watch, &job->client);
}

/* Beside a run's own command, only the job fails. Its client is told at the next tick, since the
 * cause may turn out to be that the whole sandbox was ending. */
static void lose_control(struct job *job, const char *cause)
{
    struct context *context = job->session->context;
    release_command(job);
    if (context->spec.is_session) {
        session_fail(job->session, cause);
        return;
    }
    job->failure = cause;
    loop_set_timer(context->loop, &job->timer, event_clock() + WAKE_INTERVAL_MS * NS_PER_MS);
}

static void enforce_deadline(struct job *job, int64_t now_ns)
{
    bool is_due = job->deadline_ns && now_ns >= job->deadline_ns;
    if (!job->cancellation && (is_due || job->client < 0)) {
        job->cancellation = is_due ? CANCEL_TIMEOUT : CANCEL_CLIENT_GONE;
        job->deadline_ns = now_ns + SESSION_GRACE_MS * NS_PER_MS;
        backend_of(job)->signal_job(job->command, SIGNAL_ALL, SIGTERM);
    } else if (is_due) {
        job->deadline_ns = now_ns + KILL_INTERVAL_MS * NS_PER_MS;
        backend_of(job)->signal_job(job->command, SIGNAL_ALL, SIGKILL);
        if (++job->kill_rounds > MAX_KILL_ROUNDS)
            lose_control(job, "the processes of a command could not be ended");
    }
}

/* While the sandbox is frozen nothing in it is signalled, and a deadline that passes waits. */
static void tick(void *data)
{
    struct job *job = data;
    struct context *context = job->session->context;
    if (session_is_ending(job->session) || !context_has_workload(context))
        return;
    if (job->failure && context->sandbox->has_ended) /* the run lingers */
        job_answer(job, EXIT_KILLED, REASON_OPERATOR, SESSION_COMMAND_ENDED);
    else if (job->failure)
        job_answer(job, EXIT_KILLED, REASON_FAILED, job->failure);
    if (!job->command)
        return;
    int64_t now_ns = event_clock();
    int64_t next_ns = now_ns + WAKE_INTERVAL_MS * NS_PER_MS;
    if (!context->is_frozen && !context->is_suspended) {
        backend_of(job)->wake_job(job->command);
        enforce_deadline(job, now_ns);
        next_ns = job->deadline_ns && job->deadline_ns < next_ns ? job->deadline_ns : next_ns;
    }
    loop_set_timer(context->loop, &job->timer, next_ns);
}

/* If the whole sandbox is ending, session_finish answers the client once the reason is known. */
static void conclude(struct job *job)
{
    bool was_killed = WIFSIGNALED(job->status);
    release_command(job);
    if (session_is_ending(job->session) ||
        (was_killed && limits_ran_out_of_memory(job->session->context)))
        return;
    SCOPED(buf_free) struct buf message = {0};
    if (job->cancellation == CANCEL_TIMEOUT) {
        buf_format(&message, "the time limit of %s ended the command; --timeout sets it",
                   quantity_format(QUANTITY_DURATION, job->timeout_ms).text);
        job_answer(job, EXIT_OUT_OF_TIME, REASON_TIME, message.data);
    } else if (job->cancellation == CANCEL_CLIENT_GONE) {
        job_answer(job, EXIT_KILLED, REASON_OPERATOR, "its 'astbox exec' had gone");
    } else if (was_killed) {
        job_answer(job, EXIT_SIGNAL_BASE + WTERMSIG(job->status), REASON_SIGNAL, NULL);
    } else {
        job_answer(job, WEXITSTATUS(job->status), REASON_EXIT, NULL);
    }
}

/* A cancelled command is not over until all that it started has gone too. */
static void handle_event(void *data, const struct job_event *event)
{
    struct job *job = data;
    if (event->kind == JOB_LOST) {
        lose_control(job, "the parent process of a command was killed");
    } else if (event->kind == JOB_REFUSED) {
        release_command(job);
        job_answer(job, EXIT_REFUSED, REASON_REFUSED, event->error.text);
    } else {
        job->status = event->kind == JOB_ENDED ? event->status : job->status;
        if (event->kind == JOB_EMPTY || !job->cancellation)
            conclude(job);
    }
}

/* The fingerprint was measured with the first environment, and must stay true. */
static int check_variables(const struct context *context, const strings *variables,
                           struct error *err)
{
    int level = context->verdict.score.strength[LAYER_CREDENTIALS];
    SCOPED(pool_free) struct pool pool = {0};
    list_each(entry, *variables) {
        const char *name = pool_copy_n(&pool, *entry, strcspn(*entry, "="));
        if (strings_contain(&context->view.withheld_variables, name))
            return fail(err, "--env: %.64s is kept out of a sandbox with these exits", name);
        if (level >= 2 && secret_in_variable(*entry))
            return fail(err,
                        "--env: %.64s looks like a secret, and the sandbox was measured at L5:%d "
                        "without one; 'astbox start --credential' uses a key without handing it in",
                        name, level);
    }
    return 0;
}

/* Puts the command in the record, and says whether it may run. */
static int check_command(const struct job *job, int file, struct error *err)
{
    const struct context *context = job->session->context;
    SCOPED(pool_free) struct pool pool = {0};
    struct exec_request request;
    if (job->timeout_ms > limit_kinds[LIMIT_TIME].most)
        return fail(err, "the command's time limit is out of range");
    if (exec_request_read(&pool, file, &request, err) < 0)
        return -1;
    SCOPED(buf_free) struct buf words = {0};
    list_each(word, request.words)
        buf_format(&words, "%s%s", words.length ? " " : "", *word);
    emit(job, false, request.is_shell ? "a shell" : buf_text(&words), NULL);
    if (session_check(job->session, context, VERB_EXEC, err) < 0)
        return -1;
    if (context->loop->has_failed) /* as when the record could not be written */
        return fail(err, "%s", context->loop->failure.text);
    return check_variables(context, &request.variables, err);
}

static int start_command(struct job *job, const struct session_request *request, const int *fds,
                         struct error *err)
{
    job->number = ++job->session->jobs_started;
    job->timeout_ms = request->timeout_ms;
    if (check_command(job, fds[EXEC_FD_REQUEST], err) < 0)
        return -1;
    struct job_request wanted = {.fds = fds, .notify = handle_event, .data = job};
    for (unsigned stream = 0; stream < COUNT(request->is_terminal); stream++)
        wanted.terminal_streams |= request->is_terminal[stream] ? 1U << stream : 0;
    job->command = sandbox_call(job->session->context->sandbox, start_job, &wanted);
    if (!job->command && errno == EPIPE)
        return fail(err, "the sandbox takes no more commands, as something in it has killed the "
                         "process that starts them");
    if (!job->command)
        return fail_errno(err, "cannot pass the command to the sandbox");
    job->deadline_ns = job->timeout_ms ? event_clock() + (int64_t)job->timeout_ms * NS_PER_MS : 0;
    tick(job);
    return 0;
}

static void handle_client(void *data, uint32_t events)
{
    struct job *job = data;
    struct context *context = job->session->context;
    struct session_request request;
    int fds[EXEC_FD_COUNT];
    struct error err;
    (void)events;
    if (channel_receive_fds(job->client, &request, sizeof request, fds, COUNT(fds)) < 0) {
        if (errno != EAGAIN)
            loop_close_fd(context->loop, &job->client_watch, &job->client);
        tick(job);
    } else if (request.kind == SESSION_EXEC) {
        if (!job->number && start_command(job, &request, fds, &err) < 0)
            job_answer(job, EXIT_REFUSED, REASON_REFUSED, err.text);
    } else if (request.kind == SESSION_DRAIN) {
        sandbox_call(context->sandbox, drain, fds[0]);
    } else if (job->command) {
        backend_of(job)->signal_job(
            job->command, request.kind == SESSION_SIGNAL_GROUP ? SIGNAL_GROUP : SIGNAL_COMMAND,
            request.signal_number);
    }
    array_each(fd, fds)
        fd_close(fd);
}

static struct job *find_free_slot(struct session *session)
{
    list_each(job, session->jobs) {
        if ((*job)->client < 0 && !(*job)->command)
            return *job;
    }
    struct job *job = pool_alloc(session->pool, sizeof *job);
    list_add(session->pool, session->jobs, job);
    return job;
}

void job_add(struct session *session, int client, int caller_id)
{
    struct job *job = find_free_slot(session);
    loop_set_timer(session->context->loop, &job->timer, 0);
    *job = (struct job){
        .session = session,
        .client = client,
        .caller_id = caller_id,
        .client_watch = {.handle = handle_client, .data = job},
        .timer = {.handle = tick, .data = job},
    };
    loop_watch(session->context->loop, &job->client_watch, client, EPOLLIN);
}
