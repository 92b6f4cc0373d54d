#include "common/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/walk.h"

struct remover {
    int top;
    unsigned long moved;
};

/* Makes a directory accessible to its owner. Fails for a mount, whose files are someone else's. */
static bool open_up(int dir, const char *name)
{
    struct statx status;
    return statx(dir, name, AT_SYMLINK_NOFOLLOW, STATX_MODE, &status) == 0 &&
           !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
           ((status.stx_mode & S_IRWXU) == S_IRWXU ||
            fchmodat(dir, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0);
}

static void move_to_top(struct remover *remover, struct walk_dir *dir, const char *name)
{
    char path[32];
    int result = 0;
    do {
        (void)snprintf(path, sizeof path, "/removing-%lu", remover->moved++);
        result = renameat(dir->fd, name, remover->top, path + 1);
    } while (result < 0 && (errno == ENOTEMPTY || errno == EEXIST));
    if (result == 0)
        walk_descend(dir, path);
}

/* Subdirectories are moved up to the top before they are visited, so no path is ever too long. */
static int remove_entries(void *data, struct walk_dir *dir)
{
    struct remover *remover = data;
    const char *name = dir->depth == 0 ? "." : dir->path + 1;
    dir->fd = openat(remover->top, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir->fd < 0 || walk_list(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (entry->type != DT_DIR)
            (void)unlinkat(dir->fd, entry->name, 0);
        else if (!open_up(dir->fd, entry->name))
            continue;
        else if (dir->depth == 0)
            walk_descend(dir, entry->name);
        else
            move_to_top(remover, dir, entry->name);
    }
    if (dir->depth > 0)
        (void)unlinkat(remover->top, name, AT_REMOVEDIR);
    return 0;
}

void tree_empty(int dir)
{
    struct walk walk = {dir, remove_entries, .data = &(struct remover){.top = dir}};
    walk_add(&walk, "/");
    (void)walk_tree(&walk);
}
