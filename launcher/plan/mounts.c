/* Lays out the sandbox's filesystem. Everything that might be mounted is listed, then sorted so
 * that parents come first, and each is kept or dropped by what it would sit on. */
#include <stdlib.h>

#include "common/path.h"
#include "common/policies.h"
#include "launcher/plan/plan.h"

struct candidate {
    struct mount mount;
    size_t order; /* at one path, the first that is kept wins */
};

struct layout {
    struct pool *pool;
    const struct host *host;
    const struct survey *survey;
    struct plan *plan;
    LIST(struct candidate) candidates;
};

static void propose(struct layout *layout, struct mount mount)
{
    list_add(layout->pool, layout->candidates, (struct candidate){mount, layout->candidates.count});
}

static void propose_covers(struct layout *layout)
{
    static const char *const why[] = {
        [COVER_STATE] = "astbox's state",
        [COVER_HIDDEN] = "hidden",
        [COVER_SECRET] = "a secret",
        [COVER_SOCKET] = "a host socket",
        [COVER_FIFO] = "a FIFO of its own, in place of the host's",
        [COVER_RESOLVER] = "names, as the sandbox sees them",
        [COVER_GIT_CONFIG] = "git configuration, without its secrets",
        [COVER_GIT_COPY] = "git configuration, by a link to a private copy",
        [COVER_GIT_EXCLUDE] = "so that git ignores the masks",
    };
    for (size_t role = 0; role < COUNT(why); role++) {
        list_each(cover, layout->survey->covers) {
            if (cover->role != role)
                continue;
            const char *reason =
                cover->why ? pool_format(layout->pool, "%s: %s", why[role], cover->why) : why[role];
            propose(layout,
                    (struct mount){cover->path, MOUNT_COVER, reason, cover->content, cover->status,
                                   .writable =
                                       cover->role == COVER_SECRET && scan_is_reflog(cover->path),
                                   .unreadable = cover->unreadable,
                                   .protects = role <= COVER_SECRET || role == COVER_GIT_CONFIG});
        }
    }
}

static void propose_shares(struct layout *layout)
{
    static const char *const why[] = {
        [SHARE_SYSTEM] = "the system",
        [SHARE_TOOLCHAIN] = "a toolchain on PATH",
        [SHARE_WORKSPACE] = "the workspace",
        [SHARE_GRANT] = "granted",
        [SHARE_GIT] = "the workspace's repository",
        [SHARE_UNCONFINED] = "L3 is not built",
    };
    list_each(share, layout->survey->shares) {
        bool unconfined = share->role == SHARE_UNCONFINED;
        bool personal = share->role == SHARE_TOOLCHAIN
                            ? path_within(share->path, layout->survey->home)
                            : share_is_asked_for(share);
        propose(layout,
                (struct mount){share->path, MOUNT_SHARE, why[share->role], .status = share->status,
                               .writable = share->writable, .keeps_devices = unconfined,
                               .is_staged = layout->plan->builds[MECHANISM_STAGED_WORKSPACE] &&
                                            share->writable && S_ISDIR(share->status.st_mode),
                               .as_owner = layout->host->is_root && personal &&
                                           !(unconfined && streq(share->path, "/"))});
    }
}

static void propose_guards(struct layout *layout)
{
    list_each(guard, layout->survey->guards)
        propose(layout, (struct mount){guard->path, MOUNT_GUARD, guard->why,
                                       .status = guard->status, .protects = true});
}

static bool is_asked_for(const struct survey *survey, const char *path)
{
    list_each(share, survey->shares) {
        if (share_is_asked_for(share) && path_within(path, share->path))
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
    const struct survey *survey = layout->survey;
    if (survey->image.path)
        propose(layout,
                (struct mount){"/", MOUNT_SCRATCH, "the image, which is never changed",
                               .status = survey->image.status, .writable = true,
                               .image = survey->image.path, .as_owner = layout->host->is_root});
    /* Where the host's own /run is shown, the certificates still need a folder of ours. */
    if (layout->plan->exits.ca_path && is_asked_for(survey, "/run"))
        propose(layout, (struct mount){"/run", MOUNT_SCRATCH, "private", .writable = true});
    array_each(path, scratch) {
        if (path_within(*path, "/dev") || !is_asked_for(survey, *path))
            propose(layout, (struct mount){*path, MOUNT_SCRATCH, "private",
                                           .writable = !streq(*path, "/dev")});
    }
    if (!is_asked_for(survey, survey->home))
        propose(layout,
                (struct mount){survey->home, MOUNT_SCRATCH, "a private home", .writable = true});
    if (survey->git_copies.count > 0)
        propose(layout,
                (struct mount){GIT_COPIES_FOLDER, MOUNT_SCRATCH, "for git", .writable = true});
    policy_each(path, policy_devices)
        propose(layout, (struct mount){*path, MOUNT_DEVICE, "a device", .writable = true});
    propose(layout, (struct mount){"/dev/pts", MOUNT_TERMINALS, "private", .writable = true});
    propose(layout, (struct mount){"/sys", MOUNT_SYS, "the kernel", .writable = false});

    array_each(link, device_links)
        propose(layout, (struct mount){link->path, MOUNT_LINK, "a device", .text = link->target});
    list_each(link, survey->links)
        propose(layout,
                (struct mount){link->path, MOUNT_LINK, "as on the host", .text = link->target});
    list_each(seed, survey->seeds)
        propose(layout, (struct mount){seed->path, MOUNT_FILE, seed->why, .text = seed->content});
}

/* The host's own kernel folders and devices stay, and the private ones lie in astbox's state. */
static void propose_unmounted_parts(struct layout *layout)
{
    static const char *const kernel[] = {"/proc", "/sys"};
    struct pool *pool = layout->pool;
    const char *home = path_join(pool, layout->plan->private_folder, "home");
    const char *temporary = path_join(pool, layout->plan->private_folder, "tmp");
    array_each(path, kernel)
        propose(layout, (struct mount){*path, MOUNT_SYS, "the kernel", .writable = false});
    policy_each(path, policy_devices)
        propose(layout, (struct mount){*path, MOUNT_DEVICE, "a device", .writable = true});
    propose(layout, (struct mount){home, MOUNT_SCRATCH, "HOME", .writable = true});
    propose(layout, (struct mount){temporary, MOUNT_SCRATCH, "TMPDIR", .writable = true});
    list_each(seed, layout->survey->seeds) {
        if (seed->content && *seed->content && path_within(seed->path, layout->survey->home))
            propose(layout,
                    (struct mount){
                        path_join(pool, home, path_beneath(seed->path, layout->survey->home)),
                        MOUNT_FILE, seed->why, .text = seed->content});
    }
}

/* Most clients are told of these by variables. The rest look in the system's own bundle. */
static void propose_certificates(struct layout *layout)
{
    const struct egress_plan *exits = &layout->plan->exits;
    const char *paths[] = {exits->ca_path, exits->bundle_path, layout->survey->system_bundle};
    array_each(path, paths) {
        if (*path)
            propose(layout, (struct mount){*path, MOUNT_CERTIFICATES, "with the run's CA",
                                           .certificates = path == paths ? CERTIFICATES_AUTHORITY
                                                                         : CERTIFICATES_BUNDLE});
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *first = left;
    const struct candidate *second = right;
    int by_path = strcmp(first->mount.path, second->mount.path);
    return by_path ? by_path : (first->order > second->order) - (first->order < second->order);
}

bool mount_has_source(const struct mount *mount)
{
    return mount->kind == MOUNT_SHARE || mount->image;
}

/* Parents come first, so the innermost is the last. */
const struct mount *plan_mount_at(const struct plan *plan, const char *path)
{
    for (size_t i = plan->mounts.count; i-- > 0;) {
        if (path_within(path, plan->mounts.items[i].path))
            return &plan->mounts.items[i];
    }
    return NULL;
}

static bool shows_host(const struct mount *mount)
{
    return mount && (mount->kind == MOUNT_SHARE || mount->kind == MOUNT_GUARD);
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
    case MOUNT_COVER:
        return !on_our_own && under->kind != MOUNT_COVER;
    case MOUNT_GUARD:
        return writes_host(under);
    case MOUNT_LINK:
    case MOUNT_FILE:
        return on_our_own;
    case MOUNT_SHARE:
        /* A needless mount would make renames across it fail. */
        return on_our_own || under->kind == MOUNT_SYS ||
               (shows_host(under) &&
                (under->writable != mount->writable || (mount->as_owner && !under->as_owner)));
    default:
        return on_our_own || shows_host(under);
    }
}

/* If a folder above a mount could be renamed, another could be put in its place. */
static void pin(struct layout *layout, const char *path)
{
    const struct mount *under = plan_mount_at(layout->plan, path);
    for (; writes_host(under) && !streq(path, under->path); path = path_parent(layout->pool, path))
        strings_add_once(layout->pool, &layout->plan->pins, path);
}

void plan_mounts(struct pool *pool, const struct host *host, const struct survey *survey,
                 struct plan *plan)
{
    struct layout layout = {pool, host, survey, plan, {0}};
    plan->start_folder = survey->start_folder;
    plan->tools = survey->tools;
    plan->has_git_copies = survey->git_copies.count > 0;
    bool unmounted = plan->builds[MECHANISM_PRIVATE_FOLDERS];
    if (!plan->builds[MECHANISM_MOUNT_NAMESPACE] && !unmounted)
        return;

    propose_covers(&layout);
    propose_certificates(&layout);
    propose_shares(&layout);
    if (plan->builds[MECHANISM_GUARDED_PATHS])
        propose_guards(&layout);
    if (unmounted)
        propose_unmounted_parts(&layout);
    else
        propose(&layout,
                (struct mount){"/proc", MOUNT_PROC, "its own processes", .writable = true});
    if (plan->builds[MECHANISM_FRESH_ROOT])
        propose_private_parts(&layout);
    qsort(layout.candidates.items, layout.candidates.count, sizeof(struct candidate),
          compare_candidates);

    list_each(candidate, layout.candidates) {
        const struct mount *under = plan_mount_at(plan, candidate->mount.path);
        if (!is_needed(&candidate->mount, under) &&
            !(unmounted && candidate->mount.kind == MOUNT_SCRATCH))
            continue;
        candidate->mount.over_host = under && under->kind != MOUNT_SCRATCH;
        candidate->mount.on_image = under && under->image;
        if (writes_host(under))
            pin(&layout, path_parent(pool, candidate->mount.path));
        list_add(pool, plan->mounts, candidate->mount);
        plan->notes_writes |= survey->scan.is_monitored && writes_host(&candidate->mount) &&
                              !candidate->mount.is_staged;
    }
    list_each(path, survey->pins)
        pin(&layout, *path);
}
