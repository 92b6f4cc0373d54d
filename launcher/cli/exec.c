/* astbox exec and astbox shell: one more command in a running sandbox. */
#include <stdlib.h>
#include <unistd.h>

#include "launcher/cli/cli.h"
#include "launcher/cli/exec_client.h"
#include "launcher/cli/report_file.h"
#include "launcher/core/limit_kinds.h"
#include "launcher/modules/environment/environment.h"

/* The shell is drawn on this terminal, which need not be the kind that the run was started on. */
static void ask_for_shell(struct pool *pool, struct exec_request *request)
{
    static const char *const terminal_variables[] = {"TERM", "COLORTERM"};
    strings variables = {0};
    array_each(name, terminal_variables) {
        const char *value = getenv(*name);
        if (value)
            list_add(pool, variables, pool_format(pool, "%s=%s", *name, value));
    }
    list_each(variable, request->variables)
        list_add(pool, variables, *variable);
    *request = (struct exec_request){request->dir, variables, .is_shell = true};
    const char *own = getenv("SHELL");
    if (own && own[0] == '/')
        list_add(pool, request->words, own);
    list_add(pool, request->words, "/bin/bash");
    list_add(pool, request->words, "/bin/sh");
}

static int read_options(struct invocation *invocation, struct exec_options *options)
{
    struct error *err = &invocation->error;
    *options = (struct exec_options){
        .pool = invocation->pool,
        .loop = pool_alloc(invocation->pool, sizeof(struct loop)), /* messages_finish needs it */
        .request.dir = option_value(invocation, OPTION_WORKDIR),
        .request.words = {invocation->operands.items + 1, invocation->operands.count - 1},
    };
    list_each(flag, invocation->options[OPTION_TIMEOUT]) {
        if (limit_parse(LIMIT_TIME, flag->value, flag->origin, &options->timeout_ms, err) < 0)
            return -1;
    }
    setting_list variables = {0};
    list_each(flag, invocation->options[OPTION_ENV]) {
        if (environment_add_variable(invocation->pool, &variables, *flag, err) < 0)
            return -1;
    }
    options->request.variables = environment_asked(invocation->pool, &variables, environ);
    if (options->request.words.count == 0)
        ask_for_shell(invocation->pool, &options->request);
    return 0;
}

static int run_in(struct invocation *invocation, const struct found_run *run,
                  struct exec_result *result)
{
    struct exec_options options;
    SCOPED(session_disconnect) struct session_client session = SESSION_CLIENT_UNSET;
    if (read_options(invocation, &options) < 0 ||
        session_connect(run, VERB_EXEC, &session, &invocation->error) < 0)
        return -1;
    return exec_client_run(&session, &options, result, &invocation->error);
}

static void write_report(const struct report_file *file, const char *id,
                         const struct exec_result *result, const char *message, int64_t wall_ms)
{
    SCOPED_JSON report =
        json_pack("{si s{so si ss sI so}}", "schema", REPORT_SCHEMA, "run", "id", json_text(id),
                  "exit_code", result->exit_code, "reason", result->reason, "wall_ms",
                  (json_int_t)wall_ms, "error", json_text(*message ? message : NULL));
    struct error err;
    if (report_file_write(file, report, &err) < 0)
        say("%s", err.text);
}

/* The operands are the run and the command. With no command, it is a shell. */
static int execute(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    int64_t started_ns = event_clock();
    struct found_run run = {0};
    int outcome = lookup_run(invocation->pool, invocation->host.state, COLLECTION_LIVE,
                             invocation->operands.items[0], &run, err);

    const char *path = option_value(invocation, OPTION_REPORT);
    SCOPED(report_file_close) struct report_file report = REPORT_FILE_UNSET;
    if (path && report_file_open(invocation->pool, &invocation->host,
                                 outcome == 0 ? run.label.workspace : ".", path, &report, err) < 0)
        return fail_within(err, "--report");

    struct exec_result result = {EXIT_REFUSED, "refused", ""};
    if (outcome == 0)
        outcome = run_in(invocation, &run, &result);
    const char *message = outcome < 0 ? err->text : result.message;
    if (*message && (!option_given(invocation, OPTION_QUIET) || streq(result.reason, "refused")))
        say("%s", message);
    if (path)
        write_report(&report, run.is_live ? run.label.id : NULL, &result, message,
                     (event_clock() - started_ns) / NS_PER_MS);
    return result.exit_code;
}

static int perform_exec(struct invocation *invocation)
{
    if (invocation->operands.count < 2)
        return fail_input(&invocation->error,
                          "exec needs a run and a command, as in 'astbox exec last -- make'");
    return execute(invocation);
}

static int perform_shell(struct invocation *invocation)
{
    if (invocation->operands.count != 1)
        return fail_input(&invocation->error,
                          "shell takes one run, as in 'astbox shell last'; 'astbox ps' lists them, "
                          "and 'astbox exec' takes a command");
    return execute(invocation);
}

const struct command command_exec = {
    .name = "exec",
    .perform = perform_exec,
    .groups = GROUP_EXEC,
    .runs_a_command = true,
    .operands = "RUN -- COMMAND...",
    .summary = "run a command in a running sandbox",
    .details = "Examples:\n"
               "  astbox exec last -- make test\n"
               "  astbox exec builder --workdir src --env CI=1 --timeout 5m -- ./check\n"
               "\n"
               "Exit status: the command's own, or 128+N after signal N; 125 if astbox refused or\n"
               "failed, and the command never ran; 126 not executable; 127 not found; 124 out of\n"
               "time; 137 the sandbox ended. --report tells these from the command's own.\n",
};

const struct command command_shell = {
    .name = "shell",
    .perform = perform_shell,
    .groups = GROUP_EXEC,
    .runs_a_command = true,
    .operands = "RUN",
    .summary = "open a shell in a running sandbox",
    .details =
        "It is your $SHELL if the sandbox has that, and otherwise bash or sh. It is confined\n"
        "exactly as the sandbox's own command is, and ends when that does.\n"
        "\n"
        "Example:\n"
        "  astbox shell last\n"
        "\n"
        "Exit status: as for 'astbox exec'.\n",
};
