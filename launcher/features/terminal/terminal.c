#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "launcher/features/terminal/modes.h"
#include "launcher/features/terminal/relay.h"
#include "launcher/supervise/stall.h"

/* Nothing announces a new reader, a new job, or an `fg`. They are looked for soon after input, and
 * then less and less often. */
enum {
    FIRST_RECHECK_MS = 1,
    LAST_RECHECK_MS = 128,
    WATCHED = 5,
    MAX_LAST_OUTPUTS = 64, /* more than a pseudo-terminal holds */
    MAX_OLD_REPORTS = 64,  /* a workload can make them without end */
};

/* Opened anew where that is allowed, since O_NONBLOCK on the caller's own would affect the shell.
 * To open a master again would make another terminal. */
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

int terminal_open(struct pool *pool, int stream, struct clipboard_access *clipboard,
                  struct terminal_relay **opened, int *channel, struct error *err)
{
    int ends[2];
    if (channel_open(ends) < 0)
        return fail_errno(err, "cannot open a channel for the command's terminal");
    struct terminal_relay *terminal = *opened = pool_alloc(pool, sizeof *terminal);
    terminal->master = terminal->peer = terminal->timer = terminal->events = -1;
    terminal->filter.clipboard = clipboard;
    terminal->channel = ends[0];
    *channel = ends[1];
    terminal->outer = open_outer(pool, stream, &terminal->may_read);
    return terminal->outer < 0 ? fail_errno(err, "cannot open the terminal") : 0;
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

/* One that is not the controlling terminal has no background. */
static bool is_in_foreground(const struct terminal_relay *terminal)
{
    pid_t group = tcgetpgrp(terminal->outer);
    return group < 0 || group == getpgrp();
}

static int watch(const struct terminal_relay *terminal, int operation, int fd, uint32_t events)
{
    return epoll_ctl(terminal->events, operation, fd, &(struct epoll_event){.events = events});
}

static void await_work(struct terminal_relay *terminal)
{
    bool has_input = !queue_is_empty(&terminal->input);
    bool has_output = terminal->shown < terminal->output.length || terminal->holds_return;
    bool listens =
        terminal->may_read && terminal->in_foreground && !has_input && !terminal->input_is_waiting;
    (void)watch(terminal, EPOLL_CTL_MOD, terminal->outer,
                (listens ? EPOLLIN : 0) | (has_output ? EPOLLOUT : 0));
    (void)watch(terminal, EPOLL_CTL_MOD, terminal->master,
                (has_output ? 0 : EPOLLIN) | (has_input ? EPOLLOUT : 0));

    bool rechecks = terminal->recheck_ms < LAST_RECHECK_MS || terminal->input_is_waiting ||
                    !terminal->in_foreground;
    struct itimerspec once = {.it_value.tv_nsec = terminal->recheck_ms * 1000000L};
    if (rechecks && !terminal->timer_is_set)
        terminal->timer_is_set = timerfd_settime(terminal->timer, 0, &once, NULL) == 0;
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
    terminal->events = epoll_create1(EPOLL_CLOEXEC);
    terminal->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (terminal->events < 0 || terminal->timer < 0 || give_modes(terminal) < 0 ||
        ioctl(terminal->master, TIOCPKT, &(int){1}) < 0 ||
        watch(terminal, EPOLL_CTL_ADD, terminal->outer, 0) < 0 ||
        watch(terminal, EPOLL_CTL_ADD, terminal->master, 0) < 0 ||
        /* A change of modes wakes whoever waits to write. */
        watch(terminal, EPOLL_CTL_ADD, terminal->peer, EPOLLOUT | EPOLLET) < 0 ||
        watch(terminal, EPOLL_CTL_ADD, terminal->channel, EPOLLIN) < 0 ||
        watch(terminal, EPOLL_CTL_ADD, terminal->timer, EPOLLIN) < 0 ||
        keeper_open(&terminal->keeper, terminal->outer) < 0)
        return fail_errno(err, "cannot set up the command's terminal");
    copy_size(terminal);
    terminal->in_foreground = is_in_foreground(terminal);
    terminal->recheck_ms = LAST_RECHECK_MS;
    await_work(terminal);
    return 0;
}

void terminal_say_ready(const struct terminal_relay *terminal)
{
    if (terminal)
        (void)channel_send(terminal->channel, "", 1);
}

int terminal_fd(const struct terminal_relay *terminal)
{
    return terminal ? terminal->events : -1;
}

static void follow_foreground(struct terminal_relay *terminal)
{
    bool was_in_foreground = terminal->in_foreground;
    terminal->in_foreground = is_in_foreground(terminal);
    if (was_in_foreground || !terminal->in_foreground)
        return;
    copy_size(terminal);
    terminal->modes_are_due = true;
    /* What a job found in the background were the modes of the shell's line editor. */
    struct termios now;
    if (tcgetattr(terminal->master, &now) == 0 && modes_match(&now, &terminal->given))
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
        keeper_restore_modes(&terminal->keeper);
    else
        keeper_mirror(&terminal->keeper, &now);
}

/* A shell takes the terminal from whatever started it, so that Ctrl-C and Ctrl-Z hit its jobs and
 * not that script. When one inside does so, astbox does the same outside. */
static void follow_job_control(struct terminal_relay *terminal)
{
    if (!terminal->in_foreground || getpgrp() == getpid() || !input_is_recent(terminal))
        return;
    pid_t job = tcgetpgrp(terminal->master);
    if (job <= 0 || !terminal->first_job || job == terminal->first_job ||
        tcgetpgrp(terminal->outer) < 0)
        return;
    terminal->callers_group = getpgrp();
    if (setpgid(0, 0) == 0)
        keeper_set_foreground(&terminal->keeper, getpid());
}

static void rejoin_caller(struct terminal_relay *terminal)
{
    bool had_terminal = terminal->callers_group && is_in_foreground(terminal);
    if (terminal->callers_group && setpgid(0, terminal->callers_group) == 0 && had_terminal)
        keeper_set_foreground(&terminal->keeper, terminal->callers_group);
    terminal->callers_group = 0;
}

/* Takes one report from session_note, if there is any. */
static bool hear_of_command(struct terminal_relay *terminal)
{
    char is_stopped = 0;
    ssize_t length = recv(terminal->channel, &is_stopped, 1, MSG_DONTWAIT);
    if (length == 0)
        fd_close(&terminal->channel);
    if (length > 0)
        terminal->command_is_stopped = is_stopped;
    return length > 0;
}

/* A workload must not stop its supervisor at will, and still less the caller's other processes.
 * So the first takes someone at the keyboard, and the second takes the suspend key. */
static void follow_stops(struct terminal_relay *terminal)
{
    if (!hear_of_command(terminal) || !terminal->command_is_stopped || !input_is_recent(terminal))
        return;
    terminal->stops_callers_job = input_asked_to_suspend(terminal);
    (void)raise(SIGTSTP);
}

/* Closing the master hangs up the command's terminal in turn. */
static void release(struct terminal_relay *terminal)
{
    rejoin_caller(terminal);
    keeper_close(&terminal->keeper);
    filter_free(&terminal->filter);
    buf_free(&terminal->output);
    int *fds[] = {&terminal->events, &terminal->timer,   &terminal->master,
                  &terminal->peer,   &terminal->channel, &terminal->outer};
    array_each(fd, fds)
        fd_close(*fd);
}

void terminal_serve(struct terminal_relay *terminal)
{
    if (terminal_fd(terminal) < 0)
        return;
    if (poll(&(struct pollfd){terminal->outer, 0, 0}, 1, 0) > 0) {
        release(terminal);
        return;
    }
    struct epoll_event edges[WATCHED];
    (void)epoll_wait(terminal->events, edges, COUNT(edges), 0);
    bool is_recheck = read(terminal->timer, &(uint64_t){0}, sizeof(uint64_t)) > 0;
    if (is_recheck && terminal->recheck_ms < LAST_RECHECK_MS)
        terminal->recheck_ms *= 2;

    follow_foreground(terminal);
    (void)output_collect(terminal);
    follow_modes(terminal); /* before a prompt shows, its echo must be off */
    (void)output_show(terminal);
    follow_job_control(terminal);
    bool was_waiting = terminal->input_is_waiting;
    /* The search for a reader is too dear to make for each piece of output. */
    bool passed = (is_recheck || !was_waiting) && input_pass(terminal);
    bool is_news = passed || (terminal->input_is_waiting && !was_waiting);
    if (is_news)
        terminal->recheck_ms = FIRST_RECHECK_MS;
    if (is_news || is_recheck)
        terminal->timer_is_set = false;
    follow_stops(terminal);
    await_work(terminal);
}

bool terminal_take_signal(struct terminal_relay *terminal, int signal_number, bool from_terminal)
{
    if (terminal_fd(terminal) < 0)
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

bool terminal_flush(struct terminal_relay *terminal)
{
    if (terminal_fd(terminal) < 0 || !terminal->keeper.changes)
        return true;
    int64_t since_ms = clock_ms(CLOCK_MONOTONIC);
    for (int round = 0; round < MAX_LAST_OUTPUTS && output_collect(terminal); round++) {
        while (!output_show(terminal)) {
            if (!stall_await(&(struct pollfd){terminal->outer, POLLOUT, 0}, 1, since_ms))
                return false;
        }
    }
    return true;
}

pid_t terminal_pause(struct terminal_relay *terminal)
{
    if (terminal_fd(terminal) < 0)
        return getpid();
    keeper_restore_modes(&terminal->keeper);
    rejoin_caller(terminal);
    terminal->typed_at_ms = terminal->suspend_typed_at_ms = 0;
    pid_t stopping = terminal->stops_callers_job ? 0 : getpid();
    terminal->stops_callers_job = false;
    return stopping;
}

void terminal_resume(struct terminal_relay *terminal)
{
    if (!terminal)
        return;
    /* The stop that is just ending must not pass for an answer to what was typed since. */
    for (int report = 0; report < MAX_OLD_REPORTS && hear_of_command(terminal); report++)
        continue;
    terminal->in_foreground = false;
    terminal_serve(terminal);
}

void terminal_close(struct terminal_relay **closing)
{
    struct terminal_relay *terminal = *closing;
    if (!terminal)
        return;
    release(terminal);
    *closing = NULL;
}
