/* Init's part of the resource limits: the cgroups and the rlimits, before there is any workload. */
#include <sys/mount.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/confine/steps.h"

#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static int mount_v2(void)
{
    return mount("cgroup2", CGROUP_MOUNT, "cgroup2", INERT | MS_RDONLY, NULL);
}

static int mount_v1(const char *hierarchy)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *point = path_join(&pool, CGROUP_MOUNT, hierarchy);
    if (mkdir(point, 0755) < 0 ||
        mount("cgroup", point, "cgroup", INERT | MS_RDONLY, hierarchy) < 0)
        return -1;
    strings names = text_split(&pool, hierarchy, ",");
    list_each(name, names) {
        if (names.count > 1 && symlink(hierarchy, path_join(&pool, CGROUP_MOUNT, *name)) < 0)
            return -1;
    }
    return 0;
}

/* A fresh mount starts at the top of the cgroup namespace, which is the run's own group. It goes
 * where runtimes, and the probe, look for their limits. */
static int mount_cgroups(const struct spec_fds *fds)
{
    bool is_v2 = cgroups_are_v2(fds);
    if (is_v2 && mount_v2() == 0)
        return 0;
    if (mount("tmpfs", CGROUP_MOUNT, "tmpfs", INERT, "mode=0755") < 0)
        return -1;
    /* A filesystem cannot be mounted straight on itself, and a copy of the host's /sys has it. */
    if (is_v2)
        return mount_v2();
    list_each(cgroup, fds->cgroups) {
        if (mount_v1(cgroup->hierarchy) < 0)
            return -1;
    }
    return mount(NULL, CGROUP_MOUNT, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | INERT, NULL);
}

static int lower_rlimit(const struct spec_rlimit *wanted)
{
    struct rlimit limit;
    if (getrlimit(wanted->resource, &limit) < 0)
        return -1;
    limit.rlim_max = wanted->max < limit.rlim_max ? wanted->max : limit.rlim_max;
    limit.rlim_cur = wanted->max < limit.rlim_cur ? wanted->max : limit.rlim_cur;
    return setrlimit(wanted->resource, &limit);
}

int limits_join_cgroups(const struct spec_fds *fds, struct error *err)
{
    list_each(cgroup, fds->cgroups) {
        if (fd_write_all(cgroup->procs, "0", 1) < 0)
            return fail_errno(err, "L2: cannot enter the sandbox's cgroup");
    }
    return 0;
}

int limits_apply(const struct spec *spec, const struct spec_fds *fds, struct error *err)
{
    /* On v1 joining is cheap, so it waits until now, and the set-up does not count as usage. */
    if (!cgroups_are_v2(fds) && limits_join_cgroups(fds, err) < 0)
        return -1;
    /* Only now, as the namespace starts at the group that its maker is in. */
    if ((spec->namespaces & CLONE_NEWCGROUP) && unshare(CLONE_NEWCGROUP) < 0)
        return fail_errno(err, "L1: cannot make a cgroup namespace");
    if (spec->limits.shows_cgroups && mount_cgroups(fds) < 0)
        return fail_errno(err, "L2: cannot show the sandbox its cgroup at " CGROUP_MOUNT);
    list_each(limit, spec->limits.rlimits) {
        if (lower_rlimit(limit) < 0)
            return fail_errno(err, "L2: cannot set the hard limits");
    }
    return 0;
}
