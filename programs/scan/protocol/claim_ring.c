#include "programs/scan/protocol/claim_ring.h"

#include <sodium.h>
#include <sys/mman.h>

#include "common/clock.h"

uint64_t claim_key(enum claim_kind kind, struct directory_id directory, const char *name)
{
    uint64_t key = 0;
    (void)crypto_shorthash((unsigned char *)&key, (const unsigned char *)name, strlen(name),
                           (const unsigned char *)&directory);
    return key ^ kind;
}

struct claim_ring *claim_ring_new(void)
{
    struct claim_ring *ring =
        mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return ring == MAP_FAILED ? NULL : ring;
}

void claim_ring_free(struct claim_ring **ring)
{
    if (*ring)
        (void)munmap(*ring, sizeof **ring);
    *ring = NULL;
}

void claim_post(struct claim_ring *ring, uint64_t key, bool is_open)
{
    uint64_t count = atomic_load(&ring->count);
    ring->claims[count % CLAIM_RING_SIZE] = (struct claim){key, clock_ms(CLOCK_MONOTONIC), is_open};
    atomic_store(&ring->count, count + 1);
}
