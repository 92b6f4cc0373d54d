#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include "programs/terminal/filter.h"
#include "programs/terminal/screen.h"

static int send_answer(int channel, const struct buf *output, struct screen *screen,
                       bool has_refused_clipboard)
{
    struct filter_reply reply = {.has_refused_clipboard = has_refused_clipboard};
    for (size_t sent = 0; !reply.is_last; sent += FILTER_REPLY_BYTES) {
        const char *bytes = buf_text(output) + sent;
        reply.is_last = output->length - sent <= FILTER_REPLY_BYTES;
        size_t length = reply.is_last ? output->length - sent : FILTER_REPLY_BYTES;
        screen_follow(screen, bytes, length);
        reply.screen = screen->changes;
        struct iovec parts[] = {{&reply, sizeof reply}, {(void *)bytes, length}};
        if (writev(channel, parts, COUNT(parts)) < 0)
            return -1;
    }
    return 0;
}

int terminal_filter_main(void *data, int channel)
{
    const struct filter_settings *settings = data;
    /* A SIGTERM for all of astbox's processes must leave the command time to print and exit. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (write(channel, "", 1) < 0)
        return 1;

    struct clipboard_access clipboard = {.may_set = settings->may_set_clipboard};
    SCOPED(filter_free)
    struct terminal_filter filter = {&clipboard, .is_for_replay = settings->is_for_replay};
    SCOPED(buf_free) struct buf output = {0};
    struct screen screen = {0};
    char request[FILTER_REQUEST_BYTES];
    for (ssize_t length = 0; (length = read(channel, request, sizeof request)) > 0;) {
        filter_add(&filter, request, (size_t)length, &output);
        if (send_answer(channel, &output, &screen, clipboard.was_refused) < 0)
            return 1;
        if (output.length > 4 * (size_t)FILTER_REQUEST_BYTES) /* as after an image */
            buf_free(&output);
        buf_resize(&output, 0);
    }
    return 0;
}
