/* astbox run and astbox verify: the two commands that build a sandbox. */
#include "common/look.h"
#include "common/path.h"
#include "launcher/cli/card.h"
#include "launcher/cli/launch.h"
#include "launcher/features/respond/drill.h"
#include "launcher/features/snapshot/session.h"
#include "launcher/report/configuration.h"

int launch_open_report(struct invocation *invocation, struct report_file *file)
{
    const char *path = option_value(invocation, OPTION_REPORT);
    const char *workspace = option_value(invocation, OPTION_WORKSPACE);
    if (path && report_file_open(invocation->pool, &invocation->host, workspace ? workspace : ".",
                                 path, file, &invocation->error) < 0)
        return fail_within(&invocation->error, "--report");
    return 0;
}

static void write_report(const struct report_file *file, const struct run *run,
                         const struct error *failure)
{
    SCOPED_JSON report = report_of_run(run, failure);
    struct error err;
    if (report_file_write(file, report, &err) < 0)
        say("%s", err.text);
}

static void announce(const struct invocation *invocation, const struct run *run)
{
    struct notation measured = fingerprint_format(&run->verdict.score);
    list_each(lowered, run->plan.lowered)
        say("%s", *lowered);
    list_each(note, run->profile->exits.notes)
        say("%s", *note);
    list_each(failure, run->verdict.failures)
        say("%s", *failure);
    if (run->verdict.met && option_given(invocation, OPTION_QUIET))
        return;
    if (run->verdict.met && run->survey.notice)
        say("%s", run->survey.notice);
    if (!run->verdict.met)
        say("measured %s, so the command was not started", measured.text);
    else if (run->plan.lowered_for_hosts)
        say("%s (%s selects L4:3)", measured.text, run->plan.lowered_for_hosts);
    else
        say("%s", measured.text);
}

/* Namespaces are taken for granted until a sandbox fails to be built. If that turns out to be why,
 * the target is planned again for the host as it is, and is then either met or refused. */
static int prove(struct invocation *invocation, struct run *run)
{
    if (run_prove(run, &invocation->error) == 0)
        return 0;
    /* In a pid namespace that is only half entered, the scanner is the first to fail. */
    bool has_tried = run->planned ||
                     (run->survey.scan.roots.count > 0 && invocation->error.kind == ERROR_FAILED);
    if (!has_tried || run->control.ender || !run->plan.builds[MECHANISM_USER_NAMESPACE])
        return -1;
    run_finish(run);
    host_try_namespaces(invocation->pool, &invocation->host);
    if (!invocation->host.why_no_namespaces)
        return -1;
    struct run *again = run_new(run->pool, run->host, run->profile);
    again->command = run->command;
    again->lasting = run->lasting;
    again->name = run->name;
    again->is_reported = run->is_reported;
    *run = *again;
    return run_prove(run, &invocation->error);
}

int launch_prove(struct invocation *invocation, const struct report_file *report,
                 char *const *command, struct lasting *lasting, struct run **made)
{
    struct profile *profile = pool_alloc(invocation->pool, sizeof *profile);
    struct run *run = *made = run_new(invocation->pool, &invocation->host, profile);
    run->command = command;
    run->lasting = lasting;
    run->is_reported = report->path != NULL;
    run->name = option_value(invocation, OPTION_NAME);
    int proven = request_profile(invocation, profile);
    if (proven == 0 && run->name)
        proven = label_check_name(run->name, &invocation->error);
    if (proven == 0 && report->folder >= 0)
        profile->report_folder = path_parent(invocation->pool, report->path);
    if (proven == 0)
        proven = prove(invocation, run);
    if (proven == 0)
        announce(invocation, run);
    else if (invocation->error.code == 0) /* "There is no …" may only mean that a look failed. */
        (void)look_check(&invocation->error);
    return proven;
}

int launch_finish(struct invocation *invocation, const struct report_file *report, struct run *run,
                  int proven)
{
    for (size_t i = 0; i < run->openings.hints.count && !option_given(invocation, OPTION_QUIET);
         i++)
        say("%s", run->openings.hints.items[i]);
    run_finish(run);
    if (proven < 0)
        session_explain(run->profile->session, &invocation->error);
    if (!option_given(invocation, OPTION_QUIET))
        staging_announce(&run->staging);
    if (report->path)
        write_report(report, run, proven < 0 ? &invocation->error : NULL);
    return proven < 0 && !run->control.ender ? -1 : run->exit_code;
}

static int perform_run(struct invocation *invocation)
{
    if (invocation->operands.count == 0)
        return fail_input(&invocation->error, "run needs a command, as in 'astbox run -- make'");
    SCOPED(report_file_close) struct report_file report = REPORT_FILE_UNSET;
    if (launch_open_report(invocation, &report) < 0)
        return -1;
    struct run *run = NULL;
    int proven =
        launch_prove(invocation, &report, (char *const *)invocation->operands.items, NULL, &run);
    if (proven == 0 && run->verdict.met)
        run_command(run);
    return launch_finish(invocation, &report, run, proven);
}

static int perform_verify(struct invocation *invocation)
{
    struct profile *profile = pool_alloc(invocation->pool, sizeof *profile);
    SCOPED_JSON baseline = NULL;
    if (request_profile(invocation, profile) < 0 || output_load_baseline(invocation, &baseline) < 0)
        return -1;
    struct run *run = run_new(invocation->pool, &invocation->host, profile);
    run->is_reported = true;
    struct profile asked = *profile;
    bool drills = option_given(invocation, OPTION_DRILL);
    int proven = drills ? drill_prepare(run, profile, &invocation->error) : 0;
    if (proven == 0)
        proven = prove(invocation, run);
    if (proven == 0 && drills && run->verdict.met)
        proven = drill_perform(run, &invocation->error);
    run_finish(run);
    if (proven < 0)
        return output_refusal(invocation, report_of_run(run, &invocation->error));
    json_t *report = report_of_run(run, NULL);
    if (drills) /* it put a tripwire of its own in place of the profile's */
        json_put(report, "configuration", json_configuration(&asked, &run->survey, &run->plan));
    return output_verdict(invocation, report, baseline);
}

const struct command command_run = {
    .name = "run",
    .perform = perform_run,
    .groups = GROUP_PROFILE | GROUP_RUN,
    .runs_a_command = true,
    .operands = "-- COMMAND...",
    .summary = "build a sandbox, prove it, then run a command in it",
    .details = "Examples:\n"
               "  astbox run -- make test\n"
               "  astbox run --target L1:3/L3:3/L4:4/L5:4 -- sh -c 'make && git commit -am built'\n"
               "  astbox run --credential anthropic --allow example.com -- my-agent\n"
               "  astbox run --read ~/datasets --hide secrets --report r.json -- python3 eval.py\n"
               "\n"
               "Exit status: the command's own, or 128+N after signal N; 125 if astbox refused or\n"
               "failed, and the command never ran; 126 not executable; 127 not found; 124 out of\n"
               "time; 137 killed by a limit, a tripwire or the operator.\n",
};

const struct command command_verify = {
    .name = "verify",
    .perform = perform_verify,
    .groups = GROUP_PROFILE | GROUP_CARD | GROUP_BASELINE | GROUP_DRILL,
    .summary = "build a sandbox, prove it, and print its score card",
    .details = "Examples:\n"
               "  astbox verify\n"
               "  astbox verify --profile ./sandbox.yaml --format json\n"
               "  astbox verify --baseline main.json --format junit >astbox.xml\n"
               "\n"
               "Exit status: 0 the target is met; 1 it is not, cannot be built, or is wider than\n"
               "the baseline; 2 bad input.\n",
};
