/* The directory of snapshots, within astbox's state.
 *
 *     NAME/manifest
 *     NAME/objects/SHA-256
 *     .ID/                   a draft, or what has been replaced or removed
 *
 * A snapshot never changes: a whole new one takes its place in one step. Whoever uses a directory
 * holds a shared lock on it, and a hidden one is deleted once nobody does. */
#pragma once

#include "programs/snapshot/protocol/manifest.h"

enum {
    SNAPSHOT_NAME_SIZE = 65
};

int store_check_name(const char *name, struct error *err);
strings store_names(struct pool *pool, int store);

struct snapshot {
    int dir, manifest_file;
    struct manifest manifest;
};

#define SNAPSHOT_UNSET                 \
    {                                  \
        .dir = -1, .manifest_file = -1 \
    }

/* Leaves `manifest` unread. err->code is ENOENT if there is none of that name. */
int snapshot_open_files(int store, const char *name, struct snapshot *snapshot, struct error *err);
void snapshot_close(struct snapshot *snapshot);
/* Returns -1 with errno. Reading it leaves no trace that another run could see. */
int snapshot_open_object(int dir, const char *sha256);

struct draft {
    int store; /* not its own */
    int dir, objects;
    char name[32];
};

#define DRAFT_UNSET                           \
    {                                         \
        .store = -1, .dir = -1, .objects = -1 \
    }

int draft_open(int store, struct draft *draft, struct error *err);
/* The caller must hold the store's lock. */
int draft_publish(struct draft *draft, const char *name, struct error *err);
/* Deletes it, unless it was published. */
void draft_close(struct draft *draft);

/* Returns a descriptor that keeps other writers out until it is closed. */
int store_lock(int store, struct error *err);
int store_remove(int store, const char *name, struct error *err);
/* Deletes the hidden directories that nobody uses. */
void store_remove_stale(int store);
