#include <malloc.h>

#include "common/fd.h"
#include "common/inotify.h"
#include "launcher/modules/secrets/state.h"
#include "probe/checks/checks.h"

static struct secrets *secrets_of(const struct context *context)
{
    return context_module(context, &secrets_module);
}

const struct secrets_search *secrets_search(const struct context *context)
{
    return &secrets_of(context)->search;
}

void secrets_add_gitdir(struct context *context, const char *path)
{
    strings_add_once(context->pool, &secrets_of(context)->request.git_outside, path);
}

void secrets_add_git_config(struct context *context, const char *path)
{
    strings_add_once(context->pool, &secrets_of(context)->request.git_configs, path);
}

void secrets_on_late_mask(struct context *context,
                          void (*handle)(void *data, const struct secret_mask *mask), void *data)
{
    secrets_of(context)->late.on_mask = handle;
    secrets_of(context)->late.on_mask_data = data;
}

struct claim_ring *secrets_claims(const struct context *context)
{
    return secrets_of(context)->late.claims;
}

bool secrets_was_masked_late(const struct context *context, const char *path)
{
    return strings_contain(&secrets_of(context)->late.masked, path);
}

/* It shows nothing, but the git module needs to know this in its own `expose`. */
static int expose(void *self, struct context *context, struct error *err)
{
    (void)err;
    struct secrets *secrets = self;
    secrets->search.masks_secrets = context->plan.builds[MECHANISM_SECRET_MASKS];
    return 0;
}

/* The search runs even if nothing is to be masked: the probe tries what it finds, and the git
 * module guards the repositories. */
static int scan(void *self, struct context *context, struct error *err)
{
    struct secrets *secrets = self;
    secrets->context = context;
    if (!spec_confines_files(&context->spec))
        return 0;
    secrets->search.is_monitored = secrets->search.masks_secrets && context->command;
    return search_run(secrets, err);
}

static int plan(void *self, struct context *context, struct error *err)
{
    (void)context;
    (void)err;
    masks_plan(self);
    return 0;
}

/* Init and the monitor would each keep a copy of the heap that planning has freed. */
static int prepare(void *self, struct context *context, struct error *err)
{
    struct secrets *secrets = self;
    (void)context;
    if (secrets->is_large)
        (void)malloc_trim(0);
    if (secrets->search.is_monitored && !(secrets->late.claims = claim_ring_new()))
        return fail_errno(err, "L5: cannot share memory with the monitor of secrets");
    return 0;
}

static int attach(void *self, struct context *context, struct error *err)
{
    struct secrets *secrets = self;
    (void)context;
    return secrets->search.is_monitored ? late_start_monitor(secrets, err) : 0;
}

/* The list must be on disk before the command can disguise any of the files. */
static int settle(void *self, struct context *context, struct error *err)
{
    struct secrets *secrets = self;
    if (!secrets->search.is_monitored)
        return 0;
    return masks_remember(context->host->state, context->view.workspace, secrets->remembered, err);
}

static int prove(void *self, struct context *context, struct error *err)
{
    struct secrets *secrets = self;
    struct outcome *outcomes = context->evidence.probe.outcomes;
    bool has_searched = secrets->request.roots.count > 0;
    if (secrets->problem)
        untried(&outcomes[check_index("l5.search")], "%s", secrets->problem);
    else if (has_searched)
        evidence_attest(&context->evidence, "l5.search", "all that is shown was searched");
    /* At L3:0, any FIFO or new socket of the host's is a way out of the private network. */
    if (!has_searched && has_own_network(context))
        untried(&outcomes[check_index("l4.host-fifo")],
                "the host's files are in view, and were not searched");
    return secrets->search.is_monitored ? late_await_monitor(secrets, err) : 0;
}

static int commit(void *self, struct context *context, struct error *err)
{
    const struct secrets *secrets = self;
    (void)err;
    if (secrets->notice && context->command && context->verdict.met && !context->is_quiet)
        list_add(context->pool, context->notices, secrets->notice);
    return 0;
}

static void start(void *self, struct context *context)
{
    struct late_masks *late = &((struct secrets *)self)->late;
    late->watch = (struct watch){.handle = late_serve, .data = self};
    loop_watch(context->loop, &late->watch, late->monitor.channel, EPOLLIN);
}

static void stop(void *self, struct context *context)
{
    struct secrets *secrets = self;
    (void)context;
    if (!secrets->search.is_monitored)
        return;
    late_stop(secrets);
    list_each(grant, secrets->late_grants)
        late_stop(*grant);
}

static void release(void *self, struct context *context)
{
    struct secrets *secrets = self;
    list_each(grant, secrets->late_grants)
        late_grant_release(*grant);
    buf_free(&secrets->result.journal);
    loop_watch(context->loop, &secrets->late.watch, -1, 0);
    late_release(secrets);
    inotify_close(&secrets->request.inotify); /* last, or the monitor's exit would be slow */
}

static void report(const void *self, const struct context *context, const struct report *report)
{
    const struct secrets *secrets = self;
    json_t *masked = json_array();
    list_each(mask, context->view.masks) {
        if (mask->role == MASK_GIT_CONFIG ||
            (mask->role == MASK_SECRET && strings_contain(&secrets->in_workspace, mask->path)))
            json_add(masked, json_text(mask->path));
    }
    const struct scan_summary *summary = &secrets->result.summary;
    json_put(report->workspace, "masked", masked);
    json_put(report->workspace, "search",
             json_pack("{sI si sb so}", "entries", (json_int_t)summary->entries, "depth",
                       summary->depth, "complete", !secrets->bound, "bound",
                       json_text(secrets->bound)));
}

const struct module secrets_module = {
    .name = "secrets",
    .size = sizeof(struct secrets),
    .initial = &(const struct secrets){.request.inotify = -1, .late.monitor.channel = -1},
    .expose = expose,
    .scan = scan,
    .plan = plan,
    .prepare = prepare,
    .attach = attach,
    .settle = settle,
    .prove = prove,
    .commit = commit,
    .start = start,
    .stop = stop,
    .release = release,
    .report = report,
};
