#include "launcher/core/report.h"

#include "common/path.h"
#include "launcher/modules/egress/internal.h"

static void put_unless_empty(json_t *object, const char *key, const strings *list)
{
    if (list->count > 0)
        json_put(object, key, json_texts(list));
}

static json_t *json_rules(struct pool *pool, const rule_list *rules)
{
    json_t *list = json_array();
    list_each(rule, *rules) {
        json_t *entry = json_pack("{sb}", "allow", rule->allow);
        if (rule->on.host)
            json_put(entry, "host", json_text(destination_format(pool, rule->on)));
        put_unless_empty(entry, "method", &rule->methods);
        put_unless_empty(entry, "path", &rule->paths);
        put_unless_empty(entry, "update", &rule->updates);
        put_unless_empty(entry, "delete", &rule->deletes);
        json_add(list, entry);
    }
    return list;
}

/* A command's arguments are left out, as one may be a secret. */
static json_t *json_source(const struct context *context, const struct source *source)
{
    SCOPED(buf_free) struct buf text = {0};
    if (source->kind == SOURCE_VARIABLE) {
        list_each(name, source->words)
            buf_format(&text, "%s%s", text.length ? "," : "env:", *name);
    } else if (source->kind == SOURCE_FILE) {
        buf_format(&text, "file:%s", report_portable_path(context, source->words.items[0]));
    } else if (source->kind == SOURCE_COMMAND) {
        buf_format(&text, "command:%s", path_name(source->words.items[0]));
    } else {
        buf_add(&text, "the caller's settings");
    }
    return json_text(buf_text(&text));
}

static json_t *json_route(struct pool *pool, const struct context *context,
                          const struct route *route)
{
    json_t *entry = json_object();
    struct http_url upstream = {route->tls, route->upstream, route->base_path};
    json_put(entry, "upstream", json_text(url_format(pool, upstream, true)));
    json_put(entry, "from", json_source(context, &route->from));
    json_put(entry, "header", json_text(route->header_name));
    json_put(entry, "ca_file",
             json_text(route->ca_file ? report_portable_path(context, route->ca_file) : NULL));
    json_put(entry, "drop_query", json_texts(&route->dropped_parameters));
    json_put(entry, "endpoints", json_rules(pool, &route->endpoints));
    return entry;
}

void egress_report(const void *self, const struct context *context, const struct report *report)
{
    const struct egress *egress = self;
    SCOPED(pool_free) struct pool pool = {0};
    json_t *pins = json_object();
    json_t *routes = json_object();
    list_each(pin, egress->config.pins)
        json_put(pins, pin->host, json_text(pin->address));
    list_each(route, egress->config.routes)
        json_put(routes, route->name, json_route(&pool, context, route));
    json_put(report->configuration, "resolve", pins);
    json_put(report->configuration, "credentials", routes);
    json_put(report->configuration, "requests", json_rules(&pool, &egress->config.rules));
    if (!report->is_plan)
        json_put(report->top, "if_proxy_falls",
                 json_text(egress->is_measured ? fingerprint_format(&egress->if_proxy_falls).text
                                               : NULL));
}
