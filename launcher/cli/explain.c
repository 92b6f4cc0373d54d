#include <unistd.h>

#include "launcher/cli/card.h"
#include "launcher/report/card.h"

/* A fingerprint or, if it has a path, a saved report. */
struct operand {
    struct fingerprint fingerprint;
    struct saved_file file;
};

static int read_operand(struct invocation *invocation, const char *word, struct operand *operand)
{
    if (fingerprint_parse(word, &operand->fingerprint, &invocation->error) == 0)
        return 0;
    bool is_path = streq(word, "-") || ends_with(word, ".json") || access(word, F_OK) == 0;
    return is_path ? saved_file_read(invocation, word, &operand->file) : -1;
}

static int render_operands(struct invocation *invocation, const void *data, struct rendering *out)
{
    const struct operand *operands = data;
    struct error *err = &invocation->error;
    struct fingerprint stack = fingerprint_blank();
    for (size_t i = 0; i < invocation->operands.count; i++) {
        const struct operand *operand = &operands[i];
        SCOPED_JSON card = operand->file.path ? NULL : report_of_fingerprint(&operand->fingerprint);
        if (operand->file.path && report_parse(&operand->file, &card, err) < 0)
            return -1;
        if (invocation->operands.count == 1)
            return render_report(&out->text, card, out->format, out->has_colour, err);
        struct fingerprint one = card_fingerprint(card);
        fingerprint_compose(&stack, &one);
    }
    SCOPED_JSON card = report_of_fingerprint(&stack);
    return render_report(&out->text, card, out->format, out->has_colour, err);
}

static int perform_explain(struct invocation *invocation)
{
    const strings *words = &invocation->operands;
    if (words->count == 0)
        return fail_input(
            &invocation->error,
            "explain needs a fingerprint, as in 'astbox explain L1:3/L3:3/L4:4/L5:4'");
    struct operand *operands = pool_alloc(invocation->pool, words->count * sizeof *operands);
    bool has_file = false;
    for (size_t i = 0; i < words->count; i++) {
        if (read_operand(invocation, words->items[i], &operands[i]) < 0)
            return -1;
        has_file |= operands[i].file.path != NULL;
    }
    SCOPED_RENDERING out = output_rendering(invocation);
    int rendered = has_file ? render_confined(invocation, render_operands, operands, &out)
                            : render_operands(invocation, operands, &out);
    return rendered < 0 ? -1 : output_text(invocation, &out.text);
}

const struct command command_explain = {
    .name = "explain",
    .perform = perform_explain,
    .groups = GROUP_CARD,
    .operands = "FINGERPRINT|REPORT...",
    .summary = "show which threats a fingerprint covers, and what the rest need",
    .details = "Several are stacked: each layer gets the highest of its levels. A saved report on\n"
               "its own is shown whole, so one measurement can be had in every format.\n"
               "\n"
               "Examples:\n"
               "  astbox explain L1:3/L3:3/L4:4/L5:4\n"
               "  astbox explain 4/4/4/0/2/-/2 L4:3/L6:2\n"
               "  astbox explain --format markdown report.json\n",
};
