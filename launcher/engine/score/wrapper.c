#include "launcher/engine/score/wrapper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/process.h"
#include "common/quantity.h"

enum {
    KEPT_ERROR_BYTES = 600,
    GRACE_POLLS = 200,
    POLL_MICROSECONDS = 10000,
};

struct child {
    pid_t id; /* 0 once it has been waited for */
    int output;
    int errors;
};

sigset_t wrapper_signals(void)
{
    static const int heeded[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    array_each(signal_number, heeded)
        sigaddset(&set, *signal_number);
    return set;
}

/* It stays in the caller's process group, so that sudo can still ask the terminal for a password.
 */
static _Noreturn void become(const struct wrapper *wrapper, int output, int errors, int verdict)
{
    SCOPED_FD nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(errors, STDERR_FILENO) >= 0 && chdir(wrapper->dir) == 0 &&
        sigprocmask(SIG_SETMASK, wrapper->signal_mask, NULL) == 0)
        execvp(wrapper->words[0], wrapper->words);
    int code = errno;
    (void)fd_write_all(verdict, &code, sizeof code);
    _exit(EXIT_REFUSED);
}

static int open_pipe(int *ours, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

static int start(const struct wrapper *wrapper, struct child *child, struct error *err)
{
    SCOPED_FD output = -1;
    SCOPED_FD errors = -1;
    SCOPED_FD verdict = -1;
    SCOPED_FD verdict_end = -1;
    if (open_pipe(&child->output, &output) < 0 || open_pipe(&child->errors, &errors) < 0 ||
        open_pipe(&verdict, &verdict_end) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR || (child->id = fork()) < 0)
        return fail_errno(err, "cannot start the wrapper");
    if (child->id == 0)
        become(wrapper, output, errors, verdict_end);
    fd_close(&verdict_end);
    int code = 0;
    if (read(verdict, &code, sizeof code) != sizeof code)
        return 0;
    errno = code;
    return fail_input_errno(err, "cannot run %.200s", wrapper->words[0]);
}

static void take_from(int *fd, struct buf *into)
{
    enum {
        CHUNK_BYTES = 65536
    };
    ssize_t got = read(*fd, buf_reserve(into, CHUNK_BYTES), CHUNK_BYTES);
    buf_resize(into, into->length + (got > 0 ? (size_t)got : 0));
    if (got <= 0)
        fd_close(fd);
}

static void keep_end(struct buf *text)
{
    if (text->length <= KEPT_ERROR_BYTES)
        return;
    memmove(text->data, text->data + text->length - KEPT_ERROR_BYTES, KEPT_ERROR_BYTES);
    buf_resize(text, KEPT_ERROR_BYTES);
}

/* Once it has ended, only what is already in the pipes is read: a daemon may hold them open. */
static int follow(struct wrapper *wrapper, struct child *child, int signals, struct error *err)
{
    for (int64_t deadline = clock_ms(CLOCK_MONOTONIC) + (int64_t)wrapper->milliseconds;;) {
        struct pollfd events[] = {
            {child->output, POLLIN, 0}, {child->errors, POLLIN, 0}, {signals, POLLIN, 0}};
        int64_t left = deadline - clock_ms(CLOCK_MONOTONIC);
        if (left <= 0)
            return fail_input(err, "the wrapper did not end within %s; --timeout allows longer",
                              quantity_format(QUANTITY_DURATION, wrapper->milliseconds).text);
        if (poll(events, COUNT(events), child->id ? (int)(left < 1000 ? left : 1000) : 0) == 0 &&
            !child->id)
            return 0;
        if (events[0].revents)
            take_from(&child->output, &wrapper->output);
        if (events[1].revents)
            take_from(&child->errors, &wrapper->last_errors);
        keep_end(&wrapper->last_errors);
        if (wrapper->output.length > MAX_WRAPPER_OUTPUT_BYTES)
            return fail_input(err, "the wrapper printed more than %d MiB",
                              MAX_WRAPPER_OUTPUT_BYTES >> 20);
        struct signalfd_siginfo received;
        if (read(signals, &received, sizeof received) > 0 && received.ssi_signo != SIGCHLD)
            return fail(err, "interrupted by SIG%s", sigabbrev_np((int)received.ssi_signo));
        if (child->id && waitpid(child->id, &wrapper->status, WNOHANG) == child->id)
            child->id = 0;
    }
}

/* A wrapper gets time to take down what a daemon runs for it. One that became root may be beyond
 * reach, so no wait is endless. */
static void end_all(const struct child *child)
{
    if (child->id > 0 && kill(child->id, SIGTERM) == 0) {
        for (int polls = 0; polls < GRACE_POLLS && waitpid(child->id, NULL, WNOHANG) == 0; polls++)
            (void)usleep(POLL_MICROSECONDS);
    }
    for (int polls = 0; polls < GRACE_POLLS; polls++) {
        pid_t ended = 0;
        while ((ended = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
            continue;
        if (ended < 0)
            return;
        descendants_signal(SIGKILL);
        (void)usleep(POLL_MICROSECONDS);
    }
    say("a process that the wrapper started could not be ended");
}

int wrapper_run(struct wrapper *wrapper, struct error *err)
{
    sigset_t heeded = wrapper_signals();
    SCOPED_FD signals = signalfd(-1, &heeded, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return fail_errno(err, "cannot take over signals");
    struct child child = {0, -1, -1};
    int result = start(wrapper, &child, err) < 0 ? -1 : follow(wrapper, &child, signals, err);
    end_all(&child);
    fd_close(&child.output);
    fd_close(&child.errors);
    return result;
}

void wrapper_free(struct wrapper *wrapper)
{
    buf_free(&wrapper->output);
    buf_free(&wrapper->last_errors);
}
