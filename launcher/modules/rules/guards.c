/* The pre-run scan for protected paths in a staged run, and the guards on those that it finds. */
#include <fcntl.h>
#include <sys/param.h>

#include "common/path.h"
#include "common/protected.h"
#include "common/walk.h"
#include "launcher/modules/rules/module.h"
#include "launcher/modules/rules/scanner.h"

#define WHY "a protected path"

struct finder {
    struct context *context;
    size_t found;
    strings guarded;
    strings links;      /* in the directory that was last walked */
    const char *unread; /* a directory that could not be read, or NULL */
    int code;
};

static void guard(struct finder *finder, const char *path);

static int guard_links(void *data, struct walk_dir *dir)
{
    struct finder *finder = data;
    struct context *context = finder->context;
    if (walk_list(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        struct stat status;
        if (entry->type == DT_LNK)
            list_add(&context->scratch, finder->links,
                     path_join(&context->scratch, dir->path, entry->name));
        else if (entry->type == DT_DIR && !protected_skips_dir(entry->name))
            walk_descend(dir, entry->name);
        else if (entry->type == DT_REG &&
                 fstatat(dir->fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                 status.st_nlink > 1)
            context_warn(context, "%s/%s (" WHY ") has another hard link, which is not protected",
                         dir->path, entry->name);
    }
    return 0;
}

/* A link in a protected directory makes its target as powerful as a file in that directory. */
static void guard_links_within(struct finder *finder, const char *dir)
{
    struct walk walk = {AT_FDCWD, guard_links, finder, .is_breadth_first = true};
    finder->links = (strings){0};
    walk_add(&walk, dir);
    (void)walk_tree(&walk);
    strings found = finder->links;
    list_each(link, found)
        guard(finder, *link);
}

static void guard(struct finder *finder, const char *path)
{
    struct context *context = finder->context;
    if (finder->guarded.count > MAX_PROTECTED_PATHS)
        return;
    struct resolved place;
    bool is_writable = resolve_existing(&context->scratch, path, &place) &&
                       view_is_writable(&context->view, place.path);
    bool is_guarded = is_writable && path_within_any(place.path, &finder->guarded);
    if (is_guarded && place.links.count == 1 && path_within_any(path, &finder->guarded))
        return;
    view_add_guard(context, path, WHY);
    list_add(&context->scratch, finder->guarded, pool_copy(&context->scratch, path));
    /* A link to the workspace itself guards nothing, and view_add_guard has warned of that. */
    if (!is_writable || is_guarded ||
        streq(view_bind_at(&context->view, place.path)->path, place.path))
        return;
    strings_add_once(&context->scratch, &finder->guarded, place.path);
    if (S_ISDIR(place.status.st_mode))
        guard_links_within(finder, place.path);
}

static void note_found(void *data, const char *path)
{
    struct finder *finder = data;
    if (finder->found++ <= MAX_PROTECTED_PATHS)
        guard(finder, path);
}

static void note_miss(void *data, const char *path, int code)
{
    struct finder *finder = data;
    finder->unread = pool_copy(&finder->context->scratch, path);
    finder->code = code;
}

/* The run can write only the workspace, or else the grants in a read-only one. */
static void choose_roots(struct context *context)
{
    struct pool *pool = context->pool;
    struct view *view = &context->view;
    struct prerun_state *prerun = &view->prerun;
    list_each(bind, view->binds) {
        if (!path_within(bind->path, view->workspace))
            continue;
        bool is_lifted = protected_reason(path_beneath(bind->path, view->workspace));
        if (is_lifted && bind->writable)
            context_warn(context, "%s (" WHY ") is writable, as you asked", bind->path);
        if (is_lifted || !bind->writable) {
            list_add(pool, prerun->protected_passed, bind->path);
        } else if (streq(bind->path, view->workspace) ||
                   !view_is_writable(view, path_parent(pool, bind->path))) {
            list_add(pool, prerun->protected_roots, bind->path);
        }
    }
    list_each(mask, view->masks) {
        if (mask->role == MASK_STATE || mask->role == MASK_HIDDEN)
            list_add(pool, prerun->protected_passed, mask->path);
    }
}

int rules_guard_paths(struct context *context, struct error *err)
{
    struct prerun_state *prerun = &context->view.prerun;
    choose_roots(context);
    struct finder finder = {.context = context};
    struct path_scan scan = {
        {AT_FDCWD, prerun->protected_roots, .passed = prerun->protected_passed},
        note_found,
        note_miss,
        &finder};
    if (paths_scan(&scan, err) < 0)
        return fail_within(err, "L6: cannot look for protected paths");
    errno = finder.code;
    if (finder.unread)
        return fail_errno(err, "L6: cannot look for protected paths in %s", finder.unread);
    if (MAX(finder.guarded.count, finder.found) > MAX_PROTECTED_PATHS)
        return fail(err,
                    "L6: the workspace holds more than %d protected paths; use a narrower one, or "
                    "make parts of it read-only with --read",
                    MAX_PROTECTED_PATHS);
    return 0;
}
