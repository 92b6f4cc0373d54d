/* An overlay that an unprivileged user mounts cannot rename a directory that the host has, and
 * fails with EXDEV. mv copes with that, and git does not. So the broker moves its entries one by
 * one. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/walk.h"
#include "programs/writes/broker.h"
#include "programs/writes/files.h"

enum {
    MAX_DEPTH = 256
};

static int move_entry(int from, const char *old_name, int to, const char *new_name, int depth);

static int move_entries(int from, int to, int depth)
{
    SCOPED(buf_free) struct buf listing = {0};
    SCOPED_FD dir = openat(from, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || listing_read(dir, &listing) < 0)
        return -1;
    listing_each(entry, listing.data, listing.length) {
        if (move_entry(from, entry->name, to, entry->name, depth) < 0)
            return -1;
    }
    return 0;
}

/* If an entry cannot be moved, those before it are moved back. */
static int move_entry(int from, const char *old_name, int to, const char *new_name, int depth)
{
    if (renameat(from, old_name, to, new_name) == 0)
        return 0;
    struct stat status;
    if (errno != EXDEV || depth == MAX_DEPTH ||
        fstatat(from, old_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        (unlinkat(to, new_name, AT_REMOVEDIR) < 0 && errno != ENOENT) ||
        mkdirat(to, new_name, S_IRWXU) < 0)
        return -1;
    SCOPED_FD source = fd_open_beneath(from, old_name, O_PATH | O_DIRECTORY);
    SCOPED_FD target = fd_open_beneath(to, new_name, O_PATH | O_DIRECTORY);
    if (move_entries(source, target, depth + 1) == 0 &&
        unlinkat(from, old_name, AT_REMOVEDIR) == 0) {
        (void)utimensat(target, ".", (struct timespec[]){status.st_atim, status.st_mtim}, 0);
        return chmod(handle_of(target).text, status.st_mode & ACCESSPERMS);
    }
    int code = errno;
    (void)move_entries(target, source, depth + 1);
    (void)unlinkat(to, new_name, AT_REMOVEDIR);
    errno = code;
    return -1;
}

/* The broker has only the sandbox's own view here, and masks and guards bind it as they do the
 * command. All that is mounted in a tree is pinned. */
enum answer handle_staged_rename(struct call *call)
{
    SCOPED_PLACE from = PLACE_UNSET;
    SCOPED_PLACE to = PLACE_UNSET;
    if ((call->flags & ~(unsigned)RENAME_NOREPLACE) ||
        place_resolve(call, &call->file, LOOKUP_ENTRY, &from) != ANSWER_DONE || !from.tree ||
        !S_ISDIR(from.status.st_mode) ||
        place_resolve(call, &call->other, LOOKUP_ENTRY, &to) != ANSWER_DONE ||
        to.tree != from.tree || (call->flags && to.status.st_mode) ||
        policy_is_pinned(&call->broker->policy, from.path) ||
        policy_is_pinned(&call->broker->policy, to.path))
        return ANSWER_PASS;
    return move_entry(from.dir, from.name, to.dir, to.name, 0);
}
