/* What the user asked for, from profile files and flags. Each module keeps its own part. */
#pragma once

#include "launcher/core/document.h"
#include "launcher/core/host.h"
#include "probe/score/aisi.h"

enum {
    PROFILE_VERSION = 1,
    PROFILE_MAX_EXTENDS = 32,
    PROFILE_MAX_FILES = 128, /* that one run combines */
};

struct setting {
    const char *value;
    const char *origin; /* "FILE:LINE" or a flag, to start a message with */
};
typedef LIST(struct setting) setting_list;

struct key;
struct module;

struct module_instance {
    const struct module *module;
    void *self;
    bool is_selected;
};
typedef LIST(struct module_instance) module_list;

struct bound_key {
    const struct key *key;
    void *self;
};
typedef LIST(struct bound_key) key_list;

/* A project's profile that has not been trusted. All that it does is to hide. */
struct untrusted_project {
    const char *file;
    const char *command; /* that reviews it */
    strings hidden;
};

struct profile {
    struct fingerprint target;   /* the levels that the user named */
    struct fingerprint defaults; /* the default's, for layers that TARGET leaves unnamed */
    const char *target_origin[LAYER_COUNT];
    bool is_suggested[LAYER_COUNT]; /* a built-in profile that allows exits named the level */
    bool exact;
    struct aisi_demands aisi;
    bool no_exits;
    bool has_empty_caches; /* the package caches of the host are not to be shown */
    bool caps_processes;   /* without namespaces, L2 can be met only if so */

    const char *workspace;  /* NULL for the current directory */
    bool wide_workspace;    /* the user insists on the home or / */
    setting_list variables; /* NAME or a pattern passes, NAME=VALUE sets; the last one wins */
    const char *report_dir; /* the sandbox must not put another in its place; may be NULL */
    strings files;          /* those it was read from, which the sandbox must not change */
    /* How it was asked for: the profiles, by name or absolute path, and then the flags. */
    strings references;
    setting_list flags;
    const char *grant_base;  /* where relative grants start while a project's are read, or NULL */
    const char *project;     /* the directory of a trusted one, or NULL */
    const char *project_top; /* its checkout, or the main one if that holds it */
    strings worktree_ties;   /* git's files by which a linked worktree shares that trust */
    LIST(struct untrusted_project) untrusted;

    module_list modules;
    key_list keys; /* the profile's own, and then each module's */
};

/* MODULES ends with NULL. */
struct profile *profile_new(struct pool *pool, const struct module *const *modules);

/* MODULE must be among them. */
void *modules_find(const module_list *modules, const struct module *module);

/* That module's struct, as the keys have filled it in. */
static inline void *profile_module(const struct profile *profile, const struct module *module)
{
    return modules_find(&profile->modules, module);
}

/* Overrides the layers that TARGET names. */
int profile_set_target(struct profile *profile, struct setting target, struct error *err);
/* The named levels, with the default's for the rest. */
struct fingerprint profile_target(const struct profile *profile);

/* The level that the user insists on, or DASH where an option may select another: the default's,
 * and those of a built-in profile that allows exits. */
int profile_firm_level(const struct profile *profile, enum layer layer);

/* Applies one parsed document, all but its `extends`. DIR is where its file is. */
int profile_apply(struct pool *pool, const struct host *host, struct profile *profile,
                  const struct node *document, const char *dir, struct error *err);
/* Applies one use of a module's flag. VALUE is empty for a switch. */
int profile_apply_flag(struct pool *pool, const struct host *host, struct profile *profile,
                       const char *flag, const char *value, struct error *err);
/* Calls each module's `configure`. */
int profile_configure(struct pool *pool, const struct host *host, struct profile *profile,
                      struct error *err);
