/* In a kept home, a command may have changed a file that was carried over, as `npm login` does.
 * Such a file is the command's from then on. Those that astbox wrote are known by their time of
 * modification, which any write changes, so nothing in the home needs to be read. */
#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/settings/state.h"

static const struct timespec stamp = {.tv_sec = 1000000000};

/* Opens the directory that holds PATH, which is as the sandbox sees it, in the kept home. */
static int open_parent(struct context *context, const char *path, struct stat *status)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *files = context->view.kept_home;
    if (!files || !path_within(path, context->view.home))
        return -1;
    const char *outside = path_join(&pool, files, path_beneath(path, context->view.home));
    SCOPED_FD dir = fd_open_beneath(AT_FDCWD, path_parent(&pool, outside), O_PATH | O_DIRECTORY);
    return dir >= 0 && fstatat(dir, path_name(path), status, AT_SYMLINK_NOFOLLOW) == 0
               ? fd_take(&dir)
               : -1;
}

static bool is_stamped(const struct stat *status)
{
    return S_ISREG(status->st_mode) && timespec_ns(status->st_mtim) == timespec_ns(stamp);
}

/* An empty one is a mount point that a grant left behind. */
bool kept_has_own(struct context *context, const char *path, struct stat *status)
{
    SCOPED_FD dir = open_parent(context, path, status);
    return dir >= 0 && status->st_size > 0 && !is_stamped(status);
}

void kept_stamp(struct context *context, const char *path)
{
    struct stat status;
    SCOPED_FD dir = open_parent(context, path, &status);
    if (dir >= 0)
        (void)utimensat(dir, path_name(path), (struct timespec[]){stamp, stamp},
                        AT_SYMLINK_NOFOLLOW);
}

void kept_remove_stamped(struct context *context, const char *path)
{
    struct stat status;
    SCOPED_FD dir = open_parent(context, path, &status);
    if (dir >= 0 && is_stamped(&status))
        (void)unlinkat(dir, path_name(path), 0);
}
