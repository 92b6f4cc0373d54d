#include "launcher/modules/tty/packets.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct packets packets_read(int source, char data[FILTER_REQUEST_BYTES], bool *holds_return)
{
    struct packets packets = {.length = *holds_return};
    data[0] = '\r';
    for (; packets.count < PACKETS_AT_ONCE; packets.count++) {
        char packet[PACKET_BYTES];
        ssize_t length = read(source, packet, sizeof packet);
        if (length <= 0)
            break;
        packets.flushes_input |= packet[0] & TIOCPKT_FLUSHREAD;
        memcpy(data + packets.length, packet + 1, (size_t)length - 1);
        packets.length += (size_t)length - 1;
    }
    *holds_return =
        packets.count == PACKETS_AT_ONCE && packets.length > 0 && data[packets.length - 1] == '\r';
    packets.length -= *holds_return;
    return packets;
}

ssize_t packet_send(int socket, const char *data, size_t length)
{
    char packet[PACKET_BYTES];
    if (length >= PACKET_BYTES)
        length = PACKET_BYTES - 1 - (data[PACKET_BYTES - 2] == '\r');
    packet[0] = TIOCPKT_DATA;
    memcpy(packet + 1, data, length);
    return send(socket, packet, length + 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : (ssize_t)length;
}

void packet_send_flush(int socket)
{
    (void)send(socket, &(char){TIOCPKT_FLUSHREAD}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}
