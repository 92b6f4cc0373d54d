/* astbox-bases. The host may change a file at any moment of a run, so a base is saved as early as
 * it is known to be needed: git's own files at the start, and any other when it appears in an upper
 * layer. For a tracked file that the host changes first, git has the base, if the file was clean.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/path.h"
#include "common/walk.h"
#include "programs/git/index.h"
#include "programs/stage/checkouts.h"
#include "programs/stage/protocol.h"
#include "programs/stage/refs.h"
#include "programs/stage/saver.h"

enum {
    /* The command waits for so many repositories, and for checkouts with so small an index. */
    AWAITED_REPOSITORIES = 8,
    AWAITED_INDEX_BYTES = 64 * 1024,
    MAX_DIRTY_FILES = 1000,
    /* Of what git does not track, so many small files are saved in case the host changes one first.
     */
    MAX_UNTRACKED_FILES = 300,
    MAX_UNTRACKED_BYTES = 128 * 1024,
    MAX_UNTRACKED_DIRS = 1000,
    MAX_WATCHES = 8192,
    ENTRIES_BETWEEN_EVENTS = 512,
    RESCAN_MS = 1000, /* where inotify has failed */
};

struct watched_dir {
    size_t tree;
    const char *path; /* the host's */
};

struct watcher {
    const struct stage *stage;
    int layers;
    int inotify;
    struct saver saver;
    struct watched_dir dirs[MAX_WATCHES]; /* by watch descriptor */
    bool misses_events;
    size_t dirty_files;
};

static void add_watch(struct watcher *watcher, int fd, size_t tree, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    int watch = inotify_add_watch(watcher->inotify, pool_format(&pool, "/proc/self/fd/%d", fd),
                                  IN_CREATE | IN_MOVED_TO);
    if (watch >= MAX_WATCHES)
        (void)inotify_rm_watch(watcher->inotify, watch);
    if (watch < 0 || watch >= MAX_WATCHES)
        watcher->misses_events = true;
    else if (!watcher->dirs[watch].path || !streq(watcher->dirs[watch].path, path))
        watcher->dirs[watch] = (struct watched_dir){tree, pool_copy(watcher->stage->pool, path)};
}

/* PATH has appeared in the upper layer. Returns whether it is a directory to watch. */
static bool notice(struct watcher *watcher, size_t tree, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct stat host;
    struct stat staged;
    if (lstat(path, &host) < 0 ||
        fstatat(watcher->layers, layer_path(&pool, watcher->stage, tree, path), &staged,
                AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (S_ISREG(host.st_mode))
        (void)saver_save(&watcher->saver, tree, path, S_ISREG(staged.st_mode));
    return S_ISDIR(host.st_mode) && S_ISDIR(staged.st_mode) &&
           !strings_contain(&watcher->stage->gitdirs, path);
}

static int visit(void *data, struct walk_dir *dir)
{
    struct watcher *watcher = data;
    SCOPED(pool_free) struct pool pool = {0};
    size_t tree = *(size_t *)dir->state;
    dir->fd = fd_open_beneath(watcher->layers, layer_path(&pool, watcher->stage, tree, dir->path),
                              O_RDONLY | O_DIRECTORY);
    if (dir->fd < 0)
        return 0;
    add_watch(watcher, dir->fd, tree, dir->path);
    (void)walk_list(dir);
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (notice(watcher, tree, path_join(&pool, dir->path, entry->name)))
            (void)walk_descend(dir, entry->name);
    }
    return 0;
}

static void scan(struct watcher *watcher, size_t tree, const char *path)
{
    struct walk walk = {AT_FDCWD, visit, watcher, .state_size = sizeof tree};
    *(size_t *)walk_add(&walk, path) = tree;
    (void)walk_tree(&walk);
}

static void scan_trees(struct watcher *watcher)
{
    const struct stage *stage = watcher->stage;
    watcher->misses_events = false;
    for (size_t tree = 0; tree < stage->trees.count; tree++) {
        if (!stage_is_home(stage, tree) &&
            !path_within_any(stage->trees.items[tree], &stage->gitdirs))
            scan(watcher, tree, stage->trees.items[tree]);
    }
}

static void take_events(struct watcher *watcher)
{
    alignas(struct inotify_event) char bytes[16 * 1024];
    for (ssize_t length = 0; (length = read(watcher->inotify, bytes, sizeof bytes)) > 0;) {
        for (const char *next = bytes; next < bytes + length;) {
            SCOPED(pool_free) struct pool pool = {0};
            const struct inotify_event *event = (const void *)next;
            next += sizeof *event + event->len;
            watcher->misses_events |= event->wd < 0;
            if (event->len == 0 || event->wd >= MAX_WATCHES)
                continue;
            struct watched_dir dir = watcher->dirs[event->wd];
            const char *path = path_join(&pool, dir.path, event->name);
            if (notice(watcher, dir.tree, path))
                scan(watcher, dir.tree, path);
        }
    }
}

/* Returns whether the base is right. For a file that did not exist, there is none. */
static bool save_git_file(const struct stage *stage, const struct git_repository *checkout,
                          const char *name, int64_t since_ns)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(base_free) struct base base = {0};
    const char *path = path_join(&pool, checkout->gitdir, name);
    if (stage_is_fixed(stage, stage_tree_of(stage, path), path))
        return true;
    if (read_unchanged(path, GIT_INDEX_MAX_BYTES, since_ns, &base) < 0)
        return errno == ENOENT;
    return base_write(stage, BASE_FILE, path, checkout->common, &base) == 0;
}

static void save_repository(const struct watcher *watcher, const checkout_list *checkouts,
                            int64_t since_ns)
{
    static const char *const names[] = {"HEAD", "index", "config", "config.worktree",
                                        "packed-refs"};
    const struct stage *stage = watcher->stage;
    const char *common = checkouts->items[0].common;
    if (stage_tree_of(stage, common) == SIZE_MAX ||
        changes_beneath(&watcher->saver.earlier, common).count > 0)
        return;
    SCOPED(base_free) struct base refs = {0};
    bool is_whole = refs_list_loose(common, since_ns, &refs.content);
    list_each(checkout, *checkouts) {
        array_each(name, names)
            is_whole &= save_git_file(stage, checkout, *name, since_ns);
    }
    if (is_whole)
        (void)base_write(stage, BASE_REFS, common, common, &refs);
}

/* An entry proves nothing of a file that changed in the tick in which the index was written. */
static bool is_clean(const struct watcher *watcher, const struct git_entry *entry, const char *path,
                     const struct stat *index)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           git_entry_describes(entry, &status) &&
           !changed_since(&status, timespec_ns(index->st_mtim)) &&
           !changed_since(&status, watcher->stage->since_ns);
}

/* Lists in OUT each file that is not clean, and saves its base if it can. */
static void list_dirty(struct watcher *watcher, const char *worktree, const git_index *index,
                       const struct stat *status, struct buf *out)
{
    list_each(entry, *index) {
        SCOPED(pool_free) struct pool pool = {0};
        const char *path = path_join(&pool, worktree, entry->path);
        size_t tree = path_is_plain(path) ? stage_tree_of(watcher->stage, path) : SIZE_MAX;
        if ((entry - index->items) % ENTRIES_BETWEEN_EVENTS == 0)
            take_events(watcher);
        if (tree == SIZE_MAX || is_clean(watcher, entry, path, status))
            continue;
        buf_add_n(out, entry->path, strlen(entry->path) + 1);
        if (watcher->dirty_files++ < MAX_DIRTY_FILES)
            (void)saver_save(&watcher->saver, tree, path, false);
    }
    buf_add_char(out, '\0');
}

static void save_checkout(struct watcher *watcher, const struct git_repository *checkout,
                          size_t max_index_bytes)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(base_free) struct base copy = {0};
    SCOPED(base_free) struct base clean = {0};
    const char *path = path_join(&pool, checkout->gitdir, "index");
    struct stat before;
    struct stat after;
    if (!checkout->worktree || base_identity(watcher->stage, BASE_CLEAN, checkout->worktree) ||
        lstat(path, &before) < 0 || read_unchanged(path, max_index_bytes, INT64_MAX, &copy) < 0)
        return;
    git_index index = git_index_read(&pool, NULL, path, checkout_hash_size(checkout));
    struct stamp stamp = stamp_of(&before);
    if (index.count == 0 || lstat(path, &after) < 0 || !stamp_describes(&stamp, &after))
        return;
    list_dirty(watcher, checkout->worktree, &index, &before, &clean.content);
    buf_add_n(&clean.content, copy.content.data, copy.content.length);
    (void)base_write(watcher->stage, BASE_CLEAN, checkout->worktree, checkout->worktree, &clean);
}

struct untracked {
    struct watcher *watcher;
    size_t tree;
    const char *worktree; /* may be NULL */
    git_index index;
    size_t files, dirs;
};

static int visit_untracked(void *data, struct walk_dir *dir)
{
    struct untracked *search = data;
    struct watcher *watcher = search->watcher;
    take_events(watcher);
    (void)walk_list(dir);
    listing_each(entry, dir->listing.data, dir->listing.length) {
        SCOPED(pool_free) struct pool pool = {0};
        const char *path = path_join(&pool, dir->path, entry->name);
        struct stat status;
        if (entry->type == DT_DIR && !streq(entry->name, ".git") &&
            search->dirs++ < MAX_UNTRACKED_DIRS)
            (void)walk_descend(dir, entry->name);
        if (entry->type != DT_REG ||
            (search->worktree &&
             git_index_find(&search->index, path_beneath(path, search->worktree))))
            continue;
        if (search->files++ == MAX_UNTRACKED_FILES)
            return -1;
        if (lstat(path, &status) == 0 && status.st_size <= MAX_UNTRACKED_BYTES)
            (void)saver_save(&watcher->saver, search->tree, path, false);
    }
    return 0;
}

/* Those nearest the top of the workspace, which are the ones that people edit. */
static void save_untracked(struct watcher *watcher, const checkout_list *all)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *top = watcher->stage->workspace;
    const struct git_repository *checkout = checkouts_holding(all, top);
    struct untracked search = {watcher, .tree = stage_tree_of(watcher->stage, top)};
    if (search.tree == SIZE_MAX)
        return;
    if (checkout) {
        search.worktree = checkout->worktree;
        search.index = git_index_read(&pool, NULL, path_join(&pool, checkout->gitdir, "index"),
                                      checkout_hash_size(checkout));
    }
    struct walk walk = {AT_FDCWD, visit_untracked, &search, .is_breadth_first = true};
    (void)walk_add(&walk, top);
    (void)walk_tree(&walk);
}

/* Until the command starts, whatever the host has is the base, however new it is. Returns where in
 * ALL it stopped. */
static size_t save_awaited(struct watcher *watcher, const checkout_list *all)
{
    size_t next = 0;
    for (int i = 0; i < AWAITED_REPOSITORIES && next < all->count; i++) {
        checkout_list checkouts = checkouts_of_repository(all, next);
        save_repository(watcher, &checkouts, INT64_MAX);
        list_each(checkout, checkouts)
            save_checkout(watcher, checkout, AWAITED_INDEX_BYTES);
        next += checkouts.count;
    }
    return next;
}

static void save_others(struct watcher *watcher, const checkout_list *all, size_t next)
{
    while (next < all->count) {
        checkout_list checkouts = checkouts_of_repository(all, next);
        save_repository(watcher, &checkouts, watcher->stage->since_ns);
        next += checkouts.count;
    }
    list_each(checkout, *all)
        save_checkout(watcher, checkout, GIT_INDEX_MAX_BYTES);
}

int stage_bases_main(void *data, int channel)
{
    const struct stage_request *request = data;
    const struct stage *stage = request->stage;
    struct watcher *watcher = pool_alloc(stage->pool, sizeof *watcher);
    watcher->stage = stage;
    watcher->inotify = request->inotify;
    watcher->layers = request->memory >= 0
                          ? request->memory
                          : fd_open_beneath(stage->fd, STAGE_LAYERS, O_PATH | O_DIRECTORY);
    struct error err;
    if (saver_start(&watcher->saver, stage, &err) < 0)
        return stage_send_changes(channel, -1, (change_list){0}, &err);
    scan_trees(watcher);
    checkout_list all = checkouts_find(stage);
    size_t next = save_awaited(watcher, &all);
    if (stage_send_changes(channel, 0, (change_list){0}, &err) != 0)
        return 1;
    save_others(watcher, &all, next);
    save_untracked(watcher, &all);

    for (int64_t rescan_ms = 0;;) {
        take_events(watcher);
        int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
        if (watcher->misses_events && now_ms >= rescan_ms) {
            scan_trees(watcher);
            rescan_ms = now_ms + RESCAN_MS + 10 * (clock_ms(CLOCK_MONOTONIC) - now_ms);
        }
        (void)fd_wait(watcher->inotify, POLLIN, watcher->misses_events ? RESCAN_MS : -1);
    }
}
