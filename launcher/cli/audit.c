/* astbox audit: whether a record is as its run left it. */
#include "launcher/cli/card.h"
#include "launcher/core/score_card.h"
#include "launcher/core/state/state.h"
#include "launcher/modules/audit/store.h"
#include "launcher/modules/audit/verify.h"
#include "launcher/report/print.h"

static int print_public_key(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    if (invocation->operands.count > 0 || option_given(invocation, OPTION_KEY) ||
        option_given(invocation, OPTION_FORMAT))
        return fail_input(err,
                          "--public-key goes alone, as in 'astbox audit --public-key >key.pem'");
    SCOPED(key_wipe) struct signing_key key = {0};
    SCOPED(buf_free) struct buf text = {0};
    if (state_prepare(invocation->host.state, err) < 0 ||
        key_obtain(invocation->host.state, &key, err) < 0)
        return -1;
    public_key_format(&text, &key.public);
    return output_text(invocation, &text);
}

/* Never the key that the record itself names: whoever rewrote it could have named their own. */
static int choose_trust(struct invocation *invocation, struct audit *audit)
{
    const char *path = option_value(invocation, OPTION_KEY);
    SCOPED(key_wipe) struct signing_key own = {0};
    if (path && public_key_read(path, &own.public, &invocation->error) < 0)
        return -1;
    if (!path && key_load(invocation->host.state, &own, &invocation->error) < 0)
        return invocation->error.code == ENOENT ? 0 : -1;
    struct public_key *trusted = pool_alloc(invocation->pool, sizeof *trusted);
    *trusted = own.public;
    audit->trusted = trusted;
    return 0;
}

static void render(struct buf *out, const json_t *report)
{
    const char *result = json_text_at(report, "result");
    const char *run = json_text_at(report, "run");
    if (*run)
        print_line(out, "%s: run %s: %s", result, run, json_text_at(report, "detail"));
    else
        print_line(out, "%s: %s", result, json_text_at(report, "detail"));
}

struct audit_job {
    struct audit audit;
    const char *path;
};

static int render_audit(struct invocation *invocation, const void *data, struct rendering *out)
{
    const struct audit_job *job = data;
    struct audit audit = job->audit;
    if (audit_file(&audit, out->input) < 0)
        return fail_input_errno(&invocation->error, "cannot read the record %s", job->path);

    SCOPED_JSON report = json_pack(
        "{si ss so so so sI}", "schema", REPORT_SCHEMA, "result", audit_result_name(audit.result),
        "detail", json_text(audit.detail), "run", json_text(audit.run[0] ? audit.run : NULL),
        "file", json_text(job->path), "lines", (json_int_t)audit.lines);
    (out->format == FORMAT_JSON ? json_render : render)(&out->text, report);
    out->is_complete = audit.result == AUDIT_SEALED;
    return 0;
}

static int perform_audit(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    if (option_given(invocation, OPTION_PUBLIC_KEY))
        return print_public_key(invocation);
    if (invocation->operands.count != 1)
        return fail_input(err, "audit needs one run or file, as in 'astbox audit last'");
    SCOPED(stored_record_close) struct stored_record record = STORED_RECORD_UNSET;
    struct audit audit = {0};
    if (choose_trust(invocation, &audit) < 0 ||
        record_find(invocation->pool, invocation->host.state, invocation->operands.items[0],
                    &record, err) < 0)
        return -1;
    audit.expected_run = record.run;
    audit.is_live = record_is_being_written(record.fd);
    const struct audit_job job = {audit, record.path};
    SCOPED_RENDERING out = output_rendering(invocation);
    out.input = record.fd;
    if (render_confined(invocation, render_audit, &job, &out) < 0 ||
        output_text(invocation, &out.text) < 0)
        return -1;
    return out.is_complete ? EXIT_YES : EXIT_NO;
}

const struct command command_audit = {
    .name = "audit",
    .perform = perform_audit,
    .groups = GROUP_FORMAT | GROUP_AUDIT,
    .operands = "RUN-or-FILE",
    .summary = "check that a run's record is sealed and unaltered",
    .details = "RUN is an id, a name or 'last'. A record is sealed when its target names L7:3.\n"
               "\n"
               "Examples:\n"
               "  astbox audit last\n"
               "  astbox audit --public-key >builder.pem\n"
               "  astbox audit --key builder.pem record.jsonl\n"
               "\n"
               "Exit status: 0 sealed; 1 unsealed, broken or unknown-key; 2 bad input.\n",
};
