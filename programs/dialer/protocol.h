/* astbox-dialer looks names up and connects, so that the supervisor never waits and never parses a
 * reply from the network. It is sent only what the broker has already allowed. */
#pragma once

#include "common/address.h"

/* The proxy that the caller's own environment names. */
struct upstream_proxy {
    struct destination at; /* the host is NULL if there is none */
    const char *login;     /* for Basic authentication, encoded; or NULL */
};

enum upstream_proxy_use {
    UPSTREAM_PROXY_HTTP, /* port 80 */
    UPSTREAM_PROXY_OTHER,
    UPSTREAM_PROXY_NONE,
};

struct dial_request {
    uint32_t id;
    uint16_t port;
    char host[HOST_SIZE];
    enum upstream_proxy_use proxy;
    union socket_address address; /* where to connect; with no family, the host is looked up */
    bool allows_private;          /* the lookup may then give an address that is not public */
};

/* Untrusted. It comes with the connection, if there is one. */
struct dial_result {
    uint32_t id;
    uint32_t refused; /* it failed by policy, not by accident */
    uint16_t port;
    char host[HOST_SIZE];
    char problem[HOST_SIZE + 130]; /* empty if there is a connection */
};

/* The helper's entry point. PROXIES is indexed by enum upstream_proxy_use. */
int dialer_main(const struct upstream_proxy *proxies, int channel);
