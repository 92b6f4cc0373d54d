#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/job_control.h"
#include "common/stall.h"
#include "launcher/modules/tty/modes.h"
#include "launcher/modules/tty/packets.h"
#include "launcher/modules/tty/terminal_state.h"

/* The kernel reports no event for a new reader, a new job or an `fg`. So the relay checks for them
 * soon after input, and then less and less often. */
enum {
    FIRST_RECHECK_MS = 1,
    LAST_RECHECK_MS = 128,
    REDRAW_MS = 100,      /* for a program to notice one size before it gets the next */
    MAX_OLD_REPORTS = 64, /* a workload can make them without end */
};

/* Reopens the terminal if it can, since O_NONBLOCK on the caller's descriptor would affect the
 * shell. A master is only duplicated, as reopening one makes a new terminal. */
static int open_outer(struct pool *pool, int stream, bool *may_read)
{
    const int flags = O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    bool is_master = ioctl(stream, TIOCGPTN, &(unsigned){0}) == 0;
    bool is_controlling = !is_master && tcgetpgrp(stream) >= 0;
    *may_read = is_controlling || stream == STDIN_FILENO;
    const char *path = is_controlling ? "/dev/tty" : pool_format(pool, "/proc/self/fd/%d", stream);
    int outer = is_master ? -1 : open(path, flags | O_RDWR);
    return outer >= 0 ? outer : fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int open_relay(struct stream_owner *owner, int stream, struct terminal_relay **opened,
                      struct error *err)
{
    struct terminal_relay *terminal = *opened = pool_alloc(owner->pool, sizeof *terminal);
    terminal->owner = owner;
    terminal->master = terminal->peer = terminal->channel = terminal->server = -1;
    terminal->recheck_ms = LAST_RECHECK_MS;
    terminal->outer = open_outer(owner->pool, stream, &terminal->may_read);
    return terminal->outer < 0 ? fail_errno(err, "cannot open the terminal") : 0;
}

int terminal_open(struct stream_owner *owner, int stream, struct terminal_relay **opened,
                  int *channel, struct error *err)
{
    int ends[2];
    if (open_relay(owner, stream, opened, err) < 0)
        return -1;
    if (channel_open(ends) < 0)
        return fail_errno(err, "cannot open a channel for the command's terminal");
    (*opened)->channel = ends[0];
    *channel = ends[1];
    return 0;
}

struct filter_client *terminal_filter_client(struct terminal_relay *terminal)
{
    return terminal ? &terminal->filter : NULL;
}

static void copy_size(const struct terminal_relay *terminal)
{
    struct winsize size;
    if (ioctl(terminal->outer, TIOCGWINSZ, &size) == 0)
        (void)ioctl(terminal->master, TIOCSWINSZ, &size);
}

static int give_modes(struct terminal_relay *terminal)
{
    if (tcgetattr(terminal->outer, &terminal->given) < 0)
        return -1;
    terminal->inner = terminal->given;
    return tcsetattr(terminal->master, TCSANOW, &terminal->given);
}

static bool is_attached(const struct terminal_relay *terminal)
{
    return terminal && terminal->master >= 0;
}

static void update_watches(struct terminal_relay *terminal)
{
    struct loop *loop = terminal->owner->loop;
    bool has_input = !queue_is_empty(&terminal->input);
    bool has_output = output_is_pending(terminal);
    bool reads_output = !has_output && !terminal->filter.is_busy;
    bool listens =
        terminal->may_read && terminal->in_foreground && !has_input && !terminal->input_is_waiting;
    loop_watch(loop, &terminal->outer_watch, terminal->outer,
               (listens ? EPOLLIN : 0) |
                   (has_output || (reads_output && terminal->holds_return) ? EPOLLOUT : 0));
    loop_watch(loop, &terminal->master_watch, terminal->master,
               (reads_output && terminal->server < 0 ? EPOLLIN : 0) | (has_input ? EPOLLOUT : 0));
    loop_watch(loop, &terminal->server_watch, reads_output ? terminal->server : -1, EPOLLIN);
    loop_watch(loop, &terminal->filter_watch, has_output ? -1 : filter_client_fd(&terminal->filter),
               EPOLLIN);

    bool rechecks = terminal->recheck_ms < LAST_RECHECK_MS || terminal->input_is_waiting ||
                    !terminal->in_foreground;
    if (rechecks && !terminal->recheck_timer.due_ns)
        loop_set_timer(loop, &terminal->recheck_timer,
                       clock_ns(CLOCK_MONOTONIC) + terminal->recheck_ms * NS_PER_MS);
}

int terminal_attach(struct terminal_relay *terminal, struct error *err)
{
    int fds[2];
    if (!terminal)
        return 0;
    if (channel_receive_fds(terminal->channel, &(char){0}, 1, fds, COUNT(fds)) < 0)
        return fail_errno(err, "the sandbox made no terminal for the command");
    terminal->master = fds[0];
    terminal->peer = fds[1];
    if (give_modes(terminal) < 0 || ioctl(terminal->master, TIOCPKT, &(int){1}) < 0 ||
        restorer_open(&terminal->restorer, terminal->outer) < 0)
        return fail_errno(err, "cannot set up the command's terminal");
    copy_size(terminal);
    terminal->in_foreground = job_is_in_foreground(terminal->outer);
    return 0;
}

void terminal_send_ready(const struct terminal_relay *terminal)
{
    if (terminal)
        (void)channel_send(terminal->channel, "", 1);
}

static void follow_foreground(struct terminal_relay *terminal)
{
    bool was_in_foreground = terminal->in_foreground;
    terminal->in_foreground = job_is_in_foreground(terminal->outer);
    if (was_in_foreground || !terminal->in_foreground)
        return;
    copy_size(terminal);
    terminal->modes_are_due = true;
    /* A job that started in the background copied the modes of the shell's line editor. */
    struct termios now;
    struct termios outer;
    if (tcgetattr(terminal->outer, &outer) == 0 && !modes_match(&outer, &terminal->given) &&
        tcgetattr(terminal->master, &now) == 0 && modes_match(&now, &terminal->given))
        (void)give_modes(terminal);
}

static void follow_modes(struct terminal_relay *terminal)
{
    struct termios now = {0};
    if (tcgetattr(terminal->master, &now) < 0)
        return;
    terminal->modes_are_due |= !modes_match(&now, &terminal->inner);
    terminal->inner = now;
    if (!terminal->modes_are_due || !terminal->in_foreground)
        return;
    terminal->modes_are_due = false;
    if (modes_match(&now, &terminal->given))
        restorer_restore_modes(&terminal->restorer);
    else
        restorer_mirror_modes(&terminal->restorer, &now);
}

/* A shell takes the terminal from whatever started it, so that Ctrl-C and Ctrl-Z hit its jobs and
 * not that script. When one inside does so, astbox does the same outside. */
static void follow_job_control(struct terminal_relay *terminal)
{
    if (!terminal->in_foreground || terminal->callers_group || !input_is_recent(terminal))
        return;
    int job = tcgetpgrp(terminal->master);
    if (job > 0 && terminal->first_job && job != terminal->first_job)
        terminal->callers_group = job_take_terminal(terminal->outer);
}

static void rejoin_caller(struct terminal_relay *terminal)
{
    if (terminal->callers_group)
        job_return_terminal(terminal->outer, terminal->callers_group);
    terminal->callers_group = 0;
}

/* Takes one report that the command has stopped or continued, if there is any. */
static bool receive_stop_report(struct terminal_relay *terminal)
{
    char is_stopped = 0;
    ssize_t length = recv(terminal->channel, &is_stopped, 1, MSG_DONTWAIT);
    if (length == 0)
        loop_close_fd(terminal->owner->loop, &terminal->channel_watch, &terminal->channel);
    if (length > 0)
        terminal->command_is_stopped = is_stopped;
    return length > 0;
}

/* A workload must not stop its supervisor at will, and still less the caller's other processes.
 * So astbox stops with the command only after recent typing, and the caller's whole job only after
 * the suspend key. */
static void follow_stops(struct terminal_relay *terminal)
{
    if (!receive_stop_report(terminal) || !terminal->command_is_stopped ||
        !input_is_recent(terminal))
        return;
    terminal->stops_callers_job = input_asked_to_suspend(terminal);
    (void)raise(SIGTSTP);
}

/* Closing the master hangs up the command's terminal in turn. */
static void release(struct terminal_relay *terminal)
{
    struct loop *loop = terminal->owner->loop;
    rejoin_caller(terminal);
    restorer_close(&terminal->restorer);
    loop_watch(loop, &terminal->filter_watch, -1, 0);
    filter_client_stop(&terminal->filter);
    buf_free(&terminal->output);
    loop_set_timer(loop, &terminal->serve_timer, 0);
    loop_set_timer(loop, &terminal->recheck_timer, 0);
    loop_set_timer(loop, &terminal->redraw_timer, 0);
    loop_close_fd(loop, &terminal->server_watch, &terminal->server);
    loop_close_fd(loop, &terminal->master_watch, &terminal->master);
    loop_close_fd(loop, &terminal->peer_watch, &terminal->peer);
    loop_close_fd(loop, &terminal->channel_watch, &terminal->channel);
    loop_close_fd(loop, &terminal->outer_watch, &terminal->outer);
}

static void serve(struct terminal_relay *terminal, bool is_recheck)
{
    if (fd_wait(terminal->outer, 0, 0)) { /* it has hung up */
        release(terminal);
        return;
    }
    follow_foreground(terminal);
    if (!output_is_pending(terminal)) {
        output_receive(terminal);
        if (!terminal->filter.is_busy)
            (void)output_read(terminal);
    }
    follow_modes(terminal); /* before a prompt shows, its echo must be off */
    (void)output_show(terminal);
    follow_job_control(terminal);
    bool was_waiting = terminal->input_is_waiting;
    /* The search for a reader costs too much to make for each piece of output. */
    bool passed = (is_recheck || !was_waiting) && input_pass(terminal);
    if (passed || (terminal->input_is_waiting && !was_waiting)) {
        terminal->recheck_ms = FIRST_RECHECK_MS;
        loop_set_timer(terminal->owner->loop, &terminal->recheck_timer, 0);
    }
    follow_stops(terminal);
    update_watches(terminal);
}

static void handle_serve_timer(void *terminal)
{
    serve(terminal, false);
}

static void handle_recheck_timer(void *data)
{
    struct terminal_relay *terminal = data;
    if (terminal->recheck_ms < LAST_RECHECK_MS)
        terminal->recheck_ms *= 2;
    serve(terminal, true);
}

/* A timer that is overdue fires at the end of this step of the loop. So the relay is served once,
 * however many of its descriptors are ready, and after the command's end has been noticed. */
static void handle_ready(void *data, uint32_t events)
{
    struct terminal_relay *terminal = data;
    (void)events;
    loop_set_timer(terminal->owner->loop, &terminal->serve_timer, 1);
}

void terminal_start(struct terminal_relay *terminal)
{
    if (!is_attached(terminal))
        return;
    struct loop *loop = terminal->owner->loop;
    terminal->outer_watch = terminal->master_watch = terminal->server_watch = terminal->peer_watch =
        terminal->channel_watch = terminal->filter_watch =
            (struct watch){.handle = handle_ready, .data = terminal};
    terminal->serve_timer = (struct timer){.handle = handle_serve_timer, .data = terminal};
    terminal->recheck_timer = (struct timer){.handle = handle_recheck_timer, .data = terminal};
    /* A change of modes wakes whoever waits to write. */
    loop_watch(loop, &terminal->peer_watch, terminal->peer, EPOLLOUT | EPOLLET);
    loop_watch(loop, &terminal->channel_watch, terminal->channel, EPOLLIN);
    update_watches(terminal);
}

static void handle_redraw_timer(void *terminal)
{
    copy_size(terminal);
}

/* A full-screen program draws itself anew when its size changes, and many only then. So it gets a
 * column less for a moment. */
static void ask_for_redraw(struct terminal_relay *terminal, const struct winsize *before)
{
    struct winsize size;
    if (ioctl(terminal->master, TIOCGWINSZ, &size) < 0 || size.ws_col < 2 ||
        size.ws_col != before->ws_col || size.ws_row != before->ws_row)
        return;
    size.ws_col--;
    (void)ioctl(terminal->master, TIOCSWINSZ, &size);
    terminal->redraw_timer = (struct timer){.handle = handle_redraw_timer, .data = terminal};
    loop_set_timer(terminal->owner->loop, &terminal->redraw_timer,
                   clock_ns(CLOCK_MONOTONIC) + REDRAW_MS * NS_PER_MS);
}

/* The command is running already, so this goes on as after `fg`. */
int terminal_join(struct stream_owner *owner, int stream, const struct shared_terminal *shared,
                  int fds[SHARED_FD_COUNT], struct terminal_relay **opened, struct error *err)
{
    if (open_relay(owner, stream, opened, err) < 0)
        return -1;
    struct terminal_relay *terminal = *opened;
    if (filter_client_start(&terminal->filter, owner, err) < 0 ||
        filter_client_confirm(&terminal->filter, err) < 0)
        return -1;
    struct winsize before;
    if (fcntl(fds[SHARED_OUTPUT], F_SETFL, O_NONBLOCK) < 0 ||
        ioctl(fds[SHARED_MASTER], TIOCGWINSZ, &before) < 0 ||
        restorer_open(&terminal->restorer, terminal->outer) < 0)
        return fail_errno(err, "cannot take up the command's terminal");
    terminal->master = fd_take(&fds[SHARED_MASTER]);
    terminal->peer = fd_take(&fds[SHARED_PEER]);
    terminal->channel = fd_take(&fds[SHARED_CHANNEL]);
    terminal->server = fd_take(&fds[SHARED_OUTPUT]);
    terminal->given = terminal->inner = shared->given;
    terminal_start(terminal);
    terminal_resume(terminal);
    if (!shared->is_first && is_attached(terminal))
        ask_for_redraw(terminal, &before);
    return 0;
}

bool terminal_is_connected(const struct terminal_relay *terminal)
{
    return is_attached(terminal) && !fd_wait(terminal->outer, 0, 0);
}

bool terminal_take_signal(struct terminal_relay *terminal, int signal_number, bool from_terminal)
{
    if (!is_attached(terminal))
        return false;
    if (signal_number == SIGWINCH)
        copy_size(terminal);
    if (!from_terminal || signal_number == SIGWINCH)
        return from_terminal;
    if (signal_number == SIGTSTP && terminal->command_is_stopped)
        return false;
    if (signal_number == SIGTSTP)
        input_note_typing(terminal);
    /* The kernel takes the three that have keys, and sends them to the job in the foreground. */
    return ioctl(terminal->master, TIOCSIG, signal_number) == 0;
}

/* Shows all that has been sent to the filter. */
static bool show_filtered(struct terminal_relay *terminal, int64_t since_ms)
{
    for (;;) {
        while (!output_show(terminal)) {
            if (!stall_await(&(struct pollfd){terminal->outer, POLLOUT, 0}, 1, since_ms))
                return false;
        }
        if (!terminal->filter.is_busy)
            return true;
        filter_client_wait(&terminal->filter);
        output_receive(terminal);
    }
}

/* A server's queue is bounded, and it adds nothing to it meanwhile that was not written before. */
bool terminal_flush(struct terminal_relay *terminal)
{
    if (!is_attached(terminal) || !terminal->restorer.changes)
        return true;
    int64_t since_ms = clock_ms(CLOCK_MONOTONIC);
    for (int reads = 0; show_filtered(terminal, since_ms); reads++) {
        if ((reads == MAX_LAST_OUTPUTS && terminal->server < 0) || !output_read(terminal))
            return true;
    }
    return false;
}

bool terminal_show(struct terminal_relay *terminal, const struct buf *output)
{
    int64_t since_ms = clock_ms(CLOCK_MONOTONIC);
    for (size_t done = 0; is_attached(terminal) && done < output->length;
         done += FILTER_REQUEST_BYTES) {
        size_t left = output->length - done;
        filter_client_send(&terminal->filter, output->data + done,
                           left < FILTER_REQUEST_BYTES ? left : FILTER_REQUEST_BYTES);
        if (!show_filtered(terminal, since_ms))
            return false;
    }
    return true;
}

/* The signal must be one call and come last: the shell writes to the screen as soon as its child
 * stops, and may send SIGCONT at once. */
void terminal_suspend(struct terminal_relay *terminal)
{
    bool stops_callers_job = false;
    if (is_attached(terminal)) {
        restorer_restore_modes(&terminal->restorer);
        rejoin_caller(terminal);
        terminal->typed_at_ms = terminal->suspend_typed_at_ms = 0;
        stops_callers_job = terminal->stops_callers_job;
        terminal->stops_callers_job = false;
    }
    job_suspend(stops_callers_job);
}

void terminal_resume(struct terminal_relay *terminal)
{
    if (!is_attached(terminal))
        return;
    /* The stop that is just ending must not pass for an answer to what was typed since. */
    for (int report = 0; report < MAX_OLD_REPORTS && receive_stop_report(terminal); report++)
        continue;
    terminal->in_foreground = false;
    serve(terminal, false);
}

void terminal_close(struct terminal_relay **closing)
{
    struct terminal_relay *terminal = *closing;
    if (!terminal)
        return;
    release(terminal);
    *closing = NULL;
}
