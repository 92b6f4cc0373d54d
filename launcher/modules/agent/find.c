/* Finds the user's own files for an agent. Each is shown where it really is, with a link from where
 * the agent looks, so that links among them work as on the host. */
#include <fcntl.h>
#include <stdlib.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/core/pattern.h"
#include "launcher/modules/agent/parts.h"

#define WHY "your own, for the agent"

enum {
    MAX_FILES = 2048,
    LINK_DEPTH = 3,      /* how far beneath a directory links are looked for */
    MAX_ENTRIES = 10000, /* that are looked at for that, in all */
};

struct finder {
    struct agent *self;
    struct context *context;
    strings credentials; /* the places where logins are kept */
    strings settings;    /* where the user's settings really are */
    size_t entries;
};

/* The directory on the host that holds *NAME, which is then made relative to that. */
static const char *base_on_host(const struct finder *finder, const char **name)
{
    list_each(moved, finder->self->moved) {
        const char *value = getenv(moved->variable);
        size_t length = strlen(moved->dir);
        if (!value || *value != '/' || !starts_with(*name, moved->dir) ||
            (length > 0 && (*name)[length] != '/'))
            continue;
        *name += length + (length > 0);
        return path_tidy(finder->context->pool, value);
    }
    return finder->context->view.home;
}

static strings find_credentials(struct context *context)
{
    strings places = {0};
    policy_each(pattern, policy_credential_paths) {
        const char *rest = *pattern + (starts_with(*pattern, "~/") ? strlen("~/") : 0);
        strings paths = pattern_resolve(&context->scratch, context->view.home, rest);
        struct resolved place;
        list_each(path, paths) {
            if (resolve_existing(&context->scratch, *path, &place))
                list_add(&context->scratch, places, place.path);
        }
    }
    return places;
}

static bool holds_any(const char *dir, const strings *paths)
{
    list_each(path, *paths) {
        if (path_within(*path, dir))
            return true;
    }
    return false;
}

/* A link may lead anywhere. The search for secrets does not see a file that is copied, and would
 * leave in a directory's settings much that is taken out of a copy. */
static bool may_bring(const struct finder *finder, const char *path, struct resolved *place)
{
    const struct view *view = &finder->context->view;
    if (!resolve_existing(finder->context->pool, path, place))
        return false;
    const char *name = path_name(place->path);
    bool is_file = S_ISREG(place->status.st_mode);
    return (is_file || S_ISDIR(place->status.st_mode)) && view_may_show_unasked(view, place) &&
           !path_within(place->path, view->state) &&
           !path_within_any(place->path, &finder->credentials) &&
           (is_file || !(holds_any(place->path, &finder->credentials) ||
                         holds_any(place->path, &finder->settings))) &&
           !(is_file &&
             (text_matches(name, policy_secret_files) || text_matches(name, policy_login_files)));
}

static bool has_entry(const struct finder *finder, const char *dir, const char *name)
{
    struct stat status;
    return checked_lstat(path_join(&finder->context->scratch, dir, name), &status) == 0;
}

/* The repository that PATH lies in, or NULL. One with the agent's settings is the user's own. */
static const char *clone_around(const struct finder *finder, const char *path)
{
    struct context *context = finder->context;
    for (const char *dir = path_parent(&context->scratch, path);
         !path_within(context->view.home, dir) && !holds_any(dir, &finder->settings);
         dir = path_parent(&context->scratch, dir)) {
        if (has_entry(finder, dir, ".git"))
            return dir;
    }
    return NULL;
}

/* The links in a clone are a stranger's, or a workload's, and could lead to any of the user's
 * files. So they are followed only within it, or to a skill. */
static bool may_follow(const struct finder *finder, const char *path, struct resolved *place)
{
    if (!may_bring(finder, path, place))
        return false;
    list_each(link, place->links) {
        const char *clone = clone_around(finder, link->path);
        if (clone && !path_within(place->path, clone))
            return S_ISDIR(place->status.st_mode) && has_entry(finder, place->path, "SKILL.md");
    }
    return true;
}

static bool is_requested(const struct agent_request *request, const char *path)
{
    list_each(file, request->files) {
        if (!file->name && streq(file->source, path))
            return true;
    }
    return false;
}

static void bring(struct finder *finder, const struct resolved *place);

/* A link to ~/.claude itself would put the agent's sessions outside the kept home. */
static bool is_above_the_agents_files(const struct finder *finder, const char *path)
{
    const char *home = finder->context->view.home;
    if (!path_within(path, home))
        return false;
    const char *prefix = pool_format(&finder->context->scratch, "%s/", path_beneath(path, home));
    bool is_above = false;
    list_each(pattern, finder->self->read)
        is_above |= starts_with(*pattern, prefix);
    list_each(settings, finder->self->settings)
        is_above |= starts_with(settings->file.name, prefix);
    return is_above;
}

static void follow_link(struct finder *finder, const char *path)
{
    struct resolved place;
    if (!may_follow(finder, path, &place))
        return;
    list_each(link, place.links) {
        if (!is_above_the_agents_files(finder, link->path))
            list_add(finder->context->pool, finder->context->view.links, *link);
    }
    bring(finder, &place);
}

/* A clone is not looked through: its links can lead only to what it holds, which is shown. */
static void follow_links(struct finder *finder, const char *path, int depth)
{
    struct pool *scratch = &finder->context->scratch;
    if (depth == 0 || has_entry(finder, path, ".git"))
        return;
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry = NULL;
         dir && finder->entries++ < MAX_ENTRIES && (entry = dir_next(dir));) {
        if (entry->d_type == DT_LNK)
            follow_link(finder, path_join(scratch, path, entry->d_name));
        else if (entry->d_type == DT_DIR && !streq(entry->d_name, "node_modules"))
            follow_links(finder, path_join(scratch, path, entry->d_name), depth - 1);
    }
}

/* What is in view already stays as it is. If it can be written there, as when the workspace holds
 * the user's dotfiles, a change is held: the agent on the host would act on it. */
static void bring(struct finder *finder, const struct resolved *place)
{
    struct context *context = finder->context;
    struct agent_request *request = &finder->self->request;
    const struct bind *holder = view_bind_at(&context->view, place->path);
    if (holder && (holder->role != BIND_SYSTEM || !path_within(place->path, context->view.home))) {
        view_add_guard(context, place->path, WHY);
    } else if (S_ISDIR(place->status.st_mode)) {
        view_add_bind(context, &(struct resolved){place->path, true, place->status, {0}},
                      BIND_AGENT, false);
        follow_links(finder, place->path, LINK_DEPTH);
    } else if (!is_requested(request, place->path)) {
        list_add(context->pool, request->files,
                 (struct agent_file){agent_format_of(place->path), .source = place->path});
    }
}

static void find_matches(struct finder *finder, const char *pattern)
{
    struct context *context = finder->context;
    const char *rest = pattern;
    const char *base = base_on_host(finder, &rest);
    const char *dir = pool_copy_n(context->pool, pattern, (size_t)(rest - pattern));
    strings paths = pattern_resolve(context->pool, base, rest);
    list_each(path, paths) {
        struct resolved place;
        bool is_dotfile_by_chance = *path_name(*path) == '.' && *path_name(rest) == '*';
        if (is_dotfile_by_chance || !path_within(*path, base) || !may_follow(finder, *path, &place))
            continue;
        const char *inside = pool_format(context->pool, "%s/%s%s", context->view.home, dir,
                                         path_beneath(*path, base));
        if (!streq(inside, place.path))
            list_add(context->pool, context->view.links, (struct link){inside, place.path});
        bring(finder, &place);
    }
}

static void find_settings(struct finder *finder, const struct settings_file *settings)
{
    struct context *context = finder->context;
    struct agent_file file = settings->file;
    const char *rest = file.name;
    const char *base = base_on_host(finder, &rest);
    struct resolved place;
    if (!settings->ignores_the_users &&
        may_bring(finder, path_join(&context->scratch, base, rest), &place)) {
        file.source = place.path;
        list_add(&context->scratch, finder->settings, place.path);
        view_add_guard(context, place.path, WHY);
    }
    list_add(context->pool, finder->self->request.files, file);
}

int agent_find_files(struct agent *self, struct context *context, struct error *err)
{
    struct finder finder = {self, context, .credentials = find_credentials(context)};
    list_each(settings, self->settings)
        find_settings(&finder, settings);
    list_each(pattern, self->read)
        find_matches(&finder, *pattern);
    if (self->request.files.count > MAX_FILES)
        return fail(err,
                    "you have over %d single files for %s; link their folders instead, or --hide "
                    "some",
                    MAX_FILES, self->name);
    return 0;
}
