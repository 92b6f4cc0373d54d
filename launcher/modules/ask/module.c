#include "common/quantity.h"
#include "launcher/modules/ask/state.h"

enum {
    DEFAULT_TIMEOUT_MS = 2 * 60 * 1000,
    MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000,
};

static int parse_timeout(void *self, const struct key_input *input)
{
    struct ask *ask = self;
    if (quantity_parse(QUANTITY_DURATION, input->node->text, &ask->timeout_ms, input->err) < 0)
        return fail_within(input->err, "%s", input->node->origin);
    if (ask->timeout_ms > MAX_TIMEOUT_MS)
        return fail_input(input->err, "%s: a question can wait for at most 24h",
                          input->node->origin);
    return 0;
}

static int parse_hook(void *self, const struct key_input *input)
{
    return hook_read(input, input->node, &((struct ask *)self)->hook_command);
}

static const struct key keys[] = {
    {"ask", "--ask", .help = "let a blocked connection or a held file wait for 'astbox approve'",
     .form = KEY_SWITCH, .offset = offsetof(struct ask, is_on)},
    {"approvals.timeout", "--ask-timeout", .argument = "DURATION",
     .help = "no answer in this long means no (default 2m)", .form = KEY_TEXT,
     .parse = parse_timeout},
    {"approvals.hook", .form = KEY_TREE, .parse = parse_hook},
    {.flag = "--ask-hook",
     .argument = "PROGRAM",
     .help = "put each question to this program, which prints the answer",
     .form = KEY_TEXT,
     .parse = parse_hook},
    {0},
};

static int require(void *self, struct context *context, struct error *err)
{
    if (!((struct ask *)self)->is_on)
        return 0;
    plan_select(context, LAYER_NETWORK, 2, "--ask");
    return plan_raise(context, LAYER_AUDIT, 1, "each grant is to be recorded", err);
}

static bool is_wanted(void *self, struct context *context)
{
    struct ask *ask = self;
    ask->context = context;
    return ask->is_on;
}

static int plan(void *self, struct context *context, struct error *err)
{
    struct ask *ask = self;
    list_add(context->pool, context->spec.exits,
             (struct exit){.kind = "host", .to = "any host that you approve"});
    return approvals_read(context->pool, context->host->state, context->view.workspace,
                          &ask->approvals, err);
}

static int check(void *self, struct context *context, struct error *err)
{
    const struct ask *ask = self;
    if (!spec_can_mount(&context->spec))
        return fail(err, "--ask needs a network namespace, and %s",
                    context->host->why_no_namespaces);
    if (ask->hook_command.words.count > 0 && hook_check(context, &ask->hook_command, err) < 0)
        return fail_within(err, "--ask");
    return 0;
}

static void start(void *self, struct context *context)
{
    (void)context;
    answerers_prepare(self);
}

static int grant(void *self, struct context *context, const struct grant *wanted, struct error *err)
{
    (void)context;
    if (wanted->kind != GRANT_ANSWER)
        return 0;
    return questions_answer(self, wanted->argument, err) < 0 ? -1 : 1;
}

static void release(void *self, struct context *context)
{
    struct ask *ask = self;
    (void)context;
    list_each(asked, ask->questions)
        answerer_stop(*asked);
}

static void report(const void *self, const struct context *context, const struct report *report)
{
    const struct ask *ask = self;
    (void)context;
    if (report->is_plan)
        return;
    json_t *answers = ask->is_on ? json_array() : json_null();
    list_each(note, ask->notes)
        json_add(answers,
                 json_pack("{ss so ss ss}", "kind", note->kind, "subject", json_text(note->subject),
                           "answer", answer_name(note->answer), "by", note->by));
    json_put(report->top, "answers", answers);
}

const struct module ask_module = {
    .name = "ask",
    .size = sizeof(struct ask),
    .initial = &(const struct ask){.timeout_ms = DEFAULT_TIMEOUT_MS},
    .keys = keys,
    .require = require,
    .select = is_wanted,
    .plan = plan,
    .check = check,
    .start = start,
    .grant = grant,
    .release = release,
    .report = report,
};
