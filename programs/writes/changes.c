#include <fcntl.h>
#include <unistd.h>

#include "programs/writes/broker.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

struct change change_begin(struct write_broker *broker, const struct place *place, enum loss loss)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct path_state found = {place->path, .is_masked = hold_hides_secret(broker, place)};
    if (place->status.st_mode && !hold_is_placeholder(broker, place))
        found.state = file_state_of(&place->status);
    if (S_ISLNK(found.state.mode))
        found.link = files_read_link(&pool, place->dir, place->name);
    struct change change = {broker, place, tracker_before(&broker->tracker, &found), true, loss};
    if (loss && S_ISREG(found.state.mode))
        change.is_saved = tracker_save(&broker->tracker, change.entry, place->dir, &place->status,
                                       loss == LOSS_FILE);
    store_flush(&broker->store);
    return change;
}

enum answer change_end(const struct change *change, int result, bool is_new)
{
    int code = errno;
    struct tracker *tracker = &change->broker->tracker;
    const struct place *place = change->place;
    struct file_state state = {0};
    struct stat status;
    if (!change->entry)
        return result < 0 ? ANSWER_FAILED : ANSWER_DONE;
    if (result < 0)
        state = change->entry->after;
    else if (fstatat(place->dir, place->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        state = file_state_of(&status);
    if (result >= 0 && is_new && S_ISREG(state.mode))
        (void)tracker_add_own_file(tracker, &state);
    /* If the host has just written to it, that must not pass for the command's work. */
    const struct file *file = is_new ? NULL : tracker_find_file(tracker, &state);
    if (file && file->fd < 0 && change->loss == LOSS_NONE && S_ISREG(state.mode))
        state.size = file->state.size;
    tracker_after(tracker, change->entry, &state, 0);
    return result < 0 ? answer_error(code) : ANSWER_DONE;
}

void change_claim(const struct write_broker *broker, const struct place *place,
                  enum claim_kind kind, bool is_open)
{
    struct claim_ring *claims = broker->request.links->claims;
    struct directory_id dir = {place->dir_status.st_dev, place->dir_status.st_ino};
    if (claims)
        claim_post(claims, claim_key(kind, dir, place->name), is_open);
}

struct file *change_find_open(struct call *call, int fd)
{
    struct stat status;
    if (fd < 0 || !call->broker->tracker.open_files || call_stat_fd(call, fd, &status) < 0)
        return NULL;
    struct file_state state = file_state_of(&status);
    struct file *file = tracker_find_file(&call->broker->tracker, &state);
    return file && file->fd >= 0 ? file : NULL;
}

/* The kernel applies it, since a default ACL takes its place. */
int change_take_umask(struct call *call)
{
    int bits = call_umask(call);
    if (bits >= 0 && (mode_t)bits != call->broker->umask)
        (void)umask(call->broker->umask = (mode_t)bits);
    return bits < 0 ? -1 : 0;
}

enum answer change_refuse(struct call *call, const char *path, const char *why, int code)
{
    if (call->broker->supervisor.has_started)
        supervisor_tell(&call->broker->supervisor, WRITES_REFUSED, 0, path, why);
    call->target.path = NULL;
    return answer_error(code);
}

static bool is_the_hosts(const struct write_broker *broker, const struct place *place)
{
    return place->status.st_mode && !hold_is_placeholder(broker, place);
}

enum answer change_admit(struct call *call, const struct place *place, const struct ruling *ruling)
{
    struct write_broker *broker = call->broker;
    if (!ruling->protection)
        return ANSWER_DONE;
    if (!broker->supervisor.has_started)
        return ANSWER_PASS;
    if (ruling->protection == PROTECTION_FIXED)
        return answer_error(EROFS);
    if (ruling->forbids_change && is_the_hosts(broker, place))
        return change_refuse(call, place->path, ruling->why, EROFS);
    if (ruling->protection == PROTECTION_REFUSED || (!broker->rules->can_mount && !ruling->check))
        return change_refuse(call, place->path, ruling->why, EACCES);
    return ANSWER_DONE;
}

enum answer change_admit_in_place(struct call *call, struct place *place)
{
    const struct stat *status = &place->status;
    if (status->st_nlink < 2 || strings_contain(&call->broker->rules->grants, place->path))
        return ANSWER_DONE;
    list_each(file, call->broker->rules->linked) {
        if (file->device == status->st_dev && file->inode == status->st_ino)
            return change_refuse(call, place->path, "it is another name of a guarded file", EACCES);
    }
    return hard_links_separate(call->broker, place);
}

enum answer change_admit_removal(struct call *call, const struct place *place)
{
    struct write_broker *broker = call->broker;
    mode_t type = place->status.st_mode;
    struct ruling ruling = policy_judge(&broker->policy, place->path, type, NULL);
    bool is_mask = place->is_covered && !hold_at(broker, place);
    if (streq(place->path, place->tree) || (is_mask && S_ISDIR(type)))
        return answer_error(EBUSY);
    if (ruling.protection == PROTECTION_FIXED)
        return answer_error(policy_is_pinned(&broker->policy, place->path) ? EBUSY : EROFS);
    if (ruling.forbids_removal && !S_ISDIR(type) && is_the_hosts(broker, place) &&
        !checks_match_project(broker, place->path, place->dir, place->name))
        return change_refuse(call, place->path, ruling.why, EROFS);
    return ANSWER_DONE;
}

/* The broker's mount namespace has no masks, so it can remove a name that has one. The kernel then
 * takes the mask away with it. */
enum answer change_remove(struct call *call, const struct place *place)
{
    struct write_broker *broker = call->broker;
    struct hold *hold = hold_at(broker, place);
    bool is_masked = hold_hides_secret(broker, place);
    if (faccessat(place->dir, ".", W_OK, AT_EACCESS) < 0)
        return ANSWER_FAILED;
    struct change change = change_begin(broker, place, LOSS_FILE);
    errno = EBUSY;
    int result = is_masked && !change.is_saved ? -1
                 : place->status.st_mode       ? unlinkat(place->dir, place->name, 0)
                                               : 0;
    int code = errno;
    if (change.entry)
        tracker_after(&broker->tracker, change.entry,
                      result < 0 ? &change.entry->after : &(struct file_state){0}, 0);
    if (result < 0)
        return answer_error(code);
    if (change.entry && !change.entry->is_removed) {
        change.entry->is_removed = true;
        change.entry->removed_at = broker->rearrangements;
    }
    if (hold)
        hold_release(broker, hold);
    barrier_forget(broker, place->path);
    if (is_masked)
        supervisor_tell(&broker->supervisor, WRITES_UNMASKED,
                        S_ISREG(place->status.st_mode) &&
                            !policy_is_in_gitdir(&broker->policy, place->path),
                        place->path, NULL);
    return ANSWER_DONE;
}
