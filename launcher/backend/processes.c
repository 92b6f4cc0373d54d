/* The operations that inspect a local sandbox's processes, through /proc. */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "launcher/backend/local.h"

enum {
    MAX_PASSES = 4,
    MAX_MAPS_BYTES = 64 << 20,
    MAX_LISTED = 4096,
    MAX_COMMAND_BYTES = 4096,
    MAX_MEMBERSHIP_BYTES = 1 << 16,
    INIT_EXIT_MS = 1000,
};

struct holder_search {
    const struct mount *mask;
    ino_t mounts; /* the sandbox's mount namespace, or 0 */
    bool has_found;
};

/* Beneath an overlay, a file keeps its inode number and not its device. */
static bool has_descriptor(const struct mount *mask, int process)
{
    SCOPED_DIR fds = dir_from_fd(openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry = NULL; fds && (entry = readdir(fds));) {
        char target[PATH_MAX + 1] = "";
        struct stat status;
        if (fstatat(dirfd(fds), entry->d_name, &status, 0) == 0 &&
            status.st_ino == mask->status.st_ino &&
            (status.st_dev == mask->status.st_dev ||
             (readlinkat(dirfd(fds), entry->d_name, target, PATH_MAX) > 0 &&
              streq(target, mask->path))))
            return true;
    }
    return false;
}

static bool has_mapping(const struct mount *mask, int process)
{
    SCOPED(buf_free) struct buf maps = {0};
    SCOPED(buf_free) struct buf inode = {0};
    SCOPED_FD fd = openat(process, "maps", O_RDONLY | O_CLOEXEC);
    (void)fd_read_all(fd, MAX_MAPS_BYTES, &maps);
    buf_format(&inode, " %ju ", (uintmax_t)mask->status.st_ino);
    char *rest = maps.data;
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        if (strstr(line, inode.data) && strstr(line, mask->path))
            return true;
    }
    return false;
}

static void check_for_holder(void *context, const struct descendant *process)
{
    struct holder_search *search = context;
    struct stat mounts;
    search->has_found = search->has_found || has_descriptor(search->mask, process->dir) ||
                        has_mapping(search->mask, process->dir) ||
                        (search->mounts && fstatat(process->dir, "ns/mnt", &mounts, 0) == 0 &&
                         mounts.st_ino != search->mounts);
}

bool local_holds_file(struct sandbox *sandbox, const struct mount *mask)
{
    const struct local_sandbox *local = local_of(sandbox);
    struct stat mounts;
    struct holder_search search = {mask, fstat(local->mounts, &mounts) ? 0 : mounts.st_ino, false};
    for (int pass = 0; local->init > 0 && pass < MAX_PASSES; pass++) {
        if (descendants_visit(local->init, check_for_holder, &search))
            break;
    }
    return search.has_found;
}

bool local_holds_process(struct sandbox *sandbox, int process)
{
    return process_descends_from(process, local_of(sandbox)->init);
}

/* An init that is exiting is listed in no group either, and closes its channel a moment later. */
bool local_is_in_cgroups(struct sandbox *sandbox)
{
    const struct local_sandbox *local = local_of(sandbox);
    const struct spec_fds *fds = local->request.fds;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf lines = {0};
    if (fds->cgroups.count == 0 ||
        file_read(AT_FDCWD, pool_format(&pool, "/proc/%d/cgroup", local->init),
                  MAX_MEMBERSHIP_BYTES, &lines) < 0)
        return true; /* hidepid may hide init */
    const char *ending = pool_format(&pool, "/%s", path_name(fds->cgroups.items[0].dir));
    strings memberships = text_split(&pool, buf_text(&lines), "\n");
    size_t kept = 0;
    list_each(line, memberships)
        kept += ends_with(*line, ending);
    return kept >= fds->cgroups.count || fd_wait(local->channels.control, POLLIN, INIT_EXIT_MS) ||
           errno != ETIMEDOUT;
}

static json_t *command_of(int dir)
{
    char bytes[MAX_COMMAND_BYTES + 1] = "";
    SCOPED_FD file = openat(dir, "cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, bytes, MAX_COMMAND_BYTES);
    json_t *words = json_array();
    for (const char *word = bytes; word - bytes < length; word += strlen(word) + 1)
        json_add(words, json_text(word));
    return words;
}

static json_t *target_of(int dir, const char *link)
{
    char target[PATH_MAX] = "";
    return json_text(readlinkat(dir, link, target, sizeof target - 1) > 0 ? target : NULL);
}

struct listing {
    json_t *processes;
    size_t found;
};

static void list_process(void *context, const struct descendant *process)
{
    struct listing *listing = context;
    if (listing->found++ < MAX_LISTED)
        json_add(listing->processes,
                 json_pack("{si si sI so so so}", "pid", process->id, "parent", process->parent,
                           "threads", (json_int_t)process->threads.count, "program",
                           target_of(process->dir, "exe"), "folder", target_of(process->dir, "cwd"),
                           "command", command_of(process->dir)));
}

json_t *local_list_processes(struct sandbox *sandbox)
{
    struct listing listing = {json_array(), 0};
    if (!sandbox->has_ended && local_of(sandbox)->init > 0)
        (void)descendants_visit(local_of(sandbox)->init, list_process, &listing);
    return json_pack("{sI so}", "count", (json_int_t)listing.found, "processes", listing.processes);
}
