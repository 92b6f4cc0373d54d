/* Where the caller's own tools keep their caches. */
#include <fcntl.h>

#include "common/fd.h"
#include "common/ini.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/core/places.h"
#include "launcher/modules/caches/parts.h"

enum {
    MAX_SETTINGS_BYTES = 64 * 1024
};

/* The file may hold logins, so all of it stays in the scratch pool. */
static const char *read_setting(struct context *context, const char *path, const char *key)
{
    struct pool *scratch = &context->scratch;
    const struct view *view = &context->view;
    struct resolved file;
    SCOPED(buf_free) struct buf text = {0};
    if (!resolve_existing(scratch, path, &file) || path_within(file.path, view->workspace) ||
        view_is_writable(view, file.path) || view_untrusted_link(view, &file) ||
        file_read(AT_FDCWD, file.path, MAX_SETTINGS_BYTES, &text) < 0)
        return NULL;
    strings lines = text_split(scratch, text_after_mark(buf_text(&text)), "\r\n");
    assignments settings = ini_parse(scratch, &lines, ends_with(path, ".yaml") ? ":" : "=");
    const char *value = NULL;
    list_each(setting, settings) {
        if (streq(setting->key, key))
            value = ini_unquote(scratch, setting->value);
    }
    return value;
}

/* PLACE is FILE#KEY, and perhaps a path beneath that. */
static const char *locate_by_setting(struct context *context, const char *place)
{
    struct pool *pool = context->pool;
    const char *home = context->view.home;
    const char *key = strchr(place, '#') + 1;
    const char *rest = strchrnul(key, '/');
    const char *file = place_on_host(pool, home, pool_copy_n(pool, place, strcspn(place, "#")));
    const char *value = read_setting(context, file, pool_copy_n(pool, key, (size_t)(rest - key)));
    if (value && starts_with(value, "~/"))
        value = place_inside(pool, home, value);
    return value && value[0] == '/' ? path_tidy(pool, pool_format(pool, "%s%s", value, rest))
                                    : NULL;
}

const char *cache_locate(struct context *context, const struct cache *cache)
{
    list_each(place, cache->places) {
        const char *path = strchr(*place, '#')
                               ? locate_by_setting(context, *place)
                               : place_on_host(context->pool, context->view.home, *place);
        if (path && cache_is_pnpm_store(cache) && ends_with(*place, "/store"))
            return pnpm_default_store(context, path);
        if (path)
            return path;
    }
    return NULL;
}
