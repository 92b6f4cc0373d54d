/* What other modules may ask of this one. */
#include "launcher/modules/egress/config.h"
#include "launcher/modules/egress/internal.h"

static struct egress *egress_of(const struct context *context)
{
    return context_module(context, &egress_module);
}

const char *egress_first_allowed_host(const struct context *context)
{
    const destinations *allowed = &egress_of(context)->config.allowed;
    return allowed->count > 0 ? allowed->items[0].host : NULL;
}

strings egress_credential_names(const struct context *context)
{
    strings names = {0};
    list_each(route, egress_of(context)->config.routes)
        list_add(context->pool, names, route->name);
    return names;
}

bool egress_has_proxy(const struct context *context)
{
    return egress_of(context)->plan.needed;
}

void egress_set_decoy(struct context *context, const char *key)
{
    egress_of(context)->plan.policy.decoy = key;
}

int egress_check_host(const char *host, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (config_add_allowed(&pool, &(struct egress_config){0}, host, err) < 0)
        return fail_within(err, "--allow");
    return 0;
}

struct egress_config *egress_config_of(struct pool *pool, const struct host *host,
                                       struct profile *profile, struct error *err)
{
    struct egress *egress = profile_module(profile, &egress_module);
    return egress_module.configure(egress, pool, host, profile, err) < 0 ? NULL : &egress->config;
}

void egress_set_store(struct context *context, int channel)
{
    egress_of(context)->store_channel = channel;
}

void egress_end_proxy(struct context *context)
{
    if (context->phase >= PHASE_RUNNING)
        proxy_conclude(egress_of(context));
    proxy_stop(egress_of(context));
}
