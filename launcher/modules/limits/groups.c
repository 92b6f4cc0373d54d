#include "launcher/modules/limits/groups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "launcher/core/state/state.h"

#define LIST_FORMAT "astbox cgroups 1"
#define NAME_FORMAT "astbox-%s"
#define LEAF_SUFFIX "-supervisor"

enum {
    MAX_REMOVAL_TRIES = 2500,
    REMOVAL_PAUSE_MICROSECONDS = 2000
};

/* Controllers that share a hierarchy share a group. Returns every directory that is to be made. */
static strings name_groups(struct pool *pool, const char *name, struct groups *groups)
{
    const struct parents *parents = &groups->parents;
    strings dirs = {0};
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        if (!parents->dirs[controller])
            continue;
        const char *dir = path_join(pool, parents->dirs[controller], name);
        groups->dirs[controller] = dir;
        if (strings_contain(&dirs, dir))
            continue;
        list_add(pool, dirs, dir);
        groups->each[groups->count++] =
            (struct spec_cgroup){dir, parents->callers.places[controller].hierarchy, -1};
    }
    if (parents->must_move_to_leaf) {
        groups->own_leaf = pool_format(pool, "%s" LEAF_SUFFIX, groups->each[0].dir);
        list_add(pool, dirs, groups->own_leaf);
    }
    return dirs;
}

static int make_dir(const char *dir, struct error *err)
{
    if (mkdir(dir, 0755) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot make the cgroup %s", dir);
    if (err->code == EAGAIN)
        return fail_advise(err, "raise cgroup.max.descendants or cgroup.max.depth above it");
    return -1;
}

/* Moves astbox and its helpers. One that ends meanwhile needs no moving. */
static int move_own_processes(const char *from, const char *to)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *procs = path_join(&pool, to, "cgroup.procs");
    if (file_write(AT_FDCWD, procs, "0") < 0)
        return -1;
    const char *listed = cgroup_read(&pool, from, "cgroup.procs");
    strings members = text_split(&pool, listed ? listed : "", "\n");
    list_each(member, members) {
        if (process_is_own((int)strtol(*member, NULL, 10)) &&
            file_write(AT_FDCWD, procs, *member) < 0 && errno != ESRCH)
            return -1;
    }
    return 0;
}

static int prepare_unified(struct pool *pool, const struct groups *groups, struct error *err)
{
    if (groups->own_leaf && make_dir(groups->own_leaf, err) < 0)
        return -1;
    if (groups->own_leaf &&
        move_own_processes(path_parent(pool, groups->own_leaf), groups->own_leaf) < 0)
        return fail_errno(err, "cannot move astbox into %s", groups->own_leaf);
    return unified_enable(pool, &groups->parents, path_parent(pool, groups->each[0].dir), err);
}

/* The sandbox reads its group, whatever the umask. On v1 it joins by `tasks`, because a thread that
 * moves only itself takes no global lock, and init has only one. */
static int make_group(struct pool *pool, int version, struct spec_cgroup *group, struct error *err)
{
    const char *procs = path_join(pool, group->dir, version == 1 ? "tasks" : "cgroup.procs");
    if (make_dir(group->dir, err) < 0)
        return -1;
    if (chmod(group->dir, 0755) < 0 || (group->procs = open(procs, O_WRONLY | O_CLOEXEC)) < 0)
        return fail_errno(err, "cannot open the cgroup %s", group->dir);
    return 0;
}

int groups_create(const struct context *context, const char *named, struct groups *groups,
                  struct error *err)
{
    struct pool *pool = context->pool;
    const char *name = pool_format(pool, NAME_FORMAT, context->label.id);
    if (parents_find(pool, named, name, &groups->parents, err) < 0)
        return -1;
    strings dirs = name_groups(pool, name, groups);
    if (fields_write(context->run_dir.fd, RUN_CGROUPS_FILE, LIST_FORMAT, &(const strings *){&dirs},
                     1) < 0)
        return fail_errno(err, "cannot write in the state folder");
    if (groups->parents.version == 2 && prepare_unified(pool, groups, err) < 0)
        return -1;
    for (size_t i = 0; i < groups->count; i++) {
        if (make_group(pool, groups->parents.version, &groups->each[i], err) < 0)
            return -1;
    }
    return 0;
}

/* A number that is still listed after its handle was opened has not been reused. */
static void kill_members(const char *dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (file_write(AT_FDCWD, path_join(&pool, dir, "cgroup.kill"), "1") == 0)
        return;
    const char *listed = cgroup_read(&pool, dir, "cgroup.procs");
    strings members = text_split(&pool, listed ? listed : "", "\n");
    list_each(member, members) {
        SCOPED(pool_free) struct pool again = {0};
        SCOPED_FD process = process_open_handle((int)strtol(*member, NULL, 10));
        const char *still = cgroup_read(&again, dir, "cgroup.procs");
        if (process >= 0 && still && cgroup_lists(still, *member))
            process_signal(process, SIGKILL);
    }
}

static void remove_group(const char *dir, void (*print)(const char *format, ...) PRINTF(1, 2))
{
    for (int tries = 0; rmdir(dir) < 0 && errno != ENOENT; tries++) {
        if (errno != EBUSY || tries == MAX_REMOVAL_TRIES) {
            if (access(dir, F_OK) == 0)
                print("the cgroup %s could not be removed; use rmdir once it is empty", dir);
            return;
        }
        kill_members(dir);
        (void)usleep(REMOVAL_PAUSE_MICROSECONDS);
    }
}

/* PARENT held a process, so it had no controller on. They go off in one write, as a process that
 * came in while only cpu or pids was left would keep memory from being enabled again. */
static void reopen_parent(const char *parent, uint64_t our_children)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (cgroup_number(parent, "cgroup.stat", "nr_descendants") > our_children)
        return;
    const char *enabled = cgroup_read(&pool, parent, "cgroup.subtree_control");
    strings names = text_split(&pool, enabled ? enabled : "", " ");
    SCOPED(buf_free) struct buf change = {0};
    list_each(name, names)
        buf_format(&change, "-%s ", *name);
    (void)file_write(AT_FDCWD, path_join(&pool, parent, "cgroup.subtree_control"),
                     buf_text(&change));
}

static void leave_leaf(const char *leaf)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *parent = path_parent(&pool, leaf);
    reopen_parent(parent, 1);
    if (move_own_processes(leaf, parent) == 0)
        (void)rmdir(leaf);
}

void groups_remove(struct groups *groups, void (*print)(const char *format, ...) PRINTF(1, 2))
{
    for (size_t i = 0; i < groups->count; i++) {
        fd_close(&groups->each[i].procs);
        remove_group(groups->each[i].dir, print);
    }
    if (groups->own_leaf && !groups->parents.is_scope)
        leave_leaf(groups->own_leaf);
    groups->count = 0;
    groups->own_leaf = NULL;
}

void groups_recover(const struct recovery *recovery)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings dirs = {0};
    if (fields_read(&pool, recovery->run_dir, RUN_CGROUPS_FILE, LIST_FORMAT, &(strings *){&dirs},
                    1) < 0)
        return;
    const char *name = pool_format(&pool, NAME_FORMAT, recovery->id);
    list_each(dir, dirs) {
        struct statfs filesystem;
        if ((*dir)[0] != '/' || !starts_with(path_name(*dir), name) ||
            statfs(*dir, &filesystem) < 0 ||
            (filesystem.f_type != CGROUP_SUPER_MAGIC && filesystem.f_type != CGROUP2_SUPER_MAGIC))
            continue;
        remove_group(*dir, recovery->print);
        if (ends_with(*dir, LEAF_SUFFIX))
            reopen_parent(path_parent(&pool, *dir), 0);
    }
}
