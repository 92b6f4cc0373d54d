#include "programs/git/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/git/config.h"
#include "programs/git/index.h"

struct subject {
    struct pool *pool;
    const struct git_stage *stage;
    const struct git_change *change;
};

/* The names in a gitdir that decide what git runs, and those that make a directory a gitdir. */
static const char *const steering[] = {"config",       "config.worktree", "hooks", "commondir",
                                       "rebase-merge", "sequencer",       NULL};
static const char *const founding[] = {"HEAD", "objects", "refs", NULL};

/* Some filesystems ignore case. */
static bool is_named(const char *path, const char *name)
{
    return strcasecmp(path_name(path), name) == 0;
}

/* What cannot be seen is taken to be there. */
static bool host_has(const struct subject *subject, const char *dir, const char *name)
{
    SCOPED_FD fd =
        fd_open_beneath(AT_FDCWD, path_join(subject->pool, dir, name), O_PATH | O_NOFOLLOW);
    return fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP);
}

/* By the list, since layers that were saved from memory have no empty directories. */
static bool will_have(const struct subject *subject, const char *dir, const char *name)
{
    return subject->stage->has_change(subject->stage->data, path_join(subject->pool, dir, name)) ||
           host_has(subject, dir, name);
}

static bool is_gitdir_by_name(const struct subject *subject, const char *dir)
{
    bool is_inner = strcasestr(dir, ".git/modules/") || strcasestr(dir, ".git/worktrees/");
    bool holds_refs = strstr(dir, "/refs/") || ends_with(dir, "/refs");
    return is_named(dir, ".git") || strings_contain(&subject->stage->gitdirs, dir) ||
           (is_inner && !holds_refs);
}

static bool has_git_files(const struct subject *subject, const char *dir,
                          bool (*has)(const struct subject *, const char *, const char *))
{
    return has(subject, dir, "HEAD") &&
           (has(subject, dir, "objects") || has(subject, dir, "commondir"));
}

static bool will_be_gitdir(const struct subject *subject, const char *dir)
{
    return is_gitdir_by_name(subject, dir) || has_git_files(subject, dir, will_have);
}

static bool read_staged(const struct subject *subject, struct buf *text)
{
    if (!S_ISREG(subject->change->after))
        return false;
    SCOPED_FD fd =
        fd_open_beneath(AT_FDCWD, subject->change->staged, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           fd_read_all(fd, GIT_CONFIG_MAX_BYTES, text) == 0;
}

static const char *config_hazard(const struct subject *subject)
{
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    if (!read_staged(subject, &text) ||
        !git_config_parse(subject->pool, buf_text(&text), text.length, &settings))
        return "it is a git configuration that cannot be checked";
    list_each(setting, settings) {
        if (!git_setting_is_inert(setting))
            return pool_format(subject->pool, "its setting %.80s could make git run a program",
                               setting->key);
    }
    return NULL;
}

/* ENTRY is one of the steering names in a gitdir, and is the changed path or a directory above it.
 */
static const char *steering_hazard(const struct subject *subject, const char *entry)
{
    const struct git_change *change = subject->change;
    bool is_entry = streq(change->path, entry);
    if (is_named(entry, "rebase-merge") || is_named(entry, "sequencer"))
        return "git could run a program from it on --continue";
    if (is_named(entry, "commondir"))
        return "it points git at other hooks and configuration";
    if (S_ISDIR(change->after))
        return NULL;
    if (!is_named(entry, "hooks"))
        return is_entry ? config_hazard(subject) : NULL;
    /* No hook has a dot in its name, and git's own samples do. */
    return is_entry || !strchr(path_name(change->path), '.') ? "git would run it as a hook" : NULL;
}

/* Those may have landed earlier, as harmless files in a directory that meant nothing to git. */
static bool wakes_old_files(const struct subject *subject, const char *dir)
{
    if (is_gitdir_by_name(subject, dir) || has_git_files(subject, dir, host_has))
        return false;
    for (const char *const *name = steering; *name; name++) {
        if (host_has(subject, dir, *name))
            return true;
    }
    return false;
}

static const char *gitdir_hazard(const struct subject *subject)
{
    const struct git_change *change = subject->change;
    const char *top = change->tree;
    for (const char *entry = change->path; !streq(entry, top);) {
        const char *dir = path_parent(subject->pool, entry);
        const char *why = NULL;
        if (text_matches(path_name(entry), steering) && will_be_gitdir(subject, dir) &&
            (why = steering_hazard(subject, entry)))
            return why;
        if (entry == change->path && text_matches(path_name(entry), founding) &&
            will_be_gitdir(subject, dir) && wakes_old_files(subject, dir))
            return "it would make a repository of files that were never checked";
        /* A reflog that leads to ~/.profile gets a line there, with a branch's name in it. */
        if (S_ISLNK(change->after) && will_be_gitdir(subject, dir))
            return "it is a link among git's own files, and git would write through it";
        entry = dir;
    }
    return NULL;
}

/* Whether the change makes TARGET, something in it, or a link on the way to it. */
static bool supplies(const struct git_change *change, const char *target)
{
    return path_within(change->path, target) ||
           (S_ISLNK(change->after) && path_within(target, change->path));
}

/* The user's own settings may name a path relative to the top of whatever checkout git is in. */
static bool serves_a_checkout(const struct subject *subject, const char *relative)
{
    const struct git_change *change = subject->change;
    const char *top = change->tree;
    for (const char *dir = change->path; !streq(dir, top);) {
        dir = path_parent(subject->pool, dir);
        if (supplies(change, path_join(subject->pool, dir, relative)) &&
            will_have(subject, dir, ".git"))
            return true;
    }
    if (!is_named(change->path, ".git") || S_ISDIR(change->before))
        return false;
    const char *checkout = path_parent(subject->pool, change->path);
    const char *first = pool_copy_n(subject->pool, relative, strcspn(relative, "/"));
    return host_has(subject, checkout, first);
}

static bool is_awaited(const struct subject *subject)
{
    list_each(path, subject->stage->absent) {
        if (supplies(subject->change, *path))
            return true;
    }
    list_each(relative, subject->stage->worktree_paths) {
        if (serves_a_checkout(subject, *relative))
            return true;
    }
    return false;
}

/* One that cannot be read, or whose shared part cannot, also comes back with no entries. */
static bool is_empty_index(const struct subject *subject)
{
    enum {
        COUNT_OFFSET = 8,
        HEADER_BYTES = 12
    };
    SCOPED(buf_free) struct buf bytes = {0};
    return read_staged(subject, &bytes) && bytes.length >= HEADER_BYTES &&
           memcmp(bytes.data + COUNT_OFFSET, "\0\0\0\0", HEADER_BYTES - COUNT_OFFSET) == 0 &&
           !memmem(bytes.data, bytes.length, "link", strlen("link"));
}

/* Entry by entry, since git does not insist that they are in order. */
static bool index_lists(const git_index *index, const char *path)
{
    list_each(entry, *index) {
        if (streq(entry->path, path))
            return true;
    }
    return false;
}

/* `git add --force` gets past an ignore rule. The host's next `git commit -a` would then commit
 * the real file. */
static const char *index_hazard(const struct subject *subject)
{
    struct pool *pool = subject->pool;
    const struct git_stage *stage = subject->stage;
    const struct git_change *change = subject->change;
    /* Git makes new shared parts of a split index, and never changes one. */
    bool alters_shared = change->before && starts_with(path_name(change->path), "sharedindex.");
    if (!alters_shared && !is_named(change->path, "index"))
        return NULL;
    const char *gitdir = path_parent(pool, change->path);
    git_index index = {0};
    for (size_t i = 0; i + 2 < stage->untracked_masks.count; i += 3) {
        const char *const *mask = &stage->untracked_masks.items[i];
        if (!streq(mask[0], gitdir))
            continue;
        if (index.count == 0 && !alters_shared && S_ISREG(change->after))
            index =
                git_index_read(pool, path_join(pool, path_parent(pool, change->staged), "index"),
                               strtoul(mask[2], NULL, 10));
        if (index.count == 0 && (alters_shared || !is_empty_index(subject)))
            return "it is a git index that cannot be checked";
        if (index_lists(&index, mask[1]))
            return pool_format(pool, "it would make git track the masked file %s", mask[1]);
    }
    return NULL;
}

/* Some tools leave an empty .git file, to keep git out of a cache. */
static bool is_empty_file(const struct subject *subject)
{
    SCOPED(buf_free) struct buf text = {0};
    return read_staged(subject, &text) && text.length == 0;
}

static const char *find_hazard(const struct subject *subject)
{
    const struct git_change *change = subject->change;
    if (!change->after || streq(change->path, change->tree) ||
        path_within_any(change->path, &subject->stage->granted))
        return NULL;
    if (is_named(change->path, ".git") && !S_ISDIR(change->after) && !is_empty_file(subject))
        return "it points git at a repository that cannot be checked";
    if (is_awaited(subject))
        return "git's configuration would have it run or read";
    const char *why = gitdir_hazard(subject);
    return why ? why : index_hazard(subject);
}

const char *git_review_change(struct pool *pool, const struct git_stage *stage,
                              const struct git_change *change)
{
    SCOPED(pool_free) struct pool scratch = {0};
    const char *why = find_hazard(&(struct subject){&scratch, stage, change});
    return why ? pool_copy(pool, why) : NULL;
}
