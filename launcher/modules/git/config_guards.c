/* What git's configuration makes the host run, and the secrets in it. */
#include <fcntl.h>
#include <fnmatch.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/secret.h"
#include "common/text.h"
#include "launcher/modules/git/state.h"

enum {
    MAX_INCLUDE_DEPTH = 10, /* as in git */
    MAX_INCLUDED_FILES = 256,
};

struct reading {
    struct git *git;
    const struct git_repository *repository;
    const git_settings *repository_settings;
    git_settings settings;
    int files;
};

static const char *expand(struct git *git, const char *base, const char *path)
{
    const char *expanded = NULL;
    struct error ignored;
    (void)host_expand(git->scratch, git->host, base, path, &expanded, &ignored);
    return expanded;
}

static bool gitdir_matches(const struct reading *reading, const char *dir, const char *pattern,
                           int flags)
{
    struct pool *scratch = reading->git->scratch;
    if (starts_with(pattern, "~/"))
        pattern = path_join(scratch, reading->git->view->home, pattern + 2);
    else if (starts_with(pattern, "./"))
        pattern = path_join(scratch, dir, pattern + 2);
    pattern = pool_format(scratch, "%s%s%s", pattern[0] == '/' ? "" : "*/", pattern,
                          ends_with(pattern, "/") ? "*" : "");
    return fnmatch(pattern, reading->repository->gitdir, flags) == 0;
}

/* Only the user's name and habits depend on this. Every include is guarded, whatever it says. */
static bool condition_holds(const struct reading *reading, const char *dir, const char *key)
{
    static const char remote[] = "hasconfig:remote.*.url:";
    if (streq(key, "include.path"))
        return true;
    key += strlen("includeif.");
    const char *condition = pool_copy_n(reading->git->scratch, key, strlen(key) - strlen(".path"));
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

/* Returns what the file is to say inside, or NULL if it shows a secret there. */
static const char *mask_secrets(struct git *git, const struct resolved *file, const char *text,
                                const git_settings *settings)
{
    bool secret = false;
    strings words = text_split(git->scratch, text, " \t\r\n=\"'#;"); /* comments too */
    list_each(word, words)
        secret |= secret_in_value(*word);
    SCOPED(buf_free) struct buf redacted = {0};
    list_each(setting, *settings) {
        struct git_setting copy = *setting;
        secret |= git_setting_is_secret(setting);
        if (git_setting_redact(git->scratch, &copy))
            git_config_write(&redacted, &copy);
    }
    if (!secret || !view_bind_at(git->view, file->path))
        return text;
    view_add_probe_path(git->context, PROBE_PATH_WORKSPACE_SECRET, file);
    if (!secrets_search(git->context)->masks_secrets)
        return NULL;
    const char *shown = pool_copy(git->pool, buf_text(&redacted));
    view_add_mask(git->context, file, MASK_GIT_CONFIG, shown);
    return shown;
}

/* If the host replaces the file during the run, its guard goes with it. The sweep then needs to
 * know what the file said before. */
static void remember_settings(struct git *git, const char *path, const git_settings *settings)
{
    struct prerun_state *watch = &git->view->prerun;
    if (!view_is_writable(git->view, path))
        return;
    list_add(git->pool, watch->configs, path);
    list_each(setting, *settings) {
        const char *note =
            git_setting_is_inert(setting) ? NULL : git_setting_note(git->pool, path, setting);
        if (note)
            list_add(git->pool, watch->settings, note);
    }
}

static bool is_include(const struct git_setting *setting)
{
    return setting->value && (streq(setting->key, "include.path") ||
                              fnmatch("includeif.*.path", setting->key, 0) == 0);
}

static void read_file(struct reading *reading, const char *path, int depth, bool applies)
{
    struct git *git = reading->git;
    if (!path || depth > MAX_INCLUDE_DEPTH || reading->files++ > MAX_INCLUDED_FILES)
        return;
    view_add_guard(git->context, path, "git configuration");
    struct resolved file;
    if (!resolve_existing(git->pool, path, &file) || !S_ISREG(file.status.st_mode))
        return;

    if (depth > 0 && !reading->repository_settings && !strings_contain(&git->includes, file.path)) {
        list_add(git->pool, git->includes, file.path);
        secrets_add_git_config(git->context, file.path);
    }
    SCOPED(buf_free) struct buf text = {0};
    git_settings settings = {0};
    bool is_whole = file_read(AT_FDCWD, file.path, GIT_CONFIG_MAX_BYTES, &text) >= 0 &&
                    git_config_parse(git->scratch, buf_text(&text), text.length, &settings);
    if (!is_whole)
        context_warn(git->context,
                     "%s cannot be read to its end, so what it names may be unguarded", file.path);
    const char *shown = mask_secrets(git, &file, buf_text(&text), &settings);
    if (is_whole && shown)
        offer_git_copy(git, &file, shown);
    remember_settings(git, file.path, &settings);

    const char *dir = path_parent(git->scratch, path);
    list_each(setting, settings) {
        if (is_include(setting))
            read_file(reading, expand(git, dir, setting->value), depth + 1,
                      applies && condition_holds(reading, dir, setting->key));
        else if (applies || streq(setting->key, "core.hookspath") ||
                 text_matches(setting->key, policy_git_program_keys))
            list_add(git->scratch, reading->settings, *setting);
    }
}

git_settings guard_git_config(struct git *git, const char *path,
                              const struct git_repository *repository,
                              const git_settings *repository_settings)
{
    struct reading reading = {git, repository, repository_settings, {0}, 0};
    read_file(&reading, path, 0, true);
    return reading.settings;
}

void guard_git_hooks(struct git *git, const char *dir)
{
    view_add_guard(git->context, dir, "git hooks");
    SCOPED_DIR listing = checked_opendir(dir);
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        /* A hook is often a link to a script in the checkout. */
        if (!ends_with(entry->d_name, ".sample"))
            view_add_guard(git->context, path_join(git->scratch, dir, entry->d_name), "a git hook");
    }
}

static void note_worktree_path(struct git *git, const char *path)
{
    if (!strchr("/~", path[0]))
        strings_add_once(git->pool, &git->view->prerun.worktree_paths, pool_copy(git->pool, path));
}

static void guard_hooks_path(struct git *git, const char *value, const char *worktree)
{
    const char *dir = expand(git, worktree, value);
    note_worktree_path(git, value);
    if (!dir)
        return;
    guard_git_hooks(git, dir);
    /* Husky points git at a directory of stubs, which run the scripts in the directory above. */
    if (ends_with(dir, "/.husky/_"))
        guard_git_hooks(git, path_parent(git->scratch, dir));
}

/* A command line cannot be understood in general. A path in first place counts, and so does any
 * other word that is a file's name; but an alias names data too, so there it must be a path. */
static void guard_command(struct git *git, const struct git_setting *setting, const char *worktree)
{
    bool is_alias = starts_with(setting->key, "alias.");
    if (is_alias && setting->value[0] != '!')
        return;
    strings words = text_split(git->scratch, setting->value, " \t!;&|'\"");
    list_each(word, words) {
        const char *path = expand(git, worktree, *word);
        bool is_path = strchr(*word, '/');
        struct stat status;
        if (!path || (is_alias && !is_path) ||
            (checked_stat(path, &status) == 0 ? !S_ISREG(status.st_mode)
                                              : !is_path || word != words.items))
            continue;
        view_add_guard(git->context, path, "a program that git runs");
        note_worktree_path(git, *word);
    }
}

void guard_git_programs(struct git *git, const git_settings *settings, const char *worktree)
{
    list_each(setting, *settings) {
        if (setting->value && *setting->value && streq(setting->key, "core.hookspath"))
            guard_hooks_path(git, setting->value, worktree);
        else if (setting->value && text_matches(setting->key, policy_git_program_keys))
            guard_command(git, setting, worktree);
    }
}
