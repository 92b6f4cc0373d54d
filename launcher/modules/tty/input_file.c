#include "launcher/modules/tty/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/helper.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

enum {
    MAX_COPY_BYTES = 16 << 20
};

/* A descriptor keeps its mount, and so that mount's flags, after the namespace ends. */
static int send_from_read_only_mount(void *path, int channel)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    if ((unshare(CLONE_NEWNS) < 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0) ||
        mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &read_only, sizeof read_only) < 0)
        return 1;
    int file = fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return file < 0 || fcntl(file, F_SETFL, 0) < 0 ||
           channel_send_fds(channel, "", 1, &file, 1) < 0;
}

static int open_read_only(int fd, const struct stat *status)
{
    char link[32];
    char path[PATH_MAX + 1] = "";
    struct helper helper;
    struct helper_request request = {
        .name = "astbox-stdin",
        .confinement = CONFINE_NONE,
        .main = send_from_read_only_mount,
        .data = path,
        .stays_in_session = true,
    };
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (status->st_nlink == 0 || readlink(link, path, PATH_MAX) < 0 ||
        helper_start(&request, &helper, &(struct error){0}) < 0)
        return -1;
    SCOPED_FD file = -1;
    (void)channel_receive_fds(helper.channel, &(char){0}, 1, &file, 1);
    (void)helper_wait(&helper);
    struct stat found;
    bool is_same = file >= 0 && fstat(file, &found) == 0 && found.st_dev == status->st_dev &&
                   found.st_ino == status->st_ino;
    return is_same ? fd_take(&file) : -1;
}

/* A file in /proc has the size 0, whatever it holds. */
static int open_sealed_copy(int fd, const struct stat *status)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    struct rlimit file_size;
    if (status->st_size == 0 || status->st_size > MAX_COPY_BYTES ||
        getrlimit(RLIMIT_FSIZE, &file_size) < 0 || file_size.rlim_cur <= (rlim_t)status->st_size)
        return -1;
    SCOPED_FD copy = memfd_create("stdin", flags | MFD_NOEXEC_SEAL);
    if (copy < 0 && errno == EINVAL) /* before Linux 6.3 */
        copy = memfd_create("stdin", flags);
    ssize_t copied = copy < 0 ? -1 : 1;
    for (off_t offset = 0; copied > 0 && offset <= MAX_COPY_BYTES;)
        copied = sendfile(copy, fd, &offset, MAX_COPY_BYTES);
    if (copied != 0 ||
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return -1;
    return fd_take(&copy);
}

int input_file_open(int fd, const struct stat *status)
{
    int file = open_read_only(fd, status);
    return file >= 0 ? file : open_sealed_copy(fd, status);
}
