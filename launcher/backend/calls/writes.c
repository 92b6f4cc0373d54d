#include "launcher/backend/calls/writes.h"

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

enum {
    NONE = -1,
    MAX_LINKS_FOLLOWED = 8,
};

enum effect {
    OPENS,
    CREATES, /* and fails if the name is taken */
    RENAMES,
    BINDS,
};

/* `base`, `path` and `flags` are positions among the arguments. */
static const struct writing_call {
    int number;
    enum effect effect;
    int base;
    int path;
    int flags;
} calls[] = {
    {SYS_openat, OPENS, 0, 1, 2},          {SYS_openat2, OPENS, 0, 1, 2},
    {SYS_mknodat, CREATES, 0, 1, NONE},    {SYS_linkat, CREATES, 2, 3, NONE},
    {SYS_symlinkat, CREATES, 1, 2, NONE},  {SYS_renameat, RENAMES, 2, 3, NONE},
    {SYS_renameat2, RENAMES, 2, 3, NONE},  {SYS_bind, BINDS, NONE, 1, NONE},
#ifdef SYS_open
    {SYS_open, OPENS, NONE, 0, 1},         {SYS_creat, OPENS, NONE, 0, NONE},
    {SYS_mknod, CREATES, NONE, 0, NONE},   {SYS_link, CREATES, NONE, 1, NONE},
    {SYS_symlink, CREATES, NONE, 1, NONE}, {SYS_rename, RENAMES, NONE, 1, NONE},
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

bool call_is_write(int number)
{
    return find_call(number) != NULL;
}

static uint64_t flags_of(struct caller *caller, const struct writing_call *how, const __u64 *given)
{
    uint64_t flags = how->flags == NONE ? O_WRONLY | O_CREAT | O_TRUNC : given[how->flags];
    if (how->number == SYS_openat2 &&
        memory_read_word(&caller->memory, given[how->flags], &flags) < 0)
        return O_RDONLY;
    return flags;
}

static const char *path_of(struct pool *pool, struct caller *caller, const struct writing_call *how,
                           const __u64 *given)
{
    uint64_t address = given[how->path];
    size_t limit = PATH_MAX;
    if (how->effect == BINDS) {
        size_t offset = offsetof(struct sockaddr_un, sun_path);
        uint64_t start = 0;
        if (memory_read_word(&caller->memory, address, &start) < 0 || (sa_family_t)start != AF_UNIX)
            return NULL;
        address += offset;
        limit = (uint32_t)given[2] > offset ? (uint32_t)given[2] - offset : 0;
    }
    char text[PATH_MAX + 1];
    if (memory_read_text(&caller->memory, address, text, limit < PATH_MAX ? limit : PATH_MAX) < 0 ||
        !*text)
        return NULL;
    int base = how->base == NONE ? AT_FDCWD : (int)given[how->base];
    const char *path = caller_absolute_path(pool, caller, base, text);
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
    /* A path with ".." in it fails with EAGAIN if anything is renamed meanwhile. */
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

/* Returns the path to report instead, if an open is to follow a link at PATH. */
static const char *report_path(struct pool *pool, const struct write_target *target,
                               enum effect effect, uint64_t flags, const char *path)
{
    SCOPED_FD dir = open_parent(pool, target->root, path);
    const char *name = path_name(path);
    struct stat parent;
    struct stat file;
    if (dir < 0 || fstat(dir, &parent) < 0)
        return NULL;
    bool exists = fstatat(dir, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
    if (effect == OPENS && exists && S_ISLNK(file.st_mode)) {
        char link[PATH_MAX + 1] = "";
        return readlinkat(dir, name, link, PATH_MAX) > 0
                   ? path_join(pool, path_parent(pool, path), link)
                   : NULL;
    }
    if (would_fail(effect, flags, exists) || is_read_only(dir, exists ? name : "."))
        return NULL;
    struct write_call write = {
        parent.st_dev,
        parent.st_ino,
        .kind = effect == OPENS     ? WRITE_OPEN
                : effect == RENAMES ? WRITE_RENAME
                                    : WRITE_CREATE,
        .is_silent = effect == OPENS && exists && S_ISREG(file.st_mode) &&
                     (file.st_mode & S_IWUSR) && !(flags & O_TRUNC),
    };
    (void)target->decide(target->data, &(struct event){EVENT_WRITE, .at_ns = event_clock(),
                                                       .subject = name, .write = &write});
    return NULL;
}

void write_report(const struct write_target *target, struct caller *caller)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct seccomp_notif *call = caller->call;
    const struct writing_call *how = find_call(call->data.nr);
    uint64_t flags = how->effect == OPENS ? flags_of(caller, how, call->data.args) : O_WRONLY;
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT))
        return;
    const char *path = path_of(&pool, caller, how, call->data.args);
    for (int hops = 0; path && hops <= MAX_LINKS_FOLLOWED; hops++)
        path = report_path(&pool, target, how->effect, flags, path);
}
