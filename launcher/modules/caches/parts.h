/* The parts of the caches module. */
#pragma once

#include "launcher/core/context.h"

/* One of those in policies/caches.list. Its lists are as that file describes them. */
struct cache {
    const char *name;
    const char *marker;
    strings places;
    strings only;
    strings index;
    bool works_read_only;

    const char *usual_path; /* where its tool looks in a sandbox, with no variable set */
    struct resolved place;  /* on the host */
    strings parts;          /* the names that `only` matches */
};
typedef LIST(struct cache) cache_list;

/* table.c */
cache_list caches_read_table(struct pool *pool);
/* Where the caller's own tool keeps CACHE, whether or not it is there yet; or NULL. */
const char *cache_locate(struct context *context, const struct cache *cache);

/* pnpm.c. It refuses a node_modules that came from another store, so the sandbox must use the
 * host's path. STORE is where the table puts it; the first returns where it is for this workspace.
 */
const char *pnpm_locate_store(struct context *context, const char *store);
void pnpm_name_store(struct context *context, const char *store);

/* kept.c. Takes a set of layers in the kept home's directory HOME that no other run is using, and
 * holds it with *LOCK. Returns its path, or NULL with ERR set. */
const char *kept_layers_take(struct pool *pool, const char *home, const cache_list *caches,
                             int *lock, struct error *err);
