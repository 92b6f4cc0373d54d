#include "launcher/core/plan.h"

#include "launcher/core/advice.h"
#include "launcher/core/defaults.h"
#include "launcher/core/module.h"

static const char *why_not_built(enum layer layer, int level)
{
    if (level == MAX_STRENGTH && layer <= LAYER_RESOURCES)
        return "it needs a virtual machine, which astbox does not build yet";
    if (level == MAX_STRENGTH && layer >= LAYER_ACTIONS)
        return "astbox has no measure for that level";
    return "this version of astbox does not build it";
}

static const struct offer *offer_here(const struct context *context, enum layer layer, int level)
{
    return offer_from(context->plan.backend->offers, context->host, layer, level);
}

static int highest_level(const struct context *context, enum layer layer)
{
    int level = MAX_STRENGTH;
    while (level > 0 && !offer_here(context, layer, level))
        level--;
    return level;
}

/* The target as it was asked for, lowered to what this host can meet. */
static struct notation best_target(const struct context *context)
{
    struct fingerprint best = context->plan.target;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int highest = highest_level(context, layer);
        /* With no user namespace to count them in, only a cgroup can cap the processes. */
        if (layer == LAYER_RESOURCES && !context->profile->caps_processes)
            highest = 0;
        if (best.strength[layer] > highest)
            best.strength[layer] = highest;
    }
    return fingerprint_format_target(&best);
}

static int fail_level(const struct context *context, enum layer layer, int wanted,
                      struct error *err)
{
    const struct host *host = context->host;
    if (!plan_offer_anywhere(&context->plan, layer, wanted)) {
        int highest = highest_level(context, layer);
        error_set(err, ERROR_FAILED, 0, "%s:%d cannot be built: %s", layer_id(layer), wanted,
                  why_not_built(layer, wanted));
        return fail_advise(err, "the highest is %s:%d, so %s", layer_id(layer), highest,
                           advice_level(context->pool, context->profile, layer, highest));
    }
    error_set(err, ERROR_FAILED, 0, "%s:%d cannot be built here: %s", layer_id(layer), wanted,
              host->why_no_namespaces);
    if (host->landlock_abi < LANDLOCK_ABI_SCOPES)
        error_append(err,
                     "without them, more than level 1 needs the Landlock of Linux 6.12 or later");
    return fail_advise(err, PLAN_BEST_TARGET "%s", best_target(context).text);
}

const struct offer *plan_offer_anywhere(const struct plan *plan, enum layer layer, int level)
{
    return offer_from(plan->best_backend->offers, &(struct host){0}, layer, level);
}

int plan_level(const struct plan *plan, enum layer layer)
{
    return plan->offers[layer] ? plan->offers[layer]->level : 0;
}

bool plan_rests_on(const struct plan *plan, enum layer layer)
{
    array_each(offer, plan->offers) {
        if (*offer && (*offer)->needs[layer] > 0)
            return true;
    }
    return false;
}

int plan_raise(struct context *context, enum layer layer, int level, const char *reason,
               struct error *err)
{
    struct plan *plan = &context->plan;
    if (reason && level > plan->needed[layer].level)
        plan->needed[layer] = (struct demand){level, reason};
    if (level <= plan_level(plan, layer))
        return 0;
    plan->offers[layer] = offer_here(context, layer, level);
    plan->reasons[layer] = reason;
    if (plan->offers[layer])
        return 0;
    (void)fail_level(context, layer, level, err);
    return reason ? fail_within(err, "%s", reason) : -1;
}

int plan_raise_towards(struct context *context, enum layer layer, int least, int level,
                       const char *reason, struct error *err)
{
    int highest = highest_level(context, layer);
    int nearest = highest < level ? highest : level;
    return plan_raise(context, layer, nearest < least ? least : nearest, reason, err);
}

void plan_select(struct context *context, enum layer layer, int level, const char *option)
{
    struct demand *selected = &context->plan.selected[layer];
    if (!selected->by || level < selected->level)
        *selected = (struct demand){level, option};
}

static int choose_named(struct context *context, struct error *err)
{
    struct plan *plan = &context->plan;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int wanted = context->profile->target.strength[layer];
        if (plan_raise(context, layer, wanted, NULL, err) < 0)
            return -1;
        if (plan->offers[layer] && plan->offers[layer]->level > wanted)
            plan->reasons[layer] = pool_format(context->pool, "astbox has no mechanism at %s:%d",
                                               layer_id(layer), wanted);
    }
    return 0;
}

static int add_what_modules_need(struct context *context, struct error *err)
{
    list_each(instance, context->modules) {
        if (instance->module->require &&
            instance->module->require(instance->self, context, err) < 0)
            return -1;
    }
    return 0;
}

static int add_what_no_exits_needs(struct context *context, struct error *err)
{
    const struct profile *profile = context->profile;
    if (!profile->no_exits || context->plan.offers[LAYER_NETWORK])
        return 0;
    if (profile->target.strength[LAYER_NETWORK] == 0)
        return fail_input(err, "no exits are allowed, but %s names L4:0, the host's network; %s",
                          profile->target_origin[LAYER_NETWORK],
                          advice_without_exits(context->pool, profile));
    return plan_raise_towards(context, LAYER_NETWORK, 3, 4, "no exits are allowed", err);
}

/* A level mostly needs lower-numbered layers, so one pass from L7 down is enough. L2:3 needs L3:3
 * as well, but that needs only L1, which comes later in the pass. */
static int add_what_layers_need(struct context *context, struct error *err)
{
    for (int layer = LAYER_COUNT - 1; layer >= 0; layer--) {
        const struct offer *offer = context->plan.offers[layer];
        for (int other = 0; offer && other < LAYER_COUNT; other++) {
            if (offer->needs[other] > 0 &&
                plan_raise(context, other, offer->needs[other],
                           pool_format(context->pool, "%s:%d needs it, as %s", layer_id(layer),
                                       offer->level, offer->why),
                           err) < 0)
                return -1;
        }
    }
    return 0;
}

/* Last, so that a default level never raises a layer that the user has named. */
static int add_defaults(struct context *context, struct error *err)
{
    struct plan *plan = &context->plan;
    defaults_fit(context);
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int wanted = context->profile->defaults.strength[layer];
        if (wanted == DASH)
            continue;
        int level = plan->target.strength[layer];
        const char *lowered = level < wanted ? plan->reasons[layer] : NULL;
        if (plan_raise(context, layer, level, lowered, err) < 0)
            return -1;
        if (!lowered && plan->offers[layer]->level == wanted)
            plan->reasons[layer] = "the default has it";
    }
    return 0;
}

static int check_exact(struct context *context, struct error *err)
{
    const struct profile *profile = context->profile;
    const struct plan *plan = &context->plan;
    for (int layer = 0; profile->exact && layer < LAYER_COUNT; layer++) {
        int wanted = profile->target.strength[layer];
        const struct offer *offer = plan->offers[layer];
        if (offer && wanted != DASH && offer->level != wanted)
            return fail(err, "%s:%d cannot be built exactly: %s; drop --exact, or %s",
                        layer_id(layer), wanted, plan->reasons[layer],
                        advice_level(context->pool, profile, layer, offer->level));
    }
    return 0;
}

void plan_enable(struct context *context, enum mechanism_id mechanism)
{
    const struct offer *offer = context->plan.offers[mechanisms[mechanism].layer];
    int level = !offer ? 0 : offer->effort ? offer->effort : offer->level;
    context->plan.builds[mechanism] |=
        mechanism_suits(&mechanisms[mechanism], level, context->host);
}

void plan_select_modules(struct context *context)
{
    list_each(instance, context->modules)
        instance->is_selected =
            !instance->module->select || instance->module->select(instance->self, context);
}

static void choose_mechanisms(struct context *context)
{
    bool *builds = context->plan.builds;
    for (int id = 0; id < MECHANISM_COUNT; id++) {
        if (mechanisms[id].need != NEEDS_MODULE)
            plan_enable(context, id);
    }
    builds[MECHANISM_SECRET_MASKS] &=
        builds[MECHANISM_FRESH_ROOT] || builds[MECHANISM_PRIVATE_DIRS];
    /* A command that keeps its capabilities can read init, dumpable or not. */
    builds[MECHANISM_SEALED_INIT] &= builds[MECHANISM_NO_CAPABILITIES];
    /* Init keeps the deadline, and its calls are not trapped, so it is sealed even without L5. */
    builds[MECHANISM_SEALED_INIT] |= builds[MECHANISM_PID_NAMESPACE];
}

int plan_levels(struct context *context, struct error *err)
{
    static int (*const steps[])(struct context *, struct error *) = {
        choose_named,         add_what_modules_need, defaults_yield, add_what_no_exits_needs,
        add_what_layers_need, add_defaults,          check_exact,
    };
    context->plan.target = profile_target(context->profile);
    array_each(step, steps) {
        if ((*step)(context, err) < 0)
            return -1;
    }
    choose_mechanisms(context);
    plan_select_modules(context);
    return 0;
}

struct fingerprint plan_aim(const struct plan *plan)
{
    struct fingerprint aim = fingerprint_blank();
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (plan->offers[layer])
            aim.strength[layer] = plan->offers[layer]->level;
    }
    return aim;
}
