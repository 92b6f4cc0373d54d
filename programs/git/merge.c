#include "programs/git/merge.h"

#include "common/policies.h"
#include "common/text.h"
#include "programs/git/edit.h"

enum {
    MAX_SETTINGS = 10000 /* comparing them takes the square of this */
};

struct review {
    struct pool *pool;
    struct git_config_merge *merge;
    git_settings base, edited, host;
    git_settings users; /* those of the host's that the run did not add */
    git_settings removed, added;
};

static bool parse(struct pool *pool, const char *text, size_t length, git_settings *settings)
{
    return git_config_parse(pool, text, length, settings) && settings->count <= MAX_SETTINGS &&
           strlen(text) == length;
}

static git_settings without(struct pool *pool, const git_settings *all, const git_settings *but)
{
    git_settings rest = {0};
    list_each(setting, *all) {
        if (!git_settings_contain(but, setting))
            list_add(pool, rest, *setting);
    }
    return rest;
}

/* So that a plain `git push` on the host goes nowhere new, in this run or over several. */
static bool is_usual_remote(const git_settings *host, const char *name)
{
    list_each(setting, *host) {
        if (starts_with(setting->key, "branch.") && ends_with(setting->key, ".remote") &&
            setting->value && streq(setting->value, name))
            return true;
    }
    return streq(name, "origin") || streq(name, ".");
}

/* Nothing may lead to a new remote yet: no setting, not git's default of origin while there is
 * another to displace, and no URL, which git looks up among the remotes' names first. */
static bool is_new_remote(struct pool *pool, const git_settings *host, const char *key)
{
    const char *start = key + strlen("remote.");
    const char *name = pool_copy_n(pool, start, (size_t)(strrchr(key, '.') - start));
    const char *taken = streq(name, "origin") ? "remote." : pool_format(pool, "remote.%s.", name);
    list_each(setting, *host) {
        if (starts_with(setting->key, taken) || (setting->value && streq(setting->value, name)))
            return false;
    }
    return !strpbrk(name, "/:") && name[0] != '.';
}

static bool is_address(const char *key)
{
    return starts_with(key, "remote.") || ends_with(key, ".url");
}

static bool may_remove(const struct review *review, const struct git_setting *setting)
{
    return review->merge->is_new || review->merge->is_approved ||
           streq(setting->key, "core.worktree") ||
           git_settings_contain(&review->merge->landed, setting) ||
           (text_matches(setting->key, policy_git_kept_keys) &&
            !starts_with(setting->key, "remote."));
}

static bool may_add(const struct review *review, const struct git_setting *setting)
{
    const struct git_config_merge *merge = review->merge;
    const char *key = setting->key;
    if (merge->is_approved)
        return true;
    if (streq(key, "core.worktree"))
        return setting->value && merge->accepts_worktree &&
               merge->accepts_worktree(merge->data, setting->value);
    if (merge->is_for_worktree && (is_address(key) || starts_with(key, "branch.")))
        return false;
    if (merge->is_new)
        return git_setting_is_inert(setting);
    if (!setting->value || !text_matches(key, policy_git_kept_keys) ||
        !git_setting_is_inert(setting) || git_setting_is_secret(setting))
        return false;
    if (starts_with(key, "branch."))
        return !ends_with(key, ".remote") || is_usual_remote(&review->users, setting->value);
    if (starts_with(key, "remote."))
        return is_new_remote(review->pool, &review->users, key);
    return !is_address(key) || !git_config_get(&review->users, key);
}

static void choose_changes(struct review *review)
{
    struct pool *pool = review->pool;
    struct git_config_merge *merge = review->merge;
    git_settings added = without(pool, &review->edited, &review->base);
    list_each(setting, added) {
        if (git_settings_contain(&review->host, setting))
            continue;
        if (may_add(review, setting))
            list_add(pool, review->added, *setting);
        else
            strings_add_once(pool, &merge->dropped, setting->key);
    }
    git_settings known = without(pool, &merge->landed, &review->base);
    list_each(setting, review->base)
        list_add(pool, known, *setting);
    git_settings removed = without(pool, &known, &review->edited);
    list_each(setting, removed) {
        /* A value stays if the one that was to replace it is dropped. */
        if (!may_remove(review, setting) || strings_contain(&merge->dropped, setting->key))
            strings_add_once(pool, &merge->dropped, setting->key);
        else
            list_add(pool, review->removed, *setting);
    }
}

static bool are_same(const git_settings *ones, const git_settings *others)
{
    bool agree = ones->count == others->count;
    for (size_t i = 0; agree && i < ones->count; i++)
        agree = git_settings_contain(&(git_settings){&ones->items[i], 1}, &others->items[i]);
    return agree;
}

/* Whether the edited text differs from the host's only by the chosen changes. The order counts, as
 * the last value of a key wins. */
static bool can_land_whole(const struct review *review)
{
    git_settings theirs = without(review->pool, &review->edited, &review->added);
    git_settings ours = without(review->pool, &review->host, &review->removed);
    return streq(review->merge->base, review->merge->host) && are_same(&ours, &theirs);
}

static bool write_text(const struct review *review)
{
    struct git_config_merge *merge = review->merge;
    SCOPED(buf_free) struct buf text = {0};
    if (can_land_whole(review))
        buf_add(&text, buf_text(merge->edited));
    else if (!git_config_edit(review->pool, merge->host, &review->removed, &review->added, &text))
        return false;
    merge->text = pool_copy(review->pool, buf_text(&text));
    return true;
}

static git_settings with_key(struct pool *pool, const git_settings *all, const char *key)
{
    git_settings found = {0};
    list_each(setting, *all) {
        if (streq(setting->key, key))
            list_add(pool, found, *setting);
    }
    return found;
}

/* The user has approved the edited text. So each key that changes must get its values, in order. */
static bool is_as_approved(const struct review *review, const git_settings *changed)
{
    git_settings result = {0};
    bool agree = parse(review->pool, review->merge->text, strlen(review->merge->text), &result);
    for (size_t i = 0; agree && i < changed->count; i++) {
        SCOPED(pool_free) struct pool pool = {0};
        git_settings landed = with_key(&pool, &result, changed->items[i].key);
        git_settings shown = with_key(&pool, &review->edited, changed->items[i].key);
        agree = are_same(&landed, &shown);
    }
    return agree;
}

void git_config_merge(struct pool *pool, struct git_config_merge *merge)
{
    struct review review = {pool, .merge = merge};
    merge->text = merge->host;
    if (!parse(pool, merge->base, strlen(merge->base), &review.base) ||
        !parse(pool, buf_text(merge->edited), merge->edited->length, &review.edited) ||
        !parse(pool, merge->host, strlen(merge->host), &review.host)) {
        list_add(pool, merge->dropped, "text that cannot be parsed");
        return;
    }
    review.users = without(pool, &review.host, &merge->landed);
    choose_changes(&review);
    if (!write_text(&review) ||
        (merge->is_approved &&
         !(is_as_approved(&review, &review.added) && is_as_approved(&review, &review.removed)))) {
        merge->text = merge->host;
        list_add(pool, merge->dropped, "settings that cannot be edited alone");
        return;
    }
    merge->landed = without(pool, &merge->landed, &review.removed);
    list_each(setting, review.added) {
        list_add(pool, merge->landed, *setting);
        if (ends_with(setting->key, "url") && setting->value)
            list_add(pool, merge->addresses,
                     pool_format(pool, "%.80s = %.200s", setting->key, setting->value));
    }
}
