#include "launcher/layers/watch/writes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/layers/watch/caller.h"

enum {
    NONE = -1,
    MAX_LINKS_FOLLOWED = 8,
};

enum effect {
    OPENS,
    MAKES, /* and fails if the name is taken */
    RENAMES,
    BINDS,
};

/* The numbers are those of the arguments. */
static const struct writing_call {
    int number;
    enum effect effect;
    int base;
    int path;
    int flags;
} calls[] = {
    {SYS_openat, OPENS, 0, 1, 2},         {SYS_openat2, OPENS, 0, 1, 2},
    {SYS_mknodat, MAKES, 0, 1, NONE},     {SYS_linkat, MAKES, 2, 3, NONE},
    {SYS_symlinkat, MAKES, 1, 2, NONE},   {SYS_renameat, RENAMES, 2, 3, NONE},
    {SYS_renameat2, RENAMES, 2, 3, NONE}, {SYS_bind, BINDS, NONE, 1, NONE},
#ifdef SYS_open
    {SYS_open, OPENS, NONE, 0, 1},        {SYS_creat, OPENS, NONE, 0, NONE},
    {SYS_mknod, MAKES, NONE, 0, NONE},    {SYS_link, MAKES, NONE, 1, NONE},
    {SYS_symlink, MAKES, NONE, 1, NONE},  {SYS_rename, RENAMES, NONE, 1, NONE},
#endif
};

static const struct writing_call *find_call(int number)
{
    array_each(call, calls) {
        if (call->number == number)
            return call;
    }
    return NULL;
}

bool call_writes_a_name(int number)
{
    return find_call(number) != NULL;
}

static uint64_t flags_of(struct caller *caller, const struct writing_call *how, const __u64 *given)
{
    uint64_t flags = how->flags == NONE ? O_WRONLY | O_CREAT | O_TRUNC : given[how->flags];
    if (how->number == SYS_openat2 && caller_read_word(caller, given[how->flags], &flags) < 0)
        return O_RDONLY;
    return flags;
}

static const char *path_of(struct pool *pool, struct caller *caller, const struct writing_call *how,
                           const __u64 *given)
{
    uint64_t address = given[how->path];
    size_t most = PATH_MAX;
    if (how->effect == BINDS) {
        size_t offset = offsetof(struct sockaddr_un, sun_path);
        uint64_t start = 0;
        if (caller_read_word(caller, address, &start) < 0 || (sa_family_t)start != AF_UNIX)
            return NULL;
        address += offset;
        most = (uint32_t)given[2] > offset ? (uint32_t)given[2] - offset : 0;
    }
    const char *path = caller_read_text(pool, caller, address, most < PATH_MAX ? most : PATH_MAX);
    if (!path || !*path)
        return NULL;
    path = caller_absolute_path(pool, caller, how->base == NONE ? AT_FDCWD : (int)given[how->base],
                                path);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return path[0] == '/' ? pool_copy_n(pool, path, length) : NULL;
}

/* Links are followed as they would be inside, and never out of ROOT. */
static int open_parent(struct pool *pool, int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    const char *parent = path_parent(pool, path);
    long fd = -1;
    /* A path with ".." in it fails so if anything is renamed meanwhile. */
    for (int tries = 0; tries < MAX_LINKS_FOLLOWED && fd < 0 && (!tries || errno == EAGAIN);
         tries++)
        fd = syscall(SYS_openat2, root, parent, &how, sizeof how);
    return (int)fd;
}

static bool is_read_only(int directory, const char *name)
{
    return faccessat(directory, name, W_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == EROFS;
}

static bool would_fail(enum effect effect, uint64_t flags, bool exists)
{
    if (effect != OPENS)
        return exists && effect != RENAMES;
    return exists ? (flags & O_CREAT) && (flags & O_EXCL) : !(flags & O_CREAT);
}

/* Returns the path to claim in its place, if an open is to follow a link there. */
static const char *claim_path(struct pool *pool, const struct watcher *watcher, enum effect effect,
                              uint64_t flags, const char *path)
{
    SCOPED_FD directory = open_parent(pool, watcher->root, path);
    const char *name = path_name(path);
    struct stat parent;
    struct stat file;
    if (directory < 0 || fstat(directory, &parent) < 0)
        return NULL;
    bool exists = fstatat(directory, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
    if (effect == OPENS && exists && S_ISLNK(file.st_mode)) {
        char target[PATH_MAX + 1] = "";
        return readlinkat(directory, name, target, PATH_MAX) > 0
                   ? path_join(pool, path_parent(pool, path), target)
                   : NULL;
    }
    if (would_fail(effect, flags, exists) || is_read_only(directory, exists ? name : "."))
        return NULL;
    struct directory_id id = {parent.st_dev, parent.st_ino};
    /* Any other open has an event at once, which tells the monitor that the file is open. */
    claim_post(watcher->claims, claim_key(effect == OPENS ? CLAIM_WRITE : CLAIM_ENTRY, id, name),
               effect == OPENS && exists && S_ISREG(file.st_mode) && (file.st_mode & S_IWUSR) &&
                   !(flags & O_TRUNC));
    if (effect == RENAMES && streq(name, "index"))
        watcher->before_new_index(watcher->context, id);
    return NULL;
}

void claim_call(const struct watcher *watcher, const struct seccomp_notif *call)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct writing_call *how = find_call(call->data.nr);
    struct caller caller = {.process = (pid_t)call->pid};
    uint64_t flags = how->effect == OPENS ? flags_of(&caller, how, call->data.args) : O_WRONLY;
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT))
        return;
    const char *path = path_of(&pool, &caller, how, call->data.args);
    for (int hops = 0; path && hops <= MAX_LINKS_FOLLOWED; hops++)
        path = claim_path(&pool, watcher, how->effect, flags, path);
}
