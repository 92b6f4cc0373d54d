/* astbox run and astbox verify: the two commands that build a sandbox. */
#include <sched.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/path.h"
#include "launcher/backend/backends.h"
#include "launcher/cli/attach_client.h"
#include "launcher/cli/card.h"
#include "launcher/cli/launch.h"
#include "launcher/cli/messages.h"
#include "launcher/core/report.h"
#include "launcher/engine/session/session.h"
#include "launcher/modules/snapshot/snapshot.h"
#include "launcher/modules/tripwire/tripwire.h"
#include "launcher/modules/tty/tty.h"

int launch_open_report(struct invocation *invocation, struct report_file *file)
{
    const char *path = option_value(invocation, OPTION_REPORT);
    const char *workspace = option_setting(invocation, "--workspace");
    if (path && report_file_open(invocation->pool, &invocation->host, workspace ? workspace : ".",
                                 path, file, &invocation->error) < 0)
        return fail_within(&invocation->error, "--report");
    return 0;
}

static void announce(const struct context *context)
{
    const struct verdict *verdict = &context->verdict;
    const struct demand *network = &context->plan.selected[LAYER_NETWORK];
    struct notation measured = fingerprint_format(&verdict->score);
    list_each(lowered, context->plan.lowered)
        say("%s", *lowered);
    list_each(notice, context->notices)
        say("%s", *notice);
    list_each(failure, verdict->failures)
        say("%s", *failure);
    if (!verdict->met)
        say("measured %s, so the command was not started%s%s", measured.text,
            verdict->advice ? "; " : "", verdict->advice ? verdict->advice : "");
    else if (!context->is_quiet && network->by)
        say("%s (%s selects L4:%d)", measured.text, network->by, network->level);
    else if (!context->is_quiet)
        say("%s", measured.text);
}

static int prove_once(struct invocation *invocation, struct run *run)
{
    messages_queue(run_context(run)->loop);
    return run_prove(run, &invocation->error);
}

/* Trying namespaces beforehand would double the cost of a launch, so they are assumed until a
 * sandbox fails to be built. If their lack was the cause, the run starts again on another back end.
 */
static int prove(struct invocation *invocation, const struct run_options *options, struct run **run)
{
    if (prove_once(invocation, *run) == 0)
        return 0;
    const struct context *context = run_context(*run);
    if (!(context->spec.namespaces & CLONE_NEWUSER) || context->outcome.killed_by ||
        (context->phase < PHASE_PLANNED && invocation->error.kind == ERROR_INPUT))
        return -1;
    run_finish(*run);
    namespaces_try(invocation->pool, &invocation->host);
    if (!invocation->host.why_no_namespaces)
        return -1;
    *run = run_new(options);
    return prove_once(invocation, *run);
}

/* Forks the supervisor of a detachable run, and returns only in that, with its CONNECTION to this
 * process. This one stays with the terminal, and ends as `astbox attach` would. */
static int fork_supervisor(struct invocation *invocation, int *connection)
{
    struct helper supervisor;
    (void)signal(SIGCHLD, SIG_DFL); /* or the child's status could be lost */
    int side = helper_fork_in_job(&supervisor, &invocation->error);
    *connection = supervisor.channel;
    if (side == 0) /* root's sandbox runs under a uid that is derived from the supervisor's pid */
        host_inspect(invocation->pool, &invocation->host);
    if (side <= 0)
        return side;
    int status = attach_client_run(invocation, supervisor.channel, &supervisor);
    if (status < 0)
        say("%s", invocation->error.text);
    messages_finish();
    _exit(status < 0 ? EXIT_REFUSED : status);
}

int launch_prove(struct invocation *invocation, const struct report_file *report,
                 char *const *command, struct session *session, struct run **made)
{
    struct profile *profile = NULL;
    int proven = request_profile(invocation, &profile);
    if (report->dir >= 0)
        profile->report_dir = path_parent(invocation->pool, report->path);
    int client = -1;
    if (proven == 0 && !session && tty_is_detachable(profile) && attach_find_terminal() >= 0)
        proven = fork_supervisor(invocation, &client);
    const struct run_options options = {
        .pool = invocation->pool,
        .host = &invocation->host,
        .profile = profile,
        .command = command,
        .name = option_value(invocation, OPTION_NAME),
        .session = session,
        .client = client >= 0 ? &client : NULL,
        .print = say,
        .is_quiet = option_given(invocation, OPTION_QUIET),
        .is_reported = report->path != NULL,
    };
    *made = run_new(&options);
    if (proven == 0 && options.name)
        proven = label_check_name(options.name, &invocation->error);
    if (proven == 0)
        proven = prove(invocation, &options, made);
    invocation->detachable_run = client >= 0 ? *made : NULL;

    if (proven == 0)
        announce(run_context(*made));
    else if (invocation->error.code == 0) /* "there is no X" may only mean that a stat failed */
        (void)checked_result(&invocation->error);
    return proven;
}

int launch_finish(struct invocation *invocation, const struct report_file *report, struct run *run,
                  int proven)
{
    const struct context *context = run_context(run);
    for (size_t i = 0; i < context->hints.count && !context->is_quiet; i++)
        say("%s", context->hints.items[i]);
    run_finish(run);
    if (proven < 0)
        snapshot_explain(context, &invocation->error);
    if (report->path) {
        SCOPED_JSON json = report_of_run(context, proven < 0 ? &invocation->error : NULL);
        struct error err;
        if (report_file_write(report, json, &err) < 0)
            say("%s", err.text);
    }
    session_finish(run_session(run));
    return proven < 0 && !context->outcome.killed_by ? -1 : context->outcome.exit_code;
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
    if (proven == 0 && run_context(run)->verdict.met)
        run_command(run);
    return launch_finish(invocation, &report, run, proven);
}

/* The profile's own tripwires are first checked as a launch would check them. */
static int set_up_drill(struct invocation *invocation, struct profile *profile,
                        struct run_options *options, struct run **run)
{
    if (tripwire_is_configured(profile) && run_plan(run_context(*run), &invocation->error) < 0)
        return -1;
    options->command = tripwire_set_drill(invocation->pool, profile);
    options->is_drill = true;
    *run = run_new(options);
    return 0;
}

static int perform_verify(struct invocation *invocation)
{
    struct profile *profile = NULL;
    struct baseline baseline = {0};
    if (request_profile(invocation, &profile) < 0 ||
        output_load_baseline(invocation, &baseline) < 0)
        return -1;

    struct run_options options = {invocation->pool, &invocation->host, profile, .print = say,
                                  .is_reported = true};
    struct run *run = run_new(&options);
    bool drills = option_given(invocation, OPTION_DRILL);
    int proven = drills ? set_up_drill(invocation, profile, &options, &run) : 0;
    if (proven == 0)
        proven = prove(invocation, &options, &run);
    const struct context *context = run_context(run);
    if (proven == 0 && drills && context->verdict.met) {
        run_command(run);
        proven = tripwire_check_drill(context, &invocation->error);
    }
    run_finish(run);
    if (proven < 0)
        return output_refusal(invocation, report_of_run(context, &invocation->error));
    int status = output_verdict(invocation, report_of_run(context, NULL), &baseline);
    if (context->verdict.advice)
        say("the target is not met; %s", context->verdict.advice);
    return status;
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
