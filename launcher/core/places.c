#include "launcher/core/places.h"

#include <stdlib.h>

#include "common/path.h"

/* GOPATH is a list, and Go writes to the first. */
static const char *beneath_variable(struct pool *pool, const char *name, const char *rest)
{
    const char *value = getenv(name);
    if (!value || value[0] != '/')
        return NULL;
    int length = (int)(streq(name, "GOPATH") ? strcspn(value, ":") : strlen(value));
    return path_tidy(pool, pool_format(pool, "%.*s/%s", length, value, rest));
}

const char *place_on_host(struct pool *pool, const char *home, const char *place)
{
    static const char *const bases[][2] = {
        {"~/.cache/", "XDG_CACHE_HOME"},
        {"~/.config/", "XDG_CONFIG_HOME"},
        {"~/.local/share/", "XDG_DATA_HOME"},
        {"~/.local/state/", "XDG_STATE_HOME"},
    };
    if (place[0] == '$') {
        size_t length = strcspn(place, "/");
        return beneath_variable(pool, pool_copy_n(pool, place + 1, length - 1), place + length);
    }
    array_each(base, bases) {
        const char *moved = starts_with(place, (*base)[0])
                                ? beneath_variable(pool, (*base)[1], place + strlen((*base)[0]))
                                : NULL;
        if (moved)
            return moved;
    }
    return place_inside(pool, home, place);
}

const char *place_inside(struct pool *pool, const char *home, const char *place)
{
    return path_join(pool, home, place + strlen("~/"));
}
