#include "programs/proxy/protocol/policy.h"

const struct route *policy_route(const struct egress_config *config, struct destination wanted)
{
    list_each(route, config->routes) {
        if (destination_matches(route->upstream, wanted))
            return route;
    }
    return NULL;
}

bool policy_allows(const struct egress_config *config, struct destination wanted)
{
    return destinations_cover(&config->allowed, wanted) || policy_route(config, wanted);
}

bool policy_resolves(const struct policy *policy, const char *name)
{
    if (!policy->can_change || policy->asks)
        return true;
    list_each(to, policy->config.allowed) {
        if (host_matches(to->host, name))
            return true;
    }
    list_each(route, policy->config.routes) {
        if (streq(route->upstream.host, name) ||
            (route->alias.host && streq(route->alias.host, name)))
            return true;
    }
    return false;
}

bool policy_has_rules(const struct egress_config *config, struct destination wanted)
{
    list_each(rule, config->rules) {
        if (destination_matches(rule->on, wanted))
            return true;
    }
    return false;
}

/* Whether PATTERN, beneath BASE, names nothing: it is all wildcards, and one of them is "**". */
static bool is_any_path(const char *pattern, const char *base)
{
    const char *rest = starts_with(pattern, base) ? pattern + strlen(base) : pattern;
    return strspn(rest, "/*") == strlen(rest) && strstr(rest, "**");
}

static bool allows_any_path(const struct rule *rule, const char *base)
{
    if (rule->updates.count > 0 || rule->deletes.count > 0)
        return false;
    list_each(pattern, rule->paths) {
        if (is_any_path(*pattern, base))
            return true;
    }
    return rule->paths.count == 0;
}

static bool leaves_open(const rule_list *rules, struct destination to, const char *base,
                        const char *method)
{
    list_each(rule, *rules) {
        if ((rule->on.host && !destination_matches(rule->on, to)) ||
            (rule->methods.count > 0 && !strings_contain(&rule->methods, method)))
            continue;
        if (!rule->allow || allows_any_path(rule, base))
            return rule->allow;
    }
    return false;
}

/* To refuse only the likes of TRACE holds back nothing that a client would do. */
static bool restricts(const rule_list *rules, struct destination to, const char *base)
{
    static const char *const methods[] = {"GET", "POST", "PUT", "PATCH", "DELETE"};
    array_each(method, methods) {
        if (!leaves_open(rules, to, base, *method))
            return true;
    }
    return false;
}

bool policy_restricts(const struct egress_config *config, struct destination wanted,
                      const struct route *route)
{
    const char *base = route ? route->base_path : "";
    if (route && route->endpoints.count > 0 && restricts(&route->endpoints, wanted, base))
        return true;
    if (!policy_has_rules(config, wanted) || !restricts(&config->rules, wanted, base))
        return false;
    /* A rule may open one host beneath a wildcard that the others restrict. */
    list_each(rule, config->rules) {
        struct destination part = {rule->on.host, wanted.port};
        if (rule->allow && part.host && !streq(part.host, wanted.host) &&
            destination_matches(wanted, part) && !restricts(&config->rules, part, base))
            return false;
    }
    return true;
}

bool policy_records(const struct egress_config *config, struct destination wanted)
{
    return config->snapshot.mode == SNAPSHOT_RECORDED && !host_matches(CANARY_HOSTS, wanted.host);
}

bool policy_replays(const struct egress_config *config, struct destination wanted)
{
    return destinations_cover(&config->snapshot.hosts, wanted);
}

bool policy_inspects(const struct egress_config *config, struct destination wanted)
{
    return policy_route(config, wanted) || policy_has_rules(config, wanted) ||
           policy_records(config, wanted) || policy_replays(config, wanted);
}

/* Patterns that match one host are nested, so the closest is the one that the others cover. */
static bool closer(const char *pattern, const char *best, const char *host)
{
    return host_matches(pattern, host) && (!best || host_matches(best, pattern));
}

const struct pin *policy_pin(const struct egress_config *config, const char *host)
{
    const struct pin *best = NULL;
    list_each(pin, config->pins) {
        if (closer(pin->host, best ? best->host : NULL, host))
            best = pin;
    }
    return best;
}

int policy_block(const struct policy *policy, const char *host)
{
    const char *const *best = NULL;
    list_each(name, policy->names) {
        if (closer(*name, best ? *best : NULL, host))
            best = name;
    }
    return best ? (int)(best - policy->names.items) : -1;
}

struct address_range policy_extra_addresses(const struct policy *policy, size_t block)
{
    const strings *names = &policy->names;
    if (!host_is_wildcard(names->items[block]))
        return (struct address_range){0};
    uint32_t earlier = 0;
    uint32_t wildcards = 1;
    for (size_t i = 0; i < names->count; i++) {
        bool is_another = i != block && host_is_wildcard(names->items[i]);
        earlier += is_another && i < block;
        wildcards += is_another;
    }
    uint32_t share = (block_address(MAX_NAMES) - block_address(names->count)) / wildcards;
    return (struct address_range){block_address(names->count) + earlier * share, share};
}

const struct route *policy_aliased_route(const struct egress_config *config,
                                         struct destination wanted)
{
    list_each(route, config->routes) {
        if (route->alias.host && destination_matches(route->alias, wanted))
            return policy_route(config, wanted) || policy_replays(config, wanted) ? NULL : route;
    }
    return NULL;
}
