#include "launcher/core/defaults.h"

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
