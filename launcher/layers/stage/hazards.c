/* What git/inspect.c takes out of a workspace after the fact, this keeps from landing at all. It
 * judges the tree as it would be, so a thing counts if the host or the stage has it. */
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/layers/git/config.h"
#include "launcher/layers/git/index.h"
#include "launcher/layers/stage/review.h"

struct subject {
    struct pool *pool;
    const struct stage *stage;
    const change_list *changes;
    const struct change *change;
};

/* The names in a gitdir that decide what git runs, and those that make a folder a gitdir. */
static const char *const steering[] = {"config",       "config.worktree", "hooks", "commondir",
                                       "rebase-merge", "sequencer",       NULL};
static const char *const founding[] = {"HEAD", "objects", "refs", NULL};

/* Some filesystems ignore case. */
static bool is_named(const char *path, const char *name)
{
    return strcasecmp(path_name(path), name) == 0;
}

/* What cannot be seen is taken to be there. */
static bool host_has(const struct subject *subject, const char *folder, const char *name)
{
    SCOPED_PLACE place = PLACE_UNSET;
    struct stat status;
    return place_open(AT_FDCWD, path_join(subject->pool, folder, name), &place) < 0 ||
           place_look(place, &status) < 0 || status.st_mode;
}

/* By the list, since layers that were saved from memory have no empty folders. */
static bool will_have(const struct subject *subject, const char *folder, const char *name)
{
    return changes_find(subject->changes, path_join(subject->pool, folder, name)) ||
           host_has(subject, folder, name);
}

static bool is_gitdir_by_name(const struct subject *subject, const char *folder)
{
    bool is_inner = strcasestr(folder, ".git/modules/") || strcasestr(folder, ".git/worktrees/");
    bool holds_refs = strstr(folder, "/refs/") || ends_with(folder, "/refs");
    return is_named(folder, ".git") || strings_contain(&subject->stage->gitdirs, folder) ||
           (is_inner && !holds_refs);
}

static bool has_git_files(const struct subject *subject, const char *folder,
                          bool (*has)(const struct subject *, const char *, const char *))
{
    return has(subject, folder, "HEAD") &&
           (has(subject, folder, "objects") || has(subject, folder, "commondir"));
}

static bool will_be_gitdir(const struct subject *subject, const char *folder)
{
    return is_gitdir_by_name(subject, folder) || has_git_files(subject, folder, will_have);
}

static bool read_staged(const struct subject *subject, struct buf *text)
{
    SCOPED_PLACE staged = PLACE_UNSET;
    return S_ISREG(subject->change->after) &&
           change_open_staged(subject->stage, subject->change, &staged) == 0 &&
           place_read(staged, GIT_CONFIG_MAX_BYTES, text) == 0;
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
            return pool_format(subject->stage->pool,
                               "its setting %.80s could make git run a program", setting->key);
    }
    return NULL;
}

/* ENTRY is one of the steering names in a gitdir, and is the changed path or a folder above it. */
static const char *steering_hazard(const struct subject *subject, const char *entry)
{
    const struct change *change = subject->change;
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

/* Those may have landed earlier, as harmless files in a folder that meant nothing to git. */
static bool wakes_old_files(const struct subject *subject, const char *folder)
{
    if (is_gitdir_by_name(subject, folder) || has_git_files(subject, folder, host_has))
        return false;
    for (const char *const *name = steering; *name; name++) {
        if (host_has(subject, folder, *name))
            return true;
    }
    return false;
}

static const char *gitdir_hazard(const struct subject *subject)
{
    const struct change *change = subject->change;
    const char *top = subject->stage->trees.items[change->tree];
    for (const char *entry = change->path; !streq(entry, top);) {
        const char *folder = path_parent(subject->pool, entry);
        const char *why = NULL;
        if (text_matches(path_name(entry), steering) && will_be_gitdir(subject, folder) &&
            (why = steering_hazard(subject, entry)))
            return why;
        if (entry == change->path && text_matches(path_name(entry), founding) &&
            will_be_gitdir(subject, folder) && wakes_old_files(subject, folder))
            return "it would make a repository of files that were never checked";
        /* A reflog that leads to ~/.profile gets a line there, with a branch's name in it. */
        if (S_ISLNK(change->after) && will_be_gitdir(subject, folder))
            return "it is a link among git's own files, and git would write through it";
        entry = folder;
    }
    return NULL;
}

/* Whether the change makes TARGET, something in it, or a link on the way to it. */
static bool supplies(const struct change *change, const char *target)
{
    return path_within(change->path, target) ||
           (S_ISLNK(change->after) && path_within(target, change->path));
}

/* The user's own settings may name a path relative to the top of whatever checkout git is in. */
static bool serves_a_checkout(const struct subject *subject, const char *relative)
{
    const struct change *change = subject->change;
    const char *top = subject->stage->trees.items[change->tree];
    for (const char *folder = change->path; !streq(folder, top);) {
        folder = path_parent(subject->pool, folder);
        if (supplies(change, path_join(subject->pool, folder, relative)) &&
            will_have(subject, folder, ".git"))
            return true;
    }
    if (!is_named(change->path, ".git") || S_ISDIR(change->before.mode))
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
    const struct stage *stage = subject->stage;
    const struct change *change = subject->change;
    /* Git makes new shared parts of a split index, and never changes one. */
    bool alters_shared =
        change->before.mode && starts_with(path_name(change->path), "sharedindex.");
    if (!alters_shared && !is_named(change->path, "index"))
        return NULL;
    const char *gitdir = path_parent(pool, change->path);
    const char *staged = pool_format(pool, "%s/" STAGE_LAYERS "/%s", stage->folder,
                                     layer_path(pool, stage, change->tree, gitdir));
    git_index index = {0};
    for (size_t i = 0; i + 2 < stage->untracked_masks.count; i += 3) {
        const char *const *mask = &stage->untracked_masks.items[i];
        if (!streq(mask[0], gitdir))
            continue;
        if (index.count == 0 && !alters_shared && S_ISREG(change->after))
            index =
                git_index_read(pool, path_join(pool, staged, "index"), strtoul(mask[2], NULL, 10));
        if (index.count == 0 && (alters_shared || !is_empty_index(subject)))
            return "it is a git index that cannot be checked";
        if (index_lists(&index, mask[1]))
            return pool_format(stage->pool, "it would make git track the masked file %s", mask[1]);
    }
    return NULL;
}

/* Some tools leave an empty .git file, to keep git out of a cache. */
static bool is_empty_file(const struct subject *subject)
{
    SCOPED(buf_free) struct buf text = {0};
    return read_staged(subject, &text) && text.length == 0;
}

const char *git_hazard(const struct stage *stage, const change_list *changes,
                       const struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct subject subject = {&pool, stage, changes, change};
    if (!change->after || streq(change->path, stage->trees.items[change->tree]) ||
        path_within_any(change->path, &stage->granted))
        return NULL;
    if (is_named(change->path, ".git") && !S_ISDIR(change->after) && !is_empty_file(&subject))
        return "it points git at a repository that cannot be checked";
    if (is_awaited(&subject))
        return "git's configuration would have it run or read";
    const char *why = gitdir_hazard(&subject);
    return why ? why : index_hazard(&subject);
}
