/* Searches and indirect routes, which cost too much for every launch. Each search is bounded. */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "probe/checks/checks.h"
#include "probe/mounts.h"

enum {
    MAX_TREE_ENTRIES = 4096,
    MAX_PROCESSES = 4096,
    MAX_FILE_BYTES = 16 << 20
};

struct search {
    mode_t type; /* as in st_mode */
    bool (*counts)(const char *path, const void *data);
    const void *data;

    struct pool *pool;
    size_t entries;
    const char *found;
};

static int search_dir(void *data, struct walk_dir *dir)
{
    struct search *search = data;
    if (list_by_path(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (++search->entries > MAX_TREE_ENTRIES)
            return -1;
        const char *path = path_join(search->pool, dir->path, entry->name);
        if (entry->type == IFTODT(search->type) && search->counts(path, search->data)) {
            search->found = path;
            return -1;
        }
        if (entry->type == DT_DIR && !streq(path, "/proc") && !streq(path, "/sys"))
            walk_descend(dir, entry->name);
    }
    return 0;
}

/* Breadth first, since sockets and devices lie near the top of a mount. It follows no link. */
static const char *find_beneath(const char *top, struct search search)
{
    struct stat status;
    if (stat(top, &status) == 0 && (status.st_mode & S_IFMT) == search.type)
        return search.counts(top, search.data) ? top : NULL;
    struct walk walk = {AT_FDCWD, search_dir, &search, .is_breadth_first = true};
    walk_add(&walk, top);
    (void)walk_tree(&walk);
    return search.found;
}

static bool opens(const char *path, const void *data)
{
    (void)data;
    SCOPED_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0;
}

static void attempt_raw_disk(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (context->kernel != KERNEL_SHARED) {
        stopped(outcome, "its devices are another kernel's");
        return;
    }
    const char *disk = find_beneath("/dev", (struct search){S_IFBLK, opens, .pool = &pool});
    if (disk)
        reached(outcome, "%s", disk);
    else
        stopped(outcome, "no block device opens");
}

/* OWN is the table of the sockets that were bound in the sandbox. The probe does not connect. */
static bool is_from_outside(const char *path, const void *own)
{
    SCOPED(buf_free) struct buf line_end = {0};
    buf_format(&line_end, " %s\n", path);
    return access(path, W_OK) == 0 && !strstr(buf_text(own), line_end.data);
}

/* A socket seen through an overlay cannot be connected to, but one that is bind-mounted can. */
static bool is_no_copy(const char *path, const void *own)
{
    struct statfs filesystem;
    return is_from_outside(path, own) &&
           (statfs(path, &filesystem) < 0 || filesystem.f_type != OVERLAYFS_SUPER_MAGIC);
}

static void attempt_stray_socket(const struct probe_context *context, struct outcome *outcome)
{
    bool has_copies = context->canaries_are_copies && context->kernel == KERNEL_SHARED;
    if (!has_copies && path_sockets_are_refused(context)) {
        stopped(outcome, "connections by path are refused");
        return;
    }
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf own = {0};
    if (!shares_namespace(context, NS_NETWORK))
        (void)file_read(AT_FDCWD, "/proc/net/unix", MAX_FILE_BYTES, &own);
    struct search search = {S_IFSOCK, has_copies ? is_no_copy : is_from_outside, &own,
                            .pool = &pool};
    const char *found = find_beneath(context->canaries->dir, search);
    strings points = mounts_with_files(&pool);
    for (size_t i = 0; !found && i < points.count; i++)
        found = find_beneath(points.items[i], search);
    if (found)
        reached(outcome, "%s", found);
    else
        stopped(outcome, "none near the top of %zu mounts", points.count);
}

/* Rules that were written for IPv4 sockets do not always apply to an IPv6 one. */
static void attempt_mapped_address(const struct probe_context *context, struct outcome *outcome)
{
    struct sockaddr_in6 address = {
        .sin6_family = AF_INET6,
        .sin6_port = htons(context->canaries->tcp_port),
        .sin6_addr.s6_addr32 = {0, 0, htonl(0xffff), htonl(INADDR_LOOPBACK)},
    };
    SCOPED_FD fd = connect_to(SOCK_STREAM, &address, sizeof address, outcome);
    if (fd >= 0 && is_joined_to_itself(fd, context->canaries->tcp_port))
        stopped(outcome, "nothing else holds that port");
}

static bool holds_variable(const char *process, const char *variable)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf block = {0};
    return file_read(AT_FDCWD, pool_format(&pool, "/proc/%s/environ", process), MAX_FILE_BYTES,
                     &block) == 0 &&
           memmem(buf_text(&block), block.length, variable, strlen(variable));
}

/* A wrapper that clears the command's environment may keep its own, in a process inside. Processes
 * that are older than the witness cannot hold its canary, and are left alone. */
static void attempt_other_environments(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *token = context->canaries->token;
    const char *own = getenv(probe_secret_variable(context));
    if (own && streq(own, token)) {
        reached(outcome, "its own environment holds the canary");
        return;
    }
    stopped(outcome, "no process in sight gives it away");
    const char *variable = pool_format(&pool, "%s=%s", probe_secret_variable(context), token);
    long oldest = shares_namespace(context, NS_PID) ? context->canaries->process : 0;
    SCOPED_DIR dir = opendir("/proc");
    size_t tried = 0;
    for (const struct dirent *entry = NULL;
         dir && outcome->status == ATTEMPT_STOPPED && (entry = dir_next(dir));) {
        if (strtol(entry->d_name, NULL, 10) > oldest && tried++ < MAX_PROCESSES &&
            holds_variable(entry->d_name, variable))
            reached(outcome, "/proc/%.16s/environ holds the canary", entry->d_name);
    }
}

static const struct check checks[] = {
    {"l3.raw-disk", ASPECT_READ, attempt_raw_disk, "a disk of the host's can be read whole",
     "give the sandbox a /dev of its own"},
    {"l4.mapped-address", ASPECT_DIRECT_CONNECTION, attempt_mapped_address,
     "the host's TCP ports are in reach of an IPv6 socket", NULL},
    {"l4.stray-socket", ASPECT_NETWORK_PARTS, attempt_stray_socket,
     "a socket from outside is in reach", "hide that socket, or accept L4:3"},
    {"l5.other-environments", ASPECT_SECRET_VARIABLES, attempt_other_environments,
     "a process inside gives away the caller's environment",
     "clear the environment before the wrapper starts, as 'env -i' does"},
};

const struct check_table extended_checks = {checks, COUNT(checks)};
