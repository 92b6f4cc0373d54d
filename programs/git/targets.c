#include "programs/git/targets.h"

#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "programs/git/shell.h"

enum {
    MAX_NESTED_COMMANDS = 8
};

static const char *const target_keys[TARGET_KIND_COUNT] = {
    [TARGET_PROGRAM] = "astbox.program",     [TARGET_SCRIPT] = "astbox.script",
    [TARGET_ARGUMENT] = "astbox.argument",   [TARGET_HOOKS] = "core.hookspath",
    [TARGET_DIRECTORY] = "astbox.directory",
};

/* What the next word of a command is, unless it is an option. */
enum position {
    AT_PROGRAM,
    AT_SHELL_SCRIPT,
    AT_SHELL_COMMAND, /* after sh -c */
    AT_SCRIPT,
    AT_ARGUMENT,
};

struct search {
    struct pool *pool;
    bool is_alias; /* an alias names data too, so only an argument with a slash counts */
    git_targets targets;
};

static void add(struct search *search, enum git_target_kind kind, const char *path)
{
    if (*path && (kind != TARGET_ARGUMENT || !search->is_alias || strchr(path, '/')))
        list_add(search->pool, search->targets, (struct git_target){kind, path});
}

/* A path may follow the name of an option or a variable, or stand among other words in quotes. */
static void add_argument(struct search *search, const char *word)
{
    add(search, TARGET_ARGUMENT, word);
    if (!strpbrk(word, " \t=") || git_setting_is_secret(&(struct git_setting){"", word}))
        return;
    strings parts = text_split(search->pool, word, " \t=");
    list_each(part, parts) {
        if (strchr(*part, '/'))
            add(search, TARGET_ARGUMENT, *part);
    }
}

static enum position position_after_program(const char *program)
{
    const char *name = strchr(program, '/') ? path_name(program) : program;
    if (text_matches(name, policy_git_command_prefixes))
        return AT_PROGRAM;
    if (text_matches(name, policy_git_shells))
        return AT_SHELL_SCRIPT;
    if (streq(name, "eval"))
        return AT_SHELL_COMMAND;
    return text_matches(name, policy_git_interpreters) ? AT_SCRIPT : AT_ARGUMENT;
}

static enum position position_after_option(enum position position, const char *option)
{
    bool is_short = option[1] != '-';
    if (position == AT_SHELL_SCRIPT && is_short && strchr(option, 'c'))
        return AT_SHELL_COMMAND;
    /* The code itself follows, or the name of a module. */
    return position == AT_SCRIPT && is_short && strpbrk(option, "ceEmp") ? AT_ARGUMENT : position;
}

static void search_command(struct search *search, const char *command, int depth);

static enum position take_word(struct search *search, enum position position, const char *word,
                               int depth)
{
    bool is_assignment = position == AT_PROGRAM && word[strcspn(word, "=/")] == '=';
    if (word[0] == '-' || is_assignment || position == AT_ARGUMENT) {
        add_argument(search, word);
        return word[0] == '-' ? position_after_option(position, word) : position;
    }
    if (position == AT_SHELL_COMMAND)
        search_command(search, word, depth + 1);
    else
        add(search, position == AT_PROGRAM ? TARGET_PROGRAM : TARGET_SCRIPT, word);
    return position == AT_PROGRAM ? position_after_program(word) : AT_ARGUMENT;
}

static void search_command(struct search *search, const char *command, int depth)
{
    if (depth > MAX_NESTED_COMMANDS)
        return;
    struct shell_line line = shell_split(search->pool, command);
    enum position position = AT_PROGRAM;
    list_each(word, line.words) {
        if (word->starts_command)
            position = AT_PROGRAM;
        if (word->redirection == '<')
            add(search, TARGET_ARGUMENT, word->text);
        else if (!word->redirection)
            position = take_word(search, position, word->text, depth);
    }
    list_each(inner, line.substitutions)
        search_command(search, *inner, depth + 1);
}

/* TARGET_KIND_COUNT unless the whole of the value is one path. */
static enum git_target_kind kind_of_path(const char *key)
{
    for (enum git_target_kind kind = 0; kind < TARGET_KIND_COUNT; kind++) {
        if (streq(key, target_keys[kind]))
            return kind;
    }
    if (text_matches(key, policy_git_executable_keys))
        return TARGET_PROGRAM;
    return text_matches(key, policy_git_directory_keys) ? TARGET_DIRECTORY : TARGET_KIND_COUNT;
}

bool git_setting_has_targets(const struct git_setting *setting)
{
    return setting->value && (kind_of_path(setting->key) != TARGET_KIND_COUNT ||
                              text_matches(setting->key, policy_git_program_keys));
}

static void search_value(struct search *search, const char *key, const char *value)
{
    enum git_target_kind kind = kind_of_path(key);
    if (kind != TARGET_KIND_COUNT)
        add(search, kind, value);
    if (!text_matches(key, policy_git_program_keys))
        return;
    if (value[0] == '!')
        search_command(search, value + 1, 0);
    else if (starts_with(key, "credential.") && value[0] && value[0] != '/')
        search_command(search, pool_format(search->pool, "git-credential-%s", value), 0);
    else if (!search->is_alias && !starts_with(key, "submodule."))
        search_command(search, value, 0);
}

git_targets git_setting_targets(struct pool *pool, const struct git_setting *setting)
{
    struct search search = {pool, starts_with(setting->key, "alias."), {0}};
    if (!setting->value)
        return search.targets;
    /* Before 2.52, git takes the mark for a part of the path. */
    search_value(&search, setting->key, setting->value);
    if (starts_with(setting->value, GIT_OPTIONAL_MARK))
        search_value(&search, setting->key, setting->value + strlen(GIT_OPTIONAL_MARK));
    return search.targets;
}

struct git_setting git_target_as_setting(const struct git_target *target)
{
    return (struct git_setting){target_keys[target->kind], target->path};
}
