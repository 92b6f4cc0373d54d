#include <unistd.h>

#include "common/fd.h"
#include "launcher/cli/card.h"
#include "launcher/report/baseline.h"
#include "launcher/report/card.h"
#include "launcher/report/print.h"

/* FORMAT_COUNT for a name that is none of them. */
static enum format output_format(const struct invocation *invocation)
{
    const char *name = option_value(invocation, OPTION_FORMAT);
    enum format format = FORMAT_TEXT;
    while (name && format < FORMAT_COUNT && !streq(name, format_names[format]))
        format++;
    return format;
}

int output_check_format(struct invocation *invocation, const struct command *command)
{
    bool prints_cards = command->groups & GROUP_CARD;
    if (output_format(invocation) > (prints_cards ? FORMAT_CARD : FORMAT_JSON))
        return fail_input(&invocation->error, "--format is %s, not '%.64s'",
                          prints_cards ? "text, json, junit, markdown, html or card"
                                       : "text or json",
                          option_value(invocation, OPTION_FORMAT));
    return 0;
}

bool output_is_json(const struct invocation *invocation)
{
    return output_format(invocation) == FORMAT_JSON;
}

struct rendering output_rendering(const struct invocation *invocation)
{
    return (struct rendering){.format = output_format(invocation),
                              .has_colour = print_wants_colour(STDOUT_FILENO),
                              .input = -1};
}

int output_text(struct invocation *invocation, const struct buf *text)
{
    if (fd_write_all(STDOUT_FILENO, text->data, text->length) < 0 && errno != EPIPE)
        return fail_errno(&invocation->error, "cannot write to standard output");
    return 0;
}

int output_report(struct invocation *invocation, json_t *report,
                  void (*render)(struct buf *out, const json_t *report))
{
    SCOPED(buf_free) struct buf text = {0};
    if (!report)
        out_of_memory();
    if (output_is_json(invocation))
        json_render(&text, report);
    else
        render(&text, report);
    json_decref(report);
    return output_text(invocation, &text);
}

static int check_baseline(struct invocation *invocation, const void *data, struct rendering *out)
{
    (void)out;
    const struct saved_file *file = data;
    SCOPED_JSON earlier = NULL;
    if (report_parse(file, &earlier, &invocation->error) < 0)
        return -1;
    /* Every sandbox would pass against it. */
    if (card_is_refusal(earlier))
        return fail_input(&invocation->error, "%s is of a sandbox that was never measured",
                          file->path);
    return 0;
}

int output_load_baseline(struct invocation *invocation, struct baseline *baseline)
{
    const char *path = option_value(invocation, OPTION_BASELINE);
    struct saved_file *file = &baseline->file;
    SCOPED_RENDERING unused = {.input = -1};
    if (!path)
        return 0;
    if (saved_file_read(invocation, path, file) < 0 ||
        (baseline->is_unconfined ? check_baseline(invocation, file, &unused)
                                 : render_confined(invocation, check_baseline, file, &unused)) < 0)
        return fail_within(&invocation->error, "--baseline");
    return 0;
}

struct verdict_card {
    json_t *report;
    const struct saved_file *baseline; /* or NULL */
};

static int render_verdict(struct invocation *invocation, const void *data, struct rendering *out)
{
    const struct verdict_card *card = data;
    struct error *err = &invocation->error;
    SCOPED_JSON earlier = NULL;
    if (card->baseline && report_parse(card->baseline, &earlier, err) < 0)
        return -1;
    if (earlier)
        baseline_compare(card->report, earlier, card->baseline->path);
    out->regressions = baseline_failures(invocation->pool, card->report);
    return render_report(&out->text, card->report, out->format, out->has_colour, err);
}

static void say_each(strings texts)
{
    list_each(text, texts)
        say("%s", *text);
}

int output_verdict(struct invocation *invocation, json_t *report, const struct baseline *baseline)
{
    if (!report)
        out_of_memory();
    SCOPED_JSON owned = report;
    struct verdict_card card = {owned, baseline->file.path ? &baseline->file : NULL};
    SCOPED_RENDERING out = output_rendering(invocation);
    int rendered = card.baseline && !baseline->is_unconfined
                       ? render_confined(invocation, render_verdict, &card, &out)
                       : render_verdict(invocation, &card, &out);
    if (rendered < 0 || output_text(invocation, &out.text) < 0)
        return -1;
    /* These are from astbox's own report, so no baseline can make a missed target pass. */
    strings failures = target_failures(invocation->pool, owned);
    /* The other formats go to a file, and the job's log should still say why it failed. */
    if (out.format != FORMAT_TEXT) {
        say_each(failures);
        say_each(out.regressions);
    }
    return failures.count + out.regressions.count > 0 ? EXIT_NO : EXIT_YES;
}

int output_refusal(struct invocation *invocation, json_t *report)
{
    SCOPED_JSON owned = report;
    struct error cause = invocation->error;
    SCOPED_RENDERING out = output_rendering(invocation);
    if (cause.kind == ERROR_FAILED && out.format != FORMAT_TEXT && out.format != FORMAT_CARD &&
        render_verdict(invocation, &(struct verdict_card){owned, NULL}, &out) == 0)
        (void)output_text(invocation, &out.text);
    invocation->error = cause;
    return -1;
}
