#include "launcher/layers/actions/planning.h"

#include "launcher/supervise/verdict.h"

static int fail_exit(const char *name, bool is_http, struct error *err)
{
    return fail(err, "L6:3 allows no exit, and %s is one; remove it, or ask for %s", name,
                is_http ? "L6:2" : "L6:1");
}

static bool can_have_rules(const struct exit *way)
{
    return streq(way->kind, "credential") || streq(way->kind, "host");
}

static const char *exit_name(struct pool *pool, const struct exit *way)
{
    if (streq(way->kind, "credential"))
        return pool_format(pool, "the route '%s' to %s", way->name, way->to);
    if (streq(way->kind, "port"))
        return pool_format(pool, "the published port %s", way->to);
    return streq(way->kind, "host") ? way->to : pool_format(pool, "the %s %s", way->kind, way->to);
}

int actions_check_request(const struct host *host, const struct profile *profile, struct error *err)
{
    if (profile->target.strength[LAYER_ACTIONS] == 3 && profile->exits.allowed.count > 0)
        return fail_exit(profile->exits.allowed.items[0].host, true, err);
    if (profile->tools.count == 0 && profile->aisi.fixed_tools)
        return fail_input(err, "T1 is a fixed set of tools, and none is listed; name each program "
                               "with --tool, or under 'tools' in a profile");
    if (profile->tools.count == 0)
        return 0;
    if (host->landlock_abi == 0)
        return fail(err, "T1 cannot be built here: a list of tools needs Landlock, which this "
                         "kernel lacks or has turned off");
    if (host->why_no_namespaces)
        return fail(err,
                    "T1 cannot be built here: it takes mounts to keep the dynamic loader from "
                    "running any program, but %s",
                    host->why_no_namespaces);
    return 0;
}

struct level_need actions_need(const struct profile *profile, enum layer layer)
{
    if (layer == LAYER_FILESYSTEM && profile->tools.count > 0)
        return (struct level_need){3, "tools are listed"};
    if (layer == LAYER_ACTIONS && profile->commands.count > 0)
        return (struct level_need){1, "there are rules on commands"};
    /* L6:2 would do with L4:3, but that is a firewall, and with no host it has nothing to pass. */
    if (layer == LAYER_NETWORK && profile->target.strength[LAYER_ACTIONS] >= 2 &&
        profile->target.strength[LAYER_NETWORK] == DASH && profile->exits.allowed.count == 0)
        return (struct level_need){4, "L6 allows no exit that has no rules"};
    return (struct level_need){0};
}

const struct exit *actions_unruled_exit(struct pool *pool, const struct plan *plan)
{
    exits ways = planned_exits(pool, plan);
    list_each(way, ways) {
        if (!way->ruled)
            return way;
    }
    return NULL;
}

int actions_check_exits(struct pool *pool, const struct plan *plan, struct error *err)
{
    int level = plan->offers[LAYER_ACTIONS] ? plan->offers[LAYER_ACTIONS]->level : 0;
    if (level < 2)
        return 0;
    exits ways = planned_exits(pool, plan);
    const struct exit *way = level == 3 ? ways.items : actions_unruled_exit(pool, plan);
    if (!way)
        return 0;
    if (level == 3)
        return fail_exit(exit_name(pool, way), can_have_rules(way), err);
    error_set(err, ERROR_FAILED, 0,
              "L6:2 needs rules on every exit, and %s has none that limit its methods or paths",
              exit_name(pool, way));
    if (streq(way->kind, "credential"))
        return fail_advise(err, "give the route 'endpoints', or its host a rule under 'actions'");
    if (streq(way->kind, "host"))
        return fail_advise(err,
                           "add one to the profile, as in 'actions: [allow: {host: \"%.*s\", "
                           "method: GET}]'",
                           (int)strcspn(way->to, ":"), way->to);
    return fail_advise(err, "only HTTP can have them, so remove it");
}

int actions_check_no_exits(struct pool *pool, const struct profile *profile,
                           const struct plan *plan, struct error *err)
{
    if (!profile->no_exits)
        return 0;
    exits ways = planned_exits(pool, plan);
    if (ways.count > 0)
        return fail(err, "no exits are allowed, and %s is one; remove it",
                    exit_name(pool, &ways.items[0]));
    if (plan_aim(plan).strength[LAYER_NETWORK] < 2)
        return fail(err,
                    "no exits are allowed, and L4:1 leaves the host's network open; name L4:4");
    return 0;
}
