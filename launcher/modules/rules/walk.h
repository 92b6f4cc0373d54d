/* Finds the protected paths in a tree: before a run, during it and after it. No link is followed.
 */
#pragma once

#include "common/pool.h"

struct protected_walk {
    int root;              /* what paths start from, as for fd_open_beneath */
    const strings *passed; /* paths to leave alone, with all that is beneath them */
    void *context;
    /* For the outermost protected paths only. DIR is the open one that holds PATH. */
    void (*found)(void *context, int dir, const char *path, const char *reason);
    /* These may be NULL. The first is called before the directory is read. */
    void (*entered)(void *context, int dir, const char *path);
    void (*missed)(void *context, const char *path, int code);
};

void protected_walk(const struct protected_walk *walk, const char *top);
