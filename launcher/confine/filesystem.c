/* Builds the spec's mounts and moves into them. All of it goes by descriptor, and no link is
 * followed, so a path that was swapped since planning is an error and never a wider view. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/confine/caches.h"
#include "launcher/confine/mounting.h"
#include "launcher/confine/steps.h"

#define IMAGE_LAYER "image"

static const char *const certificate_files[CERTIFICATES_COUNT] = {"authority", "bundle"};

struct builder {
    const struct spec *spec;
    int root;
    /* One tmpfs holds the root and every private directory. What is to be mounted from it is made
     * in its /proc, which the real /proc then hides. */
    int hidden_dir;
    unsigned hidden_count;
    struct layer_dir layers;
    struct cache_mounter caches;
};

int filesystem_open_bind(const struct mount *mount, struct error *err)
{
    bool is_written =
        mount->kind == MOUNT_BIND && mount->writable && !mount->is_brokered && !mount->is_staged;
    unsigned attributes =
        (mount->keeps_devices ? MOUNT_ATTR_NOSUID : PLAIN) | (is_written ? 0 : MOUNT_ATTR_RDONLY);
    const char *path = mount->image ? mount->image : mount->source ? mount->source : mount->path;
    SCOPED_FD source = fd_open_beneath(AT_FDCWD, path, O_PATH);
    int tree = source < 0 ? -1 : copy_tree(source, "", attributes);
    return tree < 0 ? fail_errno(err, "L3: cannot mount %s (%s)", path, mount->why) : tree;
}

static int make_scratch(struct builder *builder, const struct mount *mount)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%u", builder->hidden_count++);
    bool is_temporary = ends_with(mount->path, "/tmp") || streq(mount->path, "/dev/shm");
    mode_t mode = is_temporary ? S_ISVTX | ACCESSPERMS : mount->writable ? 0700 : 0755;
    return mkdirat(builder->hidden_dir, name, mode) < 0
               ? -1
               : copy_tree(builder->hidden_dir, name, PLAIN);
}

static int build_mask(struct builder *builder, const struct mount *mount)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%u", builder->hidden_count++);
    return make_mask(builder->hidden_dir, name, mount);
}

/* A fresh one lists only the sandbox's own network devices, but needs a network namespace. */
static int make_sys(const struct builder *builder)
{
    unsigned attributes = PLAIN | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY;
    if (builder->spec->namespaces & CLONE_NEWNET)
        return new_filesystem("sysfs", NULL, attributes);
    return copy_tree(AT_FDCWD, "/sys", attributes);
}

static int make_tree(struct builder *builder, const struct mount *mount)
{
    static const char *const terminal_options[] = {"mode", "0620", "ptmxmode", "0666", NULL};
    SCOPED_FD existing = -1;
    switch (mount->kind) {
    case MOUNT_SCRATCH:
        return make_scratch(builder, mount);
    case MOUNT_MASK:
        return build_mask(builder, mount);
    case MOUNT_CERTIFICATES:
        return copy_tree(builder->hidden_dir, certificate_files[mount->certificates],
                         PLAIN | MOUNT_ATTR_RDONLY);
    case MOUNT_DEVICE: /* read-only does not stop writes to a device, only changes to its node */
        return copy_tree(AT_FDCWD, mount->path, MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY);
    case MOUNT_PROC:
        return new_filesystem("proc", NULL, PLAIN | MOUNT_ATTR_NOEXEC);
    case MOUNT_SYS:
        return make_sys(builder);
    case MOUNT_TERMINALS:
        return new_filesystem("devpts", terminal_options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    default:
        existing = fd_open_beneath(builder->root, mount->path, O_PATH | O_NOFOLLOW);
        return existing < 0 ? -1 : copy_tree(existing, "", PLAIN | MOUNT_ATTR_RDONLY);
    }
}

/* For paths in our own tmpfs, where nothing else has been. */
static int make_node(const struct builder *builder, const struct mount *mount, const char *path,
                     bool is_dir)
{
    const char *relative = path + 1;
    if (is_dir)
        return mkdirat(builder->root, relative, 0755) < 0 && errno != EEXIST ? -1 : 0;
    if (mount->kind == MOUNT_LINK)
        return symlinkat(mount->text, builder->root, relative);
    const char *content = mount->kind == MOUNT_FILE ? mount->text : "";
    mode_t mode = mount->is_read_only_file ? 0444 : 0644;
    return file_create(builder->root, relative, mode, content, strlen(content));
}

static int make_with_parents(const struct builder *builder, const struct mount *mount,
                             const char *path, bool is_dir)
{
    if (make_node(builder, mount, path, is_dir) == 0)
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    if (errno != ENOENT || make_with_parents(builder, mount, path_parent(&pool, path), true) < 0)
        return -1;
    return make_node(builder, mount, path, is_dir);
}

static bool needs_dir(const struct mount *mount)
{
    if (mount->kind == MOUNT_BIND || mount->is_copy)
        return S_ISDIR(mount->status.st_mode);
    if (mount->kind == MOUNT_FILE)
        return !mount->text;
    return mount->kind != MOUNT_DEVICE && mount->kind != MOUNT_LINK &&
           mount->kind != MOUNT_CERTIFICATES;
}

/* The mount points are made in the upper layer, before there is an overlay. So none of the image's
 * links is followed, and it does not matter who owns its directories. */
static int mount_image(struct builder *builder, int *source, struct error *err)
{
    const struct mount *image = &builder->spec->mounts.items[0];
    SCOPED_FD upper = overlay_prepare(builder->hidden_dir, IMAGE_LAYER, 0755);
    struct builder layer = {.spec = builder->spec, .root = upper};
    list_each(mount, builder->spec->mounts) {
        if (mount->on_image &&
            (upper < 0 || make_with_parents(&layer, mount, mount->path, needs_dir(mount)) < 0))
            return fail_errno(err, "L3: cannot make a place for %s in the image", mount->path);
    }
    int overlay = overlay_make(&builder->layers, source, 1, builder->hidden_dir, IMAGE_LAYER);
    fd_close(source);
    *source = overlay;
    return overlay < 0 ? fail_errno(err, "L3: cannot mount an overlay on %s", image->image) : 0;
}

static int place(struct builder *builder, const struct mount *mount, int *tree)
{
    bool is_root = streq(mount->path, "/");
    if (!mount->over_host && !mount->on_image && !is_root &&
        make_with_parents(builder, mount, mount->path, needs_dir(mount)) < 0)
        return -1;
    if (mount->kind == MOUNT_LINK || mount->kind == MOUNT_FILE)
        return 0;
    SCOPED_FD point = fd_open_beneath(builder->root, mount->path, O_PATH | O_NOFOLLOW);
    if (point >= 0 && mount->kind == MOUNT_CACHE) {
        SCOPED_FD hosts = fd_take(tree);
        return cache_mount(&builder->caches, mount, hosts, point);
    }
    if (point < 0 || (*tree < 0 && (*tree = make_tree(builder, mount)) < 0) ||
        attach_tree(*tree, point) < 0)
        return -1;
    if (is_root) {
        fd_close(&builder->root);
        builder->root = fd_take(tree);
    }
    fd_close(tree);
    return 0;
}

/* Whether the sandbox is no weaker for being without MOUNT, which has just failed. */
static bool can_do_without(const struct mount *mount)
{
    /* A container may refuse a fresh /sys, and lack a device. */
    if (mount->kind == MOUNT_SYS)
        return !mount->over_host && (errno == EPERM || errno == ENOENT);
    if (mount->kind == MOUNT_DEVICE || (mount->kind == MOUNT_SCRATCH && mount->over_host))
        return errno == ENOENT;
    if (mount->kind == MOUNT_MASK && mount->on_cache && errno == ENOENT)
        return true;
    /* A socket or a FIFO may have gone since. What init cannot reach, with every capability that
     * the sandbox will ever have, the command cannot either. */
    return mount->kind == MOUNT_MASK &&
           (errno == EACCES || (errno == ENOENT && (S_ISSOCK(mount->status.st_mode) ||
                                                    S_ISFIFO(mount->status.st_mode))));
}

/* Without what is mounted in it, unless the host mounted that, when the kernel insists. */
static int copy_dir(int dir)
{
    int tree = open_tree(dir, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    return tree < 0 && errno == EINVAL ? copy_tree(dir, "", PLAIN | MOUNT_ATTR_RDONLY) : tree;
}

/* A directory cannot be renamed or removed while anything in the namespace is mounted on it, by
 * whatever route. So each is mounted on the one before, in a stack that /proc will hide. A mount
 * in place would work too, but renames into and out of the directory would then fail. */
static int stack_pins(const struct builder *builder, struct error *err)
{
    SCOPED_FD top = fd_open_beneath(builder->root, "/proc", O_PATH);
    if (top < 0)
        return fail_errno(err, "L3: cannot open the sandbox's /proc");
    list_each(path, builder->spec->pins) {
        SCOPED_FD dir = fd_open_beneath(builder->root, *path, O_PATH | O_DIRECTORY);
        if (dir < 0 && errno == EACCES)
            continue;
        int tree = dir < 0 ? -1 : copy_dir(dir);
        int attached = tree < 0 ? -1 : attach_tree(tree, top);
        fd_close(&top);
        top = tree;
        if (attached < 0)
            return fail_errno(err, "L3: cannot keep %s in place", *path);
    }
    return 0;
}

static int place_all(struct builder *builder, int *sources, bool in_proc, struct error *err)
{
    for (size_t i = 0; i < builder->spec->mounts.count; i++) {
        const struct mount *mount = &builder->spec->mounts.items[i];
        if (path_within(mount->path, "/proc") != in_proc ||
            place(builder, mount, &sources[i]) == 0 || can_do_without(mount))
            continue;
        return fail_errno(err, "L3: cannot mount %s (%s)", mount->path, mount->why);
    }
    return 0;
}

/* Under a cap, inodes are counted too: empty files take no space, but do take kernel memory. */
static int make_tmpfs(uint64_t max_bytes)
{
    enum {
        BYTES_PER_INODE = 4096,
        SPARE_INODES = 4096 /* for mount points and masks */
    };
    if (max_bytes == 0)
        return new_filesystem("tmpfs", (const char *[]){"mode", "0755", NULL}, PLAIN);
    SCOPED(pool_free) struct pool pool = {0};
    const char *size = pool_format(&pool, "%" PRIu64, max_bytes);
    const char *inodes = pool_format(&pool, "%" PRIu64, max_bytes / BYTES_PER_INODE + SPARE_INODES);
    const char *const options[] = {"mode", "0755", "size", size, "nr_inodes", inodes, NULL};
    return new_filesystem("tmpfs", options, PLAIN);
}

/* The tmpfs must be attached before anything can be mounted in it. The old /proc is a place that
 * every host has, and that no bind mount is still to be taken from. */
static int start_root(struct builder *builder, struct error *err)
{
    SCOPED_FD point = open("/proc", O_PATH | O_CLOEXEC);
    builder->root = make_tmpfs(builder->spec->limits.scratch_bytes);
    if (point < 0 || builder->root < 0 || attach_tree(builder->root, point) < 0 ||
        mkdirat(builder->root, "proc", 0755) < 0 ||
        (builder->hidden_dir = fd_open_beneath(builder->root, "/proc", O_PATH)) < 0)
        return fail_errno(err, "L3: cannot make the sandbox's root");
    return 0;
}

/* Making the CA takes longer than all the mounts, so init does not wait for it, and hands over the
 * empty files. They are opened through a mount of their own, as one with a file open for writing
 * could not be made read-only. */
static int make_certificates(const struct builder *builder, int channel, struct error *err)
{
    SCOPED_FD writable = copy_tree(builder->hidden_dir, "", PLAIN);
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    SCOPED_FD authority = writable < 0 ? -1 : openat(writable, certificate_files[0], flags, 0444);
    SCOPED_FD bundle = authority < 0 ? -1 : openat(writable, certificate_files[1], flags, 0444);
    if (bundle < 0 || output_send(channel, OUTPUT_AUTHORITY, authority) < 0 ||
        output_send(channel, OUTPUT_BUNDLE, bundle) < 0)
        return fail_errno(err, "L4: cannot make a place for the run's certificates");
    return 0;
}

/* Pivoting "." onto itself stacks the old root on the new one, from where it is detached. */
static int enter_root(const struct builder *builder, struct error *err)
{
    const struct spec *spec = builder->spec;
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    bool own_root = !streq(spec->mounts.items[0].path, "/");
    if ((own_root &&
         mount_setattr(builder->root, "", AT_EMPTY_PATH, &read_only, sizeof read_only) < 0) ||
        fchdir(builder->root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0)
        return fail_errno(err, "L3: cannot move into the sandbox's root");
    return 0;
}

int filesystem_make_private(const struct spec *spec, struct error *err)
{
    SCOPED_FD root = open("/", O_PATH | O_CLOEXEC);
    if (root < 0)
        return fail_errno(err, "L3: cannot open /");
    struct builder builder = {.spec = spec, .root = root};
    list_each(mount, spec->mounts) {
        if ((mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_FILE) &&
            make_with_parents(&builder, mount, mount->path, needs_dir(mount)) < 0)
            return fail_errno(err, "L3: cannot make %s", mount->path);
    }
    return 0;
}

static void builder_close(struct builder *builder)
{
    fd_close(&builder->root);
    fd_close(&builder->hidden_dir);
    fd_close(&builder->layers.fd);
    fd_close(&builder->caches.store);
}

static bool has_caches(const struct spec *spec)
{
    list_each(mount, spec->mounts) {
        if (mount->kind == MOUNT_CACHE)
            return true;
    }
    return false;
}

int filesystem_build(struct inside *inside, struct error *err)
{
    const struct spec *spec = inside->spec;
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(err, "L3: cannot change mounts in the new namespace");
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        if (mount_has_source(mount) && inside->trees[i] < 0 &&
            (inside->trees[i] = filesystem_open_bind(mount, err)) < 0)
            return -1;
    }

    SCOPED(builder_close)
    struct builder builder = {spec, -1, -1, 0, {-1, 0}, {&builder.layers, -1}};
    bool is_staged = spec->is_staged;
    bool has_image = spec->mounts.items[0].image;
    if ((is_staged || has_image || has_caches(spec)) && layer_dir_open(&builder.layers) < 0)
        return fail_errno(err, "L3: cannot make a place for the layers of an overlay");
    if (start_root(&builder, err) < 0 ||
        (is_staged && overlay_stage_binds(inside, &builder.layers, builder.hidden_dir, err) < 0) ||
        (has_caches(spec) &&
         caches_open_store(inside, &builder.caches, builder.hidden_dir, err) < 0) ||
        (has_image && mount_image(&builder, &inside->trees[0], err) < 0) ||
        (spec_has_certificates(spec) &&
         make_certificates(&builder, inside->channels.outputs, err) < 0) ||
        place_all(&builder, inside->trees, false, err) < 0 || stack_pins(&builder, err) < 0 ||
        place_all(&builder, inside->trees, true, err) < 0)
        return -1;
    return enter_root(&builder, err);
}
