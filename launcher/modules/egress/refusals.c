#include "launcher/modules/egress/refusals.h"

#include "launcher/modules/blocks/blocks.h"

void refusals_add_failure(struct refusals *refusals, const char *text)
{
    list_each(line, refusals->lines) {
        if (streq(line->text, text)) {
            line->count++;
            return;
        }
    }
    if (refusals->lines.count == MAX_REFUSAL_LINES)
        refusals->unlisted++;
    else
        list_add(&refusals->pool, refusals->lines,
                 (struct refusal){pool_copy(&refusals->pool, text), 1});
}

void refusals_add(struct refusals *refusals, struct destination to, const char *reason)
{
    SCOPED(pool_free) struct pool scratch = {0};
    if (refusals->context)
        blocks_note(refusals->context, BLOCK_HOST, destination_format(&scratch, to), reason);
}

void refusals_add_unsent(struct refusals *refusals, struct destination to)
{
    SCOPED(pool_free) struct pool scratch = {0};
    refusals_add_failure(refusals, pool_format(&scratch,
                                               "the run ended before %s had taken all that was "
                                               "sent to it, so that connection was reset",
                                               destination_format(&scratch, to)));
}

void refusals_add_host(struct refusals *refusals, struct destination to)
{
    refusals_add(refusals, to, NULL);
}

static const char *describe_limit(struct pool *pool, enum proxy_limit limit, unsigned value)
{
    if (limit == LIMIT_OF_DIALS)
        return pool_format(pool,
                           "%u connections were being dialled at once, which is the limit, so "
                           "others had to wait; many allowed hosts may be down",
                           value);
    if (limit == LIMIT_OF_NAMES)
        return pool_format(pool,
                           "more than %u names were looked up under one wildcard, so the rest "
                           "got no address; allow fewer wildcards, or use L4:2",
                           value);
    return pool_format(pool, "%u connections were open at once, %s, so others %s%s", value,
                       value < MAX_CONNECTIONS ? "the most that the hard limit on open files allows"
                                               : "which is the limit",
                       limit == LIMIT_OF_CONNECTIONS_RESET ? "were reset" : "had to wait",
                       value < MAX_CONNECTIONS ? "; raise 'ulimit -Hn'" : "");
}

void refusals_summarise(const struct refusals *refusals, struct pool *pool, strings *lines)
{
    for (enum proxy_limit limit = 0; limit < PROXY_LIMIT_COUNT; limit++) {
        bool is_implied =
            limit == LIMIT_OF_CONNECTIONS_WAITED && refusals->limits[LIMIT_OF_CONNECTIONS_RESET];
        if (refusals->limits[limit] && !is_implied)
            list_add(pool, *lines, describe_limit(pool, limit, refusals->limits[limit]));
    }
    list_each(line, refusals->lines) {
        const char *times = line->count > 1 ? pool_format(pool, " (%lu times)", line->count) : "";
        list_add(pool, *lines, pool_format(pool, "%s%s", line->text, times));
    }
    if (refusals->unlisted > 0)
        list_add(pool, *lines,
                 pool_format(pool, "%lu more connections failed", refusals->unlisted));
}

void refusals_clear(struct refusals *refusals)
{
    pool_free(&refusals->pool);
    *refusals = (struct refusals){.context = refusals->context};
}
