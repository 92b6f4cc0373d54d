/* The caller's own package-manager settings: which registries they name, and how to log in there.
 * They are read from the environment, the home and /etc, and never from a workspace. */
#pragma once

#include "launcher/core/profile.h"
#include "programs/proxy/protocol.h"
#include "programs/snapshot/protocol.h"

/* For a recording. Puts in SETTINGS what the sandbox is to be told, with no login in it. In CONFIG,
 * lets the registries be reached, and makes a credential route of each login. */
int mirrors_follow(struct pool *pool, const struct host *host, struct profile *profile,
                   struct egress_config *config, struct package_settings *settings,
                   struct error *err);

/* Gives the sandbox the variables of SETTINGS, beneath the profile's own. */
void mirrors_set_variables(struct pool *pool, const struct package_settings *settings,
                           struct profile *profile);

struct home_file {
    const char *path; /* within the sandbox's home */
    const char *content;
};
typedef LIST(struct home_file) home_files;

home_files mirrors_home_files(struct pool *pool, const struct package_settings *settings);
