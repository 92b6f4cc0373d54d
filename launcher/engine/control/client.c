#include "launcher/engine/control/client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/process.h"
#include "launcher/core/context.h"

enum {
    CALLS_AT_ONCE = 256, /* each takes two descriptors */
    ANSWER_MS = 3000,
    CLEAN_UP_MS = 3000,
    SEARCH_MS = 300000, /* for the secrets in what is to be shown */
};

static int64_t deadline_in(int milliseconds)
{
    return event_clock() + milliseconds * INT64_C(1000000);
}

static bool is_readable_by(int fd, int64_t deadline)
{
    int64_t left_ms = (deadline - event_clock()) / 1000000;
    return fd_wait(fd, POLLIN, left_ms > 0 ? (int)left_ms : 0) != 0;
}

static void note_failure(struct call *call, const char *what)
{
    bool has_ended =
        errno == ENOENT || errno == ECONNREFUSED || errno == EPIPE || errno == ECONNRESET;
    call->state = has_ended ? CALL_GONE : CALL_ANSWERED;
    call->reply.failed = !has_ended;
    error_set(&call->reply.error, ERROR_FAILED, errno, "%s", what);
}

/* The process in the label is still the supervisor if it has the run's directory open. */
static int open_supervisor(int hint, int dir)
{
    SCOPED_FD process = process_open(hint);
    SCOPED_DIR held = dir_from_fd(openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat wanted;
    struct stat status;
    if (!held || hint == process_own_id() || fstat(dir, &wanted) < 0)
        return -1;
    for (const struct dirent *entry = NULL; (entry = dir_next(held));) {
        if (fstatat(dirfd(held), entry->d_name, &status, 0) == 0 &&
            status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino)
            return fd_take(&process);
    }
    return -1;
}

void control_wake(const struct found_run *run)
{
    SCOPED_FD hinted = process_open(run->label.supervisor);
    if (process_state(hinted) != 'T')
        return;
    SCOPED_FD dir = open(run->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SCOPED_FD supervisor = open_supervisor(run->label.supervisor, dir);
    process_signal(supervisor, SIGCONT);
}

/* Init ends the sandbox when its supervisor is gone. */
static void kill_supervisor(struct call *call)
{
    process_signal(call->process, SIGKILL);
    call->state = CALL_FORCED;
}

static void send_request(struct call *call, const struct control_request *request)
{
    SCOPED_FD dir = open(call->run->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = control_address(dir);
    call->process = open_supervisor(call->run->label.supervisor, dir);
    call->supervisor = call->process < 0 ? 0 : call->run->label.supervisor;
    bool is_stopped = process_state(call->process) == 'T';
    if (is_stopped && request->verb == VERB_STATUS) {
        bool is_held = faccessat(dir, CONTROL_SUSPENDED_FILE, F_OK, 0) == 0;
        call->state = is_held ? CALL_SUSPENDED : CALL_STOPPED;
        return;
    }
    call->connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (call->connection >= 0 &&
        connect(call->connection, (const struct sockaddr *)&address, sizeof address) == 0 &&
        channel_send(call->connection, request, sizeof *request) == 0) {
        if (is_stopped)
            process_signal(call->process, SIGCONT);
    } else if (errno == EAGAIN && request->verb == VERB_KILL && call->process >= 0) {
        kill_supervisor(call);
    } else {
        note_failure(call, "cannot reach its supervisor");
    }
}

static void receive(struct call *call, enum control_verb verb, int64_t deadline)
{
    if (!is_readable_by(call->connection, deadline)) {
        if (verb == VERB_KILL && call->process >= 0)
            kill_supervisor(call);
    } else if (channel_receive(call->connection, &call->reply, sizeof call->reply) < 0) {
        note_failure(call, "its supervisor gave no valid answer");
    } else {
        call->state = CALL_ANSWERED;
        call->reply.fingerprint.text[sizeof call->reply.fingerprint.text - 1] = '\0';
        call->reply.error.text[sizeof call->reply.error.text - 1] = '\0';
    }
}

static void call_some(calls some, const struct control_request *request)
{
    list_each(call, some)
        send_request(call, request);
    int work_ms = request->verb == VERB_FREEZE       ? FREEZE_TIMEOUT_MS
                  : request->verb == VERB_ALLOW_READ ? SEARCH_MS
                                                     : 0;
    int64_t deadline = deadline_in(ANSWER_MS + work_ms);
    list_each(call, some) {
        if (call->state == CALL_UNANSWERED)
            receive(call, request->verb, deadline);
    }
    /* So that whatever comes next finds the report, the record and the changes complete. */
    deadline = deadline_in(CLEAN_UP_MS);
    list_each(call, some) {
        if (request->verb == VERB_KILL && call->state != CALL_GONE && !call->reply.failed)
            (void)is_readable_by(call->connection, deadline);
        fd_close(&call->connection);
        fd_close(&call->process);
    }
}

calls control_call(struct pool *pool, const found_runs *runs, enum control_verb verb,
                   const char *argument)
{
    struct control_request request = {.version = CONTROL_VERSION, .verb = verb};
    memcpy(request.argument, argument, strnlen(argument, sizeof request.argument - 1));
    calls all = {0};
    list_each(run, *runs)
        list_add(pool, all, (struct call){.run = run, .connection = -1, .process = -1});
    for (size_t done = 0; done < all.count; done += CALLS_AT_ONCE) {
        size_t left = all.count - done;
        call_some((calls){all.items + done, left < CALLS_AT_ONCE ? left : CALLS_AT_ONCE}, &request);
    }
    return all;
}
