#include "launcher/confine/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"

static int block_terminal_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t blocked;
    sigemptyset(&blocked);
    array_each(number, numbers)
        sigaddset(&blocked, *number);
    return sigprocmask(SIG_BLOCK, &blocked, NULL);
}

int pty_lead_session(int channel, const int streams[3], struct error *err)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    SCOPED_FD master = open("/dev/ptmx", flags | O_NONBLOCK);
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0) {
        error_set(err, ERROR_FAILED, errno, "cannot make a terminal for the command");
        return fail_advise(err, "with all three standard streams redirected, it needs none");
    }
    SCOPED_FD slave = ioctl(master, TIOCGPTPEER, flags);
    SCOPED_FD peer = ioctl(master, TIOCGPTPEER, flags | O_NONBLOCK);
    if (slave < 0 || peer < 0 || block_terminal_signals() < 0 || setsid() < 0 ||
        ioctl(slave, TIOCSCTTY, 0) < 0 ||
        channel_send_fds(channel, "", 1, (int[]){master, peer}, 2) < 0)
        return fail_errno(err, "L1: cannot start a session on the command's terminal");
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (streams[stream] == STREAM_TERMINAL && dup2(slave, stream) < 0)
            return fail_errno(err, "cannot pass on the command's terminal");
    }
    return 0;
}

int pty_await_ready(int channel, struct error *err)
{
    return channel_receive(channel, &(char){0}, 1) < 0
               ? fail_errno(err, "the command's terminal was not taken up")
               : 0;
}

int pty_join_session(const int streams[3])
{
    int stream = STDIN_FILENO;
    while (stream < STDERR_FILENO && streams[stream] != STREAM_TERMINAL)
        stream++;
    return setpgid(0, 0) < 0 ? -1 : tcsetpgrp(stream, getpid());
}

bool pty_report_stop(int channel, int status)
{
    if (!WIFSTOPPED(status) && !WIFCONTINUED(status))
        return false;
    if (channel >= 0)
        (void)send(channel, &(char){WIFSTOPPED(status)}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    return true;
}
