#include "common/text.h"
#include "launcher/cli/cli.h"
#include "launcher/core/library.h"
#include "launcher/engine/modules.h"
#include "launcher/report/print.h"

/* A profile that is broken is listed with its error, so that one cannot hide the others. */
static json_t *describe(struct invocation *invocation, const char *name, bool with_text)
{
    struct pool *pool = invocation->pool;
    struct profile_source source = {0};
    struct profile *profile = profile_new(pool, modules);
    struct node document = {0};
    struct error *err = &invocation->error;
    bool sound =
        library_find(pool, &invocation->host, name, &source, err) == 0 &&
        document_parse(pool, source.name, source.text, source.length, &document, err) == 0 &&
        library_load(pool, &invocation->host, name, profile, err) == 0;
    const struct node *description = sound ? node_find(&document, "description") : NULL;
    struct fingerprint target = profile_target(profile);

    json_t *entry = json_object();
    json_put(entry, "name", json_text(name));
    json_put(entry, "target", json_text(fingerprint_format_target(&target).text));
    json_put(entry, "description", json_text(description ? description->text : ""));
    json_put(entry, "file", json_text(source.path));
    json_put(entry, "error", json_text(sound ? NULL : err->text));
    if (with_text)
        json_put(entry, "text", json_text(source.text));
    return entry;
}

static void render_list(struct buf *out, const json_t *list)
{
    const json_t *entry = NULL;
    int width = 0;
    json_each(entry, list) {
        int length = (int)strlen(json_text_at(entry, "name"));
        width = length > width ? length : width;
    }
    json_each(entry, list) {
        const char *error = json_text_at(entry, "error");
        print_line(out, "%-*s  %-26s %s", width, json_text_at(entry, "name"),
                   *error ? "(broken)" : json_text_at(entry, "target"),
                   *error ? error : json_text_at(entry, "description"));
    }
}

static void render_one(struct buf *out, const json_t *entry)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (const char *rest = json_text_at(entry, "text"); *rest;) {
        size_t length = strcspn(rest, "\r\n");
        text_escape(out, pool_copy_n(&pool, rest, length));
        buf_add_char(out, '\n');
        rest += length + (starts_with(rest + length, "\r\n") ? 2 : rest[length] != '\0');
    }
}

static int perform_profiles(struct invocation *invocation)
{
    if (invocation->operands.count > 1)
        return fail_input(&invocation->error, "profiles takes at most one name");
    if (invocation->operands.count == 1) {
        SCOPED_JSON entry = describe(invocation, invocation->operands.items[0], true);
        if (*json_text_at(entry, "error"))
            return -1;
        return output_report(invocation, json_incref(entry), render_one);
    }
    json_t *list = json_array();
    strings names = library_names(invocation->pool, &invocation->host);
    list_each(name, names)
        json_add(list, describe(invocation, *name, false));
    return output_report(invocation, list, render_list);
}

const struct command command_profiles = {
    .name = "profiles",
    .perform = perform_profiles,
    .groups = GROUP_FORMAT,
    .operands = "[NAME]",
    .summary = "list the profiles, or print one",
    .details = "A name is looked up in ~/.config/astbox/profiles, then /etc/astbox/profiles, then\n"
               "among the built-in ones.\n"
               "\n"
               "Examples:\n"
               "  astbox profiles\n"
               "  astbox profiles default > sandbox.yaml\n",
};
