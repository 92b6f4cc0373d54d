/* Compares and copies what a workload made. No link is followed. These return -1 and set errno. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"
#include "common/error.h"
#include "common/pool.h"

/* A name in an open directory. Where the directory does not exist, it is -1 and holds nothing. */
struct place {
    int dir;
    const char *name;
};

/* Opens the directory that holds PATH, which is relative to ROOT, or absolute with AT_FDCWD. Fails
 * only if it cannot be told whether there is such a directory. */
int place_open(int root, const char *path, struct place *place);
void place_close(struct place *place);
#define SCOPED_PLACE SCOPED(place_close) struct place
#define PLACE_UNSET \
    {               \
        .dir = -1   \
    }

/* Whether errno says that a directory does not exist, or that a link is on the way to it. */
bool errno_is_no_such_dir(void);

/* Where there is nothing, STATUS is all zeros. */
int place_stat(struct place place, struct stat *status);

/* Appends a file's content, or a link's target. */
int place_read(struct place place, size_t limit, struct buf *out);

/* Whether git would merge it by lines. */
bool content_is_text(const struct buf *content);
bool contents_match(const struct buf *left, const struct buf *right);

/* Whether two files have the same bytes, or two links the same target. */
bool places_match(struct place left, struct place right);

/* Remembers where each file with several names was put, so that the copies are one file too. */
struct copier {
    struct pool *pool;
    int root; /* what those paths are beneath, as for place_open */
    void *linked;
};

/* Makes TO, private to its owner, like the file or link FROM. Holes and times are kept. */
int copier_copy(const struct copier *copier, struct place from, struct place to);
/* Notes that the copy of FROM is now at PATH. */
void copier_note(struct copier *copier, struct place from, const char *path);
void copier_free(struct copier *copier);

/* A workload can take every permission from a file's owner. From here on, the process may
 * ignore the modes of the caller's own files, and of no others. */
int files_override_modes(void);
