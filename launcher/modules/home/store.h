/* The homes that are kept between runs, in the state directory:
 *
 *     homes/NAME/record  the format and its version, and the last workspace
 *     homes/NAME/lock    empty, and locked by a launch while it updates settings
 *     homes/NAME/files/  the home itself: a workload's, so nothing in it is read or followed
 *
 * Each run holds a shared lock on homes/NAME. */
#pragma once

#include <time.h>

#include <sys/stat.h>

#include "launcher/core/context.h"

/* What must be in a kept home before the run: a mount point, or a generated file. */
struct home_node {
    const char *path; /* relative to the home */
    mode_t type;
    const char *text; /* a file's content or a link's target; NULL for a mount point */
};
typedef LIST(struct home_node) home_nodes;

struct kept_home {
    const char *name;
    const char *files;
    const char *workspace; /* NULL if the record cannot be read */
    time_t used;
    bool in_use;
};

typedef LIST(struct kept_home) kept_homes;

int homes_check_name(const char *name, struct error *err);
/* As in "claude-shop-3f9a1c0b77de". PROJECT is a path. */
const char *homes_name_for(struct pool *pool, const char *program, const char *project);
const char *homes_files(struct pool *pool, const char *state, const char *name);

/* Makes the home if it is new, and NODES in it. *LOCK is to stay open during the run. */
int homes_enter(struct context *context, const char *name, const home_nodes *nodes, int *lock,
                struct error *err);
/* Makes one more node. HOME is the descriptor that homes_enter gave. */
int homes_make(struct context *context, const char *name, int home, const struct home_node *node,
               struct error *err);
/* Returns a descriptor with an exclusive lock, which no workload can reach. */
int homes_lock(struct context *context, const char *name, struct error *err);
/* Closes *LOCK. The last run to leave removes the links of NODES, and their empty files. */
void homes_leave(const home_nodes *nodes, int *lock);

kept_homes homes_list(struct pool *pool, const char *state);
int homes_remove(const char *state, const char *name, struct error *err);
