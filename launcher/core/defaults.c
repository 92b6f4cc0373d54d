#include "launcher/core/defaults.h"

#include "launcher/core/advice.h"

void defaults_give_up(struct context *context, enum layer layer, const char *why)
{
    struct plan *plan = &context->plan;
    const struct offer *rest = offer_partial(plan->backend->offers, context->host, layer);
    int level = rest ? rest->level : 0;
    plan->reasons[layer] =
        pool_format(context->pool,
                    "the target has %s:%d in place of the built-in profile's %s:%d, since %s%s%s",
                    layer_id(layer), level, layer_id(layer), plan->target.strength[layer], why,
                    rest ? "; still built: " : "", rest ? rest->summary : "");
    list_add(context->pool, plan->lowered, plan->reasons[layer]);
    plan->offers[layer] = rest;
    plan->target.strength[layer] = level;
}

/* The highest level of OTHER that holds with LAYER at LEVEL. */
static int highest_beside(const struct context *context, enum layer other, enum layer layer,
                          int level)
{
    int highest = 0;
    for (const struct offer *offer = context->plan.backend->offers; offer->summary; offer++) {
        if (offer->layer == other && offer->needs[layer] <= level && offer->level > highest)
            highest = offer->level;
    }
    return highest;
}

/* The target under which LAYER can have the level that was selected. */
static const char *advise(const struct context *context, enum layer layer)
{
    int level = context->plan.selected[layer].level;
    struct fingerprint changes = fingerprint_blank();
    changes.strength[layer] = level;
    for (int other = 0; other < LAYER_COUNT; other++) {
        const struct offer *offer = context->plan.offers[other];
        if (offer && offer->needs[layer] > level &&
            profile_firm_level(context->profile, other) != DASH)
            changes.strength[other] = highest_beside(context, other, layer, level);
    }
    return advice_target(context->pool, context->profile, &changes);
}

static int lower_dependents(struct context *context, enum layer layer, struct error *err)
{
    const struct demand *selected = &context->plan.selected[layer];
    for (int other = 0; other < LAYER_COUNT; other++) {
        const struct offer *offer = context->plan.offers[other];
        if (!offer || offer->needs[layer] <= selected->level)
            continue;
        const char *why = pool_format(
            context->pool, "%s selects %s:%d, and %s:%d needs %s:%d", selected->by, layer_id(layer),
            selected->level, layer_id(other), offer->level, layer_id(layer), offer->needs[layer]);
        if (profile_firm_level(context->profile, other) != DASH)
            return fail_input(err, "%s; %s", why, advise(context, layer));
        defaults_give_up(context, other, why);
    }
    return 0;
}

static int yield_layer(struct context *context, enum layer layer, struct error *err)
{
    const struct profile *profile = context->profile;
    struct plan *plan = &context->plan;
    struct demand selected = plan->selected[layer];
    const char *id = layer_id(layer);
    int firm = profile_firm_level(profile, layer);
    if (firm != DASH && firm != selected.level)
        return fail_input(err, "%s needs %s:%d, but %s names %s:%d; %s", selected.by, id,
                          selected.level, profile->target_origin[layer], id, firm,
                          advise(context, layer));
    if (lower_dependents(context, layer, err) < 0)
        return -1;
    if (plan->needed[layer].level > selected.level)
        return fail_input(err, "%s needs %s:%d, but %s, which needs %s:%d; leave out %s",
                          selected.by, id, selected.level, plan->needed[layer].by, id,
                          plan->needed[layer].level, selected.by);

    int before = plan->target.strength[layer];
    const char *reason = pool_format(context->pool, "%s selects it", selected.by);
    if (before != DASH && before != selected.level)
        reason =
            pool_format(context->pool, "%s, in place of the %s's %s:%d", reason,
                        profile->is_suggested[layer] ? "built-in profile" : "default", id, before);
    plan->target.strength[layer] = selected.level;
    plan->offers[layer] = NULL;
    return plan_raise(context, layer, selected.level, reason, err);
}

int defaults_yield(struct context *context, struct error *err)
{
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (context->plan.selected[layer].by && yield_layer(context, layer, err) < 0)
            return -1;
    }
    return 0;
}

/* A layer that OFFER needs at more than LEVELS has, or LAYER_COUNT. */
static enum layer unmet_need(const struct offer *offer, const int *levels)
{
    int layer = 0;
    while (layer < LAYER_COUNT && offer->needs[layer] <= levels[layer])
        layer++;
    return layer;
}

/* A level that the host cannot build is not lowered here, but refused later. */
static const struct offer *offer_anywhere(const struct context *context, enum layer layer,
                                          int level)
{
    const struct offer *offer =
        offer_from(context->plan.backend->offers, context->host, layer, level);
    return offer ? offer : plan_offer_anywhere(&context->plan, layer, level);
}

/* Lowers the default's LEVELS until each has what it needs. CAUSES gets, for each, the named layer
 * that ruled it out.
 */
static void settle(const struct context *context, int *levels, enum layer *causes)
{
    const struct profile *profile = context->profile;
    for (bool changed = true; changed;) {
        changed = false;
        for (int layer = 0; layer < LAYER_COUNT; layer++) {
            if (profile->defaults.strength[layer] == DASH || levels[layer] == 0)
                continue;
            const struct offer *offer = offer_anywhere(context, layer, levels[layer]);
            enum layer lacking = offer ? unmet_need(offer, levels) : LAYER_COUNT;
            if (lacking == LAYER_COUNT)
                continue;
            levels[layer]--;
            causes[layer] = causes[lacking];
            changed = true;
        }
    }
}

void defaults_fit(struct context *context)
{
    struct pool *pool = context->pool;
    const struct profile *profile = context->profile;
    struct plan *plan = &context->plan;
    int *target = plan->target.strength;
    int levels[LAYER_COUNT];
    enum layer causes[LAYER_COUNT];
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        levels[layer] = plan_level(plan, layer);
        if (profile->defaults.strength[layer] != DASH && target[layer] > levels[layer])
            levels[layer] = target[layer];
        causes[layer] = layer;
    }
    settle(context, levels, causes);

    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (profile->defaults.strength[layer] == DASH || levels[layer] >= target[layer])
            continue;
        const struct offer *partial = offer_partial(plan->backend->offers, context->host, layer);
        if (partial && !plan->offers[layer] && unmet_need(partial, levels) == LAYER_COUNT) {
            plan->offers[layer] = partial;
            levels[layer] = partial->level;
        }
        enum layer cause = causes[layer];
        plan->reasons[layer] = pool_format(
            pool,
            "the target has %s:%d in place of the default's %s:%d, which needs more than the %s:%d "
            "that %s names",
            layer_id(layer), levels[layer], layer_id(layer), target[layer], layer_id(cause),
            profile->target.strength[cause], profile->target_origin[cause]);
        list_add(pool, plan->lowered, plan->reasons[layer]);
        target[layer] = levels[layer];
    }
}
