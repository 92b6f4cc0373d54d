#include "launcher/backend/calls/caller.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

static int fetch_window(void *data, uint64_t start, char window[WINDOW_BYTES])
{
    const struct caller *caller = data;
    void *into = window;
    struct iovec here = {into, WINDOW_BYTES};
    struct iovec there = {(void *)(uintptr_t)start, WINDOW_BYTES};
    return process_vm_readv((pid_t)caller->call->pid, &here, 1, &there, 1, 0) == WINDOW_BYTES ? 0
                                                                                              : -1;
}

void caller_init(struct caller *caller, int listener, const struct seccomp_notif *call)
{
    *caller = (struct caller){listener, call, {fetch_window, .data = caller}};
}

bool caller_is_waiting(const struct caller *caller)
{
    return ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->call->id) == 0;
}

const char *caller_proc_path(struct pool *pool, const struct caller *caller, const char *name)
{
    return pool_format(pool, "/proc/%u/%s", caller->call->pid, name);
}

const char *caller_absolute_path(struct pool *pool, const struct caller *caller, int base,
                                 const char *path)
{
    if (path[0] == '/')
        return path;
    char start[PATH_MAX + 1] = "";
    const char *link = base == AT_FDCWD ? "cwd" : pool_format(pool, "fd/%d", base);
    if (readlink(caller_proc_path(pool, caller, link), start, PATH_MAX) <= 0)
        return path;
    while (starts_with(path, "./"))
        path += strlen("./");
    return pool_format(pool, "%s%s%s", start, path[0] && !streq(start, "/") ? "/" : "", path);
}
