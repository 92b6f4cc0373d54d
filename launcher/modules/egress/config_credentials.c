/* The profile's `credentials` section, and the presets that it can name. */
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/egress/clients.h"
#include "launcher/modules/egress/config.h"

#define WORD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."

struct reader {
    struct pool *pool;
    struct egress_config *config;
    const struct egress_origin *origin;
    struct error *err;
};

static bool is_word(const char *text)
{
    enum {
        LONGEST = 64
    };
    size_t length = strlen(text);
    return length > 0 && length <= LONGEST && strspn(text, WORD_LETTERS) == length;
}

static bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

static bool is_user(const char *text)
{
    return is_printable(text) && !strchr(text, ':');
}

static bool is_filled(const char *text)
{
    return *text;
}

/* Leaves *TEXT alone if MAP has no KEY. */
static int read_text(struct reader *reader, const struct node *map, const char *key,
                     bool (*valid)(const char *), const char *wanted, const char **text)
{
    const struct node *node = node_find(map, key);
    strings words;
    if (!node)
        return 0;
    if (node_expect_text(node, reader->err) < 0 ||
        config_read_words(reader->pool, node, valid, wanted, &words, reader->err) < 0)
        return -1;
    *text = node->text;
    return 0;
}

int config_parse_upstream(struct pool *pool, const char *text, struct http_url *url,
                          struct error *err)
{
    struct url parts;
    if (!url_split(text, "", &parts) || !parts.is_lower_case)
        return fail_input(err, "upstream must start with https:// or http://");
    url->tls = parts.scheme == SCHEME_HTTPS;
    const char *path = parts.rest;
    const char *host = url_authority(pool, &parts);
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    url->path = pool_copy_n(pool, path, length);
    if (strpbrk(host, "@*") || strspn(path, WORD_LETTERS "/~@:+=,") < strlen(path) ||
        strstr(path, "/.") || strstr(url->path, "//"))
        return fail_input(
            err, "upstream must be one host and a plain path, with no user, wildcard or query");
    if (config_read_destination(pool, host, &url->at, err) < 0)
        return -1;
    if (url->at.port == 0)
        url->at.port = url_default_port(url->tls);
    return 0;
}

static int read_upstream(struct reader *reader, const struct node *node, struct route *route)
{
    struct http_url url;
    if (node_expect_text(node, reader->err) < 0)
        return -1;
    if (config_parse_upstream(reader->pool, node->text, &url, reader->err) < 0)
        return fail_within(reader->err, "%s", node->origin);
    route->tls = url.tls;
    route->upstream = url.at;
    route->base_path = url.path;
    return 0;
}

static int read_client(struct reader *reader, const struct node *node, struct route *route)
{
    if (node_expect_text(node, reader->err) < 0)
        return -1;
    route->preset.client = client_named(node->text);
    if (!route->preset.name || !route->preset.client)
        return fail_input(
            reader->err,
            "%s: client must be claude-code, codex, opencode or aider, beside a 'preset'",
            node->origin);
    return 0;
}

/* An empty list takes a preset's variable away, for a client that would misread it. */
static int read_url_variable(struct reader *reader, const struct node *map, struct route *route)
{
    if (node_items(node_find(map, "url_env")).count > 0)
        return read_text(reader, map, "url_env", config_is_variable, "the name of a variable",
                         &route->url_variable);
    if (node_find(map, "url_env"))
        route->url_variable = NULL;
    return 0;
}

static int read_header(struct reader *reader, const struct node *node, struct route *route)
{
    static const char *const framing[] = {
        "host", "connection", "content-length", "transfer-encoding", "upgrade", NULL};
    if (node_expect_text(node, reader->err) < 0)
        return -1;
    size_t length = strcspn(node->text, ":");
    const char *name = pool_copy_n(reader->pool, node->text, length);
    const char *value = node->text + length + strspn(node->text + length, ": ");
    const char *gap = strstr(value, "{}");
    if (!is_word(name) || !is_printable(value) || !gap || strstr(gap + 2, "{}"))
        return fail_input(reader->err,
                          "%s: header must be one line like \"Authorization: Bearer "
                          "{}\", with {} once",
                          node->origin);
    if (text_matches(name, framing))
        return fail_input(reader->err, "%s: %s cannot carry a credential", node->origin, name);
    route->header_name = name;
    route->header_value = value;
    return 0;
}

static int read_field(struct reader *reader, const struct node *map, const struct node *field,
                      struct route *route)
{
    static const char a_variable[] = "the name of a variable";
    static const char a_word[] = "a name of up to 64 letters, digits, dots, dashes and underscores";
    struct pool *pool = reader->pool;
    const char *key = field->key;
    if (streq(key, "name"))
        return read_text(reader, map, key, is_word, a_word, &route->name);
    if (streq(key, "upstream"))
        return read_upstream(reader, field, route);
    if (streq(key, "client"))
        return read_client(reader, field, route);
    if (streq(key, "from"))
        return config_read_source(pool, field, reader->origin, &route->from, reader->err);
    if (streq(key, "header"))
        return read_header(reader, field, route);
    if (streq(key, "basic_user"))
        return read_text(reader, map, key, is_user, "a user name", &route->basic_user);
    if (streq(key, "env"))
        return config_read_words(pool, field, config_is_variable, a_variable, &route->variables,
                                 reader->err);
    if (streq(key, "url_env"))
        return read_url_variable(reader, map, route);
    if (streq(key, "optional") && field->kind != NODE_NULL)
        return node_get_bool(field, &route->is_optional, reader->err);
    if (streq(key, "drop_query"))
        return config_read_words(pool, field, is_word, a_word, &route->dropped_parameters,
                                 reader->err);
    if (streq(key, "endpoints"))
        return config_read_endpoints(pool, field, &route->endpoints, reader->err);
    if (streq(key, "ca_file")) {
        if (read_text(reader, map, key, is_filled, "a path", &route->ca_file) < 0)
            return -1;
        if (route->ca_file)
            route->ca_file =
                host_profile_path(pool, reader->origin->host, reader->origin->dir, route->ca_file);
    }
    return 0;
}

static int read_fields(struct reader *reader, const struct node *map, struct route *route)
{
    static const char *const keys[] = {
        "name",    "preset",  "upstream",   "from",      "header", "basic_user", "env",
        "url_env", "ca_file", "drop_query", "endpoints", "client", "optional",   NULL,
    };
    if (node_expect_map(map, keys, reader->err) < 0)
        return -1;
    list_each(field, map->children) {
        if (read_field(reader, map, field, route) < 0)
            return -1;
    }
    const char *missing = !route->name            ? "name"
                          : !route->upstream.host ? "upstream"
                          : !route->from.kind     ? "from"
                                                  : NULL;
    if (missing)
        return fail_input(reader->err, "%s: a credential needs '%s'", map->origin, missing);
    if (route->is_optional && route->from.kind != SOURCE_VARIABLE)
        return fail_input(reader->err, "%s: only a credential from env:NAME can be optional",
                          map->origin);
    route->origin = map->origin;
    return 0;
}

/* A later route of the same name replaces the earlier one. */
static int add_route(struct reader *reader, const struct route *route)
{
    list_each(earlier, reader->config->routes) {
        if (streq(earlier->name, route->name)) {
            *earlier = *route;
            return 0;
        }
    }
    if (reader->config->routes.count == MAX_ROUTES)
        return fail_input(reader->err, "%s: more than %d routes", route->origin, MAX_ROUTES);
    list_add(reader->pool, reader->config->routes, *route);
    return 0;
}

static int find_preset(struct reader *reader, const struct node *name, struct node *routes)
{
    if (node_expect_text(name, reader->err) < 0)
        return -1;
    SCOPED(buf_free) struct buf known = {0};
    for (const struct embedded_file *preset = credential_presets; preset->name; preset++) {
        if (streq(preset->name, name->text))
            return document_parse(reader->pool,
                                  pool_format(reader->pool, "preset %s", preset->name),
                                  preset->text, strlen(preset->text), routes, reader->err);
        buf_format(&known, "%s%s", known.length ? ", " : "", preset->name);
    }
    return fail_input(reader->err, "%s: there is no preset '%.64s'; the presets are %s",
                      name->origin, name->text, buf_text(&known));
}

static const struct route default_route = {
    .header_name = "Authorization",
    .header_value = "Bearer {}",
};

static struct preset_use describe_preset(const struct route *route, const struct node *overrides)
{
    return (struct preset_use){
        .name = route->name,
        .url = {route->tls, route->upstream, route->base_path},
        .url_variable = route->url_variable,
        .has_own_upstream = overrides && node_find(overrides, "upstream"),
        .has_own_source = overrides && node_find(overrides, "from"),
        .has_own_header = overrides && node_find(overrides, "header"),
        .has_own_endpoints = overrides && node_find(overrides, "endpoints"),
    };
}

/* OVERRIDES, if given, change the preset's first route. The others share its secret. */
static int add_preset(struct reader *reader, const struct node *name, const struct node *overrides)
{
    struct node routes;
    struct route previous = {0};
    if (find_preset(reader, name, &routes) < 0)
        return -1;
    list_each(map, routes.children) {
        struct route route = default_route;
        route.from = previous.from;
        route.is_optional = previous.is_optional;
        const struct node *own = map == routes.children.items ? overrides : NULL;
        if (read_fields(reader, map, &route) < 0)
            return -1;
        route.preset = describe_preset(&route, own);
        if ((own && read_fields(reader, own, &route) < 0) || add_route(reader, &route) < 0)
            return -1;
        previous = route;
    }
    return 0;
}

static int read_credential(struct reader *reader, const struct node *item)
{
    const struct node *preset = node_find(item, "preset");
    if (item->kind == NODE_TEXT)
        return add_preset(reader, item, NULL);
    if (preset)
        return add_preset(reader, preset, item);
    struct route route = default_route;
    return read_fields(reader, item, &route) < 0 ? -1 : add_route(reader, &route);
}

int config_read_credentials(struct pool *pool, struct egress_config *config,
                            const struct node *section, const struct egress_origin *origin,
                            struct error *err)
{
    struct reader reader = {pool, config, origin, err};
    node_list items = node_items(section);
    list_each(item, items) {
        if (read_credential(&reader, item) < 0)
            return -1;
    }
    return 0;
}

int config_add_credential(struct pool *pool, struct egress_config *config, const char *value,
                          struct error *err)
{
    list_each(route, config->routes) {
        if (streq(route->name, value)) {
            route->is_optional = false;
            return 0;
        }
    }
    const struct node name = {.kind = NODE_TEXT, .origin = "--credential", .text = value};
    const struct egress_origin nowhere = {&(struct host){0}, "/"};
    return add_preset(&(struct reader){pool, config, &nowhere, err}, &name, NULL);
}
