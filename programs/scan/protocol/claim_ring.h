/* Tells the command's writes from the host's, which inotify cannot. Before a call of the command's
 * makes or writes a file, the write broker posts a claim on that name, in memory that it shares
 * with the monitor. An event that no claim accounts for is the host's. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "common/base.h"

enum {
    CLAIM_RING_SIZE = 1 << 16, /* older claims are lost, and their files are then searched */
    CLAIM_SECONDS = 1,         /* in which the call must have had its effect */
};

enum claim_kind {
    CLAIM_WRITE, /* an open for writing, which ends with IN_CLOSE_WRITE */
    CLAIM_ENTRY, /* a new name, which is one IN_CREATE or IN_MOVED_TO */
};

struct directory_id {
    uint64_t device;
    uint64_t inode;
};

struct claim {
    uint64_t key;
    int64_t at_ms;
    bool is_open; /* the file is open, perhaps for hours, so the claim lasts until it is closed */
};

struct claim_ring {
    _Atomic uint64_t count;
    struct claim claims[CLAIM_RING_SIZE];
};

uint64_t claim_key(enum claim_kind kind, struct directory_id directory, const char *name);

/* Returns NULL with errno. */
struct claim_ring *claim_ring_new(void);
void claim_ring_free(struct claim_ring **ring);
void claim_post(struct claim_ring *ring, uint64_t key, bool is_open);
