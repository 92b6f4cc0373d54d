/* The directory of a run in progress. Its supervisor holds a lock on it, so one that is not locked
 * was left by a supervisor that was killed, and the next launch finishes its work. */
#pragma once

#include "common/error.h"
#include "common/prerun.h"

enum {
    RUN_HEARTBEAT_SECONDS = 5
};

#define RUN_CGROUPS_FILE "cgroups" /* lists the run's cgroups */

struct run_dir {
    int fd;
    const char *path;
};

int run_dir_create(struct pool *pool, const char *state, const char *id, struct run_dir *dir,
                   struct error *err);
void run_dir_remove(struct run_dir *dir);

int run_dir_store_prerun(const struct run_dir *dir, const struct prerun_state *prerun,
                         struct error *err);
/* Returns false if there is none. Its `until` is the run's last heartbeat. */
bool run_dir_load_prerun(struct pool *pool, const struct run_dir *dir, struct prerun_state *prerun);

/* Marks the run as still alive, so that a late scan can tell its changes from the user's. */
void run_dir_heartbeat(const struct run_dir *dir);

/* Calls RECOVER for each run that was killed, and then removes its directory. */
void runs_recover(const char *state, void (*recover)(void *data, const struct run_dir *dir),
                  void *data);

const char *quarantine_dir(struct pool *pool, const char *state, const char *id);
