#include "common/stall.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/loop.h"

enum {
    WRITE_NS = 1000000,
    INTERRUPTER = SIGURG, /* nothing else uses it, and one that comes late is ignored */
    GRACE_MS = 2000,
    MIN_WAIT_MS = 500, /* so that a stalled stream does not use up the grace of a healthy one */
    RECENT_SIGNAL_MS = 5000,
    SIGNAL_CHECK_MS = 50,
};

/* By CLOCK_MONOTONIC; 0 for never. */
static struct {
    int64_t timeout_ms;
    int64_t ended_ms;
    int64_t interrupted_ms;
} times;

static void interrupt(int signal_number)
{
    (void)signal_number;
}

/* A timer cuts the write short. It repeats, in case it first fires before the write has begun. */
static ssize_t write_with_timer(int fd, const void *bytes, size_t length)
{
    static const struct itimerspec often = {{0, WRITE_NS}, {0, WRITE_NS}};
    struct sigevent expiry = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = INTERRUPTER, ._sigev_un._tid = gettid()};
    timer_t timer;
    /* A workload can use up the user's timers. A pipe that polled as writable takes this much. */
    if (timer_create(CLOCK_MONOTONIC, &expiry, &timer) < 0)
        return write(fd, bytes, length < PIPE_BUF ? length : PIPE_BUF);
    struct sigaction old_action;
    sigset_t interrupter;
    sigset_t old_mask;
    sigemptyset(&interrupter);
    sigaddset(&interrupter, INTERRUPTER);
    sigaction(INTERRUPTER, &(struct sigaction){.sa_handler = interrupt}, &old_action);
    sigprocmask(SIG_UNBLOCK, &interrupter, &old_mask);

    (void)timer_settime(timer, 0, &often, NULL);
    ssize_t written = write(fd, bytes, length);
    int code = errno;

    timer_delete(timer);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(INTERRUPTER, &old_action, NULL);
    errno = code;
    return written;
}

ssize_t stall_try_write(int fd, const void *bytes, size_t length)
{
    bool is_full = !fd_wait(fd, POLLOUT, 0) && errno == ETIMEDOUT;
    ssize_t written = is_full ? -1 : write_with_timer(fd, bytes, length);
    if (is_full || (written < 0 && errno == EINTR))
        errno = EAGAIN;
    return written;
}

void stall_set_timeout(uint64_t timeout_ms)
{
    times.timeout_ms = timeout_ms ? clock_ms(CLOCK_MONOTONIC) + (int64_t)timeout_ms : 0;
}

bool stall_is_past_timeout(void)
{
    return times.timeout_ms && clock_ms(CLOCK_MONOTONIC) >= times.timeout_ms;
}

void stall_note_end(void)
{
    if (!times.ended_ms)
        times.ended_ms = clock_ms(CLOCK_MONOTONIC);
}

/* A command may handle SIGINT or SIGHUP and work on for hours, so those count only for a while. */
void stall_note_signal(int signal_number)
{
    struct sigaction action;
    if (sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        return;
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    if (signal_number == SIGTERM)
        stall_note_end();
    else if (signal_number == SIGHUP || signal_number == SIGINT || signal_number == SIGQUIT)
        times.interrupted_ms = now_ms;
}

static int64_t earliest(int64_t one_ms, int64_t other_ms)
{
    return !one_ms || (other_ms && other_ms < one_ms) ? other_ms : one_ms;
}

/* Returns 0 if there is no reason to give up. */
static int64_t when_to_give_up(int64_t since_ms)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    bool was_interrupted =
        times.interrupted_ms && since_ms - times.interrupted_ms < RECENT_SIGNAL_MS;
    sigset_t pending;
    if (!was_interrupted && sigpending(&pending) == 0) {
        array_each(ending, endings) {
            if (sigismember(&pending, *ending))
                stall_note_signal(*ending);
        }
    }
    int64_t cause_ms = earliest(earliest(times.timeout_ms, times.ended_ms),
                                was_interrupted ? times.interrupted_ms : 0);
    if (!cause_ms)
        return 0;
    return cause_ms + GRACE_MS > since_ms + MIN_WAIT_MS ? cause_ms + GRACE_MS
                                                        : since_ms + MIN_WAIT_MS;
}

/* Pending signals are left pending, since after a suspension they still have to reach the command.
 */
bool stall_await(const struct pollfd *targets, size_t count, int64_t since_ms)
{
    struct pollfd events[2];
    memcpy(events, targets, count * sizeof *targets);
    /* SIGTSTP is let through, or after Ctrl-Z in a pager the shell would wait for astbox to stop.
     */
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigdelset(&mask, SIGTSTP);
    for (;;) {
        int64_t give_up_ms = when_to_give_up(since_ms);
        if (give_up_ms && clock_ms(CLOCK_MONOTONIC) >= give_up_ms)
            return false;
        if (fd_wait_any(events, count, SIGNAL_CHECK_MS, &mask) != 0)
            return true;
    }
}

int stall_write_all(int fd, const void *bytes, size_t length)
{
    int64_t since_ms = clock_ms(CLOCK_MONOTONIC);
    for (size_t done = 0; done < length;) {
        ssize_t written = stall_try_write(fd, (const char *)bytes + done, length - done);
        if (written < 0 && errno != EAGAIN)
            return -1;
        done += written > 0 ? (size_t)written : 0;
        if (done < length && !stall_await(&(struct pollfd){fd, POLLOUT, 0}, 1, since_ms)) {
            errno = ETIMEDOUT;
            return -1;
        }
    }
    return 0;
}
