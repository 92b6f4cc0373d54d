#include "programs/writes/place.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/writes/broker.h"
#include "programs/writes/files.h"

enum {
    MAX_LINKS = 40 /* as in the kernel */
};

void writes_place_close(struct place *place)
{
    fd_close(&place->dir);
}

static int open_parent(int root, const char *path)
{
    char parent[PATH_MAX];
    size_t length = (size_t)(path_name(path) - path);
    errno = ENAMETOOLONG;
    if (length >= sizeof parent)
        return -1;
    *(char *)mempcpy(parent, path, length) = '\0';
    return fd_open_beneath(root, parent, O_PATH | O_DIRECTORY);
}

int place_open_shown_dir(const struct write_broker *broker, const struct place *place)
{
    return open_parent(broker->request.view, place->path);
}

static int stat_entry(int dir, const char *name, struct stat *status)
{
    if (fstatat(dir, name, status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    *status = (struct stat){0};
    return errno == ENOENT ? 0 : -1;
}

/* Beneath a mask, the two roots have different directories at one path. */
static bool open_on_host(const struct write_broker *broker, int shown_dir, struct place *place)
{
    struct stat shown;
    place->dir = open_parent(broker->request.host, place->path);
    if (place->dir < 0 || fstat(place->dir, &place->dir_status) < 0 || fstat(shown_dir, &shown) < 0)
        return false;
    return streq(place->path, place->tree) ||
           (shown.st_dev == place->dir_status.st_dev && shown.st_ino == place->dir_status.st_ino);
}

static int look_for_cover(int shown_dir, struct place *place)
{
    struct statx found;
    place->shown = place->status;
    if (!place->status.st_mode || streq(place->path, place->tree))
        return 0;
    if (statx(shown_dir, place->name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &found) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!(found.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return 0;
    if (stat_entry(shown_dir, place->name, &place->shown) < 0)
        return -1;
    place->is_covered =
        place->shown.st_dev != place->status.st_dev || place->shown.st_ino != place->status.st_ino;
    return 0;
}

/* The kernel cannot be left to find a directory missing. By the time that it looks, another thread
 * may have made it, and the caller would be told that the tree is read-only. */
static enum answer fail_lookup(const struct place *place)
{
    return place->tree && (errno == ENOENT || errno == ENOTDIR) ? ANSWER_FAILED : ANSWER_PASS;
}

enum answer place_find(const struct write_broker *broker, const char *path, struct place *place)
{
    writes_place_close(place);
    place->path = path;
    place->name = path[1] ? path_name(path) : ".";
    place->tree = policy_tree_of(&broker->policy, path);
    place->status = (struct stat){0};
    place->is_covered = false;
    SCOPED_FD shown_dir = place_open_shown_dir(broker, place);
    if (shown_dir < 0)
        return errno == ENAMETOOLONG && place->tree ? ANSWER_FAILED : fail_lookup(place);
    if (!place->tree || !open_on_host(broker, shown_dir, place)) {
        place->tree = NULL;
        return stat_entry(shown_dir, place->name, &place->shown) < 0 ? ANSWER_PASS : ANSWER_DONE;
    }
    if (strlen(path) >= PATH_MAX)
        return answer_error(ENAMETOOLONG);
    return stat_entry(place->dir, place->name, &place->status) < 0
               ? ANSWER_FAILED
               : look_for_cover(shown_dir, place);
}

/* A link in /proc leads to a file, and its text only says where that was. A name may really end as
 * the kernel marks a deleted one. */
static const char *if_reachable(const struct call *call, const char *target)
{
    struct stat status;
    if (!target || target[0] != '/')
        return NULL;
    return !ends_with(target, " (deleted)") || fstatat(call->broker->request.view, target + 1,
                                                       &status, AT_SYMLINK_NOFOLLOW) == 0
               ? target
               : NULL;
}

/* Takes the next name from *REST. It is empty at the end. */
static const char *next_name(struct pool *pool, const char **rest)
{
    *rest += strspn(*rest, "/");
    size_t length = strcspn(*rest, "/");
    *rest += length;
    return pool_copy_n(pool, *rest - length, length);
}

static bool is_at_end(const char *rest)
{
    return !rest[strspn(rest, "/")];
}

/* For the broker, /proc/self is not the caller. Returns where the next names of *REST lead. */
static const char *follow_own_link(struct call *call, const char **rest, bool follows,
                                   struct place *place)
{
    const char *name = next_name(&call->pool, rest);
    const char *number = streq(name, "fd") ? next_name(&call->pool, rest) : "";
    if (!follows && is_at_end(*rest))
        return NULL; /* the call is about the link itself */
    if (streq(name, "root"))
        return "/";
    if (streq(name, "cwd"))
        return if_reachable(call, call_path_of(call, AT_FDCWD));
    if (!*number || number[strspn(number, "0123456789")])
        return NULL;
    int fd = (int)strtol(number, NULL, 10);
    place->descriptor = **rest ? -1 : fd;
    return if_reachable(call, call_path_of(call, fd));
}

/* Returns where the link at PATH leads, PATH itself if it is no link, or NULL. */
static const char *follow(struct call *call, const char *path, const char **rest, bool follows,
                          struct place *place)
{
    int view = call->broker->request.view;
    if (streq(path, "/proc/self") || streq(path, "/proc/thread-self"))
        return follow_own_link(call, rest, follows, place);
    struct stat status;
    if (fstatat(view, path + 1, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && is_at_end(*rest) ? path : NULL;
    errno = ENOTDIR;
    if (!S_ISLNK(status.st_mode))
        return S_ISDIR(status.st_mode) || is_at_end(*rest) ? path : NULL;
    const char *target = files_read_link(&call->pool, view, path + 1);
    return path_within(path, "/proc") ? if_reachable(call, target) : target;
}

/* Goes from the directory DONE through REST, name by name. Returns NULL if the kernel could not,
 * with errno and the tree where it stopped. */
static const char *walk(struct call *call, const char *done, const char *rest, bool follows,
                        struct place *place)
{
    struct pool *pool = &call->pool;
    for (int links = 0; !is_at_end(rest) && links <= MAX_LINKS;) {
        const char *name = next_name(pool, &rest);
        const char *path = path_join(pool, done, name);
        place->has_slash = *rest != '\0';
        place->tree = policy_tree_of(&call->broker->policy, path);
        if (streq(name, ".") || streq(name, "..")) {
            if (done[1] && faccessat(call->broker->request.view, path + 1, F_OK, AT_EACCESS) < 0)
                return NULL;
            done = name[1] ? path_parent(pool, done) : done;
            continue;
        }
        const char *target =
            is_at_end(rest) && !follows ? path : follow(call, path, &rest, follows, place);
        if (!target) {
            place->path =
                strstr(rest, "..") ? NULL : path_tidy(pool, pool_format(pool, "%s%s", path, rest));
            return NULL;
        }
        if (target == path) {
            done = path;
            continue;
        }
        links++;
        follows &= place->descriptor < 0; /* a descriptor of a link leads to that link */
        done = target[0] == '/' ? "/" : done;
        rest = pool_format(pool, "%s%s", target, rest);
    }
    errno = ELOOP;
    return is_at_end(rest) ? done : NULL;
}

static enum answer resolve_descriptor(struct call *call, int fd, struct place *place)
{
    const char *path = if_reachable(call, call_path_of(call, fd));
    struct stat status;
    place->descriptor = fd;
    if (!path || call_stat_fd(call, fd, &status) < 0)
        return ANSWER_PASS;
    enum answer answer = place_find(call->broker, path, place);
    return answer || (status.st_dev == place->shown.st_dev && status.st_ino == place->shown.st_ino)
               ? answer
               : ANSWER_PASS;
}

/* openat2 can limit how its path is resolved, so the kernel resolves that one. */
static enum answer resolve_limited(struct call *call, const char *base, bool follows,
                                   struct place *place)
{
    const char *path = call->file.path;
    struct open_how how = {O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW),
                           .resolve = call->values[1] & ~(uint64_t)RESOLVE_CACHED};
    if (path[0] == '/' && streq(base, "/"))
        how.resolve |= how.resolve & RESOLVE_BENEATH ? 0 : RESOLVE_IN_ROOT;
    SCOPED_FD dir = fd_open_beneath(call->broker->request.view, base, O_PATH | O_DIRECTORY);
    SCOPED_FD file = (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
    bool is_new = file < 0 && errno == ENOENT;
    const char *parent = path_parent(&call->pool, path);
    how.flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    if (is_new)
        file = (int)syscall(SYS_openat2, dir, *parent ? parent : ".", &how, sizeof how);
    const char *found =
        file < 0 ? NULL
                 : if_reachable(call, files_read_link(&call->pool, AT_FDCWD, handle_of(file).text));
    if (!found || (is_new && !*path_name(path)))
        return ANSWER_PASS;
    return place_find(call->broker, is_new ? path_join(&call->pool, found, path_name(path)) : found,
                      place);
}

static bool ends_with_dots(struct pool *pool, const char *path)
{
    const char *name = ".";
    while (!is_at_end(path))
        name = next_name(pool, &path);
    return streq(name, ".") || streq(name, "..");
}

static const char *base_of(struct call *call, const struct operand *operand)
{
    bool is_in_root = call->operation == OP_OPEN && (call->values[1] & RESOLVE_IN_ROOT);
    return operand->path[0] == '/' && !is_in_root ? "/" : call_path_of(call, operand->base);
}

static enum answer resolve(struct call *call, const struct operand *operand, enum lookup lookup,
                           struct place *place)
{
    const char *path = operand->path;
    if (!path || (!*path && lookup != LOOKUP_ENTRY && call->operation != OP_OPEN &&
                  (call->flags & AT_EMPTY_PATH)))
        return resolve_descriptor(call, operand->base, place);
    bool has_dots = ends_with_dots(&call->pool, path);
    if (!*path || (has_dots && lookup == LOOKUP_ENTRY))
        return ANSWER_PASS;
    const char *base = base_of(call, operand);
    if (!if_reachable(call, base))
        return ANSWER_PASS;
    place->has_slash = ends_with(path, "/");
    place->climbs_out = strstr(path, "../") && policy_tree_of(&call->broker->policy, base);
    bool follows = lookup == LOOKUP_FILE || (lookup == LOOKUP_LINK && place->has_slash);
    if (call->operation == OP_OPEN && call->values[1])
        return resolve_limited(call, base, follows, place);

    /* Most paths have no link and no "..", and need no walk. */
    if (!has_dots && !strstr(path, "../")) {
        const char *plain = path_join(&call->pool, base, path);
        enum answer answer = place_find(
            call->broker, path_is_plain(plain) ? plain : path_tidy(&call->pool, plain), place);
        if (answer == ANSWER_PASS ? errno != ELOOP : !follows || !S_ISLNK(place->shown.st_mode))
            return answer;
    }
    const char *found = walk(call, base, path, follows, place);
    enum answer answer = found ? place_find(call->broker, found, place) : fail_lookup(place);
    /* A descriptor's file is not out of reach just because its directory is closed. */
    return answer == ANSWER_FAILED && place->descriptor >= 0 ? ANSWER_PASS : answer;
}

enum answer place_resolve(struct call *call, const struct operand *operand, enum lookup lookup,
                          struct place *place)
{
    enum answer answer = resolve(call, operand, lookup, place);
    if (call->operation != OP_LINK || operand == &call->other)
        blocked_note_place(call, place, answer);
    return answer;
}

const char *place_spelling(struct call *call, const struct place *place)
{
    return place->has_slash ? pool_format(&call->pool, "%s/", place->name) : place->name;
}
