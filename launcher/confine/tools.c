/* Landlock checks only what is executed. It has to allow the dynamic loader, and cannot limit
 * what that maps, so mounts do the rest. */
#include <fcntl.h>
#include <sys/mount.h>

#include "common/fd.h"
#include "common/segments.h"
#include "launcher/confine/steps.h"

enum {
    MAX_LOADER_BYTES = 16 * 1024 * 1024
};

static int change_mount(int fd, struct mount_attr change)
{
    return mount_setattr(fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change);
}

/* The kernel opens the loader that a program names, and does not look for one that a loader names.
 * So a loader that names /dev/null fails only when it is run as the program. The new entry replaces
 * that of a note, which nothing needs. */
bool tools_disarm_loader(struct buf *image)
{
    static const char nothing[] = "/dev/null";
    elf_segment entry;
    size_t at = elf_find_segment(image->data, image->length, PT_NOTE, &entry);
    if (at == 0 || elf_find_segment(image->data, image->length, PT_INTERP, &entry))
        return false;
    entry =
        (elf_segment){.p_type = PT_INTERP, .p_offset = image->length, .p_filesz = sizeof nothing};
    memcpy(image->data + at, &entry, sizeof entry);
    buf_add_n(image, nothing, sizeof nothing);
    return true;
}

/* The copy lies in the sandbox's own /dev, which Landlock keeps it from writing. */
static int mask_loader(const char *path, size_t number, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf image = {0};
    if (file_read(AT_FDCWD, path, MAX_LOADER_BYTES, &image) < 0)
        return fail_errno(err, "T1: cannot read the dynamic loader %s", path);
    if (!tools_disarm_loader(&image))
        return fail(err, "T1: %s is not a dynamic loader that can be kept from running programs",
                    path);
    const char *copy = pool_format(&pool, "/dev/.loader-%zu", number);
    SCOPED_FD point = fd_open_beneath(AT_FDCWD, path, O_PATH);
    SCOPED_FD tree = point < 0 || file_create(AT_FDCWD, copy, 0555, image.data, image.length) < 0
                         ? -1
                         : open_tree(AT_FDCWD, copy, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (tree < 0 || change_mount(tree, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}) < 0 ||
        move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return fail_errno(err, "T1: cannot put a copy in place of the dynamic loader %s", path);
    return 0;
}

/* This fails where the host's own mount is noexec, which only allows less. */
static int allow_code(int mount)
{
    struct mount_attr change = {.attr_clr = MOUNT_ATTR_NOEXEC};
    int result = mount_setattr(mount, "", AT_EMPTY_PATH, &change, sizeof change);
    return result < 0 && errno != EPERM && errno != EINVAL ? -1 : 0;
}

/* Parents come first, so a read-only part of a writable directory gets back what the directory
 * lost. */
static int forbid_written_code(const struct spec *spec, struct error *err)
{
    list_each(mount, spec->mounts) {
        bool holds_code =
            mount->kind == MOUNT_BIND ||
            (mount->kind == MOUNT_GUARD && strings_contain(&spec->tools.listed, mount->path));
        if (!mount->writable && !holds_code)
            continue;
        SCOPED_FD fd = fd_open_beneath(AT_FDCWD, mount->path, O_PATH);
        if (fd < 0 && (errno == ENOENT || (errno == EACCES && !mount->writable)))
            continue;
        if (fd < 0 ||
            (mount->writable ? change_mount(fd, (struct mount_attr){.attr_set = MOUNT_ATTR_NOEXEC})
                             : allow_code(fd)) < 0)
            return fail_errno(err, "T1: cannot %s code in %s", mount->writable ? "forbid" : "allow",
                              mount->path);
    }
    return 0;
}

int tools_confine(const struct spec *spec, struct error *err)
{
    if (spec->tools.forbids_written_code && forbid_written_code(spec, err) < 0)
        return -1;
    const strings *loaders = &spec->tools.loaders;
    for (size_t i = 0; spec->tools.disarms_loaders && i < loaders->count; i++) {
        if (mask_loader(loaders->items[i], i, err) < 0)
            return -1;
    }
    return 0;
}
