/* From the command to the caller's terminal. */
#include <fcntl.h>
#include <unistd.h>

#include "common/stall.h"
#include "launcher/modules/tty/modes.h"
#include "launcher/modules/tty/packets.h"
#include "launcher/modules/tty/terminal_state.h"

bool output_read(struct terminal_relay *terminal)
{
    char raw[FILTER_REQUEST_BYTES];
    struct packets packets = packets_read(output_source(terminal), raw, &terminal->holds_return);
    if (packets.flushes_input && terminal->in_foreground && terminal->may_read)
        (void)tcflush(terminal->outer, TCIFLUSH);
    filter_client_send(&terminal->filter, raw, packets.length);
    return packets.count > 0 || packets.length > 0;
}

void output_receive(struct terminal_relay *terminal)
{
    buf_resize(&terminal->output, 0);
    terminal->shown = 0;
    terminal->output_is_new = filter_client_receive(&terminal->filter, &terminal->output);
    if (terminal->output_is_new)
        restorer_note_screen(&terminal->restorer, terminal->filter.screen);
}

/* The inner terminal has put a CR before each LF, and the outer one would add another. */
static void drop_returns(struct buf *output)
{
    size_t kept = 0;
    for (size_t i = 0; i < output->length; i++) {
        if (output->data[i] != '\r' || output->data[i + 1] != '\n')
            output->data[kept++] = output->data[i];
    }
    buf_resize(output, kept);
}

bool output_show(struct terminal_relay *terminal)
{
    struct buf *output = &terminal->output;
    struct termios modes;
    if (terminal->output_is_new && output->length > 0 && tcgetattr(terminal->outer, &modes) == 0 &&
        modes_add_returns(&modes))
        drop_returns(output);
    terminal->output_is_new = false;
    size_t left = output->length - terminal->shown;
    if (left == 0)
        return true;
    /* A terminal that could not be reopened shares the caller's flags, and so may block. */
    bool would_wait = !(fcntl(terminal->outer, F_GETFL) & O_NONBLOCK);
    ssize_t written = (would_wait ? stall_try_write : write)(terminal->outer,
                                                             output->data + terminal->shown, left);
    if (written >= 0)
        terminal->shown += (size_t)written;
    else if (errno != EAGAIN && errno != EINTR) /* it can never be written */
        terminal->shown = output->length;
    return terminal->shown == output->length;
}
