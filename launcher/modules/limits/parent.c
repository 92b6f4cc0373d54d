#include "launcher/modules/limits/parent.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/path.h"

/* A limit on one of the caller's groups. */
struct caller_cap {
    const char *dir;
    const char *file;
    enum controller controller;
    uint64_t amount;
};

typedef LIST(struct caller_cap) caller_caps;

static void add_other_v2_caps(struct pool *pool, const char *dir, caller_caps *found)
{
    static const char *const files[] = {
        "memory.high",      "memory.swap.high", "memory.swap.max",
        "memory.zswap.max", "cpuset.cpus",      "cpuset.mems",
    };
    array_each(file, files) {
        const char *text = cgroup_read(pool, dir, *file);
        if (text && *text && !streq(text, "max"))
            list_add(pool, *found, (struct caller_cap){dir, *file, CONTROLLER_MEMORY, 0});
    }
}

/* On v2 a process moves for every controller at once, wanted or not. */
static caller_caps find_caller_caps(struct pool *pool, const struct parents *parents)
{
    caller_caps found = {0};
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        const struct cgroup_place *place = &parents->callers.places[controller];
        if (place->version != parents->version)
            continue;
        for (const char *at = place->dir; at; at = cgroup_above(pool, place, at)) {
            uint64_t amount = cgroup_cap(at, place->version, controller);
            if (amount > 0)
                list_add(pool, found,
                         (struct caller_cap){at, cgroup_cap_file(place->version, controller),
                                             controller, amount});
            if (place->version == 2 && controller == CONTROLLER_MEMORY)
                add_other_v2_caps(pool, at, &found);
        }
    }
    return found;
}

/* systemd puts a cap on the tasks of nearly every unit, so that one is copied to the run's
 * group. A copy of any other would let the caller use twice as much. */
static int keep_caller_caps(struct parents *parents, const caller_caps *all,
                            const struct cgroup_place *place, const char *parent, struct error *err)
{
    list_each(cap, *all) {
        if (!path_within(cap->dir, place->mount->point) || path_within(parent, cap->dir))
            continue;
        if (cap->controller != CONTROLLER_PIDS)
            return fail(err,
                        "a cgroup in %s would escape %s/%s, which binds astbox; give "
                        "--cgroup-parent an empty group beneath that one or, under systemd, set "
                        "Delegate=yes on its unit and start astbox alone in it",
                        parent, cap->dir, cap->file);
        if (!parents->inherited_pids_cap || cap->amount < parents->inherited_pids_cap)
            parents->inherited_pids_cap = cap->amount;
    }
    return 0;
}

const char *parent_resolve(struct pool *pool, const struct cgroup_map *map,
                           const struct cgroup_place *place, const char *named)
{
    size_t length = strlen(named);
    named = pool_copy_n(pool, named, length - (length > 1 && named[length - 1] == '/'));
    if (named[0] != '/')
        return path_join(pool, place->dir, named);
    /* A directory in one hierarchy stands for the group of that name in each. */
    list_each(mount, map->mounts) {
        if (path_within(named, mount->point)) {
            const char *rest = path_beneath(named, mount->point);
            return cgroup_dir(pool, place->mount,
                              *rest ? path_join(pool, mount->root, rest) : mount->root);
        }
    }
    return cgroup_dir(pool, place->mount, named);
}

static int resolve(struct pool *pool, const struct parents *parents,
                   const struct cgroup_place *place, const char *named, const char **dir,
                   struct error *err)
{
    *dir = parent_resolve(pool, &parents->callers, place, named);
    if (!*dir)
        return fail(err, "--cgroup-parent: %s is not beneath %s", named, place->mount->point);
    if (access(*dir, F_OK) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "--cgroup-parent: %s", *dir);
    return fail_advise(err, "make it with 'sudo install -d -o %u %s'", geteuid(), *dir);
}

static int advise_v1(struct pool *pool, const struct parents *parents, const char *named,
                     struct error *err)
{
    const char *dirs = "";
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        const struct cgroup_place *place = &parents->callers.places[controller];
        const char *dir =
            parents->wanted[controller] && place->dir
                ? parent_resolve(pool, &parents->callers, place, named ? named : "astbox")
                : NULL;
        if (dir)
            dirs = pool_format(pool, "%s %s", dirs, dir);
    }
    return fail_advise(err, "run 'sudo install -d -o %u%s'%s", geteuid(), dirs,
                       named ? "" : ", and give '--cgroup-parent astbox'");
}

static int find_v1(struct pool *pool, const char *named, struct parents *parents, struct error *err)
{
    caller_caps all = named ? find_caller_caps(pool, parents) : (caller_caps){0};
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        const struct cgroup_place *place = &parents->callers.places[controller];
        const char *dir = place->dir;
        if (!parents->wanted[controller])
            continue;
        if (named && (resolve(pool, parents, place, named, &dir, err) < 0 ||
                      keep_caller_caps(parents, &all, place, dir, err) < 0))
            return -1;
        if (faccessat(AT_FDCWD, dir, W_OK, AT_EACCESS) < 0) {
            error_set(err, ERROR_FAILED, errno, "cannot make a cgroup in %s", dir);
            return advise_v1(pool, parents, named, err);
        }
        parents->dirs[controller] = dir;
    }
    return 0;
}

/* No v1 hierarchy is named "io", so this is v2's on every host. */
static const struct cgroup_place *unified_place(const struct cgroup_map *map)
{
    return &map->places[CONTROLLER_IO];
}

static int try_parent(struct pool *pool, struct parents *parents, const caller_caps *all,
                      const char *dir, struct error *err)
{
    parents->inherited_pids_cap = 0;
    if (keep_caller_caps(parents, all, unified_place(&parents->callers), dir, err) < 0)
        return -1;
    parents->wanted[CONTROLLER_PIDS] |= parents->inherited_pids_cap > 0;
    if (unified_check(pool, parents, dir, err) < 0)
        return -1;
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++)
        parents->dirs[controller] = parents->wanted[controller] ? dir : NULL;
    return 0;
}

static int try_new_scope(struct pool *pool, const char *name, struct parents *parents,
                         const caller_caps *all, struct error *err)
{
    if (systemd_enter_scope(pool, name, err) < 0)
        return -1;
    struct cgroup_map now;
    cgroup_map_read(pool, &now);
    const char *dir = unified_place(&now)->dir;
    if (!dir || !starts_with(path_name(dir), name))
        return fail(err, "systemd did not move astbox into its scope; give --cgroup-parent");
    parents->is_scope = true;
    return try_parent(pool, parents, all, dir, err);
}

/* A delegated tree keeps its processes in a leaf, so the group above comes first. Using the
 * caller's own closes it to other processes while the run lasts. systemd rewrites the controllers
 * of any group that it has not delegated. */
static int find_v2(struct pool *pool, const char *named, const char *name, struct parents *parents,
                   struct error *err)
{
    const struct cgroup_place *place = unified_place(&parents->callers);
    caller_caps all = find_caller_caps(pool, parents);
    const char *dir = NULL;
    if (named)
        return resolve(pool, parents, place, named, &dir, err) < 0
                   ? -1
                   : try_parent(pool, parents, &all, dir, err);

    bool managed = systemd_is_running();
    const char *above = cgroup_above(pool, place, place->dir);
    struct error ignored;
    bool above_serves = above && (!managed || systemd_has_delegated(place, above)) &&
                        try_parent(pool, parents, &all, above, &ignored) == 0;
    if (above_serves && !parents->inherited_pids_cap)
        return 0;
    if (try_parent(pool, parents, &all, place->dir, err) == 0 &&
        (!managed || systemd_has_delegated(place, place->dir)))
        return 0;
    if (above_serves)
        return try_parent(pool, parents, &all, above, err);
    return managed ? try_new_scope(pool, name, parents, &all, err) : -1;
}

static int check_mounted(const struct parents *parents, enum controller controller,
                         struct error *err)
{
    const struct cgroup_place *place = &parents->callers.places[controller];
    const char *name = controller_name(controller);
    if (controller == CONTROLLER_IO && parents->version == 1)
        return fail(err, "this host's controllers are cgroup v1, which cannot cap buffered writes; "
                         "remove 'io', or boot with systemd.unified_cgroup_hierarchy=1");
    if (place->version != parents->version || !place->dir)
        return fail(err,
                    "no mount under " CGROUP_MOUNT " shows astbox's own %s cgroup; run "
                    "'sudo mount -t cgroup2 none " CGROUP_MOUNT "', or start the container with a "
                    "cgroup namespace and that mount",
                    name);
    if (!place->mount->writable)
        return fail(err,
                    "%s is mounted read-only; start the container with its cgroup writable, as "
                    "with Podman's '--security-opt unmask=" CGROUP_MOUNT "'",
                    place->mount->point);
    return 0;
}

int parents_find(struct pool *pool, const char *named, const char *name, struct parents *parents,
                 struct error *err)
{
    cgroup_map_read(pool, &parents->callers);
    parents->version = 2;
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        if (parents->wanted[controller] && parents->callers.places[controller].version == 1)
            parents->version = 1;
    }
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        if (parents->wanted[controller] && check_mounted(parents, controller, err) < 0)
            return -1;
    }
    return parents->version == 2 ? find_v2(pool, named, name, parents, err)
                                 : find_v1(pool, named, parents, err);
}
