/* What the files of the git module share. */
#pragma once

#include "launcher/modules/git/copies.h"
#include "launcher/modules/git/git.h"
#include "launcher/modules/secrets/secrets.h"
#include "programs/git/index.h"
#include "programs/git/repository.h"

struct checkout {
    struct git_repository repository;
    size_t hash_size;
    int index_skims;
    bool index_is_read;
    git_index index;
    strings excluded; /* ignore patterns for the masks in it */
};

struct known_checkout {
    const char *worktree;
    const char *gitdir;
    size_t hash_size;
};

struct git_config_file {
    struct resolved file;
    const char *text;
};

struct git {
    struct context *context;
    struct pool *pool;
    struct view *view;
    const struct host *host;

    /* These last only until planning ends. */
    struct pool *scratch;
    LIST(struct checkout) checkouts;
    LIST(struct git_config_file) git_configs;
    struct git_repository own;  /* the workspace's; its gitdir is NULL if there is none */
    git_settings user_settings; /* the system's and the user's */
    git_settings own_settings;  /* those of the workspace's repository */

    LIST(struct known_checkout) known;
    strings includes;
    git_copies copies;
    int copies_dir;
    untracked_masks untracked;
    strings news;
};

void find_workspace_repository(struct git *git);
void guard_repositories(struct git *git);
struct checkout *checkout_holding(struct git *git, const char *path);
git_settings guard_git_config(struct git *git, const char *path,
                              const struct git_repository *repository,
                              const git_settings *repository_settings);
void guard_git_programs(struct git *git, const git_settings *settings, const char *worktree);
void guard_git_hooks(struct git *git, const char *dir);
void offer_git_copy(struct git *git, const struct resolved *file, const char *text);
void plan_git_copies(struct git *git);
void plan_git_files(struct git *git);

void index_masks_expect(void *data, const struct secret_mask *late);
void index_masks_intercept(struct git *git, const struct write_call *call);
void index_masks_remove(struct git *git);
