/* What the caller's environment tells the host's git: programs to run, settings, and where git
 * itself is installed. */
#include <stdlib.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "programs/git/prerun.h"
#include "programs/git/shell.h"

/* As in a file, the section and the name are in lower case. */
static void add_setting(struct pool *pool, git_settings *settings, char *key, const char *value)
{
    const char *first_dot = strchr(key, '.');
    const char *last_dot = strrchr(key, '.');
    if (!first_dot || !value)
        return;
    for (char *next = key; *next; next++) {
        if ((next < first_dot || next > last_dot) && *next >= 'A' && *next <= 'Z')
            *next |= 0x20;
    }
    list_add(pool, *settings, (struct git_setting){key, value});
}

/* Those of `git -c`, which git hands to its children, and those that are numbered. */
static void add_given_settings(struct pool *pool, const char *const *variables,
                               git_settings *settings)
{
    const char *parameters = environment_get(variables, "GIT_CONFIG_PARAMETERS");
    struct shell_line line = shell_split(pool, parameters ? parameters : "");
    list_each(word, line.words) {
        size_t length = strcspn(word->text, "=");
        add_setting(pool, settings, pool_copy_n(pool, word->text, length),
                    word->text[length] ? word->text + length + 1 : NULL);
    }
    const char *count = environment_get(variables, "GIT_CONFIG_COUNT");
    for (long i = 0; count && i < strtol(count, NULL, 10); i++) {
        const char *key = environment_get(variables, pool_format(pool, "GIT_CONFIG_KEY_%ld", i));
        if (!key)
            return;
        add_setting(pool, settings, pool_copy(pool, key),
                    environment_get(variables, pool_format(pool, "GIT_CONFIG_VALUE_%ld", i)));
    }
}

git_settings prerun_environment_settings(struct pool *pool, const char *const *variables)
{
    git_settings settings = {0};
    policy_each(line, policy_git_variables) {
        strings pair = text_split(pool, *line, " \t");
        add_setting(pool, &settings, pool_copy(pool, pair.items[1]),
                    environment_get(variables, pair.items[0]));
    }
    add_given_settings(pool, variables, &settings);
    return settings;
}

static bool may_be_written(struct prerun_scan *scan, const char *dir)
{
    struct resolved place;
    if (*dir != '/')
        return true;
    const struct git_bind *bind =
        resolve_path(scan->pool, dir, &place) == 0 ? prerun_bind_at(scan, place.path) : NULL;
    return bind && bind->is_writable;
}

void prerun_find_installations(struct prerun_scan *scan)
{
    struct pool *pool = scan->pool;
    list_add(pool, scan->prefixes, "/usr");
    list_each(dir, scan->request.search_path) {
        if (may_be_written(scan, *dir))
            strings_add_once(pool, &scan->writable_search_path, *dir);
        struct resolved program;
        struct stat status;
        const char *path = path_join(pool, *dir, "git");
        if (**dir == '/' && stat(path, &status) == 0 && resolve_existing(pool, path, &program) &&
            ends_with(program.path, "/bin/git"))
            strings_add_once(pool, &scan->prefixes,
                             path_parent(pool, path_parent(pool, program.path)));
    }
    list_each(prefix, scan->prefixes) {
        if (!streq(*prefix, "/usr"))
            strings_add_once(pool, &scan->user_configs, path_join(pool, *prefix, "etc/gitconfig"));
    }
    list_each(path, scan->request.user_configs)
        list_add(pool, scan->user_configs, *path);
}
