#include "programs/scan/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/inotify.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/pool.h"

static int compare_claims(const void *left, const void *right)
{
    uint64_t first = ((const struct claim *)left)->key;
    uint64_t second = ((const struct claim *)right)->key;
    return (first > second) - (first < second);
}

static struct held_claim *find(const struct claims *claims, uint64_t key)
{
    struct held_claim *const *node =
        tfind(&(struct claim){.key = key}, &claims->tree, compare_claims);
    return node ? *node : NULL;
}

static void hold(struct claims *claims, struct claim claim)
{
    struct held_claim *held = find(claims, claim.key);
    if (held) {
        claim.is_open |= held->claim.is_open;
        held->claim = claim;
        held->unmatched++;
        return;
    }
    held = malloc(sizeof *held);
    if (!held)
        out_of_memory();
    *held = (struct held_claim){claim, 1, NULL, claims->all};
    claims->all = held;
    if (!tsearch(held, &claims->tree, compare_claims))
        out_of_memory();
}

void claims_update(struct claims *claims)
{
    uint64_t count = atomic_load(&claims->ring->count);
    if (count - claims->taken > CLAIM_RING_SIZE)
        claims->taken = count - CLAIM_RING_SIZE;
    for (; claims->taken < count; claims->taken++)
        hold(claims, claims->ring->claims[claims->taken % CLAIM_RING_SIZE]);
}

/* The kernel gives no read lease on a file that is open for writing. A lease can make somebody
 * else's open fail, so it is asked for only once the command has left the name alone for a while.
 */
static void ask_whether_open(struct held_claim *held)
{
    SCOPED_FD fd = open(held->unwatched_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    held->claim.is_open = fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
    free(held->unwatched_path);
    held->unwatched_path = NULL;
}

void claims_expire(struct claims *claims, int64_t idle_ms)
{
    enum {
        STEP_MS = 250,
        MAX_OPEN_FILES = 100000, /* one in a directory that is not watched is never seen to close */
    };
    int64_t horizon_ms = idle_ms - CLAIM_SECONDS * 1000L;
    if (horizon_ms < claims->horizon_ms + STEP_MS)
        return;
    claims->horizon_ms = horizon_ms;
    size_t open_files = 0;
    for (struct held_claim **link = &claims->all, *held = NULL; (held = *link);) {
        if (held->claim.at_ms < horizon_ms && held->unwatched_path)
            ask_whether_open(held);
        if (held->claim.at_ms >= horizon_ms ||
            (held->claim.is_open && ++open_files <= MAX_OPEN_FILES)) {
            link = &held->next;
            continue;
        }
        *link = held->next;
        (void)tdelete(held, &claims->tree, compare_claims);
        free(held);
    }
}

struct held_claim *claims_find(const struct claims *claims, enum claim_kind kind,
                               struct directory_id directory, const char *name)
{
    return claims->all ? find(claims, claim_key(kind, directory, name)) : NULL;
}

bool claims_cover(struct claims *claims, struct directory_id directory, const char *name,
                  uint32_t mask)
{
    struct held_claim *held = claims_find(claims, CLAIM_ENTRY, directory, name);
    if ((mask & (IN_CREATE | IN_MOVED_TO)) && held && held->unmatched > 0) {
        held->unmatched--;
        return true;
    }
    held = claims_find(claims, CLAIM_WRITE, directory, name);
    if ((mask & (IN_MOVED_TO | IN_ATTRIB)) || !held || held->unmatched == 0)
        return false;
    held->claim.is_open = !(mask & IN_CLOSE_WRITE);
    held->unmatched -= !held->claim.is_open;
    return true;
}

bool claims_release(struct claims *claims, struct directory_id directory, const char *name)
{
    struct held_claim *held = claims_find(claims, CLAIM_WRITE, directory, name);
    if (!held || !held->claim.is_open)
        return false;
    held->claim.is_open = false;
    held->unmatched -= held->unmatched > 0;
    return true;
}

void claims_add_open(struct claims *claims, struct directory_id directory, const char *name)
{
    hold(claims,
         (struct claim){claim_key(CLAIM_WRITE, directory, name), clock_ms(CLOCK_MONOTONIC), true});
}
