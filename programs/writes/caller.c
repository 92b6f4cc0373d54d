/* The state of the thread that waits in a call, from /proc. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "programs/writes/call.h"
#include "programs/writes/files.h"

enum {
    STATUS_BYTES = 2048,
    STATUS_KEPT_MS = 200,
    ALONE_KEPT_MS = 10, /* as the process may start a thread */
    UMASK_SETTLING_MS = 100,
};

struct proc_name {
    char text[48];
};

static struct proc_name name_of(const struct call *call, int fd)
{
    struct proc_name name;
    if (fd == AT_FDCWD)
        (void)snprintf(name.text, sizeof name.text, "%u/cwd", call->notification->pid);
    else
        (void)snprintf(name.text, sizeof name.text, "%u/fd/%d", call->notification->pid, fd);
    return name;
}

/* Opening the file takes longer than reading it, so the last is kept. It cannot be read once its
 * thread has gone, even if another has that number. */
static int read_status(struct call *call, char text[STATUS_BYTES])
{
    struct callers *callers = call->callers;
    ssize_t length = callers->thread == call->notification->pid
                         ? pread(callers->status, text, STATUS_BYTES - 1, 0)
                         : -1;
    if (length <= 0) {
        fd_close(&callers->status);
        callers->thread = call->notification->pid;
        (void)snprintf(text, STATUS_BYTES, "%u/status", callers->thread);
        callers->status = openat(callers->proc, text, O_RDONLY | O_CLOEXEC);
        length = callers->status < 0 ? -1 : pread(callers->status, text, STATUS_BYTES - 1, 0);
    }
    if (length < 0)
        return -1;
    text[length] = '\0';
    return 0;
}

static long status_field(const char *text, const char *field, int base)
{
    const char *found = strstr(text, field);
    errno = ESRCH;
    return found ? strtol(found + strlen(field), NULL, base) : -1;
}

/* Reading it costs as much as making a file, so it is kept for a moment, in which a thread's number
 * cannot pass to another. None is kept while a call of umask may have yet to take effect. */
int call_umask(struct call *call)
{
    struct callers *callers = call->callers;
    uint32_t thread = call->notification->pid;
    struct thread_status *known = &callers->statuses[thread % COUNT(callers->statuses)];
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    int64_t kept_ms = known->is_alone ? ALONE_KEPT_MS : STATUS_KEPT_MS;
    if (known->thread != thread || known->umask < 0 || now_ms - known->read_ms > kept_ms ||
        known->read_ms - callers->umask_call_ms < UMASK_SETTLING_MS) {
        char text[STATUS_BYTES];
        if (read_status(call, text) < 0)
            return known->umask = -1;
        *known = (struct thread_status){thread, (int)status_field(text, "\nUmask:", 8),
                                        status_field(text, "\nThreads:", 10) == 1, now_ms};
    }
    call->is_single_threaded = known->is_alone;
    return known->umask;
}

int call_take_fd(struct call *call, int fd)
{
    char text[STATUS_BYTES];
    long id = read_status(call, text) < 0 ? -1 : status_field(text, "\nTgid:", 10);
    SCOPED_FD process = id < 0 ? -1 : (int)syscall(SYS_pidfd_open, id, 0);
    return process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

/* /proc/PID/fd is closed to everybody once a process has made itself undumpable. */
int call_open_fd(struct call *call, int fd)
{
    int opened = openat(call->callers->proc, name_of(call, fd).text, O_PATH | O_CLOEXEC);
    if (opened >= 0 || errno != EACCES)
        return opened;
    SCOPED_FD taken = call_take_fd(call, fd);
    return taken < 0 ? -1 : open(handle_of(taken).text, O_PATH | O_CLOEXEC);
}

int call_stat_fd(struct call *call, int fd, struct stat *status)
{
    if (fstatat(call->callers->proc, name_of(call, fd).text, status, 0) == 0)
        return 0;
    SCOPED_FD opened = errno == EACCES ? call_open_fd(call, fd) : -1;
    return opened < 0 ? -1 : fstat(opened, status);
}

int call_statx_fd(struct call *call, int fd, struct statx *found)
{
    return statx(call->callers->proc, name_of(call, fd).text, 0, STATX_INO | STATX_MNT_ID, found);
}

/* The mode of its link in /proc says what a descriptor is open for. */
bool call_fd_is_only_a_path(struct call *call, int fd)
{
    struct stat link;
    return fstatat(call->callers->proc, name_of(call, fd).text, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
           !(link.st_mode & (S_IRUSR | S_IWUSR));
}

const char *call_path_of(struct call *call, int fd)
{
    const char *path = files_read_link(&call->pool, call->callers->proc, name_of(call, fd).text);
    SCOPED_FD opened = !path && errno == EACCES ? call_open_fd(call, fd) : -1;
    return opened < 0 ? path : files_read_link(&call->pool, AT_FDCWD, handle_of(opened).text);
}
