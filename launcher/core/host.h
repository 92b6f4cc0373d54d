/* Facts about the machine and the caller, gathered once so that planning can be a pure function. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "common/pool.h"

enum {
    LANDLOCK_ABI_SCOPES = 6,
    LANDLOCK_ABI_SOCKETS = 9
};

struct host {
    uid_t uid;
    gid_t gid;
    /* The caller is root, and can map other ids. Its sandbox runs as `unprivileged_id`, a uid
     * and gid that own nothing. */
    bool is_root;
    uid_t unprivileged_id;

    const char *why_no_namespaces; /* with the remedy; NULL unless namespaces_try has failed */
    const char *kernel;
    int landlock_abi;   /* 0 without Landlock */
    const char *cgroup; /* "v2", "v1" or "none" */

    const char *current_dir; /* NULL if it was removed */
    const char *home;        /* as $HOME spells it; NULL for an account with none of its own */
    const char *config_home; /* $XDG_CONFIG_HOME or its default; may be NULL */
    const char *state;       /* astbox's own directory; it may not exist yet */
};

void host_inspect(struct pool *pool, struct host *host);

/* Expands a leading ~, and makes PATH absolute from BASE. */
int host_expand(struct pool *pool, const struct host *host, const char *base, const char *path,
                const char **expanded, struct error *err);

/* For a path in a profile whose directory is DIR: expands "~/", and makes it absolute. */
const char *host_profile_path(struct pool *pool, const struct host *host, const char *dir,
                              const char *path);
/* A program that such a profile names, by its path or in the caller's PATH; or NULL. It is found
 * now, so that the sandbox can be kept from replacing it. */
const char *host_find_program(struct pool *pool, const struct host *host, const char *dir,
                              const char *name);

/* The path of one of the programs that are installed beside astbox; or NULL, with ERR set. */
const char *host_own_program(struct pool *pool, const char *name, struct error *err);
