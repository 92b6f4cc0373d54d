/* The directory of a run in progress. Its supervisor holds a lock on it, so one that is not locked
 * was left by a supervisor that was killed, and the next launch finishes its work. */
#pragma once

#include "common/error.h"
#include "common/pool.h"

#define RUN_CGROUPS_FILE "cgroups" /* lists the run's cgroups */

struct run_dir {
    int fd;
    const char *path;
};

int run_dir_create(struct pool *pool, const char *state, const char *id, struct run_dir *dir,
                   struct error *err);
void run_dir_remove(struct run_dir *dir);

/* Calls RECOVER for each run that was killed, and then removes its directory. */
void runs_recover(const char *state, void (*recover)(void *data, const struct run_dir *dir),
                  void *data);

const char *quarantine_dir(struct pool *pool, const char *state, const char *id);
