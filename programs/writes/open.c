#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

static bool has_all(unsigned flags, unsigned wanted)
{
    return (flags & wanted) == wanted;
}

static bool is_writer(const struct call *call)
{
    return (call->flags & O_ACCMODE) != O_RDONLY;
}

static void track(struct call *call, struct path_entry *entry, bool is_new)
{
    struct tracker *tracker = &call->broker->tracker;
    struct stat status;
    if (fstat(call->opened, &status) < 0)
        return;
    struct file_state state = file_state_of(&status);
    struct file *file =
        is_new ? tracker_add_own_file(tracker, &state) : tracker_find_file(tracker, &state);
    if (is_writer(call))
        writers_add(tracker, file, call->opened);
    tracker_after(tracker, entry, &state, 0);
}

static enum answer open_unnamed(struct call *call, const struct place *place)
{
    struct write_broker *broker = call->broker;
    struct ruling ruling = policy_judge(&broker->policy, place->path, S_IFDIR, NULL);
    if (place->is_covered || !S_ISDIR(place->status.st_mode) ||
        (ruling.protection && !broker->supervisor.has_started))
        return ANSWER_PASS;
    if (ruling.protection == PROTECTION_FIXED)
        return answer_error(EROFS);
    if (change_take_umask(call) < 0 ||
        (call->opened = openat(place->dir, place->name, (int)call->flags | O_NOFOLLOW | O_CLOEXEC,
                               (mode_t)call->values[0])) < 0)
        return ANSWER_FAILED;
    if (broker->supervisor.has_started)
        track(call, NULL, true);
    return ANSWER_DONE;
}

/* Landlock denies this too, where it is what guards the trees. The broker must not block. */
static enum answer open_fifo(struct call *call, const struct place *place)
{
    int flags = (int)call->flags & ~(O_CREAT | O_TRUNC);
    call->opened = openat(place->dir, place->name, flags | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (call->opened < 0)
        return errno == ENXIO && !(flags & O_NONBLOCK) ? ANSWER_LATER : ANSWER_FAILED;
    if (fstat(call->opened, &status) < 0 || !S_ISFIFO(status.st_mode))
        return ANSWER_LATER;
    return fcntl(call->opened, F_SETFL, flags) < 0 ? ANSWER_FAILED : ANSWER_DONE;
}

static enum answer open_held(struct call *call, const struct place *place)
{
    struct write_broker *broker = call->broker;
    bool is_new = !place->status.st_mode && !hold_at(broker, place);
    if (change_take_umask(call) < 0 ||
        (!hold_at(broker, place) &&
         faccessat(place->dir, is_new ? "." : place->name, W_OK, AT_EACCESS) < 0))
        return ANSWER_FAILED;
    mode_t mode = (mode_t)call->values[0] & ~broker->umask & ACCESSPERMS;
    const struct hold *hold =
        hold_for_change(call, place, !(call->flags & O_TRUNC), mode | S_IRUSR | S_IWUSR);
    if (!hold)
        return ANSWER_FAILED;
    int flags = (int)call->flags & ~(O_CREAT | O_EXCL);
    call->opened = openat(broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text,
                          flags | O_NOFOLLOW | O_CLOEXEC);
    return call->opened < 0 || (is_new && fchmod(call->opened, mode) < 0) ? ANSWER_FAILED
                                                                          : ANSWER_DONE;
}

static enum answer create(struct call *call, const struct place *place)
{
    struct write_broker *broker = call->broker;
    if (change_take_umask(call) < 0)
        return ANSWER_FAILED;
    struct change change = change_begin(broker, place, LOSS_NONE);
    change_claim(broker, place, CLAIM_WRITE, false);
    call->opened = openat(place->dir, place->name, (int)call->flags | O_EXCL | O_CLOEXEC,
                          (mode_t)call->values[0]);
    if (call->opened >= 0) {
        track(call, change.entry, true);
        call->is_new_data = !(call->values[0] & (S_IXUSR | S_IXGRP | S_IXOTH));
        return ANSWER_DONE;
    }
    (void)change_end(&change, -1, false);
    return errno == EEXIST && !(call->flags & O_EXCL) ? ANSWER_LATER : ANSWER_FAILED;
}

/* A shared mapping could rewrite such a file, and it would keep its mode and its capabilities. */
static bool is_privileged(int file, const struct stat *status)
{
    return (status->st_mode & (S_ISUID | S_ISGID)) ||
           getxattr(handle_of(file).text, "security.capability", NULL, 0) > 0;
}

/* It goes by a handle, so what is opened is the file that was judged and saved. */
static enum answer open_existing(struct call *call, struct place *place)
{
    struct write_broker *broker = call->broker;
    if (faccessat(place->dir, place->name, W_OK, AT_EACCESS) < 0)
        return errno == ENOENT ? ANSWER_LATER : ANSWER_FAILED;
    if (change_admit_in_place(call, place) != ANSWER_DONE)
        return ANSWER_FAILED;
    SCOPED_FD file = openat(place->dir, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || status.st_ino != place->status.st_ino ||
        !S_ISREG(status.st_mode))
        return ANSWER_LATER;
    if (broker->rules->forbids_setid && is_privileged(file, &status))
        return change_refuse(call, place->path, "it is setuid or setgid, or has capabilities",
                             EPERM);
    struct change change = change_begin(broker, place, LOSS_CONTENT);
    change_claim(broker, place, CLAIM_WRITE, is_writer(call) && !(call->flags & O_TRUNC));
    if (change.entry && is_writer(call))
        writers_expect(&broker->tracker, change.entry->file, file);
    int flags = (int)call->flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW);
    call->opened = open(handle_of(file).text, flags | O_NONBLOCK | O_CLOEXEC);
    if (call->opened < 0) {
        (void)change_end(&change, -1, false);
        return errno == EWOULDBLOCK && !(flags & O_NONBLOCK) ? ANSWER_LATER : ANSWER_FAILED;
    }
    track(call, change.entry, false);
    return fcntl(call->opened, F_SETFL, flags) < 0 ? ANSWER_FAILED : ANSWER_DONE;
}

/* For /proc/self/fd/N, where no path leads to the file any more. */
static enum answer open_again(struct call *call, int fd)
{
    struct file *file = change_find_open(call, fd);
    if (!file || !is_writer(call) || (call->flags & O_DIRECTORY))
        return ANSWER_PASS;
    call->opened = open(handle_of(file->fd).text, ((int)call->flags & ~O_CREAT) | O_CLOEXEC);
    if (call->opened < 0)
        return ANSWER_FAILED;
    writers_add(&call->broker->tracker, file, call->opened);
    return ANSWER_DONE;
}

static enum answer open_regular(struct call *call, struct place *place)
{
    struct write_broker *broker = call->broker;
    bool is_held = hold_at(broker, place);
    if (place->is_covered && !is_held)
        return ANSWER_PASS;
    struct ruling ruling = policy_judge(&broker->policy, place->path, S_IFREG, NULL);
    enum answer answer = change_admit(call, place, &ruling);
    if (answer == ANSWER_DONE)
        answer = moves_check_arrival(call, place);
    if (answer != ANSWER_DONE)
        return answer;
    if (is_held || ruling.protection)
        return open_held(call, place);
    return place->status.st_mode ? open_existing(call, place) : create(call, place);
}

/* Whatever fails or needs no write is left to the kernel, which knows the right errno. */
enum answer handle_open(struct call *call)
{
    unsigned flags = call->flags;
    bool writes = is_writer(call) || (flags & O_TRUNC);
    bool is_exclusive = has_all(flags, O_CREAT | O_EXCL);
    bool is_unnamed = has_all(flags, O_TMPFILE);
    if ((flags & O_PATH) || !(writes || (flags & O_CREAT)) ||
        ((flags & O_DIRECTORY) && !is_unnamed))
        return ANSWER_PASS;
    SCOPED_PLACE place = PLACE_UNSET;
    enum answer answer =
        place_resolve(call, &call->file,
                      is_exclusive || (flags & O_NOFOLLOW) ? LOOKUP_LINK : LOOKUP_FILE, &place);
    if (answer != ANSWER_DONE)
        return answer == ANSWER_PASS ? open_again(call, place.descriptor) : answer;
    if (!place.tree)
        return flags & O_CREAT ? beside_check(call, &place, false) : ANSWER_PASS;
    if (is_unnamed)
        return open_unnamed(call, &place);
    mode_t type = place.shown.st_mode;
    if (!type && !(flags & O_CREAT))
        return answer_error(ENOENT);
    if (place.has_slash || (type && !writes))
        return ANSWER_PASS;
    if (type && is_exclusive)
        return answer_error(EEXIST);
    if (S_ISSOCK(type) && !place.is_covered) /* where Landlock would say EACCES */
        return faccessat(place.dir, place.name, (flags & O_WRONLY) ? W_OK : R_OK | W_OK,
                         AT_EACCESS) < 0
                   ? ANSWER_FAILED
                   : answer_error(ENXIO);
    if (S_ISFIFO(type) && !call->broker->rules->can_mount)
        return open_fifo(call, &place);
    return !type || S_ISREG(type) ? open_regular(call, &place) : ANSWER_PASS;
}
