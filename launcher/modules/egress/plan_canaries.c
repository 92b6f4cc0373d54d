/* Exits that lead to the witness, through which the probe tries the proxy and the firewall. */
#include <arpa/inet.h>

#include "common/encoding.h"
#include "common/secret.h"
#include "launcher/modules/egress/planner.h"

#define CANARY_ROUTE "route.canary.astbox.invalid"
#define CANARY_ALLOWED "allowed.canary.astbox.invalid"
#define CANARY_DENIED "denied.canary.astbox.invalid"

/* The lists are the profile's, which must not grow. */
#define list_copy(pool, list)              \
    do {                                   \
        typeof(list) copy_ = {0};          \
        list_each(item_, list)             \
            list_add(pool, copy_, *item_); \
        (list) = copy_;                    \
    } while (0)

static struct sockaddr_in endpoint(uint32_t address, uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address)}};
}

static void plan_tunnels(struct planner *planner, const struct proxy_listener *explicit_proxy)
{
    static const char request[] = "CONNECT %s:80 HTTP/1.1\r\nHost: astbox\r\n%s\r\n";
    struct pool *pool = planner->pool;
    struct egress_canaries *canaries = &planner->plan->canaries;
    const char *token = planner->policy->token;
    const char *login = token ? encode_base64(pool, pool_format(pool, "astbox:%s", token)) : NULL;
    const char *header = login ? pool_format(pool, "Proxy-Authorization: Basic %s\r\n", login) : "";
    canaries->explicit_proxy = endpoint(explicit_proxy->address, explicit_proxy->port);
    canaries->allowed_connect = pool_format(pool, request, CANARY_ALLOWED, header);
    canaries->denied_connect = pool_format(pool, request, CANARY_DENIED, header);
}

static uint32_t add_name(struct planner *planner, const char *name)
{
    list_add(planner->pool, planner->policy->names, name);
    return block_address(planner->policy->names.count - 1) + 1;
}

/* Where the proxy is to refuse it, the denied one would otherwise lead to the witness too. */
static void plan_addresses(struct planner *planner)
{
    struct egress_canaries *canaries = &planner->plan->canaries;
    canaries->allowed = endpoint(add_name(planner, CANARY_ALLOWED), PORT_HTTP);
    canaries->denied = endpoint(planner->policy->can_change ? add_name(planner, CANARY_DENIED)
                                                            : DENIED_CANARY_ADDRESS,
                                PORT_HTTP);
}

static void plan_canary_route(struct planner *planner)
{
    struct pool *pool = planner->pool;
    struct egress_config *config = &planner->policy->config;
    struct route route = {
        .name = "canary",
        .upstream = {CANARY_ROUTE, PORT_HTTP},
        .base_path = "",
        .from.kind = SOURCE_TEXT,
        .header_name = "Authorization",
        .header_value = "Bearer {}",
    };
    list_add(pool, route.from.words, planner->request->canary_secret);
    planner_advertise(planner,
                      (struct proxy_listener){LISTENER_ROUTE, .route = config->routes.count,
                                              .destination = route.upstream});
    list_copy(pool, config->routes);
    list_add(pool, config->routes, route);

    struct rule rule = {.allow = true, .name = "the canary's rule", .on = route.upstream};
    list_add(pool, rule.paths, "/allowed");
    list_copy(pool, config->rules);
    list_add(pool, config->rules, rule);

    static const char request[] =
        "GET %s/%s HTTP/1.1\r\nHost: astbox\r\nConnection: close\r\n"
        "Authorization: Bearer " SECRET_PLACEHOLDER_PREFIX "canary\r\n\r\n";
    struct egress_canaries *canaries = &planner->plan->canaries;
    canaries->route = endpoint(planner->loopback, planner->last_port);
    canaries->allowed_request = pool_format(pool, request, planner_token_path(planner), "allowed");
    canaries->denied_request = pool_format(pool, request, planner_token_path(planner), "denied");
}

void plan_canaries(struct planner *planner)
{
    struct pool *pool = planner->pool;
    struct egress_config *config = &planner->policy->config;
    list_copy(pool, config->allowed);
    if (planner->request->level >= 1 && planner->request->level <= 3)
        list_add(pool, config->allowed, (struct destination){CANARY_ALLOWED, PORT_HTTP});
    list_each(listener, planner->policy->listeners) {
        if (listener->kind == LISTENER_EXPLICIT)
            plan_tunnels(planner, listener);
        else if (listener->kind == LISTENER_TRANSPARENT)
            plan_addresses(planner);
    }
    plan_canary_route(planner);
}

void egress_pin_canaries(struct pool *pool, struct egress_plan *plan, uint16_t witness_port)
{
    struct egress_config *config = &plan->policy.config;
    if (!plan->canaries.allowed_request)
        return;
    const char *witness = pool_format(pool, "127.0.0.1:%u", witness_port);
    list_copy(pool, config->pins);
    list_add(pool, config->pins, (struct pin){CANARY_HOSTS, witness});
}
