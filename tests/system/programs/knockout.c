/* Linked, with --wrap, into a test build only. It builds the sandbox without the mechanisms that
 * ASTBOX_KNOCKOUT names, while the supervisor goes on believing in the whole plan. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "launcher/engine/state.h"
#include "launcher/modules/egress/internal.h"
#include "launcher/modules/limits/limits.h"

typeof(run_plan) __real_run_plan, __wrap_run_plan;
typeof(plan_fill_spec) __real_plan_fill_spec, __wrap_plan_fill_spec;
typeof(witness_check_write) __real_witness_check_write, __wrap_witness_check_write;
typeof(verdict_reach) __real_verdict_reach, __wrap_verdict_reach;

static struct context *whole;
static struct context weakened; /* planned beside it; its spec is the one that is built */
static bool whole_builds[MECHANISM_COUNT];
static bool is_knocked_out[MECHANISM_COUNT];
static struct backend backend;

static int read_names(struct pool *pool, struct error *err)
{
    const char *list = getenv("ASTBOX_KNOCKOUT");
    strings names = text_split(pool, list ? list : "", ",");
    list_each(name, names) {
        int id = 0;
        while (id < MECHANISM_COUNT && !streq(mechanisms[id].name, *name))
            id++;
        if (id == MECHANISM_COUNT)
            return fail_input(err, "no mechanism is named '%s'", *name);
        is_knocked_out[id] = true;
    }
    return 0;
}

void __wrap_plan_fill_spec(struct context *context)
{
    for (int id = 0; context == &weakened && id < MECHANISM_COUNT; id++)
        context->plan.builds[id] &= !is_knocked_out[id];
    __real_plan_fill_spec(context);
}

static bool lacks(enum mechanism_id id)
{
    return is_knocked_out[id] && whole_builds[id];
}

/* The proxy takes its policy from the supervisor's own plan, so that is what must change. */
static void weaken_exits(void)
{
    struct egress_plan *plan = &((struct egress *)context_module(whole, &egress_module))->plan;
    struct egress_config *config = &plan->policy.config;
    if (lacks(MECHANISM_EXPLICIT_PROXY) || lacks(MECHANISM_TRANSPARENT_PROXY))
        list_add(whole->pool, config->allowed, (struct destination){CANARY_HOSTS, PORT_HTTP});
    if (lacks(MECHANISM_REQUEST_RULES)) {
        config->rules = (rule_list){0};
        list_each(way, whole->spec.exits)
            way->ruled = false;
    }
    plan->policy.reports_allowed &= !lacks(MECHANISM_TRAFFIC_WATCHER);
    weakened.spec.listeners = whole->spec.listeners;

    /* Each plan draws its own addresses and placeholders, and the proxy knows the whole plan's. */
    strings environment = whole->view.set_variables;
    list_each(entry, weakened.spec.environment) {
        if (!strings_contain(&weakened.view.set_variables, *entry))
            list_add(whole->pool, environment, *entry);
    }
    list_each(name, plan->withheld) {
        if (lacks(MECHANISM_CREDENTIAL_PROXY) && getenv(*name))
            list_add(whole->pool, environment,
                     pool_format(whole->pool, "%s=%s", *name, getenv(*name)));
    }
    weakened.spec.environment = environment;
}

/* These are the supervisor's own work, and not in the spec. */
static void weaken_supervisor(void)
{
    weaken_exits();
    memcpy(context_module(whole, &limits_module), context_module(&weakened, &limits_module),
           limits_module.size);
    for (int id = 0; id < MECHANISM_COUNT; id++) {
        if (mechanisms[id].layer == LAYER_RESOURCES || id == MECHANISM_SEAL ||
            id == MECHANISM_LIMIT_WATCHER)
            whole->plan.builds[id] &= !is_knocked_out[id];
    }
}

static int create_weakened(const struct sandbox_request *request, struct sandbox **sandbox,
                           struct error *err)
{
    struct sandbox_request changed = *request;
    changed.spec = &weakened.spec;
    weakened.spec.stage_store = request->spec->stage_store;
    int result = weakened.plan.backend->create(&changed, sandbox, err);
    if (*sandbox)
        (*sandbox)->backend = &backend;
    return result;
}

/* The supervisor then waits for a probe that never answers. */
static int send_nothing(struct sandbox *sandbox, const struct canaries *canaries, int handle)
{
    (void)sandbox;
    (void)canaries;
    (void)handle;
    return 0;
}

int __wrap_run_plan(struct context *context, struct error *err)
{
    whole = context;
    if (read_names(context->pool, err) < 0 || __real_run_plan(context, err) < 0)
        return -1;
    memcpy(whole_builds, context->plan.builds, sizeof whole_builds);

    context_init(&weakened, context->pool, context->host, context->profile);
    weakened.print = context->print;
    weakened.label = context->label;
    weakened.witness = context->witness;
    if (__real_run_plan(&weakened, err) < 0)
        return -1;
    /* The kernel gives a fresh /proc only to a pid namespace of one's own. */
    list_each(mount, weakened.spec.mounts) {
        if (mount->kind == MOUNT_PROC && !(weakened.spec.namespaces & CLONE_NEWPID)) {
            mount->kind = MOUNT_BIND;
            mount->status.st_mode = S_IFDIR;
        }
    }
    weaken_supervisor();

    backend = *context->plan.backend;
    backend.create = create_weakened;
    if (getenv("ASTBOX_STALL_PROBE"))
        backend.probe = send_nothing;
    context->plan.backend = &backend;
    return 0;
}

/* This is the last call before the `prove` hooks. With no record, what was written has gone. */
void __wrap_witness_check_write(const struct canaries *canaries, struct findings *findings)
{
    if (whole && lacks(MECHANISM_RECORD) &&
        truncate(pool_format(whole->pool, "%s/records/%s/record.jsonl", whole->host->state,
                             whole->label.id),
                 0) < 0)
        abort();
    __real_witness_check_write(canaries, findings);
}

struct verdict __wrap_verdict_reach(const struct context *context)
{
    memcpy(whole->plan.builds, whole_builds, sizeof whole_builds);
    return __real_verdict_reach(context);
}
