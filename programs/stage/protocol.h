/* The helpers that read what a run staged:
 *
 *     astbox-seal    compares the upper layers with the host, and lists the changes
 *     astbox-review  reads the stored list, and finds conflicts and what is to be held back
 *     astbox-patch   has git make the patch, and escapes it
 */
#pragma once

#include "programs/stage/protocol/holds.h"
#include "programs/stage/protocol/reply.h"

#define STAGE_PATCH_DIR "patch" /* in the stage's directory, for git's repository */

struct stage_request {
    const struct stage *stage;
    int memory;           /* to seal: the directory of layers if that is in a tmpfs, or else -1 */
    bool lands_protected; /* to review: `apply --protected` */
    /* For the patch. */
    const change_list *changes; /* reviewed */
    const char *git;
    bool on_terminal;
};

/* These take a struct stage_request. */

int stage_seal_main(void *data, int channel);
int stage_review_main(void *data, int channel);
int stage_patch_main(void *data, int channel);
