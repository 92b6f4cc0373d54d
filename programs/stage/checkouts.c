#include "programs/stage/checkouts.h"

#include <stdlib.h>

#include "common/path.h"
#include "common/resolve.h"
#include "programs/git/config.h"

static const char *setting_of(struct pool *pool, const char *dir, const char *key)
{
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    if (git_read(NULL, path_join(pool, dir, "config"), GIT_CONFIG_MAX_BYTES, &text) == 0)
        (void)git_config_parse(pool, buf_text(&text), text.length, &settings);
    return git_config_get(&settings, key);
}

static const char *worktree_of(struct pool *pool, const struct git_repository *checkout)
{
    const char *gitdir = checkout->gitdir;
    if (ends_with(gitdir, "/.git"))
        return path_parent(pool, gitdir);
    const char *claimed = NULL;
    if (streq(gitdir, checkout->common)) {
        claimed = setting_of(pool, gitdir, "core.worktree");
    } else {
        claimed = git_read_pointer(pool, NULL, gitdir, "gitdir", "");
        claimed = claimed ? path_parent(pool, claimed) : NULL;
    }
    struct resolved found;
    return claimed && resolve_existing(pool, path_join(pool, gitdir, claimed), &found) ? found.path
                                                                                       : NULL;
}

static int by_repository(const void *left, const void *right)
{
    const struct git_repository *one = left;
    const struct git_repository *other = right;
    int order = strcmp(one->common, other->common);
    return order ? order : strcmp(one->gitdir, other->gitdir);
}

checkout_list checkouts_find(const struct stage *stage)
{
    checkout_list all = {0};
    list_each(gitdir, stage->gitdirs) {
        struct git_repository checkout = git_repository_bare(stage->pool, NULL, *gitdir);
        checkout.worktree = worktree_of(stage->pool, &checkout);
        list_add(stage->pool, all, checkout);
    }
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, by_repository);
    size_t count = 0;
    list_each(checkout, all) {
        if (count == 0 || by_repository(checkout, &all.items[count - 1]) != 0)
            all.items[count++] = *checkout;
    }
    return (checkout_list){all.items, count};
}

checkout_list checkouts_of_repository(const checkout_list *all, size_t first)
{
    size_t end = first;
    while (end < all->count && streq(all->items[end].common, all->items[first].common))
        end++;
    return (checkout_list){all->items + first, end - first};
}

const struct git_repository *checkouts_holding(const checkout_list *all, const char *path)
{
    const struct git_repository *found = NULL;
    list_each(checkout, *all) {
        if (checkout->worktree && path_within(path, checkout->worktree) &&
            (!found || strlen(checkout->worktree) > strlen(found->worktree)))
            found = checkout;
    }
    return found;
}

size_t checkout_hash_size(const struct git_repository *checkout)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *format = setting_of(&pool, checkout->common, "extensions.objectformat");
    return format && streq(format, "sha256") ? 32 : 20;
}
