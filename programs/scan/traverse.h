/* Visits the roots of a search, at any depth. It follows no link, and leaves out what the sandbox
 * is not shown, and what exclusions.h names. */
#pragma once

#include "programs/scan/cache.h"

struct scan_dir {
    const char *path;
    const struct scan_root *root;
    int depth;
    int watch; /* or -1 */
    int fd;    /* O_PATH */
    struct stat status;
};

/* With more than one thread, the calls come from all of them at once. */
struct traversal {
    const struct scan_request *request;
    unsigned max_threads;
    void *context;
    /* Before a directory's entries. */
    void (*enter)(void *context, const struct scan_dir *directory);
    /* For each entry, with its d_type. */
    void (*visit)(void *context, const struct scan_dir *directory, const char *name,
                  unsigned char type);
    /* For FINDING_CLOSED, FINDING_TOO_DEEP and FINDING_UNREAD. */
    void (*miss)(void *context, const struct finding *finding);
    struct cache *caches; /* one for each root, in which listings are kept; or NULL */
    bool adds_watches;
    bool is_late; /* as for dir_is_dependency */
};

/* Visits every root that is a directory, and returns the figures for the first. */
struct scan_summary traverse_roots(const struct traversal *traversal);

/* Visits the directory TOP, unless traverse_roots would leave it out once it had got to its parent.
 */
void traverse_beneath(const struct traversal *traversal, const char *top);
