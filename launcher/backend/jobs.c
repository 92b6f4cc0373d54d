/* The commands of a session, as the supervisor reaches them through confine/exec_protocol.h. The
 * exec server and the shims live among the workload, so after the server's hello nothing here waits
 * for them, and their messages are checked. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/process.h"
#include "launcher/backend/local.h"
#include "launcher/confine/exec_protocol.h"

struct sandbox_job {
    struct local_sandbox *local;
    void (*notify)(void *data, const struct job_event *event);
    void *data;
    int channel; /* to the shim */
    struct watch watch;
    pid_t shim; /* 0 until its hello */
    bool has_terminal;
};

int local_ask_for_senders(int channel)
{
    return setsockopt(channel, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
}

/* There is no room for descriptors, so the kernel drops any that were sent. */
static int receive_status(int channel, struct exec_status *status, pid_t *sender)
{
    struct ucred credentials;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof credentials)];
    } control = {.bytes = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){status, sizeof *status},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t length = recvmsg(channel, &message, 0);
    if (length < 0 && errno == ECONNRESET) /* as in channel_receive */
        length = recvmsg(channel, &message, 0);
    if (length != sizeof *status || control.header.cmsg_type != SCM_CREDENTIALS ||
        (unsigned)status->event.kind >= JOB_LOST) {
        errno = length < 0 ? errno : EPIPE;
        return -1;
    }
    memcpy(&credentials, control.bytes + CMSG_LEN(0), sizeof credentials);
    *sender = credentials.pid;
    status->event.error.text[sizeof status->event.error.text - 1] = '\0';
    return 0;
}

int local_await_exec_server(struct local_sandbox *local, struct error *err)
{
    int channel = local->channels.commands;
    struct exec_status status;
    pid_t sender = 0;
    if (receive_status(channel, &status, &sender) < 0)
        return fail_errno(err, "the sandbox ended before it could take commands");
    if (!status.is_hello || sender <= 1)
        return fail(err, "the sandbox cannot take commands: %s", status.event.error.text);
    local->exec_server = sender;
    return fcntl(channel, F_SETFL, O_NONBLOCK) < 0 ? fail_errno(err, "cannot wait for commands")
                                                   : 0;
}

int local_open_session(struct sandbox *sandbox, struct error *err)
{
    struct local_sandbox *local = local_of(sandbox);
    if (channel_send(local->channels.proving, "", 1) < 0)
        return fail_errno(err, "the sandbox ended before it could take commands");
    return local_await_exec_server(local, err);
}

pid_t local_exec_server(const struct local_sandbox *local)
{
    int channel = local->channels.commands;
    return channel < 0 || fd_wait(channel, 0, 0) ? 0 : local->exec_server;
}

static void handle_shim(void *data, uint32_t events)
{
    struct sandbox_job *job = data;
    struct exec_status status;
    pid_t sender = 0;
    (void)events;
    if (receive_status(job->channel, &status, &sender) < 0) {
        if (errno != EAGAIN)
            job->notify(job->data, &(struct job_event){.kind = JOB_LOST});
    } else if (!status.is_hello) {
        job->notify(job->data, &status.event);
    } else if (!job->shim) {
        job->shim = sender;
    }
}

struct sandbox_job *local_start_job(struct sandbox *sandbox, const struct job_request *request)
{
    struct local_sandbox *local = local_of(sandbox);
    int ends[2];
    errno = EPIPE;
    if (local->channels.commands < 0 || channel_open(ends) < 0)
        return NULL;
    SCOPED_FD ours = ends[0];
    SCOPED_FD theirs = ends[1];
    bool has_terminal = request->fds[EXEC_FD_TERMINAL] >= 0;
    int fds[1 + EXEC_FD_COUNT] = {theirs};
    memcpy(fds + 1, request->fds, EXEC_FD_COUNT * sizeof *fds);
    struct exec_message message = {EXEC_START, .terminal_streams = request->terminal_streams};
    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0 || local_ask_for_senders(ours) < 0 ||
        channel_send_fds(local->channels.commands, &message, sizeof message, fds,
                         COUNT(fds) - !has_terminal) < 0)
        return NULL;

    struct sandbox_job *job = malloc(sizeof *job);
    if (!job)
        out_of_memory();
    *job = (struct sandbox_job){
        .local = local,
        .notify = request->notify,
        .data = request->data,
        .channel = fd_take(&ours),
        .watch = {.handle = handle_shim, .data = job},
        .has_terminal = has_terminal,
    };
    loop_watch(local->request.loop, &job->watch, job->channel, EPOLLIN);
    return job;
}

static void signal_descendant(void *signal_number, const struct descendant *process)
{
    process_signal(process->dir, *(const int *)signal_number);
}

void local_signal_job(struct sandbox_job *job, enum signal_target target, int signal_number)
{
    if (target != SIGNAL_ALL) {
        struct exec_message message = {EXEC_SIGNAL, target, signal_number, 0};
        (void)channel_send(job->channel, &message, sizeof message);
        return;
    }
    /* If the shim has been killed, its pid may be reused before its channel is seen to close. */
    SCOPED_FD shim = process_open(job->shim);
    if (process_parent(shim) == job->local->exec_server)
        (void)descendants_visit(job->shim, signal_descendant, &signal_number);
}

/* A shim leaves the server's process group only for a terminal, and after its hello. */
void local_wake_job(struct sandbox_job *job)
{
    pid_t exec_server = local_exec_server(job->local);
    if (exec_server > 0)
        (void)kill(-exec_server, SIGCONT);
    if (job->shim > 0 && job->has_terminal)
        (void)kill(job->shim, SIGCONT);
}

void local_release_job(struct sandbox_job *job)
{
    loop_close_fd(job->local->request.loop, &job->watch, &job->channel);
    free(job);
}

void local_drain(struct sandbox *sandbox, int pipe)
{
    struct exec_message message = {.kind = EXEC_DRAIN};
    (void)channel_send_fds(local_of(sandbox)->channels.commands, &message, sizeof message, &pipe,
                           1);
}

struct workload_search {
    pid_t exec_server;
    bool has_found;
};

static void note_process(void *data, const struct descendant *process)
{
    struct workload_search *search = data;
    search->has_found |=
        process->id != search->exec_server && process->parent != search->exec_server;
}

bool local_is_idle(struct sandbox *sandbox)
{
    const struct local_sandbox *local = local_of(sandbox);
    struct workload_search search = {local->exec_server, false};
    return descendants_visit(local->init, note_process, &search) && !search.has_found;
}
