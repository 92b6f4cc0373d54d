/* astbox start and astbox stop: the two ends of a sandbox that takes many commands. */
#include "launcher/engine/session/session.h"

#include <limits.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/process.h"
#include "common/quantity.h"
#include "launcher/cli/daemon.h"
#include "launcher/cli/launch.h"
#include "launcher/core/report.h"
#include "launcher/engine/session/client.h"

struct run_id {
    char text[64];
};

static int open_owner(struct invocation *invocation, int *owner)
{
    struct error *err = &invocation->error;
    const char *text = option_value(invocation, OPTION_OWNER);
    uint64_t id = 0;
    if (!text)
        return 0;
    if (quantity_parse(QUANTITY_WHOLE, text, &id, err) < 0 || id == 0 || id > INT_MAX)
        return fail_input(err, "--owner: '%.64s' is not a process id", text);
    *owner = process_open_handle((int)id);
    if (*owner < 0)
        return fail_input_errno(err, "--owner: cannot watch process %s", text);
    if (fd_wait(*owner, POLLIN, 0))
        return fail_input(err, "--owner: process %s has ended", text);
    return 0;
}

/* Neither of two sandboxes with one name could be reached by it. */
static int check_name_is_free(struct invocation *invocation)
{
    const char *name = option_value(invocation, OPTION_NAME);
    found_runs runs = {0};
    if (name)
        runs = lookup_all(invocation->pool, invocation->host.state, COLLECTION_LIVE);
    list_each(run, runs) {
        if (run->label.name && streq(run->label.name, name))
            return fail_input(&invocation->error, "--name: run %s is called '%s' already",
                              run->label.id, name);
    }
    return 0;
}

/* A file is written again at the end. A stream is closed, as its reader waits for that. */
static int write_first_report(struct report_file *file, const struct context *context,
                              struct error *err)
{
    if (!file->path)
        return 0;
    SCOPED_JSON report = report_of_run(context, NULL);
    json_t *outcome = json_object_get(report, "run");
    json_put(outcome, "reason", json_text("running"));
    json_put(outcome, "exit_code", json_null());
    int result = report_file_write(file, report, err);
    if (file->stream >= 0) {
        report_file_close(file);
        file->path = NULL;
    }
    return result;
}

/* A sandbox whose id nobody has seen would be forgotten, so it does not start. */
static int tell_caller(const struct context *context, struct daemon *daemon, struct error *err)
{
    struct run_id id = {""};
    (void)snprintf(id.text, sizeof id.text, "%s", context->label.id);
    daemon_close_inherited(daemon);
    if (channel_send(daemon->process.channel, &id, sizeof id) < 0 ||
        channel_receive(daemon->process.channel, &(char){0}, 1) < 0)
        return fail_errno(err, "the sandbox was ended, as its id could not be given to the caller");
    fd_close(&daemon->process.channel);
    return 0;
}

static int supervise(struct invocation *invocation, struct daemon *daemon, int owner)
{
    static const char *const no_command[] = {"(started)", NULL};
    struct error *err = &invocation->error;
    SCOPED(report_file_close) struct report_file report = REPORT_FILE_UNSET;
    if (launch_open_report(invocation, &report) < 0 || daemon_detach_streams(daemon, err) < 0)
        return -1;
    struct session *session = session_new(invocation->pool, owner, daemon->messages);
    struct run *run = NULL;
    int proven = launch_prove(invocation, &report, (char *const *)no_command, session, &run);
    struct context *context = run_context(run);
    if (proven == 0 && context->verdict.met &&
        (session_open(session, context, err) < 0 || write_first_report(&report, context, err) < 0 ||
         tell_caller(context, daemon, err) < 0))
        proven = -1;
    if (proven == 0 && context->verdict.met) {
        run_command(run);
        session_conclude(session);
    }
    return launch_finish(invocation, &report, run, proven);
}

static int await_supervisor(struct invocation *invocation, struct daemon *daemon)
{
    struct run_id id;
    bool is_ready = channel_receive(daemon->process.channel, &id, sizeof id) == 0;
    int code = errno;
    int status = is_ready ? 0 : helper_wait(&daemon->process);
    errno = code;
    if (!is_ready && errno != EPIPE)
        return fail_errno(&invocation->error, "cannot read the reply of the sandbox's supervisor");
    daemon_show_messages(daemon->messages, 0);
    if (WIFSIGNALED(status))
        return fail(&invocation->error, "the sandbox's supervisor was ended by signal %d",
                    WTERMSIG(status));
    if (!is_ready)
        return EXIT_REFUSED;
    SCOPED(buf_free) struct buf line = {0};
    buf_format(&line, "%s\n", id.text);
    if (output_text(invocation, &line) < 0)
        return -1;
    return channel_send(daemon->process.channel, "", 1) < 0
               ? fail_errno(&invocation->error, "cannot reach the sandbox's supervisor")
               : EXIT_YES;
}

static int perform_start(struct invocation *invocation)
{
    SCOPED_FD owner = -1;
    struct daemon daemon;
    if (open_owner(invocation, &owner) < 0 || check_name_is_free(invocation) < 0)
        return -1;
    int side = daemon_fork(invocation->pool, &daemon, &invocation->error);
    if (side != 0)
        return side < 0 ? -1 : await_supervisor(invocation, &daemon);
    /* Root's sandbox runs under a uid derived from the process id, so that has to be this process's
     * and not its parent's, which is about to be free for reuse. */
    host_inspect(invocation->pool, &invocation->host);
    return supervise(invocation, &daemon, fd_take(&owner));
}

static int perform_stop(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    if (invocation->operands.count != 1)
        return fail_input(err, "stop takes one run; 'astbox ps' lists them");
    struct found_run run;
    SCOPED(session_disconnect) struct session_client client = SESSION_CLIENT_UNSET;
    if (lookup_run(invocation->pool, invocation->host.state, COLLECTION_LIVE,
                   invocation->operands.items[0], &run, err) < 0)
        return -1;
    if (session_connect(&run, VERB_STOP, &client, err) < 0) {
        if (!client.is_too_late)
            return -1;
        session_await_end(&run);
        return EXIT_YES;
    }
    struct exec_result result;
    int received = session_receive(&client, &result, sizeof result);
    (void)session_receive(&client, &result, sizeof result); /* until it has gone */
    daemon_show_messages(client.messages, client.hello.shown_bytes);
    return received < 0 ? fail(err, "run %s: its supervisor was killed before it had cleaned up",
                               run.label.id)
                        : EXIT_YES;
}

const struct command command_start = {
    .name = "start",
    .perform = perform_start,
    .groups = GROUP_PROFILE | GROUP_RUN | GROUP_START,
    .runs_a_command = true,
    .summary = "build a sandbox, prove it, and keep it for many commands",
    .details = "Prints the sandbox's id. It lasts until 'astbox stop', --timeout, or the end of\n"
               "--owner.\n"
               "\n"
               "Example:\n"
               "  box=$(astbox start --owner $$)\n"
               "  astbox exec $box -- make\n"
               "  astbox stop $box\n"
               "\n"
               "Exit status: 0 it is ready; 125 astbox refused or failed.\n",
};

const struct command command_stop = {
    .name = "stop",
    .perform = perform_stop,
    .operands = "RUN",
    .summary = "end a sandbox that 'astbox start' made",
    .details = "Its processes get SIGTERM, and a second to end. When this returns, nothing is\n"
               "left of them, and the report and the record are complete.\n"
               "\n"
               "Exit status: 0 done; 1 it could not be stopped; 2 there is no such run.\n",
};
