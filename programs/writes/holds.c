#include "programs/writes/holds.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/writes/files.h"
#include "programs/writes/proposals.h"

enum {
    MAX_QUIET_TICKS = 10, /* for which one that is open may yet turn out to be harmless */
    MAX_UNCOUNTED_BYTES = 1024 * 1024, /* settings must be held even when the budget is spent */
};

static struct hold *hold_of(const struct write_broker *broker, const char *path)
{
    const struct path_entry *entry = broker->holds ? tracker_find(&broker->tracker, path) : NULL;
    return entry ? entry->hold : NULL;
}

/* If the host replaces the mount point, the kernel takes the mount away. */
struct hold *hold_at(const struct write_broker *broker, const struct place *place)
{
    struct hold *hold = hold_of(broker, place->path);
    if (!hold || !broker->rules->can_mount)
        return hold;
    return place->shown.st_dev == hold->status.st_dev && place->shown.st_ino == hold->status.st_ino
               ? hold
               : NULL;
}

/* The host may have written to it, and it is then the user's. */
bool hold_is_placeholder(const struct write_broker *broker, const struct place *place)
{
    const struct hold *hold = hold_of(broker, place->path);
    return hold && hold->is_placeholder && place->status.st_ino == hold->host.inode &&
           S_ISREG(place->status.st_mode) && place->status.st_size == 0;
}

bool hold_hides_secret(const struct write_broker *broker, const struct place *place)
{
    const struct hold *hold = place->is_covered ? hold_at(broker, place) : NULL;
    return hold ? hold->covers_secret : place->is_covered;
}

int content_open(struct pool *pool, int dir, const char *name, struct content *content)
{
    struct stat status;
    *content = (struct content){.fd = -1, .is_complete = true};
    if (fstatat(dir, name, &status, dir == AT_FDCWD ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    content->mode = status.st_mode;
    if (S_ISLNK(status.st_mode))
        return (content->link = files_read_link(pool, dir, name)) ? 0 : -1;
    errno = EPERM;
    return S_ISREG(status.st_mode) && (content->fd = files_open_content(dir, name)) >= 0 ? 0 : -1;
}

int content_open_shown(struct call *call, const struct place *place, struct content *content)
{
    const struct hold *hold = hold_at(call->broker, place);
    if (hold)
        return content_open(&call->pool, call->broker->store.dir,
                            journal_name(JOURNAL_HELD, hold->number).text, content);
    SCOPED_FD dir = place_open_shown_dir(call->broker, place);
    *content = (struct content){.fd = -1};
    return dir < 0 ? -1 : content_open(&call->pool, dir, place->name, content);
}

static void log_hold(struct write_broker *broker, const struct hold *hold)
{
    if (hold->covers_secret)
        store_log(&broker->store,
                  (struct journal_record){JOURNAL_HOLD_MASKED, .path = hold->entry->path});
    store_log(&broker->store,
              (struct journal_record){hold->is_placeholder ? JOURNAL_HOLD_NEW : JOURNAL_HOLD,
                                      hold->number, hold->host, hold->entry->path, hold->why});
    store_flush(&broker->store);
}

void hold_release(struct write_broker *broker, struct hold *hold)
{
    if (hold->host.mode)
        store_log(&broker->store,
                  (struct journal_record){JOURNAL_RELEASE, .path = hold->entry->path});
    hold->entry->hold = NULL;
    hold->entry = NULL;
}

static void mark_unsettled(struct write_broker *broker, struct hold *hold)
{
    if (hold->is_unsettled)
        return;
    hold->is_unsettled = true;
    hold->next_unsettled = broker->unsettled;
    broker->unsettled = hold;
}

void hold_move(struct write_broker *broker, struct hold *hold, struct path_entry *entry)
{
    if (hold->entry->hold == hold) /* after an exchange, another may have taken its place */
        hold_release(broker, hold);
    hold->entry = entry;
    entry->hold = hold;
    if (hold->host.mode)
        log_hold(broker, hold);
    if (broker->rules->asks) /* it is proposed again, under its new name */
        mark_unsettled(broker, hold);
}

static void announce(struct write_broker *broker, struct hold *hold)
{
    if (hold->why && !hold->is_announced)
        supervisor_tell(&broker->supervisor, WRITES_HELD, 0, hold->entry->path, hold->why);
    hold->is_announced |= hold->why != NULL;
}

static int read_base(struct call *call, const struct place *place, struct hold *hold)
{
    struct content shown = {.fd = -1};
    SCOPED(buf_free) struct buf text = {0};
    int result = S_ISREG(place->shown.st_mode) ? content_open_shown(call, place, &shown) : 0;
    if (shown.fd >= 0)
        result = fd_read_all(shown.fd, GIT_CONFIG_MAX_BYTES, &text);
    fd_close(&shown.fd);
    hold->base = pool_copy(&call->broker->pool, buf_text(&text));
    return result;
}

/* Makes the held file. What it replaces stays in the journal until the end, since removing a file
 * takes away all that is mounted on it. */
static struct hold *create(struct call *call, const struct place *place,
                           const struct content *content, const struct ruling *ruling)
{
    struct write_broker *broker = call->broker;
    const struct hold *old = hold_at(broker, place);
    struct stat source = {0};
    if (content->fd >= 0 && fstat(content->fd, &source) < 0)
        return NULL;
    const char *problem = broker->hold_count >= MAX_HOLDS ? "too many writes are held"
                          : source.st_size > MAX_UNCOUNTED_BYTES
                              ? store_reserve(&broker->store, &source)
                              : NULL;
    if (problem) {
        (void)change_refuse(call, place->path, problem, ENOSPC);
        return NULL;
    }
    struct hold *hold = pool_alloc(&broker->pool, sizeof *hold);
    *hold = (struct hold){broker->holds, .number = ++broker->store.numbers, .why = ruling->why,
                          .covers_secret = hold_hides_secret(broker, place)};
    hold->counted_blocks = source.st_size > MAX_UNCOUNTED_BYTES ? source.st_blocks : 0;
    hold->base = old ? old->base : NULL;
    if (ruling->check == CHECK_CONFIG && !hold->base && read_base(call, place, hold) < 0)
        return NULL;
    int dir = broker->store.dir;
    struct journal_name name = journal_name(JOURNAL_HELD, hold->number);
    if ((content->link ? symlinkat(content->link, dir, name.text)
                       : files_copy(content->fd, dir, name.text, content->mode)) < 0 ||
        fstatat(dir, name.text, &hold->status, AT_SYMLINK_NOFOLLOW) < 0)
        return NULL;
    return broker->holds = hold;
}

/* A tool often removes a file and then writes it again, and the host should keep its own. */
static int make_mount_point(struct write_broker *broker, const struct place *place,
                            struct hold *hold)
{
    struct stat status;
    hold->is_placeholder = hold_is_placeholder(broker, place);
    if (fstatat(place->dir, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0 &&
        (hold->base || landing_restore(broker, place) < 0)) {
        change_claim(broker, place, CLAIM_WRITE, false);
        if (file_create(place->dir, place->name, 0644, "", 0) < 0)
            return -1;
        hold->is_placeholder = true;
    }
    if (fstatat(place->dir, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    hold->host = file_state_of(&status);
    return 0;
}

static void take_over(struct write_broker *broker, struct hold *hold, const char *path)
{
    hold->entry = tracker_entry(&broker->tracker, path);
    hold->first_path = hold->entry->path;
    if (hold->entry->hold) {
        hold->is_announced = hold->entry->hold->is_announced;
        hold->entry->hold->entry = NULL;
    }
    hold->entry->hold = hold;
}

static int show(struct write_broker *broker, const struct place *place, struct hold *hold)
{
    if (make_mount_point(broker, place, hold) < 0)
        return -1;
    const char *base = hold->base;
    if (base && file_create(broker->store.dir, journal_name(JOURNAL_BASE, hold->number).text, 0600,
                            base, strlen(base)) < 0)
        return -1;
    take_over(broker, hold, place->path);
    log_hold(broker, hold);
    broker->hold_count++;
    return supervisor_ask(&broker->supervisor, WRITES_SHOW, hold->number, place->path);
}

static void remove_held_file(const struct write_broker *broker, const struct hold *hold)
{
    (void)unlinkat(broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text, 0);
    if (hold->base)
        (void)unlinkat(broker->store.dir, journal_name(JOURNAL_BASE, hold->number).text, 0);
}

/* With no mounts, a file that is being written is held only until it is closed and checked. */
enum answer hold_put(struct call *call, const struct place *place, const struct content *content)
{
    struct write_broker *broker = call->broker;
    struct ruling ruling = policy_judge(&broker->policy, place->path, content->mode, NULL);
    struct hold *old = hold_at(broker, place);
    struct hold *hold = create(call, place, content, &ruling);
    if (!hold)
        return ANSWER_FAILED;
    int landed = content->is_complete ? landing_try(broker, hold, place) : 0;
    if (landed != 0 || (content->is_complete && !broker->rules->can_mount)) {
        int code = errno;
        remove_held_file(broker, hold);
        broker->holds = hold->next;
        if (landed > 0 && old)
            hold_release(broker, old);
        if (landed == 0)
            return change_refuse(call, place->path, hold->why, EACCES);
        return landed < 0 ? answer_error(code) : ANSWER_DONE;
    }
    if (!broker->rules->can_mount)
        take_over(broker, hold, place->path);
    else if (show(broker, place, hold) < 0)
        return ANSWER_FAILED;
    if (!content->is_complete) {
        mark_unsettled(broker, hold);
        return ANSWER_DONE;
    }
    announce(broker, hold);
    proposals_offer(broker, hold);
    return ANSWER_DONE;
}

struct hold *hold_for_change(struct call *call, const struct place *place, bool keeps_content,
                             mode_t new_mode)
{
    struct hold *hold = hold_at(call->broker, place);
    if (hold) {
        mark_unsettled(call->broker, hold);
        return hold;
    }
    struct content content = {place->status.st_mode ? place->status.st_mode : S_IFREG | new_mode,
                              .fd = -1};
    if (keeps_content && place->status.st_mode && content_open_shown(call, place, &content) < 0)
        return NULL;
    content.is_complete = false;
    enum answer answer = hold_put(call, place, &content);
    fd_close(&content.fd);
    return answer == ANSWER_DONE ? hold_of(call->broker, place->path) : NULL;
}

static bool is_same_as_hosts(struct write_broker *broker, const struct hold *hold,
                             const struct place *place)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct content held = {.fd = -1};
    struct content host = {.fd = -1};
    bool is_same =
        !hold_is_placeholder(broker, place) && !hold->covers_secret &&
        content_open(&pool, broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text,
                     &held) == 0 &&
        content_open(&pool, place->dir, place->name, &host) == 0 &&
        (held.link && host.link ? streq(held.link, host.link) : files_are_equal(held.fd, host.fd));
    fd_close(&held.fd);
    fd_close(&host.fd);
    return is_same;
}

bool hold_may_replace(const struct hold *hold, const struct place *place)
{
    struct file_state now = file_state_of(&place->status);
    return !hold->host.mode || hold->base || file_states_match(&now, &hold->host);
}

static void settle(struct write_broker *broker, struct hold *hold)
{
    SCOPED_PLACE place = PLACE_UNSET;
    if (place_find(broker, hold->entry->path, &place) != ANSWER_DONE || !place.tree)
        return;
    const char *why = hold->why;
    if (hold_may_replace(hold, &place) && landing_try(broker, hold, &place) > 0) {
        hold_release(broker, hold);
        return;
    }
    if (is_same_as_hosts(broker, hold, &place))
        hold->why = NULL;
    if (!broker->rules->can_mount) {
        supervisor_tell(&broker->supervisor, WRITES_REFUSED, 0, place.path, hold->why);
        hold_release(broker, hold);
        return;
    }
    if (hold->why != why)
        log_hold(broker, hold);
    announce(broker, hold);
    proposals_offer(broker, hold);
}

/* Where the filesystem cannot tell, one that was released is not asked about for ever. */
static bool is_closed(const struct write_broker *broker, const struct hold *hold)
{
    struct stat status;
    SCOPED_FD fd =
        files_open_content(broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text);
    enum writers writers = fd < 0 ? WRITERS_NONE : files_find_writers(fd, &status);
    return writers == WRITERS_NONE || (writers == WRITERS_UNKNOWN && !hold->entry);
}

/* Nothing can refuse a write through a descriptor, so the run ends before the disk is full. */
static void count_growth(struct write_broker *broker, struct hold *hold)
{
    struct stat status;
    if (fstatat(broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text, &status,
                AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_blocks <= MAX(hold->counted_blocks, MAX_UNCOUNTED_BYTES / S_BLKSIZE))
        return;
    const char *problem = store_count_growth(
        &broker->store, (uint64_t)(status.st_blocks - hold->counted_blocks) * S_BLKSIZE);
    hold->counted_blocks = status.st_blocks;
    if (problem)
        supervisor_tell(&broker->supervisor, WRITES_OUTGROWN, 0, hold->first_path, problem);
}

void holds_settle(struct write_broker *broker, bool is_tick)
{
    for (struct hold **link = &broker->unsettled, *hold = NULL; (hold = *link);) {
        bool is_open = !is_closed(broker, hold);
        if (is_tick || !is_open)
            count_growth(broker, hold);
        if (is_open) {
            if (is_tick && hold->entry && ++hold->open_ticks > MAX_QUIET_TICKS)
                announce(broker, hold);
            link = &hold->next_unsettled;
            continue;
        }
        *link = hold->next_unsettled;
        hold->is_unsettled = false;
        if (hold->entry)
            settle(broker, hold);
    }
}

/* It also removes the guarded directories that the command made for it, such as .vscode. */
static void remove_placeholder(struct write_broker *broker, const struct hold *hold)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_PLACE place = PLACE_UNSET;
    if (place_find(broker, hold->entry->path, &place) != ANSWER_DONE ||
        !hold_is_placeholder(broker, &place) || unlinkat(place.dir, place.name, 0) < 0)
        return;
    for (const char *path = path_parent(&pool, place.path);; path = path_parent(&pool, path)) {
        const struct path_entry *entry = tracker_find(&broker->tracker, path);
        if (!entry || entry->before.mode ||
            !policy_judge(&broker->policy, path, S_IFLNK, NULL).protection ||
            place_find(broker, path, &place) != ANSWER_DONE ||
            place.status.st_ino != entry->after.inode)
            return;
        struct change change = change_begin(broker, &place, LOSS_NONE);
        if (change_end(&change, unlinkat(place.dir, place.name, AT_REMOVEDIR), false) < 0)
            return;
    }
}

/* The list is reversed first, so that they are named in the order of the writes. */
void holds_finish(struct write_broker *broker)
{
    struct hold *oldest = NULL;
    for (struct hold *hold = broker->holds, *next = NULL; hold; hold = next) {
        next = hold->next;
        hold->next = oldest;
        oldest = hold;
    }
    broker->holds = oldest;
    for (struct hold *hold = oldest; hold; hold = hold->next) {
        if (hold->entry)
            settle(broker, hold);
    }
    for (struct hold *hold = oldest; hold; hold = hold->next) {
        if (hold->entry)
            remove_placeholder(broker, hold);
        if (hold->entry && !hold->why)
            hold_release(broker, hold);
        if (hold->entry)
            supervisor_tell(&broker->supervisor, WRITES_STILL_HELD, hold->number, hold->entry->path,
                            hold->why);
        else
            remove_held_file(broker, hold);
    }
}
