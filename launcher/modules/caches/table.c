/* Reads policies/caches.list. */
#include "common/policies.h"
#include "common/text.h"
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
        else if (streq(field, "names"))
            add_words(pool, &cache->names, &words);
        else if (streq(field, "only"))
            add_words(pool, &cache->only, &words);
        else if (streq(field, "index"))
            add_words(pool, &cache->index, &words);
        else if (streq(field, "records"))
            add_words(pool, &cache->records, &words);
        else if (streq(field, "responses"))
            add_words(pool, &cache->responses, &words);
        else if (streq(field, "stamps"))
            add_words(pool, &cache->stamps, &words);
        else if (streq(field, "sets"))
            add_words(pool, &cache->variables, &words);
        else if (streq(field, "read-only"))
            cache->works_read_only = true;
    }
    return caches;
}
