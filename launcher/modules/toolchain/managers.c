/* Version managers, and the other tools that policies/toolchains.list knows by their place. */
#include <unistd.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/secret.h"
#include "common/text.h"
#include "launcher/core/places.h"
#include "launcher/modules/toolchain/search.h"

static const char *first_word(struct pool *pool, const char *line)
{
    return pool_copy_n(pool, line, strcspn(line, " "));
}

static const char *last_word(const char *line)
{
    return strrchr(line, ' ') + 1;
}

/* The rest of LINE, if KEY is its first word. */
static strings words_after(struct pool *pool, const char *line, const char *key)
{
    bool applies = starts_with(line, key) && line[strlen(key)] == ' ';
    return text_split(pool, applies ? line + strlen(key) : "", " ");
}

static const char *locate(struct pool *pool, const char *home, const char *place)
{
    policy_each(line, policy_moved_toolchains) {
        size_t length = strcspn(*line, " ");
        if (strncmp(place, *line, length) != 0 || !strchr("/", place[length]))
            continue;
        const char *moved =
            place_on_host(pool, home, pool_format(pool, "$%s%s", last_word(*line), place + length));
        if (moved)
            return moved;
    }
    return place[0] == '/' ? place : place_on_host(pool, home, place);
}

/* A folder above the workspace may have been a workspace itself, so a link counts only in the home.
 */
static void list_version_files(struct search *search, const char *key)
{
    policy_each(line, policy_version_files) {
        strings names = words_after(search->pool, *line, key);
        for (const char *dir = search->context->view.workspace; names.count && !streq(dir, "/");) {
            dir = path_parent(search->pool, dir);
            list_each(name, names) {
                struct resolved file;
                const char *path = path_join(search->pool, dir, *name);
                if (resolve_existing(search->pool, path, &file) && S_ISREG(file.status.st_mode) &&
                    (file.links.count == 0 || streq(dir, search->context->view.home)))
                    strings_add_once(search->pool, &search->paths, path);
            }
        }
    }
}

static void list_manager(struct search *search, const char *key, const char *home)
{
    struct pool *pool = search->pool;
    const char *name = pool_format(pool, "%s %s", key, home);
    if (strings_contain(&search->managers, name))
        return;
    list_add(pool, search->managers, name);
    policy_each(line, policy_toolchains) {
        strings places = words_after(pool, *line, key);
        list_each(place, places)
            strings_add_once(pool, &search->known, locate(pool, home, *place));
    }
    list_version_files(search, key);
}

void managers_list_usual(struct search *search)
{
    list_manager(search, "*", search->context->view.home);
}

/* The home whose KEY (such as "~/.pyenv") holds PATH, or NULL. It need not be $HOME, which a test
 * or a CI job may have moved while PATH stayed as it was. */
static const char *home_of(struct search *search, const char *path, const char *key)
{
    const char *home = search->context->view.home;
    if (path_within(path, locate(search->pool, home, key)))
        return home;
    const char *dir = key + strlen("~");
    const char *found = dir[1] == '.' ? strstr(path, dir) : NULL;
    if (!found || !strchr("/", found[strlen(dir)]) ||
        path_within(path, search->context->view.workspace))
        return NULL;
    return pool_copy_n(search->pool, path, (size_t)(found - path));
}

bool managers_list(struct search *search, const char *path)
{
    policy_each(line, policy_toolchains) {
        const char *key = first_word(search->pool, *line);
        const char *home = streq(key, "*") ? NULL : home_of(search, path, key);
        if (home)
            list_manager(search, key, home);
    }
    return path_within_any(path, &search->known);
}

const char *managers_store_of(struct search *search, const char *path)
{
    const struct view *view = &search->context->view;
    list_each(store, search->stores) {
        if (path_within(path, *store))
            return *store;
    }
    policy_each(place, policy_toolchain_stores) {
        struct resolved store;
        const char *spelling = locate(search->pool, view->home, *place);
        if (spelling && resolve_existing(search->context->pool, spelling, &store) &&
            path_within(path, store.path) && view_may_show_unasked(view, &store)) {
            list_each(link, store.links)
                list_add(search->context->pool, search->context->view.links, *link);
            list_add(search->pool, search->stores, store.path);
            return store.path;
        }
    }
    return NULL;
}

static bool shows_part_of(const struct view *view, const char *dir)
{
    list_each(bind, view->binds) {
        if (path_within(bind->path, dir) || path_within(dir, bind->path))
            return true;
    }
    return false;
}

static void pass_versions(struct context *context)
{
    strings *environment = &context->spec.environment;
    for (char *const *entry = environ; *entry; entry++) {
        const char *name = pool_copy_n(&context->scratch, *entry, strcspn(*entry, "="));
        if (text_matches(name, policy_version_variables) && !secret_in_variable(*entry) &&
            !strings_contain(&context->view.withheld_variables, name) &&
            !environment_get(environment->items, name))
            list_add(context->pool, *environment, pool_copy(context->pool, *entry));
    }
}

/* With no mounts, HOME is another directory, so even the usual place must be named. */
void managers_set_variables(struct context *context)
{
    struct pool *pool = context->pool;
    const struct view *view = &context->view;
    strings *environment = &context->spec.environment;
    pass_versions(context);
    policy_each(line, policy_moved_toolchains) {
        const char *place = first_word(pool, *line);
        const char *path = locate(pool, view->home, place);
        bool is_usual = streq(path, place_inside(pool, view->home, place));
        struct resolved real;
        if ((!is_usual || !spec_can_mount(&context->spec)) &&
            !environment_get(environment->items, last_word(*line)) &&
            resolve_existing(&context->scratch, path, &real) && shows_part_of(view, real.path))
            list_add(pool, *environment, pool_format(pool, "%s=%s", last_word(*line), path));
    }
}
