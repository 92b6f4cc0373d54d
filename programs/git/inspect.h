/* The post-run scan's judgement of one place. postrun.c finds the places. */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "programs/git/outbox.h"

enum {
    /* A longer path to a directory leaves no room for the names of git's own files in it. */
    MAX_DIR_PATH = PATH_MAX - 65
};

/* Each thread has its own. */
struct postrun_scan {
    const struct prerun_state *prerun;
    struct outbox *outbox;
    pthread_mutex_t *lock; /* for the outbox; recursive */
    struct pool *pool;
};

struct open_dir {
    int fd;
    const char *path;
    /* A git directory that was not there before may have been put together from old files, so all
     * of it is judged, whatever its times say. */
    bool is_new;
};

/* Sends REQUEST to the supervisor, and returns the number in its reply. */
int postrun_ask(struct postrun_scan *scan, struct git_record request);
/* Has the supervisor quarantine NAME in the directory at PATH. */
void postrun_quarantine(struct postrun_scan *scan, const char *path, const char *name,
                        const char *reason);

/* Sets GITDIR's `is_new`. */
void inspect_gitdir(struct postrun_scan *scan, struct open_dir *gitdir);
/* DIR has an entry named .git. */
void inspect_checkout(struct postrun_scan *scan, const struct open_dir *dir);
void inspect_config(struct postrun_scan *scan, const struct open_dir *dir, const char *name);
/* Quarantines what has changed at PATH, which no mount could guard. */
void inspect_unguarded(struct postrun_scan *scan, const char *path);
/* Quarantines PATH if it now exists, or the first link on the way to it. */
void inspect_absent(struct postrun_scan *scan, const char *path);
