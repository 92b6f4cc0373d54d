/* The second half of a run: serves the sandbox while the command runs, and notes how it ended. */
#include <poll.h>
#include <sys/wait.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/features/reach/hints.h"
#include "launcher/sandbox/descendants.h"
#include "launcher/supervise/messages.h"
#include "launcher/supervise/run.h"
#include "launcher/supervise/stall.h"

static void end_in_failure(struct run *run, const char *cause)
{
    run->reason = REASON_FAILED;
    run->exit_code = EXIT_KILLED;
    sandbox_stop(&run->sandbox);
    exits_conclude(run);
    exits_stop(run);
    if (run->plan.builds[MECHANISM_SUBREAPER])
        descendants_end();
    say("%s, so the run was ended", cause);
}

static void note_ending(struct run *run)
{
    int status = 0;
    bool command_ended =
        channel_receive_fds(run->sandbox.control, &status, sizeof status, &run->git_copies, 1) == 0;
    if (enforcer_conclude(&run->enforcer, command_ended)) {
        run->reason = run->enforcer.out_of_time ? REASON_TIME : REASON_MEMORY;
        run->exit_code = run->enforcer.out_of_time ? EXIT_OUT_OF_TIME : EXIT_KILLED;
        sandbox_stop(&run->sandbox);
        late_secrets_conclude(run);
        late_secrets_close(run); /* the monitor may be in a cgroup that is about to be removed */
        enforcer_finish(&run->enforcer, &run->sandbox);
    } else if (!command_ended) {
        end_in_failure(run, "the sandbox's init was killed");
    } else if (WIFSIGNALED(status)) {
        run->reason = REASON_SIGNAL;
        run->exit_code = EXIT_SIGNAL_BASE + WTERMSIG(status);
    } else {
        run->reason = REASON_EXIT;
        run->exit_code = WEXITSTATUS(status);
    }
}

enum {
    FROM_INIT,
    FROM_OPERATOR,
    FROM_PROXY,
    FROM_CLOCK,
    FROM_MEMORY,
    FROM_FORKS,
    FROM_WATCHER,
    FROM_WORKSPACE,
    FROM_SECRETS,
    FROM_VISITORS,
    FROM_SIGNALS,
    FROM_STREAMS,
    SOURCE_COUNT = FROM_STREAMS + STREAM_EVENTS
};

static void list_sources(const struct run *run, struct pollfd *sources)
{
    sources[FROM_INIT] = (struct pollfd){run->sandbox.control, POLLIN, 0};
    sources[FROM_OPERATOR] = (struct pollfd){run->control.events, POLLIN, 0};
    sources[FROM_PROXY] = (struct pollfd){exits_fd(run), POLLIN, 0};
    sources[FROM_CLOCK] = (struct pollfd){run->enforcer.warning, POLLIN, 0};
    sources[FROM_MEMORY] = (struct pollfd){run->enforcer.memory, POLLIN, 0};
    sources[FROM_FORKS] = (struct pollfd){run->events.limits.forks, POLLPRI, 0};
    sources[FROM_WATCHER] = (struct pollfd){run->events.watcher.listener, POLLIN, 0};
    sources[FROM_WORKSPACE] = (struct pollfd){actions_fd(run), POLLIN, 0};
    sources[FROM_SECRETS] = (struct pollfd){run->late_secrets.channel, POLLIN, 0};
    sources[FROM_VISITORS] = (struct pollfd){publisher_fd(run->openings.publisher), POLLIN, 0};
    sources[FROM_SIGNALS] = (struct pollfd){run->signals, POLLIN, 0};
    streams_list_events(&run->streams, sources + FROM_STREAMS);
}

/* Returns 0 when init has something to say, and -1 if the run cannot go on. */
static int supervise(struct run *run, struct error *err)
{
    for (int64_t last_beat = run_elapsed_ms(run);;) {
        struct pollfd ready[SOURCE_COUNT];
        list_sources(run, ready);
        if (poll(ready, COUNT(ready), RUN_HEARTBEAT_SECONDS * 1000 / 2) < 0 && errno != EINTR)
            return fail_errno(err, "cannot wait for the sandbox");
        if (ready[FROM_INIT].revents)
            return 0;
        if (ready[FROM_SECRETS].revents && late_secrets_serve(run, err) < 0)
            return -1;
        if (ready[FROM_OPERATOR].revents)
            (void)control_serve(run);
        if (ready[FROM_PROXY].revents && egress_serve(run->egress, err) < 0)
            return -1;
        bool beat_is_due = run_elapsed_ms(run) - last_beat >= RUN_HEARTBEAT_SECONDS * 1000 / 2;
        bool time_has_passed = beat_is_due || ready[FROM_CLOCK].revents;
        if ((time_has_passed || ready[FROM_MEMORY].revents) &&
            enforcer_attend(&run->enforcer, &run->sandbox)) {
            sandbox_stop(&run->sandbox);
            return 0;
        }
        watcher_serve(&run->events.watcher, ready[FROM_WATCHER].revents);
        if (ready[FROM_WORKSPACE].revents)
            actions_serve(run);
        if (time_has_passed || ready[FROM_FORKS].revents)
            events_attend(run);
        if (recording_check(run, err) < 0)
            return -1;
        if (ready[FROM_VISITORS].revents)
            publisher_serve(run->openings.publisher);
        streams_serve(&run->streams, ready + FROM_STREAMS);
        if (ready[FROM_SIGNALS].revents)
            signals_forward(run);
        if (beat_is_due) {
            last_beat = run_elapsed_ms(run);
            run_folder_beat(&run->folder);
            if (enforcer_check_groups(&run->enforcer, &run->sandbox, err) < 0)
                return -1;
        }
    }
}

/* The hard limit on a file's size does not bind the supervisor, which writes redirected output. */
static void start_streams(struct run *run)
{
    const uint64_t *limits = run->plan.limits.values;
    run->streams.clipboard.may_set = run->plan.reach.clipboard;
    streams_start(&run->streams, run->plan.builds[MECHANISM_WALL_TIME] ? limits[LIMIT_TIME] : 0,
                  run->plan.builds[MECHANISM_HARD_LIMITS] ? limits[LIMIT_DISK] : 0);
}

/* A command whose input or output was cut short must not pass for a success. */
static void finish_streams(struct run *run)
{
    bool ended_by_itself =
        !run->control.ender && (run->reason == REASON_EXIT || run->reason == REASON_SIGNAL);
    if (!ended_by_itself)
        stall_note_end();
    streams_finish(&run->streams);
    messages_hold(false);
    const char *loss = streams_describe_loss(&run->streams);
    if (!loss)
        return;
    say("%s", loss);
    int exit_code = streams_judge_loss(&run->streams, run->exit_code);
    if (!ended_by_itself || exit_code == 0)
        return;
    run->exit_code = exit_code;
    run->enforcer.out_of_time = exit_code == EXIT_OUT_OF_TIME;
    run->reason = run->enforcer.out_of_time ? REASON_TIME : REASON_FAILED;
}

void run_command(struct run *run)
{
    events_arm(run);
    staging_begin(&run->staging);
    enforcer_start(&run->enforcer);
    start_streams(run);
    if (channel_send(run->sandbox.proving, "", 1) < 0 && errno != EPIPE) {
        say("cannot tell the command to start: %s", strerror(errno));
        fd_close(&run->sandbox.proving); /* at which it ends, as refused */
    }
    witness_clear(&run->witness);
    aftermath_prepare(run);
    struct error err;
    int supervised = supervise(run, &err);
    messages_hold(true);
    if (supervised < 0)
        end_in_failure(run, err.text);
    else
        note_ending(run);
    lookout_recall(&run->actions.lookout); /* early, as it is slow to go */
    control_close(run);
    events_attend(run);
    exits_conclude(run);
    finish_streams(run);
    list_each(refusal, run->refusals)
        say("%s", *refusal);
    hints_gather(run);
    if (run->streams.clipboard.was_refused)
        list_add(run->pool, run->openings.hints,
                 "the command was not allowed to set the clipboard; --clipboard allows it");
    aftermath_check(run);
    control_conclude(run);
}
