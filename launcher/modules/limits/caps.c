/* Each controller's own files, in both versions: the caps that are written, and the counts that
 * are read. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/oom.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "common/bounds.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/limits/groups.h"

enum {
    CPU_PERIOD_MICROSECONDS = 100000 /* what a new group has */
};

static int set_text(struct pool *pool, const char *dir, const char *file, const char *text,
                    struct error *err)
{
    if (file_write(AT_FDCWD, path_join(pool, dir, file), text) < 0)
        return fail_errno(err, "cannot write '%s' to %s/%s", text, dir, file);
    return 0;
}

static int set(struct pool *pool, const char *dir, const char *file, uint64_t value,
               struct error *err)
{
    return set_text(pool, dir, file, pool_format(pool, "%" PRIu64, value), err);
}

/* Children inherit the score that exempts a process from being killed for memory. At the cap they
 * would hang instead, so astbox takes the next one up. */
static int allow_oom_kill(struct pool *pool, struct error *err)
{
    const char *score = cgroup_read(pool, "/proc/self", "oom_score_adj");
    if (!score || strtol(score, NULL, 10) != OOM_SCORE_ADJ_MIN)
        return 0;
    return set_text(pool, "/proc/self", "oom_score_adj",
                    pool_format(pool, "%d", OOM_SCORE_ADJ_MIN + 1), err);
}

/* v1 counts sockets' buffers apart from the rest, and not at all until they have a cap. */
static int cap_sockets(struct pool *pool, const char *dir, uint64_t bytes, struct error *err)
{
    int result = set(pool, dir, "memory.kmem.tcp.limit_in_bytes", bytes, err);
    return result < 0 && err->code != ENOENT ? -1 : 0;
}

/* v1 caps memory and swap as one sum. v2 caps them apart, so there the sum is kept by allowing no
 * swap; and there the kernel can end the whole group when it kills any member. */
static int cap_memory(struct pool *pool, const char *dir, int version, uint64_t bytes,
                      struct error *err)
{
    if (allow_oom_kill(pool, err) < 0 ||
        set(pool, dir, cgroup_cap_file(version, CONTROLLER_MEMORY), bytes, err) < 0 ||
        (version == 1 && cap_sockets(pool, dir, bytes, err) < 0) ||
        (version == 2 && set(pool, dir, "memory.oom.group", 1, err) < 0))
        return -1;
    int result = version == 1 ? set(pool, dir, "memory.memsw.limit_in_bytes", bytes, err)
                              : set(pool, dir, "memory.swap.max", 0, err);
    if (result == 0 || err->code != ENOENT)
        return result;
    if (!host_has_swap())
        return 0;
    return fail(err, "this host has swap, and its kernel does not count it; boot with "
                     "swapaccount=1, or run 'sudo swapoff -a'");
}

/* v1 refuses a quota above that of any group further up, where v2 just applies the least. */
static int cap_cpu(struct pool *pool, const struct groups *groups, uint64_t *thousandths,
                   struct error *err)
{
    const char *dir = groups->dirs[CONTROLLER_CPU];
    int version = groups->parents.version;
    const char *file = cgroup_cap_file(version, CONTROLLER_CPU);
    if (set(pool, dir, file, *thousandths * CPU_PERIOD_MICROSECONDS / 1000, err) == 0)
        return 0;
    if (err->code == ENOENT)
        return fail_advise(err, "capping CPUs needs a kernel with CONFIG_CFS_BANDWIDTH");
    const struct cgroup_place *place = &groups->parents.callers.places[CONTROLLER_CPU];
    for (const char *at = dir; at; at = cgroup_above(pool, place, at)) {
        uint64_t cap = cgroup_cap(at, version, CONTROLLER_CPU);
        if (cap > 0 && cap < *thousandths)
            *thousandths = cap;
    }
    if (set(pool, dir, file, *thousandths * CPU_PERIOD_MICROSECONDS / 1000, err) < 0)
        return fail_advise(err, "astbox may itself be held to fewer CPUs; lower --cpus");
    return 0;
}

/* On every disk, as a path does not tell which ones lie under it. One that is empty or hidden
 * serves no file. */
static int cap_io(struct pool *pool, const char *dir, uint64_t rate, struct error *err)
{
    SCOPED_DIR disks = opendir("/sys/block");
    if (!disks)
        return fail_errno(err, "cannot list the disks in /sys/block");
    size_t capped = 0;
    for (const struct dirent *entry = NULL; (entry = dir_next(disks));) {
        const char *disk = path_join(pool, "/sys/block", entry->d_name);
        const char *device = cgroup_read(pool, disk, "dev");
        if (!device || !cgroup_number(disk, "size", NULL) || cgroup_number(disk, "hidden", NULL))
            continue;
        if (set_text(pool, dir, "io.max",
                     pool_format(pool, "%s rbps=%" PRIu64 " wbps=%" PRIu64, device, rate, rate),
                     err) < 0)
            return -1;
        capped++;
    }
    return capped > 0 ? 0 : fail(err, "this host has no disk to cap; remove 'io'");
}

int groups_set_caps(struct pool *pool, const struct groups *groups, uint64_t values[LIMIT_COUNT],
                    struct error *err)
{
    const char *const *dirs = groups->dirs;
    uint64_t inherited = groups->parents.inherited_pids_cap;
    if (inherited && (!values[LIMIT_PIDS] || inherited < values[LIMIT_PIDS]))
        values[LIMIT_PIDS] = inherited;

    if (dirs[CONTROLLER_MEMORY] && values[LIMIT_MEMORY] &&
        cap_memory(pool, dirs[CONTROLLER_MEMORY], groups->parents.version, values[LIMIT_MEMORY],
                   err) < 0)
        return -1;
    if (dirs[CONTROLLER_CPU] && cap_cpu(pool, groups, &values[LIMIT_CPUS], err) < 0)
        return -1;
    if (dirs[CONTROLLER_PIDS] &&
        set(pool, dirs[CONTROLLER_PIDS], "pids.max", values[LIMIT_PIDS], err) < 0)
        return -1;
    return dirs[CONTROLLER_IO] ? cap_io(pool, dirs[CONTROLLER_IO], values[LIMIT_IO], err) : 0;
}

void groups_lift_cpu_cap(const struct groups *groups)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *dir = groups->count > 0 ? groups->dirs[CONTROLLER_CPU] : NULL;
    int version = groups->parents.version;
    if (dir)
        (void)set_text(&pool, dir, cgroup_cap_file(version, CONTROLLER_CPU),
                       version == 1 ? "-1" : "max", &(struct error){0});
}

static uint64_t count(const struct groups *groups, enum controller controller, const char *v1_file,
                      const char *v2_file, const char *key)
{
    const char *dir = groups->count > 0 ? groups->dirs[controller] : NULL;
    return dir ? cgroup_number(dir, groups->parents.version == 1 ? v1_file : v2_file, key) : 0;
}

uint64_t groups_memory_kills(const struct groups *groups)
{
    return count(groups, CONTROLLER_MEMORY, "memory.oom_control", "memory.events", "oom_kill");
}

uint64_t groups_peak_memory(const struct groups *groups)
{
    return count(groups, CONTROLLER_MEMORY, "memory.max_usage_in_bytes", "memory.peak", NULL);
}

uint64_t groups_refused_forks(const struct groups *groups)
{
    return count(groups, CONTROLLER_PIDS, "pids.events", "pids.events", "max");
}

uint64_t groups_cpu_microseconds(const struct groups *groups)
{
    if (groups->count > 0 && groups->parents.version == 2)
        return cgroup_number(groups->each[0].dir, "cpu.stat", "usage_usec");
    /* Most v1 hosts mount cpuacct with cpu. Where it is apart, it is not worth another group. */
    return count(groups, CONTROLLER_CPU, "cpuacct.usage", NULL, NULL) / 1000;
}

int groups_watch_memory(const struct groups *groups, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *dir = groups->dirs[CONTROLLER_MEMORY];
    SCOPED_FD event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    SCOPED_FD control = open(path_join(&pool, dir, "memory.oom_control"), O_RDWR | O_CLOEXEC);
    /* A new group inherits the setting that makes its members hang instead of being killed. */
    if (event < 0 || control < 0 || fd_write_all(control, "0", 1) < 0)
        return fail_errno(err, "cannot watch the memory of %s", dir);
    if (set_text(&pool, dir, "cgroup.event_control", pool_format(&pool, "%d %d", event, control),
                 err) < 0)
        return -1;
    return fd_take(&event);
}
