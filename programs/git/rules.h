/* What is dangerous in a git directory. The guards before a run, the write broker and the review
 * of staged changes all go by these rules. Names match in any case, as some filesystems ignore it.
 */
#pragma once

#include <sys/stat.h>

#include "programs/git/config.h"

enum git_role {
    ROLE_CONFIG,
    ROLE_HOOKS,
    ROLE_COMMONDIR, /* git takes hooks and configuration from where it points */
    ROLE_BACKLINK,  /* names a linked worktree, which is then trusted with the repository */
    ROLE_SEQUENCE,  /* a directory with an unfinished rebase or cherry-pick */
};

/* A file in a ROLE_SEQUENCE directory. */
struct git_sequence_file {
    const char *name;
    bool (*is_dangerous)(const char *line);
};

/* An entry of a git directory that decides what git runs. */
struct git_rule {
    const char *name;
    enum git_role role;
    const char *danger; /* why one that a workload made cannot stay; NULL if it can */
    struct git_sequence_file files[2];
};

extern const struct git_rule git_rules[]; /* the last has no name */
#define git_rules_each(rule) for (const struct git_rule *rule = git_rules; (rule)->name; (rule)++)

/* The rule for the entry NAME, or NULL. */
const struct git_rule *git_rule_for(const char *name);

#define DANGER_CONFIG "it is a git configuration that cannot be checked"
#define DANGER_HOOK "git would run it as a hook"
#define DANGER_DOT_GIT "it points git at a repository that cannot be checked"
/* A reflog that is a link to ~/.profile gets a line there, with a branch's name in it. */
#define DANGER_LINK "it is a link among git's own files, and git would write through it"

bool git_is_dot_git(const char *name);
/* Some tools leave an empty .git file, to keep git out of a cache. */
bool git_dot_git_is_harmless(const struct stat *status);

/* Whether git would run the entry NAME of a hooks directory. The second also counts a file that a
 * hook may read. */
bool git_is_hook(const char *name);
bool git_may_serve_hook(const char *name);

/* Why TEXT, a configuration, cannot stay; or NULL. IS_ACCEPTED, which may be NULL, can allow a
 * setting that is not inert. The settings that can stay are written to KEPT, unless it is NULL. */
const char *git_config_danger(struct pool *pool, const struct buf *text,
                              bool (*is_accepted)(void *data, const struct git_setting *setting),
                              void *data, struct buf *kept);

/* Whether DIR is a git directory, if HAS says which entries it has. */
bool git_looks_like_gitdir(const char *dir,
                           bool (*has)(const void *data, const char *dir, const char *name),
                           const void *data);
/* Whether DIR is where git keeps a submodule or a linked worktree, and so needs no HEAD. */
bool git_is_inner_gitdir(const char *dir);
