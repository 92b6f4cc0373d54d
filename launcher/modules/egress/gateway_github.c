/* The github preset on another server. It has two upstreams, and each tells where the other is. */
#include "launcher/modules/egress/gateway.h"

#define GITHUB_API_PATH "/api/v3"  /* on GitHub Enterprise Server */
#define GITHUB_TENANTS "*.ghe.com" /* whose API is on a host of its own, as github.com's is */

static struct http_url github_api_of(struct pool *pool, struct http_url server)
{
    if (streq(server.at.host, "github.com") || host_matches(GITHUB_TENANTS, server.at.host))
        server.at.host = pool_format(pool, "api.%s", server.at.host);
    else
        server.path = pool_format(pool, "%s" GITHUB_API_PATH, server.path);
    return server;
}

/* Returns false for an API that is not laid out as GitHub's are. */
static bool github_server_of(struct pool *pool, struct http_url api, struct http_url *server)
{
    *server = api;
    if (ends_with(api.path, GITHUB_API_PATH))
        server->path = pool_copy_n(pool, api.path, strlen(api.path) - strlen(GITHUB_API_PATH));
    else if (starts_with(api.at.host, "api."))
        server->at.host += strlen("api.");
    return same_url(github_api_of(pool, *server), api);
}

static int read_github_variables(const struct gateway_context *it, struct choice *api,
                                 struct choice *server)
{
    const char *host = callers_value(it, "GH_HOST");
    struct choice named = {.variable = "GH_HOST"};
    if (host && config_parse_upstream(it->pool, pool_format(it->pool, "https://%s", host),
                                      &named.url, it->err) < 0)
        return fail_input(it->err, "GH_HOST must be HOST[:PORT]; correct or unset it");
    if (host)
        *server = named;
    named.variable = "GITHUB_SERVER_URL";
    if (callers_value(it, named.variable) &&
        (gateway_read_url(it, named.variable, callers_value(it, named.variable), &named.url) < 0 ||
         gateway_agree(it, server, named) < 0))
        return -1;
    named.variable = "GITHUB_API_URL";
    if (!callers_value(it, named.variable)) {
        if (server->variable)
            *api = (struct choice){github_api_of(it->pool, server->url), server->variable};
        return 0;
    }
    if (gateway_read_url(it, named.variable, callers_value(it, named.variable), &named.url) < 0)
        return -1;
    *api = named;
    if (github_server_of(it->pool, api->url, &named.url))
        return gateway_agree(it, server, named);
    return 0;
}

/* As gh does, GH_TOKEN is kept for github.com and its tenants. GITHUB_TOKEN is a server's own only
 * in that server's Actions, which set the URLs and not GH_HOST. */
static void choose_github_key(const struct gateway_context *it, struct route *api,
                              struct route *git)
{
    static const char *const enterprise[] = {"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"};
    if (!ends_with(api->base_path, GITHUB_API_PATH))
        return;
    strings names = {0};
    array_each(name, enterprise) {
        list_add(it->pool, names, *name);
        if (api->variables.count > 0)
            strings_add_once(it->pool, &api->variables, *name);
    }
    if (callers_value(it, "GITHUB_API_URL") || callers_value(it, "GITHUB_SERVER_URL"))
        list_add(it->pool, names, "GITHUB_TOKEN");
    if (!api->preset.has_own_source)
        api->from.words = names;
    if (git)
        git->from = api->from;
}

static struct route *find_git_route(const struct gateway_context *it, const struct route *api)
{
    list_each(route, it->config->routes) {
        if (route != api && route->from.words.items == api->from.words.items)
            return route;
    }
    return NULL;
}

static int resolve_git_route(const struct gateway_context *it, const struct route *api,
                             struct route *git, struct choice server)
{
    if (!server.variable) {
        list_add(it->pool, it->config->notes,
                 pool_format(it->pool,
                             "credential '%s' has no route for git, as %s does not tell where "
                             "its server is",
                             api->name, url_format(it->pool, url_of(api), false)));
        git->upstream.host = NULL;
        return 0;
    }
    if (same_url(server.url, git->preset.url))
        return 0;
    git->ca_file = api->ca_file;
    git->preset.has_own_upstream = api->preset.has_own_upstream;
    return gateway_redirect(it, git, server);
}

int gateway_resolve_github(const struct gateway_context *it, struct route *route)
{
    const char *names[] = {"GITHUB_API_URL", "GITHUB_SERVER_URL", "GH_HOST"};
    struct route *git = find_git_route(it, route);
    struct choice api = {0};
    struct choice server = {0};
    if (route->preset.has_own_upstream) {
        gateway_keep_own_upstream(it, route, &(strings){names, 1});
        if (github_server_of(it->pool, url_of(route), &server.url))
            server.variable = route->origin;
        return git ? resolve_git_route(it, route, git, server) : 0;
    }
    if (read_github_variables(it, &api, &server) < 0)
        return -1;
    if (!api.variable)
        return gateway_check_not_empty(it, &(strings){names, COUNT(names)});
    if (same_url(api.url, route->preset.url))
        return 0;
    if (gateway_redirect(it, route, api) < 0)
        return -1;
    choose_github_key(it, route, git);
    if (callers_value(it, "GH_HOST"))
        route->passed_setting = pool_format(it->pool, "GH_HOST=%s", callers_value(it, "GH_HOST"));
    return git ? resolve_git_route(it, route, git, server) : 0;
}
