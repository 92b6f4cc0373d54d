#include "programs/scan/cache.h"

#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/policies.h"

#define FORMAT "astbox scan 1"

struct header {
    char format[16];
    unsigned char rules[16]; /* a verdict holds only under the rules that gave it */
    unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t slot_count; /* the slots follow, then the listings, then their names */
    uint64_t listing_count;
};

static struct header header_with(const unsigned char *key)
{
    static const char *const *const policies[] = {
        policy_secret_files,     policy_key_files,         policy_login_files,
        policy_login_lines,      policy_settings_files,    policy_token_shapes,
        policy_secret_keys,      policy_placeholders,      policy_plain_passwords,
        policy_test_directories, policy_certificate_files, policy_test_key_stores,
    };
    struct header header = {.format = FORMAT};
    SCOPED(buf_free) struct buf rules = {0};
    buf_add(&rules, ASTBOX_VERSION);
    array_each(policy, policies) {
        policy_each(line, *policy)
            buf_add_n(&rules, *line, strlen(*line) + 1);
    }
    memcpy(header.key, key, sizeof header.key);
    (void)crypto_shorthash(header.rules, (unsigned char *)rules.data, rules.length, key);
    return header;
}

static bool load(struct cache *cache, const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size <= (off_t)sizeof(struct header))
        return false;
    size_t size = (size_t)status.st_size;
    const struct header *stored = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (stored == MAP_FAILED || stored->slot_count > size || stored->listing_count > size)
        return false;
    struct header expected = header_with(stored->key);
    size_t tables = sizeof *stored + stored->slot_count * sizeof *cache->slots +
                    stored->listing_count * sizeof *cache->listings;
    /* The last two bytes are NULs, so that no name runs off the end. */
    if (memcmp(stored, &expected, offsetof(struct header, slot_count)) != 0 || tables + 2 > size ||
        memcmp((const char *)stored + size - 2, "\0", 2) != 0)
        return false;
    memcpy(cache->key, stored->key, sizeof cache->key);
    cache->slots = (const uint64_t *)(stored + 1);
    cache->slot_count = stored->slot_count;
    cache->listings = (const struct cached_listing *)(cache->slots + cache->slot_count);
    cache->listing_count = stored->listing_count;
    cache->names = (const char *)stored + tables;
    cache->names_length = size - tables - 2;
    return true;
}

void cache_open(struct cache *cache, const char *file)
{
    *cache = (struct cache){.started_ns = clock_ns(CLOCK_REALTIME_COARSE),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((!file || !load(cache, file)) &&
        getrandom(cache->key, sizeof cache->key, 0) != sizeof cache->key)
        cache->started_ns = 0; /* with no key, has_settled must let nothing be cached */
}

uint64_t cache_hash(const struct cache *cache, unsigned tag, const char *name,
                    const struct stat *file, const struct stat *index)
{
    struct {
        uint64_t fields[7];
        char name[NAME_MAX + 1];
    } input;
    const uint64_t fields[] = {
        tag,
        file->st_ino,
        (uint64_t)file->st_size,
        (uint64_t)timespec_ns(file->st_ctim),
        (uint64_t)file->st_mtim.tv_sec ^ (uint64_t)file->st_mtim.tv_nsec << 32,
        index ? index->st_ino : 0,
        index ? (uint64_t)timespec_ns(index->st_ctim) : 0,
    };
    size_t length = strnlen(name, sizeof input.name);
    memcpy(input.fields, fields, sizeof fields);
    memcpy(input.name, name, length);
    uint64_t hash = 0;
    (void)crypto_shorthash((unsigned char *)&hash, (unsigned char *)&input, sizeof fields + length,
                           cache->key);
    return hash ? hash : 1;
}

/* The slot that holds HASH, or else the empty one where it would go; or COUNT if there is none. */
static size_t find_slot(const uint64_t *slots, size_t count, uint64_t hash)
{
    for (size_t tries = 0; tries < count; tries++) {
        size_t at = (hash + tries) % count;
        if (slots[at] == hash || slots[at] == 0)
            return at;
    }
    return count;
}

static void keep(struct cache *cache, uint64_t hash, bool is_new)
{
    pthread_mutex_lock(&cache->lock);
    list_add(&cache->pool, cache->kept, hash);
    cache->has_changed |= is_new;
    pthread_mutex_unlock(&cache->lock);
}

bool cache_has(struct cache *cache, uint64_t hash)
{
    size_t at = find_slot(cache->slots, cache->slot_count, hash);
    if (at == cache->slot_count || cache->slots[at] == 0)
        return false;
    keep(cache, hash, false);
    return true;
}

/* A file that changed in the current tick of its filesystem's clock could change again, and keep
 * its change time. */
static bool has_settled(const struct cache *cache, const struct stat *file)
{
    int64_t tick = file->st_ctim.tv_nsec ? 20 * NS_PER_MS : 2 * NS_PER_SECOND;
    return timespec_ns(file->st_ctim) + tick < cache->started_ns;
}

void cache_add(struct cache *cache, uint64_t hash, const struct stat *file)
{
    if (has_settled(cache, file))
        keep(cache, hash, true);
}

/* Both kinds of listing start with their hash. */
static int compare_listings(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

/* A damaged hash is only a miss, but a damaged listing would hide files. */
static uint64_t checksum(const struct cache *cache, const char *bytes, size_t length)
{
    uint64_t sum = 0;
    (void)crypto_shorthash((unsigned char *)&sum, (const unsigned char *)bytes, length, cache->key);
    return sum;
}

const char *cache_find_listing(struct cache *cache, const struct stat *directory, size_t *length)
{
    uint64_t hash = cache_hash(cache, TAG_LISTING, "", directory, NULL);
    const struct cached_listing *found = cache->listing_count == 0
                                             ? NULL
                                             : bsearch(&hash, cache->listings, cache->listing_count,
                                                       sizeof *found, compare_listings);
    if (!found || found->offset > cache->names_length ||
        found->length > cache->names_length - found->offset ||
        found->checksum != checksum(cache, cache->names + found->offset, found->length))
        return NULL;
    *length = found->length;
    pthread_mutex_lock(&cache->lock);
    list_add(&cache->pool, cache->kept_listings,
             (struct kept_listing){hash, cache->names + found->offset, *length});
    pthread_mutex_unlock(&cache->lock);
    return cache->names + found->offset;
}

void cache_add_listing(struct cache *cache, const struct stat *directory, const char *listing,
                       size_t length)
{
    if (!has_settled(cache, directory))
        return;
    uint64_t hash = cache_hash(cache, TAG_LISTING, "", directory, NULL);
    pthread_mutex_lock(&cache->lock);
    list_add(&cache->pool, cache->kept_listings,
             (struct kept_listing){hash, pool_copy_n(&cache->pool, listing, length), length});
    cache->has_changed = true;
    pthread_mutex_unlock(&cache->lock);
}

static void write_listings(struct cache *cache, struct buf *out)
{
    if (cache->kept_listings.count > 0)
        qsort(cache->kept_listings.items, cache->kept_listings.count, sizeof(struct kept_listing),
              compare_listings);
    uint64_t offset = 0;
    list_each(kept, cache->kept_listings) {
        struct cached_listing listing = {kept->hash, offset, kept->length,
                                         checksum(cache, kept->bytes, kept->length)};
        buf_add_n(out, &listing, sizeof listing);
        offset += kept->length;
    }
    list_each(kept, cache->kept_listings)
        buf_add_n(out, kept->bytes, kept->length);
    buf_add_n(out, "\0", 2);
}

void cache_send(struct cache *cache, const char *root, int channel)
{
    if (!cache->has_changed)
        return;
    struct header header = header_with(cache->key);
    header.slot_count = cache->kept.count + cache->kept.count / 2 + 1;
    header.listing_count = cache->kept_listings.count;
    size_t size = header.slot_count * sizeof(uint64_t);
    SCOPED(buf_free) struct buf out = {0};
    buf_add_n(&out, &header, sizeof header);
    uint64_t *slots = memset(buf_reserve(&out, size), 0, size);
    list_each(hash, cache->kept)
        slots[find_slot(slots, header.slot_count, *hash)] = *hash;
    buf_resize(&out, sizeof header + size);
    write_listings(cache, &out);
    if (out.length <= SCAN_MAX_CACHE_BYTES)
        finding_send(channel, &(struct finding){FINDING_CACHE, root, .data = out.data,
                                                .length = out.length});
}
