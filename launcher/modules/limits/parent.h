/* Finds the cgroups beneath which a run's own can be made. */
#pragma once

#include "common/cgroups.h"
#include "common/error.h"

struct parents {
    bool wanted[CONTROLLER_COUNT]; /* set by the caller; parents_find sets the rest */

    struct cgroup_map callers;
    int version;
    const char *dirs[CONTROLLER_COUNT]; /* NULL for a controller that is not used */
    /* The least pids.max of the groups that the caller is in and the run will not be, or 0. */
    uint64_t inherited_pids_cap;
    /* A v2 parent may hold no process, and this one holds only astbox and its helpers. */
    bool must_move_to_leaf;
    bool is_scope; /* systemd made it for this run, and will remove it */
};

/* NAMED is --cgroup-parent, or NULL. NAME is for a scope, if systemd has to be asked for one. An
 * error gives the cause and the fix. */
int parents_find(struct pool *pool, const char *named, const char *name, struct parents *parents,
                 struct error *err);

/* The directory that NAMED stands for in PLACE's hierarchy, or NULL if no mount shows it. */
const char *parent_resolve(struct pool *pool, const struct cgroup_map *map,
                           const struct cgroup_place *place, const char *named);

/* unified.c: the rules of v2. */

/* Checks that DIR can have children with the wanted controllers, and changes nothing. */
int unified_check(struct pool *pool, struct parents *parents, const char *dir, struct error *err);
/* Turns the wanted controllers on for DIR's children. */
int unified_enable(struct pool *pool, const struct parents *parents, const char *dir,
                   struct error *err);

/* scope.c */
bool systemd_is_running(void);
/* Whether systemd leaves DIR alone. It is the caller's OWN group, or one above that. */
bool systemd_has_delegated(const struct cgroup_place *own, const char *dir);
/* Has systemd move this process into a new, delegated scope. */
int systemd_enter_scope(struct pool *pool, const char *name, struct error *err);
