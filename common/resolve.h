/* realpath, but it also tells which links it followed, and copes with a missing end. */
#pragma once

#include <sys/stat.h>

#include "common/pool.h"

struct link {
    const char *path;
    const char *target;
};

typedef LIST(struct link) links;

struct resolved {
    const char *path; /* absolute, with no link, "." or ".." */
    bool exists;
    struct stat status;
    links links;
};

/* PATH is absolute. Returns -1 with errno if a directory on the way is closed, or links loop. */
int resolve_path(struct pool *pool, const char *path, struct resolved *out);

/* Whether PATH resolves and exists. */
bool resolve_existing(struct pool *pool, const char *path, struct resolved *out);
