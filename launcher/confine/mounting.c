#include "launcher/confine/mounting.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"

/* Private, so that no mount inside shows up on the host, nor one on the host inside. */
static int restrict_tree(int tree, unsigned attributes)
{
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};
    return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change);
}

int copy_tree(int dir, const char *path, unsigned attributes)
{
    SCOPED_FD tree = open_tree(dir, path,
                               OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH |
                                   AT_SYMLINK_NOFOLLOW);
    return tree < 0 || restrict_tree(tree, attributes) < 0 ? -1 : fd_take(&tree);
}

int attach_tree(int tree, int point)
{
    return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int new_filesystem(const char *type, const char *const *options, unsigned attributes)
{
    SCOPED_FD context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0) < 0)
        return -1;
    for (; options && options[0]; options += 2) {
        const char *value = *options[1] ? options[1] : NULL;
        if (fsconfig(context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, options[0], value,
                     0) < 0)
            return -1;
    }
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    /* In a user namespace, a fresh /proc or /sys must treat access times as the host's does. */
    static const unsigned ways[] = {
        MOUNT_ATTR_RELATIME,    MOUNT_ATTR_RELATIME | MOUNT_ATTR_NODIRATIME,
        MOUNT_ATTR_NOATIME,     MOUNT_ATTR_NOATIME | MOUNT_ATTR_NODIRATIME,
        MOUNT_ATTR_STRICTATIME, MOUNT_ATTR_STRICTATIME | MOUNT_ATTR_NODIRATIME,
    };
    bool must_match = streq(type, "proc") || streq(type, "sysfs");
    array_each(way, ways) {
        int tree = fsmount(context, FSMOUNT_CLOEXEC, attributes | *way);
        if (tree >= 0 || errno != EPERM || !must_match)
            return tree;
    }
    return -1;
}

static int make_node(int dir, const char *name, const struct mount *mask)
{
    if (S_ISDIR(mask->status.st_mode))
        return mkdirat(dir, name, mask->unreadable ? 0 : 0555);
    if (S_ISFIFO(mask->status.st_mode))
        return mkfifoat(dir, name, 0666);
    /* Git would take the loss of the owner's execute bit for a change. */
    mode_t mode = S_ISREG(mask->status.st_mode) && (mask->status.st_mode & S_IXUSR) ? 0555 : 0444;
    return file_create(dir, name,
                       mask->unreadable ? 0
                       : mask->writable ? 0666
                                        : mode,
                       mask->text, mask->length ? mask->length : strlen(mask->text));
}

int make_mask(int dir, const char *name, const struct mount *mask)
{
    /* Git trusts an entry of its index only if the file is older than the index. */
    const struct timespec times[] = {mask->status.st_atim, mask->status.st_mtim};
    if (make_node(dir, name, mask) < 0 || (mask->length && utimensat(dir, name, times, 0) < 0))
        return -1;
    return copy_tree(dir, name, PLAIN | (mask->writable ? 0 : MOUNT_ATTR_RDONLY));
}
