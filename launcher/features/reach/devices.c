/* Passes in devices, and tells the probe where they are. What they cost is for it to find. */
#include <unistd.h>

#include "common/path.h"
#include "launcher/features/reach/planning.h"
#include "launcher/host/pattern.h"
#include "launcher/survey/surveyor.h"

static bool is_device(const struct stat *status)
{
    return S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode);
}

static int check_access(const struct reach_planner *planner, const struct resolved *place)
{
    if (planner->plan->builds[MECHANISM_STAND_IN] && !(place->status.st_mode & S_IROTH))
        return fail(planner->err,
                    "root's sandbox has an unprivileged id, which may not open %s; run astbox as "
                    "a user who may",
                    place->path);
    if (access(place->path, R_OK) < 0 && access(place->path, W_OK) < 0)
        return fail_errno(planner->err, "you may not open %s", place->path);
    return 0;
}

static int add_mount(const struct reach_planner *planner, const struct resolved *place)
{
    struct plan *plan = planner->plan;
    const struct mount *under = plan_mount_at(plan, place->path);
    if (!plan_confines_files(plan) || (under && under->kind == MOUNT_DEVICE))
        return 0;
    bool over_host = under && (under->kind != MOUNT_SCRATCH || under->image);
    if (over_host && (under->kind != MOUNT_SHARE || under->writable))
        return fail_input(planner->err, "%s lies in %s (%s), where no device can be passed in",
                          place->path, under->path, under->why);
    list_add(planner->pool, plan->mounts,
             (struct mount){place->path, MOUNT_DEVICE, "passed in", .status = place->status,
                            .writable = true, .over_host = over_host});
    return 0;
}

static int add_device(const struct reach_planner *planner, const struct resolved *place)
{
    struct survey *survey = planner->survey;
    list_each(earlier, planner->plan->reach.devices) {
        if (streq(earlier->path, place->path))
            return 0;
    }
    const struct link *link = untrusted_link(survey, place);
    if (link)
        return fail_input(
            planner->err,
            "%s is a link that a sandbox could have made; if you do mean %s, name that", link->path,
            place->path);
    enum device_class class = device_classify(&place->status);
    if (class == DEVICE_TERMINAL)
        return fail_input(planner->err,
                          "%s is a terminal, where a sandbox could read what you type; the "
                          "command gets one of its own",
                          place->path);
    if (check_access(planner, place) < 0 || add_mount(planner, place) < 0)
        return -1;
    list_add(planner->pool, planner->plan->reach.devices,
             (struct passed_device){place->path, class});
    if (class != DEVICE_PLAIN)
        list_add(planner->pool, survey->landmarks,
                 landmark_make(device_landmark(class), place->path, &place->status));
    return 0;
}

/* A folder stands for the devices directly in it. */
static int add_named(const struct reach_planner *planner, const char *path)
{
    struct resolved place;
    if (resolve_path(planner->pool, path, &place) < 0)
        return fail_input_errno(planner->err, "cannot reach %s", path);
    if (!place.exists)
        return fail_input(planner->err, "%s does not exist", path);
    if (is_device(&place.status))
        return add_device(planner, &place);
    bool found = false;
    strings entries = pattern_resolve(planner->pool, path, "*");
    list_each(entry, entries) {
        if (!resolve_existing(planner->pool, *entry, &place) || !is_device(&place.status))
            continue;
        if (add_device(planner, &place) < 0)
            return -1;
        found = true;
    }
    return found ? 0
                 : fail_input(planner->err,
                              "%s is not a device, nor a folder of them; --read shows other things",
                              path);
}

int devices_plan(const struct reach_planner *planner)
{
    list_each(setting, planner->config->devices) {
        if (add_named(planner, setting->value) < 0)
            return fail_within(planner->err, "%s", setting->origin);
    }
    return 0;
}
