/* What the files of the pre-run scan share. protocol.h describes its steps. */
#pragma once

#include "common/resolve.h"
#include "programs/git/config.h"
#include "programs/git/index.h"
#include "programs/git/outbox.h"
#include "programs/git/repository.h"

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

    strings gitdirs; /* those that have been guarded */
    LIST(struct checkout) checkouts;
    git_settings user_settings; /* the system's and the user's */
    git_settings own_settings;  /* those of the workspace's repository */
};

/* host_files.c */

/* The innermost bind mount that holds PATH, or NULL. */
const struct git_bind *prerun_bind_at(const struct prerun_scan *scan, const char *path);
/* Expands a leading ~, and makes PATH absolute from BASE. Returns NULL if it cannot. */
const char *prerun_expand(const struct prerun_scan *scan, const char *base, const char *path);
/* Fills the cache. It reads nothing that a workload could have written. */
void prerun_cache_user_files(struct prerun_scan *scan);
/* A git_opener for a struct prerun_scan. It asks the supervisor. */
int prerun_open(void *data, const char *path);
/* PATH has no links. Of a file that is not shown, only the settings that matter here are read. */
int prerun_read_config(struct prerun_scan *scan, const char *path, struct buf *text);
/* Reads the user's list of files to ignore. SETTING is core.excludesFile, or NULL. */
void prerun_read_user_ignores(struct prerun_scan *scan, const char *setting, struct buf *text);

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
/* Guards the programs and hooks that SETTINGS name. WORKTREE may be NULL. */
void guard_programs(struct prerun_scan *scan, const git_settings *settings, const char *worktree);

/* masks.c */

void generate_git_files(struct prerun_scan *scan, const struct git_step *step);
