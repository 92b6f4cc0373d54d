/* astbox why: what a run was refused, and what would allow it. */
#include "launcher/cli/why.h"
#include "common/path.h"
#include "launcher/cli/project.h"

#include "launcher/core/change_report.h"
#include "launcher/modules/blocks/store.h"
#include "launcher/report/print.h"

/* A run has blocks only once it has been refused something, so the others are looked for wherever
 * else they have left their label. The newest that answers to WORD wins. */
static int find_run(struct invocation *invocation, const char *word, struct found_run *run)
{
    struct pool *pool = invocation->pool;
    const char *state = invocation->host.state;
    bool is_found = lookup_run(pool, state, COLLECTION_BLOCKS, word, run, &invocation->error) == 0;
    for (enum collection other = 0; other < COLLECTION_COUNT; other++) {
        struct found_run newer;
        if (other != COLLECTION_BLOCKS &&
            lookup_run(pool, state, other, word, &newer, &(struct error){0}) == 0 &&
            (!is_found || newer.label.started_ns > run->label.started_ns)) {
            *run = newer;
            is_found = true;
        }
    }
    return is_found ? 0 : -1;
}

static void render_block(struct buf *out, const json_t *block)
{
    json_int_t count = json_integer_value(json_object_get(block, "count"));
    SCOPED(pool_free) struct pool pool = {0};
    print_line(out, "%-8s %s%s", json_text_at(block, "kind"), json_text_at(block, "subject"),
               count > 1 ? pool_format(&pool, " (%jd times)", (intmax_t)count) : "");
    print_line(out, "%-8s %s", "", json_text_at(block, "explanation"));
}

static void render_saved(struct buf *out, const json_t *saved)
{
    const json_t *item = NULL;
    print_end_line(out);
    print_line(out, "Saved %s.", json_text_at(saved, "path"));
    json_each(item, json_object_get(saved, "granted"))
        print_line(out, "  it adds %s", json_text_of(item));
    json_each(item, json_object_get(saved, "left_out"))
        print_line(out, "  it leaves out %s: %s", json_text_at(item, "subject"),
                   json_text_at(item, "reason"));
    if (streq(path_name(json_text_at(saved, "path")), PROJECT_PROFILE))
        print_line(out, "The command chose these names, so review them with 'astbox trust'.");
    else
        print_line(out, "The command chose these names, so read it before you use it with: %s",
                   json_text_at(saved, "options"));
}

static void render(struct buf *out, const json_t *report)
{
    const json_t *run = json_object_get(report, "run");
    const json_t *blocks = json_object_get(report, "blocks");
    bool is_live = json_is_true(json_object_get(report, "running"));
    print_line(out, "Run %s of '%s', started %s in %s, %s refused%s%s", json_text_at(run, "id"),
               json_text_at(report, "program"), json_text_at(run, "started"),
               json_text_at(run, "workspace"), is_live ? "has been" : "was",
               json_array_size(blocks) ? ":" : " nothing", json_array_size(blocks) ? "" : ".");
    const json_t *block = NULL;
    json_each(block, blocks)
        render_block(out, block);
    json_int_t unlisted = json_integer_value(json_object_get(report, "unlisted"));
    if (unlisted > 0)
        print_line(out, "and %jd more; at most %d of each kind are kept", (intmax_t)unlisted,
                   MAX_BLOCKS_OF_A_KIND);
    if (json_is_object(json_object_get(report, "saved")))
        render_saved(out, json_object_get(report, "saved"));
}

static int list_blocks(struct invocation *invocation, const char *word)
{
    struct found_run run;
    if (find_run(invocation, word, &run) < 0)
        return -1;
    bool has_blocks = run.collection == COLLECTION_BLOCKS;
    SCOPED_JSON stored = has_blocks ? blocks_load(invocation->pool, &run, &invocation->error)
                                    : json_pack("{s[] si}", "blocks", "unlisted", 0);
    if (!stored)
        return -1;
    bool saves = option_given(invocation, OPTION_SAVE_PROFILE);
    if (saves && !has_blocks)
        return fail(&invocation->error, "run %s was refused nothing, so there is nothing to save",
                    run.label.id);
    json_t *saved = saves ? why_save_profile(invocation, &run.label, stored) : json_null();
    if (!saved)
        return -1;
    const char *program = run.label.command.count ? run.label.command.items[0] : NULL;
    return output_report(invocation,
                         json_pack("{si so so sb sO sO? so}", "schema", REPORT_SCHEMA, "run",
                                   json_run_label(&run.label), "program", json_text(program),
                                   "running", run.is_live, "blocks",
                                   json_object_get(stored, "blocks"), "unlisted",
                                   json_object_get(stored, "unlisted"), "saved", saved),
                         render);
}

static int perform_why(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    strings runs = invocation->operands;
    if (option_given(invocation, OPTION_PATH) || option_given(invocation, OPTION_HOST)) {
        if (runs.count > 0 || option_given(invocation, OPTION_SAVE_PROFILE))
            return fail_input(err, "--path and --host answer for a profile, so they take no run "
                                   "and no --save-profile");
        return why_answer_from_plan(invocation);
    }
    if (option_given(invocation, OPTION_PROFILE) || option_given(invocation, OPTION_SETTING))
        return fail_input(err, "a run's profile is past changing; to ask of another, add --path "
                               "or --host");
    if (runs.count > 1)
        return fail_input(err, "why takes one run, and was given %zu", runs.count);
    return list_blocks(invocation, runs.count ? runs.items[0] : "last");
}

const struct command command_why = {
    .name = "why",
    .perform = perform_why,
    .groups = GROUP_WHY | GROUP_PROFILE | GROUP_FORMAT,
    .operands = "[RUN]",
    .summary = "list what a run was refused, and the flags that would allow it",
    .details = "RUN is an id, a name or 'last', which is the default. With --path or --host, it\n"
               "answers for the profile that the other options give, and runs nothing.\n"
               "\n"
               "Examples:\n"
               "  astbox why\n"
               "  astbox why last --save-profile sandbox.yaml\n"
               "  astbox why --path ~/datasets --host example.com --profile online\n",
};
