#include "common/bounds.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

bool host_has_swap(void)
{
    struct sysinfo host;
    return sysinfo(&host) < 0 || host.totalswap > 0;
}

static bool leaks_to_swap(struct pool *pool, const char *dir, int version)
{
    if (!host_has_swap())
        return false;
    if (version == 1)
        return cgroup_number(dir, "memory.memsw.limit_in_bytes", NULL) == 0;
    const char *cap = cgroup_read(pool, dir, "memory.swap.max");
    return !cap || streq(cap, "max");
}

static void measure_groups(struct pool *pool, const struct cgroup_place *place,
                           enum controller controller, struct group_caps *caps)
{
    for (const char *dir = place->dir; dir; dir = cgroup_above(pool, place, dir)) {
        uint64_t amount = cgroup_cap(dir, place->version, controller);
        struct stat status;
        if (amount == 0 || stat(dir, &status) < 0 || caps->count++ >= BOUNDS_MAX_CAPS)
            continue;
        caps->innermost_first[caps->count - 1] = (struct group_cap){
            status.st_dev, status.st_ino, amount,
            controller == CONTROLLER_MEMORY && leaks_to_swap(pool, dir, place->version)};
    }
}

const char *bounds_scratch_dir(size_t index)
{
    static const char *const dirs[BOUNDS_SCRATCH_DIRS] = {
        "/tmp", "/var/tmp", "/dev/shm", [BOUNDS_HOME] = "HOME", "TMPDIR"};
    return dirs[index][0] == '/' ? dirs[index] : getenv(dirs[index]);
}

void bounds_measure(const struct cgroup_map *map, struct bounds *bounds)
{
    SCOPED(pool_free) struct pool pool = {0};
    memset(bounds, 0, sizeof *bounds);
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++)
        measure_groups(&pool, &map->places[controller], controller, &bounds->groups[controller]);

    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++) {
        struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
        (void)getrlimit(resource, &limit);
        bounds->soft[resource] = limit.rlim_cur;
        bounds->hard[resource] = limit.rlim_max;
    }
    for (size_t i = 0; i < BOUNDS_SCRATCH_DIRS; i++) {
        const char *dir = bounds_scratch_dir(i);
        struct stat status;
        if (dir && stat(dir, &status) == 0)
            bounds->scratch_devices[i] = status.st_dev;
    }
}

const struct group_cap *bounds_own_cap(const struct bounds *own, const struct bounds *other,
                                       enum controller controller)
{
    const struct group_cap *cap = &own->groups[controller].innermost_first[0];
    const struct group_caps *others = &other->groups[controller];
    if (own->groups[controller].count == 0 || others->count > BOUNDS_MAX_CAPS)
        return NULL;
    /* If the innermost holds the other process, so does every group above it. */
    for (size_t i = 0; i < others->count; i++) {
        const struct group_cap *theirs = &others->innermost_first[i];
        if (theirs->device == cap->device && theirs->inode == cap->inode)
            return NULL;
    }
    return cap;
}
