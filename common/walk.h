/* The tree walker. It keeps the directories that are still to be visited, and calls a visitor for
 * each. The visitor reads the directory, and says which of its subdirectories to visit:
 *
 *     static int visit(void *data, struct walk_dir *dir)
 *     {
 *         if (walk_list(dir) < 0)
 *             return -1;
 *         listing_each(entry, dir->listing.data, dir->listing.length) {
 *             if (entry->type == DT_DIR)
 *                 walk_descend(dir, entry->name);
 *         }
 *         return 0;
 *     }
 *
 * Each directory is opened beneath the walk's root, through no link. It is listed whole before the
 * visitor sees an entry, so the visitor may rename or remove any. Depth costs neither stack nor
 * descriptors, but a path of PATH_MAX bytes fails to open with ENAMETOOLONG. */
#pragma once

#include <dirent.h>

#include "common/buf.h"

/* A listing is a run of these, with no padding, and without "." and "..". */
struct listing_entry {
    unsigned char type; /* DT_DIR and so on; DT_UNKNOWN only if the entry is gone or out of reach */
    char name[];
};

#define listing_each(entry, bytes, length)                          \
    for (const struct listing_entry *entry = (const void *)(bytes); \
         (entry) && (const char *)(entry) < (bytes) + (length);     \
         (entry) = (const void *)((entry)->name + strlen((entry)->name) + 1))

/* Appends the entries of FD, a directory that is open for reading. Returns -1 with errno. */
int listing_read(int fd, struct buf *listing);

struct walk_queue {
    struct walk_item *first;
    struct walk_item *last;
    size_t added;
};

/* It lasts until the visitor returns. */
struct walk_dir {
    const char *path;
    int depth;   /* 0 for one from walk_add */
    void *state; /* the visitor's own `state_size` bytes for this directory */
    /* -1 until it is opened. The visitor may put one of its own here, for walk_list to read and for
     * the walker to close. */
    int fd;
    bool is_path_only; /* FD was opened with O_PATH */
    struct buf listing;

    /* The rest is walk.c's. */
    const struct walk *walk;
    struct walk_queue children;
};

struct walk {
    int root; /* what paths start from, as for fd_open_beneath */
    /* Returns 0, or -1 to end the walk. */
    int (*visit)(void *data, struct walk_dir *dir);
    void *data;
    size_t state_size;
    bool is_breadth_first; /* otherwise depth first, in the order of the calls to walk_descend */
    /* Above 1, a large tree is visited by several threads at once, in no order. */
    unsigned max_threads;

    struct walk_queue queue; /* walk.c's */
};

/* Adds a directory to start from, and returns its state, which is zeroed. */
void *walk_add(struct walk *walk, const char *path);
/* Visits all that was added. Returns 0, or -1 with the errno of the visitor that ended it. */
int walk_tree(struct walk *walk);

/* The rest is for the visitor. The first two return -1 with errno, and may be tried again. */

/* Opens DIR with O_PATH, for a visitor that may have its listing in a cache. */
int walk_open(struct walk_dir *dir);
/* Opens DIR if need be, and fills in its listing. */
int walk_list(struct walk_dir *dir);
/* Has the subdirectory NAME visited later; or, if NAME starts with a slash, that path. Returns its
 * state, which starts as a copy of DIR's. */
void *walk_descend(struct walk_dir *dir, const char *name);
