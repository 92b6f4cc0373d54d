/* The project profiles that the user trusts. Each is kept as a copy, and runs use the copy, so that
 * what they read and start is what `astbox trust` showed.
 *
 *     trust/KEY/record  `astbox trust 1`: the checkout, the time, and the names of the files
 *     trust/KEY/files/  those files, laid out as in the checkout
 */
#pragma once

#include <time.h>

#include "common/error.h"
#include "common/pool.h"

enum {
    TRUSTED_MAX_FILES = 256,
    TRUSTED_MAX_BYTES = 16 << 20, /* of one file */
};

struct trusted_file {
    const char *name; /* beneath the top of the checkout */
    const char *bytes;
    size_t length;
    bool is_executable;
};
typedef LIST(struct trusted_file) trusted_files;

/* Where a project's profile is. The paths have no links. */
struct checkout {
    const char *dir;        /* which holds the profile */
    const char *top;        /* of the git checkout that holds DIR, or else DIR */
    const char *repository; /* the git directory that its worktrees share, or NULL */
};

struct trust {
    struct checkout checkout;
    time_t time;
    strings names;     /* the profile comes first */
    const char *entry; /* trust/KEY */
    const char *copy;  /* stands for the top */
};
typedef LIST(struct trust) trust_list;

/* Sorted by directory. One that cannot be read is an error, as it may be what protects a run. */
int trusted_list(struct pool *pool, const char *state, trust_list *list, struct error *err);

/* Reads a regular file beneath TOP, through no link. Returns -1 with errno. */
int trusted_file_read(struct pool *pool, const char *top, const char *name,
                      struct trusted_file *file);

/* The name of the first of TRUST's files that is different or missing beneath TOP, or NULL. */
const char *trusted_first_change(const struct trust *trust, const char *top);

/* Writes an entry that no run uses until it is committed. Remove it otherwise. */
int trusted_draft(struct pool *pool, const char *state, const struct checkout *checkout,
                  const trusted_files *files, struct trust *draft, struct error *err);
/* It replaces any earlier one for the same directory. */
int trusted_commit(struct pool *pool, const struct trust *draft, struct error *err);
int trusted_remove(struct pool *pool, const struct trust *trust, struct error *err);
