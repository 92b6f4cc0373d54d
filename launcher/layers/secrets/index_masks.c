#include "launcher/layers/secrets/index_masks.h"

#include "common/path.h"
#include "launcher/layers/git/index.h"
#include "launcher/layers/git/unstage.h"
#include "launcher/supervise/run.h"

void index_masks_expect(struct pool *pool, struct survey *survey, const char *path)
{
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
    if (innermost && !path_within(path, innermost->gitdir))
        list_add(pool, survey->untracked_masks,
                 (struct untracked_mask){path, path_beneath(path, innermost->worktree),
                                         innermost->gitdir, innermost->hash_size});
}

/* An entry that describes the real file is the user's own, since the command sees only the mask. */
static strings find_added(struct pool *pool, const struct survey *survey,
                          const struct survey_checkout *checkout)
{
    enum {
        MOST_SKIMS = 4 /* after which one reading is cheaper */
    };
    strings added = {0};
    git_index index = {0};
    int skims = 0;
    list_each(mask, survey->untracked_masks) {
        if (!streq(mask->gitdir, checkout->gitdir) ||
            (skims++ < MOST_SKIMS &&
             git_index_rules_out(mask->gitdir, mask->hash_size, mask->relative)))
            continue;
        if (index.count == 0)
            index = git_index_read(pool, mask->gitdir, mask->hash_size);
        const struct git_entry *entry = git_index_find(&index, mask->relative);
        struct stat status;
        if (entry && lstat(mask->path, &status) == 0 && !git_entry_describes(entry, &status))
            list_add(pool, added, mask->relative);
    }
    return added;
}

static void remove_from(struct run *run, const struct survey_checkout *checkout, bool is_last)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct survey *survey = &run->survey;
    struct stat status;
    if (!is_writable_inside(survey, checkout->gitdir) ||
        stat(path_join(&pool, checkout->gitdir, "index"), &status) < 0 ||
        !git_watch_saw_change(&survey->watch, &status))
        return;
    strings added = find_added(&pool, survey, checkout);
    struct error err;
    bool has_failed =
        added.count > 0 && git_unstage(survey->scan.git, run->host->landlock_abi, checkout->gitdir,
                                       &survey->scan.git_configs, &added, &err) < 0;
    if (has_failed && !is_last)
        return;
    list_each(relative, added) {
        const char *path = path_join(&pool, checkout->worktree, *relative);
        strings_add_once(
            run->pool, &run->late_secrets.news,
            has_failed
                ? pool_format(run->pool,
                              "git now tracks the masked file %s, and %s; run 'git rm -f --cached' "
                              "on it before you commit, or its real content will go in",
                              path, err.text)
                : pool_format(run->pool, "the masked file %s was taken out of git's index", path));
    }
}

void index_masks_remove(struct run *run, bool is_last)
{
    if (run->survey.untracked_masks.count == 0 || run->plan.builds[MECHANISM_STAGED_WORKSPACE])
        return;
    list_each(checkout, run->survey.checkouts)
        remove_from(run, checkout, is_last);
}
