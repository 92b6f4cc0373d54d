#include "launcher/backend/calls/exec_reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/loop.h"

enum {
    REPLY_WAIT_SECONDS = 20,
    /* Each takes a round trip, during which nothing else is served. The longest arguments fill 64
     * windows if they lie together. */
    MAX_WINDOWS = 2048,
};

int exec_reader_start(struct exec_reader *reader, const struct spec *spec, struct error *err)
{
    void *shared = mmap(NULL, sizeof *reader->buffers, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno(err, "cannot map memory for the arguments of execs");
    reader->buffers = shared;
    reader->pattern_count = spec->command_patterns.count;
    struct helper_request request = {
        .name = "astbox-exec",
        .confinement = CONFINE_DESCRIPTORS,
        .main = exec_reader_main,
        .data = &(struct exec_reader_input){shared, spec->command_patterns.items,
                                            spec->command_patterns.count},
    };
    if (helper_start(&request, &reader->helper, err) < 0)
        return -1;
    /* No later child may get the buffers, and a helper that stops reading must not block a send. */
    if (madvise(shared, sizeof *reader->buffers, MADV_DONTFORK) < 0 ||
        fcntl(reader->helper.channel, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(err, "cannot start %s", request.name);
    return 0;
}

static int receive_reply(int channel, int64_t deadline_ms, struct exec_reply *reply)
{
    int64_t left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC);
    if (!fd_wait(channel, POLLIN, left_ms > 0 ? (int)left_ms : 0))
        return -1;
    return channel_receive(channel, reply, sizeof *reply);
}

/* Returns 0 or an errno. A window reaches the helper only once it is known to be the caller's. */
static int copy_window(const struct exec_reader *reader, const struct caller *caller,
                       uint64_t start)
{
    char window[WINDOW_BYTES];
    if (caller->memory.fetch(caller->memory.data, start, window) < 0)
        return errno;
    if (!caller_is_waiting(caller))
        return ESRCH;
    memcpy(reader->buffers->window, window, sizeof window);
    return 0;
}

/* FILE is the caller's memory, or -1. Returns -1 with errno. */
static int exchange(const struct exec_reader *reader, const struct caller *caller, int file,
                    uint64_t argv, struct exec_reply *reply)
{
    int channel = reader->helper.channel;
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + REPLY_WAIT_SECONDS * 1000L;
    struct exec_query query = {argv};
    if (channel_send_fds(channel, &query, sizeof query, &file, file >= 0) < 0)
        return -1;
    for (int windows = 0; windows <= MAX_WINDOWS + 1; windows++) {
        if (receive_reply(channel, deadline_ms, reply) < 0)
            return -1;
        if (reply->kind != EXEC_WANTS_WINDOW)
            break;
        struct window_answer answer = {
            windows < MAX_WINDOWS ? copy_window(reader, caller, reply->window) : E2BIG};
        if (channel_send(channel, &answer, sizeof answer) < 0)
            return -1;
    }
    errno = EBADMSG;
    return reply->kind == EXEC_DONE && reply->code >= 0 &&
                   reply->length <= sizeof reader->buffers->arguments &&
                   reply->pattern <= reader->pattern_count
               ? 0
               : -1;
}

static int fail_helper(struct exec_reader *reader, struct error *err)
{
    int code = errno;
    int status = helper_kill(&reader->helper);
    errno = code;
    if (code == EPIPE || code == ECONNRESET)
        (void)helper_explain(&reader->helper, status, err);
    else
        error_set(err, ERROR_FAILED, code, "%s gave no valid answer", reader->helper.name);
    exec_reader_stop(reader);
    return fail_within(err, "cannot read the arguments of an exec");
}

int exec_reader_read(struct exec_reader *reader, struct pool *pool, struct caller *caller,
                     uint64_t argv, struct event *event, struct error *err)
{
    if (reader->helper.pid == 0)
        return EPERM;
    SCOPED_FD file = open(caller_proc_path(pool, caller, "mem"), O_RDONLY | O_CLOEXEC);
    if (!caller_is_waiting(caller)) /* so the file may be another process's */
        return ESRCH;
    (void)snprintf(reader->buffers->program, sizeof reader->buffers->program, "%s", event->subject);
    struct exec_reply reply;
    if (exchange(reader, caller, file, argv, &reply) < 0)
        return fail_helper(reader, err);

    const char *bytes = pool_copy_n(pool, reader->buffers->arguments, reply.length);
    strings arguments = {0};
    for (const char *word = bytes; word < bytes + reply.length; word += strlen(word) + 1) {
        list_add(pool, arguments, word);
        event->arguments = arguments.items;
    }
    event->is_cut = reply.is_cut;
    event->pattern = reply.pattern;
    return reply.code;
}

void exec_reader_stop(struct exec_reader *reader)
{
    (void)helper_kill(&reader->helper);
    if (reader->buffers)
        (void)munmap(reader->buffers, sizeof *reader->buffers);
    reader->buffers = NULL;
}
