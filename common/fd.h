/* Descriptors and small files. These return -1 and set errno, as the system calls do. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "common/buf.h"

/* Closes *FD if it is open, sets it to -1, and leaves errno alone. */
void fd_close(int *fd);
#define SCOPED_FD SCOPED(fd_close) int

void dir_close(DIR **dir);
#define SCOPED_DIR SCOPED(dir_close) DIR *

/* Moves a descriptor out of a scoped variable. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Opens PATH as if ROOT were "/", and refuses every symbolic link on the way. This is the one way
 * to open a path that a workload could have touched. With ROOT as AT_FDCWD, PATH is absolute.
 * O_PATH | O_NOFOLLOW opens a link itself. The result is close-on-exec. */
int fd_open_beneath(int root, const char *path, int flags);

/* Takes over FD, which may be -1. */
DIR *dir_from_fd(int fd);
/* The next entry other than "." and "..", with d_type filled in on every filesystem. After NULL,
 * errno is 0 unless reading failed. */
struct dirent *dir_next(DIR *dir);

int fd_write_all(int fd, const void *bytes, size_t length);
/* Appends the rest of FD to OUT; fails with EFBIG after LIMIT bytes. */
int fd_read_all(int fd, size_t limit, struct buf *out);
/* Appends what lies between FROM and FD's position, which stays as it is for whoever shares it. */
int fd_read_written(int fd, off_t from, struct buf *out);

/* Reads a regular file. Anything else, such as a FIFO that would block, fails with EINVAL. */
int file_read(int dir, const char *path, size_t limit, struct buf *out);
/* Writes to a file that exists, such as one under /proc. */
int file_write(int dir, const char *path, const char *text);
/* Makes a file that does not exist yet. */
int file_create(int dir, const char *path, mode_t mode, const void *bytes, size_t length);

/* Whether this process is near its limit of open files. Whatever takes descriptors at others'
 * request stops then, and leaves the last for the operator's orders and the tripwires. */
bool fd_supply_is_low(void);

/* Closes every descriptor from 3 up, except those in KEEP. */
int fd_close_others(const int *keep, size_t count);
