#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/loop.h"

enum {
    FDS_KEPT_BACK = 128
};

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void dir_close(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    *dir = NULL;
    errno = saved;
}

/* With O_NOFOLLOW, the kernel opens a link itself for O_PATH, and gives ENOTDIR for O_DIRECTORY. */
static int open_name(int dir, const char *name, int flags)
{
    SCOPED_FD fd = openat(dir, name, flags | O_NOFOLLOW | O_CLOEXEC, 0);
    bool may_be_link = fd < 0 ? errno == ENOTDIR : (flags & (O_PATH | O_DIRECTORY)) == O_PATH;
    struct stat status;
    if (!may_be_link || (flags & O_NOFOLLOW))
        return fd_take(&fd);
    if (fstatat(fd < 0 ? dir : fd, fd < 0 ? name : "", &status,
                AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return -1;
    errno = S_ISLNK(status.st_mode) ? ELOOP : ENOTDIR;
    return S_ISLNK(status.st_mode) ? -1 : fd_take(&fd);
}

/* For a helper whose filter refuses openat2. Beneath a descriptor, it refuses "..". */
static int open_name_by_name(int root, const char *path, int flags)
{
    char names[PATH_MAX];
    errno = *path ? ENAMETOOLONG : ENOENT;
    if (!*path || strlen(path) >= sizeof names)
        return -1;
    memcpy(names, path, strlen(path) + 1);
    SCOPED_FD dir = openat(root, root == AT_FDCWD && *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    for (char *rest = names; dir >= 0 && rest;) {
        const char *name = strsep(&rest, "/");
        errno = EXDEV;
        if (root != AT_FDCWD && streq(name, ".."))
            return -1;
        if (!*name && rest)
            continue;
        int next = open_name(dir, *name ? name : ".", rest ? O_PATH | O_DIRECTORY : flags);
        fd_close(&dir);
        dir = next;
    }
    return fd_take(&dir);
}

int fd_open_beneath(int root, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .resolve = RESOLVE_NO_SYMLINKS | (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
    };
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd < 0 && errno == ENOSYS)
        fd = open_name_by_name(root, path, flags);
    return checked_note_at(fd, root, path);
}

DIR *dir_from_fd(int fd)
{
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir && fd >= 0) {
        (void)checked_note_at(-1, fd, "");
        fd_close(&fd);
    }
    return dir;
}

struct dirent *dir_next(DIR *dir)
{
    struct dirent *entry = NULL;
    errno = 0;
    do
        entry = readdir(dir);
    while (entry && (streq(entry->d_name, ".") || streq(entry->d_name, "..")));
    if (!entry && errno != 0)
        (void)checked_note_at(-1, dirfd(dir), "");

    struct stat status;
    if (entry && entry->d_type == DT_UNKNOWN &&
        checked_lstat_at(dirfd(dir), entry->d_name, &status) == 0)
        entry->d_type = IFTODT(status.st_mode);
    return entry;
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    const char *next = bytes;
    while (length > 0) {
        ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)fd_wait(fd, POLLOUT, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

int fd_read_all(int fd, size_t limit, struct buf *out)
{
    enum {
        LEAST_ROOM = 1024
    };
    for (size_t total = 0; total <= limit;) {
        char *room = buf_reserve(out, LEAST_ROOM);
        ssize_t got = read(fd, room, out->capacity - out->length - 1);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -1;
        if (got > 0) {
            buf_resize(out, out->length + (size_t)got);
            total += (size_t)got;
        }
    }
    errno = EFBIG;
    return -1;
}

int fd_read_written(int fd, off_t from, struct buf *out)
{
    off_t end = lseek(fd, 0, SEEK_CUR);
    if (end <= from)
        return end < 0 ? -1 : 0;
    size_t size = (size_t)(end - from);
    ssize_t length = pread(fd, buf_reserve(out, size), size, from);
    buf_resize(out, out->length + (length > 0 ? (size_t)length : 0));
    return length < 0 ? -1 : 0;
}

int file_read(int dir, const char *path, size_t limit, struct buf *out)
{
    SCOPED_FD fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return checked_note_at(-1, dir, path);
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    return checked_note_at(fd_read_all(fd, limit, out), dir, path);
}

int file_write(int dir, const char *path, const char *text)
{
    SCOPED_FD fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

int file_create(int dir, const char *path, mode_t mode, const void *bytes, size_t length)
{
    SCOPED_FD fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd < 0 ? -1 : fd_write_all(fd, bytes, length);
}

/* The kernel hands out the lowest free number, so a high one means that all below it are taken. */
bool fd_supply_is_low(void)
{
    struct rlimit limit;
    SCOPED_FD lowest = open("/", O_PATH | O_CLOEXEC);
    if (lowest < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return true;
    rlim_t kept_back = limit.rlim_cur / 2 < FDS_KEPT_BACK ? limit.rlim_cur / 2 : FDS_KEPT_BACK;
    return (rlim_t)lowest >= limit.rlim_cur - kept_back;
}

int fd_close_others(const int *keep, size_t count)
{
    for (unsigned first = 3;;) {
        unsigned next_kept = ~0U;
        for (size_t i = 0; i < count; i++) {
            if (keep[i] >= (int)first && (unsigned)keep[i] < next_kept)
                next_kept = (unsigned)keep[i];
        }
        if (next_kept > first && syscall(SYS_close_range, first, next_kept - 1, 0) < 0)
            return -1;
        if (next_kept == ~0U)
            return 0;
        first = next_kept + 1;
    }
}
