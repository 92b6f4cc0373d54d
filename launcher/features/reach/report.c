#include "launcher/features/reach/report.h"

void reach_add_exits(struct pool *pool, const struct reach_plan *plan, exits *list)
{
    list_each(port, plan->ports) {
        const char *name = pool_format(pool, "%u", port->inside);
        list_add(
            pool, *list,
            (struct exit){"port", pool_format(pool, "127.0.0.1:%u", port->outside), name, false});
    }
    list_each(device, plan->devices) {
        if (device->class == DEVICE_NETWORK || device->class == DEVICE_HOST)
            list_add(pool, *list, (struct exit){.kind = "device", .to = device->path});
    }
    if (plan->clipboard)
        list_add(pool, *list, (struct exit){.kind = "terminal", .to = "clipboard"});
}

void reach_report(json_t *report, const struct reach_plan *plan)
{
    json_t *devices = json_array();
    list_each(device, plan->devices)
        json_add(devices, json_pack("{so ss}", "path", json_text(device->path), "opens",
                                    device_opens(device->class)));
    json_put(report, "devices", devices);
    json_put(report, "home", json_text(plan->home));
}

static json_t *shares_of(const struct plan *plan, bool writable)
{
    json_t *paths = json_array();
    if (!plan_confines_files(plan) && writable)
        json_add(paths, json_text("/"));
    list_each(mount, plan->mounts) {
        if (plan_confines_files(plan) && mount->kind == MOUNT_SHARE && mount->writable == writable)
            json_add(paths, json_text(mount->path));
    }
    return paths;
}

static json_t *reachable_in(const json_t *report, const struct plan *plan)
{
    json_t *places = json_array();
    if (plan_aim(plan).strength[LAYER_NETWORK] < 2)
        json_add(places, json_text("any host"));
    const json_t *way = NULL;
    json_each(way, json_object_get(report, "exits"))
        json_add(places, json_incref(json_object_get(way, "to")));
    return places;
}

void reach_report_plan(json_t *report, const struct plan *plan)
{
    reach_report(report, &plan->reach);
    json_put(report, "summary",
             json_pack("{so so so}", "visible", shares_of(plan, false), "writable",
                       shares_of(plan, true), "reachable", reachable_in(report, plan)));
}
