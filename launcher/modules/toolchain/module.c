#include <stdlib.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/core/places.h"
#include "launcher/modules/toolchain/search.h"
#include "launcher/modules/toolchain/toolchain.h"

static bool is_in_use(const struct context *context)
{
    return spec_confines_files(&context->spec) && !context->view.image.path;
}

static void follow_search_path(struct search *search)
{
    const char *search_path = getenv("PATH");
    strings entries = text_split(search->pool, search_path ? search_path : "", ":");
    list_each(entry, entries) {
        if (**entry == '/')
            follow_path_entry(search, path_tidy(search->pool, *entry));
    }
}

/* uv and editors use these without their being on PATH. */
static void follow_project_venvs(struct search *search)
{
    static const char *const names[] = {".venv", "venv"};
    const struct view *view = &search->context->view;
    array_each(name, names) {
        follow_venv(search, path_join(search->pool, view->workspace, *name));
        follow_venv(search, path_join(search->pool, view->start_dir, *name));
    }
}

static void find_personal_dirs(struct search *search)
{
    struct pool *pool = search->pool;
    policy_each(place, policy_personal_folders) {
        struct resolved dir;
        const char *path =
            place_on_host(pool, search->context->view.home, pool_format(pool, "%s/", *place));
        path = path_tidy(pool, path);
        list_add(pool, search->personal, resolve_path(pool, path, &dir) == 0 ? dir.path : path);
    }
}

/* It goes by the name too, for another home's. */
static bool holds_personal_dir(const struct search *search, const char *path)
{
    list_each(dir, search->personal) {
        if (path_within(*dir, path))
            return true;
    }
    policy_each(place, policy_personal_folders) {
        if (ends_with(path, *place + strlen("~")))
            return true;
    }
    return false;
}

static void show(struct search *search, const char *path)
{
    struct context *context = search->context;
    struct resolved place;
    if (resolve_existing(context->pool, path, &place) &&
        view_may_show_unasked(&context->view, &place) && !holds_personal_dir(search, place.path) &&
        !has_planted_link(search, &place))
        view_add_unasked(context, &place, BIND_TOOLCHAIN);
}

static int expose(void *self, struct context *context, struct error *err)
{
    (void)self;
    if (!is_in_use(context))
        return 0;
    struct search search = {context, &context->scratch, .reader = {HELPER_UNSET, .err = err}};
    managers_list_usual(&search);
    follow_search_path(&search);
    follow_project_venvs(&search);
    (void)helper_kill(&search.reader.helper);

    find_personal_dirs(&search);
    list_each(path, search.known)
        list_add(search.pool, search.paths, *path);
    strings_sort(&search.paths); /* a directory makes what is in it needless */
    list_each(path, search.paths)
        show(&search, *path);
    return search.reader.has_failed ? -1 : 0;
}

static bool is_mise_config(const char *path)
{
    static const char *const names[] = {"*mise*.toml", NULL};
    return text_matches(path, names);
}

/* With an empty mask over its configuration, mise would fall back on the system's programs. */
static int plan(void *self, struct context *context, struct error *err)
{
    (void)self;
    struct needs_reader reader = {HELPER_UNSET, .err = err};
    list_each(mask, context->view.masks) {
        const struct bind *bind = view_bind_at(&context->view, mask->path);
        if (mask->role != MASK_SECRET || *mask->content || !bind || bind->role != BIND_TOOLCHAIN ||
            !is_mise_config(mask->path))
            continue;
        strings lines = needs_ask(&reader, context->pool, NEEDS_VERSIONS, mask->path);
        list_each(line, lines)
            mask->content = pool_format(context->pool, "%s%s\n", mask->content, *line);
    }
    (void)helper_kill(&reader.helper);
    return reader.has_failed ? -1 : 0;
}

static int adjust(void *self, struct context *context, struct error *err)
{
    (void)self;
    (void)err;
    if (is_in_use(context))
        managers_set_variables(context);
    return 0;
}

const struct module toolchain_module = {
    .name = "toolchain",
    .expose = expose,
    .plan = plan,
    .adjust = adjust,
};
