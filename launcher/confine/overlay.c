#include "launcher/confine/overlay.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "launcher/confine/mounting.h"
#include "programs/stage/protocol/files.h"

int layer_dir_open(struct layer_dir *layers)
{
    SCOPED_FD point = open("/proc", O_PATH | O_CLOEXEC);
    layers->fd = point < 0 ? -1 : new_filesystem("tmpfs", NULL, PLAIN);
    return layers->fd < 0 ? -1 : attach_tree(layers->fd, point);
}

int layer_dir_attach(struct layer_dir *layers, int tree)
{
    SCOPED(buf_free) struct buf name = {0};
    buf_format(&name, "%u", layers->used);
    SCOPED_FD point = mkdirat(layers->fd, name.data, 0700) < 0
                          ? -1
                          : fd_open_beneath(layers->fd, name.data, O_PATH);
    return point < 0 || attach_tree(tree, point) < 0 ? -1 : (int)layers->used++;
}

/* A stage that is continued has it already, and so has a kept cache. */
static int provide_dir(int parent, const char *name, mode_t mode)
{
    return mkdirat(parent, name, mode) < 0 && errno != EEXIST ? -1 : 0;
}

int overlay_prepare(int store, const char *name, mode_t mode)
{
    SCOPED_FD dir = provide_dir(store, name, 0700) < 0 ? -1 : fd_open_beneath(store, name, O_PATH);
    if (dir < 0 || mkdirat(dir, OVERLAY_WORK, 0700) < 0 ||
        provide_dir(dir, STAGE_UPPER, mode & STAGE_MODE_BITS) < 0)
        return -1;
    return fd_open_beneath(dir, STAGE_UPPER, O_PATH);
}

/* The layers have short names relative to LAYERS, so no path needs escaping. Without `volatile`,
 * the end of every run would wait for all that anyone has written to the state's filesystem. */
int overlay_make(struct layer_dir *layers, const int *lowers, size_t count, int store,
                 const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf below = {0};
    for (size_t i = 0; i < count; i++) {
        int number = lowers[i] < 0 ? 0 : layer_dir_attach(layers, lowers[i]);
        if (number < 0)
            return -1;
        if (lowers[i] >= 0)
            buf_format(&below, "%s%d", below.length > 0 ? ":" : "", number);
    }
    SCOPED_FD changes = copy_tree(store, name, PLAIN);
    int above = changes < 0 ? -1 : layer_dir_attach(layers, changes);
    if (above < 0 || fchdir(layers->fd) < 0)
        return -1;
    const char *const options[] = {
        "lowerdir",  below.data,
        "upperdir",  pool_format(&pool, "%d/" STAGE_UPPER, above),
        "workdir",   pool_format(&pool, "%d/" OVERLAY_WORK, above),
        "index",     "off",
        "xino",      "off",
        "userxattr", "",
        "volatile",  "",
        NULL,
    };
    SCOPED_FD overlay = new_filesystem("overlay", options, PLAIN);
    struct statvfs status;
    if (overlay < 0 || fstatvfs(overlay, &status) < 0)
        return -1;
    /* If the kernel cannot make its work directory, it only logs that, and mounts read-only. */
    errno = EROFS;
    return status.f_flag & ST_RDONLY ? -1 : fd_take(&overlay);
}

/* The supervisor's descriptor keeps the tmpfs alive when the sandbox has gone. */
static int open_memory(int channel, int scratch, struct error *err)
{
    SCOPED_FD dir = mkdirat(scratch, STAGE_LAYERS, 0700) < 0
                        ? -1
                        : fd_open_beneath(scratch, STAGE_LAYERS, O_PATH);
    if (dir < 0 || output_send(channel, OUTPUT_STAGE, dir) < 0)
        return fail_errno(err, "L3: cannot make a place for the staged changes");
    return fd_take(&dir);
}

static int open_disk(struct inside *inside, struct layer_dir *layers, struct error *err)
{
    const struct mount *store = &inside->spec->stage_store;
    SCOPED_FD tree =
        inside->stage_tree >= 0 ? fd_take(&inside->stage_tree) : filesystem_open_bind(store, err);
    if (tree >= 0 && layer_dir_attach(layers, tree) < 0)
        return fail_errno(err, "L3: cannot mount %s", store->path);
    return fd_take(&tree);
}

static int load_entry(struct copier *copier, struct walk_dir *dir, const char *name, int target)
{
    struct place from = {dir->fd, name};
    struct stat status;
    if (place_stat(from, &status) < 0)
        return -1;
    mode_t mode = status.st_mode & STAGE_MODE_BITS;
    if (S_ISCHR(status.st_mode))
        return mknodat(target, name, S_IFCHR, 0); /* a whiteout */
    if (S_ISDIR(status.st_mode)) {
        (void)walk_descend(dir, name);
        return mkdirat(target, name, mode);
    }
    if (copier_copy(copier, from, (struct place){target, name}) < 0)
        return -1;
    copier_note(copier, from, path_join(copier->pool, dir->path, name));
    return S_ISLNK(status.st_mode) ? 0 : fchmodat(target, name, mode, 0);
}

static int load_dir(void *data, struct walk_dir *dir)
{
    struct copier *copier = data;
    SCOPED_FD target = fd_open_beneath(copier->root, dir->path, O_PATH | O_DIRECTORY);
    if (target < 0 || walk_list(dir) < 0)
        return -1;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (load_entry(copier, dir, entry->name, target) < 0)
            return -1;
    }
    return 0;
}

/* A stage that is continued under a disk cap starts from a copy of its layers, in memory. */
static int open_store(struct inside *inside, struct layer_dir *layers, int scratch,
                      struct error *err)
{
    const struct spec *spec = inside->spec;
    SCOPED_FD disk = spec->stage_store.path ? open_disk(inside, layers, err) : -1;
    if (spec->limits.scratch_bytes == 0 || (spec->stage_store.path && disk < 0))
        return fd_take(&disk);
    SCOPED_FD memory = open_memory(inside->channels.outputs, scratch, err);
    if (memory < 0 || disk < 0)
        return fd_take(&memory);
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(copier_free) struct copier copier = {&pool, memory, NULL};
    struct walk walk = {disk, load_dir, .data = &copier};
    (void)walk_add(&walk, ".");
    if (walk_tree(&walk) < 0)
        return fail_errno(err, "L3: cannot copy the staged changes to memory, under the disk cap");
    return fd_take(&memory);
}

int overlay_stage_binds(struct inside *inside, struct layer_dir *layers, int scratch,
                        struct error *err)
{
    const struct spec *spec = inside->spec;
    SCOPED_FD store = open_store(inside, layers, scratch, err);
    size_t tree = 0;
    for (size_t i = 0; store >= 0 && i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        if (!mount->is_staged)
            continue;
        SCOPED(buf_free) struct buf name = {0};
        buf_format(&name, "%zu", tree++);
        SCOPED_FD lower = fd_take(&inside->trees[i]);
        SCOPED_FD upper = overlay_prepare(store, name.data, mount->status.st_mode);
        if (upper < 0 ||
            (inside->trees[i] = overlay_make(layers, &lower, 1, store, name.data)) < 0) {
            error_set(err, ERROR_FAILED, errno, "L3: cannot mount an overlay on %s", mount->path);
            return fail_advise(
                err,
                "L3:4 needs overlayfs, and XDG_STATE_HOME on a filesystem that has room and "
                "can be its upper layer, such as ext4, XFS or Btrfs; with --disk, any will do");
        }
    }
    return store < 0 ? -1 : 0;
}
