/* Prints a run's changes as they are fetched, so that memory does not grow with their number. */
#include "launcher/cli/changes.h"
#include "launcher/report/staged.h"

enum {
    FLUSH_BYTES = 64 * 1024
};

/* With one more field, "changes", which is left open. */
static void open_json(struct buf *out, const json_t *head)
{
    json_render(out, head);
    buf_resize(out, out->length - strlen("\n}\n"));
    buf_add(out, ",\n  \"changes\": [");
}

static void add_json(struct buf *out, const json_t *change, bool is_first)
{
    SCOPED(buf_free) struct buf text = {0};
    json_render(&text, change);
    buf_add(out, is_first ? "" : ",");
    for (const char *line = text.data; *line;) {
        size_t length = strcspn(line, "\n");
        buf_add(out, "\n    ");
        buf_add_n(out, line, length);
        line += length + 1;
    }
}

int output_changes(struct invocation *invocation, const struct change_report *report)
{
    bool is_json = output_is_json(invocation);
    SCOPED(buf_free) struct buf out = {0};
    SCOPED_JSON head = change_report_head(report);
    struct changes_renderer renderer = {.out = &out};
    if (is_json)
        open_json(&out, head);
    else
        render_changes_head(&renderer, head);
    for (size_t i = 0; i < report->count; i++) {
        SCOPED_JSON change = change_report_item(report, i);
        if (is_json)
            add_json(&out, change, i == 0);
        else
            render_change(&renderer, change);
        if (out.length < FLUSH_BYTES)
            continue;
        if (output_text(invocation, &out) < 0)
            return -1;
        buf_resize(&out, 0);
    }
    if (is_json)
        buf_add(&out, report->count > 0 ? "\n  ]\n}\n" : "]\n}\n");
    else
        render_changes_end(&renderer);
    return output_text(invocation, &out);
}

bool output_wants_patch(const struct invocation *invocation)
{
    return !option_given(invocation, OPTION_SUMMARY) && !output_is_json(invocation);
}
