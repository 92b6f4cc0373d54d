/* How much around a program must be shown for it to work. */
#include <fnmatch.h>

#include "common/checked.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/toolchain/search.h"

bool search_finds(struct search *search, const char *dir, const char *name)
{
    struct stat status;
    return checked_lstat(path_join(search->pool, dir, name), &status) == 0;
}

/* A part that is a link is followed no further than the prefix, as lib64 to lib. */
static void list_part(struct search *search, const char *prefix, const char *name)
{
    struct resolved part;
    const char *path = path_join(search->pool, prefix, name);
    if (!resolve_existing(search->pool, path, &part))
        return;
    if (part.links.count == 0) {
        strings_add_once(search->pool, &search->paths, path);
        return;
    }
    struct context *context = search->context;
    const struct link *link = &part.links.items[0];
    list_add(context->pool, context->view.links,
             {pool_copy(context->pool, link->path), pool_copy(context->pool, link->target)});
}

static void list_prefix(struct search *search, const char *prefix)
{
    policy_each(part, policy_prefix_parts)
        list_part(search, prefix, *part);
}

/* Returns whether DIR is of one of the kinds in [installations]. */
static bool list_known_kind(struct search *search, const char *dir)
{
    if (strings_contain(&search->prefixes, dir))
        return true;
    bool is_known = false;
    policy_each(line, policy_installations) {
        strings words = text_split(search->pool, *line, " ");
        if (!search_finds(search, dir, words.items[0]))
            continue;
        is_known = true;
        for (size_t i = 1; i < words.count; i++)
            list_part(search, dir, words.items[i]);
    }
    if (is_known) {
        list_add(search->pool, search->prefixes, dir);
        list_prefix(search, dir);
    }
    return is_known;
}

static bool may_be_prefix(const struct search *search, const char *dir, const char *top)
{
    return path_within(dir, top) &&
           view_may_show_unasked(&search->context->view, &(struct resolved){.path = dir});
}

/* As zig-0.14.0 or versions/2.1, where a program lies beside the rest of its archive. */
static bool is_release(struct search *search, const char *dir)
{
    return fnmatch("*[0-9].[0-9]*", path_name(dir), 0) == 0 && !search_finds(search, dir, ".git");
}

/* One of no known kind goes by its names. */
static void list_unknown_kind(struct search *search, const struct resolved *place, const char *dir,
                              const char *top)
{
    static const char modules[] = "/node_modules/";
    struct pool *pool = search->pool;
    const char *package = strstr(place->path, modules);
    const char *parent = path_parent(pool, dir);
    const char *shown = place->path;
    if (package)
        shown = pool_copy_n(pool, shown, (size_t)(package - shown) + strlen(modules) - 1);
    else if (ends_with(dir, "/bin") && may_be_prefix(search, parent, top))
        list_prefix(search, parent);
    else if (is_release(search, dir) && may_be_prefix(search, dir, top))
        shown = dir;
    strings_add_once(pool, &search->paths, shown);
}

const char *installation_list(struct search *search, const struct resolved *place, const char *top)
{
    struct pool *pool = search->pool;
    const char *dir = S_ISDIR(place->status.st_mode) ? place->path : path_parent(pool, place->path);
    const char *found = NULL;
    /* All the way up, since a virtual environment may be a part of Homebrew. */
    for (const char *above = dir; may_be_prefix(search, above, top) && !streq(above, "/");
         above = path_parent(pool, above)) {
        bool is_conda = found && search_finds(search, found, "conda-meta");
        if (!is_conda && list_known_kind(search, above) && !found)
            found = above;
    }
    if (found)
        strings_add_once(pool, &search->paths, place->path);
    else if (!path_within_any(place->path, &search->known))
        list_unknown_kind(search, place, dir, top);
    return found;
}
