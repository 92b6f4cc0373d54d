#include "launcher/engine/score/wrapper.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/process.h"
#include "common/quantity.h"
#include "programs/score/protocol.h"

enum {
    KEPT_ERROR_BYTES = 600,
    CHUNK_BYTES = 65536,
    GRACE_MS = 2000,
};

struct capture {
    struct loop *loop;
    struct buf *into;
    int fd;
    struct watch watch;
    bool was_ready; /* in the last step of the loop */
};

struct child {
    struct helper process;
    struct capture output;
    struct capture errors;
    int signals;
    struct watch signal_watch;
    int interrupted_by;
};

sigset_t wrapper_signals(void)
{
    static const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    array_each(signal_number, handled)
        sigaddset(&set, *signal_number);
    return set;
}

static void read_chunk(void *data, uint32_t events)
{
    (void)events;
    struct capture *capture = data;
    ssize_t got = read(capture->fd, buf_reserve(capture->into, CHUNK_BYTES), CHUNK_BYTES);
    buf_resize(capture->into, capture->into->length + (got > 0 ? (size_t)got : 0));
    capture->was_ready = true;
    if (got <= 0)
        loop_close_fd(capture->loop, &capture->watch, &capture->fd);
}

/* Returns the end for the wrapper to write to. */
static int open_capture(struct capture *capture)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    capture->fd = ends[0];
    capture->watch = (struct watch){.handle = read_chunk, .data = capture};
    loop_watch(capture->loop, &capture->watch, capture->fd, EPOLLIN);
    return ends[1];
}

/* SIGCHLD only has to wake the loop. */
static void read_signal(void *data, uint32_t events)
{
    (void)events;
    struct child *child = data;
    struct signalfd_siginfo received;
    if (read(child->signals, &received, sizeof received) > 0 && received.ssi_signo != SIGCHLD)
        child->interrupted_by = (int)received.ssi_signo;
}

/* A script with no "#!" line is left to the shell, as execvp would do. */
static int spawn(struct pool *pool, struct program_request request, struct helper *process)
{
    if (helper_run_program(&request, process) == 0)
        return 0;
    if (errno != ENOEXEC)
        return -1;
    static const char *const shell[] = {"/bin/sh", "-c", "exec \"$@\"", "sh"};
    strings words = {0};
    array_each(word, shell)
        list_add(pool, words, *word);
    for (const char *const *word = request.words; *word; word++)
        list_add(pool, words, *word);
    request.words = words.items;
    return helper_run_program(&request, process);
}

/* The wrapper stays in the caller's process group, so that sudo can ask for a password. */
static int start(const struct wrapper *wrapper, struct context *context, struct child *child,
                 struct error *err)
{
    sigset_t handled = wrapper_signals();
    child->signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    child->signal_watch = (struct watch){.handle = read_signal, .data = child};
    loop_watch(context->loop, &child->signal_watch, child->signals, EPOLLIN);
    SCOPED_FD output = child->signals < 0 ? -1 : open_capture(&child->output);
    SCOPED_FD errors = output < 0 ? -1 : open_capture(&child->errors);
    if (errors < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return fail_errno(err, "cannot start the wrapper");
    const struct program_request request = {
        .words = wrapper->words.items,
        .environment = (const char *const *)environ,
        .dir = wrapper->dir,
        .streams = {-1, output, errors},
        .searches_path = true,
        .signal_mask = wrapper->signal_mask,
    };
    if (spawn(context->pool, request, &child->process) < 0)
        return fail_input_errno(err, "cannot run %.200s", wrapper->words.items[0]);
    return 0;
}

static void keep_end(struct buf *text)
{
    if (text->length <= KEPT_ERROR_BYTES)
        return;
    memmove(text->data, text->data + text->length - KEPT_ERROR_BYTES, KEPT_ERROR_BYTES);
    buf_resize(text, KEPT_ERROR_BYTES);
}

/* Once the wrapper has ended, only what is already in the pipes is read: a daemon that it started
 * may hold them open. */
static int collect(struct wrapper *wrapper, struct loop *loop, struct child *child,
                   struct error *err)
{
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + (int64_t)wrapper->timeout_ms;
    bool has_ended = false;
    while (!has_ended || child->output.was_ready || child->errors.was_ready) {
        int64_t left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC);
        if (left_ms <= 0)
            return fail_input(err, "the wrapper did not end within %s; --timeout allows longer",
                              quantity_format(QUANTITY_DURATION, wrapper->timeout_ms).text);
        has_ended = helper_ends_within(&child->process, 0);
        child->output.was_ready = child->errors.was_ready = false;
        if (loop_step(loop, has_ended ? 0 : (int)MIN(left_ms, INT_MAX), err) < 0)
            return -1;
        keep_end(&wrapper->last_errors);
        if (wrapper->output.length > MAX_WRAPPER_OUTPUT_BYTES)
            return fail_input(err, "the wrapper printed more than %d MiB",
                              MAX_WRAPPER_OUTPUT_BYTES >> 20);
        if (child->interrupted_by)
            return fail(err, "interrupted by SIG%s", sigabbrev_np(child->interrupted_by));
    }
    wrapper->status = helper_wait(&child->process);
    return 0;
}

/* SIGTERM comes first, so that a wrapper can remove the container that a daemon runs for it. A
 * process that became root may be impossible to kill, so every wait has a limit. */
static void kill_all(struct context *context, struct helper *process)
{
    helper_signal(process, SIGTERM);
    if (helper_ends_within(process, GRACE_MS))
        (void)helper_wait(process);
    if (!descendants_kill_within(GRACE_MS))
        context_say(context, "a process that the wrapper started could not be ended");
}

int wrapper_run(struct wrapper *wrapper, struct context *context, struct error *err)
{
    struct loop *loop = context->loop;
    struct child child = {
        .process = HELPER_UNSET,
        .output = {loop, &wrapper->output, .fd = -1},
        .errors = {loop, &wrapper->last_errors, .fd = -1},
    };
    int result =
        start(wrapper, context, &child, err) < 0 ? -1 : collect(wrapper, loop, &child, err);
    kill_all(context, &child.process);
    loop_close_fd(loop, &child.output.watch, &child.output.fd);
    loop_close_fd(loop, &child.errors.watch, &child.errors.fd);
    loop_close_fd(loop, &child.signal_watch, &child.signals);
    return result;
}

void wrapper_free(struct wrapper *wrapper)
{
    buf_free(&wrapper->output);
    buf_free(&wrapper->last_errors);
}
