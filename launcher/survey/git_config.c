/* What git's configuration makes the host run, and the secrets in it. */
#include <fcntl.h>
#include <fnmatch.h>

#include "common/fd.h"
#include "common/look.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/secret.h"
#include "common/text.h"
#include "launcher/survey/surveyor.h"

enum {
    MAX_INCLUDE_DEPTH = 10, /* as in git */
    MAX_INCLUDED_FILES = 256,
};

struct reading {
    struct surveyor *surveyor;
    const struct git_repository *repository;
    const git_settings *repository_settings;
    git_settings settings;
    int files;
};

static const char *expand(struct surveyor *surveyor, const char *base, const char *path)
{
    const char *expanded = NULL;
    struct error ignored;
    (void)host_expand(surveyor->scratch, surveyor->host, base, path, &expanded, &ignored);
    return expanded;
}

static bool gitdir_matches(const struct reading *reading, const char *folder, const char *pattern,
                           int flags)
{
    struct pool *scratch = reading->surveyor->scratch;
    if (starts_with(pattern, "~/"))
        pattern = path_join(scratch, reading->surveyor->survey->home, pattern + 2);
    else if (starts_with(pattern, "./"))
        pattern = path_join(scratch, folder, pattern + 2);
    pattern = pool_format(scratch, "%s%s%s", pattern[0] == '/' ? "" : "*/", pattern,
                          ends_with(pattern, "/") ? "*" : "");
    return fnmatch(pattern, reading->repository->gitdir, flags) == 0;
}

/* Only the user's name and habits depend on this. Every include is guarded, whatever it says. */
static bool condition_holds(const struct reading *reading, const char *folder, const char *key)
{
    static const char remote[] = "hasconfig:remote.*.url:";
    if (streq(key, "include.path"))
        return true;
    key += strlen("includeif.");
    const char *condition =
        pool_copy_n(reading->surveyor->scratch, key, strlen(key) - strlen(".path"));
    if (!reading->repository)
        return false;
    if (starts_with(condition, "gitdir:") || starts_with(condition, "gitdir/i:"))
        return gitdir_matches(reading, folder, strchr(condition, ':') + 1,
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

/* Returns what the file is to say inside, or NULL if it shows a secret there. */
static const char *cover_secrets(struct surveyor *surveyor, const struct resolved *file,
                                 const char *text, const git_settings *settings)
{
    bool secret = false;
    strings words = text_split(surveyor->scratch, text, " \t\r\n=\"'#;"); /* comments too */
    list_each(word, words)
        secret |= secret_in_value(*word);
    SCOPED(buf_free) struct buf redacted = {0};
    list_each(setting, *settings) {
        struct git_setting copy = *setting;
        secret |= git_setting_is_secret(setting);
        if (git_setting_redact(surveyor->scratch, &copy))
            git_config_write(&redacted, &copy);
    }
    if (!secret || !share_holding(surveyor->survey, file->path))
        return text;
    add_landmark(surveyor, LANDMARK_WORKSPACE_SECRET, file);
    if (!surveyor->scope.credentials)
        return NULL;
    const char *shown = pool_copy(surveyor->pool, buf_text(&redacted));
    add_cover(surveyor, file, COVER_GIT_CONFIG, shown);
    return shown;
}

/* If the host replaces the file during the run, its guard goes with it. The sweep then needs to
 * know what the file said before. */
static void remember_settings(struct surveyor *surveyor, const char *path,
                              const git_settings *settings)
{
    struct git_watch *watch = &surveyor->survey->watch;
    if (!is_writable_inside(surveyor->survey, path))
        return;
    list_add(surveyor->pool, watch->configs, path);
    list_each(setting, *settings) {
        const char *note =
            git_setting_is_inert(setting) ? NULL : git_watch_setting(surveyor->pool, path, setting);
        if (note)
            list_add(surveyor->pool, watch->settings, note);
    }
}

static bool is_include(const struct git_setting *setting)
{
    return setting->value && (streq(setting->key, "include.path") ||
                              fnmatch("includeif.*.path", setting->key, 0) == 0);
}

static void read_file(struct reading *reading, const char *path, int depth, bool applies)
{
    struct surveyor *surveyor = reading->surveyor;
    if (!path || depth > MAX_INCLUDE_DEPTH || reading->files++ > MAX_INCLUDED_FILES)
        return;
    add_guard(surveyor, path, "git configuration");
    struct resolved file;
    if (!resolve_existing(surveyor->pool, path, &file) || !S_ISREG(file.status.st_mode))
        return;

    if (depth > 0 && !reading->repository_settings)
        strings_add_once(surveyor->pool, &surveyor->survey->scan.git_configs, file.path);
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    bool is_whole = file_read(AT_FDCWD, file.path, GIT_CONFIG_MAX_BYTES, &text) >= 0 &&
                    git_config_parse(surveyor->scratch, buf_text(&text), text.length, &settings);
    if (!is_whole)
        add_warning(surveyor, "%s cannot be read to its end, so what it names may be unguarded",
                    file.path);
    const char *shown = cover_secrets(surveyor, &file, buf_text(&text), &settings);
    if (is_whole && shown)
        offer_git_copy(surveyor, &file, shown);
    remember_settings(surveyor, file.path, &settings);

    const char *folder = path_parent(surveyor->scratch, path);
    list_each(setting, settings) {
        if (is_include(setting))
            read_file(reading, expand(surveyor, folder, setting->value), depth + 1,
                      applies && condition_holds(reading, folder, setting->key));
        else if (applies || streq(setting->key, "core.hookspath") ||
                 text_matches(setting->key, policy_git_program_keys))
            list_add(surveyor->scratch, reading->settings, *setting);
    }
}

git_settings survey_git_config(struct surveyor *surveyor, const char *path,
                               const struct git_repository *repository,
                               const git_settings *repository_settings)
{
    struct reading reading = {surveyor, repository, repository_settings, {0}, 0};
    read_file(&reading, path, 0, true);
    return reading.settings;
}

void guard_git_hooks(struct surveyor *surveyor, const char *folder)
{
    add_guard(surveyor, folder, "git hooks");
    SCOPED_DIR dir = look_opendir(folder);
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        /* A hook is often a link to a script in the checkout. */
        if (!ends_with(entry->d_name, ".sample"))
            add_guard(surveyor, path_join(surveyor->scratch, folder, entry->d_name), "a git hook");
    }
}

static void note_worktree_path(struct surveyor *surveyor, const char *path)
{
    if (!strchr("/~", path[0]))
        strings_add_once(surveyor->pool, &surveyor->survey->watch.worktree_paths,
                         pool_copy(surveyor->pool, path));
}

static void guard_hooks_path(struct surveyor *surveyor, const char *value, const char *worktree)
{
    const char *folder = expand(surveyor, worktree, value);
    note_worktree_path(surveyor, value);
    if (!folder)
        return;
    guard_git_hooks(surveyor, folder);
    /* Husky points git at a folder of stubs, which run the scripts in the folder above. */
    if (ends_with(folder, "/.husky/_"))
        guard_git_hooks(surveyor, path_parent(surveyor->scratch, folder));
}

/* A command line cannot be understood in general. A path in first place counts, and so does any
 * other word that is a file's name; but an alias names data too, so there it must be a path. */
static void guard_command(struct surveyor *surveyor, const struct git_setting *setting,
                          const char *worktree)
{
    bool is_alias = starts_with(setting->key, "alias.");
    if (is_alias && setting->value[0] != '!')
        return;
    strings words = text_split(surveyor->scratch, setting->value, " \t!;&|'\"");
    list_each(word, words) {
        const char *path = expand(surveyor, worktree, *word);
        bool is_path = strchr(*word, '/');
        struct stat status;
        if (!path || (is_alias && !is_path) ||
            (look_stat(path, &status) == 0 ? !S_ISREG(status.st_mode)
                                           : !is_path || word != words.items))
            continue;
        add_guard(surveyor, path, "a program that git runs");
        note_worktree_path(surveyor, *word);
    }
}

void guard_git_programs(struct surveyor *surveyor, const git_settings *settings,
                        const char *worktree)
{
    list_each(setting, *settings) {
        if (setting->value && *setting->value && streq(setting->key, "core.hookspath"))
            guard_hooks_path(surveyor, setting->value, worktree);
        else if (setting->value && text_matches(setting->key, policy_git_program_keys))
            guard_command(surveyor, setting, worktree);
    }
}
