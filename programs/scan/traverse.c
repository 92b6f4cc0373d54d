#include "programs/scan/traverse.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "programs/scan/exclusions.h"
#include "programs/scan/watches.h"

/* The walker's state for a directory. */
struct origin {
    const struct scan_root *root;
    int depth; /* beneath that, of the directory where the walk started */
};

struct progress {
    const struct traversal *traversal;
    pthread_mutex_t lock;
    struct scan_summary summary;
};

/* Another root is walked in its own turn. */
static bool is_left_out(const struct scan_request *request, const char *path)
{
    list_each(root, request->roots) {
        if (streq(root->path, path))
            return true;
    }
    return strings_sorted_contain(&request->skipped, path);
}

static void miss(const struct traversal *traversal, enum finding_kind kind, const char *path,
                 int code)
{
    traversal->miss(traversal->context, &(struct finding){kind, path, .code = code});
}

/* A directory that cannot be listed still matters if the sandbox could chmod it, or could open the
 * files in it by guessing their names. */
static void note_failure(const struct traversal *traversal, const struct scan_dir *dir)
{
    struct stat status;
    if (!checked_is_answer(errno))
        miss(traversal, FINDING_UNREAD, dir->path, errno);
    else if (errno == EACCES && lstat(dir->path, &status) == 0 &&
             ((dir->root->is_writable && status.st_uid == geteuid()) ||
              access(dir->path, X_OK) == 0))
        miss(traversal, FINDING_CLOSED, dir->path, EACCES);
}

/* On other filesystems, a directory's change time may stay the same when its entries change. */
static bool has_reliable_times(int fd)
{
    static const uint32_t types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC};
    struct statfs filesystem;
    bool is_known = fstatfs(fd, &filesystem) == 0;
    array_each(type, types) {
        if (is_known && (uint32_t)filesystem.f_type == *type)
            return true;
    }
    return false;
}

/* The watch comes before the change time, and that before the listing, so that no change falls
 * between them. The dot makes the kernel ask for the right to enter the directory. */
static bool open_dir(const struct traversal *traversal, struct walk_dir *walked,
                     struct scan_dir *dir)
{
    walked->fd = dir->fd = open(dir->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    walked->is_path_only = true;
    if (dir->fd >= 0 && traversal->adds_watches &&
        (dir->watch = watch_add(traversal->request, dir->root, dir->path)) < 0 && errno == ENOENT)
        return false;
    if (dir->fd < 0 || fstatat(dir->fd, ".", &dir->status, 0) < 0) {
        note_failure(traversal, dir);
        return false;
    }
    return !dir->root->is_public || (dir->status.st_mode & S_IXOTH);
}

/* Returns NULL on failure. */
static const char *list_dir(const struct traversal *traversal, struct walk_dir *walked,
                            const struct scan_dir *dir, size_t *length)
{
    struct cache *cache =
        traversal->caches ? &traversal->caches[dir->root - traversal->request->roots.items] : NULL;
    const char *listing = cache ? cache_find_listing(cache, &dir->status, length) : NULL;
    if (listing)
        return listing;
    if (walk_list(walked) < 0) {
        note_failure(traversal, dir);
        return NULL;
    }
    listing = buf_text(&walked->listing);
    *length = walked->listing.length;
    if (cache && has_reliable_times(dir->fd))
        cache_add_listing(cache, &dir->status, listing, *length);
    return listing;
}

static bool should_descend(const struct traversal *traversal, const struct scan_dir *parent,
                           const char *name, struct scan_summary *summary)
{
    char path[PATH_MAX + NAME_MAX + 1];
    (void)snprintf(path, sizeof path, "%s/%s", parent->path[1] ? parent->path : "", name);
    if (is_left_out(traversal->request, path))
        return false;
    if (strlen(path) > SCAN_MAX_PATH_BYTES)
        miss(traversal, FINDING_TOO_DEEP, path, ENAMETOOLONG);
    else if (dir_is_dependency(parent->root, path, traversal->is_late))
        summary->skipped_dependencies = true;
    else if (parent->root->max_depth && parent->depth >= parent->root->max_depth)
        summary->hit_max_depth = true;
    else
        return true;
    return false;
}

static void add_to_summary(struct progress *progress, struct scan_summary more)
{
    struct scan_summary *summary = &progress->summary;
    pthread_mutex_lock(&progress->lock);
    summary->entries += more.entries;
    summary->depth = MAX(summary->depth, more.depth);
    summary->hit_max_depth |= more.hit_max_depth;
    summary->skipped_dependencies |= more.skipped_dependencies;
    pthread_mutex_unlock(&progress->lock);
}

static int visit_dir(void *data, struct walk_dir *walked)
{
    struct progress *progress = data;
    const struct traversal *traversal = progress->traversal;
    const struct origin *origin = walked->state;
    struct scan_dir dir = {walked->path, origin->root, origin->depth + walked->depth, .watch = -1};
    size_t length = 0;
    const char *listing =
        open_dir(traversal, walked, &dir) ? list_dir(traversal, walked, &dir, &length) : NULL;
    if (!listing)
        return 0;
    traversal->enter(traversal->context, &dir);
    struct scan_summary summary = {.depth = dir.depth};
    listing_each(entry, listing, length) {
        summary.entries++;
        if (entry_is_git_data(dir.path, entry->name))
            continue;
        traversal->visit(traversal->context, &dir, entry->name, entry->type);
        if (entry->type == DT_DIR && should_descend(traversal, &dir, entry->name, &summary))
            (void)walk_descend(walked, entry->name);
    }
    if (dir.root == traversal->request->roots.items)
        add_to_summary(progress, summary);
    return 0;
}

static struct walk walk_for(struct progress *progress)
{
    return (struct walk){AT_FDCWD, visit_dir, progress, sizeof(struct origin),
                         .max_threads = progress->traversal->max_threads};
}

struct scan_summary traverse_roots(const struct traversal *traversal)
{
    struct progress progress = {traversal, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct walk walk = walk_for(&progress);
    list_each(root, traversal->request->roots) {
        if (root->is_requested || !dir_is_dependency(root, root->path, false))
            *(struct origin *)walk_add(&walk, root->path) = (struct origin){root, 0};
    }
    (void)walk_tree(&walk);
    return progress.summary;
}

static int depth_beneath(const char *path, const char *root)
{
    const char *rest = path_beneath(path, root);
    int depth = *rest != '\0';
    for (; *rest; rest++)
        depth += *rest == '/';
    return depth;
}

void traverse_beneath(const struct traversal *traversal, const char *top)
{
    const struct scan_root *root = scan_root_of(traversal->request, top);
    if (!root || is_left_out(traversal->request, top) || strlen(top) > SCAN_MAX_PATH_BYTES ||
        dir_is_dependency(root, top, traversal->is_late))
        return;
    struct progress progress = {traversal, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct walk walk = walk_for(&progress);
    *(struct origin *)walk_add(&walk, top) = (struct origin){root, depth_beneath(top, root->path)};
    (void)walk_tree(&walk);
}
