#include "programs/git/rules.h"

#include <strings.h>

#define DANGER_SEQUENCE "git would run a program from it on --continue"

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

const struct git_rule git_rules[] = {
    {"commondir", ROLE_COMMONDIR, .danger = "it points git at other hooks and configuration"},
    {"gitdir", ROLE_BACKLINK, .danger = NULL},
    {"config", ROLE_CONFIG, .danger = DANGER_CONFIG},
    {"config.worktree", ROLE_CONFIG, .danger = DANGER_CONFIG},
    {"hooks", ROLE_HOOKS, .danger = DANGER_HOOK},
    {"rebase-merge",
     ROLE_SEQUENCE,
     DANGER_SEQUENCE,
     {{"git-rebase-todo", lists_a_command}, {"strategy", names_a_path}}},
    {"sequencer",
     ROLE_SEQUENCE,
     DANGER_SEQUENCE,
     {{"todo", lists_a_command}, {"opts", names_a_path}}},
    {0},
};

const struct git_rule *git_rule_for(const char *name)
{
    git_rules_each(rule)
    {
        if (strcasecmp(name, rule->name) == 0)
            return rule;
    }
    return NULL;
}

bool git_is_dot_git(const char *name)
{
    return name[0] == '.' && strcasecmp(name, ".git") == 0;
}

bool git_dot_git_is_harmless(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size == 0;
}

/* No hook has a dot in its name, and git's own samples do. */
bool git_is_hook(const char *name)
{
    return !strchr(name, '.');
}

/* Jujutsu makes a repository with a docs.url beside the samples. */
bool git_may_serve_hook(const char *name)
{
    return !ends_with(name, ".sample") && !streq(name, "docs.url");
}

const char *git_config_danger(struct pool *pool, const struct buf *text,
                              bool (*is_accepted)(void *data, const struct git_setting *setting),
                              void *data, struct buf *kept)
{
    git_settings settings = {0};
    const char *danger =
        git_config_parse(pool, buf_text(text), text->length, &settings) ? NULL : DANGER_CONFIG;
    list_each(setting, settings) {
        bool can_stay =
            git_setting_is_inert(setting) || (is_accepted && is_accepted(data, setting));
        if (can_stay && kept)
            git_config_write(kept, setting);
        if (!can_stay && !danger)
            danger =
                pool_format(pool, "its setting %.80s could make git run a program", setting->key);
    }
    return danger;
}

bool git_is_inner_gitdir(const char *dir)
{
    bool is_inner = strcasestr(dir, ".git/modules/") || strcasestr(dir, ".git/worktrees/");
    bool holds_refs = strstr(dir, "/refs/") || ends_with(dir, "/refs");
    return is_inner && !holds_refs;
}

bool git_looks_like_gitdir(const char *dir,
                           bool (*has)(const void *data, const char *dir, const char *name),
                           const void *data)
{
    if (git_is_inner_gitdir(dir) && (has(data, dir, "config") || has(data, dir, "commondir")))
        return true;
    return has(data, dir, "HEAD") && (has(data, dir, "objects") || has(data, dir, "commondir"));
}
