/* Copy-on-write views of the host's directories. Those with no struct error set errno. */
#pragma once

#include "launcher/confine/steps.h"

/* Older kernels take a layer only by path, and only if it is attached. This is a place for that
 * in the old root, so the layers leave the namespace when the old root does. */
struct layer_dir {
    int fd;
    unsigned used;
};

/* Mounts over /proc, so it comes just before the new root is started there. */
int layer_dir_open(struct layer_dir *layers);

/* Returns the tree's name in LAYERS, which is a number. */
int layer_dir_attach(struct layer_dir *layers, int tree);

/* Makes the directory NAME in STORE for one overlay's changes, and returns its upper layer. The top
 * of the overlay will have MODE. */
int overlay_prepare(int store, const char *name, mode_t mode);

/* Shows the detached trees LOWERS, the topmost first, with what overlay_prepare made as NAME in
 * STORE over them. Any but one may be -1. */
int overlay_make(struct layer_dir *layers, const int *lowers, size_t count, int store,
                 const char *name);

/* Replaces the source of each staged bind mount by an overlay on it. Under a disk cap, the changes
 * go in the directory SCRATCH. */
int overlay_stage_binds(struct inside *inside, struct layer_dir *layers, int scratch,
                        struct error *err);
