#include "launcher/modules/git/state.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/mask_filter.h"
#include "launcher/modules/git/unstage.h"
#include "programs/git/index.h"

static void append_inside(const struct git *git, const char *name, const char *line)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD fd =
        sandbox_call(git->context->sandbox, open_path, path_join(&pool, git->view->home, name),
                     O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    struct statfs filesystem;
    /* Only in the private home, and never to a file of the host's that is shown there. */
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        fstatfs(fd, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC)
        (void)fd_write_all(fd, line, strlen(line));
}

void index_masks_expect(void *data, const struct secret_mask *late)
{
    struct git *git = data;
    const char *path = late->path;
    struct pool *pool = git->pool;

    const struct known_checkout *innermost = NULL;
    list_each(checkout, git->known) {
        if (path_within(path, checkout->worktree) &&
            (!innermost || strlen(checkout->worktree) > strlen(innermost->worktree)))
            innermost = checkout;
    }
    list_each(mask, git->untracked) {
        if (streq(mask->path, path))
            return;
    }
    if (!innermost || path_within(path, innermost->gitdir))
        return;
    const char *relative = path_beneath(path, innermost->worktree);
    append_inside(git, GIT_MASK_ATTRIBUTES_FILE, git_mask_attribute(pool, relative));
    if (!late->is_tracked)
        list_add(pool, git->untracked,
                 (struct untracked_mask){path, relative, innermost->gitdir, innermost->hash_size});
}

struct listed_mask {
    const struct untracked_mask *mask;
    struct git_entry entry;
};

typedef LIST(struct listed_mask) listed_masks;

/* The untracked masks that the index with that NAME lists. */
static listed_masks find_listed(struct pool *pool, const struct git *git,
                                const struct known_checkout *checkout, const char *name)
{
    enum {
        MOST_SKIMS = 4 /* after which one reading is cheaper */
    };
    const char *file = path_join(pool, checkout->gitdir, name);
    listed_masks listed = {0};
    git_index index = {0};
    int skims = 0;
    list_each(mask, git->untracked) {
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

static void tell(struct git *git, const char *line)
{
    strings_add_once(git->pool, &git->news, line);
}

static bool unstage(struct git *git, const struct known_checkout *checkout, const char *name,
                    const strings *paths)
{
    if (paths->count == 0 || git_unstage(secrets_search(git->context)->git, checkout->gitdir, name,
                                         &git->includes, paths, &(struct error){0}) < 0)
        return false;
    list_each(path, *paths)
        tell(git, pool_format(git->pool, "the masked file %s/%s was kept out of git's index",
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
void index_masks_intercept(struct git *git, const struct write_call *call)
{

    for (size_t i = 0; i < git->known.count && git->untracked.count > 0; i++) {
        const struct known_checkout *checkout = &git->known.items[i];
        struct stat status;
        if (stat(checkout->gitdir, &status) < 0 || status.st_dev != call->dir_device ||
            status.st_ino != call->dir_inode)
            continue;
        SCOPED(pool_free) struct pool pool = {0};
        listed_masks after = find_listed(&pool, git, checkout, "index.lock");
        listed_masks before = after.count > 0 ? find_listed(&pool, git, checkout, "index") : after;
        strings added = {0};
        list_each(each, after) {
            if (!is_among(&before, each->mask))
                list_add(&pool, added, each->mask->relative);
        }
        (void)unstage(git, checkout, "index.lock", &added);
    }
}

/* The command sees only the mask, so an entry that describes the real file is the user's, and one
 * of an empty file is the command's. Any other may be either's. */
static void remove_from(struct git *git, const struct known_checkout *checkout)
{
    SCOPED(pool_free) struct pool pool = {0};

    struct stat status;
    if (!view_is_writable(git->view, checkout->gitdir) ||
        stat(path_join(&pool, checkout->gitdir, "index"), &status) < 0 ||
        !prerun_saw_change(&git->view->prerun, &status))
        return;
    listed_masks listed = find_listed(&pool, git, checkout, "index");
    list_each(each, listed) {
        if (lstat(each->mask->path, &status) < 0 || git_entry_describes(&each->entry, &status))
            continue;
        strings path = {0};
        if (each->entry.is_empty)
            list_add(&pool, path, each->mask->relative);
        if (!unstage(git, checkout, "index", &path))
            tell(git,
                 pool_format(git->pool,
                             "git now tracks the masked file %s; unless you added it, run 'git "
                             "rm -f --cached' on it, or your next commit will hold its content",
                             each->mask->path));
    }
}

void index_masks_remove(struct git *git)
{
    if (git->untracked.count == 0)
        return;
    list_each(checkout, git->known)
        remove_from(git, checkout);
}
