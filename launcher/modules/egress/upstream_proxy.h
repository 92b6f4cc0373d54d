/* The proxy through which the host itself reaches the network, as the caller's environment gives
 * it. Nothing here has a side effect. */
#pragma once

#include "common/error.h"
#include "programs/dialer/protocol.h"

struct upstream_proxies {
    struct upstream_proxy items[UPSTREAM_PROXY_NONE];
    strings bypassed;
};

int upstream_proxies_read(struct pool *pool, const char *const *environment,
                          struct upstream_proxies *proxies, struct error *err);
/* Only the dialer needs these. POOL must be freed before any other helper is forked. */
void upstream_proxies_read_logins(struct pool *pool, const char *const *environment,
                                  struct upstream_proxies *proxies);
enum upstream_proxy_use upstream_proxy_for(const struct upstream_proxies *proxies,
                                           struct destination to);
/* Adds the names of the variables that are read. */
void upstream_proxies_add_variables(struct pool *pool, strings *names);
