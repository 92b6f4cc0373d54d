/* Which exits L6:2, L6:3 and --no-exits allow. */
#include "launcher/core/advice.h"
#include "launcher/core/defaults.h"
#include "launcher/modules/rules/module.h"

/* A sandbox that can reach one of the host's sockets or FIFOs also measures no more than L4:3. */
static const char *advise_lower_level(const struct context *context)
{
    const struct spec *spec = &context->spec;
    int network = DASH;
    list_each(way, spec->exits) {
        if (streq(way->kind, "socket") || streq(way->kind, "fifo"))
            network = 3;
    }
    bool are_ruled = spec->exits.count > 0 && !rules_unruled_exit(spec);
    return advice_for_exit(context->pool, context->profile, network, are_ruled ? 2 : 1);
}

int rules_refuse_exit(const struct context *context, const char *name, struct error *err)
{
    return fail(err, "L6:3 allows no exit, and %s is one; remove it, or %s", name,
                advise_lower_level(context));
}

static const char *exit_name(struct pool *pool, const struct exit *way)
{
    if (streq(way->kind, "credential"))
        return pool_format(pool, "the route '%s' to %s", way->name, way->to);
    if (streq(way->kind, "port"))
        return pool_format(pool, "the published port %s", way->to);
    return streq(way->kind, "host") ? way->to : pool_format(pool, "the %s %s", way->kind, way->to);
}

const struct exit *rules_unruled_exit(const struct spec *spec)
{
    list_each(way, spec->exits) {
        if (!way->ruled)
            return way;
    }
    return NULL;
}

int rules_check_exits(struct context *context, struct error *err)
{
    struct pool *pool = context->pool;
    int level = plan_level(&context->plan, LAYER_ACTIONS);
    if (level < 2 || context->spec.exits.count == 0)
        return 0;
    const struct exit *way =
        level == 3 ? context->spec.exits.items : rules_unruled_exit(&context->spec);
    if (!way)
        return 0;
    if (level == 3)
        return rules_refuse_exit(context, exit_name(pool, way), err);
    if (profile_firm_level(context->profile, LAYER_ACTIONS) == DASH) {
        defaults_give_up(context, LAYER_ACTIONS,
                         pool_format(pool, "%s is an exit with no rules", exit_name(pool, way)));
        return 0;
    }
    error_set(err, ERROR_FAILED, 0,
              "L6:2 needs rules on every exit, and %s has none that limit its methods or paths",
              exit_name(pool, way));
    const char *lower = advise_lower_level(context);
    if (streq(way->kind, "credential"))
        return fail_advise(
            err, "give the route 'endpoints', or its host a rule under 'actions', or %s", lower);
    if (streq(way->kind, "host"))
        return fail_advise(err,
                           "add one to the profile, as in 'actions: [allow: {host: \"%.*s\", "
                           "method: GET}]', or %s",
                           (int)strcspn(way->to, ":"), way->to, lower);
    return fail_advise(err, "only HTTP can have them, so remove it, or %s", lower);
}

int rules_check_no_exits(struct context *context, struct error *err)
{
    const char *advice = advice_without_exits(context->pool, context->profile);
    if (context->spec.exits.count > 0)
        return fail(err, "no exits are allowed, and %s is one; %s",
                    exit_name(context->pool, context->spec.exits.items), advice);
    if (plan_level(&context->plan, LAYER_NETWORK) < 2)
        return fail(err, "no exits are allowed, and L4:1 leaves the host's network open; %s",
                    advice);
    return 0;
}
