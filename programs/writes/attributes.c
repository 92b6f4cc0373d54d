/* The calls that change a file which exists, and access(), which a read-only mount would fail. */
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

static enum answer resolve_existing_file(struct call *call, unsigned known_flags,
                                         struct place *place)
{
    if (call->flags & ~(known_flags | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return ANSWER_PASS;
    enum answer answer = place_resolve(
        call, &call->file, call->flags & AT_SYMLINK_NOFOLLOW ? LOOKUP_LINK : LOOKUP_FILE, place);
    if (answer != ANSWER_DONE)
        return answer;
    bool is_mask = place->is_covered && !hold_at(call->broker, place);
    mode_t type = place->shown.st_mode;
    if (place->tree && !type)
        return answer_error(ENOENT);
    return !place->tree || is_mask || (place->has_slash && !S_ISDIR(type)) ? ANSWER_PASS
                                                                           : ANSWER_DONE;
}

enum answer handle_access(struct call *call)
{
    struct write_broker *broker = call->broker;
    SCOPED_PLACE place = PLACE_UNSET;
    enum answer answer = resolve_existing_file(call, AT_EACCESS, &place);
    if (answer != ANSWER_DONE)
        return answer;
    const struct hold *hold = hold_at(broker, &place);
    struct ruling ruling = policy_judge(&broker->policy, place.path, place.shown.st_mode, NULL);
    if (ruling.protection == PROTECTION_FIXED ||
        (ruling.protection && !broker->supervisor.has_started) ||
        (ruling.forbids_change && !hold && !S_ISDIR(place.shown.st_mode)))
        return ANSWER_PASS;
    int flags = AT_EACCESS | AT_SYMLINK_NOFOLLOW;
    return hold ? faccessat(broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text,
                            (int)call->values[0], flags)
                : faccessat(place.dir, place.name, (int)call->values[0], flags);
}

/* The broker must neither wait for a lease, nor get round the command's limit on a file's size. */
static int change_size(const struct call *call, int file, mode_t type)
{
    uint64_t limit = call->broker->rules->max_file_size;
    off_t size = (off_t)call->values[0];
    if (!S_ISREG(type))
        return answer_error(S_ISDIR(type) ? EISDIR : EINVAL);
    if (limit && (uint64_t)size > limit)
        return answer_error(EFBIG);
    SCOPED_FD fd = open(handle_of(file).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    /* Otherwise the close of this descriptor would be taken for the host's. */
    struct file_state state = file_state_of(&status);
    struct file *known = tracker_find_file(&call->broker->tracker, &state);
    if (known && known->fd >= 0)
        writers_add(&call->broker->tracker, known, fd);
    return ftruncate(fd, size);
}

/* A handle to a link leads to the link itself. */
static int perform(const struct call *call, int file, mode_t type)
{
    struct handle handle = handle_of(file);
    const uint64_t *values = call->values;
    switch (call->operation) {
    case OP_TRUNCATE:
        return change_size(call, file, type);
    case OP_CHMOD:
        return S_ISLNK(type) ? answer_error(EOPNOTSUPP) : chmod(handle.text, (mode_t)values[0]);
    case OP_CHOWN:
        return fchownat(file, "", (uid_t)values[0], (gid_t)values[1], AT_EMPTY_PATH);
    case OP_TIMES:
        return utimensat(AT_FDCWD, handle.text, call->data, 0);
    case OP_SET_ATTRIBUTE:
        return setxattr(handle.text, call->text, call->data, values[0], (int)values[1]);
    default:
        return removexattr(handle.text, call->text);
    }
}

static enum answer change_held(struct call *call, const struct place *place)
{
    const struct hold *hold = hold_for_change(call, place, true, 0);
    SCOPED_FD file =
        hold ? openat(call->broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text,
                      O_PATH | O_NOFOLLOW | O_CLOEXEC)
             : -1;
    return file < 0 ? ANSWER_FAILED : perform(call, file, place->shown.st_mode);
}

/* The journal has no extended attributes. */
static bool loses_attribute(const struct call *call, int file, const struct stat *status)
{
    if (call->operation != OP_SET_ATTRIBUTE && call->operation != OP_REMOVE_ATTRIBUTE)
        return false;
    struct file_state state = file_state_of(status);
    const struct file *known = tracker_find_file(&call->broker->tracker, &state);
    char value[XATTR_SIZE_MAX];
    ssize_t size = getxattr(handle_of(file).text, call->text, value, sizeof value);
    return size >= 0 && S_ISREG(status->st_mode) && (!known || known->object) &&
           (call->operation == OP_REMOVE_ATTRIBUTE || (uint64_t)size != call->values[0] ||
            (size > 0 && memcmp(value, call->data, (size_t)size) != 0));
}

static enum answer change_on_host(struct call *call, const struct place *place)
{
    SCOPED_FD file = openat(place->dir, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || status.st_ino != place->status.st_ino)
        return ANSWER_LATER;
    bool truncates = call->operation == OP_TRUNCATE;
    struct change change = change_begin(call->broker, place, truncates ? LOSS_CONTENT : LOSS_NONE);
    if (truncates)
        change_claim(call->broker, place, CLAIM_WRITE, false);
    bool is_loss = loses_attribute(call, file, &status);
    enum answer answer = change_end(&change, perform(call, file, status.st_mode), false);
    if (is_loss && answer == ANSWER_DONE)
        supervisor_tell(&call->broker->supervisor, WRITES_LOST, 0, place->path,
                        "its extended attributes are not saved");
    return answer == ANSWER_FAILED && errno == EWOULDBLOCK ? ANSWER_LATER : answer;
}

void attributes_open(struct write_broker *broker)
{
    list_each(tree, broker->rules->trees) {
        struct statx found;
        if (broker->rules->can_mount &&
            statx(broker->request.host, *tree + 1, AT_EMPTY_PATH, STATX_MNT_ID, &found) == 0 &&
            (found.stx_mask & STATX_MNT_ID))
            list_add(&broker->pool, broker->mounts, found.stx_mnt_id);
    }
}

/* Most calls on a descriptor are on one that the broker gave out. The kernel allows those, and the
 * file's state is taken when it is closed. */
static bool needs_no_broker(struct call *call)
{
    const struct write_broker *broker = call->broker;
    struct statx found;
    if (!broker->tracker.open_files || call_statx_fd(call, call->file.base, &found) < 0)
        return false;
    const struct file *file = tracker_find_file(
        &broker->tracker,
        &(struct file_state){.device = makedev(found.stx_dev_major, found.stx_dev_minor),
                             .inode = found.stx_ino});
    list_each(mount, broker->mounts) {
        if (*mount == found.stx_mnt_id)
            return file && file->fd >= 0;
    }
    return false;
}

/* A mode decides whether a hook runs. An owner or a time decides nothing, nor does a directory. */
enum answer handle_attributes(struct call *call)
{
    if (call->operation == OP_TRUNCATE && (off_t)call->values[0] < 0)
        return answer_error(EINVAL);
    bool takes_descriptor = !call->file.path && !call->flags;
    if (takes_descriptor && needs_no_broker(call))
        return ANSWER_PASS;
    if (takes_descriptor && call_fd_is_only_a_path(call, call->file.base))
        return answer_error(EBADF);
    const struct file *open_file =
        takes_descriptor ? change_find_open(call, call->file.base) : NULL;
    if (open_file)
        return perform(call, open_file->fd, S_IFREG);
    SCOPED_PLACE place = PLACE_UNSET;
    enum answer answer = resolve_existing_file(call, 0, &place);
    if (answer != ANSWER_DONE) {
        int code = errno;
        open_file = change_find_open(call, place.descriptor);
        errno = code;
        return open_file ? perform(call, open_file->fd, S_IFREG) : answer;
    }
    mode_t type = place.shown.st_mode;
    struct ruling ruling = policy_judge(&call->broker->policy, place.path, type, NULL);
    bool is_harmless = !S_ISREG(type) || call->operation == OP_CHOWN ||
                       call->operation == OP_TIMES ||
                       (call->operation == OP_CHMOD && call->values[0] == (type & ALLPERMS));
    if (is_harmless && ruling.protection != PROTECTION_FIXED)
        ruling = (struct ruling){0};
    if ((answer = change_admit(call, &place, &ruling)) != ANSWER_DONE)
        return answer;
    if (!is_harmless && !ruling.protection && change_admit_in_place(call, &place) != ANSWER_DONE)
        return ANSWER_FAILED;
    return ruling.protection || hold_at(call->broker, &place) ? change_held(call, &place)
                                                              : change_on_host(call, &place);
}
