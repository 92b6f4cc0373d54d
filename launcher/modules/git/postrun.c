#include "launcher/modules/git/postrun.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"

struct scan {
    const struct prerun_state *prerun;
    struct quarantine *quarantine;
};

/* The trees to scan, and the directories of any unguarded paths outside them. */
static strings list_trees(struct pool *pool, const struct prerun_state *prerun)
{
    strings trees = {0};
    list_each(root, prerun->roots)
        strings_add_once(pool, &trees, *root);
    list_each(path, prerun->unguarded) {
        if (!path_within_any(*path, &trees))
            list_add(pool, trees, path_parent(pool, *path));
    }
    return trees;
}

/* Leaves out a tree that is now reached through a link. Returns the inode numbers of the rest. */
static const char *list_readable(struct pool *pool, const struct prerun_state *prerun,
                                 strings *readable)
{
    const char *ids = "";
    strings trees = list_trees(pool, prerun);
    list_each(tree, trees) {
        SCOPED_FD fd = fd_open_beneath(AT_FDCWD, *tree, O_PATH);
        struct stat status = {0};
        if (fd >= 0 ? fstat(fd, &status) == 0 : errno != ELOOP)
            list_add(pool, *readable, *tree);
        ids = pool_format(pool, "%s %ju:%ju", ids, (uintmax_t)status.st_dev,
                          (uintmax_t)status.st_ino);
    }
    return ids;
}

/* Landlock's rules hold for inodes, so a helper from before a tree was replaced cannot read it. */
static int ensure_helper(struct postrun *postrun, struct pool *pool,
                         const struct prerun_state *prerun, struct error *err)
{
    struct helper_request request = {"astbox-postrun", CONFINE_INSPECT, .main = git_postrun_main,
                                     .data = (void *)prerun};
    const char *ids = list_readable(pool, prerun, &request.access.readable);
    if (postrun->tree_ids && streq(ids, postrun->tree_ids))
        return 0;
    (void)helper_kill(&postrun->helper);
    int result = git_helper_start(request, &postrun->helper, err);
    postrun->tree_ids = result == 0 ? ids : NULL;
    return result;
}

static bool has_work(const struct prerun_state *prerun)
{
    return prerun->roots.count + prerun->unguarded.count > 0;
}

void git_postrun_start(struct postrun *postrun, struct pool *pool,
                       const struct prerun_state *prerun)
{
    if (has_work(prerun))
        (void)ensure_helper(postrun, pool, prerun, &(struct error){0});
}

/* A directory that the run closed is opened to its owner again, also for the next pre-run scan. */
static int open_up(struct pool *pool, const struct prerun_state *prerun, const char *path)
{
    SCOPED_FD dir = fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    struct stat status;
    if (dir < 0 || fstat(dir, &status) < 0 || !prerun_saw_change(prerun, &status))
        return -1;
    return chmod(pool_format(pool, "/proc/self/fd/%d", dir),
                 (status.st_mode & ALLPERMS) | S_IRUSR | S_IXUSR);
}

/* So the helper can write only what the workload could have, and never over a guarded file. */
static bool may_replace(const struct prerun_state *prerun, const char *path,
                        const struct stat *status)
{
    return S_ISREG(status->st_mode) && !prerun_trusts(prerun, path, status) &&
           (streq(path_name(path), "config") || streq(path_name(path), "config.worktree") ||
            strings_contain(&prerun->configs, path));
}

static bool take(struct pool *pool, const struct scan *scan, const struct git_record *request)
{
    const struct prerun_state *prerun = scan->prerun;
    const char *name = request->name;
    if (!request->text || !name || !*name || strchr(name, '/') || streq(name, ".") ||
        streq(name, ".."))
        return false;
    const char *path = path_join(pool, request->path, name);
    if (!path_within_any(request->path, &prerun->roots) &&
        !path_within_any(path, &prerun->unguarded))
        return false;
    SCOPED_FD parent = fd_open_beneath(AT_FDCWD, request->path, O_PATH | O_DIRECTORY);
    struct stat status;
    bool leaves_content =
        request->content && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (leaves_content && !may_replace(prerun, path, &status))
        return false;
    SCOPED(buf_free) struct buf content = {0};
    if (quarantine_take(scan->quarantine, parent, path,
                        pool_format(pool, "%.200s", request->text)) &&
        leaves_content) {
        buf_add(&content, request->content);
        quarantine_leave(scan->quarantine, parent, name, &status, &content);
    }
    return true;
}

static bool handle_request(void *data, struct helper *helper, const struct git_record *request)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct scan *scan = data;
    bool is_in_tree = path_within_any(request->path, &scan->prerun->roots);
    struct git_reply reply = {0};
    if (request->kind == RECORD_MISSED && is_in_tree)
        quarantine_miss(scan->quarantine, request->path, (int)request->number);
    else if (request->kind == RECORD_OPEN_UP && is_in_tree)
        reply.number = open_up(&pool, scan->prerun, request->path) < 0 ? EACCES : 0;
    else if (request->kind != RECORD_QUARANTINE || !take(&pool, scan, request))
        return false;
    return git_helper_reply(helper, reply, -1);
}

int git_postrun_scan(struct postrun *postrun, const struct prerun_state *prerun,
                     struct quarantine *quarantine, struct error *err)
{
    struct pool *pool = quarantine->pool;
    struct scan scan = {prerun, quarantine};
    if (!has_work(prerun))
        return 0;
    if (ensure_helper(postrun, pool, prerun, err) == 0) {
        git_helper_send(&postrun->helper, &(struct codec){0}, -1);
        if (git_helper_receive(&postrun->helper,
                               (struct record_handler){handle_request, &scan, true}, err) == 0)
            return 0;
    }
    strings trees = list_trees(pool, prerun);
    const char *reason = pool_format(pool, "it could not be inspected: %s", err->text);
    list_each(tree, trees)
        list_add(pool, quarantine->items, (struct quarantined){*tree, reason, NULL});
    return -1;
}
