/* Follows PATH to the programs, and the programs to their interpreters and libraries.
 *
 * What the user has put on PATH may lead anywhere. What a workload could have written, in this run
 * or an earlier one, leads only to a program in one of the [toolchain-stores]. */
#include <fcntl.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/toolchain/search.h"

enum {
    MAX_FOLLOWED = 2048, /* programs, in all */
    MAX_DEPTH = 8,       /* from a program to its interpreter, and so on */
};

struct lead {
    const char *path;
    bool is_trusted; /* the file that named it is not a workload's */
    unsigned depth;
};

static void follow(struct search *search, struct lead lead);

static bool is_system(const struct view *view, const char *path)
{
    const struct bind *holder = view_bind_at(view, path);
    return holder && holder->role == BIND_SYSTEM &&
           !(path_within(path, view->home) && path_within(view->home, holder->path));
}

/* Any checkout or virtual environment may have been in a workspace once, unless it is a version
 * manager's own. */
static bool could_be_planted(struct search *search, const char *path)
{
    const struct view *view = &search->context->view;
    if (path_within(path, view->workspace) || view_is_writable(view, path))
        return true;
    if (is_system(view, path))
        return false;
    for (const char *dir = path_parent(search->pool, path); !path_within(view->home, dir);
         dir = path_parent(search->pool, dir)) {
        if (!path_within_any(dir, &search->known) &&
            (search_finds(search, dir, ".git") || search_finds(search, dir, "pyvenv.cfg")))
            return !managers_store_of(search, path);
    }
    return false;
}

bool has_planted_link(struct search *search, const struct resolved *place)
{
    list_each(link, place->links) {
        if (could_be_planted(search, link->path))
            return true;
    }
    return false;
}

/* A workload's path could take a detour through any of the user's links, to learn of them. */
static void keep_links(struct search *search, const struct resolved *place, bool is_trusted)
{
    struct pool *pool = search->context->pool;
    list_each(link, place->links) {
        if (is_trusted || ends_with(path_parent(search->pool, link->path), "/bin") ||
            managers_store_of(search, link->path))
            list_add(pool, search->context->view.links,
                     {pool_copy(pool, link->path), pool_copy(pool, link->target)});
    }
}

static bool is_program(const struct resolved *place)
{
    return S_ISREG(place->status.st_mode) && (place->status.st_mode & S_IXUSR);
}

static bool is_library_dir(const struct resolved *place)
{
    return S_ISDIR(place->status.st_mode) && (starts_with(path_name(place->path), "lib"));
}

static void follow_needs(struct search *search, const char *program, unsigned depth)
{
    static const char *const origins[] = {"$ORIGIN", "${ORIGIN}"};
    strings needs = needs_ask(&search->reader, search->pool, NEEDS_OF_PROGRAM, program);
    list_each(need, needs) {
        const char *path = *need;
        array_each(origin, origins) {
            if (starts_with(path, *origin))
                path = pool_format(search->pool, "%s%s", path_parent(search->pool, program),
                                   path + strlen(*origin));
        }
        if (path[0] == '/' && !is_system(&search->context->view, path))
            follow(search, (struct lead){path, !could_be_planted(search, program), depth + 1});
    }
}

/* Returns whether the installation at PREFIX is all that its programs need. */
static bool follow_installation(struct search *search, const char *prefix)
{
    if (prefix && search_finds(search, prefix, "pyvenv.cfg"))
        follow_venv(search, prefix);
    return prefix;
}

static bool is_new(struct search *search, const char *path)
{
    if (search->followed.count >= MAX_FOLLOWED || strings_contain(&search->followed, path))
        return false;
    list_add(search->pool, search->followed, path);
    return true;
}

static void follow(struct search *search, struct lead lead)
{
    const struct view *view = &search->context->view;
    struct resolved place;
    if (lead.depth > MAX_DEPTH || !resolve_existing(search->pool, lead.path, &place) ||
        !(is_program(&place) || (lead.depth > 0 && is_library_dir(&place))) ||
        path_within_any(place.path, &view->hidden))
        return;
    bool is_trusted = lead.is_trusted && !has_planted_link(search, &place);
    if (is_system(view, place.path)) {
        keep_links(search, &place, is_trusted);
        return;
    }
    const char *top = is_trusted ? "/" : managers_store_of(search, place.path);
    if (!top || (!is_trusted && !ends_with(path_parent(search->pool, place.path), "/bin")))
        return;
    keep_links(search, &place, is_trusted);
    if (!is_new(search, place.path))
        return;
    if (is_trusted)
        (void)managers_list(search, place.path);
    if (!follow_installation(search, installation_list(search, &place, top)) && is_program(&place))
        follow_needs(search, place.path, lead.depth);
}

void follow_venv(struct search *search, const char *dir)
{
    struct pool *pool = search->pool;
    const char *settings = path_join(pool, dir, "pyvenv.cfg");
    struct stat status;
    if (!is_new(search, settings) || checked_lstat(settings, &status) < 0)
        return;
    const char *python = path_join(pool, dir, "bin/python");
    follow(search, (struct lead){.path = python});
    if (checked_lstat(python, &status) < 0 || S_ISLNK(status.st_mode))
        return;
    strings homes = needs_ask(&search->reader, pool, NEEDS_OF_VENV, settings); /* --copies */
    if (homes.count > 0 && homes.items[0][0] == '/')
        follow(search, (struct lead){.path = path_join(pool, homes.items[0], "python3")});
}

static void follow_programs(struct search *search, const char *dir, bool only_links)
{
    SCOPED_DIR listing = checked_opendir(dir);
    size_t count = 0;
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        if (entry->d_type == DT_LNK && count++ < MAX_FOLLOWED)
            follow(search, (struct lead){path_join(search->pool, dir, entry->d_name), true, 0});
        else if (entry->d_type == DT_REG && !only_links && count++ < MAX_FOLLOWED)
            follow_needs(search, path_join(search->pool, dir, entry->d_name), 0);
    }
}

/* Installers write ~/.local/share/../bin, which works only if ~/.local/share is there. */
static void keep_detour(struct search *search, const char *entry)
{
    struct context *context = search->context;
    const char *detour = strstr(entry, "/../");
    struct resolved passed;
    if (detour &&
        resolve_existing(context->pool, pool_copy_n(search->pool, entry, (size_t)(detour - entry)),
                         &passed))
        list_add(context->pool, context->view.generated_files,
                 (struct generated){passed.path, NULL, "on the way to a toolchain"});
}

void follow_path_entry(struct search *search, const char *entry)
{
    const struct view *view = &search->context->view;
    if (is_system(view, entry)) {
        if (streq(entry, "/usr/local/bin"))
            follow_programs(search, entry, true);
        return;
    }
    struct resolved dir;
    bool exists = resolve_existing(search->pool, entry, &dir) && S_ISDIR(dir.status.st_mode);
    if (exists && !view_may_show_unasked(view, &dir))
        return;
    bool is_managed = !strstr(entry, "/../") && managers_list(search, entry);
    if (!exists || has_planted_link(search, &dir))
        return;
    keep_detour(search, entry);
    keep_links(search, &dir, true);
    if (is_system(view, dir.path) || !is_new(search, dir.path))
        return;
    is_managed |= managers_list(search, dir.path);
    if (!follow_installation(search, installation_list(search, &dir, "/")))
        follow_programs(search, dir.path, is_managed && !ends_with(dir.path, "/.local/bin"));
}
