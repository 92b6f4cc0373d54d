/* From the profile to the spec. */
#include <sched.h>

#include "common/checked.h"
#include "launcher/engine/modules.h"
#include "launcher/engine/state.h"

static int find_state(struct context *context, struct error *err)
{
    struct resolved state;
    if (resolve_path(context->pool, context->host->state, &state) < 0)
        return fail_errno(err, "cannot reach the state folder %s", context->host->state);
    context->view.state = state.path;
    return 0;
}

static int fill_view(struct context *context, struct error *err)
{
    if (call_modules(context, expose, err) < 0 || call_modules(context, scan, err) < 0)
        return -1;
    return call_modules(context, plan, err);
}

/* It plans a view that confines files and masks nothing, as that notes every file of interest. */
int run_find_probe_paths(struct context *context, struct error *err)
{
    context->spec.has_fresh_root = true;
    context->spec.namespaces = CLONE_NEWNS | CLONE_NEWNET;
    plan_select_modules(context);
    int result = find_state(context, err) < 0 ? -1 : fill_view(context, err);
    pool_free(&context->scratch);
    return result;
}

static int write_spec(struct context *context, struct error *err)
{
    context->plan.backend = backend_for(context->host);
    context->plan.best_backend = backends[0];
    if (plan_levels(context, err) < 0 || find_state(context, err) < 0)
        return -1;

    plan_fill_spec(context);
    if (fill_view(context, err) < 0)
        return -1;
    view_lay_out(context);
    return call_modules(context, adjust, err) < 0 ? -1 : call_modules(context, check, err);
}

int run_plan(struct context *context, struct error *err)
{
    int result = write_spec(context, err);
    list_each(lowered, context->plan.lowered)
        context_warn(context, "%s", *lowered);
    pool_free(&context->scratch); /* init will have a copy of this process's memory */
    /* A stat that failed makes a plan unsafe, and any other error misleading. */
    if (checked_result(err) < 0 || result < 0)
        return -1;
    context->phase = PHASE_PLANNED;
    return 0;
}
