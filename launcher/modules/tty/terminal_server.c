#include "launcher/modules/tty/terminal_server.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/core/spec.h"
#include "launcher/modules/tty/history.h"
#include "launcher/modules/tty/packets.h"
#include "launcher/modules/tty/screen.h"

struct terminal_server {
    struct stream_owner *owner;
    int master;
    int peer;
    int channel;
    int messages[2]; /* a pipe, whose second end becomes standard error */
    int null;
    bool replaces[3]; /* each standard stream */
    struct termios given;
    bool has_had_client;

    bool holds_return;
    struct history history;
    int output;        /* to the client, or -1 */
    struct buf unsent; /* for it */
    size_t sent;

    struct watch source_watch;
    struct watch output_watch;
    struct terminal_ending ending;
};

int terminal_server_open(struct stream_owner *owner, struct terminal_server **opened, int *channel,
                         struct error *err)
{
    int ends[2];
    if (channel_open(ends) < 0)
        return fail_errno(err, "cannot open a channel for the command's terminal");
    struct terminal_server *server = *opened = pool_alloc(owner->pool, sizeof *server);
    *server = (struct terminal_server){
        .owner = owner,
        .master = -1,
        .peer = -1,
        .channel = ends[0],
        .messages = {-1, -1},
        .null = -1,
        .history.filter.is_for_replay = true,
        .output = -1,
        .ending = {.messages = -1},
    };
    *channel = ends[1];
    return 0;
}

struct filter_client *terminal_server_filter_client(struct terminal_server *server)
{
    return &server->history.filter;
}

static int copy_settings(struct terminal_server *server, int outer)
{
    struct winsize size;
    if (ioctl(outer, TIOCGWINSZ, &size) == 0)
        (void)ioctl(server->master, TIOCSWINSZ, &size);
    if (tcgetattr(outer, &server->given) < 0)
        return -1;
    return tcsetattr(server->master, TCSANOW, &server->given);
}

int terminal_server_attach(struct terminal_server *server, const int streams[3], struct error *err)
{
    int fds[2];
    if (!server)
        return 0;
    if (channel_receive_fds(server->channel, &(char){0}, 1, fds, COUNT(fds)) < 0)
        return fail_errno(err, "the sandbox made no terminal for the command");
    server->master = fds[0];
    server->peer = fds[1];
    int outer = -1;
    for (int stream = STDERR_FILENO; stream >= STDIN_FILENO; stream--) {
        server->replaces[stream] = streams[stream] == STREAM_TERMINAL;
        outer = server->replaces[stream] ? stream : outer;
    }
    if (copy_settings(server, outer) < 0 || ioctl(server->master, TIOCPKT, &(int){1}) < 0 ||
        pipe2(server->messages, O_CLOEXEC) < 0 ||
        fcntl(server->messages[0], F_SETFL, O_NONBLOCK) < 0 ||
        (server->null = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0 ||
        (server->ending.messages = memfd_create("messages", MFD_CLOEXEC)) < 0)
        return fail_errno(err, "cannot set up the command's terminal");
    return 0;
}

static bool has_unsent(const struct terminal_server *server)
{
    return server->sent < server->unsent.length;
}

static void drop_client(struct terminal_server *server)
{
    loop_close_fd(server->owner->loop, &server->output_watch, &server->output);
    buf_free(&server->unsent);
    server->sent = 0;
}

static void send_some(struct terminal_server *server)
{
    while (has_unsent(server)) {
        ssize_t sent = packet_send(server->output, server->unsent.data + server->sent,
                                   server->unsent.length - server->sent);
        if (sent < 0 && errno == EAGAIN)
            return;
        if (sent < 0)
            drop_client(server);
        else
            server->sent += (size_t)sent;
    }
    buf_resize(&server->unsent, 0);
    server->sent = 0;
}

/* Returns whether there was any. */
static bool read_some(struct terminal_server *server)
{
    char raw[FILTER_REQUEST_BYTES];
    struct packets packets = packets_read(server->master, raw, &server->holds_return);
    filter_client_send(&server->history.filter, raw, packets.length);
    if (server->output >= 0 && packets.flushes_input)
        packet_send_flush(server->output);
    if (server->output >= 0)
        buf_add_n(&server->unsent, raw, packets.length);
    return packets.count > 0 || packets.length > 0;
}

/* A client that takes no more holds the command up, as its terminal would. */
static void update_watches(struct terminal_server *server)
{
    struct loop *loop = server->owner->loop;
    const struct filter_client *filter = &server->history.filter;
    int master = has_unsent(server) ? -1 : server->master;
    loop_watch(loop, &server->source_watch, filter->is_busy ? filter_client_fd(filter) : master,
               EPOLLIN);
    loop_watch(loop, &server->output_watch, has_unsent(server) ? server->output : -1, EPOLLOUT);
}

static void handle_ready(void *data, uint32_t events)
{
    struct terminal_server *server = data;
    (void)events;
    if (server->history.filter.is_busy)
        history_receive(&server->history);
    if (!server->history.filter.is_busy && !has_unsent(server))
        (void)read_some(server);
    send_some(server);
    update_watches(server);
}

void terminal_server_start(struct terminal_server *server)
{
    if (!server)
        return;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (server->replaces[stream])
            (void)dup2(stream == STDERR_FILENO ? server->messages[1] : server->null, stream);
    }
    fd_close(&server->null);
    server->source_watch = server->output_watch =
        (struct watch){.handle = handle_ready, .data = server};
    update_watches(server);
}

int terminal_server_share(struct terminal_server *server, struct shared_terminal *shared,
                          int fds[SHARED_FD_COUNT])
{
    int ends[2];
    if (channel_open(ends) < 0)
        return -1;
    drop_client(server);
    server->output = ends[0];
    history_settle(&server->history);
    history_replay(&server->history, &server->unsent);
    send_some(server);
    update_watches(server);

    shared->given = server->given;
    shared->may_set_clipboard = server->owner->may_set_clipboard;
    shared->is_first = !server->has_had_client;
    server->has_had_client = true;
    fds[SHARED_MASTER] = server->master;
    fds[SHARED_PEER] = server->peer;
    fds[SHARED_CHANNEL] = server->channel;
    fds[SHARED_OUTPUT] = ends[1];
    fds[SHARED_MESSAGES] = server->messages[0];
    return 0;
}

void terminal_server_unshare(struct terminal_server *server)
{
    drop_client(server);
    update_watches(server);
}

bool terminal_server_signal(const struct terminal_server *server, int signal_number)
{
    return ioctl(server->master, TIOCSIG, signal_number) == 0;
}

void terminal_server_flush(struct terminal_server *server)
{
    history_settle(&server->history);
    for (int reads = 0; reads < MAX_LAST_OUTPUTS && read_some(server); reads++)
        history_settle(&server->history);
    send_some(server);
    update_watches(server);
}

int terminal_server_end_output(struct terminal_server *server)
{
    terminal_server_flush(server);
    int file = has_unsent(server) ? memfd_create("output", MFD_CLOEXEC) : -1;
    if (file >= 0)
        (void)fd_write_all(file, server->unsent.data + server->sent,
                           server->unsent.length - server->sent);
    terminal_server_unshare(server);
    return file;
}

/* Nobody reads the pipe any more, so a file takes its place, with what was still in it. */
static void keep_messages(const struct terminal_server *server)
{
    SCOPED(buf_free) struct buf unread = {0};
    (void)fd_read_all(server->messages[0], HISTORY_BYTES, &unread);
    (void)fd_write_all(server->ending.messages, unread.data, unread.length);
    if (server->replaces[STDERR_FILENO])
        (void)dup2(server->ending.messages, STDERR_FILENO);
}

void terminal_server_finish(struct terminal_server *server)
{
    keep_messages(server);
    SCOPED(buf_free) struct buf recent = {0};
    history_replay(&server->history, &recent);
    screen_add_reset(server->history.filter.screen, &recent);
    server->ending.recent_output = pool_copy(server->owner->pool, buf_text(&recent));
    terminal_server_close(server);
}

const struct terminal_ending *terminal_server_ending(const struct terminal_server *server)
{
    return &server->ending;
}

void terminal_server_close(struct terminal_server *server)
{
    if (!server)
        return;
    drop_client(server);
    loop_close_fd(server->owner->loop, &server->source_watch, &server->master);
    history_free(&server->history);
    fd_close(&server->peer);
    fd_close(&server->channel);
    fd_close(&server->null);
    array_each(end, server->messages)
        fd_close(end);
}
