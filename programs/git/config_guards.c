/* What git's configuration makes the host run, and the secrets in it. */
#include <fnmatch.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/secret.h"
#include "common/text.h"
#include "programs/git/prerun.h"
#include "programs/git/rules.h"

enum {
    MAX_INCLUDED_FILES = 256,
};

struct reading {
    struct prerun_scan *scan;
    const struct git_repository *repository;
    const git_settings *repository_settings;
    git_settings settings;
    int files;
};

void guard_path(struct prerun_scan *scan, const char *path, enum git_guard why)
{
    outbox_add(&scan->outbox, (struct git_record){RECORD_GUARD, why, .text = path});
}

static bool gitdir_matches(const struct reading *reading, const char *dir, const char *pattern,
                           int flags)
{
    struct pool *pool = reading->scan->pool;
    if (starts_with(pattern, "~/"))
        pattern = path_join(pool, reading->scan->request.sandbox_home, pattern + 2);
    else if (starts_with(pattern, "./"))
        pattern = path_join(pool, dir, pattern + 2);
    pattern = pool_format(pool, "%s%s%s", pattern[0] == '/' ? "" : "*/", pattern,
                          ends_with(pattern, "/") ? "*" : "");
    return fnmatch(pattern, reading->repository->gitdir, flags) == 0;
}

/* This only decides which personal settings are copied. An include is guarded either way. */
static bool condition_holds(const struct reading *reading, const char *dir, const char *key)
{
    static const char remote[] = "hasconfig:remote.*.url:";
    if (streq(key, "include.path"))
        return true;
    key += strlen("includeif.");
    const char *condition = pool_copy_n(reading->scan->pool, key, strlen(key) - strlen(".path"));
    if (!reading->repository)
        return false;
    if (starts_with(condition, "gitdir:") || starts_with(condition, "gitdir/i:"))
        return gitdir_matches(reading, dir, strchr(condition, ':') + 1,
                              starts_with(condition, "gitdir/i:") ? FNM_CASEFOLD : 0);
    if (!starts_with(condition, remote) || !reading->repository_settings)
        return false;
    list_each(setting, *reading->repository_settings) {
        if (fnmatch("remote.*.url", setting->key, 0) == 0 && setting->value &&
            fnmatch(condition + strlen(remote), setting->value, 0) == 0)
            return true;
    }
    return false;
}

/* For a file that the sandbox is shown. */
static void report_config(struct prerun_scan *scan, const struct resolved *file, const char *text,
                          const git_settings *settings)
{
    const char *redacted = git_config_redact(scan->pool, text, settings);
    if (redacted)
        outbox_add(&scan->outbox, (struct git_record){RECORD_SECRET_CONFIG, .path = file->path,
                                                      .content = redacted});
}

/* Where a file's settings stand. */
struct standing {
    int depth;
    bool applies;
    struct buf *personal; /* for those that carry over into the sandbox; NULL if none does */
};

static void read_file(struct reading *reading, const char *path, struct standing standing);

/* The branch can change during the run, so git in the sandbox is left to judge that condition. */
static void take_include(struct reading *reading, const struct git_setting *setting,
                         const char *dir, struct standing outer)
{
    SCOPED(buf_free) struct buf on_branch = {0};
    bool holds = condition_holds(reading, dir, setting->key);
    struct standing inner = {outer.depth + 1, outer.applies && holds,
                             holds ? outer.personal : NULL};
    if (outer.personal && starts_with(setting->key, "includeif.onbranch:"))
        inner.personal = &on_branch;
    strings paths = prerun_expand(reading->scan, dir, setting->value);
    list_each(path, paths)
        read_file(reading, *path, inner);
    personal_write_for_branch(reading->scan, setting->key, &on_branch, outer.personal);
}

/* DIR holds the file that has SETTINGS. */
static void take_settings(struct reading *reading, const git_settings *settings, const char *dir,
                          struct standing standing)
{
    list_each(setting, *settings) {
        if (git_setting_is_include(setting)) {
            take_include(reading, setting, dir, standing);
            continue;
        }
        if (standing.applies || git_setting_has_targets(setting))
            list_add(reading->scan->pool, reading->settings, *setting);
        if (reading->repository_settings)
            prerun_guard_user_lists(reading->scan, setting);
        if (standing.personal)
            personal_write(reading->scan, setting, reading->repository_settings, standing.personal);
    }
}

static void read_file(struct reading *reading, const char *path, struct standing standing)
{
    struct prerun_scan *scan = reading->scan;
    if (standing.depth > GIT_MAX_INCLUDE_DEPTH || reading->files++ > MAX_INCLUDED_FILES)
        return;
    guard_path(scan, path, GUARD_CONFIG);
    struct resolved file;
    if (!resolve_existing(scan->pool, path, &file) || !S_ISREG(file.status.st_mode))
        return;

    if (standing.depth > 0 && !reading->repository_settings)
        outbox_add(&scan->outbox, (struct git_record){RECORD_INCLUDE, .path = file.path});
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    bool is_whole = prerun_read_config(scan, file.path, &text) == 0 &&
                    git_config_parse(scan->pool, buf_text(&text), text.length, &settings);
    if (!is_whole)
        outbox_warn(&scan->outbox,
                    "%s cannot be read to its end, so what it names may be unguarded", file.path);
    if (prerun_bind_at(scan, file.path))
        report_config(scan, &file, buf_text(&text), &settings);
    take_settings(reading, &settings, path_parent(scan->pool, path), standing);
}

git_settings guard_config(struct prerun_scan *scan, const char *path,
                          const struct git_repository *repository,
                          const git_settings *repository_settings)
{
    struct reading reading = {scan, repository, repository_settings, {0}, 0};
    struct standing standing = {.applies = true};
    if (repository_settings)
        standing.personal = &scan->user_personal;
    else if (repository && repository == scan->own)
        standing.personal = &scan->own_personal;
    read_file(&reading, path, standing);
    return reading.settings;
}

git_settings guard_environment(struct prerun_scan *scan, const struct git_repository *repository)
{
    struct reading reading = {scan, repository, &scan->own_settings, {0}, 0};
    take_settings(&reading, &scan->environment, scan->request.workspace,
                  (struct standing){0, true, &scan->user_personal});
    return reading.settings;
}

void guard_hooks(struct prerun_scan *scan, const char *dir)
{
    guard_path(scan, dir, GUARD_HOOKS);
    SCOPED_DIR listing = checked_opendir(dir);
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        /* A hook is often a link to a script in the checkout. */
        if (git_may_serve_hook(entry->d_name))
            guard_path(scan, path_join(scan->pool, dir, entry->d_name), GUARD_HOOK);
    }
}

/* Returns whether there is anything to guard at PATH, which a target of that KIND names. */
static bool guard_place(struct prerun_scan *scan, enum git_target_kind kind, const char *path)
{
    struct stat status;
    if (kind == TARGET_HOOKS) {
        guard_hooks(scan, path);
        /* Husky points git at a directory of stubs, which run the scripts in the one above. */
        if (ends_with(path, "/.husky/_"))
            guard_hooks(scan, path_parent(scan->pool, path));
        return true;
    }
    if (kind == TARGET_DIRECTORY) {
        guard_hooks(scan, path);
        guard_hooks(scan, path_join(scan->pool, path, "hooks"));
        return true;
    }
    if (checked_stat(path, &status) == 0 ? !S_ISREG(status.st_mode) : kind == TARGET_ARGUMENT)
        return false;
    guard_path(scan, path, GUARD_PROGRAM);
    return true;
}

/* A guard covers all beneath it, so `node app` must not make one of a directory of sources. */
static bool counts_in_any_checkout(struct prerun_scan *scan, struct git_target target)
{
    struct stat status;
    if (target.kind != TARGET_PROGRAM && target.kind != TARGET_SCRIPT)
        return target.kind != TARGET_ARGUMENT;
    return checked_stat(path_join(scan->pool, scan->request.workspace, target.path), &status) < 0 ||
           !S_ISDIR(status.st_mode);
}

/* BASE is where git runs it, or NULL for any checkout. */
static void guard_target(struct prerun_scan *scan, struct git_target target, const char *base)
{
    strings paths = prerun_expand(scan, base, target.path);
    bool counts = !base && counts_in_any_checkout(scan, target);
    list_each(path, paths)
        counts |= guard_place(scan, target.kind, *path);
    const char *relative = path_tidy(scan->pool, target.path);
    if (counts && !strchr("/~%", relative[0]) && !streq(relative, "."))
        outbox_add(&scan->outbox, (struct git_record){RECORD_WORKTREE_PATH, .text = relative});
}

/* Such a program need not shadow another: the only one may be in the project's environment. */
static void guard_on_search_path(struct prerun_scan *scan, const char *name, const char *base)
{
    list_each(dir, scan->writable_search_path)
        guard_target(scan, (struct git_target){TARGET_PROGRAM, path_join(scan->pool, *dir, name)},
                     base);
}

void guard_programs(struct prerun_scan *scan, const git_settings *settings,
                    const struct git_repository *repository)
{
    const char *base = !repository            ? NULL
                       : repository->worktree ? repository->worktree
                                              : repository->gitdir;
    list_each(setting, *settings) {
        git_targets targets = git_setting_targets(scan->pool, setting);
        list_each(target, targets) {
            if (target->kind == TARGET_PROGRAM && !strchr(target->path, '/'))
                guard_on_search_path(scan, target->path, base);
            else
                guard_target(scan, *target, base);
            /* The hooks of a push run in the git directory. */
            if (target->kind == TARGET_HOOKS && repository && repository->worktree &&
                !strchr("/~%", target->path[0]))
                guard_target(scan, *target, repository->gitdir);
        }
    }
}
