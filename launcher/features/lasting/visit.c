#include "launcher/features/lasting/visit.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/features/control/client.h"

enum {
    LOCK_RETRY_MS = 10,
    LAST_WORDS_MS = 3000,
    ANSWER_SECONDS = 90 /* longer than a sandbox can take to be proven */
};

static int fail_to_reach(const struct found_run *run, struct visit *visit, struct error *err)
{
    const char *id = run->label.id;
    if (errno == EAGAIN)
        return fail(err, "run %s does not answer; 'astbox kill %s' ends it regardless", id, id);
    visit->is_too_late =
        errno == ENOENT || errno == ECONNREFUSED || errno == EPIPE || errno == ECONNRESET;
    if (visit->is_too_late)
        return fail(err, "run %s has just ended", id);
    return fail_errno(err, "cannot reach run %s", id);
}

static int await_answer(const struct visit *visit)
{
    for (int waited_ms = 0; waited_ms < ANSWER_SECONDS * 1000; waited_ms += VISIT_WAKE_MS) {
        int ready = poll(&(struct pollfd){visit->connection, POLLIN, 0}, 1, VISIT_WAKE_MS);
        if (ready != 0)
            return ready > 0 ? 0 : -1;
        control_wake(visit->run);
    }
    errno = EAGAIN;
    return -1;
}

int visit_receive(const struct visit *visit, void *message, size_t size)
{
    while (await_answer(visit) < 0 && errno == EAGAIN)
        continue;
    return channel_receive(visit->connection, message, size);
}

int visit_open(const struct found_run *run, enum control_verb verb, struct visit *visit,
               struct error *err)
{
    visit->run = run;
    SCOPED_FD folder = open(run->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return fail_to_reach(run, visit, err);
    struct sockaddr_un address = control_address(folder);
    struct control_request request = {.version = CONTROL_VERSION, .verb = verb};
    struct control_reply reply;
    struct timeval patience = {.tv_sec = ANSWER_SECONDS};
    int connection = visit->connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        connect(connection, (const struct sockaddr *)&address, sizeof address) < 0 ||
        channel_send(connection, &request, sizeof request) < 0 || await_answer(visit) < 0 ||
        channel_receive(connection, &reply, sizeof reply) < 0)
        return fail_to_reach(run, visit, err);
    if (reply.failed)
        return fail(err, "run %s: %.*s", run->label.id, (int)sizeof reply.error.text - 1,
                    reply.error.text);
    if (await_answer(visit) < 0 ||
        channel_receive_fds(connection, &visit->greeting, sizeof visit->greeting, &visit->messages,
                            1) < 0)
        return fail_to_reach(run, visit, err);
    return 0;
}

/* The report is written after the folder is let go. The pid is only a hint, so that wait is
 * bounded. */
void visit_outwait(const struct found_run *run)
{
    SCOPED_FD supervisor = (int)syscall(SYS_pidfd_open, run->label.supervisor, 0);
    SCOPED_FD folder = open(run->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (flock(folder, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        control_wake(run);
        (void)poll(NULL, 0, LOCK_RETRY_MS);
    }
    if (supervisor >= 0)
        (void)poll(&(struct pollfd){supervisor, POLLIN, 0}, 1, LAST_WORDS_MS);
}

void visit_close(struct visit *visit)
{
    fd_close(&visit->connection);
    fd_close(&visit->messages);
}
