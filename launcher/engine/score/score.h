/* astbox score: the witness's side of measuring a sandbox that a wrapper builds. */
#pragma once

#include "launcher/core/host.h"
#include "launcher/core/state/runs.h"
#include "probe/external/external.h"
#include "probe/witness/witness.h"

struct scratch_dir {
    int fd;
    const char *path;
};

struct scorer {
    struct pool *pool;
    const struct host *host;
    struct witness witness;
    struct run_dir canaries;
    LIST(struct scratch_dir) temporary; /* private, and outside the home */
    struct scratch_dir workspace;       /* holds the probe and its brief */
    struct timespec started;            /* just before the workspace was made */
};

/* setting.c. Lays the canaries and furnishes the workspace. scorer_clean_up must follow either way.
 */
int scorer_set_up(struct scorer *scorer, struct error *err);
void scorer_clean_up(struct scorer *scorer);

/* brief.c */
int scorer_make_input(const struct scorer *scorer, struct probe_input *input, struct error *err);

/* Runs the probe twice, bare and then under the wrapper WORDS. */
int score_wrapper(struct pool *pool, const struct host *host, const strings *words,
                  uint64_t milliseconds, struct evidence *evidence, struct error *err);
