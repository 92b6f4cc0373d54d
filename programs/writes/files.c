#include "programs/writes/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/content.h"
#include "common/fd.h"
#include "programs/git/protocol.h"

#ifndef CIFS_SUPER_MAGIC
#define CIFS_SUPER_MAGIC 0xFF534D42
#define SMB2_SUPER_MAGIC 0xFE534D42
#endif

struct handle handle_of(int fd)
{
    struct handle handle;
    (void)snprintf(handle.text, sizeof handle.text, "%d", fd);
    return handle;
}

/* Returns whether that changed anything. */
static bool set_override(cap_flag_value_t wanted)
{
    int code = errno;
    cap_t set = cap_get_proc();
    cap_flag_value_t now = wanted;
    bool is_changed =
        set && cap_get_flag(set, CAP_DAC_OVERRIDE, CAP_EFFECTIVE, &now) == 0 && now != wanted &&
        cap_set_flag(set, CAP_EFFECTIVE, 1, &(cap_value_t){CAP_DAC_OVERRIDE}, wanted) == 0 &&
        cap_set_proc(set) == 0;
    (void)cap_free(set);
    errno = code;
    return is_changed;
}

void files_override_modes_if(bool overrides)
{
    (void)set_override(overrides ? CAP_SET : CAP_CLEAR);
}

int files_open_content(int dir, const char *name)
{
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (dir == AT_FDCWD ? 0 : O_NOFOLLOW);
    SCOPED_FD fd = openat(dir, name, flags);
    if (fd < 0 && errno == EACCES && set_override(CAP_SET)) {
        fd = openat(dir, name, flags);
        files_override_modes_if(false);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? fd_take(&fd) : -1;
}

int files_read_text(int dir, const char *name, struct buf *text)
{
    SCOPED_FD fd = files_open_content(dir, name);
    return fd < 0 ? -1 : fd_read_all(fd, GIT_CONFIG_MAX_BYTES, text);
}

const char *files_read_link(struct pool *pool, int dir, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(dir, name, target, sizeof target);
    return length < 0 ? NULL : pool_copy_n(pool, target, (size_t)length);
}

static int fill(int from, int to)
{
    struct stat status;
    if (fstat(from, &status) < 0 ||
        (ioctl(to, FICLONE, from) < 0 && content_copy(from, to, status.st_size) < 0))
        return -1;
    return futimens(to, (struct timespec[]){status.st_atim, status.st_mtim});
}

int files_copy(int from, int dir, const char *name, mode_t mode)
{
    SCOPED_FD to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return -1;
    if ((from < 0 || fill(from, to) == 0) && fchmod(to, mode & ACCESSPERMS) == 0)
        return 0;
    int code = errno;
    (void)unlinkat(dir, name, 0);
    errno = code;
    return -1;
}

bool files_are_equal(int left, int right)
{
    struct stat one;
    struct stat other;
    return fstat(left, &one) == 0 && fstat(right, &other) == 0 && one.st_size == other.st_size &&
           !((one.st_mode ^ other.st_mode) & S_IXUSR) && content_matches(left, right);
}

/* These refuse a lease as if the file were open, unless their server has granted one. */
static bool is_remote(int fd)
{
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) < 0 || filesystem.f_type == NFS_SUPER_MAGIC ||
           filesystem.f_type == CIFS_SUPER_MAGIC || filesystem.f_type == SMB2_SUPER_MAGIC;
}

/* The kernel gives no read lease on a file that is open for writing. */
enum writers files_find_writers(int fd, struct stat *status)
{
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN && !is_remote(fd) ? WRITERS_SOME : WRITERS_UNKNOWN;
    int result = fstat(fd, status);
    (void)fcntl(fd, F_SETLEASE, F_UNLCK);
    return result < 0 ? WRITERS_UNKNOWN : WRITERS_NONE;
}
