/* From the command to the caller's terminal. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/stall.h"
#include "launcher/modules/tty/modes.h"
#include "launcher/modules/tty/terminal_state.h"

enum {
    PACKET_BYTES = 4096,
    PACKETS_AT_ONCE = 4,
};

/* In packet mode a read gives data after a zero, or one status byte. */
static bool collect_packet(struct terminal_relay *terminal)
{
    char packet[PACKET_BYTES];
    ssize_t length = read(terminal->master, packet, sizeof packet);
    if (length <= 0)
        return false;
    /* As a password prompt does, so as not to take what was typed before it. */
    if ((packet[0] & TIOCPKT_FLUSHREAD) && terminal->in_foreground && terminal->may_read)
        (void)tcflush(terminal->outer, TCIFLUSH);
    filter_add(&terminal->filter, packet + 1, (size_t)length - 1, &terminal->output);
    return true;
}

bool output_collect(struct terminal_relay *terminal)
{
    struct buf *output = &terminal->output;
    if (terminal->shown < output->length)
        return true;
    buf_resize(output, 0);
    terminal->shown = 0;
    if (terminal->holds_return)
        buf_add_char(output, '\r');
    int packets = 0;
    while (packets < PACKETS_AT_ONCE && collect_packet(terminal))
        packets++;
    terminal->holds_return = packets == PACKETS_AT_ONCE && output->length > 0 &&
                             output->data[output->length - 1] == '\r';
    buf_resize(output, output->length - terminal->holds_return);
    terminal->output_is_new = true;
    return packets > 0 || output->length > 0;
}

/* The inner terminal put a return before each new line, and the outer one is about to. */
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
    if (terminal->output_is_new && output->length > 0) {
        restorer_note_output(&terminal->restorer, output->data, output->length);
        if (tcgetattr(terminal->outer, &modes) == 0 && modes_add_returns(&modes))
            drop_returns(output);
    }
    terminal->output_is_new = false;
    size_t left = output->length - terminal->shown;
    if (left == 0)
        return true;
    /* One that could not be opened anew shares its flags with the caller. */
    bool would_wait = !(fcntl(terminal->outer, F_GETFL) & O_NONBLOCK);
    ssize_t written = (would_wait ? stall_try_write : write)(terminal->outer,
                                                             output->data + terminal->shown, left);
    if (written >= 0)
        terminal->shown += (size_t)written;
    else if (errno != EAGAIN && errno != EINTR) /* it never will be */
        terminal->shown = output->length;
    return terminal->shown == output->length;
}
