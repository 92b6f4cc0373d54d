#include "launcher/modules/git/copies.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "programs/git/edit.h"

enum {
    MAX_SETTINGS = 10000, /* comparing them takes the square of this */
    MAX_NAMED = 5,
};

struct review {
    struct pool *pool; /* wiped afterwards, as the host's file may hold a token */
    const struct git_copy *copy;
    git_settings host;
    git_settings removed, added;
    strings dropped;
};

static bool read_settings(struct pool *pool, int fd, struct buf *text, git_settings *settings)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           fd_read_all(fd, GIT_CONFIG_MAX_BYTES, text) >= 0 &&
           git_config_parse(pool, buf_text(text), text->length, settings) &&
           settings->count <= MAX_SETTINGS;
}

static git_settings difference(struct pool *pool, const git_settings *all, const git_settings *but)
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
static void sift(struct review *review, bool can_write)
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

/* In place, since replacing the file would take another run's mount off it. Meanwhile git's own
 * lock holds the new text, so that a crash loses nothing. */
static bool overwrite(int fd, int lock, const struct buf *text)
{
    return fd_write_all(lock, buf_text(text), text->length) == 0 && lseek(fd, 0, SEEK_SET) == 0 &&
           fd_write_all(fd, buf_text(text), text->length) == 0 &&
           ftruncate(fd, (off_t)text->length) == 0;
}

static void write_back(struct review *review)
{
    const char *path = review->copy->path;
    SCOPED_FD dir =
        fd_open_beneath(AT_FDCWD, path_parent(review->pool, path), O_PATH | O_DIRECTORY);
    SCOPED_FD lock = openat(dir, "config.lock", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    SCOPED_FD fd = lock < 0 ? -1 : fd_open_beneath(dir, "config", O_RDWR | O_NONBLOCK);
    SCOPED(buf_free) struct buf before = {0};
    SCOPED(buf_free) struct buf after = {0};
    sift(review, read_settings(review->pool, fd, &before, &review->host));
    if (review->removed.count + review->added.count > 0 &&
        !(git_config_edit(review->pool, buf_text(&before), &review->removed, &review->added,
                          &after) &&
          overwrite(fd, lock, &after)))
        sift(review, false);
    if (lock >= 0)
        (void)unlinkat(dir, "config.lock", 0);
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

static void tell(struct pool *pool, const struct review *review, strings *news)
{
    const char *path = review->copy->path;
    strings addresses = {0};
    list_each(setting, review->added) {
        if (ends_with(setting->key, ".url"))
            list_add(review->pool, addresses,
                     pool_format(review->pool, "%.80s = %.200s", setting->key, setting->value));
    }
    if (addresses.count > 0)
        list_add(pool, *news,
                 pool_format(pool, "the run added to %s: %s", path, first_few(pool, &addresses)));
    if (review->dropped.count > 0)
        list_add(pool, *news,
                 pool_format(
                     pool,
                     "these changes to %s were not kept, so make them outside if you want them: %s",
                     path, first_few(pool, &review->dropped)));
}

static void conclude(struct pool *pool, const struct git_copy *copy, int fd, strings *news)
{
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf text = {0};
    git_settings after = {0};
    bool is_read = read_settings(&scratch, fd, &text, &after);
    if (streq(buf_text(&text), copy->text))
        return;
    if (!is_read) {
        list_add(pool, *news,
                 pool_format(pool, "the run's copy of %s cannot be read, so no change was kept",
                             copy->path));
        return;
    }
    git_settings before = {0};
    (void)git_config_parse(&scratch, copy->text, strlen(copy->text), &before);
    struct review review = {&scratch, copy, .removed = difference(&scratch, &before, &after),
                            .added = difference(&scratch, &after, &before)};
    if (review.removed.count + review.added.count == 0)
        return;
    write_back(&review);
    tell(pool, &review, news);
}

strings git_copies_conclude(struct pool *pool, const git_copies *copies, int dir)
{
    strings news = {0};
    for (size_t i = 0; dir >= 0 && i < copies->count; i++) {
        SCOPED_FD fd = fd_open_beneath(dir, pool_format(pool, "%zu", i), O_RDONLY | O_NONBLOCK);
        conclude(pool, &copies->items[i], fd, &news);
    }
    return news;
}
