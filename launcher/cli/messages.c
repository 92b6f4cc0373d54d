#include "launcher/cli/messages.h"

#include <unistd.h>

#include "common/buf.h"
#include "common/stall.h"

enum {
    MAX_QUEUED_BYTES = 4 << 20
};

/* Standard error belongs to the whole process, and so does this. */
static struct {
    struct loop *loop;
    struct watch watch;
    struct buf lines;
    size_t written;
    size_t dropped;
} queue;

static void clear_queue(void)
{
    buf_free(&queue.lines);
    queue.written = 0;
}

static void write_some(void *data, uint32_t events)
{
    (void)data;
    (void)events;
    ssize_t written = stall_try_write(STDERR_FILENO, queue.lines.data + queue.written,
                                      queue.lines.length - queue.written);
    if (written >= 0)
        queue.written += (size_t)written;
    if (queue.written == queue.lines.length || (written < 0 && errno != EAGAIN))
        clear_queue();
    loop_watch(queue.loop, &queue.watch, queue.lines.length > 0 ? STDERR_FILENO : -1, EPOLLOUT);
}

void messages_add(const char *text, size_t length)
{
    if (queue.lines.length < MAX_QUEUED_BYTES)
        buf_add_n(&queue.lines, text, length);
    else
        queue.dropped++;
    write_some(NULL, 0);
}

void messages_queue(struct loop *loop)
{
    if (queue.loop)
        loop_watch(queue.loop, &queue.watch, -1, 0);
    queue.loop = loop;
    queue.watch.handle = write_some;
    say_through(messages_add);
}

void messages_finish(void)
{
    if (!queue.loop)
        return;
    loop_watch(queue.loop, &queue.watch, -1, 0);
    if (queue.dropped > 0)
        buf_format(&queue.lines, "astbox: %zu messages were dropped, as standard error was full\n",
                   queue.dropped);
    (void)stall_write_all(STDERR_FILENO, buf_text(&queue.lines) + queue.written,
                          queue.lines.length - queue.written);
    clear_queue();
    queue.dropped = 0;
}
