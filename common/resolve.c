#include "common/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"

enum {
    MAX_LINKS = 40
}; /* as in the kernel */

static void go_up(struct buf *walked)
{
    const char *slash = strrchr(buf_text(walked), '/');
    buf_resize(walked, slash ? (size_t)(slash - walked->data) : 0);
}

/* Replaces the link at the end of WALKED by its target, at the front of *REST. */
static int follow(struct pool *pool, struct buf *walked, const char **rest, struct resolved *out)
{
    char target[PATH_MAX];
    ssize_t length = readlink(buf_text(walked), target, sizeof target);
    if (length < 0)
        return checked_note(-1, buf_text(walked));
    if (out->links.count == MAX_LINKS) {
        errno = ELOOP;
        return -1;
    }
    struct link link = {pool_copy(pool, buf_text(walked)),
                        pool_copy_n(pool, target, (size_t)length)};
    list_add(pool, out->links, link);
    *rest = pool_format(pool, "%s/%s", link.target, *rest);
    if (link.target[0] == '/')
        buf_resize(walked, 0);
    else
        go_up(walked);
    return 0;
}

static int resolve_by_steps(struct pool *pool, const char *path, struct resolved *out)
{
    SCOPED(buf_free) struct buf walked = {0};
    *out = (struct resolved){.exists = true};
    bool status_is_current = false;
    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        const char *name = path;
        size_t length = strcspn(path, "/");
        path += length;
        if (length == 1 && name[0] == '.')
            continue;
        status_is_current = false;
        if (length == 2 && starts_with(name, "..")) {
            if (!out->exists)
                break; /* where it leads depends on what is made in place of the missing part */
            go_up(&walked);
            continue;
        }
        buf_add_char(&walked, '/');
        buf_add_n(&walked, name, length);
        if (!out->exists)
            continue;
        out->exists = checked_lstat(walked.data, &out->status) == 0;
        if (!out->exists && errno != ENOENT && errno != ENOTDIR)
            return -1;
        status_is_current = !out->exists || !S_ISLNK(out->status.st_mode);
        if (!status_is_current && follow(pool, &walked, &path, out) < 0)
            return -1;
    }
    out->path = pool_copy(pool, walked.length ? walked.data : "/");
    return out->exists && !status_is_current ? checked_lstat(out->path, &out->status) : 0;
}

/* Most paths have no link and no detour, which the kernel can confirm in one walk. */
static int resolve_at_once(struct pool *pool, const char *path, struct resolved *out)
{
    errno = ELOOP;
    if (strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../") || ends_with(path, "/") ||
        ends_with(path, "."))
        return -1;
    SCOPED_FD fd = path[0] == '/' ? fd_open_beneath(AT_FDCWD, path, O_PATH) : -1;
    *out = (struct resolved){.exists = fd >= 0};
    if (fd < 0 || fstat(fd, &out->status) < 0)
        return -1;
    out->path = pool_copy(pool, path);
    return 0;
}

int resolve_path(struct pool *pool, const char *path, struct resolved *out)
{
    return resolve_at_once(pool, path, out) == 0 ? 0 : resolve_by_steps(pool, path, out);
}

bool resolve_existing(struct pool *pool, const char *path, struct resolved *out)
{
    return resolve_at_once(pool, path, out) == 0 ||
           (errno != ENOENT && checked_access(path, F_OK) == 0 &&
            resolve_by_steps(pool, path, out) == 0 && out->exists);
}
