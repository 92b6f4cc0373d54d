/* What the parts of gateway_resolve_all share. */
#pragma once

#include "common/text.h"
#include "launcher/modules/egress/config.h"

struct gateway_context {
    struct pool *pool;
    struct egress_config *config;
    const char *const *environment;
    const char *home;
    struct error *err;
};

/* The upstream that the variables name, and the first variable to name it. */
struct choice {
    struct http_url url;
    const char *variable;
};

static inline const char *callers_value(const struct gateway_context *it, const char *name)
{
    return environment_get(it->environment, name);
}

static inline bool same_url(struct http_url left, struct http_url right)
{
    return left.tls == right.tls && destination_matches(left.at, right.at) &&
           streq(left.path, right.path);
}

static inline struct http_url url_of(const struct route *route)
{
    return (struct http_url){route->tls, route->upstream, route->base_path};
}

/* gateway.c */
/* The value is never shown, as it may hold a password. */
int gateway_read_url(const struct gateway_context *it, const char *variable, const char *text,
                     struct http_url *url);
int gateway_agree(const struct gateway_context *it, struct choice *choice, struct choice another);
/* An empty value is most often a mistake in a script, and clients disagree about its meaning. */
int gateway_check_not_empty(const struct gateway_context *it, const strings *variables);
int gateway_redirect(const struct gateway_context *it, struct route *route, struct choice choice);
/* A profile's `upstream` stands. Its endpoints move with it if they could not be reached otherwise.
 * Returns whether they did. */
bool gateway_keep_own_upstream(const struct gateway_context *it, struct route *route,
                               const strings *variables);

/* gateway_github.c */
int gateway_resolve_github(const struct gateway_context *it, struct route *route);
