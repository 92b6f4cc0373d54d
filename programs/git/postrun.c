/* Mounts keep what exists read-only, but cannot stop a new file from being made. So after a run,
 * this walks the writable trees, and has the supervisor quarantine whatever new thing would make
 * git on the host run a program. */
#include <fcntl.h>
#include <sched.h>
#include <strings.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "programs/git/inspect.h"
#include "programs/git/repository.h"
#include "programs/git/rules.h"

/* What a directory inherits from the git directory that it lies in. */
struct enclosing {
    size_t gitdir_length; /* that directory's path is a prefix of this one's; 0 if there is none */
    bool is_new;
};

int postrun_ask(struct postrun_scan *scan, struct git_record request)
{
    pthread_mutex_lock(scan->lock);
    struct git_reply reply = outbox_ask(scan->outbox, scan->pool, request, NULL);
    pthread_mutex_unlock(scan->lock);
    return (int)reply.number;
}

void postrun_quarantine(struct postrun_scan *scan, const char *path, const char *name,
                        const char *reason)
{
    (void)postrun_ask(
        scan, (struct git_record){RECORD_QUARANTINE, .path = path, .name = name, .text = reason});
}

static bool holds_loose_objects(const char *path)
{
    const char *name = path_name(path);
    return strlen(name) == 2 && name - path >= (ptrdiff_t)strlen(".git/objects/") &&
           starts_with(name - strlen(".git/objects/"), ".git/objects/");
}

static bool needs_visit(struct postrun_scan *scan, const struct open_dir *parent, const char *name)
{
    bool is_too_deep = strlen(parent->path) + 1 + strlen(name) > MAX_DIR_PATH;
    bool is_for_objects = strlen(name) == 2 && ends_with(parent->path, ".git/objects");
    struct stat status;
    if (!(is_too_deep || is_for_objects) ||
        fstatat(parent->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return !is_too_deep;
    bool is_changed = prerun_saw_change(scan->prerun, &status);
    /* Git cannot reach it today, but a later run could move it up. */
    if (is_too_deep && is_changed)
        postrun_quarantine(scan, parent->path, name, "it lies too deep to be checked");
    /* There are up to 256 directories of loose objects. One that is unchanged and has no
     * subdirectory was checked after the run that last changed it. */
    return !is_too_deep && (is_changed || status.st_nlink != 2);
}

/* The seccomp filter stops root's sandbox from making a setuid file, but not from rewriting one
 * through a shared mapping, after which the file keeps its mode and its capabilities. */
static void inspect_mode(struct postrun_scan *scan, const struct open_dir *dir, const char *name)
{
    struct stat status;
    if (fstatat(dir->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !prerun_saw_change(scan->prerun, &status))
        return;
    if (status.st_mode & (S_ISUID | S_ISGID))
        postrun_quarantine(scan, dir->path, name, "it is setuid or setgid, and was changed");
    else if (lgetxattr(path_join(scan->pool, dir->path, name), "security.capability", NULL, 0) > 0)
        postrun_quarantine(scan, dir->path, name, "it has capabilities, and was changed");
}

/* An old link counts too if it came in with a directory that was moved. */
static void inspect_link(struct postrun_scan *scan, const struct open_dir *dir, const char *name,
                         const struct enclosing *enclosing)
{
    bool is_new = enclosing->is_new;
    for (const char *path = path_join(scan->pool, dir->path, name);
         strlen(path) > enclosing->gitdir_length; path = path_parent(scan->pool, path)) {
        struct stat status;
        if (lstat(path, &status) < 0 || prerun_trusts(scan->prerun, path, &status))
            return;
        is_new |= prerun_saw_change(scan->prerun, &status);
    }
    if (is_new)
        postrun_quarantine(scan, dir->path, name, DANGER_LINK);
}

/* Under the lock, since a .git file can lead to a directory that another thread is inspecting. */
static void inspect_repository(struct postrun_scan *scan, struct open_dir *dir, bool has_dot_git,
                               bool has_mark, struct enclosing *enclosing)
{
    bool is_known = strings_contain(&scan->prerun->gitdirs, dir->path);
    bool is_gitdir = is_known || git_is_dot_git(path_name(dir->path)) ||
                     (has_mark && git_is_gitdir(scan->pool, dir->path));
    if (!has_dot_git && !is_gitdir)
        return;
    pthread_mutex_lock(scan->lock);
    if (has_dot_git)
        inspect_checkout(scan, dir);
    if (is_gitdir)
        inspect_gitdir(scan, dir);
    pthread_mutex_unlock(scan->lock);
    /* A directory that only looks like one must not hide the changes to those above it. */
    if (is_gitdir && (enclosing->gitdir_length == 0 || is_known))
        enclosing->gitdir_length = strlen(dir->path);
    enclosing->is_new |= dir->is_new;
}

static void inspect_listing(struct postrun_scan *scan, struct walk_dir *listed, bool as_root)
{
    struct open_dir dir = {.fd = listed->fd, .path = listed->path};
    struct enclosing *enclosing = listed->state;
    bool has_dot_git = false;
    bool has_mark = false;
    listing_each(entry, listed->listing.data, listed->listing.length) {
        bool is_dot_git = git_is_dot_git(entry->name);
        bool is_mark = git_marks_gitdir(entry->name);
        has_dot_git |= is_dot_git;
        has_mark |= is_mark;
        if ((is_dot_git || (is_mark && strcasecmp(entry->name, "HEAD") == 0)) &&
            holds_loose_objects(dir.path))
            postrun_quarantine(scan, dir.path, entry->name,
                               "it would hide a repository among git's objects");
        else if (entry->type == DT_REG && as_root)
            inspect_mode(scan, &dir, entry->name);
    }
    inspect_repository(scan, &dir, has_dot_git, has_mark, enclosing);
    listing_each(entry, listed->listing.data, listed->listing.length) {
        if (entry->type == DT_LNK && enclosing->gitdir_length > 0)
            inspect_link(scan, &dir, entry->name, enclosing);
        else if (entry->type == DT_DIR && needs_visit(scan, &dir, entry->name))
            (void)walk_descend(listed, entry->name);
    }
}

static bool can_list(struct walk_dir *dir)
{
    return walk_list(dir) == 0 && faccessat(dir->fd, ".", X_OK, 0) == 0;
}

struct walk_settings {
    struct postrun_scan scan;
    bool as_root;
};

static int visit(void *data, struct walk_dir *dir)
{
    const struct walk_settings *settings = data;
    SCOPED(pool_free) struct pool pool = {0};
    struct postrun_scan scan = settings->scan;
    scan.pool = &pool;
    int code = can_list(dir) ? 0 : errno;
    /* Git can pass through a directory that cannot be listed. */
    if (code == EACCES &&
        postrun_ask(&scan, (struct git_record){RECORD_OPEN_UP, .path = dir->path}) == 0)
        code = can_list(dir) ? 0 : errno;
    if (code == 0)
        inspect_listing(&scan, dir, settings->as_root);
    else if (code != EACCES && code != ENOENT)
        (void)postrun_ask(&scan,
                          (struct git_record){RECORD_MISSED, (uint32_t)code, .path = dir->path});
    return 0;
}

static void walk_roots(const struct postrun_scan *scan)
{
    cpu_set_t cores;
    struct walk walk = {
        .root = AT_FDCWD,
        .visit = visit,
        .data = &(struct walk_settings){*scan, geteuid() == 0},
        .state_size = sizeof(struct enclosing),
        .max_threads =
            sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1,
    };
    list_each(root, scan->prerun->roots) {
        (void)walk_add(&walk, *root);
        (void)walk_tree(&walk); /* one by one, as they may overlap */
    }
}

int git_postrun_main(void *data, int channel)
{
    const struct prerun_state *prerun = data;
    struct pool pool = {0};
    struct outbox outbox = {.channel = channel};
    pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    struct postrun_scan scan = {prerun, &outbox, &lock, &pool};
    if (codec_receive(&(struct codec){.pool = &pool}, channel, 0, NULL) < 0)
        return EXIT_REFUSED;

    /* The walk comes first, as it opens up the directories that the rest must look through. */
    walk_roots(&scan);
    list_each(path, prerun->absent)
        inspect_absent(&scan, *path);
    list_each(path, prerun->unguarded)
        inspect_unguarded(&scan, *path);
    list_each(path, prerun->configs) {
        const char *dir = path_parent(&pool, *path);
        SCOPED_FD fd = fd_open_beneath(AT_FDCWD, dir, O_PATH | O_DIRECTORY);
        if (fd >= 0 && path_within_any(dir, &prerun->roots))
            inspect_config(&scan, &(struct open_dir){.fd = fd, .path = dir}, path_name(*path));
    }
    /* Each failure has led to RECORD_MISSED or to a quarantine, so it does not fail the scan. */
    (void)checked_result(&(struct error){0});
    return outbox_finish(&outbox);
}
