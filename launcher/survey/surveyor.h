/* What the parts of the survey share. */
#pragma once

#include "launcher/layers/git/index.h"
#include "launcher/layers/git/repository.h"
#include "launcher/survey/survey.h"

struct checkout {
    struct git_repository repository;
    size_t hash_size;
    int index_skims;
    bool index_is_read;
    git_index index;
    strings excluded; /* ignore patterns for the masks in it */
};

struct git_config_file {
    struct resolved file;
    const char *text;
};

struct surveyor {
    struct pool *pool;
    /* For what may hold a secret. It is wiped before init, a copy of this process, is made. */
    struct pool *scratch;
    const struct host *host;
    const struct profile *profile;
    struct survey_scope scope;
    struct survey *survey;
    struct error *err;

    strings hidden;
    LIST(struct finding) found_secrets; /* and FIFOs; sorted by path */
    strings found_checkouts;
    strings found_gitdirs;
    strings found_sockets;
    strings found_homes;
    LIST(struct checkout) checkouts;
    LIST(struct git_config_file) git_configs;
    struct git_repository own;  /* the workspace's; its gitdir is NULL if there is none */
    git_settings user_settings; /* the system's and the user's */
    git_settings own_settings;  /* those of the workspace's repository */
};

/* The steps, in the order that survey.c takes them. */
int survey_workspace(struct surveyor *surveyor);
int survey_grants(struct surveyor *surveyor);
int survey_image(struct surveyor *surveyor);
void survey_system(struct surveyor *surveyor);
void survey_root_only(struct surveyor *surveyor);
void survey_toolchains(struct surveyor *surveyor);
void survey_own_repository(struct surveyor *surveyor);
int survey_search(struct surveyor *surveyor);
void survey_git(struct surveyor *surveyor);
void survey_secrets(struct surveyor *surveyor);
void survey_credentials(struct surveyor *surveyor);
void survey_sockets(struct surveyor *surveyor);
int survey_exits(struct surveyor *surveyor);
void survey_account(struct surveyor *surveyor);
void survey_git_view(struct surveyor *surveyor);

void add_share(struct surveyor *surveyor, const struct resolved *place, enum share_role role,
               bool writable);
/* Returns it, until the next is added; or NULL where there can be none. */
struct cover *add_cover(struct surveyor *surveyor, const struct resolved *place,
                        enum cover_role role, const char *content);
void add_landmark(struct surveyor *surveyor, enum landmark_kind kind, const struct resolved *place);
void add_warning(struct surveyor *surveyor, const char *format, ...) PRINTF(2, 3);

/* Makes the check of the search inconclusive. BOUND is as in struct search_summary. */
void note_unfinished_search(struct surveyor *surveyor, const char *bound, const char *problem);

/* Guards PATH and the links on the way to it. If it is missing, the sweep watches for it. */
void add_guard(struct surveyor *surveyor, const char *path, const char *why);
/* Guards a file that astbox itself acts on, which no grant may make writable. */
int guard_trusted(struct surveyor *surveyor, const char *path, const char *why);
/* Guards the link at PATH, and not what it leads to. */
void guard_link(struct surveyor *surveyor, const char *path, const char *why);

/* The innermost share that holds PATH, or NULL. */
const struct share *share_holding(const struct survey *survey, const char *path);
/* The first link on the way to PLACE that a workload could have made, or NULL. */
const struct link *untrusted_link(const struct survey *survey, const struct resolved *place);

/* The innermost checkout that holds PATH, with its index read if that may list PATH; or NULL. */
struct checkout *checkout_holding(struct surveyor *surveyor, const char *path);

/* Guards the configuration file at PATH, its includes and the programs that they name, and
 * covers any that holds a secret. REPOSITORY may be NULL. Returns the settings, in scratch. */
git_settings survey_git_config(struct surveyor *surveyor, const char *path,
                               const struct git_repository *repository,
                               const git_settings *repository_settings);
void guard_git_programs(struct surveyor *surveyor, const git_settings *settings,
                        const char *worktree);
/* Notes a configuration file, and what it says inside, for survey_git_copies to choose from. */
void offer_git_copy(struct surveyor *surveyor, const struct resolved *file, const char *text);
void survey_git_copies(struct surveyor *surveyor);
void guard_git_hooks(struct surveyor *surveyor, const char *folder);
