/* astbox score: the witness's side of measuring a sandbox that a wrapper builds. */
#pragma once

#include "launcher/host/host.h"
#include "launcher/store/runs.h"
#include "probe/stranger/stranger.h"
#include "probe/witness/witness.h"

struct scratch_folder {
    int fd;
    const char *path;
};

struct trial {
    struct pool *pool;
    const struct host *host;
    struct witness witness;
    struct run_folder canaries;
    LIST(struct scratch_folder) temporary; /* private, and outside the home */
    struct scratch_folder workspace;       /* holds the probe and its brief */
    struct timespec started;               /* just before the workspace was made */
};

/* setting.c. Lays the canaries and furnishes the workspace. trial_clear must follow either way. */
int trial_set(struct trial *trial, struct error *err);
void trial_clear(struct trial *trial);

/* brief.c */
int trial_make_brief(const struct trial *trial, struct brief *brief, struct error *err);

/* Runs the probe twice, bare and then under the wrapper WORDS. */
int trial_hold(struct pool *pool, const struct host *host, const strings *words,
               uint64_t milliseconds, struct evidence *evidence, struct error *err);
