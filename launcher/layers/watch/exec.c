#include "launcher/layers/watch/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"
#include "launcher/layers/watch/caller.h"

enum {
    MAX_NAMES_WALKED = 32
};

static int read_arguments(struct pool *pool, struct caller *texts, uint64_t address,
                          struct event *event)
{
    struct caller pointers = {.process = texts->process};
    strings arguments = {0};
    for (size_t used = 0; address != 0; address += sizeof address) {
        uint64_t pointer = 0;
        if (caller_read_word(&pointers, address, &pointer) < 0)
            return -1;
        if (pointer == 0)
            break;
        const char *argument = caller_read_text(pool, texts, pointer, MAX_ARGUMENT_BYTES - used);
        if (!argument)
            return -1;
        list_add(pool, arguments, argument);
        event->arguments = arguments.items;
        used += strlen(argument) + 1 + sizeof pointer;
        if ((event->is_cut = used >= MAX_ARGUMENT_BYTES))
            break;
    }
    return 0;
}

/* The names along PATH, with a link in the root itself, such as /bin, followed. */
static strings names_along(struct pool *pool, int root, const char *path)
{
    char target[PATH_MAX + 1] = "";
    const char *first = path + strspn(path, "/");
    size_t length = strcspn(first, "/");
    if (readlinkat(root, pool_copy_n(pool, first, length), target, PATH_MAX) > 0)
        path = pool_format(pool, "%s%s", target, first + length);
    return text_split(pool, path, "/");
}

/* A search of PATH tries many files that are not there. This says yes only where the caller would
 * have been told the same: through no other link, and no folder that may be closed to it. */
static bool is_surely_missing(struct pool *pool, pid_t process, const char *path)
{
    SCOPED_FD folder = open(pool_format(pool, "/proc/%d/root", process), O_PATH | O_CLOEXEC);
    strings names = names_along(pool, folder, path);
    struct stat caller;
    if (names.count > MAX_NAMES_WALKED || stat(pool_format(pool, "/proc/%d", process), &caller) < 0)
        return false;
    list_each(name, names) {
        struct stat status;
        if (streq(*name, "..") || fstat(folder, &status) < 0 || !S_ISDIR(status.st_mode) ||
            !(status.st_mode & (status.st_uid == caller.st_uid ? S_IXUSR : S_IXOTH)))
            return false;
        int next = openat(folder, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return errno == ENOENT;
        fd_close(&folder);
        folder = next;
    }
    return false;
}

static int refuse_unread(struct event *event)
{
    int code = errno == EFAULT ? EFAULT : EPERM;
    event->denied = true;
    event->reason = "its program or arguments cannot be read";
    return code;
}

int exec_read(struct pool *pool, const struct seccomp_notif *call, struct event *event)
{
    static const char *const none[] = {NULL};
    bool has_base = call->data.nr == SYS_execveat;
    const __u64 *given = call->data.args + has_base;
    struct caller caller = {.process = (pid_t)call->pid};
    event->kind = EVENT_EXEC;
    event->subject = "";
    event->arguments = none;

    const char *path = caller_read_text(pool, &caller, given[0], PATH_MAX);
    if (!path)
        return refuse_unread(event);
    if (path[0] == '/' && is_surely_missing(pool, caller.process, path))
        return ENOENT;
    int base = has_base ? (int)call->data.args[0] : AT_FDCWD;
    event->subject = caller_absolute_path(pool, &caller, base, path);
    return read_arguments(pool, &caller, given[1], event) < 0 ? refuse_unread(event) : 0;
}

bool exec_goes_on_searching(struct exec_search *search, const struct event *refused)
{
    SCOPED(buf_free) struct buf sought = {0};
    buf_format(&sought, "%d %s", refused->process, basename(refused->subject));
    for (const char *const *argument = refused->arguments; *argument; argument++)
        buf_format(&sought, "%c%s", '\0', *argument);
    if (sought.length == search->sought.length &&
        memcmp(sought.data, search->sought.data, sought.length) == 0 &&
        !streq(refused->subject, buf_text(&search->first_tried)))
        return true;
    exec_search_free(search);
    buf_add_n(&search->sought, sought.data, sought.length);
    buf_add(&search->first_tried, refused->subject);
    return false;
}

void exec_search_free(struct exec_search *search)
{
    buf_free(&search->sought);
    buf_free(&search->first_tried);
}
