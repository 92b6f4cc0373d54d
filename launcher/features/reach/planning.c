#include "launcher/features/reach/planning.h"

/* Any program on the host could otherwise use the run's credentials. */
static bool leads_to_proxy(const struct plan *plan, uint16_t port)
{
    list_each(door, plan->exits.policy.doors) {
        if (door->port == port && (door->address == INADDR_LOOPBACK || door->address == INADDR_ANY))
            return true;
    }
    return false;
}

static int ports_plan(const struct reach_planner *planner)
{
    struct plan *plan = planner->plan;
    list_each(port, planner->config->ports) {
        if (!plan->builds[MECHANISM_NETWORK_NAMESPACE] && planner->host->why_no_namespaces)
            return fail(planner->err, "%s: a port cannot be published here: %s", port->origin,
                        planner->host->why_no_namespaces);
        if (!plan->builds[MECHANISM_NETWORK_NAMESPACE])
            return fail_input(planner->err,
                              "%s: this target shares the host's network, where a server needs no "
                              "publishing; name L4:3 or L4:4 to open only this port",
                              port->origin);
        if (leads_to_proxy(plan, port->inside))
            return fail_input(planner->err, "%s: inside, port %u belongs to astbox's proxy",
                              port->origin, port->inside);
        list_add(planner->pool, plan->reach.ports, *port);
    }
    if (plan->reach.ports.count > 0)
        list_add(planner->pool, planner->survey->warnings,
                 "a page from a published port runs in your browser, with its network and its "
                 "cookies for localhost");
    return 0;
}

int reach_plan(const struct reach_planner *planner)
{
    planner->plan->reach.clipboard = planner->config->clipboard;
    return ports_plan(planner) < 0 || devices_plan(planner) < 0 ? -1 : home_plan(planner);
}
