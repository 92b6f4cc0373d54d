/* Masks a file, or shows a held one, in a sandbox that is already running. */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/backend/namespace/namespace.h"
#include "launcher/confine/mounting.h"

/* Whether the sandbox sees a file on a tmpfs there, in place of the host's. */
static bool is_masked(const struct local_sandbox *local, const struct mount *mask)
{
    SCOPED_FD fd = fd_open_beneath(local->root, mask->path, O_PATH | O_NOFOLLOW);
    struct stat status;
    struct statfs filesystem;
    return fd >= 0 && fstat(fd, &status) == 0 && fstatfs(fd, &filesystem) == 0 &&
           filesystem.f_type == TMPFS_MAGIC && status.st_dev != mask->status.st_dev;
}

/* For a file that is masked. A mask that is unreadable stays so. */
static bool is_outdated(const struct local_sandbox *local, const struct mount *mask)
{
    SCOPED(buf_free) struct buf shown = {0};
    SCOPED_FD fd = fd_open_beneath(local->root, mask->path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_mode & S_IRUSR) &&
           (fd_read_all(fd, strlen(mask->text), &shown) < 0 ||
            !streq(buf_text(&shown), mask->text));
}

static int make_private_mask(const struct mount *mask)
{
    (void)umask(0);
    SCOPED_FD place = open("/proc", O_PATH | O_CLOEXEC);
    SCOPED_FD scratch = new_filesystem("tmpfs", NULL, PLAIN);
    if (place < 0 || scratch < 0 || attach_tree(scratch, place) < 0)
        return -1;
    return make_mask(scratch, "mask", mask);
}

static int open_held_file(const struct spec *spec, const struct mount *mask)
{
    SCOPED_FD file = fd_open_beneath(AT_FDCWD, mask->source, O_PATH | O_NOFOLLOW);
    unsigned code = spec->tools.forbids_written_code ? MOUNT_ATTR_NOEXEC : 0;
    return file < 0 ? -1 : copy_tree(file, "", PLAIN | MOUNT_ATTR_RDONLY | code);
}

/* Root does not enter the user namespace. */
int namespace_unshare_mounts(const struct local_sandbox *local)
{
    SCOPED_FD users = ioctl(local->mounts, NS_GET_USERNS);
    if (unshare(CLONE_NEWNS) < 0 && (setns(users, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0))
        return -1;
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

/* A file can be cloned as a mount only from a tree that is attached, so the mask is made in a mount
 * namespace that this process makes and leaves again. */
static int mount_mask(const struct local_sandbox *local, const struct mount *mask)
{
    if (namespace_unshare_mounts(local) < 0)
        return -1;
    SCOPED_FD tree =
        mask->source ? open_held_file(local->request.spec, mask) : make_private_mask(mask);
    if (tree < 0 || setns(local->mounts, CLONE_NEWNS) < 0)
        return -1;
    SCOPED_FD point = fd_open_beneath(local->root, mask->path, O_PATH | O_NOFOLLOW);
    return point < 0 ? -1 : attach_tree(tree, point);
}

int namespace_add_mount(struct sandbox *sandbox, const struct mount *mask)
{
    const struct local_sandbox *local = local_of(sandbox);
    errno = ESRCH;
    if (local->mounts < 0)
        return -1;
    bool was_masked = !mask->source && is_masked(local, mask);
    if (was_masked && !(mask->updates && is_outdated(local, mask)))
        return 0;
    pid_t child = fork();
    if (child == 0) {
        (void)prctl(PR_SET_NAME, "astbox-mask");
        _exit(mount_mask(local, mask) < 0);
    }
    int status = 0;
    bool has_ended = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) >= 0;
    if (was_masked)
        return 0;
    if (!has_ended)
        return -1;
    if (status == 0 && (mask->source || is_masked(local, mask)))
        return 1;
    errno = EIO;
    return -1;
}
