/* The helpers that read what a run staged:
 *
 *     astbox-seal    compares the upper layers with the host, and lists the changes
 *     astbox-review  reads the stored list, and finds conflicts and what is to be held back
 */
#pragma once

#include "programs/stage/protocol/holds.h"
#include "programs/stage/protocol/reply.h"

struct stage_request {
    const struct stage *stage;
    int memory;           /* to seal: the directory of layers if that is in a tmpfs, or else -1 */
    bool lands_protected; /* to review: `apply --protected` */
};

/* These take a struct stage_request. */

int stage_seal_main(void *data, int channel);
int stage_review_main(void *data, int channel);
