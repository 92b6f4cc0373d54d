#include "launcher/confine/metadata.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#include "common/fd.h"
#include "common/text.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

enum change {
    CHANGE_MODE,
    CHANGE_OWNER,
    CHANGE_SIZE,
    CHANGE_TIMESPECS, /* this and the rest are forms of times */
    CHANGE_TIMEVALS,
    CHANGE_UTIMBUF
};
enum {
    NONE = -1
};

/* Which argument holds what. */
static const struct signature {
    int call;
    enum change change;
    int fd, path, value, flags;
    int implied_flags;
} signatures[] = {
    {SYS_fchmod, CHANGE_MODE, 0, NONE, 1, NONE, 0},
    {SYS_fchmodat, CHANGE_MODE, 0, 1, 2, NONE, 0},
    {SYS_fchmodat2, CHANGE_MODE, 0, 1, 2, 3, 0},
    {SYS_fchown, CHANGE_OWNER, 0, NONE, 1, NONE, 0},
    {SYS_fchownat, CHANGE_OWNER, 0, 1, 2, 4, 0},
    {SYS_truncate, CHANGE_SIZE, NONE, 0, 1, NONE, 0},
    {SYS_utimensat, CHANGE_TIMESPECS, 0, 1, 2, 3, 0},
#ifdef SYS_chmod
    {SYS_chmod, CHANGE_MODE, NONE, 0, 1, NONE, 0},
    {SYS_chown, CHANGE_OWNER, NONE, 0, 1, NONE, 0},
    {SYS_lchown, CHANGE_OWNER, NONE, 0, 1, NONE, AT_SYMLINK_NOFOLLOW},
    {SYS_futimesat, CHANGE_TIMEVALS, 0, 1, 2, NONE, 0},
    {SYS_utimes, CHANGE_TIMEVALS, NONE, 0, 1, NONE, 0},
    {SYS_utime, CHANGE_UTIMBUF, NONE, 0, 1, NONE, 0},
#endif
};

struct call {
    struct pool *pool;
    const struct signature *signature;
    const __u64 *arguments;
    int process; /* its directory in /proc */

    /* What its arguments point to. */
    bool has_path;
    char path[PATH_MAX + 1];
    union {
        struct timespec precise[2];
        struct timeval coarse[2];
        struct utimbuf seconds;
    } times;
};

static int failure(int code)
{
    errno = code;
    return -1;
}

static int base_of(const struct call *call)
{
    return call->signature->fd == NONE ? AT_FDCWD : (int)call->arguments[call->signature->fd];
}

static int read_arguments(struct call *call)
{
    const struct signature *signature = call->signature;
    SCOPED_FD memory = openat(call->process, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return failure(EPERM);
    call->has_path = signature->path != NONE &&
                     (call->arguments[signature->path] != 0 || base_of(call) == AT_FDCWD);
    if (call->has_path &&
        pread(memory, call->path, PATH_MAX, (off_t)call->arguments[signature->path]) <= 0)
        return failure(EFAULT);

    off_t times =
        signature->change >= CHANGE_TIMESPECS ? (off_t)call->arguments[signature->value] : 0;
    size_t size =
        signature->change == CHANGE_UTIMBUF ? sizeof call->times.seconds : sizeof call->times;
    return times && pread(memory, &call->times, size, times) != (ssize_t)size ? failure(EFAULT) : 0;
}

/* In init, these names would refer to init itself. Returns what PATH is in the caller's /proc, or
 * NULL. */
static const char *within_process(const char *path)
{
    if (starts_with(path, "/dev/fd/"))
        return path + strlen("/dev/");
    if (starts_with(path, "/proc/thread-self/"))
        return path + strlen("/proc/thread-self/");
    return starts_with(path, "/proc/self/") ? path + strlen("/proc/self/") : NULL;
}

static bool names_descriptor(const char *name)
{
    const char *number = starts_with(name, "fd/") ? name + strlen("fd/") : "";
    return *number && number[strspn(number, "0123456789")] == '\0';
}

/* What is checked and what is changed are both this descriptor, so the workload gains nothing by
 * swapping a link in between. *IS_HELD says whether it is one of the caller's own. */
static int open_target(const struct call *call, bool *is_held)
{
    const struct signature *signature = call->signature;
    int flags = signature->flags == NONE ? signature->implied_flags
                                         : (int)call->arguments[signature->flags];
    int how = O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
    const char *own = within_process(call->path);
    *is_held = own && names_descriptor(own);
    if (own)
        return openat(call->process, own, how);
    if (call->path[0] == '/')
        return open(call->path, how);

    int fd = base_of(call);
    const char *name = fd == AT_FDCWD ? "cwd" : pool_format(call->pool, "fd/%d", fd);
    SCOPED_FD base = openat(call->process, name, O_PATH | O_CLOEXEC);
    if (base < 0)
        return failure(errno == ENOENT ? EBADF : errno);
    *is_held = !call->has_path || (!call->path[0] && (flags & AT_EMPTY_PATH));
    return *is_held ? fd_take(&base) : openat(base, call->path, how);
}

/* Through /proc, a path can lead into another mount namespace, where it names another file.
 * This goes name by name, as the filter of root's sandbox refuses openat2. */
static bool is_found_at(const char *path, const struct stat *status)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings names = text_split(&pool, path, "/");
    SCOPED_FD fd = open("/", O_PATH | O_CLOEXEC);
    list_each(name, names) {
        SCOPED_FD dir = fd_take(&fd);
        fd = openat(dir, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    struct stat found;
    return fd >= 0 && fstat(fd, &found) == 0 && found.st_dev == status->st_dev &&
           found.st_ino == status->st_ino;
}

static bool may_change(const struct spec *spec, const char *handle, const struct stat *status,
                       bool is_held)
{
    char path[PATH_MAX + 1] = "";
    if (readlink(handle, path, PATH_MAX) < 0)
        return false;
    /* A pipe, a socket or a file with no name left is no file of the host's, if the caller holds
     * it. Landlock does not bind init, so a path through /proc can lead it to anybody's. */
    if (is_held && (path[0] != '/' || status->st_nlink == 0))
        return true;
    const struct mount *mount = path[0] == '/' ? spec_mount_at(spec, path) : NULL;
    return mount && mount->writable && !mount->is_brokered &&
           (mount->kind == MOUNT_BIND || mount->kind == MOUNT_SCRATCH) &&
           (is_held || is_found_at(path, status));
}

/* Init must neither wait for a lease to be given up, nor die of a limit on a file's size. */
static int change_size(const char *handle, const struct stat *status, off_t size)
{
    if (!S_ISREG(status->st_mode))
        return failure(S_ISDIR(status->st_mode) ? EISDIR : EINVAL);
    (void)signal(SIGXFSZ, SIG_IGN);
    SCOPED_FD file = open(handle, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return file < 0 ? -1 : ftruncate(file, size);
}

static int perform(const struct spec *spec, const struct call *call)
{
    bool is_held = false;
    SCOPED_FD target = open_target(call, &is_held);
    struct stat status;
    if (target < 0 || fstat(target, &status) < 0)
        return -1;
    const char *handle = pool_format(call->pool, "/proc/self/fd/%d", target);
    if (!may_change(spec, handle, &status, is_held))
        return failure(EPERM);
    const __u64 *values = &call->arguments[call->signature->value];
    switch (call->signature->change) {
    case CHANGE_MODE:
        return chmod(handle, (mode_t)values[0]);
    case CHANGE_OWNER:
        return fchownat(target, "", (uid_t)values[0], (gid_t)values[1], AT_EMPTY_PATH);
    case CHANGE_SIZE:
        return change_size(handle, &status, (off_t)values[0]);
    case CHANGE_TIMESPECS:
        return utimensat(AT_FDCWD, handle, values[0] ? call->times.precise : NULL, 0);
    case CHANGE_TIMEVALS:
        return utimes(handle, values[0] ? call->times.coarse : NULL);
    default:
        return utime(handle, values[0] ? &call->times.seconds : NULL);
    }
}

static int answer_for(const struct spec *spec, int listener, const struct seccomp_notif *request,
                      const struct signature *signature)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD process = open(pool_format(&pool, "/proc/%u", request->pid), O_PATH | O_CLOEXEC);
    struct call call = {&pool, signature, request->data.args, .process = process};
    /* If the call still waits once all is read, the number has not passed to another process, and
     * the caller has not gone on to put that memory to another use. */
    if (read_arguments(&call) < 0 ||
        ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->id) < 0 || perform(spec, &call) < 0)
        return errno;
    return 0;
}

int metadata_change(const void *spec, int listener, const struct seccomp_notif *request)
{
    array_each(signature, signatures) {
        if (signature->call == request->data.nr)
            return answer_for(spec, listener, request, signature);
    }
    return EPERM;
}
