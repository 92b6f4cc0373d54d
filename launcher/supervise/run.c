#include "launcher/supervise/run.h"

#include "common/clock.h"
#include "common/fd.h"
#include "launcher/features/respond/respond.h"

struct run *run_new(struct pool *pool, const struct host *host, const struct profile *profile)
{
    struct run *run = pool_alloc(pool, sizeof *run);
    *run = (struct run){
        .pool = pool,
        .host = host,
        .profile = profile,
        .exit_code = EXIT_REFUSED,
        .started_ms = clock_ms(CLOCK_MONOTONIC),
        .folder.fd = -1,
        .git_copies = -1,
        .witness = WITNESS_UNSET,
        .staging = STAGING_UNSET,
        .enforcer = ENFORCER_UNSET,
        .forerunner = FORERUNNER_UNSET,
        .sandbox = SANDBOX_UNSET,
        .events = RUN_EVENTS_UNSET,
        .late_secrets = LATE_SECRETS_UNSET,
        .control = CONTROL_UNSET,
        .streams = STREAMS_UNSET,
        .openings = OPENINGS_UNSET,
        .signals = -1,
    };
    return run;
}

int64_t run_elapsed_ms(const struct run *run)
{
    return clock_ms(CLOCK_MONOTONIC) - run->started_ms;
}

void run_finish(struct run *run)
{
    forerunner_close(&run->forerunner);
    witness_clear(&run->witness);
    control_finish(run);
    late_secrets_close(run);
    /* After a command, init has nothing left to do but go, and need not be waited for first. */
    if (run->reason == REASON_REFUSED)
        sandbox_stop(&run->sandbox);
    struct last_journal journal = {.fd = -1};
    if (run->enforcer.groups.count > 0 && run->folder.fd >= 0)
        journal = run_folder_leave_journal(run->pool, &run->folder);
    enforcer_finish(&run->enforcer, &run->sandbox);
    last_journal_remove(&journal);
    staging_finish(&run->staging);
    run_folder_remove(&run->folder);
    sandbox_stop(&run->sandbox);
    exits_stop(run);

    streams_finish(&run->streams);
    openings_close(run);
    if (run->reason == REASON_REFUSED && run->signals >= 0) /* so that another run can follow */
        sigprocmask(SIG_SETMASK, &run->callers_signal_mask, NULL);
    fd_close(&run->signals);
    run->wall_ms = run_elapsed_ms(run);
    events_close(run);
    actions_close(run);
    respond_finish(run);
}
