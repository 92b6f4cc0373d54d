/* The list of what a run changed. Sealing makes it, once, from the upper layers; it costs as much
 * as the changes, however large the workspace is. */
#pragma once

#include "programs/stage/protocol/files.h"
#include "programs/stage/protocol/stage.h"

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
    PROGRESS_LANDED,  /* the host has it already */
    PROGRESS_SKIPPED, /* the host's side is to stay */
    PROGRESS_CONFLICT,
};

/* Which side of a conflict is kept beside the other, under a name of its own. */
enum aside {
    ASIDE_NEITHER,
    ASIDE_HOST,
    ASIDE_STAGED,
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
    mode_t after;        /* of what is to land; 0 for a deletion */
    mode_t staged;       /* the same, unless the review has merged the change */
    bool clashed;        /* the host had changed it by then */
    bool was_renamed;    /* the staged file is one that the host has under another name */

    /* The review fills these in. */
    struct stamp reviewed; /* the host's, when it was looked at for a conflict */
    enum progress progress;
    bool can_be_resolved; /* by --merge or --overwrite */
    bool is_final;        /* the conflict counts even if the path is held back */
    bool is_derived;      /* a merge needs it, and it is not in the stored list */
    const char *conflict;
    unsigned merged; /* the file in STAGE_MERGED that lands in place of the staged one; or 0 */
    enum aside aside;
    unsigned aside_number; /* to make that name a new one */
    const char *note;      /* what the user should know of how it lands; may be NULL */
    enum hold hold;
    const char *why_held;
};

/* Sorted by path, so a directory comes before what is in it. */
typedef LIST(struct change) change_list;

struct stamp stamp_of(const struct stat *status);
bool stamp_describes(const struct stamp *stamp, const struct stat *status);

/* Whether the host's file, as it was reviewed, must be removed before the staged one can be made.
 */
bool change_needs_removal(const struct change *change);
bool change_makes_dir(const struct change *change);   /* CHANGE may be NULL */
bool change_removes_dir(const struct change *change); /* likewise */
/* Whether it is neither on the host already, nor to be left out for the host's side. */
bool change_is_open(const struct change *change);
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
/* Where the staged side of PATH is, from the stage's directory. */
const char *stage_path(struct pool *pool, const struct stage *stage, size_t tree, const char *path);
/* Opens the directory that holds the staged side of CHANGE. NAME then points into the change. */
int change_open_staged(const struct stage *stage, const struct change *change, struct place *place);
/* The same for what is to land, which may be the result of a merge. NAME may be in POOL. */
int change_open_result(struct pool *pool, const struct stage *stage, const struct change *change,
                       struct place *place);
/* Append the content of a file, or the target of a link. They return -1 with errno. */
int change_read_staged(const struct stage *stage, const struct change *change, size_t limit,
                       struct buf *out);
int host_read(const char *path, size_t limit, struct buf *out);

/* The name of the side that is kept beside the other. */
const char *change_aside_name(struct pool *pool, const struct stage *stage,
                              const struct change *change);

void changes_sort(change_list *changes);
struct change *changes_find(const change_list *changes, const char *path);
/* The part of CHANGES that lies beneath DIR. */
change_list changes_beneath(const change_list *changes, const char *dir);
/* The change to the directory that holds CHANGE, or NULL. */
struct change *changes_parent(const change_list *changes, const struct change *change);
