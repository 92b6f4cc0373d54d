/* Finds profiles by name or path, and follows `extends`. A name is looked for in the user's
 * directory, then the system's, then among the built-in ones, and never in the workspace. */
#pragma once

#include "launcher/core/profile.h"

#define LIBRARY_DEFAULT "default"

struct profile_source {
    const char *name; /* for messages */
    const char *path; /* NULL for a built-in one */
    const char *text;
    size_t length;
};

/* REFERENCE is a file if it has a slash or ends in .yaml, .yml or .json; otherwise a name. */
int library_find(struct pool *pool, const struct host *host, const char *reference,
                 struct profile_source *source, struct error *err);

/* Applies that profile to PROFILE, after those that it extends. The first of them starts from the
 * built-in default's levels, and from nothing else. */
int library_load(struct pool *pool, const struct host *host, const char *reference,
                 struct profile *profile, struct error *err);

/* The target of the built-in default. */
int library_default_levels(struct pool *pool, struct fingerprint *levels, struct error *err);

strings library_dirs(struct pool *pool, const struct host *host);
/* Every name that can be found, sorted. */
strings library_names(struct pool *pool, const struct host *host);
