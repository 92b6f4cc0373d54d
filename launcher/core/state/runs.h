/* The directory of a run in progress. Its supervisor holds a lock on it, so one that is not locked
 * was left by a supervisor that was killed, and the next launch finishes its work. */
#pragma once

#include "common/error.h"
#include "common/pool.h"

#define RUN_CGROUPS_FILE "cgroups" /* lists the run's cgroups */
/* These are empty, and tell of the run without waking a supervisor that is stopped. */
#define RUN_DETACHABLE_FILE "detachable"
#define RUN_DETACHED_FILE "detached"

struct run_port {
    uint16_t outside;
    uint16_t inside;
};
typedef LIST(struct run_port) run_ports;

struct run_dir {
    int fd;
    const char *path;
};

int run_dir_create(struct pool *pool, const char *state, const char *id, struct run_dir *dir,
                   struct error *err);
void run_dir_remove(struct run_dir *dir);
/* For another process, which has the directory's PATH. */
bool run_dir_has(const char *path, const char *file);

/* The published ports. The first returns -1 with errno. */
int run_dir_write_ports(const struct run_dir *dir, const run_ports *ports);
run_ports run_dir_read_ports(struct pool *pool, const char *path);

/* Calls RECOVER for each run that was killed, and then removes its directory. */
void runs_recover(const char *state, void (*recover)(void *data, const struct run_dir *dir),
                  void *data);

const char *quarantine_dir(struct pool *pool, const char *state, const char *id);
