/* Puts a kept home in the place of the one that lasts one run. Init makes mount points by path,
 * which is safe only in its own empty folders, so those in this one are left to homes_enter. */
#include "common/path.h"
#include "launcher/features/reach/homes.h"
#include "launcher/features/reach/planning.h"
#include "launcher/layers/secrets/logins.h"

static mode_t type_of(const struct mount *mount)
{
    switch (mount->kind) {
    case MOUNT_LINK:
        return S_IFLNK;
    case MOUNT_FILE:
        return mount->text ? S_IFREG : S_IFDIR;
    case MOUNT_SHARE:
        return S_ISDIR(mount->status.st_mode) ? S_IFDIR : S_IFREG;
    case MOUNT_DEVICE:
    case MOUNT_CERTIFICATES:
        return S_IFREG;
    default:
        return S_IFDIR;
    }
}

static bool sits_on(const struct reach_planner *planner, const struct mount *mount,
                    const struct mount *home)
{
    return mount != home && path_within(mount->path, home->path) &&
           plan_mount_at(planner->plan, path_parent(planner->pool, mount->path)) == home;
}

static void take_over_nodes(const struct reach_planner *planner, const struct mount *home)
{
    struct plan *plan = planner->plan;
    typeof(plan->mounts) kept = {0};
    list_each(mount, plan->mounts) {
        bool is_made = mount->kind == MOUNT_FILE || mount->kind == MOUNT_LINK;
        bool in_home =
            is_made ? path_within(mount->path, home->path) : sits_on(planner, mount, home);
        if (in_home)
            list_add(planner->pool, plan->reach.home_nodes,
                     (struct home_node){path_beneath(mount->path, home->path), type_of(mount),
                                        is_made ? mount->text : NULL});
        mount->over_host |= in_home;
        if (!in_home || !is_made)
            list_add(planner->pool, kept, *mount);
    }
    plan->mounts = kept;
}

static struct mount *find_scratch(const struct plan *plan, const char *path)
{
    list_each(mount, plan->mounts) {
        if (mount->kind == MOUNT_SCRATCH && streq(mount->path, path))
            return mount;
    }
    return NULL;
}

static void move_variable(const struct reach_planner *planner, const char *from, const char *to)
{
    list_each(entry, planner->plan->environment) {
        if (streq(*entry, pool_format(planner->pool, "HOME=%s", from)))
            *entry = pool_format(planner->pool, "HOME=%s", to);
    }
}

int home_plan(const struct reach_planner *planner)
{
    const struct reach_setting *name = &planner->config->home;
    struct pool *pool = planner->pool;
    struct plan *plan = planner->plan;
    if (!name->value)
        return 0;
    if (plan_aim(plan).strength[LAYER_FILESYSTEM] == MAX_STRENGTH)
        return fail_input(planner->err,
                          "%s: a home cannot be kept at L3:4, where no write reaches the host",
                          name->origin);
    bool unmounted = plan->builds[MECHANISM_PRIVATE_FOLDERS];
    const char *path =
        unmounted ? path_join(pool, plan->private_folder, "home") : planner->survey->home;
    if (!find_scratch(plan, path))
        return fail_input(
            planner->err,
            "%s: this sandbox sees your own home; name L3:3, and grant less than that",
            name->origin);

    take_over_nodes(planner, find_scratch(plan, path));
    struct mount *home = find_scratch(plan, path);
    const char *files = homes_files(pool, planner->survey->state, name->value);
    *home = (struct mount){
        .path = unmounted ? files : path,
        .kind = MOUNT_SHARE,
        .why = pool_format(pool, "the kept home '%s'", name->value),
        .source = files,
        .status = {.st_mode = S_IFDIR, .st_uid = planner->host->uid, .st_gid = planner->host->gid},
        .writable = true,
        .as_owner = planner->host->is_root,
        .over_host = home->over_host,
        .on_image = home->on_image,
    };
    if (unmounted)
        move_variable(planner, path, files);
    plan->reach.home = name->value;
    return logins_note(pool, planner->survey, files, home->path, planner->err);
}
