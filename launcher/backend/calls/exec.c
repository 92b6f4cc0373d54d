#include "launcher/backend/calls/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"

enum {
    MAX_NAMES_WALKED = 32
};

/* The components of PATH. A link that is directly in the root, such as /bin, is followed. */
static strings split_path(struct pool *pool, int root, const char *path)
{
    char target[PATH_MAX + 1] = "";
    const char *first = path + strspn(path, "/");
    size_t length = strcspn(first, "/");
    if (readlinkat(root, pool_copy_n(pool, first, length), target, PATH_MAX) > 0)
        path = pool_format(pool, "%s%s", target, first + length);
    return text_split(pool, path, "/");
}

/* A search of PATH tries many files that are not there. This returns true only if the kernel would
 * give the caller ENOENT too: the path has no further link, and no directory that may be closed to
 * it. */
static bool is_surely_missing(struct pool *pool, const struct caller *caller, const char *path)
{
    SCOPED_FD dir = open(caller_proc_path(pool, caller, "root"), O_PATH | O_CLOEXEC);
    strings names = split_path(pool, dir, path);
    struct stat process;
    if (names.count > MAX_NAMES_WALKED || stat(caller_proc_path(pool, caller, ""), &process) < 0)
        return false;
    list_each(name, names) {
        struct stat status;
        if (streq(*name, "..") || fstat(dir, &status) < 0 || !S_ISDIR(status.st_mode) ||
            !(status.st_mode & (status.st_uid == process.st_uid ? S_IXUSR : S_IXOTH)))
            return false;
        int next = openat(dir, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return errno == ENOENT;
        fd_close(&dir);
        dir = next;
    }
    return false;
}

static int refuse_unread(struct event *event, int cause)
{
    event->denied = true;
    event->reason = "its program or arguments cannot be read";
    return cause == EFAULT ? EFAULT : EPERM;
}

int exec_read(struct pool *pool, struct exec_reader *reader, struct loop *loop,
              struct caller *caller, struct event *event)
{
    static const char *const none[] = {NULL};
    const struct seccomp_data *call = &caller->call->data;
    bool has_base = call->nr == SYS_execveat;
    const __u64 *given = call->args + has_base;
    event->kind = EVENT_EXEC;
    event->subject = "";
    event->arguments = none;

    char path[PATH_MAX + 1];
    if (memory_read_text(&caller->memory, given[0], path, PATH_MAX) < 0)
        return refuse_unread(event, errno);
    if (path[0] == '/' && is_surely_missing(pool, caller, path))
        return ENOENT;
    int base = has_base ? (int)call->args[0] : AT_FDCWD;
    event->subject = caller_absolute_path(pool, caller, base, pool_copy(pool, path));
    struct error err;
    int cause = exec_reader_read(reader, pool, caller, given[1], event, &err);
    if (cause < 0)
        loop_fail(loop, &err);
    return cause ? refuse_unread(event, cause) : 0;
}
