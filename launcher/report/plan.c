/* A plan, for a terminal. */
#include "launcher/core/report.h"
#include "launcher/report/card.h"
#include "launcher/report/sections.h"
#include "launcher/report/text.h"

static void render_row(struct buf *out, const char *label, const json_t *list, const char *if_none)
{
    SCOPED(buf_free) struct buf text = {0};
    const json_t *item = NULL;
    json_each(item, list)
        buf_format(&text, "%s%s", text.length ? ", " : "", json_text_of(item));
    print_line(out, "%-12s %s", label, text.length ? text.data : if_none);
}

/* Where the kept home is mounted, or NULL. */
static const char *kept_home_of(const json_t *plan)
{
    const json_t *item = NULL;
    json_each(item, json_object_get(plan, "paths")) {
        if (starts_with(json_text_at(item, "why"), KEPT_HOME_WHY))
            return json_text_at(item, "path");
    }
    return NULL;
}

/* A kept home has the path of the user's, which stays out of reach. */
static void render_writable(struct buf *out, const json_t *plan, const json_t *writable)
{
    const char *home = kept_home_of(plan);
    SCOPED_JSON others = json_array();
    const json_t *item = NULL;
    json_each(item, writable) {
        if (!home || !streq(json_text_of(item), home))
            json_add(others, json_text(json_text_of(item)));
    }
    render_row(out, "Writable", others, "nothing of the host's");
    if (home)
        print_line(out, "Home         the kept home '%s', in place of yours",
                   json_text_at(plan, "home"));
}

static void render_summary(struct buf *out, const json_t *plan)
{
    const json_t *summary = json_object_get(plan, "summary");
    render_writable(out, plan, json_object_get(summary, "writable"));
    render_row(out, "Visible", json_object_get(summary, "visible"), "no more than that");
    render_row(out, "Reachable", json_object_get(summary, "reachable"), "nothing outside");
    const json_t *device = NULL;
    json_each(device, json_object_get(plan, "devices"))
        print_line(out, "Device       %s, which opens %s", json_text_at(device, "path"),
                   json_text_at(device, "opens"));
}

static void render_planned_layer(struct buf *out, const json_t *plan, enum layer index)
{
    const json_t *layer = card_layer(plan, index);
    print_line(out, "%s:%c %s: %s", layer_id(index), *level_text(json_level_at(layer, "level")),
               layer_name(index), json_text_at(layer, "why"));
    const json_t *mechanism = NULL;
    json_each(mechanism, json_object_get(layer, "mechanisms"))
        print_line(out, "  %-23s %s", json_text_at(mechanism, "name"),
                   json_text_at(mechanism, "purpose"));
}

void render_plan(struct buf *out, const json_t *plan)
{
    const char *builds = json_text_at(plan, "builds");
    print_line(out, "Target       %s", json_text_at(plan, "target"));
    print_line(out, "Builds       %s", *builds ? builds : "nothing");
    render_summary(out, plan);
    SCOPED(pool_free) struct pool pool = {0};
    const json_t *item = NULL;
    json_each(item, json_object_get(plan, "exits"))
        print_line(out, "Exit         %s", exit_describe(&pool, item));
    render_settings(out, plan);
    buf_add_char(out, '\n');
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        render_planned_layer(out, plan, layer);

    const json_t *paths = json_object_get(plan, "paths");
    buf_add(out, json_array_size(paths) ? "\nPaths\n" : "\nPaths\n  as on the host\n");
    json_each(item, paths) {
        const char *access = json_text_at(item, "access");
        if (!streq(access, "link") && !streq(access, "device"))
            print_line(out, "  %-8s %-40s %s", access, json_text_at(item, "path"),
                       streq(access, json_text_at(item, "why")) ? "" : json_text_at(item, "why"));
    }
    SCOPED(buf_free) struct buf names = {0};
    json_each(item, json_object_get(plan, "environment"))
        buf_format(&names, " %s", json_string_value(item));
    buf_add(out, "\nVariables\n");
    print_line(out, " %s", buf_text(&names));
    render_list((struct printer){.out = out}, INK_PLAIN, "Warnings",
                json_object_get(plan, "warnings"));
    buf_add(out, "\nThis is a plan, not a score: 'astbox verify' builds it and measures it.\n");
}
