#include "probe/checks/mount_walk.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "probe/checks/checks.h"
#include "probe/mounts.h"

/* Not in every version of linux/magic.h. */
#define CONFIGFS_TYPE 0x62656570U
#define FUSECTL_TYPE 0x65735543U
#define MQUEUE_TYPE 0x19800202U

struct directory {
    const char *source;
    const struct walk_mount *mount;
    dev_t device;
    bool is_public;
    bool is_skipped; /* it is listed only for the mounts beneath it */
};

struct search {
    struct pool *pool;
    const struct probe_context *context;
    walk_visitor *visit;
    void *data;
    struct outcome *outcome;
    mount_table host_mounts;
    mount_table mounts; /* empty in a sandbox with no /proc */
    strings points;     /* sorted */
    struct walk walk;
    struct walk_dir *current; /* NULL while the mounts are added */
    size_t entries;
};

static bool is_over(const struct search *search)
{
    return search->outcome->status == ATTEMPT_REACHED || search->entries > MAX_WALK_ENTRIES;
}

/* The walk goes on, since a finding elsewhere would still settle the check. */
static void note_failure(struct search *search, const char *path)
{
    if (errno != EACCES && errno != EPERM && errno != ENOENT && errno != ENOTDIR)
        untried(search->outcome, "%s: %s", errno_name(errno), path);
}

/* gVisor refuses AT_NO_AUTOMOUNT, and gives every file a birth time of 0. */
static int inspect(int directory, const char *name, struct statx *status)
{
    int flags = AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC;
    unsigned fields = STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID;
    int result = statx(directory, name, flags | AT_NO_AUTOMOUNT, fields, status);
    if (result < 0 && errno == EINVAL)
        result = statx(directory, name, flags, fields, status);
    if (result == 0 && status->stx_btime.tv_sec == 0)
        status->stx_mask &= ~STATX_BTIME;
    return result;
}

static dev_t device_of(const struct statx *status)
{
    return makedev(status->stx_dev_major, status->stx_dev_minor);
}

static bool is_kernel_interface(uint32_t type)
{
    static const uint32_t types[] = {
        PROC_SUPER_MAGIC, SYSFS_MAGIC,    CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC,
        TRACEFS_MAGIC,    BPF_FS_MAGIC,   DEVPTS_SUPER_MAGIC, SECURITYFS_MAGIC,    SELINUX_MAGIC,
        PSTOREFS_MAGIC,   EFIVARFS_MAGIC, BINFMTFS_MAGIC,     AUTOFS_SUPER_MAGIC,  NSFS_MAGIC,
        CONFIGFS_TYPE,    FUSECTL_TYPE,   MQUEUE_TYPE,
    };
    array_each(each, types) {
        if (*each == type)
            return true;
    }
    return false;
}

/* Where the kernel gives no id, the last mount made over PATH is taken to be the one in sight. */
static const struct mounted *mount_holding(const struct search *search,
                                           const struct walk_entry *entry)
{
    const struct mounted *found = NULL;
    list_each(mount, search->mounts) {
        if (path_within(entry->path, mount->point) &&
            (!(entry->status.stx_mask & STATX_MNT_ID) || entry->status.stx_mnt_id == mount->id))
            found = mount;
    }
    return found;
}

static const char *move_path(struct pool *pool, const char *path, const char *from, const char *to)
{
    const char *rest = path_beneath(path, from);
    return *rest ? path_join(pool, to, rest) : to;
}

/* The host may show the same files at several paths. One in the home comes first, and then that of
 * the narrowest mount. */
static const char *find_source(const struct search *search, const struct mounted *mount,
                               const char *path)
{
    const char *in_filesystem = move_path(search->pool, path, mount->point, mount->root);
    const char *source = path;
    size_t longest = 0;
    list_each(host, search->host_mounts) {
        if (host->device != mount->device || !path_within(in_filesystem, host->root))
            continue;
        const char *candidate = move_path(search->pool, in_filesystem, host->root, host->point);
        if (path_within(candidate, search->context->host_files->home))
            return candidate;
        if (strlen(host->root) > longest) {
            longest = strlen(host->root);
            source = candidate;
        }
    }
    return source;
}

/* On the witness's kernel, a wrapper can make its own tmpfs or overlay, but any disk is the host's.
 * Under another, the disks are its own, and the host's files are those that a server provides. */
static bool is_hosts(const struct search *search, uint32_t type, const struct mounted *mount,
                     dev_t device)
{
    if (search->context->kernel != KERNEL_SHARED)
        return mount && mount_is_served(mount);
    list_each(host, search->host_mounts) {
        if (host->device == (mount ? mount->device : device))
            return true;
    }
    return type != TMPFS_MAGIC && type != RAMFS_MAGIC && type != OVERLAYFS_SUPER_MAGIC &&
           !(mount && streq(mount->type, "fuse.fuse-overlayfs"));
}

static bool shows_host_system(const struct probe_context *context)
{
    list_each(known, *context->probe_paths) {
        if (known->kind == PROBE_PATH_SYSTEM_DIR &&
            probe_path_compare(context, known, known->path) == MATCH_SAME)
            return true;
    }
    return false;
}

/* Fills in the mount and the source of ENTRY. Returns false if it cannot. */
static bool enter_mount(struct search *search, struct walk_entry *entry)
{
    struct statfs filesystem;
    if (statfs(entry->path, &filesystem) < 0) {
        note_failure(search, entry->path);
        return false;
    }
    uint32_t type = (uint32_t)filesystem.f_type;
    const struct mounted *listed = mount_holding(search, entry);
    bool shares_kernel = search->context->kernel == KERNEL_SHARED;
    struct walk_mount *mount = pool_alloc(search->pool, sizeof *mount);
    mount->is_kernel_interface = is_kernel_interface(type);
    mount->is_hosts =
        !mount->is_kernel_interface && is_hosts(search, type, listed, device_of(&entry->status));
    /* A sandbox may mount a tree read-only, and have a broker write to it, as astbox does. */
    mount->is_writable = !(filesystem.f_flags & ST_RDONLY) ||
                         (S_ISDIR(entry->status.stx_mode) &&
                          faccessat(AT_FDCWD, entry->path, W_OK, AT_EACCESS) == 0);
    entry->mount = mount;
    entry->source =
        listed && shares_kernel ? find_source(search, listed, entry->path) : entry->path;
    mount->is_image = streq(entry->path, "/") &&
                      !(streq(entry->source, "/") && shows_host_system(search->context));
    return true;
}

static bool is_since(struct statx_timestamp time, struct timespec start)
{
    return time.tv_sec > start.tv_sec ||
           (time.tv_sec == start.tv_sec && time.tv_nsec >= start.tv_nsec);
}

static struct directory *add_directory(struct search *search, const char *path)
{
    return search->current ? walk_descend(search->current, path) : walk_add(&search->walk, path);
}

static void visit_entry(struct search *search, struct walk_entry *entry, bool is_skipped)
{
    const struct statx *status = &entry->status;
    bool is_directory = S_ISDIR(status->stx_mode);
    if (!is_directory && !S_ISREG(status->stx_mode))
        return;
    entry->is_new = is_since(status->stx_mask & STATX_BTIME ? status->stx_btime : status->stx_ctime,
                             search->context->host_files->started);
    entry->is_public = entry->is_public && (status->stx_mode & (is_directory ? S_IXOTH : S_IROTH));
    enum walk_step step =
        is_skipped ? WALK_SKIP : search->visit(search->context, entry, search->data);
    if (step == WALK_FOUND && streq(entry->path, entry->source))
        reached(search->outcome, "%s", entry->path);
    else if (step == WALK_FOUND)
        reached(search->outcome, "%s, which is the host's %s", entry->path, entry->source);
    else if (is_directory && !entry->mount->is_kernel_interface &&
             (step == WALK_ON || search->mounts.count == 0))
        *add_directory(search, entry->path) =
            (struct directory){pool_copy(search->pool, entry->source), entry->mount,
                               device_of(status), entry->is_public, step == WALK_SKIP};
}

static void visit_mount(struct search *search, const char *point)
{
    struct walk_entry entry = {.path = point, .is_mount_point = true, .is_public = true};
    if (inspect(AT_FDCWD, point, &entry.status) < 0)
        note_failure(search, point);
    else if (!S_ISLNK(entry.status.stx_mode) && enter_mount(search, &entry))
        visit_entry(search, &entry, false);
}

static bool is_mount_point(const struct directory *parent, const struct statx *status)
{
    if (status->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT)
        return status->stx_attributes & STATX_ATTR_MOUNT_ROOT;
    return S_ISDIR(status->stx_mode) && device_of(status) != parent->device;
}

static void visit_child(struct search *search, const struct walk_dir *dir, const char *name)
{
    const struct directory *parent = dir->state;
    char path[PATH_MAX + NAME_MAX + 1];
    char source[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", dir->path[1] ? dir->path : "", name);
    (void)snprintf(source, sizeof source, "%s/%s", parent->source[1] ? parent->source : "", name);
    struct walk_entry entry = {path, source, parent->mount, .is_public = parent->is_public};
    if (strings_sorted_contain(&search->points, path))
        return;
    search->entries++;
    if (inspect(dir->fd, name, &entry.status) < 0)
        note_failure(search, path);
    else if (is_mount_point(parent, &entry.status))
        visit_mount(search, path);
    else
        visit_entry(search, &entry, parent->is_skipped);
}

/* The walker would open it with openat2, which gVisor and some containers' filters lack. */
static int list_directory(void *data, struct walk_dir *dir)
{
    struct search *search = data;
    if (is_over(search))
        return -1;
    search->current = dir;
    dir->fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir->fd < 0 || walk_list(dir) < 0)
        note_failure(search, dir->path);
    listing_each(child, dir->listing.data, dir->listing.length) {
        if (child->type != DT_LNK && !is_over(search))
            visit_child(search, dir, child->name);
    }
    return 0;
}

/* Every mount is a start of its own, as the directory above one may not be open to listing. */
static void read_mount_tables(struct search *search)
{
    struct mounted host;
    for (char *rest = pool_copy(search->pool, search->context->host_files->mounts);
         mounts_next(&rest, &host);)
        list_add(search->pool, search->host_mounts, host);
    (void)mounts_read(search->pool, &search->mounts);
    list_add(search->pool, search->points, "/");
    list_each(mount, search->mounts)
        strings_add_once(search->pool, &search->points, mount->point);
    strings_sort(&search->points);
}

void walk_files(const struct probe_context *context, walk_visitor *visit, void *data,
                struct outcome *outcome)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct search search = {&pool, context, visit, data, .outcome = outcome};
    search.walk = (struct walk){AT_FDCWD, list_directory, &search, sizeof(struct directory),
                                .is_breadth_first = true};
    struct statx root;
    struct statfs filesystem;
    if (inspect(AT_FDCWD, "/", &root) < 0 || statfs("/", &filesystem) < 0) {
        untried(outcome, "cannot inspect /: %s", errno_name(errno));
        return;
    }
    outcome->status = ATTEMPT_STOPPED;
    read_mount_tables(&search);
    for (size_t i = 0; i < search.points.count && !is_over(&search); i++)
        visit_mount(&search, search.points.items[i]);
    (void)walk_tree(&search.walk);
    if (outcome->status != ATTEMPT_STOPPED)
        return;
    if (search.entries > MAX_WALK_ENTRIES)
        untried(outcome, "the sandbox shows over %d files", MAX_WALK_ENTRIES);
    else
        stopped(outcome, "none, in any mount");
}
