#include "launcher/cli/attach_client.h"

#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/stall.h"
#include "launcher/backend/waiters.h"
#include "launcher/cli/client_signals.h"
#include "launcher/cli/messages.h"
#include "launcher/core/state/endings.h"
#include "launcher/engine/control/attach_protocol.h"

enum {
    EXIT_DETACHED = EXIT_SIGNAL_BASE + SIGHUP
};

enum client_state {
    CLIENT_WAITING, /* for the command to start */
    CLIENT_RELAYING,
    CLIENT_SUSPENDING,
    CLIENT_CLOSING, /* the command has ended, and the supervisor checks what it left */
    /* The rest are final. */
    CLIENT_DONE,
    CLIENT_DETACHED,
    CLIENT_TAKEN_OVER,
    CLIENT_ABANDONED, /* the supervisor has gone without a word */
};

struct client {
    struct loop *loop;
    struct helper *supervisor;
    int connection;
    int signals;
    int messages;
    struct watch connection_watch;
    struct watch signal_watch;
    struct watch messages_watch;
    struct stream_owner owner;
    struct terminal_relay *terminal;
    enum client_state state;
    struct attach_notice notice; /* the latest, or zeroes */
};

int attach_find_terminal(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (isatty(stream))
            return stream;
    }
    return -1;
}

static void send_request(const struct client *client, enum attach_request_kind kind,
                         int signal_number)
{
    struct attach_request request = {kind, signal_number};
    (void)channel_send(client->connection, &request, sizeof request);
}

static void copy_messages(void *data, uint32_t events)
{
    struct client *client = data;
    char text[4096];
    (void)events;
    ssize_t length = 0;
    while ((length = read(client->messages, text, sizeof text)) > 0)
        messages_add(text, (size_t)length);
    if (length == 0)
        loop_close_fd(client->loop, &client->messages_watch, &client->messages);
}

static bool awaits_input(void *data, int master, int peer)
{
    const struct client *client = data;
    return client->state < CLIENT_CLOSING && waiters_exist(master, peer);
}

/* Takes over FDS. What was said while nobody was attached comes before the recent output. */
static void take_terminal(struct client *client, int fds[SHARED_FD_COUNT])
{
    struct error err;
    const struct shared_terminal *shared = &client->notice.terminal;
    client->state = CLIENT_RELAYING;
    client->messages = fd_take(&fds[SHARED_MESSAGES]);
    client->messages_watch = (struct watch){.handle = copy_messages, .data = client};
    loop_watch(client->loop, &client->messages_watch, client->messages, EPOLLIN);
    copy_messages(client, 0);
    client->owner.may_set_clipboard = shared->may_set_clipboard;
    int stream = attach_find_terminal();
    if (stream < 0) /* it has hung up already */
        client->state = CLIENT_DETACHED;
    else if (terminal_join(&client->owner, stream, shared, fds, &client->terminal, &err) < 0)
        loop_fail(client->loop, &err);
}

static void finish_output(struct client *client, int rest)
{
    SCOPED(buf_free) struct buf output = {0};
    if (client->state >= CLIENT_CLOSING)
        return;
    (void)fd_read_written(rest, 0, &output);
    client->state = CLIENT_CLOSING;
    if (!terminal_flush(client->terminal) || !terminal_show(client->terminal, &output) ||
        !terminal_is_connected(client->terminal))
        client->state = CLIENT_DETACHED;
    terminal_close(&client->terminal);
}

/* Unless it is confirmed, the supervisor stores the ending for the next `astbox attach`. */
static void show_ending(struct client *client, int messages)
{
    SCOPED(buf_free) struct buf text = {0};
    (void)fd_read_written(messages, 0, &text);
    messages_finish(); /* the earlier ones */
    bool is_shown =
        attach_find_terminal() >= 0 && stall_write_all(STDERR_FILENO, text.data, text.length) == 0;
    if (is_shown)
        send_request(client, ATTACH_DONE, 0);
    client->state = is_shown ? CLIENT_DONE : CLIENT_DETACHED;
}

static bool has_hung_up(const struct client *client)
{
    sigset_t pending;
    return !terminal_is_connected(client->terminal) ||
           (sigpending(&pending) == 0 && sigismember(&pending, SIGHUP));
}

/* A shell continues its stopped jobs when it hangs up on them. That is no `fg`, so the run stays
 * suspended. Nor is the terminal touched if another client has taken it over meanwhile. */
static void finish_suspending(struct client *client, bool is_held)
{
    if (is_held)
        client_stop(client->terminal);
    client->state = has_hung_up(client) ? CLIENT_DETACHED : CLIENT_RELAYING;
    if (client->state == CLIENT_DETACHED || fd_wait(client->connection, POLLIN, 0))
        return;
    terminal_resume(client->terminal);
    send_request(client, ATTACH_CONTINUE, 0);
}

static void handle_notice(void *data, uint32_t events)
{
    struct client *client = data;
    struct attach_notice notice;
    int fds[SHARED_FD_COUNT];
    (void)events;
    /* A signal's handler may have taken the notice. */
    if (client->state >= CLIENT_DONE || !fd_wait(client->connection, POLLIN, 0))
        return;
    if (channel_receive_fds(client->connection, &notice, sizeof notice, fds, COUNT(fds)) < 0) {
        client->state = CLIENT_ABANDONED;
        return;
    }
    notice.id[sizeof notice.id - 1] = '\0';
    client->notice = notice;
    if (notice.kind == NOTICE_TERMINAL)
        take_terminal(client, fds);
    else if (notice.kind == NOTICE_SUSPENDED || notice.kind == NOTICE_NOT_SUSPENDED)
        finish_suspending(client, notice.kind == NOTICE_SUSPENDED);
    else if (notice.kind == NOTICE_COMMAND_ENDED)
        finish_output(client, fds[0]);
    else if (notice.kind == NOTICE_RUN_ENDED)
        show_ending(client, fds[0]);
    else
        client->state = notice.kind == NOTICE_TAKEN_OVER ? CLIENT_TAKEN_OVER : CLIENT_DETACHED;
    array_each(fd, fds)
        fd_close(fd);
}

/* Until the command starts, the supervisor is in this job, and has the terminal's signals too. */
static void pass_to_supervisor(const struct client *client, int signal_number, bool from_terminal)
{
    if (client->supervisor && (!from_terminal || signal_number == SIGHUP))
        helper_signal(client->supervisor, signal_number);
    if (signal_number != SIGTSTP)
        return;
    client_stop(NULL);
    if (client->supervisor)
        helper_signal(client->supervisor, SIGCONT);
}

/* Ctrl-C goes by way of the supervisor, which knows whether the run is frozen. */
static void handle_signal(void *data, uint32_t events)
{
    struct client *client = data;
    bool from_terminal = false;
    int number = client_signals_read(client->signals, &from_terminal);
    (void)events;
    if (client->state == CLIENT_WAITING)
        handle_notice(client, 0);
    if (!number || client->state >= CLIENT_DONE)
        return;
    bool is_for_relay = number == SIGWINCH || number == SIGTSTP;
    if (client->state == CLIENT_WAITING) {
        pass_to_supervisor(client, number, from_terminal);
    } else if (number == SIGHUP) {
        client->state = CLIENT_DETACHED;
    } else if (is_for_relay && terminal_take_signal(client->terminal, number, from_terminal)) {
        return;
    } else if (number != SIGTSTP) {
        send_request(client, from_terminal ? ATTACH_KEY_SIGNAL : ATTACH_SIGNAL, number);
    } else if (client->state == CLIENT_RELAYING) {
        client->state = CLIENT_SUSPENDING;
        send_request(client, ATTACH_SUSPEND, 0);
    }
}

/* With no command started on a terminal of its own, the supervisor has said all itself. */
static int explain_abandonment(const struct client *client)
{
    int status = client->supervisor ? helper_wait(client->supervisor) : -1;
    if (status >= 0 && WIFEXITED(status))
        return WEXITSTATUS(status);
    if (status >= 0 && !*client->notice.id)
        return EXIT_SIGNAL_BASE + WTERMSIG(status);
    say("the run's supervisor was killed");
    return EXIT_KILLED;
}

static int conclude(const struct client *client, const char *state)
{
    const char *id = client->notice.id;
    switch (client->state) {
    case CLIENT_DONE: /* if this client was slow, the ending has been stored too */
        (void)channel_receive(client->connection, &(char){0}, 1);
        ending_remove(state, id);
        return client->notice.exit_code;
    case CLIENT_ABANDONED:
        return explain_abandonment(client);
    case CLIENT_TAKEN_OVER:
        say("another terminal has taken over; 'astbox attach %s' brings the run back", id);
        return EXIT_DETACHED;
    default:
        say("detached; 'astbox attach %s' takes the run up again", id);
        return EXIT_DETACHED;
    }
}

int attach_client_run(struct invocation *invocation, int connection, struct helper *supervisor)
{
    struct error *err = &invocation->error;
    struct loop *loop = pool_alloc(invocation->pool, sizeof *loop); /* messages_finish needs it */
    struct client client = {loop, supervisor, connection, client_signals_capture(err),
                            .messages = -1};
    if (client.signals < 0)
        return -1;
    messages_queue(loop);
    client.owner = (struct stream_owner){invocation->pool, loop, .awaits_input = awaits_input,
                                         .data = &client};
    client.connection_watch = (struct watch){.handle = handle_notice, .data = &client};
    client.signal_watch = (struct watch){.handle = handle_signal, .data = &client};
    loop_watch(loop, &client.connection_watch, connection, EPOLLIN);
    loop_watch(loop, &client.signal_watch, client.signals, EPOLLIN);
    while (client.state < CLIENT_DONE && loop_step(loop, -1, err) == 0) {
        if (client.terminal && !terminal_is_connected(client.terminal))
            client.state = CLIENT_DETACHED;
    }

    stall_note_end(); /* this terminal may be the reason that another has taken over */
    terminal_close(&client.terminal);
    loop_watch(loop, &client.connection_watch, -1, 0);
    loop_close_fd(loop, &client.signal_watch, &client.signals);
    loop_close_fd(loop, &client.messages_watch, &client.messages);
    if (client.state < CLIENT_DONE && !*client.notice.id)
        return -1;
    if (client.state < CLIENT_DONE)
        say("%s", err->text);
    return conclude(&client, invocation->host.state);
}
