#include "programs/agent/merge.h"

#include <fnmatch.h>

#include "common/text.h"

static const char *expand(const struct agent_request *request, const char *key)
{
    if (streq(key, "$WORKSPACE"))
        return request->workspace;
    return streq(key, "$PROJECT") ? request->project : key;
}

static bool matches(const struct agent_request *request, const char *pattern, const char *key)
{
    const char *path = expand(request, pattern);
    return path != pattern ? streq(path, key) : fnmatch(pattern, key, FNM_CASEFOLD) == 0;
}

static json_t *table_at(json_t *parent, const char *key)
{
    if (!json_is_object(json_object_get(parent, key)))
        (void)json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

/* Removes from FROM what the patterns of PATH lead to, and puts it in TO unless that is NULL. */
static void move(const struct agent_request *request, const char *const *path, json_t *from,
                 json_t *to)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(from, next, key, value)
    {
        if (!matches(request, *path, key))
            continue;
        if (path[1]) {
            move(request, path + 1, value, to ? table_at(to, key) : NULL);
            continue;
        }
        if (to)
            (void)json_object_set(to, key, value);
        (void)json_object_del(from, key);
    }
}

static void move_each(const struct agent_request *request, const strings *paths, json_t *from,
                      json_t *to)
{
    SCOPED(pool_free) struct pool pool = {0};
    list_each(path, *paths) {
        strings patterns = text_split(&pool, *path, ".");
        if (patterns.count > 0)
            move(request, patterns.items, from, to);
    }
}

json_t *merge_choose(const struct agent_request *request, const struct agent_file *file,
                     json_t *settings)
{
    json_t *chosen = file->keep.count > 0 ? json_object() : json_incref(settings);
    move_each(request, &file->keep, settings, chosen);
    move_each(request, &file->drop, chosen, NULL);
    return chosen;
}

/* Of a table that the user has removed, what the agent added stays. */
void merge_remove_old(json_t *kept, json_t *before, json_t *now)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(before, key, value)
    {
        json_t *table = json_object_get(kept, key);
        merge_remove_old(table, value, json_object_get(now, key));
        if (!json_object_get(now, key) && json_object_size(table) == 0)
            (void)json_object_del(kept, key);
    }
}

void merge_over(const struct agent_request *request, json_t *kept, json_t *values)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(values, key, value)
    {
        if (json_is_object(value))
            merge_over(request, table_at(kept, expand(request, key)), value);
        else
            (void)json_object_set(kept, expand(request, key), value);
    }
}
