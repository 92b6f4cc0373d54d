/* The parts of the caches module. */
#pragma once

#include "launcher/core/context.h"

/* One of those in policies/caches.list. Its lists are as that file describes them. */
struct cache {
    const char *name;
    const char *marker;
    strings places;
    strings names;
    strings only;
    strings index;
    strings records;
    strings responses;
    strings stamps;
    strings variables;
    bool works_read_only;

    struct resolved place; /* on the host */
    strings parts;         /* the names that `only` matches */
};
typedef LIST(struct cache) cache_list;

/* table.c */
cache_list caches_read_table(struct pool *pool);

/* locate.c. Where the caller's own tool keeps CACHE, whether or not it is there yet. */
const char *cache_locate(struct context *context, const struct cache *cache);

/* logins.c. Sets *SUSPECT to a file in CACHE that has recorded a login, or to NULL. */
int cache_find_login(struct context *context, const struct cache *cache, const char **suspect,
                     struct error *err);

/* pnpm.c. It refuses a node_modules that came from another store, so the sandbox must use the
 * host's path, even if there is no store there yet. */
bool cache_is_pnpm_store(const struct cache *cache);
/* The one for this workspace, if no setting names one. USUAL is the one in the home. */
const char *pnpm_default_store(struct context *context, const char *usual);
void pnpm_name_store(struct context *context, const char *store);

/* kept.c. Takes a set of layers in the kept home's directory HOME that no other run is using, and
 * holds it with *LOCK. Returns its path, or NULL with ERR set. */
const char *kept_layers_take(struct pool *pool, const char *home, const cache_list *caches,
                             int *lock, struct error *err);
