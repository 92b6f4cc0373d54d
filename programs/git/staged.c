#include "programs/git/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/git/index.h"
#include "programs/git/rules.h"

struct subject {
    struct pool *pool;
    const struct git_stage *stage;
    const struct git_change *change;
};

/* The names whose arrival can make a directory a git directory. */
static const char *const essential_names[] = {"HEAD", "objects", "refs", NULL};

/* Some filesystems ignore case. */
static bool is_named(const char *path, const char *name)
{
    return strcasecmp(path_name(path), name) == 0;
}

/* A file that cannot be looked up is taken to exist. */
static bool host_has(const void *data, const char *dir, const char *name)
{
    const struct subject *subject = data;
    SCOPED_FD fd =
        fd_open_beneath(AT_FDCWD, path_join(subject->pool, dir, name), O_PATH | O_NOFOLLOW);
    return fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP);
}

/* It goes by the list of changes, since layers that were saved from memory have no empty
 * directories. */
static bool will_have(const void *data, const char *dir, const char *name)
{
    const struct subject *subject = data;
    return subject->stage->has_change(subject->stage->data, path_join(subject->pool, dir, name)) ||
           host_has(subject, dir, name);
}

static bool is_gitdir_by_name(const struct subject *subject, const char *dir)
{
    return git_is_dot_git(path_name(dir)) || strings_contain(&subject->stage->gitdirs, dir) ||
           git_is_inner_gitdir(dir);
}

static bool will_be_gitdir(const struct subject *subject, const char *dir)
{
    return is_gitdir_by_name(subject, dir) || git_looks_like_gitdir(dir, will_have, subject);
}

static bool read_staged(const struct subject *subject, struct buf *text)
{
    if (!S_ISREG(subject->change->after))
        return false;
    SCOPED_FD fd = fd_open_beneath(subject->change->root, subject->change->in_root,
                                   O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return git_read_fd(fd, subject->change->path, GIT_CONFIG_MAX_BYTES, text) == 0;
}

/* ENTRY has RULE's name, lies in a git directory, and is the changed path or a directory above it.
 * Unlike the post-run scan, this allows no unfinished rebase and no commondir, as the user can
 * still decide about a change that is held. */
static const char *rule_hazard(const struct subject *subject, const struct git_rule *rule,
                               const char *entry)
{
    const struct git_change *change = subject->change;
    bool is_entry = streq(change->path, entry);
    SCOPED(buf_free) struct buf text = {0};
    if (rule->role != ROLE_CONFIG && rule->role != ROLE_HOOKS)
        return rule->danger;
    if (S_ISDIR(change->after))
        return NULL;
    if (rule->role == ROLE_HOOKS)
        return is_entry || git_is_hook(path_name(change->path)) ? rule->danger : NULL;
    if (!is_entry)
        return NULL;
    return read_staged(subject, &text) ? git_config_danger(subject->pool, &text, NULL, NULL, NULL)
                                       : rule->danger;
}

/* Such files may have landed earlier, while DIR meant nothing to git. */
static bool holds_unchecked_files(const struct subject *subject, const char *dir)
{
    if (is_gitdir_by_name(subject, dir) || git_looks_like_gitdir(dir, host_has, subject))
        return false;
    git_rules_each(rule)
    {
        if (rule->danger && host_has(subject, dir, rule->name))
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
        const struct git_rule *rule = git_rule_for(path_name(entry));
        const char *why =
            rule && will_be_gitdir(subject, dir) ? rule_hazard(subject, rule, entry) : NULL;
        if (why)
            return why;
        if (entry == change->path && text_matches(path_name(entry), essential_names) &&
            will_be_gitdir(subject, dir) && holds_unchecked_files(subject, dir))
            return "it would make a repository of files that were never checked";
        if (S_ISLNK(change->after) && will_be_gitdir(subject, dir))
            return DANGER_LINK;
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
    if (!git_is_dot_git(path_name(change->path)) || S_ISDIR(change->before))
        return false;
    const char *checkout = path_parent(subject->pool, change->path);
    const char *first = pool_copy_n(subject->pool, relative, strcspn(relative, "/"));
    return host_has(subject, checkout, first);
}

static bool is_named_by_a_setting(const struct subject *subject)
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

/* git_index_read also returns no entries if the index, or its shared part, cannot be read. */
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

/* A linear search, since git does not insist that they are in order. */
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
            index = git_index_read(pool, NULL,
                                   path_join(pool, path_parent(pool, change->staged), "index"),
                                   strtoul(mask[2], NULL, 10));
        if (index.count == 0 && (alters_shared || !is_empty_index(subject)))
            return "it is a git index that cannot be checked";
        if (index_lists(&index, mask[1]))
            return pool_format(pool, "it would make git track the masked file %s", mask[1]);
    }
    return NULL;
}

static bool is_harmless_dot_git(const struct git_change *change)
{
    SCOPED_FD fd = fd_open_beneath(change->root, change->in_root, O_PATH);
    struct stat status;
    return S_ISREG(change->after) && fd >= 0 && fstat(fd, &status) == 0 &&
           git_dot_git_is_harmless(&status);
}

static const char *find_hazard(const struct subject *subject)
{
    const struct git_change *change = subject->change;
    if (!change->after || streq(change->path, change->tree) ||
        path_within_any(change->path, &subject->stage->granted))
        return NULL;
    if (git_is_dot_git(path_name(change->path)) && !S_ISDIR(change->after) &&
        !is_harmless_dot_git(change))
        return DANGER_DOT_GIT;
    if (is_named_by_a_setting(subject))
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
