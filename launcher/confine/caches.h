/* Mounts the host's package caches, copy-on-write. */
#pragma once

#include "launcher/confine/overlay.h"

struct cache_mounter {
    struct layer_dir *layers;
    int store; /* holds what is written to each cache */
};

/* The store is in the directory SCRATCH, unless the spec names one. */
int caches_open_store(struct inside *inside, struct cache_mounter *mounter, int scratch,
                      struct error *err);

/* Mounts CACHE on POINT. HOSTS is the host's tree, detached and read-only. Sets errno. */
int cache_mount(const struct cache_mounter *mounter, const struct mount *cache, int hosts,
                int point);
