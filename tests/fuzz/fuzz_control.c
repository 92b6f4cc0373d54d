/* What a session's supervisor receives: requests on its control socket, the requests of an `astbox
 * exec`, and a shim's status. Each part of the input is a letter and a message.
 *
 * There is no sandbox. Its init and its exec server have a pid that no process can have. */
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "launcher/backend/local.h"
#include "launcher/confine/exec_protocol.h"
#include "launcher/engine/modules.h"
#include "launcher/engine/session/state.h"
#include "launcher/engine/state.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_PARTS = 16,
    NO_PROCESS = INT_MAX,
};

/* The other ends of the supervisor's channels. */
struct peers {
    int client, server, shim;
};

static bool holds_no_process(struct sandbox *sandbox, int process)
{
    (void)sandbox;
    (void)process;
    return false;
}

static void open_run(struct run *run, struct local_sandbox *local, struct peers *peers)
{
    static struct backend backend;
    backend = *backends[0];
    backend.holds_process = holds_no_process;
    struct context *context = &run->context;
    struct error err;
    int ends[2];
    require(channel_open(ends) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
    peers->server = ends[1];
    *local = (struct local_sandbox){
        .base.backend = &backend,
        .request.loop = context->loop,
        .init = NO_PROCESS,
        .channels = {.control = -1, .proving = ends[0], .commands = ends[0]}};
    context->sandbox = &local->base;
    context->run_dir.fd = scratch_dir();
    context->label = label_new(context->pool, "id", NULL, "/", NULL);
    context->phase = PHASE_RUNNING;
    context->verdict.score = fingerprint_blank();
    array_each(strength, context->verdict.score.strength)
        *strength = 2;

    struct exec_status hello = {.is_hello = true};
    require(setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);
    require(control_open(run, &err) == 0 && channel_send(ends[1], &hello, sizeof hello) == 0);
    require(session_open(run->session, context, &err) == 0);
    require(channel_receive(ends[1], &(char){0}, 1) == 0);
    local->exec_server = NO_PROCESS;
}

static void serve(struct run *run)
{
    require(loop_step(&run->loop, 0, &(struct error){0}) == 0);
}

static void close_run(struct run *run, struct local_sandbox *local, struct peers *peers)
{
    control_close(run);
    session_finish(run->session);
    list_each(stopper, run->session->stoppers)
        fd_close(stopper);
    list_each(killer, run->control.killers)
        fd_close(killer);
    loop_free(&run->loop);
    fd_close(&local->channels.commands);
    fd_close(&peers->client);
    fd_close(&peers->server);
    fd_close(&peers->shim);
}

static void call(struct run *run, struct peers *peers, struct input part)
{
    struct control_request request;
    struct control_reply reply;
    input_next_message(&part, &request, sizeof request);
    if (request.verb == VERB_FREEZE) /* it would start a process */
        return;
    struct sockaddr_un address = control_address(run->context.run_dir.fd);
    SCOPED_FD caller = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    require(connect(caller, (const struct sockaddr *)&address, sizeof address) == 0);
    require(channel_send(caller, &request, sizeof request - (part.size > 0)) == 0);
    serve(run);
    if (channel_receive(caller, &reply, sizeof reply) < 0) {
        require(request.verb == VERB_KILL); /* which is answered when nothing is left */
        return;
    }
    require(reply.failed || (request.version == CONTROL_VERSION && request.verb < VERB_COUNT));
    if (!reply.failed && request.verb == VERB_EXEC) {
        fd_close(&peers->client);
        peers->client = fd_take(&caller);
    }
}

static void check_round_trip(int file)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct exec_request command;
    struct exec_request again;
    struct error err;
    if (exec_request_read(&pool, file, &command, &err) < 0)
        return;
    SCOPED_FD written = exec_request_write(&command, &err);
    require(exec_request_read(&pool, written, &again, &err) == 0);
    require(again.words.count == command.words.count && !again.words.items[again.words.count]);
    require(again.variables.count == command.variables.count);
}

/* A byte for how many descriptors come with it, the request, and the file with the command. */
static void send_request(struct run *run, struct peers *peers, struct input part)
{
    struct session_request request;
    size_t count = input_next_byte(&part) % (EXEC_FD_COUNT + 2);
    input_next_message(&part, &request, sizeof request);
    SCOPED_FD command = input_as_file(part.data, part.size);
    int fds[EXEC_FD_COUNT + 1];
    array_each(fd, fds)
        *fd = command;
    check_round_trip(command);
    (void)channel_send_fds(peers->client, &request, sizeof request, fds, count);
    serve(run);

    SCOPED_FD first = -1;
    struct exec_message message;
    if (channel_receive_fds(peers->server, &message, sizeof message, &first, 1) == 0 &&
        message.kind == EXEC_START) {
        fd_close(&peers->shim);
        peers->shim = fd_take(&first);
    }
}

static void send_status(const struct peers *peers, struct input part)
{
    struct exec_status status;
    input_next_message(&part, &status, sizeof status);
    (void)channel_send(peers->shim, &status, sizeof status - (part.size > 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct host host = {0};
    struct run *run = run_new(&(struct run_options){&pool, &host, profile_new(&pool, modules),
                                                    .session = session_new(&pool, -1, -1)});
    struct local_sandbox local;
    struct peers peers = {-1, -1, -1};
    struct input rest = {data, size};
    open_run(run, &local, &peers);
    for (int i = 0; i < MOST_PARTS && rest.size > 0; i++) {
        struct input part = input_next_part(&rest);
        uint8_t letter = input_next_byte(&part);
        if (letter == 'r')
            call(run, &peers, part);
        else if (letter == 'p')
            send_request(run, &peers, part);
        else if (letter == 'n')
            send_status(&peers, part);
        else
            fd_close(letter % 2 ? &peers.client : &peers.shim);
        serve(run);
    }
    close_run(run, &local, &peers);
    return 0;
}
