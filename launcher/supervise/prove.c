/* The first half of a run: from the profile to the verdict. */
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/random.h"
#include "launcher/features/respond/respond.h"
#include "launcher/layers/actions/proof.h"
#include "launcher/store/masks.h"
#include "launcher/store/state.h"
#include "launcher/supervise/run.h"

enum {
    PROBE_WAIT_SECONDS = 60
};

static int make_folder(struct run *run, struct error *err)
{
    return run->folder.fd >= 0
               ? 0
               : run_folder_create(run->pool, run->host->state, run->id, &run->folder, err);
}

static int prepare(struct run *run, struct error *err)
{
    const struct host *host = run->host;
    if (plan_levels(run->pool, host, run->profile, &run->plan, err) < 0)
        return -1;
    forerunner_start(run->pool, &run->plan, &run->forerunner);
    if (random_hex(run->id, sizeof run->id - 1, err) < 0 || state_prepare(host->state, err) < 0)
        return -1;
    /* Before the survey, which would take what a killed run planted for the user's own. */
    runs_recover(host->state);
    if (witness_prepare(&run->witness, err) < 0)
        return -1;
    struct run_details details = {run->id, run->witness.route_secret, run->command != NULL};
    if (plan_make(run->pool, host, run->profile, details, &run->survey, &run->plan, err) < 0)
        return -1;
    run->planned = true;
    if (forerunner_await(&run->forerunner, err) < 0)
        return -1;
    run->label = label_new(run->pool, run->id, run->name, run->survey.workspace, run->command);
    run->quarantine =
        (struct quarantine){run->pool, quarantine_folder(run->pool, host->state, run->id), {0}};
    if (staging_prepare(run->pool, &run->label, &run->plan, &run->survey, &run->staging, err) < 0)
        return -1;
    /* Init will make the private folders in it. */
    if (run->plan.builds[MECHANISM_PRIVATE_FOLDERS] && make_folder(run, err) < 0)
        return -1;
    /* If init is killed, its orphans come here, where they can still be found. */
    if (run->plan.builds[MECHANISM_SUBREAPER] && prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail_errno(err, "L1: cannot become a subreaper");
    if (openings_prepare(run, err) < 0)
        return -1;
    bool own_terminal = run->command && run->plan.builds[MECHANISM_OWN_SESSION];
    return streams_prepare(run->pool, &run->streams, own_terminal, err);
}

/* What a later launch needs from this one must be on disk before the command can do anything. */
static int leave_word(struct run *run, struct error *err)
{
    if (!run->command)
        return 0;
    if (control_open(run, err) < 0)
        return -1;
    if (run->survey.watch.roots.count > 0 &&
        run_folder_keep_watch(&run->folder, &run->survey.watch, err) < 0)
        return -1;
    if (!run->plan.builds[MECHANISM_SECRET_MASKS])
        return 0;
    return masks_remember(run->host->state, run->survey.workspace, run->survey.remembered, err);
}

/* A cgroup outlives a killed supervisor, so the folder that records it cannot wait. */
static int prepare_limits(struct run *run, struct error *err)
{
    bool has_groups = run->plan.builds[MECHANISM_SEALED_CGROUP];
    run->enforcer.joins_late = has_groups && streq(run->host->cgroup, "v1");
    if (has_groups && !run->enforcer.joins_late && make_folder(run, err) < 0)
        return -1;
    return enforcer_prepare(run->pool, &run->plan, run->id, run->folder.fd, &run->enforcer, err);
}

/* Meanwhile, what the probe sends through the exits has to be served. */
static int await_probe(struct run *run, struct error *err)
{
    for (int64_t deadline = run_elapsed_ms(run) + PROBE_WAIT_SECONDS * 1000L;
         run_elapsed_ms(run) < deadline;) {
        struct pollfd events[] = {
            {run->sandbox.proving, POLLIN, 0},  {exits_fd(run), POLLIN, 0},
            {run->witness.upstream, POLLIN, 0}, {run->events.watcher.listener, POLLIN, 0},
            {run->control.listener, POLLIN, 0},
        };
        bool has_callers = run->control.callers.count > 0;
        if (poll(events, COUNT(events), has_callers ? CONTROL_RETRY_MS : 1000) < 0 &&
            errno != EINTR)
            return fail_errno(err, "cannot wait for the probe");
        if ((events[4].revents || has_callers) && control_heed_kill(run, err) < 0)
            return -1;
        if (events[0].revents && !watcher_attach(&run->events.watcher, run->sandbox.proving))
            return 0;
        watcher_serve(&run->events.watcher, events[3].revents);
        if (events[1].revents && egress_serve(run->egress, err) < 0)
            return -1;
        if (events[2].revents)
            witness_serve_upstream(&run->witness);
    }
    (void)kill(run->sandbox.init, SIGKILL);
    return fail(err, "the probe did not answer within %d seconds", PROBE_WAIT_SECONDS);
}

static int hear_probe(struct run *run, struct error *err)
{
    struct testimony testimony;
    if (channel_receive(run->sandbox.proving, &testimony, sizeof testimony) < 0)
        return fail_errno(err, "the sandbox ended before the probe could report");
    if (testimony.failed) {
        testimony.error.text[sizeof testimony.error.text - 1] = '\0';
        return fail(err, "%s", testimony.error.text);
    }
    findings_sanitize(&testimony.findings, run->witness.canaries.occasion);
    run->evidence.probe = testimony.findings;
    witness_seek_write(&run->witness.canaries, &run->evidence.probe);
    return 0;
}

/* If init has failed, talking to it fails too, and its own account of why is the one to give. */
static int prefer_inits_account(struct run *run, struct error *err)
{
    (void)watcher_attach(&run->events.watcher, run->sandbox.proving);
    if (poll(&(struct pollfd){run->sandbox.proving, POLLIN, 0}, 1, 0) > 0)
        (void)hear_probe(run, err);
    return -1;
}

/* The witness does its part while init builds. */
static int gather_evidence(struct run *run, struct error *err)
{
    struct witness *witness = &run->witness;
    witness->canaries.witness_is_root = run->host->is_root;
    witness->canaries.home_is_kept = run->profile->reach.home.value != NULL;
    witness->canaries.occasion = run->command ? OCCASION_LAUNCH : OCCASION_VERIFY;
    if (run->plan.builds[MECHANISM_STAGED_WORKSPACE])
        witness_lay_workspace(&witness->canaries, run->survey.workspace);
    if (run->enforcer.joins_late) /* On v1 astbox itself does not move. */
        witness->cgroups = &run->enforcer.groups.parents.callers;
    if (exits_start(run, err) < 0 || make_folder(run, err) < 0 ||
        enforcer_catch_up(run->pool, run->id, run->folder.fd, &run->enforcer, run->sandbox.control,
                          err) < 0 ||
        witness_lay(witness, run->folder.fd, run->folder.path, err) < 0 ||
        actions_lay_canaries(run, err) < 0 || events_open(run, err) < 0)
        return -1;
    /* Landlock cannot subtract from a grant, so within one the mask alone hides the canaries. */
    if (run->survey.state_is_in_a_share)
        fd_close(&witness->private_file_handle);
    /* First, so that the probe meets the firewall. At the proxy's doors it can simply wait. */
    if (exits_attach(run, err) < 0)
        return prefer_inits_account(run, err);
    if (channel_send_fds(run->sandbox.proving, &witness->canaries, sizeof witness->canaries,
                         &witness->private_file_handle, witness->private_file_handle >= 0) < 0) {
        error_set(err, ERROR_FAILED, errno, "cannot brief the probe");
        return prefer_inits_account(run, err);
    }
    witness_attempt(witness, &run->survey.landmarks, &run->evidence.witness);
    if (leave_word(run, err) < 0 || actions_watch_early(run, err) < 0)
        return -1;
    if (exits_await(run, err) < 0)
        return prefer_inits_account(run, err);
    if (await_probe(run, err) < 0 || hear_probe(run, err) < 0 || actions_examine(run, err) < 0)
        return -1;
    if (run->egress && egress_close_canaries(run->egress, err) < 0)
        return -1;
    return run->egress && run->is_reported ? exits_measure_proxy(run, err) : 0;
}

int run_prove(struct run *run, struct error *err)
{
    if (prepare(run, err) < 0 || signals_capture(run, err) < 0 || prepare_limits(run, err) < 0)
        return -1;
    struct sandbox_request request = {
        .host = run->host,
        .plan = &run->plan,
        .enforcer = &run->enforcer,
        .forerunner = &run->forerunner,
        .staging = &run->staging,
        .landmarks = &run->survey.landmarks,
        .command = run->command,
        .lasts = run->lasting != NULL,
        .session = run->streams.session,
        .ports = run->openings.ports,
        .signal_mask = &run->callers_signal_mask,
    };
    memcpy(request.streams, run->streams.inside, sizeof request.streams);
    if (sandbox_start(&request, &run->sandbox, err) < 0)
        return -1;
    streams_hand_over(&run->streams);
    forerunner_close(&run->forerunner);
    if (late_secrets_start(run, err) < 0 || gather_evidence(run, err) < 0 ||
        late_secrets_prove(run, err) < 0 || events_prove(run, err) < 0 || respond_arm(run, err) < 0)
        return -1;
    if (terminal_attach(run->streams.terminal, err) < 0 || openings_open(run, err) < 0)
        return -1;

    enforcer_attest(run->pool, &run->enforcer, &run->evidence);
    run->verdict = verdict_reach(run->pool, run->profile, &run->plan, &run->evidence);
    run->measured = true;
    return recording_add_verdict(run, err);
}
