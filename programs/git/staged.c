#include "programs/git/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/git/index.h"
#include "programs/git/rules.h"

#define ALTERNATES "/objects/info/alternates"

enum {
    MAX_ALTERNATES = 64 /* lines in that file */
};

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

static bool find_change(const struct subject *subject, const char *path, struct git_change *found)
{
    return subject->stage->find(subject->stage->data, subject->pool, path, found);
}

/* It goes by the list of changes, since layers that were saved from memory have no empty
 * directories. */
static bool will_have(const void *data, const char *dir, const char *name)
{
    const struct subject *subject = data;
    return find_change(subject, path_join(subject->pool, dir, name), &(struct git_change){0}) ||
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

static bool read_staged(const struct git_change *change, struct buf *text)
{
    if (!S_ISREG(change->after))
        return false;
    SCOPED_FD fd = fd_open_beneath(change->root, change->in_root, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return git_read_fd(fd, change->path, GIT_CONFIG_MAX_BYTES, text) == 0;
}

static bool will_be_link(const struct subject *subject, const char *path)
{
    struct git_change change = {0};
    struct stat host;
    return (find_change(subject, path, &change) && S_ISLNK(change.after)) ||
           (lstat(path, &host) == 0 && S_ISLNK(host.st_mode));
}

/* Where TARGET leads from DIR, if that is in a staged tree, and it is as plain as git writes one:
 * through no link, and with ".." only at its start. Otherwise NULL. */
static const char *follow(const struct subject *subject, const char *dir, const char *target)
{
    struct pool *pool = subject->pool;
    for (; starts_with(target, "../") || streq(target, ".."); target += target[2] ? 3 : 2)
        dir = path_parent(pool, dir);
    const char *path = *target ? path_join(pool, dir, target) : dir;
    if (!path_is_plain(path) || !path_within_any(path, &subject->stage->trees))
        return NULL;
    for (const char *part = path; !streq(part, "/"); part = path_parent(pool, part)) {
        if (will_be_link(subject, part))
            return NULL;
    }
    return path;
}

/* The same for the one-line file at PATH, as it will be, whose target comes after PREFIX. */
static const char *follow_pointer(const struct subject *subject, const char *path,
                                  const char *prefix)
{
    SCOPED(buf_free) struct buf text = {0};
    struct git_change change = {0};
    if (find_change(subject, path, &change)
            ? !read_staged(&change, &text)
            : will_be_link(subject, path) || git_read(NULL, path, PATH_MAX, &text) < 0)
        return NULL;
    size_t length = strcspn(buf_text(&text), "\r\n");
    if (length <= strlen(prefix) || !starts_with(text.data, prefix) || text.length > length + 1)
        return NULL;
    return follow(subject, path_parent(subject->pool, path),
                  pool_copy_n(subject->pool, text.data + strlen(prefix), length - strlen(prefix)));
}

/* `git worktree add` makes one, always as COMMON/worktrees/NAME. */
static bool is_linked_gitdir(const struct subject *subject, const char *dir)
{
    const char *parent = path_parent(subject->pool, dir);
    return ends_with(parent, "/worktrees") && !git_is_dot_git(path_name(dir)) &&
           is_gitdir_by_name(subject, path_parent(subject->pool, parent));
}

/* A .git file may name only a directory that is checked whatever it comes to hold. */
static const char *gitdir_named_by(const struct subject *subject, const char *dot_git)
{
    const char *dir = follow_pointer(subject, dot_git, "gitdir: ");
    return dir && (is_gitdir_by_name(subject, dir) ||
                   (is_linked_gitdir(subject, dir) && will_be_gitdir(subject, dir)))
               ? dir
               : NULL;
}

/* Submodules need core.worktree. Aimed anywhere else, it would make git write tracked files there.
 */
bool git_is_own_checkout(const struct git_stage *stage, const char *gitdir, const char *value)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct subject subject = {&pool, stage, NULL};
    const char *checkout = follow(&subject, gitdir, value);
    if (!checkout || strcasestr(checkout, ".git/") || will_be_gitdir(&subject, checkout) ||
        will_be_gitdir(&subject, path_parent(&pool, checkout)))
        return false;
    const char *named = gitdir_named_by(&subject, path_join(&pool, checkout, ".git"));
    return named && streq(named, gitdir);
}

static bool is_accepted(void *data, const struct git_setting *setting)
{
    const struct subject *subject = data;
    return streq(setting->key, "core.worktree") && setting->value &&
           git_is_own_checkout(subject->stage, path_parent(subject->pool, subject->change->path),
                               setting->value);
}

static bool is_harmless_step(const struct subject *subject, const struct git_rule *rule,
                             const char *entry)
{
    const struct git_change *change = subject->change;
    if (streq(change->path, entry))
        return S_ISDIR(change->after);
    array_each(file, rule->files) {
        SCOPED(buf_free) struct buf text = {0};
        if (!is_named(change->path, file->name))
            continue;
        if (!read_staged(change, &text) || strlen(buf_text(&text)) != text.length)
            return false;
        strings lines = text_split(subject->pool, buf_text(&text), "\n");
        list_each(line, lines) {
            if (file->is_dangerous(*line))
                return false;
        }
    }
    return true;
}

static const char *pointer_hazard(const struct subject *subject, const struct git_rule *rule)
{
    struct pool *pool = subject->pool;
    const char *gitdir = path_parent(pool, subject->change->path);
    const char *target = follow_pointer(subject, subject->change->path, "");
    if (rule->role == ROLE_BACKLINK)
        return target && ends_with(target, "/.git") ? NULL
                                                    : "it names a worktree that is not staged";
    return target && is_linked_gitdir(subject, gitdir) &&
                   streq(target, path_parent(pool, path_parent(pool, gitdir)))
               ? NULL
               : rule->danger;
}

/* ENTRY has RULE's name, lies in a git directory, and is the changed path or a directory above it.
 */
static const char *rule_hazard(const struct subject *subject, const struct git_rule *rule,
                               const char *entry)
{
    const struct git_change *change = subject->change;
    bool is_entry = streq(change->path, entry);
    SCOPED(buf_free) struct buf text = {0};
    if (rule->role == ROLE_SEQUENCE)
        return is_harmless_step(subject, rule, entry) ? NULL : rule->danger;
    if (S_ISDIR(change->after))
        return NULL;
    if (rule->role == ROLE_HOOKS)
        return is_entry || git_is_hook(path_name(change->path)) ? rule->danger : NULL;
    if (!is_entry)
        return NULL;
    if (rule->role != ROLE_CONFIG)
        return pointer_hazard(subject, rule);
    return read_staged(change, &text)
               ? git_config_danger(subject->pool, &text, is_accepted, (void *)subject, NULL)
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
    return read_staged(subject->change, &bytes) && bytes.length >= HEADER_BYTES &&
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

/* A bare repository does not count, as it may have come as ordinary files in somebody's commit. */
static bool is_borrowed_already(const struct subject *subject, const char *store)
{
    list_each(gitdir, subject->stage->gitdirs) {
        SCOPED(pool_free) struct pool pool = {0};
        SCOPED(buf_free) struct buf text = {0};
        if ((!ends_with(*gitdir, "/.git") && !strstr(*gitdir, "/.git/")) ||
            git_read(NULL, pool_format(&pool, "%s" ALTERNATES, *gitdir), GIT_CONFIG_MAX_BYTES,
                     &text) < 0)
            continue;
        strings lines = text_split(&pool, buf_text(&text), "\n");
        if (store[0] == '/' && strings_contain(&lines, store))
            return true;
    }
    return false;
}

/* The next run would be shown every store of objects that the file names. */
static bool borrows_from_outside(const struct subject *subject)
{
    struct pool *pool = subject->pool;
    const struct git_change *change = subject->change;
    SCOPED(buf_free) struct buf text = {0};
    if (S_ISDIR(change->after) || !ends_with(path_fold(pool, change->path), ALTERNATES))
        return false;
    if (!read_staged(change, &text) || strlen(buf_text(&text)) != text.length)
        return true;
    const char *objects = path_parent(pool, path_parent(pool, change->path));
    strings lines = text_split(pool, buf_text(&text), "\n");
    if (lines.count > MAX_ALTERNATES)
        return true;
    list_each(line, lines) {
        bool is_inside = **line != '"' && strlen(*line) < PATH_MAX &&
                         follow(subject, objects, path_tidy(pool, *line));
        if (!is_inside && !is_borrowed_already(subject, *line))
            return true;
    }
    return false;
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
        !is_harmless_dot_git(change) && !gitdir_named_by(subject, change->path))
        return DANGER_DOT_GIT;
    if (is_named_by_a_setting(subject))
        return "git's configuration would have it run or read";
    if (borrows_from_outside(subject))
        return "it has git read another repository";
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
