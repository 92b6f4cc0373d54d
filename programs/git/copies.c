/* Decides which of the changes to a private copy of git's configuration are made to the real file.
 */
#include "common/fd.h"
#include "common/policies.h"
#include "common/text.h"
#include "programs/git/edit.h"
#include "programs/git/outbox.h"

enum {
    MAX_SETTINGS = 10000, /* comparing them takes the square of this */
    MAX_NAMED = 5,
};

struct review {
    struct pool *pool;
    git_settings host;
    git_settings removed, added;
    strings dropped;
};

static bool parse(struct pool *pool, const char *text, size_t length, git_settings *settings)
{
    return git_config_parse(pool, text, length, settings) && settings->count <= MAX_SETTINGS;
}

static void send_difference(struct outbox *outbox, enum git_record_kind kind,
                            const git_settings *all, const git_settings *but)
{
    list_each(setting, *all) {
        if (!git_settings_contain(but, setting))
            outbox_add(outbox,
                       (struct git_record){kind, .name = setting->key, .text = setting->value});
    }
}

int git_compare_main(void *data, int channel)
{
    const struct git_copy_request *request = data;
    struct pool pool = {0};
    struct outbox outbox = {.channel = channel};
    git_settings before = {0};
    git_settings after = {0};
    (void)parse(&pool, request->original, strlen(request->original), &before);
    if (parse(&pool, request->edited, request->edited_length, &after)) {
        send_difference(&outbox, RECORD_REMOVED, &before, &after);
        send_difference(&outbox, RECORD_ADDED, &after, &before);
    } else {
        outbox_warn(&outbox, GIT_COPY_UNREADABLE, request->path);
    }
    return outbox_finish(&outbox);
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

static bool may_remove(const struct git_setting *setting)
{
    return starts_with(setting->key, "branch.") && text_matches(setting->key, policy_git_kept_keys);
}

static bool may_add(struct pool *pool, const git_settings *host, const struct git_setting *setting)
{
    const char *key = setting->key;
    if (!setting->value || !text_matches(key, policy_git_kept_keys) ||
        !git_setting_is_inert(setting) || git_setting_is_secret(setting))
        return false;
    if (starts_with(key, "branch."))
        return !ends_with(key, ".remote") || is_usual_remote(host, setting->value);
    return starts_with(key, "remote.") ? is_new_remote(pool, host, key)
                                       : !git_config_get(host, key);
}

/* Leaves in the review only the changes that may be made to the host's file, and are not yet. */
static void keep_allowed(struct review *review, bool can_write)
{
    git_settings removed = {0};
    git_settings added = {0};
    list_each(setting, review->added) {
        if (git_settings_contain(&review->host, setting))
            continue;
        if (can_write && may_add(review->pool, &review->host, setting))
            list_add(review->pool, added, *setting);
        else
            strings_add_once(review->pool, &review->dropped, setting->key);
    }
    list_each(setting, review->removed) {
        /* A value stays if the one that was to replace it is dropped. */
        if (!can_write || !may_remove(setting) || strings_contain(&review->dropped, setting->key))
            strings_add_once(review->pool, &review->dropped, setting->key);
        else
            list_add(review->pool, removed, *setting);
    }
    review->removed = removed;
    review->added = added;
}

static const char *first_few(struct pool *pool, const strings *names)
{
    SCOPED(buf_free) struct buf text = {0};
    for (size_t i = 0; i < names->count && i < MAX_NAMED; i++)
        buf_format(&text, "%s%.300s", i ? ", " : "", names->items[i]);
    if (names->count > MAX_NAMED)
        buf_format(&text, " and %zu more", names->count - MAX_NAMED);
    return pool_copy(pool, buf_text(&text));
}

static void report(struct outbox *outbox, const struct review *review, const char *path)
{
    strings addresses = {0};
    list_each(setting, review->added) {
        if (ends_with(setting->key, ".url"))
            list_add(review->pool, addresses,
                     pool_format(review->pool, "%.80s = %.200s", setting->key, setting->value));
    }
    if (addresses.count > 0)
        outbox_warn(outbox, "the run added to %s: %s", path, first_few(review->pool, &addresses));
    if (review->dropped.count > 0)
        outbox_warn(outbox,
                    "these changes to %s were not kept, so make them outside if you want them: %s",
                    path, first_few(review->pool, &review->dropped));
}

int git_merge_main(void *data, int channel)
{
    const struct git_copy_request *request = data;
    struct pool pool = {0};
    struct outbox outbox = {.channel = channel};
    struct review review = {.pool = &pool};
    list_each(change, request->changes) {
        git_settings *list = change->kind == RECORD_ADDED ? &review.added : &review.removed;
        list_add(&pool, *list, (struct git_setting){change->name, change->text});
    }
    struct buf before = {0};
    struct buf after = {0};
    keep_allowed(&review, fd_read_all(request->host_file, GIT_CONFIG_MAX_BYTES, &before) == 0 &&
                              parse(&pool, buf_text(&before), before.length, &review.host));
    if (review.removed.count + review.added.count > 0 &&
        (!git_config_edit(&pool, buf_text(&before), &review.removed, &review.added, &after) ||
         outbox_ask(&outbox, &pool,
                    (struct git_record){RECORD_NEW_CONFIG, .content = buf_text(&after)}, NULL)
                 .number != 0))
        keep_allowed(&review, false);
    report(&outbox, &review, request->path);
    return outbox_finish(&outbox);
}
