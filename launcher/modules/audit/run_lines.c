#include "launcher/modules/audit/run_lines.h"

#include "launcher/core/report.h"
#include "launcher/core/score_card.h"
#include "launcher/modules/audit/lines.h"

enum {
    MAX_QUARANTINED_BYTES = RECORD_MAX_LINE_BYTES / 8
};

static json_t *command_of(const struct context *context)
{
    json_t *words = json_array();
    size_t used = 0;
    list_each(word, context->label.command) {
        used += strlen(*word) + 1 + sizeof *word;
        json_add(words, json_text(used > MAX_ARGUMENT_BYTES ? "..." : *word));
        if (used > MAX_ARGUMENT_BYTES)
            break;
    }
    return words;
}

/* As `astbox plan` gives it, which holds no value of a variable and no secret. */
static json_t *profile_of(const struct context *context)
{
    static const char *const left_out[] = {"schema", "layers", "workspace", "host"};
    json_t *profile = report_of_plan(context);
    array_each(key, left_out)
        (void)json_object_del(profile, *key);
    json_put(profile, "rules", json_texts(&context->plan.request_rules));
    json_put(profile, "files", json_texts(&context->profile->files));
    return profile;
}

json_t *start_line_fields(const struct context *context)
{
    return json_pack("{ss so so so si ss so so}", "run", context->label.id, "name",
                     json_text(context->label.name), "command", command_of(context), "workspace",
                     json_text(context->view.workspace), "uid", (int)context->host->uid, "astbox",
                     ASTBOX_VERSION, "host", json_host(context->host), "profile",
                     profile_of(context));
}

json_t *measured_line_fields(const struct context *context)
{
    const struct verdict *verdict = &context->verdict;
    return json_pack("{ss sb so}", "fingerprint", fingerprint_format(&verdict->score).text, "met",
                     verdict->met, "failures", json_texts(&verdict->failures));
}

/* The workload decides how many there are, and a line that is too long would cost the seal. */
static void put_quarantined(json_t *fields, const json_t *all)
{
    json_t *listed = json_array();
    size_t used = 0;
    json_t *item = NULL;
    json_each(item, all) {
        if ((used += json_dumpb(item, NULL, 0, JSON_ENSURE_ASCII)) > MAX_QUARANTINED_BYTES)
            break;
        json_add(listed, json_incref(item));
    }
    size_t unlisted = json_array_size(all) - json_array_size(listed);
    json_put(fields, "quarantined", listed);
    if (unlisted > 0)
        json_put(fields, "unlisted", json_integer((json_int_t)unlisted));
}

json_t *end_line_fields(const struct context *context)
{
    SCOPED_JSON report = report_of_run(context, NULL);
    json_t *fields = json_incref(json_object_get(report, "run"));
    (void)json_object_del(fields, "log");
    put_quarantined(fields, json_object_get(report, "quarantined"));
    return fields;
}
