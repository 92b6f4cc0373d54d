/* Host names and addresses as text. Nothing here asks a resolver. */
#pragma once

#include <netinet/in.h>

#include "common/pool.h"

enum {
    HOST_SIZE = 254, /* the longest name, and its NUL */
    PORT_HTTP = 80,
    PORT_HTTPS = 443,
};

/* HOST is a lower-case name or a dotted IPv4 address. In a pattern it may also be "*.NAME". */
struct destination {
    const char *host;
    uint16_t port; /* 0 where none was given */
};

typedef LIST(struct destination) destinations;

struct upstream_url {
    bool tls;
    struct destination at;
    const char *path; /* "" or "/v1" */
};

/* The pattern for every name that could be public. Only the recording of a snapshot uses it. */
#define ANY_HOST "*"

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Refuses numbers in disguise, such as 0x7f.1, which a resolver would read as an address. */
bool host_is_name(const char *host);
/* The address is in host byte order. ADDRESS may be NULL. */
bool host_is_address(const char *host, uint32_t *address);
/* Whether HOST is "localhost" or lies in 127.0.0.0/8; then ADDRESS says where. */
bool host_is_loopback(const char *host, uint32_t *address);
bool host_is_wildcard(const char *pattern);
/* "*.NAME" covers everything beneath NAME, other wildcards too, but not NAME itself. */
bool host_matches(const char *pattern, const char *host);

/* Reads HOST[:PORT] in any letter case. */
bool destination_parse(struct pool *pool, const char *text, struct destination *out);
/* A pattern with no port matches every port. */
bool destination_matches(struct destination pattern, struct destination wanted);
bool destinations_cover(const destinations *patterns, struct destination wanted);

/* Whether PATH is BASE, which has no slash at its end, or lies beneath it. */
bool url_path_within(const char *path, const char *base);

/* Reads ADDRESS, IPV4:PORT or [IPV6]:PORT. With no port in TEXT, the result has PORT. */
bool address_parse(const char *text, uint16_t port, union socket_address *out);
/* False for loopback, private, link-local, multicast and other special-purpose addresses, and for
 * IPv6 addresses that wrap one. */
bool address_is_public(const union socket_address *address);
char *address_format(struct pool *pool, uint32_t address);
