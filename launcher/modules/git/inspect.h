/* The sweep's judgement of one place. sweep.c finds the places. */
#pragma once

#include "launcher/modules/git/sweep.h"

struct sweep {
    const struct prerun_state *watch;
    struct quarantine *quarantine;
    struct pool *pool;
    bool as_root;
    const char *gitdir; /* the innermost that the walk is in, or NULL */
    bool gitdir_is_new;
};

/* A directory that is open for the sweep. */
struct site {
    int fd;
    const char *path;
    /* A gitdir that was not there before may have been put together from old files, so all of
     * it is judged, whatever its times say. */
    bool is_new;
};

void inspect_gitdir(struct sweep *sweep, struct site *gitdir);
/* DIR has an entry named .git. */
void inspect_checkout(struct sweep *sweep, const struct site *dir);
void inspect_config(struct sweep *sweep, const struct site *dir, const char *name);
/* Quarantines what has changed at PATH, which no mount could guard. */
void inspect_unguarded(struct sweep *sweep, const char *path);
/* Quarantines PATH if it now exists, or the first link on the way to it. */
void inspect_absent(struct sweep *sweep, const char *path);
