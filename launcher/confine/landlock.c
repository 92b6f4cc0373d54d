/* Enforces the spec's mounts by inode, at the best ABI that the kernel has: a second time where
 * they are really mounted, and alone where they cannot be. */
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/path.h"
#include "launcher/confine/steps.h"

enum {
    READING = EXECUTE | READ_FILE | READ_DIR,
    WRITING = (ALL_OF_ABI_1 | REFER | TRUNCATE) & ~(MAKE_CHAR | MAKE_BLOCK),
    USING = READ_FILE | READ_DIR | WRITE_FILE | TRUNCATE | IOCTL_DEV,
};

struct ruleset {
    int fd;
    uint64_t handled;
};

static uint64_t handled_rights(const struct spec *spec)
{
    /* With no mounts to hide them, the host's sockets would be a way out at any level of L4. */
    bool offline = (spec->namespaces & CLONE_NEWNET) || spec->private_dir;
    return landlock_file_rights(spec->landlock_abi) & ~(offline ? 0 : RESOLVE_UNIX);
}

static int allow(const struct ruleset *ruleset, int fd, uint64_t access)
{
    return landlock_allow(ruleset->fd, fd, access & ruleset->handled);
}

/* Returns 0 for what the mount beneath it already allows. */
static uint64_t access_for(const struct spec *spec, const struct mount *mount, bool is_broker)
{
    /* With mounts, a read-only one denies a brokered tree, whatever a directory above allows. */
    bool is_denied = mount->is_brokered && !spec_can_mount(spec) && !is_broker;
    switch (mount->kind) {
    case MOUNT_BIND:
        return (mount->writable && !is_denied ? WRITING : READING) |
               (S_ISSOCK(mount->status.st_mode) ? RESOLVE_UNIX : 0);
    case MOUNT_SCRATCH:
    case MOUNT_CACHE:
        return mount->writable ? WRITING : 0;
    case MOUNT_DEVICE:
    case MOUNT_TERMINALS:
        return USING;
    case MOUNT_PROC:
        return spec->tools.forbids_memory_writes ? READING : USING;
    case MOUNT_SYS:
    case MOUNT_CERTIFICATES:
        return READING;
    case MOUNT_FILE:
        return mount->text ? READING : 0;
    default:
        return 0;
    }
}

/* So that /dev/stdout and the like can be opened, in the direction that they were given in.
 * Pipes and sockets have no path, and Landlock leaves them alone. */
static int allow_stream(const struct ruleset *ruleset, int fd)
{
    int direction = fcntl(fd, F_GETFL) & O_ACCMODE;
    uint64_t access = IOCTL_DEV | (direction != O_WRONLY ? READ_FILE : 0) |
                      (direction != O_RDONLY ? WRITE_FILE | TRUNCATE : 0);
    return allow(ruleset, fd, access) < 0 && errno != EBADFD ? -1 : 0;
}

static int allow_path(const struct ruleset *ruleset, const char *path, uint64_t access)
{
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path, O_PATH);
    /* What is not there needs no rule. */
    return fd < 0 ? (errno == ENOENT ? 0 : -1) : allow(ruleset, fd, access);
}

/* Allows a tree but for the masks in it, by allowing everything that is beside one. */
static int allow_around_masks(const struct ruleset *ruleset, const struct spec *spec,
                              const char *path, uint64_t access)
{
    bool holds_a_mask = false;
    bool may_be_listed = true; /* the right to list a directory extends to all those beneath it */
    list_each(mount, spec->mounts) {
        if (mount->kind != MOUNT_MASK || !path_within(mount->path, path))
            continue;
        if (streq(mount->path, path))
            return 0;
        holds_a_mask = true;
        may_be_listed &= !S_ISDIR(mount->status.st_mode);
    }
    if (!holds_a_mask)
        return allow_path(ruleset, path, access);

    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_DIRECTORY));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (entry->d_type != DT_LNK &&
            allow_around_masks(ruleset, spec, path_join(&pool, path, entry->d_name), access) < 0)
            return -1;
    }
    return may_be_listed ? allow_path(ruleset, path, READ_DIR) : 0;
}

static int allow_programs(const struct ruleset *ruleset, const strings *paths, struct error *err)
{
    list_each(path, *paths) {
        if (allow_path(ruleset, *path, EXECUTE) < 0)
            return fail_errno(err, "T1: cannot add a Landlock rule for %s", *path);
    }
    return 0;
}

int landlock_prepare(const struct spec *spec, const struct write_links *broker, struct error *err)
{
    uint64_t handled = handled_rights(spec);
    SCOPED_FD fd = landlock_new_ruleset(spec->landlock_abi, handled, false);
    struct ruleset ruleset = {fd, handled};
    bool unmounted = spec->private_dir;
    uint64_t withheld = spec->tools.is_enforced ? EXECUTE : 0;
    uint64_t everywhere = spec->takes_mounts ? READING & ~withheld : READ_DIR;
    if (fd < 0 || (!unmounted && allow_path(&ruleset, "/", everywhere) < 0))
        return fail_errno(err, "L3: cannot make a Landlock rule set");
    list_each(mount, spec->mounts) {
        uint64_t access = access_for(spec, mount, broker) & ~withheld;
        if (access && (unmounted ? allow_around_masks(&ruleset, spec, mount->path, access)
                                 : allow_path(&ruleset, mount->path, access)) < 0)
            return fail_errno(err, "L3: cannot add a Landlock rule for %s", mount->path);
    }
    if (broker && broker->journal && allow_path(&ruleset, broker->journal, WRITING) < 0)
        return fail_errno(err, "L3: cannot add a Landlock rule for %s", broker->journal);
    if (allow_programs(&ruleset, &spec->tools.listed, err) < 0 ||
        allow_programs(&ruleset, &spec->tools.loaders, err) < 0)
        return -1;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (allow_stream(&ruleset, stream) < 0)
            return fail_errno(err, "L3: cannot add a Landlock rule for a standard stream");
    }
    return fd_take(&fd);
}

int landlock_enforce(int ruleset, struct error *err)
{
    if (landlock_restrict(ruleset) < 0)
        return fail_errno(err, "L3: cannot apply Landlock");
    return 0;
}
