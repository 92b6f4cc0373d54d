/* A journal that is open for reading. */
#pragma once

#include "launcher/core/state/journals.h"
#include "programs/undo/protocol.h"

enum path_status {
    PATH_UNCHANGED, /* the run left it as it found it */
    PATH_CHANGED,   /* the host has what the run left */
    PATH_UNDONE,    /* the host has what was there before */
    PATH_CONFLICT,  /* the host has something else */
};

struct path_change {
    struct journal_entry log;

    /* The review fills these in. Either of the first two may be NULL. */
    struct original *before; /* the regular file that was here */
    struct original *after;  /* the one whose inode the run left here */
    enum path_status status;

    /* The plan fills these in. */
    bool is_due;
    bool is_recorded; /* in the undo's own journal */
    const char *obstacle;
};

enum saved {
    SAVED_NOT,
    SAVED_AS_LINK, /* the object is that very inode */
    SAVED_AS_COPY,
};

/* A regular file from before the run, under all of its names. */
struct original {
    const struct journal_entry *log; /* one in which it is the side before */
    enum saved saved;
    struct path_change *holder; /* where its inode is, as the run left it; or NULL */
    const char *at;             /* a path that has it as it was; or NULL */
    uint32_t missing_names;
    uint32_t returning_names; /* those of them that the undo restores */
    bool is_reclaimed;        /* the undo puts the holder's inode back, and makes no new file */
};

struct journal {
    struct pool *pool;
    const char *state;
    struct run_label label;
    struct journal_dir dir;
    bool is_live;
    const char *data_path;
    int data;

    /* From journal_read on. */
    struct journal_head head;
    LIST(struct path_change) changes; /* sorted by path */
    LIST(struct original) originals;  /* from the review on; sorted by object */
};

#define JOURNAL_UNSET                        \
    {                                        \
        .dir = JOURNAL_DIR_UNSET, .data = -1 \
    }
#define SCOPED_JOURNAL SCOPED(journal_close) struct journal

int journal_open(struct pool *pool, const char *state, const struct found_run *run,
                 struct journal *journal, struct error *err);
/* Fails if the run is live, or another astbox has the lock. It first gives the broker of a killed
 * run a moment to end. */
int journal_lock(struct journal *journal, struct error *err);
void journal_unlock(const struct journal *journal);
void journal_close(struct journal *journal);

/* The first change whose path does not sort before PATH. It may be one past the last. */
struct path_change *journal_seek(const struct journal *journal, const char *path);
struct path_change *journal_find(const struct journal *journal, const char *path);

typedef LIST(struct path_change) change_range;
/* The changes beneath DIR, without its own. */
change_range journal_beneath(const struct journal *journal, const char *dir);

/* The innermost tree that PATH lies in, or NULL. */
const char *journal_tree_of(const struct journal *journal, const char *path);

/* Whether the two sides differ, going by the log and not by their content. */
bool change_shows_in_log(const struct path_change *change);
/* Whether PATH is a `.git`, or lies in one. */
bool path_is_gits(const char *path);
