/* The workspace's parent is often the private home, or a directory on the way, where a write
 * succeeds. One that climbs there from a tree is refused. Any other is kept when the run ends. */
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "common/walk.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

enum {
    MAX_MOVED = 1000
};

static strings list_names(struct write_broker *broker)
{
    SCOPED(buf_free) struct buf listing = {0};
    SCOPED_FD dir = openat(broker->beside_dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    strings names = {0};
    if (dir >= 0)
        (void)listing_read(dir, &listing);
    listing_each(entry, listing.data, listing.length)
        list_add(&broker->pool, names, pool_copy(&broker->pool, entry->name));
    return names;
}

void beside_open(struct write_broker *broker)
{
    if (!broker->rules->beside)
        return;
    broker->beside_dir =
        fd_open_beneath(broker->request.view, broker->rules->beside, O_PATH | O_DIRECTORY);
    broker->beside_before = list_names(broker);
}

enum answer beside_check(struct call *call, const struct place *place, bool is_from_a_tree)
{
    struct write_broker *broker = call->broker;
    const char *beside = broker->rules->beside;
    if (!beside || place->shown.st_mode || !(place->climbs_out || is_from_a_tree))
        return ANSWER_PASS;
    const char *parent = path_parent(&call->pool, place->path);
    if (place->climbs_out && path_within(beside, parent)) {
        supervisor_tell(&broker->supervisor, WRITES_BESIDE, 0, place->path, NULL);
        call->target.path = NULL;
        return answer_error(EROFS);
    }
    if (is_from_a_tree && streq(parent, beside) && broker->beside_moved.count < MAX_MOVED)
        list_add(&broker->pool, broker->beside_moved, pool_copy(&broker->pool, place->name));
    return ANSWER_PASS;
}

struct keeper {
    struct store *store;
    int kept; /* or -1, only to look for content */
    const char *problem;
    bool has_content; /* and not only empty files and directories, as mount points are */
};

/* Returns 1 for a directory, which is made empty. PATH is relative to both tops. */
static int keep_entry(struct keeper *keeper, int dir, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *name = path_name(path);
    struct stat status;
    struct statx more;
    if (statx(dir, name, AT_SYMLINK_NOFOLLOW, 0, &more) == 0 &&
        (more.stx_attributes & STATX_ATTR_MOUNT_ROOT)) /* it was granted during the run */
        return 0;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    keeper->has_content |= !S_ISDIR(status.st_mode) && status.st_size > 0;
    if (keeper->kept < 0)
        return S_ISDIR(status.st_mode);
    if ((keeper->problem = store_reserve(keeper->store, &status)))
        return -1;
    if (S_ISDIR(status.st_mode))
        return mkdirat(keeper->kept, path, 0700) < 0 ? -1 : 1;
    struct content content;
    if (content_open(&pool, dir, name, &content) < 0)
        return errno == EPERM ? 0 : -1;
    int result = content.link ? symlinkat(content.link, keeper->kept, path)
                              : files_copy(content.fd, keeper->kept, path, content.mode | S_IRUSR);
    fd_close(&content.fd);
    return result;
}

static int keep_dir(void *data, struct walk_dir *dir)
{
    if (walk_list(dir) < 0)
        return -1;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        SCOPED(pool_free) struct pool pool = {0};
        int result = keep_entry(data, dir->fd, path_join(&pool, dir->path, entry->name));
        if (result < 0)
            return -1;
        if (result == 1)
            (void)walk_descend(dir, entry->name);
    }
    return 0;
}

static int keep_tree(const struct write_broker *broker, struct keeper *keeper, const char *name)
{
    struct walk walk = {broker->beside_dir, keep_dir, .data = keeper};
    int result = keep_entry(keeper, broker->beside_dir, name);
    if (result != 1)
        return result;
    (void)walk_add(&walk, name);
    return walk_tree(&walk);
}

static void keep(struct write_broker *broker, const char *name)
{
    struct keeper keeper = {&broker->store, .kept = -1};
    if (!strings_contain(&broker->beside_moved, name) && keep_tree(broker, &keeper, name) == 0 &&
        !keeper.has_content)
        return;
    int journal = broker->store.dir;
    (void)mkdirat(journal, JOURNAL_KEPT, 0700);
    SCOPED_FD kept = fd_open_beneath(journal, JOURNAL_KEPT, O_PATH | O_DIRECTORY);
    keeper.kept = kept;
    int result = kept < 0 ? -1 : keep_tree(broker, &keeper, name);
    const char *problem = keeper.problem ? keeper.problem : strerror(errno);
    supervisor_tell(&broker->supervisor, result < 0 ? WRITES_NOT_KEPT : WRITES_KEPT, 0,
                    path_join(&broker->pool, broker->rules->beside, name), problem);
}

/* Programs keep their own files in a home, and all of them in a temporary directory. */
static bool is_worth_keeping(const struct write_broker *broker, const char *name)
{
    if (strings_contain(&broker->beside_before, name))
        return false;
    if (strings_contain(&broker->beside_moved, name) || broker->rules->beside_kind == BESIDE_PLAIN)
        return true;
    return broker->rules->beside_kind == BESIDE_HOME && !text_matches(name, policy_home_clutter);
}

void beside_keep(struct write_broker *broker)
{
    if (broker->beside_dir < 0 || !broker->supervisor.has_started)
        return;
    (void)umask(0);
    strings names = list_names(broker);
    list_each(name, names) {
        if (is_worth_keeping(broker, *name))
            keep(broker, *name);
    }
}
