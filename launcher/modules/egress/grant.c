/* `astbox allow`: adds a host to the list of a run in progress. */
#include "common/fd.h"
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

/* A port of the host's loopback appears on the sandbox's own. */
static int listen_for(struct egress *egress, struct destination to, int *listener,
                      struct error *err)
{
    const struct policy *policy = &egress->plan.policy;
    uint32_t address = 0;
    if (!host_is_loopback(to.host, &address))
        return 0;
    if (policy->listeners.count + egress->granted_listeners >= MAX_LISTENERS)
        return fail(err, "it has %d ports of the loopback already", MAX_LISTENERS);
    if ((*listener = network_listen(egress, address, to.port, err)) < 0)
        return -1;
    egress->granted_listeners++;
    return 0;
}

static int add_destination(struct egress *egress, struct destination to, struct error *err)
{
    struct context *context = egress->context;
    struct egress_config *config = &egress->plan.policy.config;
    struct broker_message message = {.kind = BROKER_ALLOW, .id = to.port};
    memcpy(message.text, to.host, strnlen(to.host, HOST_SIZE));
    SCOPED_FD listener = -1;
    if (listen_for(egress, to, &listener, err) < 0 ||
        broker_send(&egress->broker, &message, listener, err) < 0)
        return -1;
    list_add(context->pool, config->allowed, to);
    struct exit way = {"host", destination_format(context->pool, to), NULL,
                       policy_has_rules(config, to)};
    list_add(context->pool, context->verdict.exits, way);
    list_add(context->pool, context->spec.exits, way); /* the verdict may be reached again */
    return 0;
}

int egress_add_host(struct egress *egress, const char *host, struct error *err)
{
    const struct policy *policy = &egress->plan.policy;
    struct egress_config wanted = {0};
    if (config_add_allowed(egress->context->pool, &wanted, host, err) < 0)
        return fail_within(err, "--allow");
    if (policy->config.allowed.count + wanted.allowed.count > MAX_ALLOWED)
        return fail(err, "its list is full, at %d pairs of host and port", MAX_ALLOWED);
    list_each(to, wanted.allowed) {
        if (check_rules_hold(policy, &egress->context->verdict, *to, err) < 0)
            return -1;
    }
    list_each(to, wanted.allowed) {
        if (!policy_allows(&policy->config, *to) && add_destination(egress, *to, err) < 0)
            return -1;
    }
    return 0;
}

int egress_grant(void *self, struct context *context, const struct grant *grant, struct error *err)
{
    struct egress *egress = self;
    int level = context->verdict.score.strength[LAYER_NETWORK];
    if (grant->kind != GRANT_HOST)
        return 0;
    if (level > 2)
        return fail(err,
                    "at L4:%d the exits are fixed at launch; start a run with --allow, or with "
                    "--ask, whose list can change",
                    level);
    if (level < 2 || !egress->plan.policy.can_change)
        return fail(err, "it has no allow-list that is enforced; only a run at L4:2 takes this");
    if (context->profile->no_exits)
        return fail(err, "it was started with no exits allowed");
    if (context->is_revoked)
        return fail(err, "its exits were revoked, which is for good");
    int added = egress_add_host(egress, grant->argument, err);
    asking_release_listed(egress);
    return added < 0 ? -1 : 1;
}
