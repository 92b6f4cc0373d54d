/* The user's own settings, as git in the sandbox gets them. */
#include <fnmatch.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/secret_text.h"
#include "common/text.h"
#include "programs/git/prerun.h"
#include "programs/git/rules.h"
#include "programs/git/shell.h"

#define HOOKS_KEY "core.hookspath"
#define FILTER_LEFT_OUT                                                                           \
    "echo 'astbox: this filter stays outside the sandbox, as its arguments could hold a secret; " \
    "move them into a script on your PATH' >&2; false"

enum {
    MAX_HOOKS = 256
};

static bool is_filter_command(const struct git_setting *setting)
{
    return setting->value && starts_with(setting->key, "filter.") &&
           text_matches(setting->key, policy_git_program_keys);
}

static bool names_certificates(const struct git_setting *setting)
{
    return setting->value && text_matches(setting->key, policy_git_certificate_keys) &&
           !strpbrk(setting->key, "@?") && !secret_could_be_token(setting->key);
}

/* As in url.https://mirror.example.com/.insteadOf. A user's name there may be a token. */
static bool is_mirror(const struct git_setting *setting)
{
    return setting->value && fnmatch("url.http*://*.insteadof", setting->key, 0) == 0 &&
           !strpbrk(setting->key, "@?") && !secret_could_be_token(setting->key);
}

static bool has_plain_arguments(struct pool *pool, const char *command)
{
    struct shell_line line = shell_split(pool, command);
    for (size_t i = 1; i < line.words.count; i++) {
        const char *word = line.words.items[i].text;
        bool is_module = i == 2 && streq(line.words.items[1].text, "-m") &&
                         text_matches(path_name(line.words.items[0].text), policy_git_interpreters);
        if (!is_module && !text_matches(word, policy_git_filter_arguments))
            return false;
    }
    return !strpbrk(command, "=#`(");
}

static bool is_about_tools(const struct git_setting *setting)
{
    return (streq(setting->key, HOOKS_KEY) || is_filter_command(setting) ||
            fnmatch("filter.*.required", setting->key, 0) == 0 || is_mirror(setting) ||
            names_certificates(setting)) &&
           !git_setting_is_secret(setting);
}

void personal_keep(struct pool *pool, const struct git_setting *setting, struct buf *kept)
{
    if (!is_filter_command(setting) ||
        (has_plain_arguments(pool, setting->value) && !git_setting_is_secret(setting))) {
        if (is_about_tools(setting))
            git_config_write(kept, setting);
        return;
    }
    /* Git then says which file it was for, and stops if the filter is required. */
    const char *dot = strrchr(setting->key, '.');
    static const char *const steps[] = {"clean", "smudge"};
    array_each(step, steps) {
        const char *key =
            pool_format(pool, "%.*s.%s", (int)(dot - setting->key), setting->key, *step);
        if (streq(dot, ".process") || streq(key, setting->key))
            git_config_write(kept, &(struct git_setting){key, FILTER_LEFT_OUT});
    }
}

/* Its logins are of shapes that the search for secrets does not know. */
static bool holds_user_config(struct prerun_scan *scan, const char *dir)
{
    list_each(path, scan->user_configs) {
        struct resolved file;
        if (resolve_existing(scan->pool, *path, &file) && path_within(file.path, dir))
            return true;
    }
    return false;
}

static void ask_to_show(struct prerun_scan *scan, const char *path)
{
    struct resolved place;
    if (resolve_existing(scan->pool, path, &place) && !holds_user_config(scan, place.path) &&
        outbox_ask(&scan->outbox, scan->pool, (struct git_record){RECORD_USER_HOOKS, .text = path},
                   NULL)
            .number)
        list_add(scan->pool, scan->shown_hooks, place.path);
}

/* A manager of dotfiles makes each hook a link of its own. A sample is not held, so a run in the
 * dotfiles could have made that link. */
static void announce_hooks(struct prerun_scan *scan, const char *dir)
{
    ask_to_show(scan, dir);
    SCOPED_DIR listing = checked_opendir(dir);
    int seen = 0;
    for (const struct dirent *entry = NULL;
         listing && seen++ < MAX_HOOKS && (entry = dir_next(listing));) {
        if (entry->d_type == DT_LNK && git_may_serve_hook(entry->d_name))
            ask_to_show(scan, path_join(scan->pool, dir, entry->d_name));
    }
}

void personal_announce(struct prerun_scan *scan, const struct git_setting *setting)
{
    bool is_hooks = setting->value && streq(setting->key, HOOKS_KEY);
    if (!scan->request.announces_paths || !(is_hooks || names_certificates(setting)))
        return;
    strings paths = prerun_expand(scan, NULL, setting->value);
    list_each(path, paths) {
        if (is_hooks)
            announce_hooks(scan, *path);
        else
            outbox_add(&scan->outbox, (struct git_record){RECORD_USER_CERTIFICATES, .text = *path});
    }
}

/* With the path spelled out, as the sandbox's home may be elsewhere. */
static void write_hooks_path(struct prerun_scan *scan, const char *value, struct buf *out)
{
    strings paths = prerun_expand(scan, NULL, value);
    struct resolved dir;
    if (paths.count == 1)
        value = paths.items[0];
    git_config_write(out, &(struct git_setting){HOOKS_KEY, value});
    if (*value == '/' && resolve_existing(scan->pool, value, &dir) && S_ISDIR(dir.status.st_mode) &&
        !prerun_bind_at(scan, dir.path) && !strings_contain(&scan->shown_hooks, dir.path))
        outbox_add(&scan->outbox,
                   (struct git_record){RECORD_NOTICE,
                                       .text = pool_format(scan->pool,
                                                           "your git hooks in %s are not shown, so "
                                                           "they will not run; --read shows them",
                                                           value)});
}

void personal_write(struct prerun_scan *scan, const struct git_setting *setting, bool is_users,
                    struct buf *out)
{
    bool carries = is_users && scan->request.carries_tools && is_about_tools(setting);
    if (carries && names_certificates(setting))
        list_add(scan->pool, scan->certificates, *setting);
    else if (carries && setting->value && streq(setting->key, HOOKS_KEY))
        write_hooks_path(scan, setting->value, out);
    else if (carries || git_setting_is_personal(setting))
        git_config_write(out, setting);
}

void personal_write_for_branch(struct prerun_scan *scan, const char *key,
                               const struct buf *settings, struct buf *out)
{
    if (settings->length == 0 || scan->branch_files == GIT_MAX_BRANCH_FILES)
        return;
    uint32_t number = scan->branch_files++;
    outbox_add(&scan->outbox,
               (struct git_record){RECORD_BRANCH_FILE, number, .content = settings->data});
    git_config_write(
        out, &(struct git_setting){key, pool_format(scan->pool, "~/" GIT_BRANCH_FILE, number)});
}

void personal_write_certificates(struct prerun_scan *scan, struct buf *out)
{
    list_each(setting, scan->certificates) {
        strings paths = prerun_expand(scan, NULL, setting->value);
        list_each(path, paths) {
            struct git_record request = {RECORD_PLACE_CERTIFICATES, .text = *path};
            const char *inside = outbox_ask(&scan->outbox, scan->pool, request, NULL).text;
            if (inside)
                git_config_write(out, &(struct git_setting){setting->key, inside});
        }
    }
}
