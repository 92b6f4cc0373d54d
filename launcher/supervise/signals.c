/* The sandbox is in a session of its own, so signals reach it only by being passed on. */
#include <sys/signalfd.h>
#include <unistd.h>

#include "launcher/features/lasting/lasting.h"
#include "launcher/supervise/messages.h"
#include "launcher/supervise/run.h"
#include "launcher/supervise/stall.h"

int signals_capture(struct run *run, struct error *err)
{
    static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP};
    sigset_t captured;
    sigemptyset(&captured);
    array_each(signal_number, forwarded)
        sigaddset(&captured, *signal_number);
    run->signals = signalfd(-1, &captured, SFD_CLOEXEC | SFD_NONBLOCK);

    /* A closed standard error, or an output file at its limit, must not end astbox before the
     * sweep. And a caller that ignores SIGCHLD would have children reaped before anyone saw how
     * they ended. */
    sigaddset(&captured, SIGPIPE);
    sigaddset(&captured, SIGXFSZ);
    messages_queue();
    if (run->signals < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
        sigprocmask(SIG_BLOCK, &captured, &run->callers_signal_mask) < 0)
        return fail_errno(err, "cannot take over signals");
    return 0;
}

/* The operator's commands wake a stopped supervisor to be heard, and only for that. */
static bool was_woken_for_an_order(struct run *run)
{
    return control_serve(run) && !run->control.ender && !(run->lasting && lasting_is_ending(run));
}

/* The kernel discards a SIGTSTP that no shell could follow with `fg`, so letting it through to
 * ourselves stops exactly when the bare command would have stopped. */
static int stop_self(struct run *run, struct error *err)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    pid_t stopping = terminal_pause(run->streams.terminal);
    int held = 0;
    do {
        (void)kill(stopping, SIGTSTP);
        stopping = getpid();
        sigprocmask(SIG_UNBLOCK, &stop, NULL);
        sigprocmask(SIG_BLOCK, &stop, NULL);
    } while (was_woken_for_an_order(run) && (held = control_hold(run, err)) == 0);
    return held;
}

/* SIGSTOP would not do, as a workload can have a timer send it SIGCONT. One that cannot be
 * held is not suspended at all, since it could run on with nobody to supervise it. */
static void suspend(struct run *run)
{
    struct error err;
    if (control_hold(run, &err) < 0 ||
        (terminal_flush(run->streams.terminal) && stop_self(run, &err) < 0))
        say("cannot suspend the run: %s", err.text);
    control_unhold(run);
    terminal_resume(run->streams.terminal);
    sandbox_order(&run->sandbox, ORDER_SIGNAL_ALL, SIGCONT);
}

static bool asks_to_end(uint32_t signal_number)
{
    return signal_number == SIGHUP || signal_number == SIGINT || signal_number == SIGQUIT ||
           signal_number == SIGTERM;
}

/* It could not tidy up without running again. */
static void end_frozen(struct run *run)
{
    control_kill(run, ENDED_BY_OPERATOR);
    run_note(run, &(struct event){EVENT_OPERATOR, .at_ns = event_clock(),
                                  .subject = verb_name(VERB_KILL),
                                  .reason = "astbox was signalled while the run was frozen"});
}

void signals_forward(struct run *run)
{
    struct signalfd_siginfo received;
    if (read(run->signals, &received, sizeof received) != sizeof received)
        return;
    stall_note_signal((int)received.ssi_signo);
    if (run->control.is_frozen && asks_to_end(received.ssi_signo)) {
        end_frozen(run);
        return;
    }
    /* A terminal signals a whole process group; anyone else means the command itself. */
    bool from_terminal = received.ssi_code == SI_KERNEL;
    bool is_heard = !run->control.is_frozen || received.ssi_signo == SIGWINCH;
    if (is_heard &&
        terminal_take_signal(run->streams.terminal, (int)received.ssi_signo, from_terminal))
        return;
    if (received.ssi_signo == SIGTSTP)
        suspend(run);
    else if (run->lasting && asks_to_end(received.ssi_signo))
        lasting_stop(run, "its supervisor was signalled");
    else
        sandbox_order(&run->sandbox, from_terminal ? ORDER_SIGNAL_GROUP : ORDER_SIGNAL_COMMAND,
                      (int)received.ssi_signo);
}
