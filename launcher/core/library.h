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

/* A reference is a file if it has a slash or ends in .yaml, .yml or .json; otherwise a name. */
bool library_is_file(const char *reference);

int library_find(struct pool *pool, const struct host *host, const char *reference,
                 struct profile_source *source, struct error *err);

struct library_entry {
    struct profile_source source;
    const char *identity; /* its real path, or else its name */
    const char *dir;
    bool is_default;
    bool is_project; /* its source's name is then its path beneath the top of the checkout */
    struct node document;
};
typedef LIST(struct library_entry) library_entries;

/* The profiles of one run. Each is there once, after those that it extends. */
struct library {
    struct pool *pool;
    const struct host *host;
    /* `default` and what it extends. They apply first, so that they undo nothing of the others. */
    library_entries defaults;
    library_entries others;
    strings files;
    const char *project_copy; /* the directory of the project's trusted files, or NULL */
    const char *project_dir;  /* where their relative grants start; NULL for the workspace */
};

/* Each adds a profile, which will override those before it. */
int library_add(struct library *library, const char *reference, struct error *err);
int library_add_source(struct library *library, const struct profile_source *source,
                       struct error *err);
/* They start from the built-in default's levels, and from nothing else. */
int library_apply(const struct library *library, struct profile *profile, struct error *err);

/* The same for a single profile. */
int library_load(struct pool *pool, const struct host *host, const char *reference,
                 struct profile *profile, struct error *err);

/* The target of the built-in default. */
int library_default_levels(struct pool *pool, struct fingerprint *levels, struct error *err);

strings library_dirs(struct pool *pool, const struct host *host);
/* Every name that can be found, sorted. */
strings library_names(struct pool *pool, const struct host *host);
