/* A master in packet mode gives data after a zero, or one status byte. A terminal server passes
 * output on to its client in the same form. */
#pragma once

#include <sys/types.h>

#include "programs/terminal/protocol.h"

enum {
    PACKET_BYTES = 4096,
    PACKETS_AT_ONCE = FILTER_REQUEST_BYTES / PACKET_BYTES,
    MAX_LAST_OUTPUTS = 64, /* calls of packets_read: more than a pseudo-terminal holds */
};

struct packets {
    int count;
    size_t length;      /* of their data */
    bool flushes_input; /* as a password prompt does, so as not to take what was typed before it */
};

/* Reads up to PACKETS_AT_ONCE from SOURCE, which does not block. If more may be waiting, a final CR
 * is kept for the next call, in case an LF follows: *HOLDS_RETURN says so. */
struct packets packets_read(int source, char data[FILTER_REQUEST_BYTES], bool *holds_return);

/* Sends the start of DATA without waiting, and parts no CR from its LF. Returns how much, or -1
 * with errno. */
ssize_t packet_send(int socket, const char *data, size_t length);
void packet_send_flush(int socket);
