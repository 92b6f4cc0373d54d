#include "launcher/modules/snapshot/job.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/loop.h"
#include "common/path.h"
#include "launcher/core/host.h"
#include "launcher/core/state/state.h"

enum {
    NEXT_MESSAGE_MS = 10000 /* once the first has come, the job is done */
};

int store_open(const char *state, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = path_join(&pool, state, "snapshots");
    if (state_prepare(state, err) < 0)
        return -1;
    int store = state_make_dirs(path) < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return store < 0 ? fail_errno(err, "cannot open %s", path) : store;
}

static int exec_server(void *program, int channel)
{
    helper_exec(program, channel, -1);
}

int job_start(const struct job *job, const int *fds, size_t count, struct helper *server,
              struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *program = host_own_program(&pool, "astbox-snapshot", err);
    const struct helper_request request = {
        .name = "astbox-snapshot",
        .main = exec_server,
        .data = (void *)program,
    };
    if (!program || helper_start(&request, server, err) < 0)
        return -1;
    /* If it has ended already, job_finish says why. */
    if (channel_send_fds(server->channel, job, sizeof *job, fds, count) == 0 || errno == EPIPE)
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot write to a channel");
    helper_kill(server);
    return -1;
}

/* The texts are cut to their arrays, as nothing that it sends is trusted. */
static int receive(int channel, int timeout_ms, struct job_message *message)
{
    if (!fd_wait(channel, POLLIN, timeout_ms) ||
        channel_receive(channel, message, sizeof *message) < 0)
        return -1;
    message->error.text[sizeof message->error.text - 1] = '\0';
    message->outcome.name[sizeof message->outcome.name - 1] = '\0';
    if (message->outcome.digest.text[SHA256_DIGITS] || !is_sha256(message->outcome.digest.text))
        message->outcome.digest = (struct sha256_text){""};
    return 0;
}

bool job_take_progress(const struct helper *server, struct job_outcome *progress)
{
    struct job_message message;
    if (recv(server->channel, &message, sizeof message, MSG_PEEK | MSG_DONTWAIT) !=
            sizeof message ||
        message.kind != JOB_PROGRESS || receive(server->channel, 0, &message) < 0)
        return false;
    *progress = message.outcome;
    return true;
}

int job_finish(struct pool *pool, struct helper *server, int timeout_ms, struct job_result *result,
               struct error *err)
{
    struct job_message message;
    int received = 0;
    *result = (struct job_result){0};
    for (int late = 0; (received = receive(server->channel, timeout_ms, &message)) == 0;) {
        if (message.kind == JOB_PROGRESS && late++ < MAX_NOTES)
            continue;
        if (message.kind >= NOTE_KINDS || result->notes[message.kind].count == MAX_NOTES)
            break;
        list_add(pool, result->notes[message.kind], pool_copy(pool, message.error.text));
        timeout_ms = NEXT_MESSAGE_MS;
    }
    int cause = received < 0 ? errno : EBADMSG;
    int status = helper_kill(server);
    errno = cause;
    if (cause == EPIPE || cause == ECONNRESET)
        return helper_explain(server, status, err);
    if (received < 0 || (message.kind != JOB_DONE && message.kind != JOB_FAILED))
        return fail_errno(err, "astbox-snapshot gave no valid result");
    result->outcome = message.outcome;
    if (message.kind == JOB_FAILED)
        *err = message.error;
    return message.kind == JOB_FAILED ? -1 : 0;
}
