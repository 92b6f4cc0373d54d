#include "launcher/cli/client_signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/stall.h"

int client_signals_capture(struct error *err)
{
    static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP};
    sigset_t captured;
    sigemptyset(&captured);
    array_each(signal_number, forwarded) {
        struct sigaction action;
        if (sigaction(*signal_number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&captured, *signal_number);
    }
    SCOPED_FD signals = signalfd(-1, &captured, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&captured, SIGPIPE);
    sigaddset(&captured, SIGXFSZ);
    if (signals < 0 || sigprocmask(SIG_BLOCK, &captured, NULL) < 0)
        return fail_errno(err, "cannot take over signals");
    return fd_take(&signals);
}

int client_signals_read(int signals, bool *from_terminal)
{
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return 0;
    *from_terminal = received.ssi_code == SI_KERNEL;
    stall_note_signal((int)received.ssi_signo);
    return (int)received.ssi_signo;
}

void client_stop(struct terminal_relay *terminal)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    if (!terminal_flush(terminal))
        return;
    terminal_suspend(terminal);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}
