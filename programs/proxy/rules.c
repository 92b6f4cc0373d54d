#include "programs/proxy/rules.h"

static bool is_about_refs(const struct rule *rule)
{
    return rule->updates.count > 0 || rule->deletes.count > 0;
}

static bool any_matches(const strings *patterns, const strings *segments, unsigned reading)
{
    list_each(pattern, *patterns) {
        if (target_matches(*pattern, segments, reading))
            return true;
    }
    return false;
}

static bool matches(const struct rule *rule, const struct rule_query *rule_query, unsigned reading)
{
    const struct ref_change *change = rule_query->change;
    if ((rule->on.host && !destination_matches(rule->on, rule_query->to)) ||
        (rule->methods.count > 0 && !strings_contain(&rule->methods, rule_query->method)) ||
        (rule->paths.count > 0 &&
         !any_matches(&rule->paths, &rule_query->path.segments[reading], reading)))
        return false;
    if (!is_about_refs(rule))
        return true;
    /* Until its refs are known, a push goes on if some ref could be allowed. */
    if (!change)
        return rule_query->is_push && rule->allow;
    return any_matches(change->deletes ? &rule->deletes : &rule->updates, &change->segments,
                       reading);
}

/* The first match, in whichever reading of the path is worst for the request. NULL if some reading
 * matches no rule. */
static const struct rule *decide(const rule_list *rules, const struct rule_query *rule_query)
{
    const struct rule *first = NULL;
    for (unsigned reading = READING_STRICT; reading < READINGS; reading++) {
        if (reading & ~rule_query->path.quirks)
            continue;
        first = NULL;
        for (size_t i = 0; !first && i < rules->count; i++)
            first = matches(&rules->items[i], rule_query, reading) ? &rules->items[i] : NULL;
        if (!first || !first->allow)
            break;
    }
    return first;
}

bool rules_apply(const struct egress_config *config, struct destination to,
                 const struct route *route)
{
    return (route && (route->endpoints.count > 0 || route->base_path[0])) ||
           policy_has_rules(config, to);
}

bool rules_name_refs(const struct egress_config *config, struct destination to)
{
    list_each(rule, config->rules) {
        if (is_about_refs(rule) && destination_matches(rule->on, to))
            return true;
    }
    return false;
}

const struct rule *rules_allowing(const struct egress_config *config,
                                  const struct rule_query *rule_query)
{
    return decide(&config->rules, rule_query);
}

const char *rules_refusal(struct pool *pool, const struct egress_config *config,
                          const struct rule_query *rule_query)
{
    if (policy_has_rules(config, rule_query->to)) {
        const struct rule *rule = decide(&config->rules, rule_query);
        if (!rule)
            return pool_format(pool, "no rule in 'actions' allows it on %s", rule_query->to.host);
        if (!rule->allow)
            return pool_format(pool, "denied by the rule at %s", rule->name);
    }
    const struct route *route = rule_query->route;
    if (!route)
        return NULL;
    if (!target_matches(pool_format(pool, "%s/**", route->base_path),
                        &rule_query->path.segments[READING_STRICT], READING_STRICT))
        return pool_format(pool, "the route '%s' leads only to %s", route->name, route->base_path);
    if (route->endpoints.count > 0 && !decide(&route->endpoints, rule_query))
        return pool_format(pool, "it is not among the 'endpoints' of the route '%s'", route->name);
    return NULL;
}
