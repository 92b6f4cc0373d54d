/* IP addresses. Nothing here asks a resolver. */
#pragma once

#include <netinet/in.h>

#include "common/url.h"

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Reads ADDRESS, IPV4:PORT or [IPV6]:PORT. With no port in TEXT, the result has PORT. */
bool address_parse(const char *text, uint16_t port, union socket_address *out);
/* False for loopback, private, link-local, multicast and other special-purpose addresses, and for
 * IPv6 addresses that wrap one. */
bool address_is_public(const union socket_address *address);
char *address_format(struct pool *pool, uint32_t address);
