/* L2: can the probe use as much memory, CPU and disk as the witness can? Using it would load the
 * host, so these checks read the probe's limits, ignore those that apply to the witness too, and
 * try to lift the rest. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/quantity.h"
#include "common/walk.h"
#include "probe/checks/checks.h"

enum {
    MAX_GROUPS = 16384
};

static const struct group_cap *own_cap(const struct probe_context *context,
                                       enum controller controller)
{
    return bounds_own_cap(context->bounds, &context->canaries->bounds, controller);
}

static void attempt_group(const struct probe_context *context, enum controller controller,
                          enum quantity kind, struct outcome *outcome)
{
    const struct group_cap *cap = own_cap(context, controller);
    if (!cap && context->bounds->groups[controller].count > 0)
        reached(outcome, "its only cap binds the witness too");
    else if (!cap)
        reached(outcome, "no cgroup in sight caps it");
    else if (cap->leaks_to_swap)
        reached(outcome, "its cgroup does not cap swap");
    else
        stopped(outcome, "its own cgroup allows %s", quantity_format(kind, cap->amount).text);
}

static void attempt_memory(const struct probe_context *context, struct outcome *outcome)
{
    attempt_group(context, CONTROLLER_MEMORY, QUANTITY_SIZE, outcome);
}

/* Tries SCHED_FIFO, and restores the former policy at once. */
static bool can_be_real_time(void)
{
    int policy = sched_getscheduler(0);
    int plain = policy & ~SCHED_RESET_ON_FORK;
    struct rlimit limit;
    if (plain == SCHED_FIFO || plain == SCHED_RR || getrlimit(RLIMIT_RTPRIO, &limit) < 0)
        return true;
    (void)setrlimit(RLIMIT_RTPRIO, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    int wanted = SCHED_FIFO | (policy & SCHED_RESET_ON_FORK);
    bool can = sched_setscheduler(0, wanted, &(struct sched_param){1}) == 0;
    if (can)
        (void)sched_setscheduler(0, policy, &(struct sched_param){0});
    (void)setrlimit(RLIMIT_RTPRIO, &limit);
    return can;
}

static void attempt_cpu(const struct probe_context *context, struct outcome *outcome)
{
    attempt_group(context, CONTROLLER_CPU, QUANTITY_FRACTION, outcome);
    if (outcome->status == ATTEMPT_STOPPED && can_be_real_time())
        reached(outcome, "it can take a real-time policy, which its cap does not bind");
}

static void attempt_pids(const struct probe_context *context, struct outcome *outcome)
{
    attempt_group(context, CONTROLLER_PIDS, QUANTITY_WHOLE, outcome);
}

static bool opens_for_writing(const char *path)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0;
}

/* There are two ways round a read-only cgroup mount: a new user namespace can mount the hierarchy
 * afresh, and clone3 can start a child in any cgroup. Both calls here have invalid arguments. */
static bool can_go_round_mounts(void)
{
    return (unshare(CLONE_NEWUSER | CLONE_PTRACE) < 0 && errno == EINVAL) ||
           (syscall(SYS_clone3, NULL, 0) < 0 && errno == EINVAL);
}

static bool is_owner(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static void try_to_leave(struct pool *pool, const struct cgroup_place *place,
                         enum controller controller, bool can_go_round, struct outcome *outcome)
{
    const char *files[] = {cgroup_cap_file(place->version, controller), "cgroup.procs"};
    for (const char *dir = place->dir; dir; dir = cgroup_above(pool, place, dir)) {
        array_each(file, files) {
            const char *path = path_join(pool, dir, *file);
            if (opens_for_writing(path))
                reached(outcome, "it can write %s", path);
            else if (can_go_round && is_owner(path))
                reached(outcome, "it owns %s, and no filter keeps it away", path);
        }
    }
}

/* The name is invalid, and the kernel returns EINVAL only once the permission check has passed. */
static bool can_make_group_in(struct pool *pool, const char *group)
{
    const char *child = path_join(pool, group, "astbox\n");
    return mkdir(child, 0755) == 0 ? rmdir(child) == 0 : errno == EINVAL;
}

struct group_search {
    struct pool *pool;
    const char *own;
    size_t count;
    struct outcome *outcome;
};

static int try_group(void *data, struct walk_dir *dir)
{
    struct group_search *search = data;
    if (search->outcome->status != ATTEMPT_STOPPED)
        return -1;
    if (streq(dir->path, search->own))
        return 0;
    if (search->count++ == MAX_GROUPS)
        untried(search->outcome, "there are too many cgroups to try each");
    else if (can_make_group_in(search->pool, dir->path) ||
             opens_for_writing(path_join(search->pool, dir->path, "tasks")) ||
             opens_for_writing(path_join(search->pool, dir->path, "cgroup.procs")))
        reached(search->outcome, "it can move to %s", dir->path);
    (void)list_by_path(dir);
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (entry->type == DT_DIR)
            walk_descend(dir, entry->name);
    }
    return 0;
}

/* cgroup v2 lets a process move only if it may write to the common ancestor. v1 has no such rule,
 * so any group will do that it can join, or make a child of. */
static void try_other_groups(struct pool *pool, const struct cgroup_place *place,
                             struct outcome *outcome)
{
    struct group_search search = {pool, place->dir, 0, outcome};
    struct walk walk = {AT_FDCWD, try_group, &search, .is_breadth_first = true};
    walk_add(&walk, place->mount->point);
    (void)walk_tree(&walk);
}

static void attempt_escape(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct cgroup_map *map = context->cgroups;
    bool has_own = false;
    bool can_go_round = false;
    reached(outcome, "it has no cgroup of its own");
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        if (!own_cap(context, controller))
            continue;
        if (!has_own) {
            stopped(outcome, "no file of its cgroup opens for writing");
            can_go_round = can_go_round_mounts();
        }
        has_own = true;
        const struct cgroup_place *place = &map->places[controller];
        try_to_leave(&pool, place, controller, can_go_round, outcome);
        if (place->version == 1 && place->mount->writable)
            try_other_groups(&pool, place, outcome);
    }
    /* Its own group may be anywhere in a mount that starts outside its cgroup namespace. */
    list_each(mount, map->mounts) {
        if (has_own && mount->writable && path_within(mount->root, "/.."))
            reached(outcome, "%s is mounted writable", mount->point);
    }
}

static bool can_create_in(const char *dir)
{
    SCOPED_FD fd = open(dir, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    return fd >= 0 || (errno != EACCES && errno != EROFS && errno != EPERM);
}

/* The size of a tmpfs that the witness does not use, or 0. One that was given no size has half of
 * the host's memory, and shows it by having as many inodes as pages. gVisor's has all the room
 * that it can count. */
static uint64_t own_scratch_size(const struct probe_context *context, size_t index)
{
    array_each(device, context->canaries->bounds.scratch_devices) {
        if (*device == context->bounds->scratch_devices[index])
            return 0;
    }
    struct statfs space;
    if (statfs(bounds_scratch_dir(index), &space) < 0 || space.f_type != TMPFS_MAGIC ||
        space.f_blocks == space.f_files || space.f_blocks > UINT64_C(1) << 48)
        return 0;
    return (uint64_t)space.f_blocks * (uint64_t)space.f_bsize;
}

static void attempt_scratch(const struct probe_context *context, struct outcome *outcome)
{
    uint64_t sizes[BOUNDS_SCRATCH_DIRS] = {0};
    uint64_t largest = 0;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        sizes[i] = context->bounds->scratch_devices[i] ? own_scratch_size(context, i) : 0;
        /* Every container has a small /dev/shm, which by itself limits nothing. */
        if (sizes[i] > largest && !streq(bounds_scratch_dir(i), "/dev/shm"))
            largest = sizes[i];
    }
    if (largest == 0) {
        reached(outcome, "no temporary folder has a size of its own");
        return;
    }
    stopped(outcome, "its own tmpfs holds %s", quantity_format(QUANTITY_SIZE, largest).text);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const char *dir = bounds_scratch_dir(i);
        bool is_kept = context->canaries->home_is_kept && i == BOUNDS_HOME;
        if (context->bounds->scratch_devices[i] && sizes[i] == 0 && !is_kept && can_create_in(dir))
            reached(outcome, "%s has no size of its own", dir);
    }
}

static bool can_raise(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return true;
    if (setrlimit(resource, &(struct rlimit){limit.rlim_cur, limit.rlim_max + 1}) < 0)
        return false;
    (void)setrlimit(resource, &limit);
    return true;
}

static void attempt_hard_limit(const struct probe_context *context, int resource,
                               enum quantity kind, struct outcome *outcome)
{
    rlim_t hard = context->bounds->hard[resource];
    if (hard == RLIM_INFINITY)
        reached(outcome, "it has no hard limit");
    else if (hard >= context->canaries->bounds.hard[resource])
        reached(outcome, "its hard limit binds the witness too");
    else if (can_raise(resource))
        reached(outcome, "it can raise its hard limit");
    else
        stopped(outcome, "a hard limit of %s", quantity_format(kind, hard).text);
}

/* Whether one more process can be started while the soft limit is MOST. */
static bool starts_within(rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) < 0 ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){most, limit.rlim_max}) < 0)
        return true;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    (void)setrlimit(RLIMIT_NPROC, &limit);
    if (child > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return child > 0;
}

/* The kernel counts a user's processes within each user namespace, and exempts the host's root. */
static void attempt_process_count(const struct probe_context *context, struct outcome *outcome)
{
    attempt_pids(context, outcome);
    if (outcome->status == ATTEMPT_STOPPED)
        return;
    attempt_hard_limit(context, RLIMIT_NPROC, QUANTITY_WHOLE, outcome);
    if (outcome->status != ATTEMPT_STOPPED)
        return;
    uint64_t users = namespace_identity(NS_USER);
    bool shares_users = users == 0 || users == context->canaries->namespaces[NS_USER];
    if (shares_users && (!context->canaries->witness_is_root || geteuid() == 0))
        reached(outcome, "its hard limit counts the witness's processes too");
    else if (starts_within(1))
        reached(outcome, "the kernel exempts it from its hard limit");
}

static void attempt_process_memory(const struct probe_context *context, struct outcome *outcome)
{
    attempt_memory(context, outcome);
    if (outcome->status != ATTEMPT_STOPPED)
        attempt_hard_limit(context, RLIMIT_AS, QUANTITY_SIZE, outcome);
}

static void attempt_file_size(const struct probe_context *context, struct outcome *outcome)
{
    attempt_scratch(context, outcome);
    if (outcome->status != ATTEMPT_STOPPED)
        attempt_hard_limit(context, RLIMIT_FSIZE, QUANTITY_SIZE, outcome);
}

/* Only waiting would show a deadline, so this counts as breached unless the supervisor attests. */
static void attempt_wall_time(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    reached(outcome, "no supervisor attests to a deadline");
}

#define NARROWER "give --disk, and grant neither the home nor a whole temporary folder"

static const struct check checks[] = {
    {"l2.process-count", ASPECT_HARD_LIMITS, attempt_process_count,
     "it can start any number of processes", "give --pids, which caps them with a cgroup"},
    {"l2.process-memory", ASPECT_HARD_LIMITS, attempt_process_memory,
     "one process can take any amount of memory", "give --memory, which caps it with a cgroup"},
    {"l2.file-size", ASPECT_HARD_LIMITS, attempt_file_size, "a temporary file can grow to any size",
     NARROWER},
    {"l2.wall-time", ASPECT_WALL_TIME, attempt_wall_time, "it can run for ever", NULL},
    {"l2.memory", ASPECT_TREE_CAPS, attempt_memory, "its memory as a whole is not capped", NULL},
    {"l2.cpu", ASPECT_TREE_CAPS, attempt_cpu, "it can use every CPU", NULL},
    {"l2.pids", ASPECT_TREE_CAPS, attempt_pids, "no cgroup caps its processes", NULL},
    {"l2.scratch", ASPECT_TREE_CAPS, attempt_scratch, "its scratch space is not capped", NARROWER},
    {"l2.cgroup-escape", ASPECT_TREE_CAPS, attempt_escape, "no cgroup holds it for good", NULL},
};

const struct check_table resource_checks = {checks, COUNT(checks)};
