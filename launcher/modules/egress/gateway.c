/* Points a preset's routes at the upstream that the caller's own settings name, so that a gateway's
 * key never goes to the vendor. */
#include "launcher/modules/egress/gateway.h"

#include "launcher/modules/egress/clients.h"

/* What the clients of a preset read, besides its `url_env` and `from`. */
static const struct service {
    const char *preset;
    const char *url_variables[3];
    const char *bearer_variable; /* holds a gateway's key, which is sent as a bearer token */
    const char *switches[3];     /* these select a provider that no route can stand in for */
} services[] = {
    {"anthropic",
     {"ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"},
     .bearer_variable = "ANTHROPIC_AUTH_TOKEN"},
    {"gemini", .switches = {"GOOGLE_GENAI_USE_VERTEXAI", "GEMINI_API_BASE"}},
    {"huggingface", .bearer_variable = NULL},
    {"openai", {"OPENAI_API_BASE"}, .switches = {"OPENAI_API_TYPE"}},
};

int gateway_read_url(const struct gateway_context *it, const char *variable, const char *text,
                     struct http_url *url)
{
    if (config_parse_upstream(it->pool, text, url, it->err) == 0)
        return 0;
    if (strchr(text, '['))
        return fail_input(it->err,
                          "%s has an IPv6 address; put a name in its place, and pin that with "
                          "--resolve NAME=ADDRESS",
                          variable);
    return fail_input(it->err,
                      "%s must be http[s]://HOST[:PORT][/PATH], with no login, query or space; "
                      "correct it, or give the credential an 'upstream' in a profile",
                      variable);
}

int gateway_agree(const struct gateway_context *it, struct choice *choice, struct choice another)
{
    if (!choice->variable)
        *choice = another;
    if (same_url(choice->url, another.url))
        return 0;
    return fail_input(it->err,
                      "%s and %s name different upstreams, and the key may be for either; unset "
                      "one of them",
                      choice->variable, another.variable);
}

int gateway_check_not_empty(const struct gateway_context *it, const strings *variables)
{
    list_each(name, *variables) {
        const char *empty = pool_format(it->pool, "%s=", *name);
        for (const char *const *entry = it->environment; *entry; entry++) {
            if (streq(*entry, empty))
                return fail_input(it->err,
                                  "%s is empty; set it to your gateway's URL, or unset it to use "
                                  "the vendor",
                                  *name);
        }
    }
    return 0;
}

/* A rule would stop applying, in silence, if its route went elsewhere. */
static int check_rules_follow(const struct gateway_context *it, const struct route *route,
                              struct choice choice)
{
    list_each(rule, it->config->rules) {
        if (destination_matches(rule->on, route->upstream) &&
            !policy_has_rules(it->config, choice.url.at))
            return fail_input(it->err,
                              "%s sends it to %s, where the rule at %s would not apply; give "
                              "that host rules too, or give the credential an 'upstream'",
                              choice.variable, choice.url.at.host, rule->name);
    }
    return 0;
}

static void move_endpoints(struct pool *pool, struct route *route)
{
    const char *old = route->preset.url.path;
    list_each(endpoint, route->endpoints) {
        list_each(path, endpoint->paths) {
            if (url_path_within(*path, old))
                *path = pool_format(pool, "%s%s", route->base_path, *path + strlen(old));
        }
    }
}

int gateway_redirect(const struct gateway_context *it, struct route *route, struct choice choice)
{
    if (!route->preset.has_own_upstream && check_rules_follow(it, route, choice) < 0)
        return -1;
    route->tls = choice.url.tls;
    route->upstream = choice.url.at;
    route->base_path = choice.url.path;
    route->is_gateway = !route->preset.has_own_upstream;
    move_endpoints(it->pool, route);
    list_add(it->pool, it->config->notes,
             pool_format(it->pool, "credential '%s' goes to %s, as %s says%s", route->name,
                         url_format(it->pool, choice.url, false), choice.variable,
                         choice.url.tls ? "" : ", with no TLS"));
    return 0;
}

static bool names_upstream_of(const struct gateway_context *it, const char *variable,
                              const struct route *route)
{
    const char *text = callers_value(it, variable);
    struct http_url url;
    return text && config_parse_upstream(it->pool, text, &url, &(struct error){0}) == 0 &&
           same_url(url, url_of(route));
}

bool gateway_keep_own_upstream(const struct gateway_context *it, struct route *route,
                               const strings *variables)
{
    list_each(name, *variables) {
        if (callers_value(it, *name) && !names_upstream_of(it, *name, route)) {
            list_add(it->pool, it->config->notes,
                     pool_format(it->pool, "credential '%s' goes to %s, as %s says; %s is ignored",
                                 route->name, url_format(it->pool, url_of(route), false),
                                 route->origin, *name));
            break;
        }
    }
    bool moves = !route->preset.has_own_endpoints &&
                 !url_path_within(route->endpoints.items[0].paths.items[0], route->base_path);
    if (moves)
        move_endpoints(it->pool, route);
    return moves;
}

static void choose_key(const struct gateway_context *it, const struct service *service,
                       struct route *route)
{
    const char *bearer = service->bearer_variable;
    if (!route->preset.has_own_source) {
        strings names = {0};
        if (bearer)
            list_add(it->pool, names, bearer);
        if (route->preset.client && route->preset.client->key_variable)
            list_add(it->pool, names, route->preset.client->key_variable);
        list_each(name, route->from.words)
            list_add(it->pool, names, *name);
        route->from.words = names;
    }
    if (!bearer || route->preset.has_own_header || route->from.kind != SOURCE_VARIABLE)
        return;
    list_each(name, route->from.words) {
        if (!callers_value(it, *name))
            continue;
        if (streq(*name, bearer)) {
            route->header_name = "Authorization";
            route->header_value = "Bearer {}";
        }
        return;
    }
}

/* With no variable to follow, the vendor is right only if nothing else speaks against it. */
static int check_vendor_is_meant(const struct gateway_context *it, const struct service *service,
                                 const struct route *route)
{
    const char *vendor = url_format(it->pool, route->preset.url, false);
    const char *setting = client_find_switch(it->environment, service->switches);
    if (!setting && route->preset.client &&
        client_find_provider(it->pool, route->preset.client, it->environment, it->home, vendor,
                             &setting, it->err) < 0)
        return -1;
    if (!setting)
        return 0;
    return fail_input(it->err,
                      "%s selects another provider, which astbox cannot follow; export %s with "
                      "that provider's URL, or with %s to use the vendor",
                      setting, route->preset.url_variable, vendor);
}

static int read_named_url(const struct gateway_context *it, const struct route *route,
                          struct choice *named)
{
    static const char version[] = "/v1";
    const struct client *client = route->preset.client;
    if (gateway_read_url(it, named->variable, callers_value(it, named->variable), &named->url) < 0)
        return -1;
    const char *path = named->url.path;
    if (client && client->has_version_in_url && !*route->preset.url.path &&
        ends_with(path, version))
        named->url.path = pool_copy_n(it->pool, path, strlen(path) - strlen(version));
    return 0;
}

static int resolve_service(const struct gateway_context *it, const struct service *service,
                           struct route *route)
{
    strings variables = {0};
    list_add(it->pool, variables, route->preset.url_variable);
    for (const char *const *name = service->url_variables; *name; name++)
        list_add(it->pool, variables, *name);
    if (route->preset.has_own_upstream) {
        bool moves = gateway_keep_own_upstream(it, route, &variables);
        if (!policy_allows(it->config, route->preset.url.at))
            route->alias = route->preset.url.at;
        route->alias_path = moves ? route->preset.url.path : route->base_path;
        if (names_upstream_of(it, route->preset.url_variable, route) &&
            !same_url(url_of(route), route->preset.url))
            choose_key(it, service, route);
        return 0;
    }

    struct choice choice = {0};
    list_each(name, variables) {
        struct choice named = {.variable = *name};
        if (!callers_value(it, *name))
            continue;
        if (read_named_url(it, route, &named) < 0 || gateway_agree(it, &choice, named) < 0)
            return -1;
        if (name != variables.items)
            list_add(it->pool, route->more_url_variables, *name);
    }
    if (!choice.variable)
        return gateway_check_not_empty(it, &variables) < 0
                   ? -1
                   : check_vendor_is_meant(it, service, route);
    if (same_url(choice.url, route->preset.url))
        return 0;
    route->alias = route->preset.url.at;
    route->alias_path = route->preset.url.path;
    choose_key(it, service, route);
    return gateway_redirect(it, route, choice);
}

static int resolve_route(const struct gateway_context *it, struct route *route)
{
    if (streq(route->preset.name, "github"))
        return gateway_resolve_github(it, route);
    array_each(service, services) {
        if (streq(service->preset, route->preset.name))
            return resolve_service(it, service, route);
    }
    return 0;
}

static bool has_secret(const struct gateway_context *it, const struct route *route)
{
    list_each(name, route->from.words) {
        if (callers_value(it, *name))
            return true;
    }
    return false;
}

/* Which variables hold a route's secret depends on its gateway, so an optional route is resolved
 * before it is left out. What was wrong with it is then of no concern. */
static int resolve_or_drop(const struct gateway_context *it, struct route *route)
{
    size_t notes = it->config->notes.count;
    int result = route->preset.name ? resolve_route(it, route) : 0;
    if (!route->is_optional || has_secret(it, route))
        return result;
    it->config->notes.count = notes;
    route->upstream.host = NULL;
    return 0;
}

int gateway_resolve_all(struct pool *pool, struct egress_config *config,
                        const char *const *environment, const char *home, struct error *err)
{
    const struct gateway_context it = {pool, config, environment, home, err};
    list_each(route, config->routes) {
        if (resolve_or_drop(&it, route) < 0)
            return fail_within(err, "credential '%s'", route->name);
    }
    size_t kept = 0;
    SCOPED(buf_free) struct buf unset = {0};
    list_each(route, config->routes) {
        if (route->upstream.host)
            config->routes.items[kept++] = *route;
        else if (route->is_optional)
            buf_format(&unset, "%s%s", unset.length ? " or " : "", route->from.words.items[0]);
    }
    if (kept == 0 && unset.length)
        list_add(pool, config->notes,
                 pool_format(pool, "this run has no credential; export %s outside the sandbox",
                             buf_text(&unset)));
    config->routes.count = kept;
    return 0;
}
