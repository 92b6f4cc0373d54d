#include "launcher/backend/freezer.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/process.h"
#include "launcher/core/event.h"

enum {
    SETTLING_MS = 1,
    EXIT_POLL_MICROSECONDS = 50,
    UNTRACEABLE_MS = 10, /* between passes, while a process is held only by SIGSTOP */
};

struct held_signal {
    pid_t thread;
    int number;
};

/* What the tracer tells the supervisor, once. */
struct freeze_result {
    int64_t still_ns;
    pid_t untraceable; /* a process that cannot be traced, or 0 */
};

struct freezer {
    pid_t init;
    pid_t exec_server; /* or 0; it and its children are astbox's own, and cannot be traced */
    pthread_t tracer;
    pid_t tracer_id;
    int supervisors_end, tracers_end; /* each closes its end when it is done */
    int children;                     /* SIGCHLD, which tells of a tracee's stop or end */
    bool has_outcome;
    struct freeze_result outcome;

    pthread_mutex_t lock; /* over the rest */
    struct pool pool;
    LIST(struct held_signal) signals; /* being delivered when a thread stopped */
    process_ids signalled;            /* the processes that were sent SIGSTOP */
};

/* One pass over every thread. */
struct pass {
    struct freezer *freezer;
    struct buf threads; /* their numbers, in order */
    bool is_quiet;      /* none is on a CPU, where it may be finishing a fork */
    pid_t untraceable;
    int64_t still_ns; /* when it last seized one, or 0 */
};

/* With __WCLONE this finds tracees, and none of the supervisor's own children. */
static void reap_tracees(struct freezer *freezer)
{
    pthread_mutex_lock(&freezer->lock);
    int status = 0;
    for (pid_t thread = 0; (thread = waitpid(-1, &status, (int)__WCLONE | WNOHANG)) > 0;) {
        if (WIFSTOPPED(status) && status >> 16 != PTRACE_EVENT_STOP)
            list_add(&freezer->pool, freezer->signals,
                     (struct held_signal){thread, WSTOPSIG(status)});
    }
    pthread_mutex_unlock(&freezer->lock);
}

static bool was_signalled(const struct freezer *freezer, pid_t process)
{
    list_each(signalled, freezer->signalled) {
        if (*signalled == process)
            return true;
    }
    return false;
}

static void stop_by_signal(struct freezer *freezer, const struct descendant *process)
{
    process_signal(process->dir, SIGSTOP);
    pthread_mutex_lock(&freezer->lock);
    if (!was_signalled(freezer, process->id))
        list_add(&freezer->pool, freezer->signalled, process->id);
    pthread_mutex_unlock(&freezer->lock);
}

/* The kernel escapes a newline in a thread's name, so a workload cannot forge a line. */
static const char *field(const struct buf *status, const char *heading)
{
    const char *line = strstr(buf_text(status), heading);
    return line ? line + strlen(heading) : "";
}

static void hold_thread(struct pass *pass, const struct descendant *process, pid_t thread)
{
    enum {
        MAX_STATUS_BYTES = 1 << 20
    };
    char path[64];
    (void)snprintf(path, sizeof path, "task/%d/status", thread);
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) == 0) {
        /* A tracee keeps its number, so if this process still lists it, it was not reused. */
        if (faccessat(process->dir, path, F_OK, 0) == 0)
            (void)ptrace(PTRACE_INTERRUPT, thread, 0, 0);
        pass->still_ns = event_clock();
        return;
    }
    bool is_gone = errno == ESRCH;
    /* If it is ours already, an exec may have given it this number before it could be stopped. */
    (void)ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    SCOPED(buf_free) struct buf status = {0};
    if (is_gone || file_read(process->dir, path, MAX_STATUS_BYTES, &status) < 0) {
        pass->is_quiet = false;
        return;
    }
    char state = *field(&status, "\nState:\t");
    long tracer = strtol(field(&status, "\nTracerPid:\t"), NULL, 10);
    pass->is_quiet &= state != 'R';
    if (state == 'Z' || state == 'X' || tracer == pass->freezer->tracer_id)
        return;
    /* Seizing also fails on a thread that an exec has just replaced, but not once it has stopped.
     */
    bool is_stopped = state == 'T' || state == 't';
    pid_t exec_server = pass->freezer->exec_server;
    if (is_stopped && (process->id == exec_server || process->parent == exec_server))
        return;
    pass->is_quiet = false;
    if (tracer != 0 || is_stopped)
        pass->untraceable = process->id;
    if (!is_stopped)
        stop_by_signal(pass->freezer, process);
}

static void hold_process(void *context, const struct descendant *process)
{
    struct pass *pass = context;
    list_each(thread, process->threads) {
        buf_format(&pass->threads, "%d ", *thread);
        hold_thread(pass, process, *thread);
    }
}

static void release_process(void *context, const struct descendant *process)
{
    if (was_signalled(context, process->id))
        process_signal(process->dir, SIGCONT);
}

/* The tracer's exit releases every tracee, but would lose the pending signals. */
static void release_all(struct freezer *freezer)
{
    pthread_mutex_lock(&freezer->lock);
    list_each(held, freezer->signals)
        (void)ptrace(PTRACE_DETACH, held->thread, 0, (long)held->number);
    if (freezer->signalled.count > 0)
        (void)descendants_visit(freezer->init, release_process, freezer);
    pthread_mutex_unlock(&freezer->lock);
}

/* Waits between passes. Returns false when the supervisor wants the threads released. */
static bool wait_between_passes(struct freezer *freezer, int milliseconds)
{
    struct pollfd events[] = {{freezer->tracers_end, POLLIN, 0}, {freezer->children, POLLIN, 0}};
    (void)fd_wait_any(events, COUNT(events), milliseconds, NULL);
    struct signalfd_siginfo ignored;
    if (events[1].revents && read(freezer->children, &ignored, sizeof ignored) > 0 &&
        !events[0].revents)
        reap_tracees(freezer);
    return !events[0].revents;
}

/* All are held once two passes in a row find the same threads, and the second has nothing to do. */
static void *trace(void *context)
{
    struct freezer *freezer = context;
    struct freeze_result result = {event_clock(), 0};
    struct pass before = {0};
    bool has_reported = false;
    freezer->tracer_id = gettid();
    for (int pause_ms = 0; wait_between_passes(freezer, pause_ms);) {
        struct pass pass = {.freezer = freezer, .is_quiet = true};
        bool is_complete = descendants_visit_newest_first(freezer->init, hold_process, &pass);
        bool changed = pass.still_ns || !streq(buf_text(&before.threads), buf_text(&pass.threads));
        bool settled = is_complete && !changed && pass.is_quiet;
        result.still_ns = pass.still_ns ? pass.still_ns : result.still_ns;
        result.untraceable = before.untraceable
                                 ? pass.untraceable
                                 : 0; /* in one pass only, it may be an exiting thread */
        buf_free(&before.threads);
        before = pass;
        if (!has_reported && (settled || result.untraceable))
            has_reported = channel_send(freezer->tracers_end, &result, sizeof result) == 0;
        pause_ms = result.untraceable ? UNTRACEABLE_MS : settled ? -1 : changed ? 0 : SETTLING_MS;
    }
    buf_free(&before.threads);
    release_all(freezer);
    fd_close(&freezer->tracers_end);
    return NULL;
}

static void freezer_free(struct freezer *freezer)
{
    fd_close(&freezer->supervisors_end);
    fd_close(&freezer->tracers_end);
    fd_close(&freezer->children);
    pool_free(&freezer->pool);
    free(freezer);
}

struct freezer *freezer_start(pid_t init, pid_t exec_server, struct error *err)
{
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child_changed, NULL);
    int ends[2] = {-1, -1};
    int children = signalfd(-1, &child_changed, SFD_CLOEXEC | SFD_NONBLOCK);
    int code = children < 0 || channel_open(ends) < 0 ? errno : 0;

    struct freezer *freezer = malloc(sizeof *freezer);
    if (!freezer)
        out_of_memory();
    *freezer = (struct freezer){
        .init = init,
        .exec_server = exec_server,
        .supervisors_end = ends[0],
        .tracers_end = ends[1],
        .children = children,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (code == 0 && (code = pthread_create(&freezer->tracer, NULL, trace, freezer)) == 0)
        return freezer;
    error_set(err, ERROR_FAILED, code, "cannot start the tracer");
    freezer_free(freezer);
    return NULL;
}

/* A thread in execve waits until its siblings are reaped, and the tracer may be waiting for it. So
 * whoever waits for the tracer does some reaping too. */
static bool tracer_is_readable(struct freezer *freezer)
{
    if (fd_wait(freezer->supervisors_end, POLLIN, SETTLING_MS))
        return true;
    reap_tracees(freezer);
    return false;
}

int freezer_await(struct freezer *freezer, int milliseconds, int64_t *still_ns, struct error *err)
{
    int64_t deadline = event_clock() + milliseconds * INT64_C(1000000);
    struct freeze_result *outcome = &freezer->outcome;
    while (!freezer->has_outcome && event_clock() < deadline)
        freezer->has_outcome =
            tracer_is_readable(freezer) &&
            channel_receive(freezer->supervisors_end, outcome, sizeof *outcome) == 0;
    if (!freezer->has_outcome)
        return fail(err, "its processes did not all stop within %d ms", milliseconds);
    if (outcome->untraceable)
        return fail(err, "process %d has a debugger already, or tracing it is forbidden",
                    outcome->untraceable);
    *still_ns = outcome->still_ns;
    return 0;
}

void freezer_release(struct freezer **freezer)
{
    if (!*freezer)
        return;
    (void)shutdown((*freezer)->supervisors_end, SHUT_WR);
    struct freeze_result unread;
    while (!tracer_is_readable(*freezer) ||
           channel_receive((*freezer)->supervisors_end, &unread, sizeof unread) == 0)
        continue;
    pthread_join((*freezer)->tracer, NULL);
    /* The kernel lets the tracees go a moment later, and a new freeze must not find them taken. */
    while (tgkill(getpid(), (*freezer)->tracer_id, 0) == 0)
        (void)usleep(EXIT_POLL_MICROSECONDS);
    freezer_free(*freezer);
    *freezer = NULL;
}
