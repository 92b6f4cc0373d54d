/* The sandbox is in a session of its own, so signals reach it only by being forwarded. */
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/stall.h"
#include "launcher/engine/session/session.h"
#include "launcher/engine/state.h"
#include "launcher/modules/tty/tty.h"

int signals_capture(struct run *run, struct error *err)
{
    static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP};
    sigset_t captured;
    sigemptyset(&captured);
    array_each(signal_number, forwarded)
        sigaddset(&captured, *signal_number);
    run->signals = signalfd(-1, &captured, SFD_CLOEXEC | SFD_NONBLOCK);

    /* A closed standard error, or an output file at its size limit, must not end astbox before it
     * has cleaned up. And if the caller ignores SIGCHLD, children's exit statuses would be lost. */
    sigaddset(&captured, SIGPIPE);
    sigaddset(&captured, SIGXFSZ);
    if (run->signals < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
        sigprocmask(SIG_BLOCK, &captured, &run->callers_signal_mask) < 0)
        return fail_errno(err, "cannot take over signals");
    return 0;
}

/* Ctrl-Z uses the freezer, since a workload can undo a SIGSTOP with a timer that sends SIGCONT. */
static int hold_workload(struct context *context, struct error *err)
{
    if (sandbox_call(context->sandbox, freeze, FREEZE_TIMEOUT_MS, &(int64_t){0}, &(bool){0}, err) <
        0)
        return -1;
    (void)file_create(context->run_dir.fd, CONTROL_SUSPENDED_FILE, 0600, "", 0);
    return 0;
}

/* `astbox freeze` and the like continue a stopped supervisor. It serves them, and stops again. */
static bool was_woken_for_a_request(struct run *run)
{
    return control_serve(run) && !run->context.outcome.killed_by &&
           !session_is_ending(run->session);
}

/* The kernel discards a SIGTSTP that no shell could follow with `fg`. So by stopping on that
 * signal, and not SIGSTOP, astbox stops exactly when the bare command would have. */
static int stop_self(struct run *run, struct error *err)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    for (bool is_first = true;; is_first = false) {
        tty_suspend(&run->context, is_first);
        sigprocmask(SIG_UNBLOCK, &stop, NULL);
        sigprocmask(SIG_BLOCK, &stop, NULL);
        if (!was_woken_for_a_request(run))
            return 0;
        if (hold_workload(&run->context, err) < 0)
            return -1;
    }
}

bool signals_suspend_workload(struct run *run)
{
    struct error err;
    run->context.is_suspended = hold_workload(&run->context, &err) == 0;
    if (!run->context.is_suspended)
        context_say(&run->context, "cannot suspend the run: %s", err.text);
    return run->context.is_suspended;
}

void signals_continue_workload(struct run *run)
{
    struct context *context = &run->context;
    context->is_suspended = false;
    (void)unlinkat(context->run_dir.fd, CONTROL_SUSPENDED_FILE, 0);
    if (!context->is_frozen && !context->outcome.killed_by)
        sandbox_call(context->sandbox, thaw);
    tty_resume(context);
    sandbox_call(context->sandbox, signal, SIGNAL_ALL, SIGCONT);
}

/* If the workload cannot be held, astbox does not stop, as that would leave it unsupervised. */
static void suspend(struct run *run)
{
    struct error err;
    if (signals_suspend_workload(run) && tty_flush(&run->context) && stop_self(run, &err) < 0)
        context_say(&run->context, "cannot suspend the run: %s", err.text);
    signals_continue_workload(run);
}

/* A frozen workload cannot handle the signal without being thawed, so it is killed. */
static void end_frozen(struct context *context)
{
    context_kill(context, REASON_OPERATOR);
    context_emit(context,
                 &(struct event){EVENT_OPERATOR, .at_ns = event_clock(),
                                 .subject = verb_name(VERB_KILL),
                                 .reason = "astbox was signalled while the run was frozen"});
}

void signals_deliver(struct run *run, int number, bool from_terminal)
{
    struct context *context = &run->context;
    stall_note_signal(number);
    bool asks_to_end =
        number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
    run->is_dismissed |= asks_to_end && (number != SIGINT || context->sandbox->has_ended);
    if (context->is_frozen && asks_to_end) {
        end_frozen(context);
        return;
    }
    if (context->is_suspended && asks_to_end)
        signals_continue_workload(run);
    if ((!context->is_frozen || number == SIGWINCH) &&
        tty_take_signal(context, number, from_terminal))
        return;
    if (number == SIGTSTP)
        suspend(run);
    else if (context->spec.is_session && asks_to_end)
        session_stop(run->session, "its supervisor was signalled");
    else
        sandbox_call(context->sandbox, signal, from_terminal ? SIGNAL_GROUP : SIGNAL_COMMAND,
                     number);
}

static void handle_signal(void *data, uint32_t events)
{
    (void)events;
    struct run *run = data;
    struct signalfd_siginfo received;
    if (read(run->signals, &received, sizeof received) != sizeof received)
        return;
    /* A terminal signals a whole process group; anyone else means the command itself. */
    if (received.ssi_signo == SIGHUP && tty_server(&run->context))
        attachment_hang_up(run);
    else
        signals_deliver(run, (int)received.ssi_signo, received.ssi_code == SI_KERNEL);
}

void signals_forward(struct run *run)
{
    run->signal_watch = (struct watch){.handle = handle_signal, .data = run};
    loop_watch(&run->loop, &run->signal_watch, run->signals, EPOLLIN);
}
