/* astbox start and astbox stop: the two ends of a sandbox that takes many commands. */
#include "launcher/features/lasting/lasting.h"

#include <limits.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/quantity.h"
#include "launcher/cli/launch.h"
#include "launcher/features/lasting/detach.h"
#include "launcher/features/lasting/visit.h"

struct run_id {
    char text[sizeof((struct run *)NULL)->id];
};

/* A pidfd stays with its process, whoever gets the number next. */
static int open_owner(struct invocation *invocation, int *owner)
{
    struct error *err = &invocation->error;
    const char *text = option_value(invocation, OPTION_OWNER);
    uint64_t pid = 0;
    if (!text)
        return 0;
    if (quantity_parse(QUANTITY_WHOLE, text, &pid, err) < 0 || pid == 0 || pid > INT_MAX)
        return fail_input(err, "--owner: '%.64s' is not a process id", text);
    *owner = (int)syscall(SYS_pidfd_open, (pid_t)pid, 0);
    if (*owner < 0)
        return fail_input_errno(err, "--owner: cannot watch process %s", text);
    if (poll(&(struct pollfd){*owner, POLLIN, 0}, 1, 0) != 0)
        return fail_input(err, "--owner: process %s has ended", text);
    return 0;
}

/* Neither of two sandboxes with one name could be reached by it. */
static int check_name_is_free(struct invocation *invocation)
{
    const char *name = option_value(invocation, OPTION_NAME);
    found_runs runs = {0};
    if (name)
        runs = lookup_all(invocation->pool, invocation->host.state, SHELF_LIVE);
    list_each(run, runs) {
        if (run->label.name && streq(run->label.name, name))
            return fail_input(&invocation->error, "--name: run %s is called '%s' already",
                              run->label.id, name);
    }
    return 0;
}

/* A file is written again at the end. A stream is closed, as its reader waits for that. */
static int write_first_report(struct report_file *file, const struct run *run, struct error *err)
{
    if (!file->path)
        return 0;
    SCOPED_JSON report = report_of_run(run, NULL);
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
static int tell_caller(struct run *run, struct report_file *report, struct detached *detached,
                       struct error *err)
{
    if (lasting_open(run, err) < 0 || write_first_report(report, run, err) < 0)
        return -1;
    detach_inherited(detached);
    if (channel_send(detached->channel, run->id, sizeof run->id) < 0 ||
        channel_receive(detached->channel, &(char){0}, 1) < 0)
        return fail_errno(err, "the sandbox was ended, as its id could not be given to the caller");
    fd_close(&detached->channel);
    return 0;
}

static int supervise(struct invocation *invocation, struct detached *detached, int owner)
{
    static const char *const no_command[] = {"(started)", NULL};
    SCOPED(report_file_close) struct report_file report = REPORT_FILE_UNSET;
    if (launch_open_report(invocation, &report) < 0 ||
        detach_streams(detached, &invocation->error) < 0)
        return -1;
    struct lasting *lasting = lasting_new(invocation->pool, owner, detached->messages);
    struct run *run = NULL;
    int proven = launch_prove(invocation, &report, (char *const *)no_command, lasting, &run);
    if (proven == 0 && run->verdict.met)
        proven = tell_caller(run, &report, detached, &invocation->error);
    if (proven == 0 && run->verdict.met) {
        run_command(run);
        lasting_conclude(run);
    }
    int status = launch_finish(invocation, &report, run, proven);
    lasting_finish(run);
    return status;
}

static int await_supervisor(struct invocation *invocation, struct detached *detached,
                            pid_t supervisor)
{
    struct run_id id;
    bool is_ready = channel_receive(detached->channel, &id, sizeof id) == 0;
    int code = errno;
    int status = 0;
    if (!is_ready) {
        fd_close(&detached->channel); /* or it might wait to hear that its id was given */
        (void)TEMP_FAILURE_RETRY(waitpid(supervisor, &status, 0));
    }
    errno = code;
    if (!is_ready && errno != EPIPE)
        return fail_errno(&invocation->error, "cannot hear from the sandbox's supervisor");
    detach_show(detached->messages, 0);
    if (WIFSIGNALED(status))
        return fail(&invocation->error, "the sandbox's supervisor was ended by signal %d",
                    WTERMSIG(status));
    if (!is_ready)
        return EXIT_REFUSED;
    SCOPED(buf_free) struct buf line = {0};
    buf_format(&line, "%s\n", id.text);
    if (output_text(invocation, &line) < 0)
        return -1;
    return channel_send(detached->channel, "", 1) < 0
               ? fail_errno(&invocation->error, "cannot reach the sandbox's supervisor")
               : EXIT_YES;
}

static int perform_start(struct invocation *invocation)
{
    SCOPED_FD owner = -1;
    struct detached detached;
    if (open_owner(invocation, &owner) < 0 || check_name_is_free(invocation) < 0)
        return -1;
    pid_t supervisor = detach_fork(invocation->pool, &detached, &invocation->error);
    if (supervisor < 0)
        return -1;
    if (supervisor > 0)
        return await_supervisor(invocation, &detached, supervisor);
    /* Root's sandbox runs under an id that comes from the pid, which must not be free again. */
    host_inspect(invocation->pool, &invocation->host);
    return supervise(invocation, &detached, fd_take(&owner));
}

static int perform_stop(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    if (invocation->operands.count != 1)
        return fail_input(err, "stop takes one run; 'astbox ps' lists them");
    struct found_run run;
    SCOPED(visit_close) struct visit visit = VISIT_UNSET;
    if (lookup_run(invocation->pool, invocation->host.state, SHELF_LIVE,
                   invocation->operands.items[0], &run, err) < 0)
        return -1;
    if (visit_open(&run, VERB_STOP, &visit, err) < 0) {
        if (!visit.is_too_late)
            return -1;
        visit_outwait(&run);
        return EXIT_YES;
    }
    struct fate fate;
    int heard = visit_receive(&visit, &fate, sizeof fate);
    (void)visit_receive(&visit, &fate, sizeof fate); /* until it has gone */
    detach_show(visit.messages, visit.greeting.said);
    return heard < 0 ? fail(err, "run %s: its supervisor was killed before it had cleaned up",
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
