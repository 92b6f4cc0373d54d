/* How a relay ends a TCP connection. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* While this is on, closing FD resets the connection and drops what is unsent. The same happens if
 * the process is killed, so the peer never takes part of a stream for all of it. */
static inline void tcp_reset_on_close(int fd, bool on)
{
    const struct linger linger = {.l_onoff = on, .l_linger = 0};
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}
