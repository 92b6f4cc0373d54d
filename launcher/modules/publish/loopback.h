/* TCP on the two loopback addresses. These return -1 and set errno. */
#pragma once

#include <stdint.h>

/* In the order in which they are tried: a server may be on either. */
enum family {
    FAMILY_IPV4,
    FAMILY_IPV6,
    FAMILY_COUNT
};

/* Returns a non-blocking listener. If *PORT is 0, it is set to a free one. */
int loopback_listen(enum family family, uint16_t *port);
/* Starts to connect SOCKET, which is non-blocking. */
int loopback_connect(int socket, enum family family, uint16_t port);
