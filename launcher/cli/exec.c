/* astbox exec: one more command in a sandbox that `astbox start` made. */
#include <unistd.h>

#include "launcher/cli/cli.h"
#include "launcher/features/lasting/client.h"
#include "launcher/report/file.h"

static int read_timeout(struct invocation *invocation, uint64_t *timeout_ms)
{
    struct limits limits = {0};
    list_each(flag, invocation->options[OPTION_TIMEOUT]) {
        if (limits_set(&limits, LIMIT_TIME, flag->value, flag->origin, &invocation->error) < 0)
            return -1;
    }
    *timeout_ms = limits.values[LIMIT_TIME];
    return 0;
}

static int read_parcel(struct invocation *invocation, struct parcel *parcel)
{
    struct profile asked = profile_empty();
    list_each(variable, invocation->options[OPTION_ENV]) {
        if (profile_add_variable(invocation->pool, &asked, *variable, &invocation->error) < 0)
            return -1;
    }
    *parcel = (struct parcel){
        .folder = option_value(invocation, OPTION_WORKDIR),
        .variables = plan_asked_variables(invocation->pool, &asked, environ),
        .words = {invocation->operands.items + 1, invocation->operands.count - 1},
    };
    return 0;
}

static int run_in(struct invocation *invocation, const struct found_run *run, struct fate *fate)
{
    struct parcel parcel;
    uint64_t timeout_ms = 0;
    SCOPED(visit_close) struct visit visit = VISIT_UNSET;
    if (read_timeout(invocation, &timeout_ms) < 0 || read_parcel(invocation, &parcel) < 0 ||
        visit_open(run, VERB_EXEC, &visit, &invocation->error) < 0)
        return -1;
    return client_run(invocation->pool, &visit, &parcel, timeout_ms, fate, &invocation->error);
}

static void write_report(const struct report_file *file, const char *id, const struct fate *fate,
                         const char *complaint, int64_t wall_ms)
{
    SCOPED_JSON report =
        json_pack("{si s{so si ss sI so}}", "schema", REPORT_SCHEMA, "run", "id", json_text(id),
                  "exit_code", fate->exit_code, "reason", fate->reason, "wall_ms",
                  (json_int_t)wall_ms, "error", json_text(*complaint ? complaint : NULL));
    struct error err;
    if (report_file_write(file, report, &err) < 0)
        say("%s", err.text);
}

static int perform_exec(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    if (invocation->operands.count < 2)
        return fail_input(err, "exec needs a run and a command, as in 'astbox exec last -- make'");
    int64_t started_ns = event_clock();
    struct found_run run = {0};
    int result = lookup_run(invocation->pool, invocation->host.state, SHELF_LIVE,
                            invocation->operands.items[0], &run, err);

    const char *path = option_value(invocation, OPTION_REPORT);
    SCOPED(report_file_close) struct report_file report = REPORT_FILE_UNSET;
    if (path && report_file_open(invocation->pool, &invocation->host,
                                 result == 0 ? run.label.workspace : ".", path, &report, err) < 0)
        return fail_within(err, "--report");

    struct fate fate = {EXIT_REFUSED, "refused", ""};
    if (result == 0)
        result = run_in(invocation, &run, &fate);
    const char *complaint = result < 0 ? err->text : fate.complaint;
    if (*complaint && (!option_given(invocation, OPTION_QUIET) || streq(fate.reason, "refused")))
        say("%s", complaint);
    if (path)
        write_report(&report, run.is_live ? run.label.id : NULL, &fate, complaint,
                     (event_clock() - started_ns) / 1000000);
    return fate.exit_code;
}

const struct command command_exec = {
    .name = "exec",
    .perform = perform_exec,
    .groups = GROUP_EXEC,
    .runs_a_command = true,
    .operands = "RUN -- COMMAND...",
    .summary = "run a command in a sandbox that 'astbox start' made",
    .details = "Examples:\n"
               "  astbox exec last -- make test\n"
               "  astbox exec builder --workdir src --env CI=1 --timeout 5m -- ./check\n"
               "\n"
               "Exit status: the command's own, or 128+N after signal N; 125 if astbox refused or\n"
               "failed, and the command never ran; 126 not executable; 127 not found; 124 out of\n"
               "time; 137 the sandbox ended. --report tells these from the command's own.\n",
};
