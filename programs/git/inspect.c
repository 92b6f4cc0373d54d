#include "programs/git/inspect.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "common/walk.h"
#include "programs/git/repository.h"
#include "programs/git/rules.h"

static bool changed_in_run(const struct postrun_scan *scan, const struct stat *status)
{
    return prerun_saw_change(scan->prerun, status);
}

static bool entry_changed(const struct postrun_scan *scan, int dir, const char *name)
{
    struct stat status;
    return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && changed_in_run(scan, &status);
}

/* Whether DIR/NAME exists, and is neither guarded nor granted. */
static bool is_exposed(struct postrun_scan *scan, const struct open_dir *dir, const char *name,
                       struct stat *status)
{
    return fstatat(dir->fd, name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           !prerun_trusts(scan->prerun, path_join(scan->pool, dir->path, name), status);
}

static bool is_suspect(struct postrun_scan *scan, const struct open_dir *dir, const char *name,
                       struct stat *status)
{
    return is_exposed(scan, dir, name, status) && (dir->is_new || changed_in_run(scan, status));
}

/* The directory that PATH leads to, if the scan covers it; otherwise NULL. */
static const char *scanned_dir(struct postrun_scan *scan, const char *path)
{
    struct resolved target;
    if (!path || !resolve_existing(scan->pool, path, &target) || !S_ISDIR(target.status.st_mode) ||
        strlen(target.path) > MAX_DIR_PATH)
        return NULL;
    /* A link such as /proc/self/cwd resolves differently for git than for this process. */
    list_each(link, target.links) {
        if (path_within(link->path, "/proc"))
            return NULL;
    }
    return path_within_any(target.path, &scan->prerun->roots) ? target.path : NULL;
}

/* Submodules need core.worktree. Aimed anywhere but at their own checkout, it would make git
 * write tracked files there. */
static bool is_own_checkout(struct postrun_scan *scan, const struct open_dir *gitdir,
                            const char *value)
{
    const char *checkout = scanned_dir(scan, path_join(scan->pool, gitdir->path, value));
    struct git_repository named;
    return checkout && !strstr(checkout, ".git/") && !ends_with(checkout, ".git") &&
           !git_is_gitdir(scan->pool, path_parent(scan->pool, checkout)) &&
           git_repository_open(scan->pool, NULL, checkout, &named) &&
           streq(named.gitdir, gitdir->path);
}

struct config_file {
    struct postrun_scan *scan;
    const struct open_dir *dir;
    const char *path;
};

static bool is_accepted(void *data, const struct git_setting *setting)
{
    const struct config_file *file = data;
    struct postrun_scan *scan = file->scan;
    if (streq(setting->key, "core.worktree") && setting->value &&
        is_own_checkout(scan, file->dir, setting->value))
        return true;
    const char *note = git_setting_note(scan->pool, file->path, setting);
    return note && strings_contain(&scan->prerun->settings, note);
}

/* The harmless settings are written back, so that the repository goes on working. */
void inspect_config(struct postrun_scan *scan, const struct open_dir *dir, const char *name)
{
    struct stat status;
    if (!is_suspect(scan, dir, name, &status) || S_ISDIR(status.st_mode))
        return;
    struct config_file file = {scan, dir, path_join(scan->pool, dir->path, name)};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf kept = {0};
    const char *danger =
        S_ISREG(status.st_mode) && file_read(dir->fd, name, GIT_CONFIG_MAX_BYTES, &text) == 0
            ? git_config_danger(scan->pool, &text, is_accepted, &file, &kept)
            : DANGER_CONFIG;
    if (danger)
        (void)postrun_ask(scan,
                          (struct git_record){RECORD_QUARANTINE, .path = dir->path, .name = name,
                                              .text = danger, .content = kept.data});
}

static void inspect_hooks(struct postrun_scan *scan, const struct open_dir *parent,
                          const char *name)
{
    struct stat status;
    if (!is_exposed(scan, parent, name, &status))
        return;
    SCOPED_FD fd = fd_open_beneath(parent->fd, name, O_RDONLY | O_DIRECTORY);
    SCOPED(buf_free) struct buf listing = {0};
    struct open_dir hooks = {fd, path_join(scan->pool, parent->path, name),
                             parent->is_new || changed_in_run(scan, &status)};
    if (fd < 0 || faccessat(fd, ".", X_OK, AT_EACCESS) < 0 || listing_read(fd, &listing) < 0) {
        if (hooks.is_new && !S_ISREG(status.st_mode))
            postrun_quarantine(scan, parent->path, name, DANGER_HOOK);
        return;
    }
    listing_each(entry, listing.data, listing.length) {
        if (git_is_hook(entry->name) && entry->type != DT_DIR &&
            is_suspect(scan, &hooks, entry->name, &status))
            postrun_quarantine(scan, hooks.path, entry->name, DANGER_HOOK);
    }
}

/* `git worktree add` makes one, always in COMMON/worktrees/NAME. */
static void inspect_commondir(struct postrun_scan *scan, const struct open_dir *gitdir,
                              const struct git_rule *rule)
{
    struct stat status;
    if (!is_suspect(scan, gitdir, rule->name, &status))
        return;
    const char *target = git_read_pointer(scan->pool, NULL, gitdir->path, rule->name, "");
    bool is_as_git_makes_it = S_ISREG(status.st_mode) && target &&
                              streq(target, path_join(scan->pool, gitdir->path, "../..")) &&
                              ends_with(path_parent(scan->pool, gitdir->path), "/worktrees") &&
                              !ends_with(gitdir->path, "/.git");
    if (!is_as_git_makes_it)
        postrun_quarantine(scan, gitdir->path, rule->name, rule->danger);
}

static bool has_dangerous_line(struct pool *pool, int dir, const struct git_sequence_file *file)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(dir, file->name, GIT_CONFIG_MAX_BYTES, &text) < 0 ||
        strlen(buf_text(&text)) != text.length)
        return true;
    strings lines = text_split(pool, buf_text(&text), "\n");
    list_each(line, lines) {
        if (file->is_dangerous(*line))
            return true;
    }
    return false;
}

static void inspect_sequence(struct postrun_scan *scan, const struct open_dir *gitdir,
                             const struct git_rule *rule)
{
    struct stat status;
    if (!is_exposed(scan, gitdir, rule->name, &status))
        return;
    SCOPED_FD fd = fd_open_beneath(gitdir->fd, rule->name, O_RDONLY | O_DIRECTORY);
    struct open_dir dir = {fd, path_join(scan->pool, gitdir->path, rule->name),
                           gitdir->is_new || changed_in_run(scan, &status)};
    if (dir.is_new && (fd < 0 || faccessat(fd, ".", X_OK, AT_EACCESS) < 0)) {
        postrun_quarantine(scan, gitdir->path, rule->name, rule->danger);
        return;
    }
    array_each(file, rule->files) {
        if (is_suspect(scan, &dir, file->name, &status) &&
            (!S_ISREG(status.st_mode) || has_dangerous_line(scan->pool, fd, file)))
            postrun_quarantine(scan, dir.path, file->name, rule->danger);
    }
}

static void inspect_contents(struct postrun_scan *scan, const struct open_dir *gitdir)
{
    git_rules_each(rule)
    {
        if (rule->role == ROLE_COMMONDIR)
            inspect_commondir(scan, gitdir, rule);
        else if (rule->role == ROLE_CONFIG)
            inspect_config(scan, gitdir, rule->name);
        else if (rule->role == ROLE_HOOKS)
            inspect_hooks(scan, gitdir, rule->name);
        else if (rule->role == ROLE_SEQUENCE)
            inspect_sequence(scan, gitdir, rule);
    }
}

/* For a directory that a .git or commondir file names. If it does not look like a git directory by
 * itself, the walk has never checked it as one. */
static void inspect_named(struct postrun_scan *scan, const char *path, bool newly_named)
{
    SCOPED_FD fd = path ? fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY) : -1;
    if (fd < 0 || strings_contain(&scan->prerun->gitdirs, path) || git_is_gitdir(scan->pool, path))
        return;
    inspect_contents(scan,
                     &(struct open_dir){fd, path, newly_named || entry_changed(scan, fd, ".")});
}

void inspect_gitdir(struct postrun_scan *scan, struct open_dir *gitdir)
{
    int fd = gitdir->fd;
    bool was_whole = faccessat(fd, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
                     !entry_changed(scan, fd, "HEAD") && !entry_changed(scan, fd, "objects") &&
                     !entry_changed(scan, fd, "commondir");
    gitdir->is_new = !strings_contain(&scan->prerun->gitdirs, gitdir->path) &&
                     entry_changed(scan, fd, ".") &&
                     !(was_whole && git_is_gitdir(scan->pool, gitdir->path));
    inspect_contents(scan, gitdir);
    inspect_named(
        scan, scanned_dir(scan, git_read_pointer(scan->pool, NULL, gitdir->path, "commondir", "")),
        gitdir->is_new);
}

static bool passes_a_new_link(struct postrun_scan *scan, const char *path)
{
    struct resolved target = {0};
    if (path)
        (void)resolve_path(scan->pool, path, &target);
    list_each(link, target.links) {
        if (entry_changed(scan, AT_FDCWD, link->path))
            return true;
    }
    return false;
}

void inspect_checkout(struct postrun_scan *scan, const struct open_dir *dir)
{
    struct stat status;
    const char *path = path_join(scan->pool, dir->path, ".git");
    if (strings_contain(&scan->prerun->gitdirs, path) || !is_exposed(scan, dir, ".git", &status))
        return;
    const char *target = S_ISREG(status.st_mode)
                             ? git_read_pointer(scan->pool, NULL, dir->path, ".git", "gitdir: ")
                             : path;
    if (git_dot_git_is_harmless(&status))
        return;
    bool is_new = changed_in_run(scan, &status) || passes_a_new_link(scan, target);
    const char *gitdir = scanned_dir(scan, target);
    inspect_named(scan, gitdir, is_new);
    if (is_new && !gitdir) {
        postrun_quarantine(scan, dir->path, ".git", DANGER_DOT_GIT);
        return;
    }
    for (size_t i = 0; is_new && i < scan->prerun->worktree_paths.count; i++)
        inspect_absent(scan,
                       path_join(scan->pool, dir->path, scan->prerun->worktree_paths.items[i]));
}

void inspect_unguarded(struct postrun_scan *scan, const char *path)
{
    struct resolved now = {0};
    (void)resolve_path(scan->pool, path_parent(scan->pool, path), &now);
    if (now.links.count > 0) { /* a directory on the way has been swapped for a link */
        inspect_absent(scan, path);
        return;
    }
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path_parent(scan->pool, path), O_PATH | O_DIRECTORY);
    struct open_dir dir = {fd, path_parent(scan->pool, path), true};
    struct stat status;
    if (!is_exposed(scan, &dir, path_name(path), &status))
        return;
    if (S_ISDIR(status.st_mode))
        inspect_hooks(scan, &dir, path_name(path));
    else if (strings_contain(&scan->prerun->configs, path))
        inspect_config(scan, &dir, path_name(path));
    else
        postrun_quarantine(scan, dir.path, path_name(path),
                           "git runs or reads it, and it was changed");
}

void inspect_absent(struct postrun_scan *scan, const char *path)
{
    struct resolved now;
    (void)resolve_path(scan->pool, path, &now);
    const char *found = now.links.count > 0 ? now.links.items[0].path : NULL;
    if (!found && now.path && now.exists)
        found = now.path;
    if (!found || !path_within_any(found, &scan->prerun->roots) ||
        strings_contain(&scan->prerun->roots, found))
        return;
    postrun_quarantine(scan, path_parent(scan->pool, found), path_name(found),
                       "a setting or a link would have it run or read");
}
