/* Lays out the sandbox's filesystem. Everything that might be mounted is listed, then sorted so
 * that parents come first, and each is kept or dropped by what it would sit on. */
#include <sched.h>
#include <stdlib.h>

#include "common/path.h"
#include "common/policies.h"
#include "launcher/core/context.h"

struct candidate {
    struct mount mount;
    size_t order; /* at one path, the first that is kept wins */
};

struct layout {
    struct pool *pool;
    const struct context *context;
    const struct view *view;
    struct spec *spec;
    LIST(struct candidate) candidates;
};

static void propose(struct layout *layout, struct mount mount)
{
    list_add(layout->pool, layout->candidates, (struct candidate){mount, layout->candidates.count});
}

static void propose_masks(struct layout *layout)
{
    static const char *const why[] = {
        [MASK_STATE] = "astbox's state",
        [MASK_HIDDEN] = "hidden",
        [MASK_SECRET] = "a secret",
        [MASK_SOCKET] = "a host socket",
        [MASK_FIFO] = "a FIFO of its own, in place of the host's",
        [MASK_RESOLVER] = "names, as the sandbox sees them",
        [MASK_GIT_CONFIG] = "git configuration, without its secrets",
        [MASK_GIT_EXCLUDE] = "so that git ignores the masks",
        [MASK_GIT_INDEX] = "so that git does not miss the files beside the workspace",
    };
    for (size_t role = 0; role < COUNT(why); role++) {
        list_each(mask, layout->view->masks) {
            if (mask->role != role)
                continue;
            const char *reason =
                mask->why ? pool_format(layout->pool, "%s: %s", why[role], mask->why) : why[role];
            propose(layout,
                    (struct mount){mask->path, MOUNT_MASK, reason, mask->content, mask->status,
                                   .length = mask->length, .writable = mask->writable,
                                   .unreadable = mask->unreadable,
                                   .protects = role <= MASK_SECRET || role == MASK_GIT_CONFIG});
        }
    }
}

/* A mask needs something to cover. A file that is shown by itself becomes its mask's text. */
static bool propose_in_place_of(struct layout *layout, const struct bind *bind)
{
    if (bind_is_asked_for(bind) || !S_ISREG(bind->status.st_mode) || !spec_can_mount(layout->spec))
        return false;
    list_each(mask, layout->view->masks) {
        if (streq(mask->path, bind->path)) {
            propose(layout, (struct mount){bind->path, MOUNT_FILE, "without its secrets",
                                           mask->content, .is_read_only_file = true});
            return true;
        }
    }
    return false;
}

static void propose_binds(struct layout *layout)
{
    static const char *const why[] = {
        [BIND_SYSTEM] = "the system",
        [BIND_TOOLCHAIN] = "a toolchain on PATH",
        [BIND_AGENT] = "your own, for the agent",
        [BIND_WORKSPACE] = "the workspace",
        [BIND_GRANT] = "granted",
        [BIND_GIT] = "the workspace's repository",
        [BIND_UNCONFINED] = "L3 is not built",
    };
    list_each(bind, layout->view->binds) {
        if (bind->role == BIND_CACHE || propose_in_place_of(layout, bind))
            continue;
        bool unconfined = bind->role == BIND_UNCONFINED;
        bool personal = bind->role == BIND_TOOLCHAIN
                            ? path_within(bind->path, layout->view->home)
                            : bind_is_asked_for(bind) || bind->role == BIND_AGENT;
        propose(layout,
                (struct mount){bind->path, MOUNT_BIND, why[bind->role], .status = bind->status,
                               .writable = bind->writable, .keeps_devices = unconfined,
                               .is_brokered = S_ISDIR(bind->status.st_mode) &&
                                              view_is_brokered(layout->context, bind->path),
                               .is_staged = layout->spec->is_staged && bind->writable &&
                                            S_ISDIR(bind->status.st_mode),
                               .as_owner = layout->spec->unprivileged_id && personal &&
                                           !(unconfined && streq(bind->path, "/"))});
    }
}

static void propose_guards(struct layout *layout)
{
    list_each(guard, layout->view->guards) {
        bool is_brokered = view_is_brokered(layout->context, guard->path);
        if (guard->status.st_mode && (guard->is_essential || !is_brokered))
            propose(layout, (struct mount){guard->path, MOUNT_GUARD, guard->why,
                                           .status = guard->status, .protects = !is_brokered});
    }
}

static bool is_asked_for(const struct view *view, const char *path)
{
    list_each(bind, view->binds) {
        if (bind_is_asked_for(bind) && path_within(path, bind->path))
            return true;
    }
    return false;
}

static void propose_private_parts(struct layout *layout)
{
    static const char *const scratch[] = {"/dev", "/dev/shm", "/tmp", "/var/tmp"};
    static const struct link device_links[] = {
        {"/dev/fd", "/proc/self/fd"},       {"/dev/ptmx", "pts/ptmx"},
        {"/dev/stderr", "/proc/self/fd/2"}, {"/dev/stdin", "/proc/self/fd/0"},
        {"/dev/stdout", "/proc/self/fd/1"},
    };
    const struct view *view = layout->view;
    if (view->image.path)
        propose(layout, (struct mount){"/", MOUNT_SCRATCH, "the image, which is never changed",
                                       .status = view->image.status, .writable = true,
                                       .image = view->image.path,
                                       .as_owner = layout->spec->unprivileged_id});
    array_each(path, scratch) {
        if (path_within(*path, "/dev") || !is_asked_for(view, *path))
            propose(layout, (struct mount){*path, MOUNT_SCRATCH, "private",
                                           .writable = !streq(*path, "/dev")});
    }
    if (!is_asked_for(view, view->home))
        propose(layout,
                (struct mount){view->home, MOUNT_SCRATCH, "a private home", .writable = true});
    policy_each(path, policy_devices)
        propose(layout, (struct mount){*path, MOUNT_DEVICE, "a device", .writable = true});
    propose(layout, (struct mount){"/dev/pts", MOUNT_TERMINALS, "private", .writable = true});
    propose(layout, (struct mount){"/sys", MOUNT_SYS, "the kernel", .writable = false});

    array_each(link, device_links)
        propose(layout, (struct mount){link->path, MOUNT_LINK, "a device", .text = link->target});
    list_each(link, view->links)
        propose(layout,
                (struct mount){link->path, MOUNT_LINK, "as on the host", .text = link->target});
    /* Backwards, so that a later module can replace an earlier one's file. */
    for (size_t i = view->generated_files.count; i-- > 0;) {
        const struct generated *file = &view->generated_files.items[i];
        propose(layout, (struct mount){file->path, MOUNT_FILE, file->why, .text = file->content});
    }
}

/* The host's own kernel directories and devices stay, and the private ones lie in astbox's state.
 */
static void propose_unmounted_parts(struct layout *layout)
{
    static const char *const kernel[] = {"/proc", "/sys"};
    struct pool *pool = layout->pool;
    const char *home = path_join(pool, layout->spec->private_dir, "home");
    const char *temporary = path_join(pool, layout->spec->private_dir, "tmp");
    array_each(path, kernel)
        propose(layout, (struct mount){*path, MOUNT_SYS, "the kernel", .writable = false});
    policy_each(path, policy_devices)
        propose(layout, (struct mount){*path, MOUNT_DEVICE, "a device", .writable = true});
    propose(layout, (struct mount){home, MOUNT_SCRATCH, "HOME", .writable = true});
    propose(layout, (struct mount){temporary, MOUNT_SCRATCH, "TMPDIR", .writable = true});
    list_each(generated, layout->view->generated_files) {
        if (generated->content && *generated->content &&
            path_within(generated->path, layout->view->home))
            propose(layout,
                    (struct mount){
                        path_join(pool, home, path_beneath(generated->path, layout->view->home)),
                        MOUNT_FILE, generated->why, .text = generated->content});
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *first = left;
    const struct candidate *second = right;
    int by_path = strcmp(first->mount.path, second->mount.path);
    return by_path ? by_path : (first->order > second->order) - (first->order < second->order);
}

static bool shows_host(const struct mount *mount)
{
    return mount && (mount->kind == MOUNT_BIND || mount->kind == MOUNT_GUARD);
}

static bool writes_host(const struct mount *mount)
{
    return shows_host(mount) && mount->writable;
}

static bool is_needed(const struct mount *mount, const struct mount *under)
{
    bool on_our_own = !under || under->kind == MOUNT_SCRATCH;
    if (under && streq(under->path, mount->path))
        return false;
    switch (mount->kind) {
    case MOUNT_MASK:
        return mount->is_copy ? on_our_own : !on_our_own && under->kind != MOUNT_MASK;
    case MOUNT_GUARD:
        return writes_host(under);
    case MOUNT_LINK:
    case MOUNT_FILE:
        return on_our_own;
    case MOUNT_BIND:
        /* A needless mount would make renames across it fail. */
        return on_our_own || under->kind == MOUNT_SYS ||
               (shows_host(under) &&
                (under->writable != mount->writable || (mount->as_owner && !under->as_owner)));
    default:
        return on_our_own || shows_host(under);
    }
}

/* If a directory above a mount could be renamed, another could be put in its place. In its own
 * trees, the write broker sees to that. */
static void pin(struct layout *layout, const char *path)
{
    const struct mount *under = spec_mount_at(layout->spec, path);
    for (; writes_host(under) && !under->is_brokered && !streq(path, under->path);
         path = path_parent(layout->pool, path))
        strings_add_once(layout->pool, &layout->spec->pins, path);
}

static void add_exits(struct pool *pool, struct spec *spec)
{
    list_each(mount, spec->mounts) {
        mode_t mode = mount->status.st_mode;
        if (mount->kind == MOUNT_BIND && (S_ISSOCK(mode) || S_ISFIFO(mode)))
            list_add(pool, spec->exits,
                     (struct exit){.kind = S_ISSOCK(mode) ? "socket" : "fifo", .to = mount->path});
    }
}

void view_lay_out(struct context *context)
{
    struct pool *pool = context->pool;
    const struct view *view = &context->view;
    struct spec *spec = &context->spec;
    struct layout layout = {pool, context, view, spec, {0}};
    spec->start_dir = view->start_dir;
    bool unmounted = !spec_can_mount(spec);
    if (!(spec->namespaces & CLONE_NEWNS) && !unmounted)
        return;

    propose_masks(&layout);
    list_each(mount, view->mounts)
        propose(&layout, *mount);
    propose_binds(&layout);
    if (spec->has_guards)
        propose_guards(&layout);
    if (unmounted)
        propose_unmounted_parts(&layout);
    else
        propose(&layout,
                (struct mount){"/proc", MOUNT_PROC, "its own processes", .writable = true});
    if (spec->has_fresh_root)
        propose_private_parts(&layout);
    qsort(layout.candidates.items, layout.candidates.count, sizeof(struct candidate),
          compare_candidates);

    list_each(candidate, layout.candidates) {
        const struct mount *under = spec_mount_at(spec, candidate->mount.path);
        if (!is_needed(&candidate->mount, under) &&
            !(unmounted && candidate->mount.kind == MOUNT_SCRATCH))
            continue;
        candidate->mount.over_host = under && under->kind != MOUNT_SCRATCH;
        candidate->mount.on_cache = under && under->kind == MOUNT_CACHE;
        candidate->mount.on_image = under && under->image;
        if (writes_host(under))
            pin(&layout, path_parent(pool, candidate->mount.path));
        list_add(pool, spec->mounts, candidate->mount);
    }
    list_each(path, view->pins)
        pin(&layout, *path);
    add_exits(pool, spec);
}
