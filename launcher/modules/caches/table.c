/* Reads policies/caches.list. */
#include "common/policies.h"
#include "common/text.h"
#include "launcher/core/places.h"
#include "launcher/modules/caches/parts.h"

static void add_words(struct pool *pool, strings *list, const strings *words)
{
    for (size_t i = 2; i < words->count; i++)
        list_add(pool, *list, words->items[i]);
}

cache_list caches_read_table(struct pool *pool)
{
    cache_list caches = {0};
    policy_each(line, policy_caches) {
        strings words = text_split(pool, *line, " ");
        if (caches.count == 0 || !streq(caches.items[caches.count - 1].name, words.items[0]))
            list_add(pool, caches, {.name = words.items[0]});
        struct cache *cache = &caches.items[caches.count - 1];
        const char *field = words.items[1];
        if (streq(field, "at"))
            add_words(pool, &cache->places, &words);
        else if (streq(field, "holds"))
            cache->marker = words.items[2];
        else if (streq(field, "only"))
            add_words(pool, &cache->only, &words);
        else if (streq(field, "index"))
            add_words(pool, &cache->index, &words);
        else if (streq(field, "read-only"))
            cache->works_read_only = true;
    }
    return caches;
}

const char *cache_locate(struct context *context, const struct cache *cache)
{
    list_each(place, cache->places) {
        const char *path = place_on_host(context->pool, context->view.home, *place);
        if (path)
            return streq(cache->name, "pnpm-store") ? pnpm_locate_store(context, path) : path;
    }
    return NULL;
}
