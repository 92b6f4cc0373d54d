/* Parses a journal's log, and folds its records into what became of each path and each file. */
#pragma once

#include <stdio.h>

#include "programs/undo/protocol/contents.h"

/* One inode, through all of its names. */
struct logged_file {
    struct file_state first; /* all zeros if the command made it */
    struct file_state last;
    uint64_t object;
    const char *target;
    bool is_masked;
    bool is_shared;
    /* For other_names.c. */
    bool has_name;
    bool is_sought;
    uint32_t old_names;
};

/* What the command had done to an index, when the host rewrote it. */
struct earlier_index {
    struct logged_file *before;
    uint64_t left_object;
    const struct earlier_index *earlier;
};

struct logged_path {
    const char *path;
    struct logged_file *before; /* NULL for no file */
    struct logged_file *after;
    struct journal_hold *hold;
    uint64_t index_object; /* a link to the index that the command left */
    const struct earlier_index *earlier;
    bool is_changed; /* it has a JOURNAL_BEFORE */
    bool is_busy;
    bool is_shared;
    bool hides_secret; /* beneath its hold */
};

typedef LIST(struct logged_path *) logged_paths;

/* Set `pool`, and leave the rest zero. */
struct log {
    struct pool *pool;
    struct journal_head head; /* without the holds, what is kept, and the count */
    logged_paths paths;
    /* Search trees. */
    void *by_path;
    void *by_inode;
    void *losses;
};

/* Folds every whole record in FROM. */
void log_read(struct log *log, FILE *from);
void log_fold(struct log *log, const struct journal_record *record);
/* For a log that is growing: reads on, but only to learn which known files are masked. */
void log_read_masks(struct log *log, FILE *from);

/* These return NULL if there is none. Only regular files are found. */
struct logged_path *log_find_path(const struct log *log, const char *path);
struct logged_file *log_find_file(const struct log *log, const struct file_state *state);

void log_sort(struct log *log);
struct journal_entry log_entry(const struct log *log, const struct logged_path *path);
void log_free(struct log *log);
