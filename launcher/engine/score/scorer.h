/* What the files of `astbox score` share. */
#pragma once

#include "launcher/engine/run.h"
#include "launcher/engine/score/score.h"
#include "probe/external/external.h"

struct scratch_dir {
    int fd;
    const char *path;
};

struct scorer {
    /* It builds no sandbox. It holds the witness, the canaries' directory and the loop, and lets
     * the modules list the paths to try. */
    struct run *run;
    struct context *context;
    LIST(struct scratch_dir) temporary; /* private, and outside the home */
    struct scratch_dir workspace;       /* holds the probe and its input */
    struct timespec started;            /* just before the workspace was made */
};

/* setup.c. Places the canaries and fills the workspace. scorer_clean_up must follow either way. */
int scorer_set_up(struct scorer *scorer, const struct score_request *request, struct error *err);
void scorer_clean_up(struct scorer *scorer);

/* input.c */
int scorer_make_input(const struct scorer *scorer, struct probe_input *input, struct error *err);
