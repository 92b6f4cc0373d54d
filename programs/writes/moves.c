/* A file can become guarded with no write to it: when a directory above it is renamed, or gains the
 * entry that makes it a git directory or a checkout. The command may have written that file, and
 * may still have it open. So such a call is refused. */
#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

struct tree_check {
    struct call *call;
    const char *top; /* what is walked */
    struct assumption assumption;
    bool is_top_guarded; /* at its new place, so nothing in it means what it did */
    moved_list *moved;
    /* Returns -1 with errno to refuse the call. */
    int (*visit)(struct tree_check *check, int dir, const char *path, const struct stat *status);
    strings to_replace;
};

static int visit_dir(void *data, struct walk_dir *dir)
{
    struct tree_check *check = data;
    if (walk_list(dir) < 0)
        return errno == ENOENT ? 0 : -1;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        struct stat status;
        if (fstatat(dir->fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
            if (errno == ENOENT)
                continue;
            return -1;
        }
        if (check->visit(check, dir->fd, path_join(&check->call->pool, dir->path, entry->name),
                         &status) < 0)
            return -1;
        if (S_ISDIR(status.st_mode))
            (void)walk_descend(dir, entry->name);
    }
    return 0;
}

static enum answer check_tree(struct tree_check *check)
{
    struct walk walk = {check->call->broker->request.host, visit_dir, .data = check};
    (void)walk_add(&walk, check->top);
    files_override_modes_if(true);
    int result = walk_tree(&walk);
    files_override_modes_if(false);
    return result < 0 ? ANSWER_FAILED : ANSWER_DONE;
}

static bool is_placeholder(const struct write_broker *broker, const char *path,
                           const struct stat *status)
{
    return hold_is_placeholder(broker, &(struct place){path, .status = *status});
}

/* `git init --bare` writes its configuration before the directory is a git directory. */
static int check_neighbour(struct tree_check *check, int dir, const char *path,
                           const struct stat *status)
{
    const struct write_broker *broker = check->call->broker;
    if (S_ISDIR(status->st_mode) ||
        policy_has_no_new_cause(&broker->policy, path, path, status->st_mode, &check->assumption) ||
        is_placeholder(broker, path, status))
        return 0;
    struct ruling ruling = policy_judge(&broker->policy, path, status->st_mode, &check->assumption);
    SCOPED(buf_free) struct buf text = {0};
    if (!ruling.protection)
        return 0;
    if (!ruling.check || files_read_text(dir, path_name(path), &text) < 0 ||
        !checks_pass(broker, &ruling, path, &text))
        return change_refuse(check->call, check->assumption.added,
                             pool_format(&check->call->pool, "git would then act on %.300s", path),
                             EACCES);
    list_add(&check->call->pool, check->to_replace, path);
    return 0;
}

/* The text is read and checked again, since the command can change it until it is replaced. */
static int replace_by_copy(struct tree_check *check, const char *path)
{
    struct write_broker *broker = check->call->broker;
    SCOPED_PLACE place = PLACE_UNSET;
    SCOPED(buf_free) struct buf text = {0};
    struct ruling ruling = policy_judge(&broker->policy, path, S_IFREG, &check->assumption);
    if (place_find(broker, path, &place) != ANSWER_DONE || !place.tree || place.is_covered ||
        files_read_text(place.dir, place.name, &text) < 0 ||
        !checks_pass(broker, &ruling, path, &text))
        return answer_error(EACCES);
    return landing_adopt(broker, &place, &text);
}

enum answer moves_check_arrival(struct call *call, const struct place *place)
{
    if (place->status.st_mode)
        return ANSWER_DONE;
    if (strcasecmp(place->name, "HEAD") == 0 &&
        !pointers_follow_gitdir(call->broker, path_parent(&call->pool, place->path)))
        return change_refuse(call, place->path, "git would then follow a link to a checkout",
                             EACCES);
    if (!policy_is_changed_by(&call->broker->policy, place->path))
        return ANSWER_DONE;
    call->broker->rearrangements++;
    struct tree_check check = {call, path_parent(&call->pool, place->path),
                               .assumption.added = place->path, .visit = check_neighbour};
    if (check_tree(&check) < 0)
        return ANSWER_FAILED;
    list_each(path, check.to_replace) {
        if (replace_by_copy(&check, *path) < 0)
            return ANSWER_FAILED;
    }
    return ANSWER_DONE;
}

/* With EXDEV, mv and its like copy the files one by one, and each is then held. */
static int judge_move(struct tree_check *check, int dir, const struct moved *moved)
{
    const struct write_broker *broker = check->call->broker;
    const char *path = moved->source.path;
    mode_t type = (mode_t)moved->source.state.mode;
    struct ruling after = policy_judge(&broker->policy, moved->to, type, &check->assumption);
    if (!after.protection && !broker->rules->is_ruled)
        return 0;
    struct ruling before = policy_judge(&broker->policy, path, type, NULL);
    if (before.forbids_removal && !checks_match_project(broker, path, dir, path_name(path)))
        return change_refuse(check->call, path, before.why, EBUSY);
    if (!after.protection)
        return 0;
    SCOPED(buf_free) struct buf text = {0};
    bool is_the_same =
        policy_has_no_new_cause(&broker->policy, path, moved->to, type, &check->assumption) &&
        !check->is_top_guarded &&
        (!after.check || !S_ISREG(type) || files_read_text(dir, path_name(path), &text) == 0) &&
        checks_survive_move(broker, &after, moved, check->assumption.to, &text);
    return is_the_same ? 0 : answer_error(EXDEV);
}

/* Few files are mount points, so that is asked first. One beneath a masked directory is masked too.
 */
static bool is_masked(const struct write_broker *broker, const char *path,
                      const struct stat *status)
{
    SCOPED_PLACE place = PLACE_UNSET;
    struct statx found;
    if (statx(broker->request.view, path + 1, AT_SYMLINK_NOFOLLOW, STATX_INO, &found) == 0 &&
        !(found.stx_attributes & STATX_ATTR_MOUNT_ROOT) && found.stx_ino == status->st_ino)
        return false;
    return place_find(broker, path, &place) != ANSWER_DONE || !place.tree ||
           hold_hides_secret(broker, &place);
}

static int check_moved(struct tree_check *check, int dir, const char *path,
                       const struct stat *status)
{
    struct pool *pool = &check->call->pool;
    struct moved moved = {.source = {.path = path},
                          path_join(pool, check->assumption.to, path_beneath(path, check->top))};
    if (strlen(moved.to) >= PATH_MAX)
        return answer_error(ENAMETOOLONG);
    if (!is_placeholder(check->call->broker, path, status))
        moved.source.state = file_state_of(status);
    if (S_ISLNK(status->st_mode) &&
        !(moved.source.link = files_read_link(pool, dir, path_name(path))))
        return -1;
    moved.source.is_masked =
        S_ISREG(status->st_mode) && is_masked(check->call->broker, path, status);
    list_add(pool, *check->moved, moved);
    return moved.source.state.mode && !S_ISDIR(status->st_mode) ? judge_move(check, dir, &moved)
                                                                : 0;
}

enum answer moves_check_tree(struct call *call, const struct place *from, const struct place *to,
                             moved_list *moved)
{
    struct policy *policy = &call->broker->policy;
    if (policy_is_pinned(policy, from->path))
        return answer_error(EBUSY);
    call->broker->rearrangements++;
    policy_follow_move(policy, from->path, to->path);
    struct assumption assumption = {to->path, from->path, to->path};
    const char *inside = path_join(&call->pool, to->path, "file");
    struct tree_check check = {
        call,       from->path,
        assumption, policy_judge(policy, inside, S_IFREG, &assumption).protection,
        moved,      .visit = check_moved};
    return check_tree(&check);
}
