/* Output always comes through pipes of this process's. So the caller sees it end with the command,
 * whatever stays in the background, and /dev/stdout opens under rules that were fixed long ago. */
#include "launcher/features/lasting/client.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "launcher/features/control/client.h"
#include "launcher/supervise/messages.h"
#include "launcher/supervise/run.h"
#include "launcher/supervise/stall.h"

struct client {
    int supervisor;
    int signals;
    struct streams streams;
    int64_t woken_ms; /* when it last made sure that the supervisor is not stopped */
};

static int capture_signals(struct client *client, struct error *err)
{
    static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP};
    sigset_t captured;
    sigemptyset(&captured);
    array_each(signal_number, forwarded) {
        struct sigaction action; /* as under nohup, what the caller ignores is not passed on */
        if (sigaction(*signal_number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&captured, *signal_number);
    }
    client->signals = signalfd(-1, &captured, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&captured, SIGPIPE);
    sigaddset(&captured, SIGXFSZ);
    messages_queue();
    if (client->signals < 0 || sigprocmask(SIG_BLOCK, &captured, NULL) < 0)
        return fail_errno(err, "cannot take over signals");
    return 0;
}

/* Where the sandbox may not open /dev/ptmx, this does that part of session_lead for it. */
static int bring_terminal(int session, struct error *err)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    SCOPED_FD master = open("/dev/ptmx", flags | O_NONBLOCK);
    bool is_made = master >= 0 && ioctl(master, TIOCSPTLCK, &(int){0}) == 0;
    SCOPED_FD slave = is_made ? ioctl(master, TIOCGPTPEER, flags) : -1;
    SCOPED_FD peer = slave >= 0 ? ioctl(master, TIOCGPTPEER, flags | O_NONBLOCK) : -1;
    if (peer < 0 || channel_send_fds(session, "", 1, (int[]){master, peer}, 2) < 0)
        return fail_errno(err, "cannot make a terminal for the command");
    return fd_take(&slave);
}

static int ask(struct client *client, const struct visit *visit, const struct parcel *parcel,
               uint64_t timeout_ms, struct error *err)
{
    const struct streams *streams = &client->streams;
    SCOPED_FD file = parcel_wrap(parcel, err);
    bool brings = streams->terminal && !visit->greeting.makes_terminals;
    SCOPED_FD terminal = brings ? bring_terminal(streams->session, err) : -1;
    if (file < 0 || (brings && terminal < 0))
        return -1;
    struct plea plea;
    memset(&plea, 0, sizeof plea); /* padding and all, as it goes into the sandbox */
    plea.kind = PLEA_RUN;
    plea.timeout_ms = timeout_ms;
    int fds[RUN_FD_COUNT] = {[RUN_FD_PARCEL] = file, [RUN_FD_SESSION] = streams->session};
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        plea.is_terminal[stream] = streams->inside[stream] == STREAM_TERMINAL;
        /* The parcel only keeps the place of a terminal that is still to be made. */
        fds[RUN_FD_STREAMS + stream] = !plea.is_terminal[stream] ? streams->inside[stream]
                                       : brings                  ? terminal
                                                                 : file;
    }
    if (channel_send_fds(client->supervisor, &plea, sizeof plea, fds,
                         COUNT(fds) - !streams->terminal) < 0)
        return fail_errno(err, "the sandbox ended before it could take the command");
    return 0;
}

static void plead(const struct client *client, enum plea_kind kind, int signal_number, int fd)
{
    struct plea plea;
    memset(&plea, 0, sizeof plea);
    plea.kind = kind;
    plea.signal_number = signal_number;
    (void)channel_send_fds(client->supervisor, &plea, sizeof plea, &fd, fd >= 0);
}

static void suspend(const struct client *client)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    plead(client, PLEA_SIGNAL_GROUP, SIGSTOP, -1);
    if (terminal_flush(client->streams.terminal)) {
        (void)kill(terminal_pause(client->streams.terminal), SIGTSTP);
        sigprocmask(SIG_UNBLOCK, &stop, NULL);
        sigprocmask(SIG_BLOCK, &stop, NULL);
    }
    terminal_resume(client->streams.terminal);
    plead(client, PLEA_SIGNAL_GROUP, SIGCONT, -1);
}

static void forward_signal(const struct client *client)
{
    struct signalfd_siginfo received;
    if (read(client->signals, &received, sizeof received) != sizeof received)
        return;
    int signal_number = (int)received.ssi_signo;
    bool from_terminal = received.ssi_code == SI_KERNEL;
    stall_note_signal(signal_number);
    if (terminal_take_signal(client->streams.terminal, signal_number, from_terminal))
        return;
    if (signal_number == SIGTSTP)
        suspend(client);
    else
        plead(client, from_terminal ? PLEA_SIGNAL_GROUP : PLEA_SIGNAL_COMMAND, signal_number, -1);
}

static void await_fate(struct client *client, const struct found_run *run, struct fate *fate)
{
    for (;;) {
        struct pollfd events[2 + STREAM_EVENTS] = {
            {client->supervisor, POLLIN, 0},
            {client->signals, POLLIN, 0},
        };
        streams_list_events(&client->streams, events + 2);
        int ready = TEMP_FAILURE_RETRY(poll(events, COUNT(events), VISIT_WAKE_MS));
        if (ready < 0 || events[0].revents)
            break;
        streams_serve(&client->streams, events + 2);
        if (events[1].revents)
            forward_signal(client);
        if (clock_ms(CLOCK_MONOTONIC) - client->woken_ms >= VISIT_WAKE_MS) {
            client->woken_ms = clock_ms(CLOCK_MONOTONIC);
            control_wake(run); /* it keeps the time limit */
        }
    }
    if (channel_receive(client->supervisor, fate, sizeof *fate) < 0)
        *fate = (struct fate){EXIT_KILLED, "failed", "the sandbox's supervisor was killed"};
}

/* Copies what the command wrote. What its background processes write later is thrown away. */
static void finish_streams(struct client *client, struct fate *fate)
{
    struct streams *streams = &client->streams;
    bool ended_by_itself = streq(fate->reason, "exit") || streq(fate->reason, "signal");
    if (!ended_by_itself)
        stall_note_end();
    streams_flush(streams);
    array_each(output, streams->outputs) {
        if (output->from >= 0 && poll(&(struct pollfd){output->from, 0, 0}, 1, 0) == 0)
            plead(client, PLEA_DRAIN, 0, output->from);
    }
    streams_finish(streams);
    int exit_code = streams_judge_loss(streams, fate->exit_code);
    if (!ended_by_itself || exit_code == 0)
        return;
    fate->exit_code = exit_code;
    (void)snprintf(fate->reason, sizeof fate->reason, "%s",
                   exit_code == EXIT_OUT_OF_TIME ? "time" : "failed");
    (void)snprintf(fate->complaint, sizeof fate->complaint, "%s", streams_describe_loss(streams));
}

int client_run(struct pool *pool, const struct visit *visit, const struct parcel *parcel,
               uint64_t timeout_ms, struct fate *fate, struct error *err)
{
    struct client client = {visit->connection, -1, STREAMS_UNSET, clock_ms(CLOCK_MONOTONIC)};
    client.streams.clipboard.may_set = visit->greeting.may_set_clipboard;
    bool is_ready = capture_signals(&client, err) == 0 &&
                    streams_prepare(pool, &client.streams, true, err) == 0;
    if (is_ready)
        streams_start(&client.streams, timeout_ms, 0);
    bool was_asked = is_ready && ask(&client, visit, parcel, timeout_ms, err) == 0;
    streams_hand_over(&client.streams);
    /* If no terminal comes, the fate says why. */
    if (was_asked && terminal_attach(client.streams.terminal, err) < 0)
        terminal_close(&client.streams.terminal);
    if (was_asked) {
        terminal_say_ready(client.streams.terminal);
        await_fate(&client, visit->run, fate);
    }
    finish_streams(&client, fate);
    fd_close(&client.signals);
    return was_asked ? 0 : -1;
}
