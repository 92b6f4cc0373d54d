#include "launcher/modules/tty/output_relay.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/stall.h"

enum {
    PIPE_BYTES = 65536
};

int output_relay_open(struct output_relay *relay, mode_t type)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    SCOPED_FD inside = ends[1];
    relay->from = ends[0];
    relay->type = type;
    /* The mode lets root's sandbox, which is another user on the host, open /dev/stdout. */
    if (fcntl(relay->from, F_SETFL, O_NONBLOCK) < 0 || fchmod(inside, 0666) < 0)
        return -1;
    return fd_take(&inside);
}

void output_relay_close(struct output_relay *relay)
{
    loop_close_fd(relay->owner->loop, &relay->from_watch, &relay->from);
    loop_watch(relay->owner->loop, &relay->to_watch, -1, 0);
    filter_client_stop(&relay->filter);
    buf_free(&relay->pending);
    relay->written = 0;
    relay->is_backed_up = false;
}

/* The command's next write then fails with EPIPE. */
static void close_on_error(struct output_relay *relay)
{
    if (errno != EPIPE && errno != ECONNRESET) {
        relay->has_lost = true;
        relay->owner->report_error(relay->owner->data, "write the command's output", errno);
    }
    output_relay_close(relay);
}

static void write_pending(struct output_relay *relay)
{
    const char *bytes = buf_text(&relay->pending) + relay->written;
    size_t length = relay->pending.length - relay->written;
    if (length == 0)
        return;
    ssize_t written = S_ISREG(relay->type) ? write(relay->to, bytes, length)
                                           : stall_try_write(relay->to, bytes, length);
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        close_on_error(relay);
        return;
    }
    relay->written += written > 0 ? (size_t)written : 0;
    relay->is_backed_up = relay->written < relay->pending.length;
    if (!relay->is_backed_up) {
        buf_resize(&relay->pending, 0);
        relay->written = 0;
    }
}

/* Splice moves whole buffers, so a line that was written at once stays in one piece among those of
 * other writers. Returns false if read and write have to do the work. */
static bool splice_piece(struct output_relay *relay, size_t length)
{
    ssize_t moved = splice(relay->from, NULL, relay->to, NULL, length, SPLICE_F_NONBLOCK);
    relay->is_backed_up = moved < 0 && errno == EAGAIN;
    relay->total_bytes += moved > 0 ? (uint64_t)moved : 0;
    return moved > 0 || relay->is_backed_up;
}

static void copy_piece(struct output_relay *relay, size_t length)
{
    bool is_limited = S_ISREG(relay->type) && relay->max_file_bytes;
    uint64_t room = is_limited ? relay->max_file_bytes - relay->total_bytes : UINT64_MAX;
    length = room > 0 && room < length ? (size_t)room : length;
    ssize_t got = read(relay->from, buf_reserve(&relay->pending, length), length);
    if (got > 0 && room == 0) {
        errno = EFBIG;
        close_on_error(relay);
    } else if (got > 0) {
        relay->total_bytes += (uint64_t)got;
        if (relay->is_terminal)
            filter_client_send(&relay->filter, relay->pending.data, (size_t)got);
        buf_resize(&relay->pending, relay->is_terminal ? 0 : (size_t)got);
        write_pending(relay);
    } else if (got == 0) {
        output_relay_close(relay);
    } else if (errno != EAGAIN && errno != EINTR) {
        close_on_error(relay);
    }
}

static size_t count_waiting(const struct output_relay *relay)
{
    int waiting = 0;
    return ioctl(relay->from, FIONREAD, &waiting) < 0 ? PIPE_BYTES : (size_t)waiting;
}

static void copy_some(struct output_relay *relay)
{
    if (relay->pending.length == 0 && relay->filter.is_busy)
        (void)filter_client_receive(&relay->filter, &relay->pending);
    if (relay->pending.length > 0 || relay->filter.is_busy) {
        write_pending(relay);
        return;
    }
    relay->is_backed_up = false;
    if (relay->from < 0)
        return;
    size_t length = count_waiting(relay);
    if (relay->is_terminal && length > FILTER_REQUEST_BYTES)
        length = FILTER_REQUEST_BYTES;
    /* Each splice takes a buffer of its own in the caller's pipe, which has only sixteen. */
    if (S_ISFIFO(relay->type) && length > PIPE_BUF && splice_piece(relay, length))
        return;
    copy_piece(relay, length < PIPE_BUF ? PIPE_BUF : length);
}

/* A watch for no event still reports that the reader has gone, which `tail -f | head` has to learn
 * at once. */
static void update_watches(struct output_relay *relay)
{
    struct loop *loop = relay->owner->loop;
    bool has_reader = relay->from >= 0 && (S_ISFIFO(relay->type) || S_ISSOCK(relay->type));
    int source = relay->filter.is_busy ? filter_client_fd(&relay->filter) : relay->from;
    loop_watch(loop, &relay->from_watch, relay->is_backed_up ? -1 : source, EPOLLIN);
    loop_watch(loop, &relay->to_watch, has_reader || relay->is_backed_up ? relay->to : -1,
               relay->is_backed_up ? EPOLLOUT : 0);
}

static void handle_source(void *relay, uint32_t events)
{
    (void)events;
    copy_some(relay);
    update_watches(relay);
}

static void handle_destination(void *data, uint32_t events)
{
    struct output_relay *relay = data;
    if (relay->is_backed_up)
        handle_source(relay, events);
    else
        output_relay_close(relay);
}

void output_relay_start(struct output_relay *relay)
{
    relay->from_watch = (struct watch){.handle = handle_source, .data = relay};
    relay->to_watch = (struct watch){.handle = handle_destination, .data = relay};
    update_watches(relay);
}

void output_relay_end(struct output_relay *relay)
{
    if (relay->from >= 0 && !relay->is_ending)
        relay->last_byte = relay->total_bytes + count_waiting(relay);
    relay->is_ending = true;
}

bool output_relay_flush(struct output_relay *relay)
{
    for (bool is_first = true;; is_first = false) {
        uint64_t total_before = relay->total_bytes;
        bool had_pending = relay->pending.length > 0 || relay->filter.is_busy;
        if (relay->from < 0 || (!had_pending && total_before >= relay->last_byte))
            return true;
        if (relay->is_backed_up && !is_first)
            return false;
        filter_client_wait(&relay->filter);
        copy_some(relay);
        /* A background process may have read the rest back out of the pipe. */
        if (!had_pending && !relay->is_backed_up && relay->total_bytes == total_before)
            relay->last_byte = total_before;
    }
}
