#include "launcher/modules/git/inspect.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "programs/git/config.h"
#include "programs/git/repository.h"

static bool changed_in_run(const struct sweep *sweep, const struct stat *status)
{
    return prerun_saw_change(sweep->watch, status);
}

static bool entry_changed(const struct sweep *sweep, int dir, const char *name)
{
    struct stat status;
    return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && changed_in_run(sweep, &status);
}

/* Whether DIR/NAME exists, and is neither guarded nor granted. */
static bool is_exposed(struct sweep *sweep, const struct site *dir, const char *name,
                       struct stat *status)
{
    const char *path = path_join(sweep->pool, dir->path, name);
    const strings *trusted = &sweep->watch->trusted;
    return fstatat(dir->fd, name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           !strings_contain(trusted, path) &&
           !strings_contain(trusted, prerun_stamp(sweep->pool, path, status));
}

static bool is_suspect(struct sweep *sweep, const struct site *dir, const char *name,
                       struct stat *status)
{
    return is_exposed(sweep, dir, name, status) && (dir->is_new || changed_in_run(sweep, status));
}

/* The directory that PATH leads to, if the sweep covers it; otherwise NULL. */
static const char *swept_dir(struct sweep *sweep, const char *path)
{
    struct resolved target;
    if (!path || !resolve_existing(sweep->pool, path, &target) || !S_ISDIR(target.status.st_mode))
        return NULL;
    /* A link such as /proc/self/cwd leads git to another place than it leads us. */
    list_each(link, target.links) {
        if (path_within(link->path, "/proc"))
            return NULL;
    }
    return path_within_any(target.path, &sweep->watch->roots) ? target.path : NULL;
}

/* Submodules need core.worktree. Aimed anywhere but at their own checkout, it would make git
 * write tracked files there. */
static bool is_own_checkout(struct sweep *sweep, const struct site *gitdir, const char *value)
{
    const char *checkout = swept_dir(sweep, path_join(sweep->pool, gitdir->path, value));
    struct git_repository named;
    return checkout && !strstr(checkout, ".git/") && !ends_with(checkout, ".git") &&
           !git_is_gitdir(sweep->pool, path_parent(sweep->pool, checkout)) &&
           git_repository_open(sweep->pool, checkout, &named) && streq(named.gitdir, gitdir->path);
}

static bool setting_may_stay(struct sweep *sweep, const struct site *dir, const char *path,
                             const struct git_setting *setting)
{
    if (git_setting_is_inert(setting) || (streq(setting->key, "core.worktree") && setting->value &&
                                          is_own_checkout(sweep, dir, setting->value)))
        return true;
    const char *note = git_setting_note(sweep->pool, path, setting);
    return note && strings_contain(&sweep->watch->settings, note);
}

/* The harmless settings are written back, so that the repository goes on working. */
void inspect_config(struct sweep *sweep, const struct site *dir, const char *name)
{
    struct stat status;
    if (!is_suspect(sweep, dir, name, &status) || S_ISDIR(status.st_mode))
        return;
    const char *path = path_join(sweep->pool, dir->path, name);
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    const char *reason = NULL;
    if (!S_ISREG(status.st_mode) || file_read(dir->fd, name, GIT_CONFIG_MAX_BYTES, &text) < 0 ||
        !git_config_parse(sweep->pool, buf_text(&text), text.length, &settings))
        reason = "it is a git configuration that cannot be checked";

    SCOPED(buf_free) struct buf kept = {0};
    list_each(setting, settings) {
        if (setting_may_stay(sweep, dir, path, setting))
            git_config_write(&kept, setting);
        else if (!reason)
            reason = pool_format(sweep->pool, "its setting %.80s could make git run a program",
                                 setting->key);
    }
    if (reason && quarantine_take(sweep->quarantine, dir->fd, path, reason) && kept.length > 0)
        quarantine_leave(sweep->quarantine, dir->fd, name, &status, &kept);
}

static void inspect_hooks(struct sweep *sweep, const struct site *gitdir, const char *name)
{
    static const char reason[] = "git would run it as a hook";
    struct stat status;
    if (!is_exposed(sweep, gitdir, name, &status))
        return;
    struct site hooks = {
        .path = path_join(sweep->pool, gitdir->path, name),
        .is_new = gitdir->is_new || changed_in_run(sweep, &status),
    };
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(gitdir->fd, name, O_RDONLY | O_DIRECTORY));
    if (!dir || faccessat(dirfd(dir), ".", X_OK, AT_EACCESS) < 0) {
        if (hooks.is_new && !S_ISREG(status.st_mode))
            (void)quarantine_take(sweep->quarantine, gitdir->fd, hooks.path, reason);
        return;
    }
    hooks.fd = dirfd(dir);
    strings planted = {0};
    for (const struct dirent *entry = NULL; (entry = dir_next(dir));) {
        /* No hook has a dot in its name, and git's own samples do. */
        if (!strchr(entry->d_name, '.') && entry->d_type != DT_DIR &&
            is_suspect(sweep, &hooks, entry->d_name, &status))
            list_add(sweep->pool, planted, path_join(sweep->pool, hooks.path, entry->d_name));
    }
    list_each(path, planted)
        (void)quarantine_take(sweep->quarantine, hooks.fd, *path, reason);
}

/* Git takes hooks and configuration from wherever this file points. `git worktree add` makes
 * one, always in COMMON/worktrees/NAME. */
static void inspect_commondir(struct sweep *sweep, const struct site *gitdir)
{
    struct stat status;
    if (!is_suspect(sweep, gitdir, "commondir", &status))
        return;
    const char *target = git_read_pointer(sweep->pool, gitdir->path, "commondir", "");
    bool as_git_makes_it = S_ISREG(status.st_mode) && target &&
                           streq(target, path_join(sweep->pool, gitdir->path, "../..")) &&
                           ends_with(path_parent(sweep->pool, gitdir->path), "/worktrees") &&
                           !ends_with(gitdir->path, "/.git");
    if (!as_git_makes_it)
        (void)quarantine_take(sweep->quarantine, gitdir->fd,
                              path_join(sweep->pool, gitdir->path, "commondir"),
                              "it points git at other hooks and configuration");
}

static bool lists_a_command(const char *line)
{
    line += strspn(line, " \t\r");
    return line[0] == 'x' || starts_with(line, "exec");
}

/* A merge strategy is run as git-merge-NAME, which with a slash is a path in the checkout. */
static bool names_a_path(const char *line)
{
    return strchr(line, '/');
}

/* What an unfinished rebase or cherry-pick would run when it is continued. */
static const struct unfinished {
    const char *dir;
    const char *file;
    bool (*is_dangerous)(const char *line);
} unfinished_work[] = {
    {"rebase-merge", "git-rebase-todo", lists_a_command},
    {"rebase-merge", "strategy", names_a_path},
    {"sequencer", "todo", lists_a_command},
    {"sequencer", "opts", names_a_path},
};

static bool has_dangerous_line(struct pool *pool, int dir, const struct unfinished *work)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(dir, work->file, GIT_CONFIG_MAX_BYTES, &text) < 0 ||
        strlen(buf_text(&text)) != text.length)
        return true;
    strings lines = text_split(pool, buf_text(&text), "\n");
    list_each(line, lines) {
        if (work->is_dangerous(*line))
            return true;
    }
    return false;
}

static void inspect_unfinished(struct sweep *sweep, const struct site *gitdir,
                               const struct unfinished *work)
{
    static const char reason[] = "git would run a program from it on --continue";
    struct stat status;
    if (!is_exposed(sweep, gitdir, work->dir, &status))
        return;
    SCOPED_FD fd = fd_open_beneath(gitdir->fd, work->dir, O_RDONLY | O_DIRECTORY);
    struct site dir = {fd, path_join(sweep->pool, gitdir->path, work->dir),
                       gitdir->is_new || changed_in_run(sweep, &status)};
    if (dir.is_new && (fd < 0 || faccessat(fd, ".", X_OK, AT_EACCESS) < 0))
        (void)quarantine_take(sweep->quarantine, gitdir->fd, dir.path, reason);
    else if (is_suspect(sweep, &dir, work->file, &status) &&
             (!S_ISREG(status.st_mode) || has_dangerous_line(sweep->pool, fd, work)))
        (void)quarantine_take(sweep->quarantine, fd, path_join(sweep->pool, dir.path, work->file),
                              reason);
}

static void inspect_contents(struct sweep *sweep, const struct site *gitdir)
{
    inspect_commondir(sweep, gitdir);
    inspect_config(sweep, gitdir, "config");
    inspect_config(sweep, gitdir, "config.worktree");
    inspect_hooks(sweep, gitdir, "hooks");
    array_each(work, unfinished_work)
        inspect_unfinished(sweep, gitdir, work);
}

/* Something that has just been named as a gitdir, and does not look like one by itself, has never
 * been checked. */
static void inspect_named(struct sweep *sweep, const char *path, bool newly_named)
{
    SCOPED_FD fd = path ? fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY) : -1;
    if (fd < 0 || strings_contain(&sweep->watch->gitdirs, path) || git_is_gitdir(sweep->pool, path))
        return;
    inspect_contents(sweep, &(struct site){fd, path, newly_named || entry_changed(sweep, fd, ".")});
}

void inspect_gitdir(struct sweep *sweep, struct site *gitdir)
{
    int fd = gitdir->fd;
    bool was_whole = faccessat(fd, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
                     !entry_changed(sweep, fd, "HEAD") && !entry_changed(sweep, fd, "objects") &&
                     !entry_changed(sweep, fd, "commondir");
    gitdir->is_new = !strings_contain(&sweep->watch->gitdirs, gitdir->path) &&
                     entry_changed(sweep, fd, ".") &&
                     !(was_whole && git_is_gitdir(sweep->pool, gitdir->path));
    inspect_contents(sweep, gitdir);
    inspect_named(sweep,
                  swept_dir(sweep, git_read_pointer(sweep->pool, gitdir->path, "commondir", "")),
                  gitdir->is_new);
}

static bool passes_a_new_link(struct sweep *sweep, const char *path)
{
    struct resolved target = {0};
    if (path)
        (void)resolve_path(sweep->pool, path, &target);
    list_each(link, target.links) {
        if (entry_changed(sweep, AT_FDCWD, link->path))
            return true;
    }
    return false;
}

void inspect_checkout(struct sweep *sweep, const struct site *dir)
{
    struct stat status;
    const char *path = path_join(sweep->pool, dir->path, ".git");
    if (strings_contain(&sweep->watch->gitdirs, path) || !is_exposed(sweep, dir, ".git", &status))
        return;
    const char *target = S_ISREG(status.st_mode)
                             ? git_read_pointer(sweep->pool, dir->path, ".git", "gitdir: ")
                             : path;
    /* Some tools leave an empty .git file, to keep git out of a cache. */
    if (S_ISREG(status.st_mode) && status.st_size == 0)
        return;
    bool is_new = changed_in_run(sweep, &status) || passes_a_new_link(sweep, target);
    const char *gitdir = swept_dir(sweep, target);
    inspect_named(sweep, gitdir, is_new);
    if (is_new && !gitdir) {
        (void)quarantine_take(sweep->quarantine, dir->fd, path,
                              "it points git at a repository that cannot be checked");
        return;
    }
    for (size_t i = 0; is_new && i < sweep->watch->worktree_paths.count; i++)
        inspect_absent(sweep,
                       path_join(sweep->pool, dir->path, sweep->watch->worktree_paths.items[i]));
}

void inspect_unguarded(struct sweep *sweep, const char *path)
{
    struct resolved now = {0};
    (void)resolve_path(sweep->pool, path_parent(sweep->pool, path), &now);
    if (now.links.count > 0) { /* a directory on the way has been swapped for a link */
        inspect_absent(sweep, path);
        return;
    }
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path_parent(sweep->pool, path), O_PATH | O_DIRECTORY);
    struct site dir = {fd, path_parent(sweep->pool, path), true};
    struct stat status;
    if (!is_exposed(sweep, &dir, path_name(path), &status))
        return;
    if (S_ISDIR(status.st_mode))
        inspect_hooks(sweep, &dir, path_name(path));
    else if (strings_contain(&sweep->watch->configs, path))
        inspect_config(sweep, &dir, path_name(path));
    else
        (void)quarantine_take(sweep->quarantine, fd, path,
                              "git runs or reads it, and it was changed");
}

void inspect_absent(struct sweep *sweep, const char *path)
{
    struct resolved now;
    (void)resolve_path(sweep->pool, path, &now);
    const char *found = now.links.count > 0 ? now.links.items[0].path : NULL;
    if (!found && now.path && now.exists)
        found = now.path;
    if (!found || !path_within_any(found, &sweep->watch->roots) ||
        strings_contain(&sweep->watch->roots, found))
        return;
    SCOPED_FD parent = fd_open_beneath(AT_FDCWD, path_parent(sweep->pool, found), O_PATH);
    (void)quarantine_take(sweep->quarantine, parent, found,
                          "a setting or a link would have it run or read");
}
