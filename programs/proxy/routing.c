/* Which route a request takes, when it comes under a real name that several routes share. */
#include "common/secret.h"
#include "programs/proxy/proxy.h"

static bool shows_placeholder(const struct http_message *request, const struct route *route)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *placeholder = pool_format(&pool, SECRET_PLACEHOLDER_PREFIX "%s", route->name);
    list_each(field, request->fields) {
        if (ends_with(field->value, placeholder))
            return true;
    }
    return false;
}

static bool fits_better(const struct http_message *request, const struct route *route,
                        const struct route *other)
{
    bool named = shows_placeholder(request, route);
    if (named != shows_placeholder(request, other))
        return named;
    return strlen(route->base_path) > strlen(other->base_path);
}

void routing_choose(struct connection *connection, const char *path)
{
    if (!connection->credential || connection->alias_of ||
        connection->listener->kind == LISTENER_ROUTE)
        return;
    struct credential *best = NULL;
    list_each(credential, connection->proxy->credentials) {
        const struct route *route = credential->route;
        if (destination_matches(route->upstream, connection->to) &&
            url_path_within(path, route->base_path) &&
            (!best || fits_better(&connection->request, route, best->route)))
            best = credential;
    }
    if (best && best != connection->credential) {
        connection_drop_upstream(connection); /* it was verified as the other route asks */
        connection->credential = best;
    }
}
