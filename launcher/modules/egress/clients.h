/* Whether an agent's own settings send it to a provider other than its vendor. They are never
 * followed: a sandbox that was granted such a file could otherwise choose where the key goes. */
#pragma once

#include "common/error.h"
#include "common/pool.h"

struct client {
    const char *name;
    const char *key_variable; /* where it looks for its key first, if the preset does not */
    const char *switches[4];  /* variables that select another provider */
    const char *dir_variable, *dir_in_home, *files[3];
    bool has_version_in_url; /* its users write /v1 after a URL that the vendor's write without */
    /* Returns the key in TEXT that selects a provider other than VENDOR, or NULL. */
    const char *(*search)(struct pool *pool, const struct client *client, const char *text,
                          const char *vendor);
};

/* NULL if there is none of that name. */
const struct client *client_named(const char *name);
/* The first of NAMES (NULL-terminated) that is switched on, or NULL. */
const char *client_find_switch(const char *const *environment, const char *const *names);
/* Sets *SETTING to a description of the one that selects another provider than the URL VENDOR, or
 * to NULL. HOME may be NULL. */
int client_find_provider(struct pool *pool, const struct client *client,
                         const char *const *environment, const char *home, const char *vendor,
                         const char **setting, struct error *err);
