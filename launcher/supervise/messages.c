#include "launcher/supervise/messages.h"

#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "launcher/supervise/stall.h"

enum {
    MAX_QUEUED_BYTES = 4 << 20
};

static struct {
    pid_t owner; /* a forked child has a copy, which it must leave alone */
    bool is_held;
    struct buf lines;
    size_t written;
    size_t dropped;
} queue;

static void add_line(const char *line, size_t length)
{
    if (getpid() != queue.owner) {
        (void)fd_write_all(STDERR_FILENO, line, length);
        return;
    }
    if (queue.lines.length < MAX_QUEUED_BYTES)
        buf_add_n(&queue.lines, line, length);
    else
        queue.dropped++;
    messages_write();
}

void messages_queue(void)
{
    queue.owner = getpid();
    say_through(add_line);
}

void messages_hold(bool holds)
{
    queue.is_held = holds;
    messages_write();
}

bool messages_are_waiting(void)
{
    return !queue.is_held && queue.written < queue.lines.length;
}

void messages_write(void)
{
    if (!messages_are_waiting())
        return;
    ssize_t written = stall_try_write(STDERR_FILENO, queue.lines.data + queue.written,
                                      queue.lines.length - queue.written);
    if (written >= 0)
        queue.written += (size_t)written;
    if (queue.written == queue.lines.length || (written < 0 && errno != EAGAIN)) {
        buf_free(&queue.lines);
        queue.written = 0;
    }
}

void messages_finish(void)
{
    if (queue.dropped > 0)
        buf_format(&queue.lines, "astbox: %zu messages were dropped, as standard error was full\n",
                   queue.dropped);
    (void)stall_write_all(STDERR_FILENO, buf_text(&queue.lines) + queue.written,
                          queue.lines.length - queue.written);
    buf_free(&queue.lines);
    queue.written = queue.dropped = 0;
}
