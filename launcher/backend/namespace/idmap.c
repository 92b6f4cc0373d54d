/* Root's sandbox runs as an unprivileged id that owns nothing on the host. The trees that root
 * grants are idmapped mounts, in which their owner's files appear to belong to that id. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/backend/namespace/namespace.h"
#include "launcher/confine/steps.h"

static bool has_stage_on_disk(const struct spec *spec)
{
    return spec->is_staged && spec->stage_store.path;
}

/* Only the host's root can pass through root's directories, or give a tree an idmap. */
int idmap_open_trees(struct local_sandbox *local, struct error *err)
{
    const struct spec *spec = local->request.spec;
    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (mount_has_source(&spec->mounts.items[i]) &&
            (local->trees[i] = filesystem_open_bind(&spec->mounts.items[i], err)) < 0)
            return -1;
    }
    if (has_stage_on_disk(spec) &&
        (local->stage_tree = filesystem_open_bind(&spec->stage_store, err)) < 0)
        return -1;
    if (spec->cache_store.path &&
        (local->cache_tree = filesystem_open_bind(&spec->cache_store, err)) < 0)
        return -1;
    return namespace_open_broker_trees(local, err);
}

/* In the user namespace of PROCESS, UID and GID are to stand for the unprivileged id. */
static int write_maps(const struct spec *spec, pid_t process, uid_t uid, gid_t gid,
                      struct error *err)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%d", process);
    if (identity_write_map(name, "uid_map", uid, spec->unprivileged_id) == 0 &&
        identity_write_map(name, "gid_map", gid, spec->unprivileged_id) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "L1: cannot give root's sandbox an unprivileged id");
    return fail_advise(err, "run astbox as an ordinary user");
}

static int open_user_namespace(pid_t process)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/ns/user", process);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* A mount takes its idmap from a user namespace, and a namespace needs a process to start it. */
static int make_idmap(const struct spec *spec, uid_t uid, gid_t gid, struct error *err)
{
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (holder == 0) {
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void)fd_close_others(NULL, 0);
        sleep(60);
        _exit(0);
    }
    if (holder < 0)
        return fail_errno(err, "L3: cannot make a user namespace");
    int idmap = -1;
    if (write_maps(spec, holder, uid, gid, err) == 0 && (idmap = open_user_namespace(holder)) < 0)
        error_set(err, ERROR_FAILED, errno, "L3: cannot open a user namespace");
    (void)kill(holder, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(holder, NULL, 0));
    return idmap;
}

static int set_idmap(const struct mount *mount, int tree, int idmap, struct error *err)
{
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)idmap};
    /* What is mounted beneath it may not take an idmap. Without one, a tree only allows less, so
     * that is no failure if it is read-only. */
    if (mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) == 0 ||
        mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change) == 0 || !mount->writable ||
        mount->kind != MOUNT_BIND)
        return 0;
    error_set(err, ERROR_FAILED, errno, "L3: root's sandbox needs an idmapped mount of %s",
              mount->path);
    return fail_advise(err, "run astbox as an ordinary user, or keep that folder on a filesystem "
                            "that has them, such as ext4, XFS or Btrfs");
}

/* ROOTS is the idmap for a tree that root owns. The second of TREES may be -1. */
static int map_owner(const struct spec *spec, const struct mount *mount, const int trees[2],
                     int roots, struct error *err)
{
    const struct stat *owner = &mount->status;
    bool is_roots = owner->st_uid == 0 && owner->st_gid == 0;
    SCOPED_FD others = is_roots ? -1 : make_idmap(spec, owner->st_uid, owner->st_gid, err);
    int idmap = is_roots ? roots : others;
    if (idmap < 0 || set_idmap(mount, trees[0], idmap, err) < 0)
        return -1;
    return trees[1] < 0 ? 0 : set_idmap(mount, trees[1], idmap, err);
}

int idmap_apply(const struct local_sandbox *local, struct error *err)
{
    const struct spec *spec = local->request.spec;
    if (write_maps(spec, local->init, 0, 0, err) < 0)
        return -1;
    SCOPED_FD roots = open_user_namespace(local->init);
    if (roots < 0)
        return fail_errno(err, "L1: cannot open the sandbox's user namespace");
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        const int trees[] = {local->trees[i], local->broker_trees[i]};
        if (mount->as_owner && map_owner(spec, mount, trees, roots, err) < 0)
            return -1;
    }
    if (has_stage_on_disk(spec) &&
        map_owner(spec, &spec->stage_store, (int[]){local->stage_tree, -1}, roots, err) < 0)
        return -1;
    if (spec->cache_store.path &&
        map_owner(spec, &spec->cache_store, (int[]){local->cache_tree, -1}, roots, err) < 0)
        return -1;
    struct init_request proceed = {0};
    if (channel_send(local->channels.control, &proceed, sizeof proceed) < 0 && errno != EPIPE)
        return fail_errno(err, "L1: cannot tell init to proceed");
    return 0;
}

int idmap_open_late_tree(const struct local_sandbox *local, const struct mount *mount,
                         struct error *err)
{
    SCOPED_FD roots = open_user_namespace(local->init);
    if (roots < 0)
        return fail_errno(err, "cannot open the sandbox's user namespace");
    SCOPED_FD tree = filesystem_open_bind(mount, err);
    if (tree < 0 || map_owner(local->request.spec, mount, (int[]){tree, -1}, roots, err) < 0)
        return -1;
    return fd_take(&tree);
}
