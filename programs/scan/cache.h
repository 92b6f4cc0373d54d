/* Remembers verdicts on files and the listings of directories, so that a later search need only
 * stat them. Each is found by a keyed hash of its inode and change time, which no workload can set.
 * There is one cache for each root. It holds names, and no content. */
#pragma once

#include <pthread.h>

#include "programs/scan/protocol.h"

/* Up to TAG_SOURCE, a tag is the enum secret_kind of what the file holds. */
enum {
    TAG_SOURCE = SECRET_KIND_COUNT, /* these two hold for as long as git's index stays as it is */
    TAG_UNTRACKED,
    TAG_LISTING,
};

struct cached_listing {
    uint64_t hash;
    uint64_t offset; /* among the names */
    uint64_t length;
    uint64_t checksum;
};

struct kept_listing {
    uint64_t hash;
    const char *bytes;
    size_t length;
};

struct cache {
    unsigned char key[16];
    const uint64_t *slots; /* as they were stored: open addressing, with 0 for an empty one */
    size_t slot_count;
    const struct cached_listing *listings; /* sorted */
    size_t listing_count;
    const char *names;
    size_t names_length;
    int64_t started_ns;

    pthread_mutex_t lock;
    struct pool pool;
    LIST(uint64_t) kept;
    LIST(struct kept_listing) kept_listings;
    bool has_changed;
};

/* FILE may be NULL. A cache that is missing or damaged is empty. */
void cache_open(struct cache *cache, const char *file);

/* INDEX is git's, for the tags that depend on it, and otherwise NULL. */
uint64_t cache_hash(const struct cache *cache, unsigned tag, const char *name,
                    const struct stat *file, const struct stat *index);
/* These four are thread-safe. What is neither found nor added is forgotten. */
bool cache_has(struct cache *cache, uint64_t hash);
void cache_add(struct cache *cache, uint64_t hash, const struct stat *file);
const char *cache_find_listing(struct cache *cache, const struct stat *directory, size_t *length);
void cache_add_listing(struct cache *cache, const struct stat *directory, const char *listing,
                       size_t length);

/* Sends the supervisor what is to be stored for ROOT, if that has changed. */
void cache_send(struct cache *cache, const char *root, int channel);
