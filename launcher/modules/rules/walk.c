#include "launcher/modules/rules/walk.h"

#include <errno.h>
#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/protected.h"

/* A directory that is closed, gone or too deep is git's sweep's to open up or take away. */
static bool is_out_of_reach(int code)
{
    return code == EACCES || code == ENOENT || code == ENAMETOOLONG || code == ELOOP ||
           code == ENOTDIR;
}

/* Returns the names of the directories in it that are still to be walked. */
static strings visit(const struct protected_walk *walk, struct pool *pool, const char *path)
{
    strings dirs = {0};
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(walk->root, path, O_RDONLY | O_DIRECTORY));
    if (!dir && walk->missed && !is_out_of_reach(errno))
        walk->missed(walk->context, path, errno);
    if (dir && walk->entered)
        walk->entered(walk->context, dirfd(dir), path);

    /* Listed first, as what is found may be renamed within this directory. */
    strings found = {0};
    strings reasons = {0};
    const char *dir_name = path_name(path);
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        const char *reason =
            protected_entry_reason(dir_name, entry->d_name, entry->d_type == DT_LNK);
        if (reason) {
            list_add(pool, found, path_join(pool, path, entry->d_name));
            list_add(pool, reasons, reason);
        } else if (entry->d_type == DT_DIR && !protected_skips_dir(entry->d_name)) {
            list_add(pool, dirs, pool_copy(pool, entry->d_name));
        }
    }
    for (size_t i = 0; i < found.count; i++) {
        if (!strings_contain(walk->passed, found.items[i]))
            walk->found(walk->context, dirfd(dir), found.items[i], reasons.items[i]);
    }
    return dirs;
}

/* No descriptor is held across the recursion, which PATH_MAX bounds. */
void protected_walk(const struct protected_walk *walk, const char *top)
{
    if (strings_contain(walk->passed, top))
        return;
    SCOPED(pool_free) struct pool pool = {0};
    strings dirs = visit(walk, &pool, top);
    list_each(name, dirs) {
        SCOPED(buf_free) struct buf child = {0};
        buf_format(&child, "%s/%s", top, *name);
        protected_walk(walk, child.data);
    }
}
