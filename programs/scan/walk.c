#include "programs/scan/walk.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "programs/scan/watches.h"

enum {
    MAX_THREADS = 8,
    DIRECTORIES_WORTH_A_THREAD = 32,
};

struct pending {
    struct pending *next;
    const struct scan_root *root;
    int depth;
    char path[];
};

struct walker {
    const struct walk *walk;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct pending *stack;
    unsigned busy;
    size_t directories; /* found so far */
    pthread_t threads[MAX_THREADS];
    unsigned thread_count;
    struct scan_summary summary;
};

static bool component_matches(const char *pattern, size_t pattern_length, const char *name,
                              size_t length)
{
    if (*pattern == '*' && pattern_length == 1)
        return true;
    if (*pattern != '*' && *pattern != *name)
        return false;
    char pattern_copy[NAME_MAX + 1];
    char name_copy[NAME_MAX + 1];
    (void)snprintf(pattern_copy, sizeof pattern_copy, "%.*s", (int)pattern_length, pattern);
    (void)snprintf(name_copy, sizeof name_copy, "%.*s", (int)length, name);
    return fnmatch(pattern_copy, name_copy, 0) == 0;
}

/* Whether the last components of the path, which ends at END, match those of the pattern. */
static bool ends_like(const char *path, const char *end, const char *pattern, size_t length)
{
    while (end > path) {
        const char *slash = memrchr(pattern, '/', length);
        const char *last = slash ? slash + 1 : pattern;
        const char *name = (const char *)memrchr(path, '/', (size_t)(end - path)) + 1;
        if (!component_matches(last, (size_t)(pattern + length - last), name, (size_t)(end - name)))
            return false;
        if (!slash)
            return true;
        length = (size_t)(slash - pattern);
        end = name - 1;
    }
    return false;
}

/* npm unpacks a package in place, and its package.json need not come first. */
static bool is_listed(const char *path, const char *const *policy, bool is_late)
{
    const char *end = path + strlen(path);
    policy_each(line, policy) {
        const char *space = strchr(*line, ' ');
        if (!ends_like(path, end, *line, (size_t)(space - *line)))
            continue;
        char marker[PATH_MAX + NAME_MAX];
        (void)snprintf(marker, sizeof marker, "%s/%s", path, space + 1);
        if ((is_late && streq(space + 1, "package.json") && path_name(path)[0] != '.') ||
            access(marker, F_OK) == 0)
            return true;
    }
    return false;
}

static bool is_dependency(const struct scan_root *root, const char *path, bool is_late)
{
    return is_listed(path, policy_dependencies, is_late) ||
           (!root->is_requested && is_listed(path, policy_installed_software, false));
}

bool walk_is_in_dependency(const struct scan_root *root, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (path = path_parent(&pool, path); strlen(path) > strlen(root->path);
         path = path_parent(&pool, path)) {
        if (is_dependency(root, path, false))
            return true;
    }
    return false;
}

/* Another root is walked in its own turn. */
static bool is_left_out(const struct scan_request *request, const char *path)
{
    list_each(root, request->roots) {
        if (streq(root->path, path))
            return true;
    }
    return strings_sorted_contain(&request->skipped, path);
}

bool walk_enters(const struct walk *walk, const char *path)
{
    const struct scan_root *root = scan_root_of(walk->request, path);
    return root && !is_left_out(walk->request, path) && strlen(path) <= SCAN_MAX_PATH_BYTES &&
           !is_dependency(root, path, walk->is_late);
}

/* Git names its own files in capitals, as in COMMIT_EDITMSG, and must be able to write them. */
bool walk_is_git_data(const char *path, const char *name)
{
    static const char *const data[] = {"annex",       "index",    "lfs",          "objects",
                                       "packed-refs", "refs",     "rebase-apply", "rebase-merge",
                                       "reftable",    "rr-cache", "sequencer"};
    const char *gitdir = strstr(path, "/.git");
    while (gitdir && !strchr("/", gitdir[strlen("/.git")]))
        gitdir = strstr(gitdir + 1, "/.git");
    if (!gitdir || strstr(gitdir, "/logs") || strstr(gitdir, "/hooks"))
        return false;
    array_each(each, data) {
        if (streq(name, *each))
            return true;
    }
    return (isupper((unsigned char)name[0]) && isupper((unsigned char)name[1]) &&
            !ends_with(path, "/modules")) ||
           ends_with(name, ".lock");
}

static struct pending *pending_new(const char *path, const char *name, const struct scan_root *root,
                                   int depth)
{
    size_t size = strlen(path) + strlen(name) + 2;
    struct pending *pending = malloc(sizeof *pending + size);
    if (!pending)
        out_of_memory();
    *pending = (struct pending){NULL, root, depth};
    (void)snprintf(pending->path, size, "%s%s%s", path, *name && path[1] ? "/" : "", name);
    return pending;
}

static void push(struct pending **stack, struct pending *pending)
{
    pending->next = *stack;
    *stack = pending;
}

static void miss(const struct walk *walk, enum finding_kind kind, const char *path, int code)
{
    walk->miss(walk->context, &(struct finding){kind, path, .code = code});
}

/* Its owner can open it up, and one that can be entered gives up the names that are guessed. */
static void note_closed(const struct walk *walk, const struct pending *pending)
{
    struct stat status;
    if (lstat(pending->path, &status) == 0 &&
        ((pending->root->is_writable && status.st_uid == geteuid()) ||
         access(pending->path, X_OK) == 0))
        miss(walk, FINDING_CLOSED, pending->path, EACCES);
}

static void note_failure(const struct walk *walk, const struct pending *pending)
{
    if (errno == EACCES)
        note_closed(walk, pending);
    else if (!checked_is_answer(errno))
        miss(walk, FINDING_UNREAD, pending->path, errno);
}

/* Elsewhere a directory's change time may not move with its entries. */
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

/* A listing is a run of entries, each its type as a byte and its name with a NUL. */
static int read_listing(int directory, struct buf *listing)
{
    SCOPED_DIR dir = dir_from_fd(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (entry->d_type == DT_UNKNOWN && !checked_is_answer(errno))
            return -1;
        buf_add_char(listing, (char)entry->d_type);
        buf_add_n(listing, entry->d_name, strlen(entry->d_name) + 1);
    }
    return dir && errno == 0 ? 0 : -1;
}

/* What one directory adds to the walk. */
struct progress {
    struct pending *children;
    struct scan_summary summary;
};

static void consider_child(const struct walk *walk, const struct pending *parent, const char *name,
                           struct progress *progress)
{
    struct pending *child = pending_new(parent->path, name, parent->root, parent->depth + 1);
    if (is_left_out(walk->request, child->path)) {
        /* nothing to search */
    } else if (strlen(child->path) > SCAN_MAX_PATH_BYTES) {
        miss(walk, FINDING_TOO_DEEP, child->path, ENAMETOOLONG);
    } else if (is_dependency(child->root, child->path, walk->is_late)) {
        progress->summary.skipped_dependencies = true;
    } else if (child->root->max_depth && child->depth > child->root->max_depth) {
        progress->summary.hit_max_depth = true;
    } else {
        push(&progress->children, child);
        return;
    }
    free(child);
}

static void take_entry(const struct walk *walk, const struct pending *pending,
                       const struct walk_directory *directory, const char *entry,
                       struct progress *progress)
{
    unsigned char type = (unsigned char)entry[0];
    const char *name = entry + 1;
    progress->summary.entries++;
    if (walk_is_git_data(pending->path, name))
        return;
    walk->visit(walk->context, directory, name, type);
    if (type == DT_DIR)
        consider_child(walk, pending, name, progress);
}

/* The watch comes before the change time, and that before the listing, so that no change falls
 * between them. The dot makes the kernel ask for the right to enter the directory. */
static int open_directory(const struct walk *walk, const struct pending *pending,
                          struct walk_directory *directory)
{
    *directory = (struct walk_directory){pending->path, pending->root, pending->depth, -1, -1, {0}};
    SCOPED_FD fd = open(pending->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && walk->adds_watches &&
        (directory->watch = watch_add(walk->request, pending->root, pending->path)) < 0 &&
        errno == ENOENT)
        return -1;
    if (fd < 0 || fstatat(fd, ".", &directory->status, 0) < 0) {
        note_failure(walk, pending);
        return -1;
    }
    if (pending->root->is_public && !(directory->status.st_mode & S_IXOTH))
        return -1;
    return directory->fd = fd_take(&fd);
}

static struct progress read_directory(const struct walk *walk, const struct pending *pending)
{
    struct progress progress = {.summary.depth = pending->depth};
    struct walk_directory directory;
    SCOPED_FD fd = open_directory(walk, pending, &directory);
    if (fd < 0)
        return (struct progress){0};
    struct cache *cache =
        walk->caches ? &walk->caches[pending->root - walk->request->roots.items] : NULL;
    SCOPED(buf_free) struct buf fresh = {0};
    size_t length = 0;
    const char *listing = cache ? cache_find_listing(cache, &directory.status, &length) : NULL;
    if (!listing) {
        if (read_listing(fd, &fresh) < 0) {
            note_failure(walk, pending);
            return (struct progress){0};
        }
        listing = buf_text(&fresh);
        length = fresh.length;
        if (cache && has_reliable_times(fd))
            cache_add_listing(cache, &directory.status, listing, length);
    }
    walk->enter(walk->context, &directory);
    for (size_t at = 0; at < length; at += strlen(listing + at + 1) + 2)
        take_entry(walk, pending, &directory, listing + at, &progress);
    return progress;
}

static void *work(void *context);

static void add_progress(struct walker *walker, const struct scan_root *root,
                         struct progress progress)
{
    struct scan_summary *summary = &walker->summary;
    if (root == walker->walk->request->roots.items) {
        summary->entries += progress.summary.entries;
        summary->depth = MAX(summary->depth, progress.summary.depth);
        summary->hit_max_depth |= progress.summary.hit_max_depth;
        summary->skipped_dependencies |= progress.summary.skipped_dependencies;
    }
    for (struct pending *child = progress.children; child; child = progress.children) {
        progress.children = child->next;
        push(&walker->stack, child);
        walker->directories++;
    }
    unsigned count = walker->thread_count;
    if (walker->stack && count + 1 < MIN(walker->walk->max_threads, MAX_THREADS) &&
        walker->directories > (size_t)(count + 1) * (count + 1) * DIRECTORIES_WORTH_A_THREAD &&
        pthread_create(&walker->threads[count], NULL, work, walker) == 0)
        walker->thread_count++;
}

static void *work(void *context)
{
    struct walker *walker = context;
    pthread_mutex_lock(&walker->lock);
    while (walker->stack || walker->busy > 0) {
        struct pending *pending = walker->stack;
        if (!pending) {
            pthread_cond_wait(&walker->changed, &walker->lock);
            continue;
        }
        walker->stack = pending->next;
        walker->busy++;
        pthread_mutex_unlock(&walker->lock);
        struct progress progress = read_directory(walker->walk, pending);
        pthread_mutex_lock(&walker->lock);
        walker->busy--;
        add_progress(walker, pending->root, progress);
        free(pending);
        pthread_cond_broadcast(&walker->changed);
    }
    pthread_mutex_unlock(&walker->lock);
    return NULL;
}

static int depth_beneath(const char *path, const char *root)
{
    const char *rest = path_beneath(path, root);
    int depth = *rest != '\0';
    for (; *rest; rest++)
        depth += *rest == '/';
    return depth;
}

struct scan_summary walk_run(const struct walk *walk, const char *top)
{
    struct walker walker = {
        .walk = walk,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    const struct scan_root *holder = top ? scan_root_of(walk->request, top) : NULL;
    if (holder)
        push(&walker.stack, pending_new(top, "", holder, depth_beneath(top, holder->path)));
    list_each(root, walk->request->roots) {
        if (!top && (root->is_requested || !is_dependency(root, root->path, false)))
            push(&walker.stack, pending_new(root->path, "", root, 0));
    }
    (void)work(&walker);
    for (unsigned i = 0; i < walker.thread_count; i++)
        pthread_join(walker.threads[i], NULL);
    return walker.summary;
}
