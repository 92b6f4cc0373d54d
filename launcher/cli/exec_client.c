/* Output always comes through pipes of this process's. So the caller sees it end with the command,
 * whatever stays in the background, and /dev/stdout opens under rules that were fixed long ago. */
#include "launcher/cli/exec_client.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/stall.h"
#include "launcher/backend/waiters.h"
#include "launcher/cli/client_signals.h"
#include "launcher/cli/messages.h"
#include "launcher/engine/control/client.h"
#include "launcher/modules/tty/streams.h"

struct client {
    const struct session_client *session;
    const struct exec_options *options;
    int signals;
    struct streams streams;
    struct watch supervisor_watch;
    struct watch signal_watch;
    bool has_result; /* it can be received, or the supervisor has gone */
};

/* Where the sandbox may not open /dev/ptmx, this makes the pseudo-terminal for it. */
static int bring_terminal(int channel, struct error *err)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    SCOPED_FD master = open("/dev/ptmx", flags | O_NONBLOCK);
    bool is_made = master >= 0 && ioctl(master, TIOCSPTLCK, &(int){0}) == 0;
    SCOPED_FD slave = is_made ? ioctl(master, TIOCGPTPEER, flags) : -1;
    SCOPED_FD peer = slave >= 0 ? ioctl(master, TIOCGPTPEER, flags | O_NONBLOCK) : -1;
    if (peer < 0 || channel_send_fds(channel, "", 1, (int[]){master, peer}, 2) < 0)
        return fail_errno(err, "cannot make a terminal for the command");
    return fd_take(&slave);
}

static int send_command(const struct client *client, struct error *err)
{
    const struct streams *streams = &client->streams;
    SCOPED_FD file = exec_request_write(&client->options->request, err);
    bool brings = streams->terminal && !client->session->hello.makes_terminals;
    SCOPED_FD terminal = brings ? bring_terminal(streams->terminal_channel, err) : -1;
    if (file < 0 || (brings && terminal < 0))
        return -1;
    struct session_request request = {SESSION_EXEC, .timeout_ms = client->options->timeout_ms};
    int fds[EXEC_FD_COUNT] = {
        [EXEC_FD_REQUEST] = file, [EXEC_FD_TERMINAL] = streams->terminal_channel};
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        request.is_terminal[stream] = streams->inside[stream] == STREAM_TERMINAL;
        /* FILE is only a placeholder for a terminal that the sandbox has yet to make. */
        fds[EXEC_FD_STREAMS + stream] = !request.is_terminal[stream] ? streams->inside[stream]
                                        : brings                     ? terminal
                                                                     : file;
    }
    if (channel_send_fds(client->session->connection, &request, sizeof request, fds,
                         COUNT(fds) - !streams->terminal) < 0)
        return fail_errno(err, "the sandbox ended before it could take the command");
    return 0;
}

static void send_request(const struct client *client, enum session_request_kind kind,
                         int signal_number, int fd)
{
    struct session_request request = {.kind = kind, .signal_number = signal_number};
    (void)channel_send_fds(client->session->connection, &request, sizeof request, &fd, fd >= 0);
}

static void suspend(const struct client *client)
{
    send_request(client, SESSION_SIGNAL_GROUP, SIGSTOP, -1);
    client_stop(client->streams.terminal);
    terminal_resume(client->streams.terminal);
    send_request(client, SESSION_SIGNAL_GROUP, SIGCONT, -1);
}

static void forward_signal(void *data, uint32_t events)
{
    const struct client *client = data;
    bool from_terminal = false;
    (void)events;
    int signal_number =
        client->has_result ? 0 : client_signals_read(client->signals, &from_terminal);
    if (!signal_number ||
        terminal_take_signal(client->streams.terminal, signal_number, from_terminal))
        return;
    if (signal_number == SIGTSTP)
        suspend(client);
    else
        send_request(client, from_terminal ? SESSION_SIGNAL_GROUP : SESSION_SIGNAL_COMMAND,
                     signal_number, -1);
}

static void note_result(void *data, uint32_t events)
{
    struct client *client = data;
    (void)events;
    client->has_result = true;
}

/* This comes before the request, so that a failure is a refusal. */
static int prepare(struct client *client, struct error *err)
{
    struct streams *streams = &client->streams;
    struct loop *loop = client->options->loop;
    if (streams_prepare(streams, true, err) < 0 || streams_start_filters(streams, err) < 0 ||
        streams_confirm_filters(streams, err) < 0)
        return -1;
    streams_start(streams, client->options->timeout_ms, 0);
    client->supervisor_watch = (struct watch){.handle = note_result, .data = client};
    client->signal_watch = (struct watch){.handle = forward_signal, .data = client};
    loop_watch(loop, &client->supervisor_watch, client->session->connection, EPOLLIN);
    loop_watch(loop, &client->signal_watch, client->signals, EPOLLIN);
    return loop->has_failed ? fail(err, "%s", loop->failure.text) : 0;
}

static void await_result(struct client *client, struct exec_result *result)
{
    struct loop *loop = client->options->loop;
    struct error err;
    for (int64_t woken_ms = clock_ms(CLOCK_MONOTONIC);
         !client->has_result && loop_step(loop, SESSION_WAKE_MS, &err) == 0;) {
        if (!client->session->hello.is_beside &&
            clock_ms(CLOCK_MONOTONIC) - woken_ms >= SESSION_WAKE_MS) {
            woken_ms = clock_ms(CLOCK_MONOTONIC);
            control_wake(client->session->run); /* a stopped supervisor would miss the time limit */
        }
    }

    if (!client->has_result) { /* the supervisor ends the command when the connection is closed */
        *result = (struct exec_result){EXIT_KILLED, "failed", ""};
        (void)snprintf(result->message, sizeof result->message, "%.400s, so the command was ended",
                       err.text);
    } else if (channel_receive(client->session->connection, result, sizeof *result) < 0) {
        *result =
            (struct exec_result){EXIT_KILLED, "failed", "the sandbox's supervisor was killed"};
    }
}

/* Copies what the command wrote. What its background processes write later is thrown away. */
static void finish_streams(struct client *client, struct exec_result *result)
{
    struct streams *streams = &client->streams;
    bool ended_by_itself = streq(result->reason, "exit") || streq(result->reason, "signal");
    if (!ended_by_itself)
        stall_note_end();
    streams_flush(streams);
    array_each(output, streams->outputs) {
        if (output->from >= 0 && !fd_wait(output->from, 0, 0))
            send_request(client, SESSION_DRAIN, 0, output->from);
    }
    streams_finish(streams);
    int exit_code = streams_judge_loss(streams, result->exit_code);
    if (!ended_by_itself || exit_code == 0)
        return;
    result->exit_code = exit_code;
    (void)snprintf(result->reason, sizeof result->reason, "%s",
                   exit_code == EXIT_OUT_OF_TIME ? "time" : "failed");
    (void)snprintf(result->message, sizeof result->message, "%s", streams_describe_loss(streams));
}

static void report_error(void *data, const char *action, int code)
{
    (void)data;
    say("cannot %s: %s", action, strerror(code));
}

/* What is typed after the command has ended is for the caller's shell. */
static bool awaits_input(void *data, int master, int peer)
{
    const struct client *client = data;
    return !client->has_result && waiters_exist(master, peer);
}

int exec_client_run(const struct session_client *session, const struct exec_options *options,
                    struct exec_result *result, struct error *err)
{
    struct client client = {session, options, -1, .streams = STREAMS_UNSET};
    struct streams *streams = &client.streams;
    streams->owner = (struct stream_owner){
        options->pool, options->loop, report_error,
        awaits_input,  &client,       .may_set_clipboard = session->hello.may_set_clipboard};
    messages_queue(options->loop);
    if ((client.signals = client_signals_capture(err)) < 0)
        return -1;
    bool was_sent = prepare(&client, err) == 0 && send_command(&client, err) == 0;
    streams_hand_over(streams);
    /* If no terminal comes, the result says why. */
    if (was_sent && terminal_attach(streams->terminal, err) < 0)
        terminal_close(&streams->terminal);
    if (was_sent) {
        terminal_start(streams->terminal);
        terminal_send_ready(streams->terminal);
        await_result(&client, result);
    }
    finish_streams(&client, result);
    loop_watch(options->loop, &client.supervisor_watch, -1, 0);
    loop_close_fd(options->loop, &client.signal_watch, &client.signals);
    return was_sent ? 0 : -1;
}
