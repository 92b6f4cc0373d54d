/* Walks the roots of a search, at any depth. It follows no link, and leaves out installed
 * dependencies, git's own data and what the sandbox is not shown. */
#pragma once

#include "programs/scan/cache.h"

struct walk_directory {
    const char *path;
    const struct scan_root *root;
    int depth;
    int watch; /* or -1 */
    int fd;    /* O_PATH */
    struct stat status;
};

/* With more than one thread, the calls come from all of them at once. */
struct walk {
    const struct scan_request *request;
    unsigned max_threads;
    void *context;
    /* Before a directory's entries. */
    void (*enter)(void *context, const struct walk_directory *directory);
    /* For each entry, directories too. TYPE is as in a dirent. */
    void (*visit)(void *context, const struct walk_directory *directory, const char *name,
                  unsigned char type);
    /* For FINDING_CLOSED, FINDING_TOO_DEEP and FINDING_UNREAD. */
    void (*miss)(void *context, const struct finding *finding);
    struct cache *caches; /* one for each root, in which listings are kept; or NULL */
    bool adds_watches;
    bool is_late; /* during a run, when a package may be only half unpacked */
};

/* Walks the directory TOP, or every root that is a directory if TOP is NULL. */
struct scan_summary walk_run(const struct walk *walk, const char *top);

/* Whether the walk would go into the directory at PATH, once it had got to its parent. */
bool walk_enters(const struct walk *walk, const char *path);

/* Whether the file at PATH lies in a dependency, which a walk of ROOT would now leave out. */
bool walk_is_in_dependency(const struct scan_root *root, const char *path);

/* Whether the entry NAME of the directory at PATH is git's own, and so is left out. */
bool walk_is_git_data(const char *path, const char *name);
