/* Some package managers record a request with its login. A cache may have a hundred thousand
 * records, so astbox-caches reads them only when the cache has changed, and the verdict is stored.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "common/checked.h"
#include "common/clock.h"
#include "common/codec.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/stored.h"
#include "launcher/core/pattern.h"
#include "launcher/modules/caches/parts.h"
#include "programs/caches/protocol.h"

#define FORMAT "astbox logins 1"
/* A download changes a stamp first, and its record a moment later. */
#define SETTLING_NS INT64_C(2000000000)

enum {
    SEARCH_TIMEOUT_MS = 10 * 60 * 1000,
    MAX_ANSWER_BYTES = 16 * 1024,
};

struct verdict_on_cache {
    int64_t searched_ns; /* it holds for all that had changed by then */
    const char *suspect; /* or NULL */
};

static const char *identity_of(struct pool *pool, const struct cache *cache)
{
    const struct stat *status = &cache->place.status;
    return pool_format(pool, "%ju %s", (uintmax_t)status->st_ino, cache->place.path);
}

static struct verdict_on_cache recall(struct pool *pool, const char *file,
                                      const struct cache *cache)
{
    strings fields = {0};
    if (fields_read(pool, AT_FDCWD, file, FORMAT, &(strings *){&fields}, 1) < 0 ||
        fields.count < 2 || !streq(fields.items[0], identity_of(pool, cache)))
        return (struct verdict_on_cache){0};
    struct verdict_on_cache verdict = {strtoll(fields.items[1], NULL, 10), fields.items[2]};
    bool is_void = verdict.searched_ns > clock_ns(CLOCK_REALTIME) ||
                   (verdict.suspect && checked_access(verdict.suspect, F_OK) < 0);
    return is_void ? (struct verdict_on_cache){0} : verdict;
}

/* Only beneath a state directory that exists, since `astbox plan` makes none. */
static void remember(struct pool *pool, const char *file, const struct cache *cache,
                     const struct verdict_on_cache *verdict)
{
    const char *items[] = {identity_of(pool, cache),
                           pool_format(pool, "%" PRId64, verdict->searched_ns), verdict->suspect};
    const strings fields = {items, COUNT(items) - !verdict->suspect};
    if (mkdir(path_parent(pool, file), 0700) == 0 || errno == EEXIST)
        (void)fields_write(AT_FDCWD, file, FORMAT, &(const strings *){&fields}, 1);
}

static bool has_changed_since(struct pool *pool, const struct cache *cache, int64_t then_ns)
{
    list_each(pattern, cache->stamps) {
        strings paths = pattern_resolve(pool, cache->place.path, *pattern);
        list_each(path, paths) {
            struct stat status;
            if (checked_lstat(*path, &status) < 0 || timespec_ns(status.st_ctim) >= then_ns)
                return true;
        }
    }
    return timespec_ns(cache->place.status.st_ctim) >= then_ns;
}

static int search(struct pool *pool, const struct cache *cache, int64_t since_ns,
                  const char **suspect, struct error *err)
{
    const char *top = cache->place.path;
    struct login_search job = {top, cache->records, cache->responses, since_ns};
    const struct helper_request request = {
        "astbox-caches",           CONFINE_INSPECT, .access = {.readable = {&top, 1}},
        .main = login_search_main, .data = &job,    .has_stream = true};
    struct helper helper = HELPER_UNSET;
    if (helper_start(&request, &helper, err) < 0)
        return -1;
    SCOPED_CODEC answer = {.pool = pool};
    int received = codec_receive_until(&answer, helper.channel, MAX_ANSWER_BYTES, NULL,
                                       clock_ms(CLOCK_MONOTONIC) + SEARCH_TIMEOUT_MS);
    (void)helper_kill(&helper);
    codec_text(&answer, suspect);
    if (received == 0 && codec_is_complete(&answer) && (!*suspect || path_within(*suspect, top)))
        return 0;
    return fail(err, "L5: astbox-caches could not search %s; --no-caches does without it", top);
}

int cache_find_login(struct context *context, const struct cache *cache, const char **suspect,
                     struct error *err)
{
    struct pool *pool = &context->scratch;
    *suspect = NULL;
    if (cache->records.count == 0)
        return 0;
    const char *file = pool_format(pool, "%s/scans/%s", context->view.state, cache->name);
    struct verdict_on_cache verdict = recall(pool, file, cache);
    if (has_changed_since(pool, cache, verdict.searched_ns)) {
        int64_t since_ns = verdict.suspect ? 0 : verdict.searched_ns;
        verdict.searched_ns = clock_ns(CLOCK_REALTIME) - SETTLING_NS;
        if (search(pool, cache, since_ns, &verdict.suspect, err) < 0)
            return -1;
        remember(pool, file, cache, &verdict);
    }
    *suspect = verdict.suspect;
    return 0;
}
