/* What the files of the pre-run scan share. protocol.h describes its steps. */
#pragma once

#include "common/resolve.h"
#include "programs/git/config.h"
#include "programs/git/index.h"
#include "programs/git/outbox.h"
#include "programs/git/repository.h"
#include "programs/git/targets.h"

struct checkout {
    struct git_repository repository;
    size_t hash_size;
    int index_skims;
    bool index_is_read;
    git_index index;
    strings excluded; /* ignore patterns for the masks in it */
};

struct cached_file {
    const char *path;
    const char *text;
};

struct prerun_scan {
    struct pool *pool;
    struct git_prerun_request request;
    struct outbox outbox;
    struct git_opener opener;
    LIST(struct cached_file) cache; /* the user's files, from before they went out of reach */

    strings prefixes;             /* where the host has git installed */
    strings writable_search_path; /* the directories on PATH that a workload may write */
    strings user_configs;         /* the request's, after those of the installations */
    git_settings environment;     /* what the caller's variables amount to, with no secret */

    void *gitdirs; /* a tsearch tree of those that have been guarded */
    LIST(struct checkout) checkouts;
    strings excluded_after_init; /* patterns for the masks in a workspace that is no checkout yet */
    git_settings user_settings;  /* the system's, the user's and the environment's */
    git_settings own_settings;   /* those of the workspace's repository */

    const struct git_repository *own; /* that repository, while its settings are being read */
    struct buf own_personal;          /* what carries over of them */
    struct buf user_personal;         /* and of the user's */
    uint32_t branch_files;
    strings shown_hooks;
    git_settings certificates;
};

/* environment.c */

/* The settings that VARIABLES, a NULL-terminated list of NAME=VALUE, amount to. */
git_settings prerun_environment_settings(struct pool *pool, const char *const *variables);
/* Fills in `prefixes`, `writable_search_path` and `user_configs`. */
void prerun_find_installations(struct prerun_scan *scan);

/* host_files.c */

/* The innermost bind mount that holds PATH, or NULL. */
const struct git_bind *prerun_bind_at(const struct prerun_scan *scan, const char *path);
/* The absolute paths that PATH may stand for, by a leading ~, ~USER or %(prefix), or from BASE,
 * which may be NULL. */
strings prerun_expand(struct prerun_scan *scan, const char *base, const char *path);
/* Fills the cache and `environment`. It reads nothing that a workload could have written. */
void prerun_cache_user_files(struct prerun_scan *scan);
/* A git_opener for a struct prerun_scan. It asks the supervisor. */
int prerun_open(void *data, const char *path);
/* PATH has no links. Of a file that is not shown, only the settings that matter here are read. */
int prerun_read_config(struct prerun_scan *scan, const char *path, struct buf *text);
/* Every sandbox gets a copy of the user's ignores and attributes, so none may put a link in their
 * place. Guards the file that SETTING names, if any; or, with NULL, the usual ones. */
void prerun_guard_user_lists(struct prerun_scan *scan, const struct git_setting *setting);
/* Read the user's list of files to ignore, and the user's attributes. */
void prerun_read_user_ignores(struct prerun_scan *scan, struct buf *text);
void prerun_read_user_attributes(struct prerun_scan *scan, struct buf *text);

/* personal.c */

/* For a file that is not shown: appends SETTING to KEPT if it is about the user's hooks, filters,
 * mirrors or CAs. A filter whose command could hold a secret becomes one that says so, and fails.
 */
void personal_keep(struct pool *pool, const struct git_setting *setting, struct buf *kept);
/* Tells the supervisor of any hooks or CAs that SETTING, one of the user's, names. */
void personal_announce(struct prerun_scan *scan, const struct git_setting *setting);
/* Appends SETTING to OUT, if it carries over. IS_USERS is false for a repository's. */
void personal_write(struct prerun_scan *scan, const struct git_setting *setting, bool is_users,
                    struct buf *out);
/* Appends an include of SETTINGS. KEY is the original's, which has the condition. */
void personal_write_for_branch(struct prerun_scan *scan, const char *key,
                               const struct buf *settings, struct buf *out);
/* In the last step, when the supervisor knows where the CAs will be. */
void personal_write_certificates(struct prerun_scan *scan, struct buf *out);

/* guards.c */

void guard_own_repository(struct prerun_scan *scan);
void guard_nested_repositories(struct prerun_scan *scan, const struct git_step *step);

/* config_guards.c */

void guard_path(struct prerun_scan *scan, const char *path, enum git_guard why);
void guard_hooks(struct prerun_scan *scan, const char *dir);
/* Guards the file at PATH and its includes, and returns the settings that apply to REPOSITORY,
 * which may be NULL. REPOSITORY_SETTINGS is NULL if the file is a repository's, and not the user's.
 */
git_settings guard_config(struct prerun_scan *scan, const char *path,
                          const struct git_repository *repository,
                          const git_settings *repository_settings);
/* As guard_config, for the caller's variables. */
git_settings guard_environment(struct prerun_scan *scan, const struct git_repository *repository);
/* Guards the programs and hooks that SETTINGS name in REPOSITORY, which may be NULL. */
void guard_programs(struct prerun_scan *scan, const git_settings *settings,
                    const struct git_repository *repository);

/* masks.c */

void generate_git_files(struct prerun_scan *scan, const struct git_step *step);
