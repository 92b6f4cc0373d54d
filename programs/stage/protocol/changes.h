/* The list of what a run changed. Sealing makes it, once, from the upper layers; it costs as much
 * as the changes, however large the workspace is. */
#pragma once

#include "programs/stage/protocol/files.h"
#include "programs/stage/protocol/stage.h"

/* Stored, a change is eight hexadecimal numbers and its path, with a space after each number. */
#define CHANGES_FORMAT "astbox changes 1"

enum {
    CHANGES_MAX_BYTES = 200 * 1024 * 1024, /* the list, which is mostly paths */
    CHANGE_MAX_DIR_BYTES = 3500,           /* a directory with a longer path is not looked into */
};

/* Enough of a file's status to tell that it has changed. All zeros for no file. */
struct stamp {
    uint64_t mode;
    uint64_t inode;
    uint64_t size;
    uint64_t modified;
    uint64_t changed;
};

enum progress {
    PROGRESS_PENDING,
    PROGRESS_LANDED, /* the host has it already */
    PROGRESS_CONFLICT,
};

enum hold {
    HOLD_NONE,
    HOLD_PROTECTED, /* it lands if the user says so */
    HOLD_BARRED,    /* it never lands, and stays staged */
    HOLD_DROPPED,   /* it never lands, and has no content to keep */
};

struct change {
    const char *path; /* absolute */
    size_t tree;
    struct stamp before; /* the host's, when the stage was sealed */
    mode_t after;        /* 0 for a deletion */
    bool clashed;        /* the host had changed it by then */

    /* The review fills these in. */
    struct stamp reviewed; /* the host's, when it was looked at for a conflict */
    enum progress progress;
    const char *conflict;
    bool can_be_overwritten;
    enum hold hold;
    const char *why_held;
};

/* Sorted by path, so a directory comes before what is in it. */
typedef LIST(struct change) change_list;

struct stamp stamp_of(const struct stat *status);
bool stamp_describes(const struct stamp *stamp, const struct stat *status);

/* Whether the host's file must be removed before the staged one can be made. */
bool change_needs_removal(const struct change *change);
/* Whether the staged side is a regular file or a link. */
bool change_has_content(const struct change *change);
bool change_is_too_deep(const struct change *change);

/* Whether an `apply` was interrupted. */
bool changes_are_half_applied(const struct stage *stage);

/* PATH, relative to the workspace if it lies there. */
const char *stage_show(const struct stage *stage, const char *path);
/* Where tree number TREE's upper layer is, from the directory of layers. */
const char *stage_upper(struct pool *pool, size_t tree);
/* Where PATH, in tree number TREE, is among the layers. */
const char *layer_path(struct pool *pool, const struct stage *stage, size_t tree, const char *path);
/* Opens the directory that holds the staged side of CHANGE. NAME then points into the change. */
int change_open_staged(const struct stage *stage, const struct change *change, struct place *place);

void changes_sort(change_list *changes);
struct change *changes_find(const change_list *changes, const char *path);
/* The change to the directory that holds CHANGE, or NULL. */
struct change *changes_parent(const change_list *changes, const struct change *change);
