#include "launcher/layers/secrets/index_masks.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/layers/git/index.h"
#include "launcher/layers/git/mask_filter.h"
#include "launcher/layers/git/unstage.h"
#include "launcher/supervise/run.h"

static void append_inside(const struct run *run, const char *name, const char *line)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD fd =
        fd_open_beneath(run->late_secrets.view.root, path_join(&pool, run->survey.home, name),
                        O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    struct statfs filesystem;
    /* Only in the private home, and never to a file of the host's that is shown there. */
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        fstatfs(fd, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC)
        (void)fd_write_all(fd, line, strlen(line));
}

void index_masks_expect(struct run *run, const char *path, bool is_tracked)
{
    struct pool *pool = run->pool;
    struct survey *survey = &run->survey;
    const struct survey_checkout *innermost = NULL;
    list_each(checkout, survey->checkouts) {
        if (path_within(path, checkout->worktree) &&
            (!innermost || strlen(checkout->worktree) > strlen(innermost->worktree)))
            innermost = checkout;
    }
    list_each(mask, survey->untracked_masks) {
        if (streq(mask->path, path))
            return;
    }
    if (!innermost || path_within(path, innermost->gitdir))
        return;
    const char *relative = path_beneath(path, innermost->worktree);
    append_inside(run, GIT_MASK_ATTRIBUTES_FILE, git_mask_attribute(pool, relative));
    if (!is_tracked)
        list_add(pool, survey->untracked_masks,
                 (struct untracked_mask){path, relative, innermost->gitdir, innermost->hash_size});
}

struct listed_mask {
    const struct untracked_mask *mask;
    struct git_entry entry;
};

typedef LIST(struct listed_mask) listed_masks;

/* The untracked masks that the index with that NAME lists. */
static listed_masks find_listed(struct pool *pool, const struct survey *survey,
                                const struct survey_checkout *checkout, const char *name)
{
    enum {
        MOST_SKIMS = 4 /* after which one reading is cheaper */
    };
    const char *file = path_join(pool, checkout->gitdir, name);
    listed_masks listed = {0};
    git_index index = {0};
    int skims = 0;
    list_each(mask, survey->untracked_masks) {
        if (!streq(mask->gitdir, checkout->gitdir) ||
            (skims++ < MOST_SKIMS && git_index_rules_out(file, mask->hash_size, mask->relative)))
            continue;
        if (index.count == 0)
            index = git_index_read(pool, file, mask->hash_size);
        const struct git_entry *entry = git_index_find(&index, mask->relative);
        if (entry)
            list_add(pool, listed, (struct listed_mask){mask, *entry});
    }
    return listed;
}

static void tell(struct run *run, const char *line)
{
    strings_add_once(run->pool, &run->late_secrets.news, line);
}

static bool unstage(struct run *run, const struct survey_checkout *checkout, const char *name,
                    const strings *paths)
{
    const struct scan_request *request = &run->survey.scan;
    if (paths->count == 0 ||
        git_unstage(request->git, request->landlock_abi, checkout->gitdir, name,
                    &request->git_configs, paths, &(struct error){0}) < 0)
        return false;
    list_each(path, *paths)
        tell(run, pool_format(run->pool, "the masked file %s/%s was kept out of git's index",
                              checkout->worktree, *path));
    return true;
}

static bool is_among(const listed_masks *listed, const struct untracked_mask *mask)
{
    list_each(each, *listed) {
        if (each->mask == mask)
            return true;
    }
    return false;
}

/* One that the current index lists already is the user's. */
void index_masks_intercept(struct run *run, struct directory_id directory)
{
    const struct survey *survey = &run->survey;
    for (size_t i = 0; i < survey->checkouts.count && survey->untracked_masks.count > 0; i++) {
        const struct survey_checkout *checkout = &survey->checkouts.items[i];
        struct stat status;
        if (stat(checkout->gitdir, &status) < 0 || status.st_dev != directory.device ||
            status.st_ino != directory.inode)
            continue;
        SCOPED(pool_free) struct pool pool = {0};
        listed_masks after = find_listed(&pool, survey, checkout, "index.lock");
        listed_masks before =
            after.count > 0 ? find_listed(&pool, survey, checkout, "index") : after;
        strings added = {0};
        list_each(each, after) {
            if (!is_among(&before, each->mask))
                list_add(&pool, added, each->mask->relative);
        }
        (void)unstage(run, checkout, "index.lock", &added);
    }
}

/* The command sees only the mask, so an entry that describes the real file is the user's, and one
 * of an empty file is the command's. Any other may be either's. */
static void remove_from(struct run *run, const struct survey_checkout *checkout)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct survey *survey = &run->survey;
    struct stat status;
    if (!is_writable_inside(survey, checkout->gitdir) ||
        stat(path_join(&pool, checkout->gitdir, "index"), &status) < 0 ||
        !git_watch_saw_change(&survey->watch, &status))
        return;
    listed_masks listed = find_listed(&pool, survey, checkout, "index");
    list_each(each, listed) {
        if (lstat(each->mask->path, &status) < 0 || git_entry_describes(&each->entry, &status))
            continue;
        strings path = {0};
        if (each->entry.is_empty)
            list_add(&pool, path, each->mask->relative);
        if (!unstage(run, checkout, "index", &path))
            tell(run,
                 pool_format(run->pool,
                             "git now tracks the masked file %s; unless you added it, run 'git "
                             "rm -f --cached' on it, or your next commit will hold its content",
                             each->mask->path));
    }
}

void index_masks_remove(struct run *run)
{
    if (run->survey.untracked_masks.count == 0 || run->plan.builds[MECHANISM_STAGED_WORKSPACE])
        return;
    list_each(checkout, run->survey.checkouts)
        remove_from(run, checkout);
}
