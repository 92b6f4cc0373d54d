#include "launcher/layers/secrets/cache.h"

#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "launcher/layers/secrets/protocol.h"
#include "launcher/store/state.h"

#define FORMAT "astbox scan 1"

enum {
    MAX_CACHES = 256
};

struct header {
    char format[16];
    unsigned char rules[16]; /* a verdict holds only under the rules that gave it */
    unsigned char key[crypto_shorthash_KEYBYTES];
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

void cache_open(struct cache *cache, const char *directory, const char *root)
{
    *cache = (struct cache){.started_ns = clock_ns(CLOCK_REALTIME_COARSE),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    const char *path = state_file_for(&cache->pool, directory, root);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    const struct header *stored = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size > (off_t)sizeof *stored)
        stored = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    struct header expected = stored == MAP_FAILED ? (struct header){0} : header_with(stored->key);
    if (stored == MAP_FAILED || memcmp(stored, &expected, sizeof expected) != 0) {
        if (getrandom(cache->key, sizeof cache->key, 0) != sizeof cache->key)
            cache->started_ns = 0; /* nothing is older, so nothing is kept */
        return;
    }
    memcpy(cache->key, stored->key, sizeof cache->key);
    cache->slots = (const uint64_t *)(stored + 1);
    cache->slot_count = ((size_t)status.st_size - sizeof *stored) / sizeof *cache->slots;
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
    cache->has_news |= is_new;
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

/* A file that was changed in this tick of its filesystem's clock could be changed again unseen. */
void cache_add(struct cache *cache, uint64_t hash, const struct stat *file)
{
    int64_t tick = file->st_ctim.tv_nsec ? 20 * NS_PER_MS : 2 * NS_PER_SECOND;
    if (timespec_ns(file->st_ctim) + tick < cache->started_ns)
        keep(cache, hash, true);
}

void cache_send(struct cache *cache, const char *root, int channel)
{
    if (!cache->has_news)
        return;
    size_t count = cache->kept.count + cache->kept.count / 2 + 1;
    size_t length = sizeof(struct header) + count * sizeof(uint64_t);
    struct header *header = pool_alloc(&cache->pool, length);
    uint64_t *slots = (uint64_t *)(header + 1);
    *header = header_with(cache->key);
    list_each(hash, cache->kept)
        slots[find_slot(slots, count, *hash)] = *hash;
    finding_send(channel,
                 &(struct finding){FINDING_CACHE, root, .data = (char *)header, .length = length});
}

struct stored {
    const char *name;
    int64_t written_ns;
};

static int newest_first(const void *left, const void *right)
{
    int64_t first = ((const struct stored *)left)->written_ns;
    int64_t second = ((const struct stored *)right)->written_ns;
    return (first < second) - (first > second);
}

/* Evals make a workspace for each sample, and never come back to it. */
static void prune(struct pool *pool, const char *directory)
{
    SCOPED_DIR dir = opendir(directory);
    LIST(struct stored) all = {0};
    for (const struct dirent *entry = NULL; dir && (entry = readdir(dir));) {
        if (entry->d_name[0] != '.')
            list_add(pool, all, (struct stored){pool_copy(pool, entry->d_name), 0});
    }
    if (all.count <= MAX_CACHES)
        return;
    list_each(each, all) {
        struct stat status;
        if (fstatat(dirfd(dir), each->name, &status, 0) == 0)
            each->written_ns = timespec_ns(status.st_mtim);
    }
    qsort(all.items, all.count, sizeof *all.items, newest_first);
    for (size_t i = MAX_CACHES / 2; i < all.count; i++)
        (void)unlinkat(dirfd(dir), all.items[i].name, 0);
}

void cache_store(const char *directory, const struct finding *sent)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = state_file_for(&pool, directory, sent->path);
    struct rlimit most; /* a write past it would raise a signal */
    if (!sent->data || getrlimit(RLIMIT_FSIZE, &most) < 0 || sent->length > most.rlim_cur)
        return;
    /* Only beneath a state directory that exists, since `astbox plan` makes none. */
    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return;
    if (access(path, F_OK) < 0)
        prune(&pool, directory);
    (void)state_replace(AT_FDCWD, path, sent->data, sent->length);
}
