#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

static int rename_on_host(struct call *call, const struct place *from, const struct place *to)
{
    return renameat2(from->dir, place_spelling(call, from), to->dir, place_spelling(call, to),
                     call->flags);
}

static enum answer add_moved(struct call *call, const struct place *from, const struct place *to,
                             moved_list *moved)
{
    struct moved top = {.source = {from->path, .state = file_state_of(&from->status)}, to->path};
    if (S_ISLNK(from->status.st_mode) &&
        !(top.source.link = files_read_link(&call->pool, from->dir, from->name)))
        return ANSWER_FAILED;
    list_add(&call->pool, *moved, top);
    change_claim(call->broker, to, CLAIM_ENTRY, false);
    return S_ISDIR(from->status.st_mode) ? moves_check_tree(call, from, to, moved) : ANSWER_DONE;
}

static bool is_index(const struct write_broker *broker, const char *path, mode_t type)
{
    return S_ISREG(type) && ends_with(path, "/index") && policy_is_in_gitdir(&broker->policy, path);
}

/* Undo takes a moved file back as it finds it. A later run could rewrite one that has lost its
 * guard, and keep its size and time. The host's `git status` could replace an index. */
static void save_if_needed(struct write_broker *broker, const struct moved *item)
{
    const char *path = item->source.path;
    mode_t type = (mode_t)item->source.state.mode;
    SCOPED_PLACE place = PLACE_UNSET;
    if (!item->old_entry || !S_ISREG(type) || !item->old_entry->file->object ||
        !(is_index(broker, path, type) ||
          policy_judge(&broker->policy, path, type, NULL).protection))
        return;
    files_override_modes_if(true);
    if (place_find(broker, path, &place) == ANSWER_DONE && place.tree)
        (void)tracker_save(&broker->tracker, item->old_entry, place.dir, &place.status, false);
    files_override_modes_if(false);
}

/* A path that is both left and taken, as in an exchange, is recorded with what it has. */
static void record_before(struct call *call, moved_list *moved, const struct place *to)
{
    struct write_broker *broker = call->broker;
    list_each(item, *moved) {
        item->old_entry = tracker_before(&broker->tracker, &item->source);
        save_if_needed(broker, item);
    }
    if (!(call->flags & RENAME_EXCHANGE))
        moved->items[0].new_entry = change_begin(broker, to, LOSS_FILE).entry;
    list_each(item, *moved) {
        struct path_entry *entry = tracker_find(&broker->tracker, item->to);
        item->new_entry =
            entry && entry->is_busy
                ? entry
                : tracker_before(&broker->tracker, &(struct path_state){.path = item->to});
    }
    store_flush(&broker->store);
}

static void move_holds(struct call *call, const moved_list *moved)
{
    struct tracker *tracker = &call->broker->tracker;
    struct hold **holds = pool_alloc(&call->pool, moved->count * sizeof(struct hold *));
    for (size_t i = 0; i < moved->count; i++) {
        const struct path_entry *entry = tracker_find(tracker, moved->items[i].source.path);
        holds[i] = entry ? entry->hold : NULL;
    }
    for (size_t i = 0; i < moved->count; i++) {
        if (holds[i])
            hold_move(call->broker, holds[i], tracker_entry(tracker, moved->items[i].to));
    }
}

/* The host's `git status` rewrites the index, and undo must tell whether that changed its meaning.
 */
static uint64_t keep_index(struct write_broker *broker, const struct moved *item)
{
    struct store *store = &broker->store;
    struct path_entry *entry = item->new_entry;
    SCOPED_PLACE place = PLACE_UNSET;
    if (!is_index(broker, item->to, (mode_t)item->source.state.mode) ||
        place_find(broker, item->to, &place) != ANSWER_DONE || !place.tree)
        return 0;
    if (entry->index)
        (void)unlinkat(store->dir, journal_name("", entry->index).text, 0);
    entry->index = ++store->numbers;
    return store_link(store, entry->index, place.path) == 0 ||
                   store_copy(store, entry->index, place.dir, place.name) == 0
               ? entry->index
               : 0;
}

static void record_after(struct call *call, const moved_list *moved, bool has_moved)
{
    struct tracker *tracker = &call->broker->tracker;
    list_each(item, *moved) {
        tracker_after(tracker, item->old_entry,
                      has_moved ? &(struct file_state){0} : &item->source.state, 0);
    }
    list_each(item, *moved) {
        if (item->new_entry)
            tracker_after(
                tracker, item->new_entry, has_moved ? &item->source.state : &item->new_entry->after,
                has_moved && !(call->flags & RENAME_EXCHANGE) ? keep_index(call->broker, item) : 0);
    }
    if (has_moved && call->broker->holds)
        move_holds(call, moved);
}

/* The supervisor may rewrite index.lock, which is no change of the user's. */
static void have_index_checked(struct call *call, struct place *from, const struct place *to)
{
    struct write_broker *broker = call->broker;
    struct change change = change_begin(broker, from, LOSS_NONE);
    (void)supervisor_ask(&broker->supervisor, WRITES_INDEX, 0, path_parent(&call->pool, to->path));
    ino_t inode = from->status.st_ino;
    (void)fstatat(from->dir, from->name, &from->status, AT_SYMLINK_NOFOLLOW);
    (void)change_end(&change, 0, from->status.st_ino != inode);
}

static bool has_entries(const struct place *place)
{
    files_override_modes_if(true);
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(place->dir, place->name, O_RDONLY | O_DIRECTORY));
    files_override_modes_if(false);
    return dir && dir_next(dir);
}

/* One that gets another parent is written too, for its "..". */
static bool may_move_directory(const struct place *from, const struct place *to)
{
    return faccessat(from->dir, ".", W_OK, AT_EACCESS) == 0 &&
           faccessat(to->dir, ".", W_OK, AT_EACCESS) == 0 &&
           (from->dir_status.st_ino == to->dir_status.st_ino ||
            faccessat(from->dir, from->name, W_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0);
}

static enum answer move(struct call *call, struct place *from, const struct place *to)
{
    /* Otherwise the journal would say that nothing was at the new paths. */
    if (S_ISDIR(from->status.st_mode) && !(call->flags & RENAME_EXCHANGE) && has_entries(to))
        return may_move_directory(from, to) ? answer_error(ENOTEMPTY) : ANSWER_FAILED;
    if (call->broker->rules->checks_index && !call->flags &&
        is_index(call->broker, to->path, from->status.st_mode))
        have_index_checked(call, from, to);
    moved_list moved = {0};
    enum answer answer = add_moved(call, from, to, &moved);
    if (answer == ANSWER_DONE && (call->flags & RENAME_EXCHANGE))
        answer = add_moved(call, to, from, &moved);
    if (answer != ANSWER_DONE)
        return answer;
    list_each(item, moved) {
        if (item->source.link && pointers_admit_link(call->broker, item->to) < 0)
            return ANSWER_FAILED;
    }
    record_before(call, &moved, to);
    int result = rename_on_host(call, from, to);
    int code = errno;
    record_after(call, &moved, result == 0);
    return result < 0 ? answer_error(code) : ANSWER_DONE;
}

/* A file that enters or leaves a hold is copied, so no descriptor or other name follows it. */
static enum answer move_by_copy(struct call *call, const struct place *from, const struct place *to,
                                bool is_guarded)
{
    struct write_broker *broker = call->broker;
    if (call->flags & RENAME_EXCHANGE)
        return answer_error(EINVAL);
    if (S_ISDIR(from->status.st_mode) || S_ISDIR(to->status.st_mode))
        return answer_error(S_ISDIR(to->status.st_mode) ? EISDIR : ENOTDIR);
    struct content content = {.fd = -1};
    if (faccessat(from->dir, ".", W_OK, AT_EACCESS) < 0 ||
        faccessat(to->dir, ".", W_OK, AT_EACCESS) < 0 ||
        content_open_shown(call, from, &content) < 0)
        return ANSWER_FAILED;
    struct hold *replaced = hold_at(broker, to);
    int result = is_guarded ? hold_put(call, to, &content) : landing_replace(broker, to, &content);
    fd_close(&content.fd);
    if (result < 0)
        return ANSWER_FAILED;
    if (replaced && !is_guarded)
        hold_release(broker, replaced);
    return change_remove(call, from);
}

static struct ruling judge_arrival(const struct call *call, const struct place *from,
                                   const struct place *to)
{
    struct ruling ruling = policy_judge(&call->broker->policy, to->path, from->shown.st_mode, NULL);
    bool is_dir = S_ISDIR(from->shown.st_mode); /* moves.c judges what is in it */
    return is_dir && ruling.protection != PROTECTION_FIXED ? (struct ruling){0} : ruling;
}

/* Git's configuration is masked for a token, and can still be changed. */
static bool is_blocked_by_mask(const struct call *call, const struct place *from,
                               const struct place *to, const struct ruling *ruling)
{
    return hold_hides_secret(call->broker, from) ||
           (hold_hides_secret(call->broker, to) && ruling->check != CHECK_CONFIG);
}

/* Returns the errno of a rename that must fail whatever the policy says, in the kernel's order. */
static int find_fault(const struct call *call, const struct place *from, const struct place *to)
{
    bool is_exchange = call->flags & RENAME_EXCHANGE;
    if (!from->status.st_mode || (is_exchange && !to->status.st_mode))
        return ENOENT;
    if ((call->flags & RENAME_NOREPLACE) && to->status.st_mode)
        return EEXIST;
    const struct place *last = is_exchange ? to : from; /* what `to` must be like */
    if ((from->has_slash && !S_ISDIR(from->status.st_mode)) ||
        (to->has_slash && !S_ISDIR(last->status.st_mode)))
        return ENOTDIR;
    if (streq(from->path, to->path))
        return 0;
    if (path_within(to->path, from->path))
        return EINVAL;
    return !path_within(from->path, to->path) ? 0 : is_exchange ? EINVAL : ENOTEMPTY;
}

static enum answer rename_in_tree(struct call *call, struct place *from, struct place *to)
{
    struct write_broker *broker = call->broker;
    bool is_exchange = call->flags & RENAME_EXCHANGE;
    int fault = find_fault(call, from, to);
    if (fault)
        return answer_error(fault);
    if (from->status.st_ino == to->status.st_ino && from->status.st_dev == to->status.st_dev)
        return ANSWER_DONE;
    struct ruling ruling = judge_arrival(call, from, to);
    if (is_blocked_by_mask(call, from, to, &ruling) ||
        (S_ISDIR(to->status.st_mode) && strings_contain(&broker->rules->pins, to->path)))
        return answer_error(EBUSY);
    enum answer answer = change_admit_removal(call, from);
    if (answer != ANSWER_DONE || (answer = change_admit(call, to, &ruling)) != ANSWER_DONE ||
        (answer = moves_check_arrival(call, to)) != ANSWER_DONE ||
        (is_exchange && (answer = change_admit_removal(call, to)) != ANSWER_DONE))
        return answer;
    if (is_exchange && judge_arrival(call, to, from).protection)
        return answer_error(EINVAL);
    if (ruling.protection || hold_at(broker, from) || hold_at(broker, to))
        return move_by_copy(call, from, to, ruling.protection);
    return move(call, from, to);
}

enum answer handle_rename(struct call *call)
{
    SCOPED_PLACE from = PLACE_UNSET;
    SCOPED_PLACE to = PLACE_UNSET;
    unsigned flags = call->flags;
    if (flags && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return ANSWER_PASS;
    enum answer answer = place_resolve(call, &call->file, LOOKUP_ENTRY, &from);
    if (answer == ANSWER_PASS || (answer == ANSWER_FAILED && errno != ENAMETOOLONG))
        return answer;
    /* The kernel finds both directories before it looks up either name. */
    int code = errno;
    enum answer other = place_resolve(call, &call->other, LOOKUP_ENTRY, &to);
    if (answer == ANSWER_FAILED && other == ANSWER_DONE)
        return answer_error(code);
    if (other == ANSWER_FAILED && errno == ENAMETOOLONG && from.tree && !from.status.st_mode)
        return answer_error(ENOENT);
    if (other != ANSWER_DONE)
        return other;
    if (!to.tree && beside_check(call, &to, from.tree) == ANSWER_FAILED)
        return ANSWER_FAILED;
    if (!from.tree && !to.tree)
        return ANSWER_PASS;
    if (from.tree != to.tree)
        return answer_error(EXDEV);
    if (streq(from.path, from.tree) || streq(to.path, to.tree))
        return answer_error(EBUSY);
    return rename_in_tree(call, &from, &to);
}
