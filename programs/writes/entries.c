/* The calls that make or remove one name. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

/* To learn whether it can make links, `git init` makes one with this target, and removes it. */
#define GIT_TRIAL_TARGET "testing"

/* Opens the caller's directory, if its path leads from there to PLACE by plain names in the tree.
 */
static int open_base(struct call *call, const struct place *place)
{
    const char *path = call->file.path;
    const char *base = path[0] == '/' ? NULL : call_path_of(call, AT_FDCWD);
    if (!base || strstr(path, "../") || !path_within(base, place->tree) ||
        !streq(path_tidy(&call->pool, path_join(&call->pool, base, path)), place->path))
        return -1;
    return fd_open_beneath(call->broker->request.host, base, O_PATH | O_DIRECTORY);
}

/* The broker binds the caller's socket, whose address should be what the caller gave. A whole path
 * is sure to lead nowhere else only if no other directory can be written. */
static int bind_socket(struct call *call, const struct place *place)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    bool is_whole = call->broker->rules->can_mount && streq(call->file.path, place->path);
    SCOPED_FD base = open_base(call, place);
    const char *name = is_whole || base >= 0 ? call->file.path : place_spelling(call, place);
    errno = ENAMETOOLONG;
    if (strlen(name) > sizeof address.sun_path)
        return -1;
    memcpy(address.sun_path, name, strlen(name));
    SCOPED_FD socket = call_take_fd(call, (int)call->values[0]);
    if (socket < 0 || fchdir(base >= 0 ? base : place->dir) < 0)
        return -1;
    int result = bind(socket, (const struct sockaddr *)&address, sizeof address);
    int code = errno;
    if (chdir("/proc/self/fd") < 0)
        _exit(EXIT_REFUSED); /* every handle would lead astray */
    errno = code;
    return result;
}

static int make(struct call *call, const struct place *place)
{
    const char *name = place_spelling(call, place);
    switch (call->operation) {
    case OP_MKDIR:
        return mkdirat(place->dir, name, (mode_t)call->values[0]);
    case OP_MKNOD:
        return mknodat(place->dir, name, (mode_t)call->values[0], (uint32_t)call->values[1]);
    case OP_SYMLINK:
        return symlinkat(call->text, place->dir, name);
    default:
        return bind_socket(call, place);
    }
}

static struct ruling judge_new(const struct call *call, const struct place *place)
{
    const struct policy *policy = &call->broker->policy;
    if (call->operation == OP_MKDIR) {
        struct ruling ruling = policy_judge(policy, place->path, S_IFDIR, NULL);
        return ruling.protection == PROTECTION_FIXED ? ruling : (struct ruling){0};
    }
    struct ruling as_file = policy_judge(policy, place->path, S_IFREG, NULL);
    if (call->operation != OP_SYMLINK) {
        if (as_file.protection == PROTECTION_HELD)
            as_file.protection = PROTECTION_REFUSED;
        return as_file;
    }
    bool is_trial = streq(call->text, GIT_TRIAL_TARGET) && !as_file.protection &&
                    place->name[0] == 't' && policy_is_in_gitdir(policy, place->path);
    return is_trial ? as_file : policy_judge(policy, place->path, S_IFLNK, NULL);
}

/* Resolves a name that is to be made, and is not taken. */
static enum answer resolve_new(struct call *call, const struct operand *operand,
                               struct place *place)
{
    enum answer answer = place_resolve(call, operand, LOOKUP_ENTRY, place);
    if (answer != ANSWER_DONE)
        return answer;
    if (!place->tree)
        return beside_check(call, place, false);
    if (place->status.st_mode)
        return answer_error(call->operation == OP_BIND ? EADDRINUSE : EEXIST);
    return place->has_slash && call->operation != OP_MKDIR ? answer_error(ENOENT) : ANSWER_DONE;
}

static enum answer hold_new(struct call *call, const struct place *place,
                            const struct content *content)
{
    return faccessat(place->dir, ".", W_OK, AT_EACCESS) < 0 ? ANSWER_FAILED
                                                            : hold_put(call, place, content);
}

/* npm makes each directory again for every file in it. */
static bool is_made_already(const struct call *call)
{
    const char *path = call->file.path;
    if (call->operation != OP_MKDIR || !path_is_plain(path))
        return false;
    SCOPED_FD dir = fd_open_beneath(call->broker->request.view, path, O_PATH | O_DIRECTORY);
    return dir >= 0;
}

enum answer handle_make(struct call *call)
{
    if (is_made_already(call))
        return answer_error(EEXIST);
    SCOPED_PLACE place = PLACE_UNSET;
    /* The kernel refuses these before it looks at the path. */
    if ((call->operation == OP_SYMLINK && !*call->text) ||
        (call->operation == OP_MKNOD && S_ISDIR(call->values[0])))
        return ANSWER_PASS;
    enum answer answer = resolve_new(call, &call->file, &place);
    if (answer != ANSWER_DONE)
        return answer;
    struct ruling ruling = judge_new(call, &place);
    if ((answer = change_admit(call, &place, &ruling)) != ANSWER_DONE ||
        (answer = moves_check_arrival(call, &place)) != ANSWER_DONE)
        return answer;
    if (ruling.protection)
        return hold_new(call, &place, &(struct content){S_IFLNK, -1, call->text, true});
    if ((call->operation == OP_SYMLINK ? pointers_admit_link(call->broker, place.path)
                                       : change_take_umask(call)) < 0)
        return ANSWER_FAILED;
    struct change change = change_begin(call->broker, &place, LOSS_NONE);
    if (call->operation != OP_MKDIR)
        change_claim(call->broker, &place, CLAIM_ENTRY, false);
    return change_end(&change, make(call, &place), true);
}

static enum answer resolve_source(struct call *call, struct place *source)
{
    enum answer answer = place_resolve(
        call, &call->file, call->flags & AT_SYMLINK_FOLLOW ? LOOKUP_FILE : LOOKUP_LINK, source);
    mode_t type = source->shown.st_mode;
    if (answer == ANSWER_DONE && (!type || (source->has_slash && !S_ISDIR(type))))
        return answer_error(type ? ENOTDIR : ENOENT);
    return answer;
}

/* Opens the source of a link with O_PATH. One with no name must be from O_TMPFILE, and so the
 * command's own. A guarded or masked file gets no second name. */
static int open_source(struct call *call, struct place *source, const struct place *destination,
                       enum answer *answer)
{
    struct write_broker *broker = call->broker;
    *answer = resolve_source(call, source);
    struct stat status;
    if (*answer == ANSWER_PASS && source->descriptor >= 0) {
        const struct file *open_file = change_find_open(call, source->descriptor);
        if (open_file) {
            *answer = ANSWER_FAILED;
            return open(handle_of(open_file->fd).text, O_PATH | O_CLOEXEC);
        }
        SCOPED_FD fd = call_open_fd(call, source->descriptor);
        if (fd < 0 || fstat(fd, &status) < 0 || status.st_nlink > 0)
            return -1;
        struct file_state state = file_state_of(&status);
        *answer = answer_error(EXDEV);
        return tracker_find_file(&broker->tracker, &state) ? fd_take(&fd) : -1;
    }
    if (*answer != ANSWER_DONE)
        return -1;
    mode_t type = source->shown.st_mode;
    *answer = answer_error(EXDEV);
    if (source->tree != destination->tree || source->is_covered ||
        (!S_ISDIR(type) && policy_judge(&broker->policy, source->path, type, NULL).protection))
        return -1;
    SCOPED_FD fd = openat(source->dir, source->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    *answer = ANSWER_LATER;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == source->status.st_ino
               ? fd_take(&fd)
               : -1;
}

static enum answer hold_copy(struct call *call, const struct place *source, int file,
                             const struct place *place)
{
    struct content content;
    int result = source->tree ? content_open(&call->pool, source->dir, source->name, &content)
                              : content_open(&call->pool, AT_FDCWD, handle_of(file).text, &content);
    enum answer answer = result < 0 ? ANSWER_FAILED : hold_new(call, place, &content);
    fd_close(&content.fd);
    return answer;
}

enum answer handle_link(struct call *call)
{
    SCOPED_PLACE place = PLACE_UNSET;
    SCOPED_PLACE source = PLACE_UNSET;
    if (call->flags & ~(unsigned)(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return ANSWER_PASS;
    enum answer answer = resolve_new(call, &call->other, &place);
    if (answer == ANSWER_FAILED) { /* a fault of the source comes first */
        int code = errno;
        answer = resolve_source(call, &source);
        return answer == ANSWER_DONE || (answer == ANSWER_PASS && source.descriptor >= 0)
                   ? answer_error(code)
                   : answer;
    }
    SCOPED_FD file = answer == ANSWER_DONE ? open_source(call, &source, &place, &answer) : -1;
    if (file < 0)
        return answer;
    mode_t type = S_ISLNK(source.status.st_mode) ? S_IFLNK : S_IFREG;
    struct ruling ruling = policy_judge(&call->broker->policy, place.path, type, NULL);
    if ((answer = change_admit(call, &place, &ruling)) != ANSWER_DONE ||
        (answer = moves_check_arrival(call, &place)) != ANSWER_DONE)
        return answer;
    if (ruling.protection)
        return hold_copy(call, &source, file, &place);
    if (type == S_IFLNK && pointers_admit_link(call->broker, place.path) < 0)
        return ANSWER_FAILED;

    /* The source is recorded too, as a write through the new name changes it. */
    if (source.tree && S_ISREG(source.status.st_mode)) {
        struct change unchanged = change_begin(call->broker, &source, LOSS_NONE);
        (void)change_end(&unchanged, -1, false);
        if (unchanged.entry && source.status.st_nlink == 1)
            unchanged.entry->file->is_enclosed = true;
    }
    struct change change = change_begin(call->broker, &place, LOSS_NONE);
    change_claim(call->broker, &place, CLAIM_ENTRY, false);
    int result = linkat(AT_FDCWD, handle_of(file).text, place.dir, place.name, AT_SYMLINK_FOLLOW);
    return change_end(&change, result, false);
}

enum answer handle_unlink(struct call *call)
{
    SCOPED_PLACE place = PLACE_UNSET;
    if (call->flags & ~(unsigned)AT_REMOVEDIR)
        return ANSWER_PASS;
    enum answer answer = place_resolve(call, &call->file, LOOKUP_ENTRY, &place);
    if (answer != ANSWER_DONE || !place.tree)
        return answer == ANSWER_DONE ? ANSWER_PASS : answer;
    if (!place.status.st_mode && !hold_at(call->broker, &place))
        return answer_error(ENOENT);
    bool is_dir = S_ISDIR(place.status.st_mode);
    if (is_dir != (call->flags == AT_REMOVEDIR) || (place.has_slash && !is_dir)) {
        if ((!place.has_slash || call->flags) && faccessat(place.dir, ".", W_OK, AT_EACCESS) < 0)
            return ANSWER_FAILED;
        return answer_error(is_dir ? EISDIR : ENOTDIR);
    }
    if ((answer = change_admit_removal(call, &place)) != ANSWER_DONE)
        return answer;
    if (!is_dir)
        return change_remove(call, &place);
    if (strings_contain(&call->broker->rules->pins, place.path))
        return answer_error(EBUSY);
    struct change change = change_begin(call->broker, &place, LOSS_NONE);
    return change_end(&change, unlinkat(place.dir, place.name, AT_REMOVEDIR), false);
}
