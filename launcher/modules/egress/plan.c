/* From what the profile allows to what must be built, and whether the level can enforce it. */
#include "common/path.h"
#include "common/secret.h"
#include "launcher/modules/egress/planner.h"
#include "launcher/modules/egress/sources.h"
#include "launcher/modules/egress/upstream_proxy.h"

void planner_set(struct planner *planner, const char *name, const char *value)
{
    const char *assignment = pool_format(planner->pool, "%s=%s", name, value);
    strings_add_once(planner->pool, &planner->plan->variables, assignment);
}

bool egress_has_exits(const struct egress_config *config, int level)
{
    return config->routes.count > 0 || (level >= 1 && level <= 3);
}

static void plan_source(struct planner *planner, const struct route *route)
{
    struct egress_plan *plan = planner->plan;
    if (route->from.kind == SOURCE_HELD)
        return;
    list_each(word, route->from.words) {
        bool is_program = word == route->from.words.items;
        if (route->from.kind == SOURCE_VARIABLE)
            strings_add_once(planner->pool, &plan->withheld, *word);
        else if (route->from.kind == SOURCE_FILE)
            strings_add_once(planner->pool, &plan->secret_paths, *word);
        else if (is_program || (**word && **word != '-')) /* an argument may name a script */
            strings_add_once(planner->pool, &plan->trusted_paths,
                             path_join(planner->pool, route->from.dir, *word));
    }
    if (route->ca_file)
        strings_add_once(planner->pool, &plan->trusted_paths, route->ca_file);
}

static int plan_route(struct planner *planner, const struct route *route)
{
    struct pool *pool = planner->pool;
    int level = planner->request->level;
    struct destination to = route->upstream;
    uint32_t ignored = 0;
    bool is_local = host_is_loopback(to.host, &ignored);
    bool needs_url = level == 0 || (level == 4 && !is_local && !host_is_name(to.host));
    if (needs_url && !route->url_variable)
        return fail_input(planner->err,
                          "%s: at L4:%d the route '%s' can be reached only at its "
                          "loopback URL; give it a 'url_env', or use L4:3",
                          route->origin, level, route->name);
    plan_source(planner, route);
    list_each(name, route->variables)
        planner_set(planner, *name, pool_format(pool, SECRET_PLACEHOLDER_PREFIX "%s", route->name));
    plan_route_listeners(planner, route);
    if (level > 0 && route->tls)
        strings_add_once(pool, &planner->policy->inspected, to.host);

    const char *url = url_format(pool, (struct http_url){route->tls, to, route->base_path}, true);
    bool ruled = policy_restricts(&planner->policy->config, to, route);
    list_add(pool, planner->plan->exits, (struct exit){"credential", url, route->name, ruled});
    return 0;
}

static int plan_hosts(struct planner *planner)
{
    const struct egress_config *config = &planner->policy->config;
    int level = planner->request->level;
    list_each(to, config->allowed) {
        const char *text = to->port ? destination_format(planner->pool, *to) : "any public host";
        if (level == 4)
            return fail_input(planner->err,
                              "L4:4 has no network, so it cannot allow %s; use L4:3, "
                              "or a credential route",
                              to->host);
        if (level == 0)
            return fail_input(planner->err,
                              "L4:0 is the host's whole network, so allowing %s would "
                              "limit nothing; use L4:3",
                              to->host);
        if (level >= 2)
            plan_name(planner, *to);
        if (policy_records(config, *to))
            strings_add_once(planner->pool, &planner->policy->inspected, to->host);
        list_add(planner->pool, planner->plan->exits,
                 (struct exit){"host", text, NULL,
                               policy_restricts(config, *to, NULL) || policy_records(config, *to)});
    }
    return 0;
}

static int plan_rules(struct planner *planner)
{
    const struct egress_config *config = &planner->policy->config;
    int level = planner->request->level;
    list_each(rule, config->rules) {
        bool on_route = false;
        list_each(route, config->routes)
            on_route = on_route || destination_matches(rule->on, route->upstream);
        if (level == 0 && !on_route)
            return fail_input(planner->err,
                              "%s: at L4:0 only a route's requests pass the proxy, so "
                              "this rule cannot be enforced; use L4:3",
                              rule->name);
        if (config->allowed.count > 0 || planner->request->asks)
            strings_add_once(planner->pool, &planner->policy->inspected, rule->on.host);
    }
    return 0;
}

static void plan_trust(struct planner *planner)
{
    static const char *const bundle_variables[] = {
        "SSL_CERT_FILE",     "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
        "PIP_CERT",          "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",      "NODE_EXTRA_CA_CERTS",
        "npm_config_cafile",
    };
    struct egress_plan *plan = planner->plan;
    const struct egress_request *request = planner->request;
    bool verifies =
        plan->policy.inspected.count > 0 && egress_has_exits(&plan->policy.config, request->level);
    list_each(route, plan->policy.config.routes)
        verifies = verifies || route->tls;
    if (verifies)
        plan->trust_files =
            sources_trust_files(planner->pool, request->environment, request->system_bundle);
    list_each(path, plan->policy.config.snapshot.trust_files)
        strings_add_once(planner->pool, &plan->trust_files, *path);
    list_each(path, plan->trust_files)
        strings_add_once(planner->pool, &plan->trusted_paths, *path);
    if (plan->policy.inspected.count == 0)
        return;
    plan->ca_path = path_join(planner->pool, request->dir, "ca.pem");
    plan->bundle_path = path_join(planner->pool, request->dir, "ca-bundle.pem");
    array_each(name, bundle_variables)
        planner_set(planner, *name, plan->bundle_path);
}

static int check_plan(struct planner *planner)
{
    const struct policy *policy = planner->policy;
    int level = planner->request->level;
    if ((level == 2 || level == 3) && planner_port_is_taken(planner, TRANSPARENT_PORT))
        return fail_input(planner->err,
                          "L4:%d needs port %d of the sandbox's loopback; give that server a name, "
                          "and pin it with 'resolve'",
                          level, TRANSPARENT_PORT);
    if (policy->names.count > MAX_NAMES)
        return fail_input(planner->err, "L4:3 holds at most %d names; use wildcards",
                          MAX_NAMES - 1);
    if (policy->inspected.count > MAX_INSPECTED)
        return fail_input(planner->err, "routes, rules and a snapshot name more than %d hosts",
                          MAX_INSPECTED);
    if (policy->listeners.count >= MAX_LISTENERS)
        return fail_input(planner->err, "routes and loopback ports need more than %d listeners",
                          MAX_LISTENERS - 1);
    const strings *variables = &planner->plan->variables;
    list_each(variable, *variables) {
        int length = (int)strcspn(*variable, "=");
        for (const char **earlier = variables->items; earlier < variable; earlier++) {
            if (strncmp(*earlier, *variable, (size_t)length + 1) == 0)
                return fail_input(planner->err,
                                  "credentials: %.*s would be set twice; give each "
                                  "route its own 'env' and 'url_env'",
                                  length, *variable);
        }
    }
    return 0;
}

int egress_plan(struct pool *pool, const struct egress_config *config,
                const struct egress_request *request, struct egress_plan *plan, struct error *err)
{
    *plan = (struct egress_plan){
        .needed =
            egress_has_exits(config, request->level) || config->snapshot.mode != SNAPSHOT_NONE,
        .hosts = "",
        .holds_secrets = config->routes.count > 0,
        .policy = {.config = *config, .can_change = request->level == 2, .asks = request->asks},
    };
    struct planner planner = {
        pool, request, plan, &plan->policy, .last_port = TRANSPARENT_PORT, .err = err};
    plan_loopback(&planner);
    list_each(route, config->routes) {
        if (plan_route(&planner, route) < 0)
            return -1;
    }
    if (plan_hosts(&planner) < 0 || plan_rules(&planner) < 0)
        return -1;
    if (!plan->needed)
        return 0;
    /* The host's proxy settings mean nothing inside, and may hold a password. */
    if (request->level > 0)
        upstream_proxies_add_variables(pool, &plan->withheld);
    if (request->level == 1 || (request->level == 2 && !request->asks))
        plan_explicit_proxy(&planner);
    if (request->level == 2 || request->level == 3)
        plan_transparent_proxy(&planner);
    if (config->snapshot.mode == SNAPSHOT_REPLAYED)
        plan_replay(&planner);
    /* A canary is an exit too, and a proxy that only replays is never given one. */
    if (request->canary_secret && egress_has_exits(config, request->level))
        plan_canaries(&planner);
    plan_trust(&planner);
    return check_plan(&planner);
}
