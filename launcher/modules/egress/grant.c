/* `astbox allow`: adds a host to the list of a run in progress. */
#include "launcher/modules/egress/config.h"
#include "launcher/modules/egress/internal.h"

/* The levels that the run was measured at must stay true. */
static int check_rules_hold(const struct policy *policy, const struct verdict *verdict,
                            struct destination to, struct error *err)
{
    if (!policy_has_rules(&policy->config, to))
        return verdict->score.strength[LAYER_ACTIONS] >= 2
                   ? fail(err, "at L6:2 every exit has rules, and none names %s:%u", to.host,
                          to.port)
                   : 0;
    list_each(name, policy->inspected) {
        if (host_matches(*name, to.host))
            return 0;
    }
    return fail(err, "rules name %s, and the run has no certificate to apply them with", to.host);
}

int egress_grant(struct egress *egress, struct context *context, const char *host,
                 struct error *err)
{
    struct pool *pool = context->pool;
    struct egress_config *config = &egress->plan.policy.config;
    struct egress_config wanted = {0};
    if (config_add_allowed(pool, &wanted, host, err) < 0)
        return fail_within(err, "--allow");
    if (config->allowed.count + wanted.allowed.count > MAX_ALLOWED)
        return fail(err, "its list is full, at %d pairs of host and port", MAX_ALLOWED);
    list_each(to, wanted.allowed) {
        if (check_rules_hold(&egress->plan.policy, &context->verdict, *to, err) < 0)
            return -1;
    }
    list_each(to, wanted.allowed) {
        if (policy_allows(config, *to))
            continue;
        struct broker_message message = {.kind = BROKER_ALLOW, .id = to->port};
        memcpy(message.text, to->host, strnlen(to->host, HOST_SIZE));
        if (broker_send(&egress->broker, &message, -1, err) < 0)
            return -1;
        list_add(pool, config->allowed, *to);
        list_add(pool, context->verdict.exits,
                 (struct exit){"host", destination_format(pool, *to), NULL,
                               policy_has_rules(config, *to)});
    }
    return 0;
}
