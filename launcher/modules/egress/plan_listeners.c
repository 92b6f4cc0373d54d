/* Where the proxy listens, and how clients find it: by variable, /etc/hosts or the resolver. */
#include "common/secret.h"
#include "launcher/modules/egress/planner.h"

enum {
    NAMED_LISTENERS_BASE = 0x7f4d0001,  /* 127.77.0.1 */
    REPLAY_LISTENERS_BASE = 0x7f4e0001, /* 127.78.0.1 */
    RESOLVER_ADDRESS = 0x7f000035,      /* 127.0.0.53 */
    PORT_DNS = 53,
};

static void add_listener(struct planner *planner, struct proxy_listener listener)
{
    list_each(earlier, planner->policy->listeners) {
        if (earlier->address == listener.address && earlier->port == listener.port)
            return;
    }
    list_add(planner->pool, planner->policy->listeners, listener);
}

bool egress_has_listener_at(const struct egress_plan *plan, uint16_t port)
{
    list_each(listener, plan->policy.listeners) {
        if (listener->address == INADDR_LOOPBACK && listener->port == port)
            return true;
    }
    return false;
}

bool planner_port_is_taken(const struct planner *planner, uint16_t port)
{
    const struct egress_config *config = &planner->policy->config;
    struct destination by_address = {"127.0.0.1", port};
    struct destination by_name = {"localhost", port};
    return policy_allows(config, by_address) || policy_allows(config, by_name) ||
           policy_replays(config, by_address) || policy_replays(config, by_name);
}

const char *planner_advertise(struct planner *planner, struct proxy_listener listener)
{
    listener.address = planner->loopback;
    do
        listener.port = ++planner->last_port;
    while (planner_port_is_taken(planner, listener.port));
    add_listener(planner, listener);
    return pool_format(planner->pool, "%s:%u", address_format(planner->pool, listener.address),
                       listener.port);
}

const char *planner_token_path(struct planner *planner)
{
    const char *token = planner->policy->token;
    return token ? pool_format(planner->pool, "/%s", token) : "";
}

/* The host's loopback is shared with other runs and other users. */
void plan_loopback(struct planner *planner)
{
    const uint8_t *random = planner->request->random;
    planner->loopback = INADDR_LOOPBACK;
    if (planner->request->level >= 2)
        return;
    planner->loopback =
        0x7f800000U | (random[0] & 0x3fU) << 16 | (unsigned)random[1] << 8 | random[2];
    const char *token = SECRET_PLACEHOLDER_PREFIX;
    for (size_t i = 3; i < sizeof planner->request->random; i++)
        token = pool_format(planner->pool, "%s%02x", token, random[i]);
    planner->policy->token = token;
}

void plan_name(struct planner *planner, struct destination to)
{
    uint32_t address = 0;
    if (host_is_loopback(to.host, &address))
        add_listener(planner,
                     (struct proxy_listener){LISTENER_FIXED, address, to.port, .destination = to});
    else if (planner->request->level == 3 && !host_is_address(to.host, NULL))
        strings_add_once(planner->pool, &planner->policy->names, to.host);
}

static void add_named_listener(struct planner *planner, uint32_t address, struct destination to)
{
    add_listener(planner,
                 (struct proxy_listener){LISTENER_FIXED, address, to.port, .destination = to});
    const char *line =
        pool_format(planner->pool, "%s %s\n", address_format(planner->pool, address), to.host);
    if (!strstr(planner->plan->hosts, line))
        planner->plan->hosts = pool_format(planner->pool, "%s%s", planner->plan->hosts, line);
}

/* With no resolver, a route's name leads to a listener of its own through /etc/hosts. */
static void add_hosts_entry(struct planner *planner, struct destination to)
{
    const struct route *first = planner->policy->config.routes.items;
    const struct route *same_host = first;
    while (!streq(same_host->upstream.host, to.host))
        same_host++;
    add_named_listener(planner, NAMED_LISTENERS_BASE + (uint32_t)(same_host - first), to);
}

static void plan_alias(struct planner *planner, const struct route *route, size_t index)
{
    int level = planner->request->level;
    if (level == 0 || !route->alias.host ||
        policy_aliased_route(&planner->policy->config, route->alias) != route)
        return;
    strings_add_once(planner->pool, &planner->policy->inspected, route->alias.host);
    if (level == 3)
        plan_name(planner, route->alias);
    if (level == 2 || level == 4)
        add_named_listener(planner, NAMED_LISTENERS_BASE + MAX_ROUTES + (uint32_t)index,
                           route->alias);
}

void plan_route_listeners(struct planner *planner, const struct route *route)
{
    int level = planner->request->level;
    struct destination to = route->upstream;
    size_t index = (size_t)(route - planner->policy->config.routes.items);
    uint32_t ignored = 0;
    if (route->url_variable) {
        const char *listener = planner_advertise(
            planner, (struct proxy_listener){LISTENER_ROUTE, .route = index, .destination = to});
        const char *url = pool_format(planner->pool, "http://%s%s%s", listener,
                                      planner_token_path(planner), route->base_path);
        planner_set(planner, route->url_variable, url);
        list_each(name, route->more_url_variables)
            planner_set(planner, *name, url);
    }
    if (route->passed_setting)
        strings_add_once(planner->pool, &planner->plan->variables, route->passed_setting);
    if (level >= 2)
        plan_name(planner, to);
    if ((level == 2 || level == 4) && host_is_name(to.host) && !host_is_loopback(to.host, &ignored))
        add_hosts_entry(planner, to);
    plan_alias(planner, route, index);
}

void plan_explicit_proxy(struct planner *planner)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};
    struct pool *pool = planner->pool;
    const char *token = planner->policy->token;
    const char *listener =
        planner_advertise(planner, (struct proxy_listener){.kind = LISTENER_EXPLICIT});
    const char *login = token ? pool_format(pool, "astbox:%s", token) : NULL;
    array_each(name, names)
        planner_set(
            planner, *name,
            pool_format(pool, "http://%s%s%s", login ? login : "", login ? "@" : "", listener));
    const char *direct =
        pool_format(pool, "localhost,127.0.0.1,%s", address_format(pool, planner->loopback));
    planner_set(planner, "no_proxy", direct);
    planner_set(planner, "NO_PROXY", direct);
    planner_set(planner, "NODE_USE_ENV_PROXY", "1");
}

static void plan_resolver(struct planner *planner)
{
    add_listener(planner,
                 (struct proxy_listener){LISTENER_RESOLVER, RESOLVER_ADDRESS, .port = PORT_DNS});
    planner->plan->resolv_conf = "nameserver 127.0.0.53\n";
}

/* Each recorded host gets a listener. The resolver knows no name, and only notes those it is asked.
 */
void plan_replay(struct planner *planner)
{
    const destinations *hosts = &planner->policy->config.snapshot.hosts;
    list_each(to, *hosts) {
        const struct destination *same_host = hosts->items;
        while (!streq(same_host->host, to->host))
            same_host++;
        uint32_t address = 0;
        if (host_is_loopback(to->host, &address) || host_is_address(to->host, &address))
            add_listener(planner, (struct proxy_listener){LISTENER_FIXED, address, to->port,
                                                          .destination = *to});
        else
            add_named_listener(planner,
                               REPLAY_LISTENERS_BASE + (uint32_t)(same_host - hosts->items), *to);
        strings_add_once(planner->pool, &planner->policy->inspected, to->host);
    }
    plan_resolver(planner);
}

void plan_transparent_proxy(struct planner *planner)
{
    add_listener(planner, (struct proxy_listener){LISTENER_TRANSPARENT, INADDR_LOOPBACK,
                                                  .port = TRANSPARENT_PORT});
    if (planner->policy->can_change)
        list_add(planner->pool, planner->policy->names, ANY_HOST);
    plan_resolver(planner);
}
