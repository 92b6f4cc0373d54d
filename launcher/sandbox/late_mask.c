#include "launcher/sandbox/late_mask.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/layers/egress/child.h"
#include "launcher/sandbox/descendants.h"

int view_open(struct view *view, pid_t process, bool has_mounts, struct error *err)
{
    SCOPED_FD directory = process_open(process);
    view->root = directory < 0 ? -1 : openat(directory, "root", O_PATH | O_CLOEXEC);
    if (view->root < 0 ||
        (has_mounts && (view->mounts = openat(directory, "ns/mnt", O_RDONLY | O_CLOEXEC)) < 0))
        return fail_errno(err, "L5: cannot open the sandbox's root, to mask new secrets there");
    return 0;
}

void view_close(struct view *view)
{
    fd_close(&view->root);
    fd_close(&view->mounts);
}

bool view_is_masked(const struct view *view, const char *path, const struct stat *real)
{
    SCOPED_FD fd = fd_open_beneath(view->root, path, O_PATH | O_NOFOLLOW);
    struct stat status;
    struct statfs filesystem;
    return fd >= 0 && fstat(fd, &status) == 0 && fstatfs(fd, &filesystem) == 0 &&
           filesystem.f_type == TMPFS_MAGIC && status.st_dev != real->st_dev;
}

/* A file can be cloned as a mount only from a tree that is attached, so the mask is made in a
 * namespace that this process makes and leaves again. Root needs no help from the user namespace.
 */
static int mount_mask(const struct view *view, const char *path, const struct mask *mask)
{
    SCOPED_FD users = ioctl(view->mounts, NS_GET_USERNS);
    if ((unshare(CLONE_NEWNS) < 0 &&
         (setns(users, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)) ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return -1;
    (void)umask(0);
    SCOPED_FD place = open("/proc", O_PATH | O_CLOEXEC);
    SCOPED_FD scratch = new_filesystem("tmpfs", NULL, PLAIN);
    if (place < 0 || scratch < 0 || attach_tree(scratch, place) < 0)
        return -1;
    SCOPED_FD tree = make_mask(scratch, "mask", mask);
    if (tree < 0 || setns(view->mounts, CLONE_NEWNS) < 0)
        return -1;
    SCOPED_FD point = fd_open_beneath(view->root, path, O_PATH | O_NOFOLLOW);
    return point < 0 ? -1 : attach_tree(tree, point);
}

bool view_add_mask(const struct view *view, const char *path, const struct stat *real,
                   const struct mask *mask)
{
    pid_t child = view->mounts < 0 ? -1 : fork();
    if (child == 0)
        _exit(mount_mask(view, path, mask) < 0);
    return child_wait(&child) == 0 && view_is_masked(view, path, real);
}

struct holder_search {
    const char *path;
    const struct stat *real;
    ino_t mounts;
    bool has_found;
};

/* Beneath an overlay, a file keeps its inode number and not its device. */
static bool has_descriptor(const struct holder_search *search, int process)
{
    SCOPED_DIR fds = dir_from_fd(openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry = NULL; fds && (entry = readdir(fds));) {
        char target[PATH_MAX + 1] = "";
        struct stat status;
        if (fstatat(dirfd(fds), entry->d_name, &status, 0) == 0 &&
            status.st_ino == search->real->st_ino &&
            (status.st_dev == search->real->st_dev ||
             (readlinkat(dirfd(fds), entry->d_name, target, PATH_MAX) > 0 &&
              streq(target, search->path))))
            return true;
    }
    return false;
}

static bool has_mapping(const struct holder_search *search, int process)
{
    enum {
        MAX_MAPS_BYTES = 64 << 20
    };
    SCOPED(buf_free) struct buf maps = {0};
    SCOPED(buf_free) struct buf inode = {0};
    SCOPED_FD fd = openat(process, "maps", O_RDONLY | O_CLOEXEC);
    (void)fd_read_all(fd, MAX_MAPS_BYTES, &maps);
    buf_format(&inode, " %ju ", (uintmax_t)search->real->st_ino);
    char *rest = maps.data;
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        if (strstr(line, inode.data) && strstr(line, search->path))
            return true;
    }
    return false;
}

static void look_for_holder(void *context, const struct descendant *process)
{
    struct holder_search *search = context;
    struct stat mounts;
    search->has_found = search->has_found || has_descriptor(search, process->folder) ||
                        has_mapping(search, process->folder) ||
                        (search->mounts && fstatat(process->folder, "ns/mnt", &mounts, 0) == 0 &&
                         mounts.st_ino != search->mounts);
}

bool view_has_holder(const struct view *view, pid_t init, const char *path, const struct stat *real)
{
    enum {
        MAX_PASSES = 4
    };
    struct stat mounts;
    struct holder_search search = {path, real, fstat(view->mounts, &mounts) ? 0 : mounts.st_ino,
                                   false};
    for (int pass = 0; pass < MAX_PASSES && !descendants_visit(init, look_for_holder, &search);)
        pass++;
    return search.has_found;
}
