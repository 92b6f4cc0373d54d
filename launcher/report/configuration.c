#include "launcher/report/configuration.h"

#include "common/path.h"
#include "common/text.h"
#include "launcher/features/respond/report.h"

struct writer {
    struct pool *pool;
    const struct profile *profile;
    const struct survey *survey;
    const struct plan *plan;
};

/* Without "." segments, and without doubled or trailing slashes. */
static const char *tidy(struct pool *pool, const char *path)
{
    SCOPED(buf_free) struct buf text = {0};
    strings segments = text_split(pool, path, "/");
    list_each(segment, segments) {
        if (!streq(*segment, "."))
            buf_format(&text, "%s%s", text.length || path[0] == '/' ? "/" : "", *segment);
    }
    return text.length ? pool_copy(pool, text.data) : path[0] == '/' ? "/" : "";
}

static const char *from_root(struct pool *pool, const char *root, const char *rest)
{
    return *rest ? path_join(pool, root, rest) : root;
}

/* PATH is absolute, or as a profile gives it. */
static const char *portable(const struct writer *writer, const char *path)
{
    const struct survey *survey = writer->survey;
    const char *tidied = tidy(writer->pool, path);
    if (path[0] != '/')
        return path_within(path, "~") || path_within(tidied, "..")
                   ? tidied
                   : from_root(writer->pool, ".", tidied);
    if (path_within(tidied, survey->workspace))
        return from_root(writer->pool, ".", path_beneath(tidied, survey->workspace));
    if (path_within(tidied, survey->home))
        return from_root(writer->pool, "~", path_beneath(tidied, survey->home));
    return tidied;
}

/* A grant beside the workspace, such as ../backend, moves with it. */
static const char *name_of_share(const struct writer *writer, const struct share *share)
{
    const setting_list *grants = share->writable ? &writer->profile->write : &writer->profile->read;
    list_each(grant, *grants) {
        if (!strstr(grant->value, ".."))
            continue;
        const char *given = tidy(writer->pool, grant->value);
        const char *base = writer->survey->workspace;
        const char *rest = given;
        for (; path_within(rest, ".."); rest = path_beneath(rest, ".."))
            base = path_parent(writer->pool, base);
        if (rest != given && streq(from_root(writer->pool, base, rest), share->path))
            return given;
    }
    return portable(writer, share->path);
}

static void put_text(json_t *object, const char *key, const char *value)
{
    SCOPED_JSON repaired = json_text(key);
    json_put(object, json_text_of(repaired), json_text(value));
}

static json_t *json_paths(const struct writer *writer)
{
    json_t *paths = json_object();
    if (!plan_confines_files(writer->plan)) {
        put_text(paths, "/", "write");
        return paths;
    }
    list_each(share, writer->survey->shares) {
        if (share->role == SHARE_WORKSPACE || share->role == SHARE_GRANT)
            put_text(paths, name_of_share(writer, share), share->writable ? "write" : "read");
    }
    return paths;
}

static json_t *json_hidden(const struct writer *writer)
{
    json_t *hidden = json_array();
    list_each(pattern, writer->profile->hide)
        json_add(hidden, json_text(portable(writer, pattern->value)));
    return hidden;
}

static json_t *json_variables(const struct writer *writer)
{
    json_t *variables = json_object();
    if (!writer->plan->builds[MECHANISM_LISTED_ENVIRONMENT])
        put_text(variables, "*", "passed");
    list_each(variable, writer->profile->variables) {
        size_t length = strcspn(variable->value, "=");
        put_text(variables, pool_copy_n(writer->pool, variable->value, length),
                 variable->value[length] ? "set" : "passed");
    }
    return variables;
}

static json_t *json_tools(const struct writer *writer)
{
    json_t *tools = json_array();
    list_each(tool, writer->profile->tools)
        json_add(tools,
                 json_text(strchr(tool->value, '/') ? portable(writer, tool->value) : tool->value));
    return tools;
}

static const char *destination_text(struct pool *pool, struct destination to)
{
    return to.port ? pool_format(pool, "%s:%u", to.host, to.port) : to.host;
}

static void put_unless_empty(json_t *object, const char *key, const strings *list)
{
    if (list->count > 0)
        json_put(object, key, json_texts(list));
}

static json_t *json_requests(struct pool *pool, const rule_list *rules)
{
    json_t *list = json_array();
    list_each(rule, *rules) {
        json_t *entry = json_pack("{sb}", "allow", rule->allow);
        if (rule->on.host)
            put_text(entry, "host", destination_text(pool, rule->on));
        put_unless_empty(entry, "method", &rule->methods);
        put_unless_empty(entry, "path", &rule->paths);
        put_unless_empty(entry, "update", &rule->updates);
        put_unless_empty(entry, "delete", &rule->deletes);
        json_add(list, entry);
    }
    return list;
}

static const char *join(struct pool *pool, const strings *words, const char *separator)
{
    SCOPED(buf_free) struct buf text = {0};
    list_each(word, *words)
        buf_format(&text, "%s%s", text.length ? separator : "", *word);
    return pool_copy(pool, buf_text(&text));
}

static json_t *json_commands(const struct writer *writer)
{
    json_t *list = json_array();
    list_each(rule, writer->profile->commands)
        json_add(list, json_pack("{sb s[o]}", "allow", rule->allow, "command",
                                 json_text(join(writer->pool, &rule->words, " "))));
    return list;
}

/* A command's arguments are left out, as one may be a secret. */
static const char *source_text(const struct writer *writer, const struct source *source)
{
    struct pool *pool = writer->pool;
    switch (source->kind) {
    case SOURCE_VARIABLE:
        return pool_format(pool, "env:%s", join(pool, &source->words, ","));
    case SOURCE_FILE:
        return pool_format(pool, "file:%s", portable(writer, source->words.items[0]));
    case SOURCE_COMMAND:
        return pool_format(pool, "command:%s", path_name(source->words.items[0]));
    default:
        return "the caller's settings";
    }
}

static json_t *json_routes(const struct writer *writer)
{
    json_t *routes = json_object();
    list_each(route, writer->profile->exits.routes) {
        json_t *entry = json_object();
        put_text(entry, "upstream",
                 pool_format(writer->pool, "%s://%s%s", route->tls ? "https" : "http",
                             destination_text(writer->pool, route->upstream), route->base_path));
        put_text(entry, "from", source_text(writer, &route->from));
        put_text(entry, "header", route->header_name);
        put_text(entry, "ca_file", route->ca_file ? portable(writer, route->ca_file) : NULL);
        json_put(entry, "drop_query", json_texts(&route->dropped_parameters));
        json_put(entry, "endpoints", json_requests(writer->pool, &route->endpoints));
        json_put(routes, route->name, entry);
    }
    return routes;
}

static json_t *json_pins(const struct writer *writer)
{
    json_t *pins = json_object();
    list_each(pin, writer->profile->exits.pins)
        put_text(pins, pin->host, pin->address);
    return pins;
}

static json_t *json_tripwires(const struct writer *writer)
{
    SCOPED_JSON respond = json_respond(&writer->profile->wires, NULL);
    json_t *wires = json_object_get(respond, "wires");
    return wires ? json_incref(wires) : json_array();
}

json_t *json_configuration(const struct profile *profile, const struct survey *survey,
                           const struct plan *plan)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct writer *writer = &(struct writer){&pool, profile, survey, plan};
    json_t *configuration = json_object();
    json_put(configuration, "paths", json_paths(writer));
    json_put(configuration, "hide", json_hidden(writer));
    put_text(configuration, "rootfs",
             survey->image.path ? portable(writer, survey->image.path) : NULL);
    put_text(configuration, "user", profile->as_root ? "root" : "caller");
    json_put(configuration, "env", json_variables(writer));
    json_put(configuration, "tools", json_tools(writer));
    json_put(configuration, "no_exits", json_boolean(profile->no_exits));
    json_put(configuration, "resolve", json_pins(writer));
    json_put(configuration, "credentials", json_routes(writer));
    json_put(configuration, "requests", json_requests(&pool, &profile->exits.rules));
    json_put(configuration, "commands", json_commands(writer));
    json_put(configuration, "tripwires", json_tripwires(writer));
    return configuration;
}
