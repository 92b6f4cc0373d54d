#include "launcher/report/sections.h"

#include "common/text.h"

void render_heading(struct printer printer, enum ink ink, const char *heading)
{
    buf_add_char(printer.out, '\n');
    print_inked(printer, ink, "%s", heading);
    print_end_line(printer.out);
}

void render_list(struct printer printer, enum ink ink, const char *heading, const json_t *texts)
{
    if (json_array_size(texts) > 0)
        render_heading(printer, ink, heading);
    const json_t *text = NULL;
    json_each(text, texts)
        print_line(printer.out, "  %s", json_text_of(text));
}

static void render_workspace(struct buf *out, const json_t *report)
{
    const json_t *workspace = json_object_get(report, "workspace");
    const json_t *search = json_object_get(workspace, "search");
    json_int_t entries = json_integer_value(json_object_get(search, "entries"));
    if (entries == 0)
        return;
    print_line(out, "Workspace    %s", json_text_at(workspace, "path"));
    print_line(out, "Secrets      %zu masked; searched %s%lld entries, to a depth of %lld",
               json_array_size(json_object_get(workspace, "masked")),
               json_is_true(json_object_get(search, "complete")) ? "all " : "only ", entries,
               json_integer_value(json_object_get(search, "depth")));
}

uint64_t limit_in_report(const json_t *report, enum limit limit)
{
    const struct limit_kind *kind = &limit_kinds[limit];
    double value =
        json_number_value(json_object_get(json_object_get(report, "limits"), kind->field));
    value = limit == LIMIT_CPUS ? value * 1000 + 0.5 : value;
    return value < (double)kind->least || value > (double)kind->most + 1 ? 0 : (uint64_t)value;
}

static void render_limits(struct buf *out, const json_t *report)
{
    const json_t *limits = json_object_get(report, "limits");
    if (!json_is_object(limits))
        return;
    const char *before = "Limits       ";
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
        const struct limit_kind *kind = &limit_kinds[limit];
        uint64_t value = limit_in_report(report, limit);
        if (value == 0)
            continue;
        buf_format(out, "%s%s %s", before, kind->key, quantity_format(kind->quantity, value).text);
        before = ", ";
    }
    if (*json_text_at(limits, "cgroup")) {
        buf_add(out, "; cgroup ");
        text_escape(out, json_text_at(limits, "cgroup"));
    }
    const json_t *notes = json_object_get(limits, "notes");
    for (size_t i = 0; json_is_string(json_array_get(notes, i)); i++) {
        buf_add(out, "\n             ");
        text_escape(out, json_string_value(json_array_get(notes, i)));
    }
    buf_add_char(out, '\n');
}

static void add_time(struct buf *text, const json_t *trip, const char *key, const char *what)
{
    const json_t *value = json_object_get(trip, key);
    if (json_is_number(value))
        buf_format(text, "; %.2f ms to %s", json_number_value(value), what);
}

static void render_entries(struct buf *out, const char *heading, const json_t *entries)
{
    const json_t *entry = NULL;
    json_each(entry, entries) {
        json_int_t count = json_integer_value(json_object_get(entry, "count"));
        SCOPED(buf_free) struct buf text = {0};
        buf_format(&text, "%-12s %s", heading, json_text_at(entry, "when"));
        if (count > 1)
            buf_format(&text, " %lld times", count);
        buf_format(&text, ": %s", json_text_at(entry, "do"));
        if (*json_text_at(entry, "hook"))
            buf_format(&text, ", and run %s", json_text_at(entry, "hook"));
        add_time(&text, entry, "containment_ms", "containment");
        add_time(&text, entry, "hook_ms", "the hook");
        print_line(out, "%s", text.data);
    }
}

void render_settings(struct buf *out, const json_t *report)
{
    render_workspace(out, report);
    render_limits(out, report);
    const json_t *respond = json_object_get(report, "respond");
    render_entries(out, "Tripwire", json_object_get(respond, "wires"));
    render_entries(out, "Tripped", json_object_get(respond, "trips"));
}
