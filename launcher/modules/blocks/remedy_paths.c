/* What a plan does with one of the host's paths, and the narrowest grant that would change that. */
#include <stdlib.h>
#include <unistd.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/protected.h"
#include "common/text.h"
#include "launcher/modules/blocks/remedy.h"

#define NOT_SHOWN "it is not in the sandbox"
#define COPIED "it gets a copy, without its secrets"
#define OWN_KERNEL "the sandbox has its own /proc and /dev"
#define GUARDED "the host trusts what is there"

static struct remedy none(const char *why)
{
    return (struct remedy){.why = why};
}

static struct remedy allowed(const char *why)
{
    return (struct remedy){.is_allowed = true, .why = why};
}

/* With HOLDS, whether PATH is or holds such a path. Without, whether it is or lies in one. */
static bool meets_probe_path(const struct view *view, enum probe_path_kind kind, const char *path,
                             bool holds)
{
    list_each(known, view->probe_paths) {
        if (known->kind == kind &&
            (holds ? path_within(known->path, path) : path_within(path, known->path)))
            return true;
    }
    return false;
}

/* A terminal would show another name in its place. */
static bool is_printable(const char *path)
{
    SCOPED(buf_free) struct buf shown = {0};
    text_escape(&shown, path);
    return streq(buf_text(&shown), path);
}

/* Whatever the mounts are. Returns NULL for any other path. */
static const char *why_off_limits(const struct context *context, const char *path)
{
    if (path_within(path, context->view.state))
        return "it is astbox's own state, which no flag shows";
    if (path_within_any(path, &context->view.hidden))
        return "it is hidden, by --hide or the profile";
    if (meets_probe_path(&context->view, PROBE_PATH_CREDENTIAL, path, false))
        return "it is kept out as a credential; --credential lets a key be used unseen";
    return NULL;
}

static bool shows_host(const struct mount *mount)
{
    return mount && !mount->source &&
           (mount->kind == MOUNT_BIND || mount->kind == MOUNT_GUARD || mount->kind == MOUNT_SYS ||
            mount->kind == MOUNT_DEVICE);
}

static bool is_in_cache(struct pool *pool, const struct mount *mount, const char *path)
{
    if (!mount || mount->kind != MOUNT_CACHE)
        return false;
    list_each(part, mount->cache.parts) {
        if (path_within(path, path_join(pool, mount->path, *part)))
            return true;
    }
    return mount->cache.parts.count == 0;
}

static bool is_device(const struct resolved *place)
{
    return S_ISCHR(place->status.st_mode) || S_ISBLK(place->status.st_mode);
}

static bool is_kernels(const char *path)
{
    return path_within(path, "/proc") || path_within(path, "/sys") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

static const char *why_too_wide(const struct view *view, const char *path)
{
    if (streq(path, "/"))
        return "a grant would open the whole host";
    return path_within(view->home, path) ? "a grant would open your whole home" : NULL;
}

/* Adds FLAG for PATH, or else the reason why there is none. */
static struct remedy with_grant(struct pool *pool, const struct context *context, const char *why,
                                const char *flag, const char *path)
{
    const char *obstacle = why_too_wide(&context->view, path);
    if (!obstacle && !is_printable(path))
        obstacle = "its name cannot be shown as a flag";
    if (obstacle)
        return none(pool_format(pool, "%s, and %s", why, obstacle));
    struct remedy remedy = none(why);
    remedy_add_flag(pool, &remedy, flag, path);
    return remedy;
}

void remedy_accept_secret(struct pool *pool, const struct context *context, const char *path,
                          struct remedy *remedy)
{
    const struct view *view = &context->view;
    if (!meets_probe_path(view, PROBE_PATH_WORKSPACE_SECRET, path, false) &&
        !meets_probe_path(view, PROBE_PATH_CREDENTIAL, path, false))
        return;
    remedy->why_not_saved = "it is a secret";
    if (context->plan.target.strength[LAYER_CREDENTIALS] > 1)
        remedy_add_level(pool, context->profile, remedy, LAYER_CREDENTIALS, 1);
}

static struct remedy for_mask(struct pool *pool, const struct context *context,
                              const struct mount *mask, const char *flag)
{
    const char *why = pool_format(pool, "it is masked (%s)", mask->why);
    if (!meets_probe_path(&context->view, PROBE_PATH_WORKSPACE_SECRET, mask->path, false))
        return none(why);
    struct remedy remedy = with_grant(pool, context, why, flag, mask->path);
    if (remedy.flags.count > 0)
        remedy_accept_secret(pool, context, mask->path, &remedy);
    return remedy;
}

/* Root's sandbox is a stranger to the system's files. */
static bool modes_allow_reading(const struct context *context, const struct resolved *place)
{
    const struct mount *mount = spec_mount_at(&context->spec, place->path);
    if (context->spec.unprivileged_id && shows_host(mount) && !mount->as_owner)
        return place->status.st_mode & S_IROTH;
    return access(place->path, R_OK) == 0;
}

struct remedy remedy_for_reading(struct pool *pool, const struct context *context,
                                 const struct resolved *place)
{
    const struct mount *mount = spec_mount_at(&context->spec, place->path);
    if (!mount && !spec_confines_files(&context->spec))
        return allowed("L3 is not built");
    bool is_closed = place->exists && !modes_allow_reading(context, place);
    if (shows_host(mount) || is_in_cache(pool, mount, place->path))
        return is_closed ? none("its permissions do not allow it") : allowed(mount->why);
    const char *why = why_off_limits(context, place->path);
    if (why)
        return none(why);
    if (strings_contain(&context->view.copied, place->path))
        return allowed(COPIED);
    if (mount && mount->kind == MOUNT_MASK)
        return for_mask(pool, context, mount, "--read");
    if (is_device(place)) {
        struct remedy remedy = with_grant(pool, context, NOT_SHOWN, "--device", place->path);
        remedy.why_not_saved = "it is a device";
        return remedy;
    }
    if (mount && mount->kind == MOUNT_PROC && place->exists && !is_closed &&
        !text_matches(place->path, (const char *const[]){"/proc/[0-9]*", NULL}))
        return allowed("its own /proc");
    if (is_kernels(place->path))
        return none(OWN_KERNEL);
    if (!place->exists)
        return none(NOT_SHOWN ", nor on the host");
    if (is_closed)
        return none(NOT_SHOWN ", and you cannot read it on the host either");
    return with_grant(pool, context, NOT_SHOWN, "--read", place->path);
}

static bool touches_search_path(struct pool *pool, const char *path)
{
    const char *search_path = getenv("PATH");
    strings dirs = text_split(pool, search_path ? search_path : "", ":");
    list_each(dir, dirs) {
        struct resolved place;
        if (**dir == '/' && resolve_path(pool, *dir, &place) == 0 &&
            (path_within(place.path, path) || path_within(path, place.path)))
            return true;
    }
    return false;
}

static bool is_a_home(struct pool *pool, const char *path)
{
    policy_each(sign, policy_signs_of_a_home) {
        if (resolve_existing(pool, path_join(pool, path, *sign), &(struct resolved){0}))
            return true;
    }
    return streq(path_parent(pool, path), "/home");
}

/* The workload chose PATH, so a profile gets it only if it looks like plain data. */
static const char *why_not_to_save(struct pool *pool, const struct context *context,
                                   const char *path)
{
    static const char *const shared[] = {"/tmp",  "/var/tmp", "/dev/shm",    "/run",      "/run/*",
                                         "/home", "/var",     "/var/spool*", "/var/lib*", "/boot*",
                                         "/mnt",  "/media",   "/srv",        NULL};
    const struct view *view = &context->view;
    const struct bind *bind = view_bind_at(view, path);
    struct resolved place;
    if (meets_probe_path(view, PROBE_PATH_CREDENTIAL, path, true) || path_within(view->state, path))
        return "it holds secrets";
    if (!resolve_existing(pool, path, &place) ||
        !(S_ISDIR(place.status.st_mode) || S_ISREG(place.status.st_mode)))
        return "it is no ordinary file or directory";
    if (text_matches(path, shared))
        return "other programs share it";
    if (path_within(view->workspace, path) && !streq(view->workspace, path))
        return "it holds the workspace, and all that lies beside that";
    if (is_a_home(pool, path))
        return "it is someone's home";
    list_each(guard, view->guards) {
        if (path_within(path, guard->path))
            return GUARDED;
    }
    list_each(each, view->binds) {
        if (!bind_is_asked_for(each) && path_within(each->path, path))
            return GUARDED;
    }
    if ((bind && !bind_is_asked_for(bind)) || strstr(path, "/.") || ends_with(path, ".git") ||
        protected_reason(path + 1) || touches_search_path(pool, path))
        return GUARDED;
    return NULL;
}

/* A grant needs a path that exists: the file itself, or else the nearest directory. */
static struct resolved place_to_grant(struct pool *pool, struct resolved place, bool changes_dir)
{
    if (changes_dir && place.exists && !streq(place.path, "/"))
        place.exists = false;
    while (!place.exists) {
        const char *parent = path_parent(pool, place.path);
        if (resolve_path(pool, parent, &place) < 0)
            place = (struct resolved){.path = parent};
    }
    return place;
}

static const char *why_read_only(struct pool *pool, const struct context *context,
                                 const struct mount *mount, const char *path)
{
    const struct bind *bind = view_bind_at(&context->view, path);
    if (!shows_host(mount) && mount && mount->writable && context->phase < PHASE_RUNNING)
        return "what is written there stays in a private directory";
    if (!shows_host(mount))
        return "it is outside the workspace";
    if (bind && bind->origin)
        return pool_format(pool, "it is granted read-only (%s)", bind->origin);
    return pool_format(pool, "it is read-only (%s)", mount->why);
}

static struct remedy for_read_only(struct pool *pool, const struct context *context,
                                   const struct mount *mount, struct resolved place,
                                   bool changes_dir)
{
    const char *why = why_read_only(pool, context, mount, place.path);
    struct resolved grant = place_to_grant(pool, place, changes_dir);
    const struct bind *bind = view_bind_at(&context->view, grant.path);
    bool is_system = meets_probe_path(&context->view, PROBE_PATH_SYSTEM_DIR, grant.path, false) &&
                     !path_within(grant.path, "/usr/local");
    if (is_system || is_kernels(place.path))
        return none("no flag makes the system writable");
    if (access(grant.path, W_OK) < 0)
        return none(pool_format(pool, "%s, and you cannot write it on the host either", why));
    struct remedy remedy = with_grant(pool, context, why, "--write", grant.path);
    remedy.why_not_saved = why_not_to_save(pool, context, grant.path);
    if (bind && bind->origin && streq(bind->path, grant.path))
        remedy.replaced_grant = bind->path;
    return remedy;
}

/* The write broker decides on these. */
static struct remedy for_brokered(struct pool *pool, const struct context *context,
                                  const struct mount *mount, const char *path)
{
    const char *why = NULL;
    list_each(guard, context->view.guards) {
        if (path_within(path, guard->path) && guard->is_fixed)
            return none(pool_format(pool, "it is guarded (%s)", guard->why));
        why = path_within(path, guard->path) ? guard->why : why;
    }
    const char *relative = path_beneath(path, mount->path);
    if (!why)
        why = context->spec.writes.is_ruled ? protected_reason(relative)
                                            : protected_host_reason(relative, false);
    if (!why || strings_contain(&context->spec.writes.grants, path))
        return allowed(mount->why);
    return none(
        pool_format(pool, "it is guarded (%s), so a write can be held for 'astbox apply'", why));
}

struct remedy remedy_for_writing(struct pool *pool, const struct context *context,
                                 const struct resolved *place, bool changes_dir)
{
    const struct mount *mount = spec_mount_at(&context->spec, place->path);
    if (!mount && !spec_confines_files(&context->spec))
        return allowed("L3 is not built");
    if (shows_host(mount) && mount->is_staged)
        return allowed("staged, until 'astbox apply'");
    if (shows_host(mount) && mount->writable)
        return mount->is_brokered ? for_brokered(pool, context, mount, place->path)
                                  : allowed(mount->why);
    const char *why = why_off_limits(context, place->path);
    if (why)
        return none(why);
    if (!shows_host(mount) && strings_contain(&context->view.copied, place->path))
        return none(COPIED ", and nothing goes back");
    if (mount && mount->kind == MOUNT_MASK)
        return for_mask(pool, context, mount, "--write");
    if (is_in_cache(pool, mount, place->path))
        return allowed("a package cache, whose copy on the host stays unchanged");
    if (mount && mount->kind == MOUNT_GUARD)
        return none(pool_format(pool, "it is guarded (%s)", mount->why));
    if (path_within(place->path, "/proc"))
        return none(OWN_KERNEL);
    if (is_device(place) && !shows_host(mount))
        return remedy_for_reading(pool, context, place);
    return for_read_only(pool, context, mount, *place, changes_dir);
}
