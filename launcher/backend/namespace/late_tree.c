/* Shows a part of the host, with its masks, in a sandbox that is already running. A child puts the
 * two together in a mount namespace of its own, and then moves the whole into the sandbox's. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/backend/namespace/namespace.h"
#include "launcher/confine/mounting.h"
#include "launcher/confine/steps.h"

#define TOP "top"

static int make_node(int dir, const char *name, bool is_dir)
{
    return is_dir ? mkdirat(dir, name, 0755) : file_create(dir, name, 0444, "", 0);
}

static int add_mask(int scratch, int tree, const mount_list *mounts, size_t index)
{
    const struct mount *mask = &mounts->items[index];
    char name[24];
    (void)snprintf(name, sizeof name, "%zu", index);
    SCOPED_FD point =
        fd_open_beneath(tree, path_beneath(mask->path, mounts->items[0].path), O_PATH | O_NOFOLLOW);
    SCOPED_FD made = point < 0 ? -1 : make_mask(scratch, name, mask);
    return made < 0 ? -1 : attach_tree(made, point);
}

/* Returns a copy of TREE with the masks on it. */
static int assemble(int tree, const mount_list *mounts)
{
    SCOPED_FD place = open("/proc", O_PATH | O_CLOEXEC);
    SCOPED_FD scratch = new_filesystem("tmpfs", NULL, PLAIN);
    if (place < 0 || scratch < 0 || attach_tree(scratch, place) < 0 ||
        make_node(scratch, TOP, S_ISDIR(mounts->items[0].status.st_mode)) < 0)
        return -1;
    SCOPED_FD point = openat(scratch, TOP, O_PATH | O_CLOEXEC);
    if (point < 0 || attach_tree(tree, point) < 0)
        return -1;
    for (size_t i = 1; i < mounts->count; i++) {
        if (add_mask(scratch, tree, mounts, i) < 0)
            return -1;
    }
    return copy_tree(tree, "", PLAIN);
}

/* The sandbox's root is a read-only mount of its own tmpfs, so that alone is written through a
 * writable copy. Root has no id in the sandbox's filesystems, and borrows the sandbox's own. */
static int make_in_sandbox(const struct local_sandbox *local, int dir, const char *name,
                           bool is_dir)
{
    const struct spec *spec = local->request.spec;
    struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
    struct stat root;
    struct stat status;
    SCOPED_FD copy = copy_tree(dir, "", PLAIN);
    if (copy < 0 || fstat(local->root, &root) < 0 || fstat(dir, &status) < 0 ||
        (status.st_dev == root.st_dev &&
         mount_setattr(copy, "", AT_EMPTY_PATH, &writable, sizeof writable) < 0))
        return -1;
    if (spec->unprivileged_id) {
        (void)setfsgid(spec->unprivileged_id);
        (void)setfsuid(spec->unprivileged_id);
    }
    return make_node(copy, name, is_dir);
}

/* The workload may have made a part of the way, so no link is followed. */
static int open_mount_point(const struct local_sandbox *local, const char *path, bool is_dir)
{
    int point = fd_open_beneath(local->root, path, O_PATH);
    if (point >= 0 || errno != ENOENT)
        return point;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD parent = open_mount_point(local, path_parent(&pool, path), true);
    if (parent < 0 || make_in_sandbox(local, parent, path_name(path), is_dir) < 0)
        return -1;
    return fd_open_beneath(local->root, path, O_PATH);
}

/* TREE is -1 unless root has opened it. */
static int mount_tree(const struct local_sandbox *local, const mount_list *mounts, int tree)
{
    const struct mount *bind = &mounts->items[0];
    struct stat status;
    (void)umask(0);
    if (namespace_unshare_mounts(local) < 0)
        return -1;
    SCOPED_FD opened = tree < 0 ? filesystem_open_bind(bind, &(struct error){0}) : dup(tree);
    if (opened < 0 || fstat(opened, &status) < 0)
        return -1;
    errno = ESTALE;
    if (status.st_ino != bind->status.st_ino) /* it is not the one that was searched */
        return -1;
    SCOPED_FD whole = assemble(opened, mounts);
    struct mount_attr no_code = {.attr_set = MOUNT_ATTR_NOEXEC};
    if (whole < 0 || setns(local->mounts, CLONE_NEWNS) < 0 ||
        (local->request.spec->tools.forbids_written_code &&
         mount_setattr(whole, "", AT_EMPTY_PATH | AT_RECURSIVE, &no_code, sizeof no_code) < 0))
        return -1;
    SCOPED_FD point = open_mount_point(local, bind->path, S_ISDIR(status.st_mode));
    return point < 0 ? -1 : attach_tree(whole, point);
}

int namespace_add_tree(struct sandbox *sandbox, const mount_list *mounts, struct error *err)
{
    const struct local_sandbox *local = local_of(sandbox);
    const struct mount *bind = &mounts->items[0];
    SCOPED_FD tree = bind->as_owner ? idmap_open_late_tree(local, bind, err) : -1;
    if (bind->as_owner && tree < 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        (void)prctl(PR_SET_NAME, "astbox-mask");
        _exit(mount_tree(local, mounts, tree) < 0 ? errno : 0);
    }
    int status = 0;
    if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) > 0)
        errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return errno == 0 ? 0 : fail_errno(err, "cannot mount %s", bind->path);
}
