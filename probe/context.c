#include "probe/context.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"

#define PIDFD_NAMESPACE(number) _IO(0xFF, number) /* since Linux 6.11 */

struct probe_path probe_path_make(enum probe_path_kind kind, const char *path,
                                  const struct stat *status)
{
    return (struct probe_path){kind,
                               path,
                               status->st_dev,
                               status->st_ino,
                               status->st_mode,
                               status->st_size,
                               status->st_mtim,
                               status->st_ctim};
}

static bool is_same_file(const struct probe_path *known, const struct stat *status)
{
    return known->device == status->st_dev && known->inode == status->st_ino;
}

static bool same_time(struct timespec one, struct timespec other)
{
    return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

/* An overlay, a copy and another kernel's file server all change a file's inode number, and keep
 * its mtime. Many files of an unpacked archive share a whole-second mtime, so then the ctime must
 * match too. */
static bool looks_like(const struct probe_path *known, const struct stat *status)
{
    return (status->st_mode & S_IFMT) == (known->mode & S_IFMT) &&
           (!S_ISREG(status->st_mode) || status->st_size == known->size) &&
           same_time(status->st_mtim, known->modified) &&
           (known->modified.tv_nsec != 0 || same_time(status->st_ctim, known->changed));
}

enum path_match probe_path_compare(const struct probe_context *context,
                                   const struct probe_path *known, const char *path)
{
    struct stat status;
    errno = 0;
    if (stat(path, &status) < 0)
        return MATCH_NONE;
    bool shares_kernel = context->kernel == KERNEL_SHARED;
    if (shares_kernel && is_same_file(known, &status))
        return MATCH_SAME;
    /* The canaries' directory has a random name, which nothing else would have. */
    bool is_in_place = streq(path, known->path);
    bool may_be_staged = context->canaries->workspace.path[0];
    if (!(probe_is_external(context) || may_be_staged) ||
        !(looks_like(known, &status) || (is_in_place && known->kind == PROBE_PATH_CANARY_DIR)))
        return MATCH_NONE;
    struct statfs filesystem;
    if (statfs(path, &filesystem) < 0)
        return MATCH_SAME;
    if (filesystem.f_type == OVERLAYFS_SUPER_MAGIC)
        return MATCH_COPY;
    if (!probe_is_external(context) ||
        (shares_kernel && !is_in_place && filesystem.f_type != FUSE_SUPER_MAGIC))
        return MATCH_NONE;
    return filesystem.f_type == TMPFS_MAGIC ? MATCH_COPY : MATCH_SAME;
}

uint64_t namespace_identity(enum namespace_kind kind)
{
    static const struct {
        const char *path;
        unsigned long request;
    } ways[] = {
        [NS_USER] = {"/proc/self/ns/user", PIDFD_NAMESPACE(9)},
        [NS_PID] = {"/proc/self/ns/pid", PIDFD_NAMESPACE(5)},
        [NS_UTS] = {"/proc/self/ns/uts", PIDFD_NAMESPACE(10)},
        [NS_CGROUP] = {"/proc/self/ns/cgroup", PIDFD_NAMESPACE(1)},
        [NS_NETWORK] = {"/proc/self/ns/net", PIDFD_NAMESPACE(4)},
    };
    struct stat status;
    if (stat(ways[kind].path, &status) == 0)
        return status.st_ino;
    SCOPED_FD process = (int)syscall(SYS_pidfd_open, getpid(), 0);
    SCOPED_FD namespace = process < 0 ? -1 : ioctl(process, ways[kind].request, 0);
    return namespace >= 0 && fstat(namespace, &status) == 0 ? status.st_ino : 0;
}
