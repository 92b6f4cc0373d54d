/* Writes the journal. It remembers what the command left at each path, and in each file, and so can
 * tell when the host has changed one since. A change is recorded in these steps:
 *
 *     tracker_before → tracker_save, if content will be lost → store_flush → the call itself
 *                     → tracker_after
 */
#pragma once

#include "programs/git/config.h"
#include "programs/writes/store.h"

enum saving {
    SAVED_NOT,
    SAVED_AS_LINK, /* so it needs a copy after all, if the file is written by another name */
    SAVED_AS_COPY,
    SAVED_NEVER,
};

/* An original content, which one or more paths had. */
struct object {
    uint64_t number;
    struct file_state state;
    enum saving saving;
    const char *why_lost;
    int64_t changed_ns; /* its change time when it was saved, if a write must then alter it; or 0 */
};

/* A regular file that the command has touched. */
struct file {
    struct file_state state;  /* as it was last seen */
    unsigned generation;      /* counts the host's changes to it */
    struct object *object;    /* NULL while it holds nothing but the command's work */
    bool is_shared;           /* the host wrote to it while the command had it open */
    bool is_enclosed;         /* all its names are known to be in the trees */
    bool is_new_config;       /* the configuration of a repository that the command made */
    struct path_entry *entry; /* its latest name, or NULL */

    /* From when it is opened for writing until it is known to be closed. */
    struct file *next_open;
    int fd; /* the broker's own, or -1 */
    int watch;
    unsigned opens, closes;
    /* Opens that are not the command's, and are not known to be a reader's. */
    int other_opens;   /* since the last close by a writer */
    int earlier_opens; /* before it */
};

struct path_entry {
    const char *path;
    struct path_entry *next;

    bool is_logged;
    bool is_busy;
    struct file_state before;
    struct object *object; /* if that is a regular file */
    const char *link;      /* or a link's target */
    bool was_masked;

    struct file_state after;
    struct file *file; /* if that is a regular file */
    unsigned generation;

    bool is_removed; /* for landing.c, with the broker's count of rearrangements then */
    unsigned removed_at;
    struct hold *hold;   /* for holds.c */
    git_settings landed; /* for landing.c */
    bool had_index;      /* the host rewrote one that the command had left */
    uint64_t index;      /* for rename.c */
};

struct tracker {
    struct pool pool;
    struct store *store;
    void *entries_by_path;
    struct path_entry *entries;
    void *files_by_inode;

    struct file *open_files;
    size_t newly_open; /* since they were last checked */
    int inotify;       /* -1 until it is needed, or if there is none to spare */
};

/* What is at a path. */
struct path_state {
    const char *path;
    struct file_state state;
    const char *link;
    bool is_masked;
};

struct path_entry *tracker_find(const struct tracker *tracker, const char *path);
struct path_entry *tracker_entry(struct tracker *tracker, const char *path);
struct file *tracker_find_file(const struct tracker *tracker, const struct file_state *state);

/* Returns NULL once the log is full. The other steps then do nothing. */
struct path_entry *tracker_before(struct tracker *tracker, const struct path_state *found);
/* For the regular file NAME in DIR, which is ENTRY. Returns false if its content will be lost. */
bool tracker_save(struct tracker *tracker, struct path_entry *entry, int dir,
                  const struct stat *status, bool is_removal);
/* The command has made this file. */
struct file *tracker_add_own_file(struct tracker *tracker, const struct file_state *state);
/* OBJECT is as in JOURNAL_AFTER, or 0. */
void tracker_after(struct tracker *tracker, struct path_entry *entry,
                   const struct file_state *state, uint64_t object);

/* Counts the paths that are not as they were, and names those that cannot be restored. HOST is
 * the root. */
void tracker_sum_up(const struct tracker *tracker, int host, uint64_t *changed, uint64_t *lost);

/* writers.c. The command writes to an open file unseen, so its state is taken once it is closed. */

/* Before a file that exists is opened, so that no write of the host's falls between. */
void writers_expect(struct tracker *tracker, struct file *file, int handle);
/* FD is about to be given to the command. */
void writers_add(struct tracker *tracker, struct file *file, int fd);
/* For one that writers_check has just found to be open. */
bool writers_include_host(const struct file *file);
/* For ONLY, or with NULL for all. With IS_OVER, the command is known to have closed them. */
void writers_check(struct tracker *tracker, const struct file *only, bool is_over);
