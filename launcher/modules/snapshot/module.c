#include <stdio.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/core/advice.h"
#include "launcher/modules/egress/egress.h"
#include "launcher/modules/snapshot/describe.h"
#include "launcher/modules/snapshot/mirrors.h"
#include "launcher/modules/snapshot/reader.h"
#include "launcher/modules/snapshot/run.h"
#include "launcher/modules/snapshot/snapshot.h"

enum {
    NOTES_SAID = 10, /* of one kind; the report has the rest */
    /* How long astbox-snapshot has to end. A recording has yet to reach the disk. */
    REPLAY_END_MS = 30 * 1000,
    RECORDING_END_MS = 3600 * 1000,
};

struct snapshots {
    struct setting replayed;
    struct snapshot_run *run; /* NULL unless one is recorded or replayed */
};

static const struct key keys[] = {
    {"snapshot", "--snapshot", .argument = "NAME",
     .help = "serve the downloads in this snapshot, with no network", .form = KEY_TEXT,
     .offset = offsetof(struct snapshots, replayed)},
    {0},
};

static struct snapshot_run *run_in(const void *self)
{
    return ((const struct snapshots *)self)->run;
}

struct snapshot_run *snapshot_run_new(struct pool *pool, const struct host *host,
                                      enum job_kind kind, const char *name, struct error *err)
{
    struct snapshot_run *run = pool_alloc(pool, sizeof *run);
    *run =
        (struct snapshot_run){.job.kind = kind, .snapshot = SNAPSHOT_UNSET, .server = HELPER_UNSET};
    if (store_check_name(name, err) < 0 || (run->store = store_open(host->state, err)) < 0)
        return NULL;
    (void)snprintf(run->job.name, sizeof run->job.name, "%s", name);
    return run;
}

int snapshot_record(struct profile *profile, struct snapshot_run *run, struct error *err)
{
    struct snapshots *snapshots = profile_module(profile, &snapshot_module);
    if (snapshots->replayed.value && streq(snapshots->replayed.origin, "--snapshot"))
        return fail_input(err, "--snapshot replays one; to add to a snapshot, create it again");
    snapshots->run = run;
    return 0;
}

static int configure_replay(struct snapshot_run *run, struct pool *pool,
                            const struct profile *profile, struct egress_config *config,
                            struct error *err)
{
    if (snapshot_read(pool, run->store, run->job.name, &run->snapshot, NULL, err) < 0)
        return -1;
    const destinations *hosts = &run->snapshot.manifest.hosts;
    int level = profile->target.strength[LAYER_NETWORK];
    if (config->allowed.count > 0)
        return fail_input(
            err, "a snapshot is replayed with no network, so %s cannot be allowed; %s",
            config->allowed.items[0].host,
            config->allowed_by ? "leave out --allow" : advice_without_exits(pool, profile));
    if (level != DASH && level != 4)
        return fail_input(err, "a snapshot is replayed at L4:4, but %s names L4:%d; %s",
                          profile->target_origin[LAYER_NETWORK], level,
                          advice_level(pool, profile, LAYER_NETWORK, 4));
    list_each(route, config->routes) {
        list_each(host, *hosts) {
            if (streq(host->host, route->upstream.host) &&
                (host_is_name(host->host) || host->port == route->upstream.port))
                return fail_input(err,
                                  "%s is in the snapshot, and is also the upstream of the route "
                                  "'%s'; leave one of them out",
                                  host->host, route->name);
        }
    }
    config->snapshot.mode = SNAPSHOT_REPLAYED;
    config->snapshot.hosts = *hosts;
    run->settings = run->snapshot.manifest.settings;
    return 0;
}

static int configure_recording(struct snapshot_run *run, struct pool *pool, const struct host *host,
                               struct profile *profile, struct egress_config *config,
                               struct error *err)
{
    int level = profile_firm_level(profile, LAYER_NETWORK);
    if (level != DASH && level != 2 && level != 3)
        return fail_input(err, "a snapshot is recorded at L4:3 or L4:2, but %s names L4:%d; %s",
                          profile->target_origin[LAYER_NETWORK], level,
                          advice_for_exit(pool, profile, 3, 2));
    config->allowed_by = "recording";
    config->snapshot.mode = SNAPSHOT_RECORDED;
    if (config->allowed.count == 0)
        list_add(pool, config->allowed, (struct destination){ANY_HOST, 0});

    SCOPED(buf_free) struct buf text = {0};
    if (mirrors_follow(pool, host, profile, config, &run->settings, err) < 0)
        return -1;
    package_settings_format(&text, &run->settings);
    if (text.length >= MAX_SETTINGS_BYTES)
        return fail(err, "the package managers' settings are over the limit of 16 KiB");
    memcpy(run->job.settings, buf_text(&text), text.length);
    return 0;
}

static int configure(void *self, struct pool *pool, const struct host *host,
                     struct profile *profile, struct error *err)
{
    struct snapshots *snapshots = self;
    if (!snapshots->run && !snapshots->replayed.value)
        return 0;
    struct egress_config *config = egress_config_of(pool, host, profile, err);
    if (config && !snapshots->run)
        snapshots->run = snapshot_run_new(pool, host, JOB_REPLAY, snapshots->replayed.value, err);
    struct snapshot_run *run = snapshots->run;
    snapshots->run = NULL; /* so that the report of a refusal shows no snapshot */
    if (!config || !run ||
        (run->job.kind == JOB_REPLAY
             ? configure_replay(run, pool, profile, config, err)
             : configure_recording(run, pool, host, profile, config, err)) < 0)
        return -1;
    snapshots->run = run;
    profile->has_empty_caches = true;
    mirrors_set_variables(pool, &run->settings, profile);
    return 0;
}

static int require(void *self, struct context *context, struct error *err)
{
    const struct snapshot_run *run = run_in(self);
    if (!run)
        return 0;
    if (run->job.kind == JOB_REPLAY &&
        plan_raise(context, LAYER_NETWORK, 4, "a snapshot is replayed", err) < 0)
        return -1;
    return plan_raise(context, LAYER_FILESYSTEM, 3,
                      "a snapshot needs empty caches, and a place for the run's certificate", err);
}

static bool is_needed(void *self, struct context *context)
{
    (void)context;
    return run_in(self);
}

static int plan_files(void *self, struct context *context, struct error *err)
{
    (void)err;
    home_files files = mirrors_home_files(context->pool, &run_in(self)->settings);
    list_each(file, files)
        list_add(context->pool, context->view.generated_files,
                 (struct generated){path_join(context->pool, context->view.home, file->path),
                                    file->content, "for the snapshot"});
    return 0;
}

/* Starts astbox-snapshot, with a channel for the proxy that the egress module is about to start. */
static int attach(void *self, struct context *context, struct error *err)
{
    struct snapshot_run *run = run_in(self);
    int ends[2];
    if (channel_open(ends) < 0)
        return fail_errno(err, "cannot open a channel");
    SCOPED_FD servers_end = ends[0];
    egress_set_store(context, ends[1]);
    const int fds[] = {run->store, servers_end, run->snapshot.dir, run->snapshot.manifest_file};
    return job_start(&run->job, fds, run->job.kind == JOB_REPLAY ? COUNT(fds) : 2, &run->server,
                     err);
}

static void show_progress(void *context, uint32_t events)
{
    (void)events;
    struct snapshot_run *run = run_in(context_module(context, &snapshot_module));
    struct job_outcome so_far;
    if (job_take_progress(&run->server, &so_far))
        context_say(context, "recording: %s so far",
                    describe_amount(so_far.responses, so_far.bytes).text);
    else /* the rest is for finish_job */
        loop_watch(((struct context *)context)->loop, &run->progress, -1, 0);
}

static void start(void *self, struct context *context)
{
    struct snapshot_run *run = run_in(self);
    run->progress = (struct watch){.handle = show_progress, .data = context};
    if (run->job.kind == JOB_RECORD)
        loop_watch(context->loop, &run->progress, run->server.channel, EPOLLIN);
}

static void say_notes(struct context *context, const strings *notes, const char *what)
{
    for (size_t i = 0; i < notes->count && i < NOTES_SAID; i++)
        context_say(context, "%s: %s", what, notes->items[i]);
    if (notes->count > NOTES_SAID)
        context_say(context, "%s: %zu more, which --report lists", what, notes->count - NOTES_SAID);
}

/* The job ends when the proxy has. A recording is kept only if the command succeeded. */
static void finish_job(void *self, struct context *context)
{
    struct snapshot_run *run = run_in(self);
    if (run->server.channel < 0)
        return;
    loop_watch(context->loop, &run->progress, -1, 0);
    egress_end_proxy(context);
    const struct run_outcome *outcome = &context->outcome;
    bool succeeded = context->phase >= PHASE_RUNNING && outcome->exit_code == 0 &&
                     !outcome->killed_by && !context->is_revoked;
    (void)channel_send(run->server.channel, &succeeded, sizeof succeeded);
    int timeout_ms = run->job.kind == JOB_REPLAY ? REPLAY_END_MS : RECORDING_END_MS;
    run->failed =
        job_finish(context->pool, &run->server, timeout_ms, &run->result, &run->error) < 0;
    const strings *notes = run->result.notes;
    say_notes(context, &notes[NOTE_MISSED], "not in the snapshot");
    say_notes(context, &notes[NOTE_DAMAGED], "not served, as the snapshot is damaged");
    say_notes(context, &notes[NOTE_SKIPPED], "not recorded");
    /* If its name was removed meanwhile, this run may be the last to have used it. */
    snapshot_close(&run->snapshot);
    store_remove_stale(run->store);
}

void snapshot_explain(const struct context *context, struct error *err)
{
    const struct snapshot_run *run = run_in(context_module(context, &snapshot_module));
    if (run && run->failed && streq(err->text, STORE_HAS_STOPPED))
        *err = run->error;
}

static void add_report(const void *self, const struct context *context, const struct report *report)
{
    (void)context;
    json_put(report->top, "snapshot", run_in(self) ? describe_run(run_in(self)) : json_null());
}

const struct module snapshot_module = {
    .name = "snapshot",
    .size = sizeof(struct snapshots),
    .keys = keys,
    .configure = configure,
    .require = require,
    .select = is_needed,
    .plan = plan_files,
    .attach = attach,
    .start = start,
    .stop = finish_job,
    .release = finish_job,
    .report = add_report,
};
