#include "launcher/report/timeline.h"

#include "common/text.h"
#include "launcher/core/json.h"
#include "launcher/report/print.h"

enum {
    MAX_SUBJECTS_SHOWN = 5
};

static intmax_t number_at(const json_t *entry, const char *key)
{
    return json_integer_value(json_object_get(entry, key));
}

static void add_words(struct buf *out, const json_t *words, size_t first)
{
    for (size_t i = first; json_is_string(json_array_get(words, i)); i++) {
        buf_add_char(out, ' ');
        text_quote(out, json_string_value(json_array_get(words, i)));
    }
}

static void add_remark(struct buf *out, const char *remark)
{
    if (*remark)
        buf_format(out, "  (%s)", remark);
}

static void describe_start(struct buf *out, const json_t *entry)
{
    buf_format(out, "run %s", json_text_at(entry, "run"));
    if (*json_text_at(entry, "name"))
        buf_format(out, " (%s)", json_text_at(entry, "name"));
    buf_format(out, " in %s:", json_text_at(entry, "workspace"));
    add_words(out, json_object_get(entry, "command"), 0);
}

static void describe_measured(struct buf *out, const json_t *entry)
{
    buf_add(out, json_text_at(entry, "fingerprint"));
    add_remark(out, json_is_true(json_object_get(entry, "met")) ? "" : "the target is not met");
}

static void describe_exec(struct buf *out, const json_t *entry)
{
    const char *program = json_text_at(entry, "subject");
    const json_t *arguments = json_object_get(entry, "arguments");
    const char *called = json_string_value(json_array_get(arguments, 0));
    buf_format(out, "[%jd] ", number_at(entry, "pid"));
    text_quote(out, program);
    add_words(out, arguments, 1);
    if (called && !streq(called, program) && !streq(basename(called), basename(program))) {
        buf_add(out, "  (as ");
        text_quote(out, called);
        buf_add(out, ")");
    }
    add_remark(out, json_is_true(json_object_get(entry, "cut")) ? "and more arguments" : "");
    add_remark(out, json_text_at(entry, "reason"));
}

static void describe_flood(struct buf *out, const json_t *entry)
{
    const json_t *subjects = json_object_get(entry, "subjects");

    buf_format(out, "%jd more of '%s', only counted", number_at(entry, "count"),
               json_text_at(entry, "of"));
    for (size_t i = 0; i < json_array_size(subjects) && i < MAX_SUBJECTS_SHOWN; i++) {
        const json_t *subject = json_array_get(subjects, i);
        buf_format(out, "%s %jd of ", i ? "," : ":", number_at(subject, "count"));
        text_quote(out, json_text_at(subject, "subject"));
    }
    buf_add(out, json_array_size(subjects) > MAX_SUBJECTS_SHOWN ? ", ..." : "");
}

static void describe_end(struct buf *out, const json_t *entry)
{
    buf_format(out, "status %jd after %.3f s", number_at(entry, "exit_code"),
               (double)number_at(entry, "wall_ms") / 1000);
    add_remark(out, json_text_at(entry, "reason"));
}

static void describe_seal(struct buf *out, const json_t *entry)
{
    buf_format(out, "by the key %.16s...; 'astbox audit' checks it", json_text_at(entry, "key"));
}

static void describe_other(struct buf *out, const json_t *entry)
{
    if (number_at(entry, "pid"))
        buf_format(out, "[%jd] ", number_at(entry, "pid"));
    buf_add(out, json_text_at(entry, "subject"));
    add_remark(out, json_text_at(entry, "reason"));
}

void timeline_add(struct buf *out, const json_t *entry)
{
    static const struct {
        const char *name;
        void (*describe)(struct buf *out, const json_t *entry);
    } kinds[] = {
        {"start", describe_start}, {"measured", describe_measured}, {"exec", describe_exec},
        {"flood", describe_flood}, {"end", describe_end},           {"seal", describe_seal},
    };
    const char *name = json_text_at(entry, "event");
    if (streq(name, "probe"))
        return;
    void (*describe)(struct buf *, const json_t *) = describe_other;
    array_each(kind, kinds) {
        if (streq(kind->name, name))
            describe = kind->describe;
    }
    /* astbox's own words come before any text of the workload's, which could imitate them. */
    SCOPED(buf_free) struct buf text = {0};
    buf_format(&text, "%.23sZ  %-10s %-6s ", json_text_at(entry, "time"), name,
               json_is_true(json_object_get(entry, "denied")) ? "DENIED" : "");
    describe(&text, entry);
    text_escape(out, text.data);
    buf_add_char(out, '\n');
}
