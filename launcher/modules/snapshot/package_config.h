/* Each package manager's way of writing its settings. Only what says where packages come from is
 * read, and whatever is not understood is passed over. */
#pragma once

#include "launcher/core/host.h"

struct found_login {
    const char *authority; /* HOST[:PORT] */
    const char *user;      /* NULL if SECRET goes in the header as it is */
    const char *scheme;    /* "Basic" or "Bearer" */
    const char *secret;
};

/* All of it may hold secrets. */
struct found_settings {
    strings variables; /* NAME=VALUE; the last of a name wins */
    strings lines;     /* a path in the home, a tab, and a line for that file */
    strings urls;      /* in settings that the sandbox sees anyway */
    strings certificate_files;
    LIST(struct found_login) logins;
};

/* ENVIRONMENT is the caller's. No file is read from WORKSPACE, where a workload could have put it.
 */
struct found_settings package_config_read(struct pool *pool, const struct host *host,
                                          const char *workspace, const char *const *environment);
