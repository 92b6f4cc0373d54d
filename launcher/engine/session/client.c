#include "launcher/engine/session/client.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/process.h"
#include "launcher/engine/control/client.h"

enum {
    LOCK_RETRY_MS = 10,
    EXIT_WAIT_MS = 3000,
    ANSWER_SECONDS = 90 /* longer than a sandbox can take to be proven */
};

static int fail_to_reach(const struct found_run *run, struct session_client *client,
                         struct error *err)
{
    const char *id = run->label.id;
    if (errno == EAGAIN)
        return fail(err, "run %s does not answer; 'astbox kill %s' ends it regardless", id, id);
    client->is_too_late =
        errno == ENOENT || errno == ECONNREFUSED || errno == EPIPE || errno == ECONNRESET;
    if (client->is_too_late)
        return fail(err, "run %s has just ended", id);
    return fail_errno(err, "cannot reach run %s", id);
}

static int await_answer(const struct session_client *client)
{
    for (int waited_ms = 0; waited_ms < ANSWER_SECONDS * 1000; waited_ms += SESSION_WAKE_MS) {
        if (fd_wait(client->connection, POLLIN, SESSION_WAKE_MS))
            return 0;
        if (errno != ETIMEDOUT)
            return -1;
        control_wake(client->run);
    }
    errno = EAGAIN;
    return -1;
}

int session_receive(const struct session_client *client, void *message, size_t size)
{
    while (await_answer(client) < 0 && errno == EAGAIN)
        continue;
    return channel_receive(client->connection, message, size);
}

int session_call(const struct found_run *run, enum control_verb verb, struct session_client *client,
                 struct error *err)
{
    client->run = run;
    SCOPED_FD dir = open(run->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return fail_to_reach(run, client, err);
    struct sockaddr_un address = control_address(dir);
    struct control_request request = {.version = CONTROL_VERSION, .verb = verb};
    struct control_reply reply;
    struct timeval timeout = {.tv_sec = ANSWER_SECONDS};
    int connection = client->connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        connect(connection, (const struct sockaddr *)&address, sizeof address) < 0 ||
        channel_send(connection, &request, sizeof request) < 0 || await_answer(client) < 0 ||
        channel_receive(connection, &reply, sizeof reply) < 0)
        return fail_to_reach(run, client, err);
    if (reply.failed)
        return fail(err, "run %s: %.*s", run->label.id, (int)sizeof reply.error.text - 1,
                    reply.error.text);
    return 0;
}

int session_connect(const struct found_run *run, enum control_verb verb,
                    struct session_client *client, struct error *err)
{
    if (session_call(run, verb, client, err) < 0)
        return -1;
    if (await_answer(client) < 0 ||
        channel_receive_fds(client->connection, &client->hello, sizeof client->hello,
                            &client->messages, 1) < 0)
        return fail_to_reach(run, client, err);
    return 0;
}

/* The supervisor writes the report after it has unlocked the directory, so this waits for its exit
 * too. The id in the label may have been reused, so that wait is bounded. */
void session_await_end(const struct found_run *run)
{
    SCOPED_FD supervisor = process_open_handle(run->label.supervisor);
    SCOPED_FD dir = open(run->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (flock(dir, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        control_wake(run);
        (void)fd_wait(-1, 0, LOCK_RETRY_MS);
    }
    if (supervisor >= 0)
        (void)fd_wait(supervisor, POLLIN, EXIT_WAIT_MS);
}

void session_disconnect(struct session_client *client)
{
    fd_close(&client->connection);
    fd_close(&client->messages);
}
