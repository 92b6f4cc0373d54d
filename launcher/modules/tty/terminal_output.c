/* From the command to the caller's terminal. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/stall.h"
#include "launcher/modules/tty/modes.h"
#include "launcher/modules/tty/terminal_state.h"

enum {
    PACKET_BYTES = 4096,
    PACKETS_AT_ONCE = FILTER_REQUEST_BYTES / PACKET_BYTES,
};

/* In packet mode a read gives data after a zero, or one status byte. Returns -1 for neither. */
static ssize_t read_packet(const struct terminal_relay *terminal, char *data)
{
    char packet[PACKET_BYTES];
    ssize_t length = read(terminal->master, packet, sizeof packet);
    if (length <= 0)
        return -1;
    /* A password prompt flushes its input, so as not to take what was typed before it. */
    if ((packet[0] & TIOCPKT_FLUSHREAD) && terminal->in_foreground && terminal->may_read)
        (void)tcflush(terminal->outer, TCIFLUSH);
    memcpy(data, packet + 1, (size_t)length - 1);
    return length - 1;
}

bool output_read(struct terminal_relay *terminal)
{
    char raw[FILTER_REQUEST_BYTES];
    raw[0] = '\r';
    size_t length = terminal->holds_return;
    int packets = 0;
    for (ssize_t got = 0; packets < PACKETS_AT_ONCE; packets++, length += (size_t)got) {
        if ((got = read_packet(terminal, raw + length)) < 0)
            break;
    }
    terminal->holds_return = packets == PACKETS_AT_ONCE && length > 0 && raw[length - 1] == '\r';
    filter_client_send(&terminal->filter, raw, length - terminal->holds_return);
    return packets > 0 || length > 0;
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
